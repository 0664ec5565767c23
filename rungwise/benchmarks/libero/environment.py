"""A LIBERO problem as a task for the simulator.

from rungwise.sim.environment import TabletopEnv
env = TabletopEnv(LiberoTask(read_problem(Path("turn_on_the_stove.bddl"))))
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from rungwise.benchmarks.libero.tasks.bddl import dumps, loads, read_problem
from rungwise.benchmarks.libero.tasks.problem import Problem
from rungwise.benchmarks.libero.world import layout
from rungwise.benchmarks.libero.world.rules import SuccessCheck
from rungwise.benchmarks.libero.world.scenes import scene_of, unsupported_parts
from rungwise.core.errors import RungwiseError
from rungwise.sim.scene import Scene
from rungwise.sim.world import World

__all__ = ["LiberoTask", "read_problem"]


@dataclass(frozen=True)
class LiberoTask:
    problem: Problem
    jitter_m: float = 0.04

    def __post_init__(self) -> None:
        for _, cause in unsupported_parts(self.problem):
            raise RungwiseError(f"'{self.problem.language}' cannot be simulated: {cause}")

    def described(self) -> dict[str, Any]:
        """The task as it is sent to a remote robot. Both benchmarks build their tasks alike."""
        stated = {"bddl": dumps(self.problem), "jitter_m": self.jitter_m}
        return {"benchmark": "libero-combination", "instruction": self.problem.language, **stated}

    @classmethod
    def from_described(cls, described: Mapping[str, Any]) -> Self:
        return cls(loads(str(described["bddl"])), float(described["jitter_m"]))

    @property
    def scene(self) -> Scene:
        return scene_of(self.problem)

    def arrange(self, world: World, rng: np.random.Generator) -> None:
        layout.arrange(self.problem, world, self.jitter_m, rng)

    def referee(self, world: World) -> SuccessCheck:
        return SuccessCheck(self.problem, world)
