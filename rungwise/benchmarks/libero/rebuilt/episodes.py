"""Episodes in the rebuilt scenes: running one, and the seed and actions that replay it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rungwise.benchmarks.libero.declarations import START_FAULTS
from rungwise.benchmarks.libero.environment import LiberoTask
from rungwise.benchmarks.libero.observations import STATE, state_in
from rungwise.benchmarks.libero.settings import LiberoSettings
from rungwise.benchmarks.libero.tasks.problem import Problem
from rungwise.benchmarks.libero.world.expert import expert
from rungwise.benchmarks.libero.world.rules import faults_at_start
from rungwise.core.findings import Finding
from rungwise.core.stage import Evaluation
from rungwise.core.store.artifact import Draft
from rungwise.remote.robot.actions import ACTION_SIZE
from rungwise.robots.interface import Episode, Outcome
from rungwise.robots.tabletop import TabletopEpisode
from rungwise.sim import Robot
from rungwise.sim.environment import Observation, TabletopEnv
from rungwise.sim.poses import Floats
from rungwise.sim.recording import on_grid, packed, unpacked

if TYPE_CHECKING:
    from rungwise.remote.robot.lease import Lease


@dataclass(frozen=True)
class Simulator:
    """Where every episode of one evaluation runs."""

    robot: Robot
    jitter_m: float
    max_steps: int

    @classmethod
    def of(cls, evaluation: Evaluation[LiberoSettings]) -> "Simulator":
        settings = evaluation.settings
        return cls(evaluation.resources.get(Robot), settings.jitter_m, settings.max_steps)

    def make(self, problem: Problem) -> TabletopEnv:
        task = LiberoTask(problem, self.jitter_m)
        return self.robot.environment(task, image_px=None, max_steps=self.max_steps)

    def start(self, problem: Problem, seed: int) -> TabletopEnv:
        env = self.make(problem)
        env.reset(seed=seed)
        return env

    def replay(self, problem: Problem, trajectory: "Trajectory") -> Iterator[TabletopEnv]:
        """The environment before each action, and after the last."""
        env = self.start(problem, trajectory.seed)
        for action in trajectory.actions:
            yield env
            env.step(action)
        yield env


@dataclass(frozen=True, eq=False)
class Trajectory:
    seed: int
    actions: Floats  # (steps, 7), as taken
    intended: Floats  # the same, before any noise
    metrics: Mapping[str, float]
    start_faults: Mapping[str, str] = field(default_factory=dict)  # by code

    def to_json(self) -> dict[str, Any]:
        return {
            "seed": self.seed,
            "both": packed(np.stack([self.actions, self.intended])),
            "metrics": self.metrics,
            "faults": self.start_faults,
        }

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> "Trajectory":
        taken, intended = np.split(unpacked(entry["both"], ACTION_SIZE), 2)
        return cls(entry["seed"], taken, intended, entry["metrics"], entry["faults"])


class LiberoEpisode(TabletopEpisode):
    """An episode under way."""

    preset = "libero"

    def __init__(
        self,
        simulator: Simulator,
        problem: Problem,
        episode: Episode | int,
        arm: "Lease | None" = None,
    ) -> None:
        """`episode` may be just a seed."""
        episode = Episode(None, episode) if isinstance(episode, int) else episode
        super().__init__(episode, simulator.make(problem), arm)
        self._problem, self._intended = problem, list[Floats]()
        faults = faults_at_start(problem, self.env.world, simulator.jitter_m)
        self._start_faults = {code: cause for code, _, cause in faults}

    def described(self) -> Any:
        return self.env.task

    def expert(self, name: str) -> Iterator[Floats]:
        return expert(self._problem, self.env.world)

    def observe(self, image_px: int | None) -> Observation:
        """LIBERO's own observations, and the `state` that our policies are trained on."""
        seen = super().observe(image_px)
        return {STATE: state_in(seen)} | seen

    def step(self, action: NDArray[Any], noise: Floats | float = 0) -> None:
        self._intended.append(on_grid(action))
        super().step(self._intended[-1] + noise)

    def finish(self, actions: Iterator[Floats]) -> Trajectory:
        while not self.is_over:
            self.step(next(actions))
        return self.trajectory

    @property
    def trajectory(self) -> Trajectory:
        taken, intended = np.array(self.taken), np.array(self._intended)
        return Trajectory(self.episode.seed, taken, intended, self.metrics, self._start_faults)

    def outcome(self) -> Outcome:
        return super().outcome() | {"faults": self._start_faults}


def check_starts(out: Draft, faults: Sequence[tuple[str, Mapping[str, str]]]) -> None:
    """`faults` pairs a task's name with the faults at the start of one of its episodes."""
    for code, check in START_FAULTS.items():
        causes = {name: found[code] for name, found in faults if code in found}
        out.record_check(check.name, [Finding("error", code, *each) for each in causes.items()])
