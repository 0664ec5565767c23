"""An evaluation in the official scene: its demonstrations, training, rollouts and scores."""

import weakref
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rungwise.benchmarks.libero.declarations import DEMONSTRATION_CHECKS, START_FAULTS
from rungwise.benchmarks.libero.official import demonstrations, identities
from rungwise.benchmarks.libero.official.demonstrations import Stored
from rungwise.benchmarks.libero.official.episodes import OfficialEnv, OfficialEnvs, Simulator, Start
from rungwise.benchmarks.libero.official.installation import (
    BPP_COMMIT,
    LIBERO_COMMIT,
    SIMULATOR,
    task_files,
)
from rungwise.benchmarks.libero.official.mirror import require_known
from rungwise.benchmarks.libero.official.perturbations import Perturbation, levels_of
from rungwise.benchmarks.libero.official.plan import OfficialTask, Plan
from rungwise.benchmarks.libero.settings import START_STATES
from rungwise.core.errors import RungwiseError, UsageError
from rungwise.core.findings import Finding
from rungwise.core.replays import Film, Replay
from rungwise.core.stage import Check, Evaluation, Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.fingerprint import fingerprint, seed_from
from rungwise.core.trials import WRONG_PROMPT, Scope, Stratum, Trial
from rungwise.remote.robot.actions import STEPS_PER_S
from rungwise.robots.agents import Prompts, robot_of
from rungwise.robots.interface import Agent, Episode
from rungwise.robots.records import Rollout
from rungwise.robots.simulation import Job, Simulation
from rungwise.robots.videos import Quality

if TYPE_CHECKING:
    from rungwise.policies.data import Prompt
    from rungwise.policies.policy import Policy

_REPLAY = "It repeats the expert's actions without looking, and only tests the perturbations."
_DRAWN_STARTS = (
    "Each start has a draw of the fixtures of its own, and 10 idle steps with the gripper open let "
    "the objects settle."
)


