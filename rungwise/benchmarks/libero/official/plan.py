"""What one evaluation in the official scene trains on, is scored on, and by whose protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from rungwise.benchmarks.libero.tasks import bddl
from rungwise.benchmarks.libero.tasks.problem import Problem
from rungwise.core.store.fingerprint import fingerprint


@dataclass(frozen=True)
class Protocol:
    name: Literal["openpi", "bpp"]  # as the simulator knows it
    render_px: int
    max_steps: int | None  # None leaves it to each suite
    description: str


OPENPI = Protocol(
    "openpi",
    256,
    None,
    "Episodes follow openpi's examples/libero/main.py: NumPy is seeded with 7 once for each task, "
    "so the n-th start state gets the n-th draw of the fixtures, and 10 idle steps with the "
    "gripper open let the objects settle.",
)
BPP = Protocol(
    "bpp",
    128,
    550,
    "Episodes follow the evaluation code of the Behavior Prompting Policy: NumPy is seeded with 7 "
    "for each episode, so all get the first draw of the fixtures, and 12 idle steps with the "
    "gripper open let the objects settle.",
)


@dataclass(frozen=True)
class OfficialTask:
    name: str
    instruction: str
    bddl: str
    file: str | None  # SUITE/NAME, if it is installed with its authors' start states
    max_steps: int
    rung: str
    split: str | None = None

    @cached_property
    def problem(self) -> Problem:
        return bddl.loads(self.bddl)

    @cached_property
    def key(self) -> str:
        """A digest of the scene and goal. Seeds and journal entries are derived from it."""
        return fingerprint(self.bddl)


@dataclass(frozen=True)
class Plan:
    protocol: Protocol
    rungs: Sequence[str]
    training: Sequence[OfficialTask]  # none for a model that is not trained here
    whole: Sequence[OfficialTask]  # what is evaluated without a limit
    evaluated: Sequence[OfficialTask]
    # For the control: by an evaluated task's name, another task to prompt the policy with.
    wrong_prompts: Mapping[str, OfficialTask] = field(default_factory=dict)
