"""Rollouts in the rebuilt scenes, and their scoring. Every model gets the same start states."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rungwise.benchmarks.libero.declarations import STAND_IN, VERSIONS
from rungwise.benchmarks.libero.ingestion import selection_of, tasks_in
from rungwise.benchmarks.libero.observations import ACTION
from rungwise.benchmarks.libero.rebuilt.demonstrations import (
    build_demonstrations,
    demonstrations_in,
)
from rungwise.benchmarks.libero.rebuilt.episodes import (
    LiberoEpisode,
    Simulator,
    Trajectory,
    check_starts,
)
from rungwise.benchmarks.libero.rebuilt.frames import Demonstration, FrameCache, View
from rungwise.benchmarks.libero.rebuilt.identities import (
    live_identity,
    simulating_identity,
    training_identity,
)
from rungwise.benchmarks.libero.selection import Selection, another_goal
from rungwise.benchmarks.libero.settings import MODELS, WRONG_PROMPTS, LiberoSettings
from rungwise.benchmarks.libero.tasks.problem import Problem
from rungwise.benchmarks.libero.tasks.task import RUNGS, Task
from rungwise.benchmarks.libero.world.rules import REST_STEPS, sub_goals
from rungwise.core.errors import RungwiseError
from rungwise.core.replays import Replay
from rungwise.core.stage import Step
from rungwise.core.store.fingerprint import fingerprint, seed_from
from rungwise.core.trials import WRONG_PROMPT, Scope, Stratum, Trial
from rungwise.policies.outside.translation import ACTIONS, Observation
from rungwise.robots.agents import Prompts
from rungwise.robots.interface import Agent, Episode
from rungwise.robots.records import Rollout
from rungwise.robots.simulation import Job
from rungwise.robots.tabletop import EnvMaker, TabletopSimulation, replayed
from rungwise.robots.videos import Quality

if TYPE_CHECKING:
    from rungwise.policies.data import Prompt
    from rungwise.policies.policy import Policy
    from rungwise.remote.robot.lease import Lease


@dataclass(frozen=True)
class Attempt:
    """The `task` of an `Episode`."""

    problem: Problem
    prompt: Demonstration | None


def rollout_seed(task: Task, sample: int) -> int:
    return seed_from("rollout", task.key, sample)


class RebuiltScenes(TabletopSimulation[LiberoSettings]):
    @cached_property
    def simulator(self) -> Simulator:
        return Simulator.of(self.evaluation)

    @cached_property
    def tasks(self) -> dict[str, Task]:
        return {task.name: task for task in tasks_in(self.inputs["tasks"])}

    @cached_property
    def selection(self) -> Selection:
        return selection_of(self.inputs["tasks"], self.evaluation)

    @cached_property
    def demonstrations(self) -> dict[str, list[Trajectory]]:
        return demonstrations_in(self.inputs["demonstrations"])

    def build_demonstrations(self, step: Step[LiberoSettings]) -> None:
        build_demonstrations(step)

    def build_policy(self, step: Step[LiberoSettings]) -> None:
        from rungwise.benchmarks.libero.learning import Example, train

        tasks, stored = self.selection.training, self.demonstrations
        if not (shown := [(task, each) for task in tasks for each in stored.get(task.key, ())]):
            raise RungwiseError("No training task has a demonstration. Is max_steps too low?")

        def examples() -> list[Example]:
            frames = FrameCache.of(step, shown).frames
            return [Example(t.key, t.problem.language, partial(frames, t, e)) for t, e in shown]

        # Without the evaluated tasks' demonstrations, so that another --source retrains nothing.
        data = fingerprint([(task.problem.language, each.to_json()) for task, each in shown])
        train(step, {**training_identity(self.evaluation), "data": data}, examples)

    def jobs(self, phase: str) -> Iterator[Job]:
        """Each task with its own prompt, and then each held-out task with another's."""
        selection, samples = self.selection, range(self.settings.rollouts)
        for task in selection.evaluated:
            yield from self._jobs(task, task, samples)
        trained_on = [task for task in selection.training if task.key in self.demonstrations]
        # A user's policy has unknown training tasks, so any evaluated task can be its control.
        others = (trained_on or selection.evaluated) if self.is_prompted else []
        for task in selection.evaluated:
            if task.held_out and (wrong := another_goal(task, others)):
                yield from self._jobs(task, wrong, samples[:WRONG_PROMPTS])

    def env_maker(self) -> EnvMaker:
        return partial(_open, self.simulator)

    def journal_identity(self, agent: Agent) -> Mapping[str, Any]:
        run = self.evaluation
        player = agent.run or (run.model.kind, VERSIONS["demonstrations"])
        return simulating_identity(run) | {"player": player} | live_identity(run)

    def prompts(self, step: Step[LiberoSettings], jobs: Sequence[Job]) -> Prompts | None:
        if self.evaluation.model.kind not in MODELS.keys() - {"language"}:
            return None
        episodes = [episode for job in jobs for episode in job.episodes]
        if unshown := [episode.task_name for episode in episodes if not episode.task.prompt]:
            raise RungwiseError(
                f"The expert could not demonstrate {unshown[0]}, so it has no prompt."
            )
        return partial(_cached_prompts, FrameCache.of(step, [e.task.prompt for e in episodes]))

    def finish(self, step: Step[LiberoSettings], rollouts: list[Rollout]) -> list[Rollout]:
        check_starts(step.out, [(each.task, each.info.get("faults", {})) for each in rollouts])
        return rollouts

    def score(
        self, step: Step[LiberoSettings], rollouts: Sequence[Rollout]
    ) -> tuple[list[Trial], Scope]:
        tasks = {task.name: task for task in self.selection.evaluated}
        return [trial_of(tasks[rollout.task], rollout) for rollout in rollouts], self._scope()

    def replay(self, rollout: Rollout, quality: Quality) -> Replay:
        """Replays a rollout beside one of the expert's demonstrations of its task."""
        self.require_same_simulator()
        task = self.tasks[rollout.task]
        video = partial(replayed, partial(self.simulator.make, task.problem), quality=quality)
        shown = self.demonstrations.get(task.key)
        return Replay(
            rollout=video(rollout_seed(task, rollout.sample), rollout.actions),
            reference=video(shown[0].seed, shown[0].actions) if shown else None,
            instruction=task.problem.language,
        )

    def export(self, folder: Path) -> None:
        from rungwise.benchmarks.libero.rebuilt.export import export

        self.require_same_simulator()
        tasks = {task.key: task for task in self.tasks.values()}
        shown = [
            (tasks[key], each) for key, of_task in self.demonstrations.items() for each in of_task
        ]
        export(self.simulator, shown, folder, self.evaluation.resources.progress)

    def _jobs(self, task: Task, asked: Task, samples: range) -> Iterator[Job]:
        """The model is prompted for `asked`, whose demonstrations take turns."""
        stored = self.demonstrations.get(asked.key, []) if self.is_prompted else []

        def episode(sample: int) -> Episode:
            prompt = stored[sample % len(stored)] if stored else None
            return Episode(
                Attempt(task.problem, (asked, prompt) if prompt else None),
                rollout_seed(task, sample),
                asked.problem.language,
                partial(_demonstration, self.simulator, asked.problem, prompt) if prompt else None,
                task_name=task.name,
                sample=sample,
                condition=None if asked is task else WRONG_PROMPT,
            )

        for episodes in self.batched([episode(sample) for sample in samples]):
            seeds = [each.seed for each in episodes]
            prompts = [each.task.prompt[1].to_json() for each in episodes if each.task.prompt]
            yield Job(fingerprint([seeds, asked.key, asked.problem.language, prompts]), episodes)

    def _scope(self) -> Scope:
        settings, selection, robot = self.settings, self.selection, self.robot
        profile = self.evaluation.request.profile
        is_small = profile != "paper" and selection.training
        small = f"small policies at the {profile} profile, in " if is_small else ""
        whole = Counter((task.split, task.rung) for task in selection.whole)
        strata = [Stratum(split=split, rung=rung, items=n) for (split, rung), n in whole.items()]
        held_out = sum(task.held_out for task in selection.evaluated)
        jitter = (
            f"±{100 * settings.jitter_m:g} cm" if settings.jitter_m else "the files' own regions"
        )
        return Scope(
            data_digest=fingerprint(
                [self.inputs["tasks"].digest, settings.jitter_m, robot.identity]
            ),
            protocol=(
                f"{held_out} held-out and {len(selection.evaluated) - held_out} seen tasks, with "
                f"{settings.rollouts} rollouts each of at most {settings.max_steps} steps, in "
                f"MuJoCo {robot.identity['mujoco']}. Starts vary by {jitter}. Success is LIBERO's "
                "rule: all the goal's atoms hold at one step. Strict success also needs the steps "
                f"in order, and everything let go and at rest for {REST_STEPS} steps."
            ),
            population=strata if selection.evaluated != selection.whole else [],
            stand_in=small + STAND_IN,
        )


def trial_of(task: Task, rollout: Rollout) -> Trial:
    goals = sub_goals(task.problem)
    return rollout.trial(
        instruction=task.problem.language,
        sub_goals=[f"step {n} of {len(goals)}: {goal}" for n, goal in enumerate(goals, start=1)],
        item=task.name,
        rung=task.rung,
        rung_order=RUNGS.index(task.rung),
        split=task.split,
        factors={"kind": task.kind},
    )


def _cached_prompts(
    cache: FrameCache, policy: "Policy", episodes: Sequence[Episode]
) -> "Prompt | None":
    from rungwise.benchmarks.libero.learning import prompt_of

    return prompt_of(policy, [cache.frames(*episode.task.prompt) for episode in episodes])


def _open(simulator: Simulator, episode: Episode, arm: "Lease | None") -> LiberoEpisode:
    return LiberoEpisode(simulator, episode.task.problem, episode, arm)


def _demonstration(
    simulator: Simulator, problem: Problem, prompt: Trajectory, image_px: int | None
) -> Observation:
    frames, _ = View(image_px, 1).replay(simulator, problem, prompt)
    actions = frames.pop(ACTION)[:-1]
    return frames | {ACTIONS: actions}