class OfficialScene(Simulation[Any]):
    def __init__(
        self, evaluation: Evaluation[Any], inputs: Mapping[str, Artifact], plan: Plan
    ) -> None:
        super().__init__(evaluation, inputs)
        self.plan, self.report_videos = plan, self.settings.videos
        self._tasks = {task.name: task for task in plan.evaluated}
        self._perturbations = {p.condition: p for p in levels_of(self.settings.perturbations)}

    def build_demonstrations(
        self, step: Step[Any], checks: Sequence[Check] = DEMONSTRATION_CHECKS
    ) -> None:
        """An evaluated task's demonstrations are its prompts."""
        tasks = (*self.plan.evaluated, *self.plan.training) if self.plan.training else ()
        distinct, findings = list({task.key: task for task in tasks}.values()), {}
        with self.envs() as envs:
            if distinct:
                identity = identities.demonstration_identity(self.evaluation)
                findings = demonstrations.build_demonstrations(step, identity, distinct, envs)
        for check in checks:
            step.out.record_check(check.name, findings.get(check, []))

    def build_policy(self, step: Step[Any]) -> None:
        from rungwise.benchmarks.libero.learning import Example, train

        stored = self._demonstrations
        if not (shown := [(t, each) for t in self.plan.training for each in stored.get(t.key, ())]):
            raise RungwiseError("No training task has a demonstration.")
        data = fingerprint([(task.instruction, each.digest) for task, each in shown])
        load = partial(demonstrations.frames, self.settings.stride)
        examples = [Example(t.key, t.instruction, partial(load, each.file)) for t, each in shown]
        train(
            step, identities.training_identity(self.evaluation) | {"data": data}, lambda: examples
        )

    def jobs(self, phase: str) -> Iterator[Job]:
        """The plain episodes, then each perturbation's, then those with another task's prompt."""
        plan, settings = self.plan, self.settings
        if self.evaluation.model.spec in ("expert", "replay"):
            require_known(plan.evaluated)
        for suite in {task.file.partition("/")[0] for task in plan.evaluated if task.file}:
            task_files(self.evaluation.store.home, suite)  # says what to do if it is not installed
        samples = range(settings.rollouts)
        for task in plan.evaluated:
            yield from (self._job(task, n) for n in samples)
        for task in plan.evaluated:
            for change in self._perturbations.values():
                yield from (
                    self._job(task, n, change) for n in samples[: settings.perturbed_rollouts]
                )
        for name, asked in plan.wrong_prompts.items():
            few = samples[: settings.wrong_prompts]
            yield from (self._job(self._tasks[name], n, asked=asked) for n in few)

    def envs(self) -> closing[OfficialEnvs]:
        if robot_of(self.evaluation.resources).address:
            raise UsageError("The official scene is simulated here. Leave out robot.address.")
        return closing(OfficialEnvs(self._simulator(), self.settings.render_px))

    def journal_identity(self, agent: Agent) -> Mapping[str, Any]:
        run = {"protocol": self.plan.protocol.name, "run": agent.run}
        return identities.episode_identity(self.evaluation) | run

    def prompts(self, step: Step[Any], jobs: Sequence[Job]) -> Prompts | None:
        if not self.plan.training or self.evaluation.model.kind == "language":
            return None
        for episode in (job.episodes[0] for job in jobs):
            if episode.task.prompt is None:
                raise RungwiseError(f"{episode.task_name} has no demonstration to prompt with.")
        return partial(_stored_prompts, self.settings.stride)

    def finish(self, step: Step[Any], rollouts: list[Rollout]) -> list[Rollout]:
        """The published start states are the benchmark, so a fault in one only warns."""
        for code, check in START_FAULTS.items():
            faults = [(each, each.info.get("faults", {}).get(code)) for each in rollouts]
            causes = {each.task: f"start {each.sample}: {cause}" for each, cause in faults if cause}
            step.out.record_check(
                check.name, [Finding("warning", code, *c) for c in causes.items()]
            )
        return rollouts

    def score(self, step: Step[Any], rollouts: Sequence[Rollout]) -> tuple[list[Trial], Scope]:
        def trial(rollout: Rollout) -> Trial:
            task, change = (
                self._tasks[rollout.task],
                self._perturbations.get(rollout.condition or ""),
            )
            return rollout.trial(
                instruction=change.worded(task.instruction) if change else task.instruction,
                item=task.name,
                rung=task.rung,
                rung_order=self.plan.rungs.index(task.rung),
                split=task.split,
                factors=asdict(change) if change else {},
            )

        plan = self.plan
        sizes = Counter((task.split, task.rung) for task in plan.whole)
        strata = [Stratum(split=split, rung=rung, items=n) for (split, rung), n in sizes.items()]
        # Seen tasks are left out, since each training set has its own.
        tasks = [(task.key, task.max_steps) for task in plan.whole if task.split != "seen"]
        # The size of the images limits what any policy can see, as the step limit does its time.
        conditions = [identities.scene_identity(), plan.protocol.name, self.settings.render_px]
        return list(map(trial, rollouts)), Scope(
            data_digest=fingerprint([*conditions, tasks]),
            protocol=self._protocol(),
            population=strata if plan.evaluated != plan.whole else [],
            stand_in=self._stand_in(),
            unranked=_REPLAY if self.evaluation.model.spec == "replay" else None,
        )

    def replay(self, rollout: Rollout, quality: Quality) -> Replay:
        change = self._perturbations.get(rollout.condition or "")
        task = self._tasks[rollout.task]
        (episode,) = self._job(task, rollout.sample, change).episodes

        def frames() -> Iterator[NDArray[Any]]:
            assert rollout.actions is not None
            env = OfficialEnv(episode, self._video_simulator, quality.side_px)
            env.reset()
            for step, action in enumerate([*rollout.actions, None]):
                if action is None or step % (STEPS_PER_S // quality.fps) == 0:
                    yield np.hstack(list(env.draw(quality.side_px, draft=True).values()))
                if action is not None:
                    env.execute(action)

        return Replay(rollout=Film(frames, quality.fps), instruction=task.instruction)

    def export(self, folder: Path) -> None:
        raise UsageError(
            "The official scene's demonstrations have images of only some steps, so they cannot be "
            "exported as a data set. --stage policy and --videos work here."
        )

    @cached_property
    def _demonstrations(self) -> dict[str, list[Stored]]:
        stage = self.inputs["demonstrations"]
        return demonstrations.stored_demonstrations(self.evaluation.store, stage)

    @cached_property
    def _video_simulator(self) -> Simulator:
        """One process draws all the videos, and ends with this object."""
        simulator = self._simulator()
        weakref.finalize(self, simulator.close)
        return simulator

    def _simulator(self) -> Simulator:
        return Simulator(SIMULATOR.python(self.evaluation.store.home), self.plan.protocol.name)

    def _job(
        self,
        task: OfficialTask,
        sample: int,
        change: Perturbation | None = None,
        asked: OfficialTask | None = None,
    ) -> Job:
        """The model is prompted for `asked`, if that is given. Demonstrations take turns."""
        settings, usual = self.settings, change.condition if change else None
        condition = WRONG_PROMPT if asked else usual
        asked = asked or task
        stored = self._demonstrations.get(asked.key, ())
        prompt = stored[sample % len(stored)] if stored else None
        number, simulator = sample % settings.demonstrations, self._simulator()
        files = settings.demonstration_files
        source = Path(files) if files else (simulator.python, simulator.protocol)
        recorder = demonstrations.recorder_for(settings)
        episode = Episode(
            Start(task, sample if task.file else None, change, prompt.file if prompt else None),
            seed_from("rollout", task.key, sample),
            change.worded(asked.instruction) if change else asked.instruction,
            partial(demonstrations.prompt_on_request, source, recorder, asked, number),
            task_name=task.name,
            sample=sample,
            condition=condition,
        )
        start = [task.key, task.file, task.max_steps, sample, condition]
        shown = [asked.key, episode.instruction, prompt.digest if prompt else number]
        return Job(fingerprint([start, shown]), [episode])

    def _protocol(self) -> str:
        plan, settings = self.plan, self.settings
        counts = Counter((task.rung, task.max_steps) for task in plan.evaluated)
        tasks = "; ".join(
            f"{rung}, {n} task{'s' * (n > 1)} of at most {steps} steps"
            for (rung, steps), n in counts.items()
        )
        first = "first" if settings.rollouts == 1 else f"first {settings.rollouts}"
        starts = f"the {first} of its {START_STATES} published start states"
        beginning = plan.protocol.description
        if not all(task.file for task in plan.evaluated):
            starts = f"{settings.rollouts} seeded starts that LIBERO draws from its regions"
            beginning = _DRAWN_STARTS
        elif settings.rollouts == START_STATES:
            starts = f"all its {START_STATES} published start states"
        versions = ", ".join(f"{name} {version}" for name, version in identities.PACKAGES.items())
        libero_gen = f", LIBERO-Gen's at {BPP_COMMIT[:7]}" if plan.protocol.name == "bpp" else ""
        sentences = [
            f"Official LIBERO scenes ({tasks}). Each task is run from {starts}.",
            beginning,
            "Idle steps do not count toward the limit. Actions are 7 values at 20 Hz for "
            "robosuite's OSC_POSE controller. An episode succeeds at the first step at which "
            "LIBERO's own test passes.",
            f"Both cameras are drawn at {settings.render_px} px and turned upright. Mirroring "
            "those images gives what openpi gets by rotating LIBERO's raw ones by 180 degrees.",
            f"Versions: {versions}, LIBERO's files at {LIBERO_COMMIT[:7]}{libero_gen}.",
        ]
        if self._perturbations:
            count = min(settings.perturbed_rollouts, settings.rollouts)
            sentences.append(
                f"Each perturbation repeats each task's first {count} starts. Perturbed episodes "
                "are not part of the official score."
            )
        if plan.training:
            sentences.append(
                f"The policy was trained on up to {settings.demonstrations} demonstrations of each "
                f"of {len(plan.training)} tasks, with images scaled to {settings.image_px} px."
            )
        return " ".join(sentences)

    def _stand_in(self) -> str | None:
        """Names each way in which this run differs from a paper's training or the protocol."""
        profile, settings, usual = (
            self.evaluation.request.profile,
            self.settings,
            self.plan.protocol,
        )
        is_scripted = self.plan.training and settings.demonstration_files is None
        applies = {
            f"a small policy at the {profile} profile": self.plan.training and profile != "paper",
            "scripted demonstrations": is_scripted,
            "made with draft images and physics": is_scripted
            and settings.training_images == "draft",
            f"images drawn at {settings.render_px} px": settings.render_px != usual.render_px,
            f"a limit of {settings.max_steps} steps": settings.max_steps != usual.max_steps,
        }
        return ", ".join(phrase for phrase, is_so in applies.items() if is_so) or None


def _stored_prompts(stride: int, policy: "Policy", episodes: Sequence[Episode]) -> "Prompt | None":
    from rungwise.benchmarks.libero.learning import prompt_of

    return prompt_of(policy, [demonstrations.frames(stride, each.task.prompt) for each in episodes])
