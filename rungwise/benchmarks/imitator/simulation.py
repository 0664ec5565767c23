"""Rollouts on the rebuilt table, and their scoring. Every model gets the same start states."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rungwise.benchmarks.imitator import world
from rungwise.benchmarks.imitator.declarations import HELD_OUT_SUBSTITUTE, REPLAY
from rungwise.benchmarks.imitator.embeddings import TEST_FILE, embeddings_in
from rungwise.benchmarks.imitator.identities import (
    REGIME_OF,
    episode_identity,
    scene_identity,
)
from rungwise.benchmarks.imitator.protocol import (
    Attempt,
    attempts_of,
    regimes_of,
    splits_of,
    variant_of,
)
from rungwise.benchmarks.imitator.settings import ImitatorSettings
from rungwise.benchmarks.imitator.trials import attempt_of, population_of, trial_of
from rungwise.benchmarks.imitator.videos import HumanVideos, videos_of
from rungwise.benchmarks.imitator.world.environment import ImitatorEnv
from rungwise.benchmarks.imitator.world.playing import IDLE, replay_actions
from rungwise.benchmarks.imitator.world.success import sub_goal_names
from rungwise.core.replays import Film, Replay
from rungwise.core.stage import Step
from rungwise.core.store.fingerprint import fingerprint
from rungwise.core.trials import Scope, Trial
from rungwise.policies.pretrained import Features
from rungwise.remote.robot.lease import Lease
from rungwise.robots.agents import Prompts, portable
from rungwise.robots.interface import Action, Agent, Episode
from rungwise.robots.records import Rollout
from rungwise.robots.simulation import Job
from rungwise.robots.tabletop import EnvMaker, TabletopEpisode, TabletopSimulation, replayed
from rungwise.robots.videos import Quality

if TYPE_CHECKING:
    from rungwise.policies.data import Prompt

_HUMAN_VIDEO_S = 4


class RebuiltSimulation(TabletopSimulation[ImitatorSettings]):
    @cached_property
    def videos(self) -> HumanVideos:
        return videos_of(portable(self.evaluation))

    @cached_property
    def embeddings(self) -> dict[str, Features]:
        return embeddings_in(self.inputs["cues"], TEST_FILE)

    def jobs(self, phase: str) -> Iterator[Job]:
        if (regime := REGIME_OF[phase]) in regimes_of(self.evaluation):
            for attempts in attempts_of(self.evaluation, regime):
                for episodes in self.batched([self._episode(each) for each in attempts]):
                    yield Job(fingerprint([self._key(each.task) for each in episodes]), episodes)

    def env_maker(self) -> EnvMaker:
        return partial(ImitatorEpisode, self.settings.max_steps)

    def journal_identity(self, agent: Agent) -> Mapping[str, Any]:
        return {**episode_identity(self.evaluation), "weights": agent.run}

    def prompts(self, step: Step[ImitatorSettings], jobs: Sequence[Job]) -> Prompts | None:
        return partial(_prompts, self.embeddings) if self.embeddings else None

    def score(
        self, step: Step[ImitatorSettings], rollouts: Sequence[Rollout]
    ) -> tuple[list[Trial], Scope]:
        return [_trial(rollout) for rollout in rollouts], self._scope()

    def replay(self, rollout: Rollout, quality: Quality) -> Replay:
        """Replays a rollout beside the human video that its policy was shown."""
        self.require_same_simulator()
        attempt, (side_px, fps) = attempt_of(rollout), quality
        make = partial(ImitatorEnv, attempt.cell, image_px=None, max_steps=rollout.steps)
        return Replay(
            rollout=replayed(make, attempt.seed, rollout.actions, quality, cameras=slice(1)),
            reference=Film(
                lambda: self.videos.shown_in(attempt, _HUMAN_VIDEO_S * fps, side_px), fps
            ),
            instruction=world.TASKS[attempt.cell.task].caption,
        )

    def export(self, folder: Path) -> None:
        from rungwise.benchmarks.imitator.export import export

        export(self.evaluation, self.inputs, folder)

    def _episode(self, attempt: Attempt) -> Episode:
        """The instruction is the caption, and the demonstration is the video."""
        return Episode(
            attempt,
            attempt.seed,
            world.TASKS[attempt.shown].caption,
            self.videos.demonstration(attempt),
            task_name=f"{attempt.cell.task}/{attempt.cell.level}",
            sample=attempt.sample,
            condition=attempt.condition,
        )

    def _key(self, attempt: Attempt) -> list[Any]:
        digest = (
            self.embeddings
            and hashlib.sha256(_embedding(self.embeddings, attempt).tobytes()).hexdigest()
        )
        return [attempt.cell.key, attempt.seed, digest or attempt.shown]

    def _scope(self) -> Scope:
        run, settings = self.evaluation, self.settings
        splits = splits_of(run)
        stand_in = f"rebuilt scenes, and {self.videos.stand_in}"
        if variant_of(run.model) and run.request.profile != "paper":
            stand_in = f"small policies at the {run.request.profile} profile, {stand_in}"
        videos = [self.videos.identity(task) for task in splits["seen"]]
        return Scope(
            data_digest=fingerprint([scene_identity(run), splits, videos]),
            protocol=(
                f"{len(splits['seen'])} seen and {len(splits['unseen'])} unseen tasks at four "
                f"levels, in MuJoCo, with {settings.rollouts} rollouts of each "
                f"({settings.control_rollouts} for zero-shot and the wrong prompt). Each table "
                "also allows another task, whose video is the wrong prompt, and doing that task is "
                "a failure. Progress is the share of sub-goals reached. In "
                f"{HELD_OUT_SUBSTITUTE}, L2 and L3 have objects that no training scene has."
            ),
            population=population_of(splits, has_substitutes=True) if run.request.limit else [],
            stand_in=stand_in,
        )


class ImitatorEpisode(TabletopEpisode):
    def __init__(self, max_steps: int | None, episode: Episode, arm: Lease | None) -> None:
        self._cell: world.Cell = episode.task.cell
        self._env = ImitatorEnv(self._cell, image_px=None, max_steps=max_steps)
        super().__init__(episode, self._env, arm)

    def described(self) -> dict[str, Any]:
        instruction = f"{world.TASKS[self._cell.task].caption} ({self._cell.key})"
        task = {"cell": vars(self._cell), "max_steps": self._env.max_steps}
        return {"benchmark": "imitator", "instruction": instruction, **task}

    def expert(self, name: str) -> Iterator[Action]:
        if name == REPLAY:
            return chain(replay_actions(self._cell.task), repeat(IDLE))
        return (self._env.expert() for _ in repeat(None))


def _trial(rollout: Rollout) -> Trial:
    attempt = attempt_of(rollout)
    caption, sub_goals = world.TASKS[attempt.shown].caption, sub_goal_names(attempt.cell.task)
    return trial_of(rollout, instruction=caption, sub_goals=sub_goals)


def _embedding(embeddings: Mapping[str, Features], attempt: Attempt) -> Features:
    of_task = embeddings[attempt.shown]
    return np.asarray(of_task[attempt.sample % len(of_task)])


def _prompts(
    embeddings: Mapping[str, Features], policy: object, episodes: Sequence[Episode]
) -> "Prompt":
    from rungwise.policies.conditioners.embeddings import as_prompt

    return as_prompt(np.stack([_embedding(embeddings, episode.task) for episode in episodes]))
