"""The episodes of a `GymSuite`. Every model gets the same seeds."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rungwise.core.errors import RungwiseError, UsageError
from rungwise.core.replays import Film, Replay
from rungwise.core.stage import Evaluation, Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.fingerprint import fingerprint
from rungwise.core.trials import Scope, Trial
from rungwise.remote.environment import VIDEO_FPS
from rungwise.remote.link import Message
from rungwise.robots.gym import demonstrations
from rungwise.robots.gym.envs import EnvConfig, GuestEnvs, GuestTask, described_in
from rungwise.robots.gym.scoring import score
from rungwise.robots.gym.settings import S, Task
from rungwise.robots.interface import Agent, Envs, Episode
from rungwise.robots.records import Rollout
from rungwise.robots.simulation import Job, Simulation
from rungwise.robots.videos import Quality


class Suite(Protocol[S]):
    """The part of `GymSuite` that a simulation uses."""

    def tasks(self, settings: S) -> Sequence[Task]: ...
    def env_config(self, evaluation: Evaluation[S]) -> EnvConfig: ...
    def describe(self, evaluation: Evaluation[S]) -> Message: ...
    def episode_identity(self, evaluation: Evaluation[S]) -> Mapping[str, Any]: ...


class GymSimulation(Simulation[S]):
    report_videos = False  # the first seeds are recorded as they run

    def __init__(
        self, evaluation: Evaluation[S], inputs: Mapping[str, Artifact], suite: Suite[S]
    ) -> None:
        super().__init__(evaluation, inputs)
        self.suite, self.described = suite, described_in(inputs["environment"])

    def jobs(self, phase: str) -> Iterator[Job]:
        settings, tasks = self.settings, self.described["tasks"]
        prompt = demonstrations.prompts_in(self.evaluation.store, self.inputs["demonstrations"])
        # A limit takes the lowest seeds, which are those with videos.
        by_seed = [(index, n) for n in range(settings.episodes) for index in self._rungs_in_turn]
        for index, n in sorted(by_seed[: self.evaluation.request.limit]):
            task, seed = tasks[index], settings.first_seed + n
            start = GuestTask(task, records_video=n < settings.videos)
            episode = Episode(start, seed, demonstration=prompt(task, n), task_name=task["name"])
            yield Job(
                fingerprint({"task": task, "is_filmed": start.records_video, "seed": seed}),
                [episode],
            )

    def envs(self) -> AbstractContextManager[Envs]:
        config = self.suite.env_config(self.evaluation)
        return nullcontext(GuestEnvs(config, self.described, self.settings.batch_episodes))

    def journal_identity(self, agent: Agent) -> Mapping[str, Any]:
        """The tasks are in the jobs' keys, so that adding one runs no other again."""
        shown = self.inputs["demonstrations"]
        # Which demonstration prompts a seed depends on its distance from the first.
        prompts = {"demonstrations": shown.digest, "first_seed": self.settings.first_seed}
        return {
            **self.suite.episode_identity(self.evaluation),
            **{key: value for key, value in self.described.items() if key != "tasks"},
            **(prompts if shown.manifest.files else {}),
            **({"run": agent.run} if agent.run else {}),
        }

    def remote_robot(self) -> Mapping[str, Any] | None:
        return self.described.get("robot")

    def score(self, step: Step[S], rollouts: Sequence[Rollout]) -> tuple[list[Trial], Scope]:
        return score(step, rollouts, self._rungs)

    def replay(self, rollout: Rollout, quality: Quality) -> Replay | None:
        """Version 0.1 stored no actions, but a scripted model's are found by running it again."""
        has_actions = len(rollout.actions) or self.evaluation.model.is_reference
        if not has_actions or rollout.task not in self._replayable_tasks:
            return None
        video = Film(partial(self._frames, rollout), VIDEO_FPS)
        return Replay(rollout=video, instruction=rollout.instruction)

    def export(self, folder: Path) -> None:
        stage, label = self.inputs.get("demonstrations"), self.evaluation.model.label
        if not stage or not (index := demonstrations.index_of(self.evaluation.store, stage)):
            raise UsageError(f"{label} used no demonstrations. Choose a trained --model.")
        demonstrations.export(index, folder)

    @cached_property
    def _rungs(self) -> dict[str, str | None]:
        return {task.name: task.rung for task in self.suite.tasks(self.settings)}

    @cached_property
    def _rungs_in_turn(self) -> list[int]:
        """The tasks' indices, each rung's first before any second. A limit then covers them all."""
        rungs = [self._rungs.get(task["name"]) or task["name"] for task in self.described["tasks"]]
        return sorted(range(len(rungs)), key=lambda index: rungs[:index].count(rungs[index]))

    @cached_property
    def _replayable_tasks(self) -> dict[str, Message]:
        """The tasks whose seed fixes their start, if the environment is local and unchanged."""
        try:
            now = self.suite.describe(self.evaluation)
        except RungwiseError:
            return {}
        if {**self.described, **now} != self.described:
            return {}
        unseeded = {finding.where for finding in self.inputs["environment"].findings}
        return {t["name"]: t for t in self.described["tasks"] if t["name"] not in unseeded}

    def _frames(self, rollout: Rollout) -> list[NDArray[np.uint8]]:
        start = GuestTask(self._replayable_tasks[rollout.task], records_video=True)
        with closing(GuestEnvs(self.suite.env_config(self.evaluation), self.described)) as envs:
            (env,) = envs.open([Episode(start, rollout.seed or 0)])
            env.reset()
            stored, script = rollout.actions, self.evaluation.model.spec
            actions = iter(stored) if len(stored) else env.script(script)
            while not env.is_over and (action := next(actions, None)) is not None:
                env.step(action)
        if not env.is_over or not np.isclose(env.metrics["return"], rollout.metrics["return"]):
            raise RungwiseError(
                f"{rollout.task}, seed {rollout.seed}, ends differently when replayed."
            )
        if not env.remote.frames:
            raise RungwiseError(f"{rollout.task} gives no image.")
        return env.remote.frames
