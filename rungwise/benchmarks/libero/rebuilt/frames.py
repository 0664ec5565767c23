"""A demonstration's observations. Its images are not stored: a replay draws them.

One replay both proves a demonstration and draws it, for every model. Flat shading makes the images
compress twentyfold, so a journal can hold them.
"""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rungwise.benchmarks.libero.observations import ACTION, CAMERAS, STATE, in_strides, state_in
from rungwise.benchmarks.libero.rebuilt.episodes import LiberoEpisode, Simulator, Trajectory
from rungwise.benchmarks.libero.rebuilt.identities import simulating_identity
from rungwise.benchmarks.libero.settings import MODELS, LiberoSettings
from rungwise.benchmarks.libero.tasks.problem import Problem
from rungwise.benchmarks.libero.tasks.task import Task
from rungwise.core.stage import Step
from rungwise.core.store.fingerprint import fingerprint
from rungwise.core.store.journal import Journal
from rungwise.sim.environment import Observation, TabletopEnv
from rungwise.sim.recording import journalled

Demonstration = tuple[Task, Trajectory]


@dataclass(frozen=True)
class View:
    """A policy's step is `stride` control steps, and its action all of theirs in a row."""

    image_px: int | None  # None is blind
    stride: int

    def observe(self, env: TabletopEnv) -> Observation:
        seen = env.observation(self.image_px)
        return {STATE: state_in(seen)} | {key: seen[key] for key in CAMERAS if key in seen}

    def replay(
        self, simulator: Simulator, problem: Problem, trajectory: Trajectory
    ) -> tuple[Observation, bool]:
        """The frames, and whether the episode met the strict rule this time.

        Each stride has a row, with the intended actions after it. A last row shows the end.
        """
        episode, observations = LiberoEpisode(simulator, problem, trajectory.seed), []
        for step, action in enumerate(trajectory.actions):
            observations += [] if step % self.stride else [self.observe(episode.env)]
            episode.step(action)
        observations.append(self.observe(episode.env))
        frames = stacked(observations) | {ACTION: in_strides(trajectory.intended, self.stride)}
        return frames, bool(episode.metrics["strict_success"])


@dataclass(frozen=True)
class FrameCache:
    """Pickled, this is only a path and keys, and each process reads the frames once."""

    journal: Path
    keys: frozenset[str]

    @classmethod
    def of(cls, step: Step[LiberoSettings], shown: Sequence[Demonstration]) -> "FrameCache":
        """Replays those that no run has drawn yet."""
        evaluation, is_trained = step.evaluation, step.evaluation.model.kind in MODELS
        view = View(step.settings.image_px if is_trained else None, step.settings.stride)
        identity = {**simulating_identity(evaluation), "view": asdict(view)}
        jobs = {_key(*each): each for each in shown}
        work = partial(_entry, view, Simulator.of(evaluation))
        journalled(step, identity, jobs, work, "replaying")
        return cls(evaluation.journal(identity).folder, frozenset(jobs))

    def succeeded(self, task: Task, trajectory: Trajectory) -> bool:
        """Whether the replay succeeded by the strict rule."""
        return bool(_entries(self)[_key(task, trajectory)]["succeeded"])

    def frames(self, task: Task, trajectory: Trajectory) -> Mapping[str, NDArray[Any]]:
        """Each array is unpacked when it is asked for."""
        packed = base64.b64decode(_entries(self)[_key(task, trajectory)]["film"])
        frames: Mapping[str, NDArray[Any]] = np.load(io.BytesIO(packed))
        return frames


def stacked(rows: Sequence[Mapping[str, NDArray[Any]]]) -> Observation:
    return {key: np.stack([row[key] for row in rows]) for key in rows[0]}


def _key(task: Task, trajectory: Trajectory) -> str:
    return fingerprint([task.key, trajectory.seed, trajectory.to_json()["both"]])


def _entry(view: View, simulator: Simulator, shown: Demonstration) -> dict[str, Any]:
    (task, trajectory), packed = shown, io.BytesIO()
    frames, succeeded = view.replay(simulator, task.problem, trajectory)
    np.savez_compressed(packed, allow_pickle=False, **frames)
    return {"film": base64.b64encode(packed.getvalue()).decode(), "succeeded": succeeded}


@lru_cache(maxsize=1)
def _entries(cache: FrameCache) -> Mapping[str, Any]:
    return Journal(cache.journal).read(cache.keys)
