"""`SimSuite`, the base of every benchmark whose policies are rolled out in a simulator.

    the benchmark's own data and training ─▶ rollouts (one stage for each phase) ─▶ trials

A benchmark is two classes. Its `SimSuite` declares the stages and what decides them. Every command
imports that, so it imports no simulator. Its `Simulation` does the work, and is imported only when
rollouts are run, scored or watched.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from rungwise.core.replays import Replay
from rungwise.core.resources import Resources
from rungwise.core.scoring import trials_stage
from rungwise.core.stage import Check, Evaluation, FilesRead, S, Stage, Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.fingerprint import class_digest
from rungwise.core.trials import Scope, Trial
from rungwise.robots.benchmark import Identity, RobotBenchmark, policy_files

if TYPE_CHECKING:
    from rungwise.core.results import Result
    from rungwise.robots.simulation import Simulation


@dataclass(frozen=True, kw_only=True)
class Phase:
    """A stage of rollouts. A benchmark that evaluates several trainings has one for each."""

    name: str = "rollouts"
    description: str = "One row is one episode: its task, seed, actions and outcome."
    needs: Sequence[str]  # the stages that its `Simulation` reads
    policy: str = "policy"  # the stage that trains its weights
    optional_needs: Sequence[str] = ()  # as in `Stage`
    checks: Sequence[Check] = ()  # recorded by `Simulation.finish`


class SimSuite(RobotBenchmark[S]):
    """It supplies rollouts, journals, workers, storage, trials, videos and the remote robot."""

    phases: Sequence[Phase]

    @abstractmethod
    def data_stages(self) -> Sequence[Stage[S]]:
        """The stages before the rollouts: tasks, demonstrations and `policy_stage`."""

    @abstractmethod
    def simulation(
        self, evaluation: Evaluation[S], inputs: Mapping[str, Artifact]
    ) -> "Simulation[S]":
        """Settings may choose between several, such as a rebuilt scene and the official one."""

    @abstractmethod
    def rollouts_identity(self, evaluation: Evaluation[S], phase: Phase) -> Identity:
        """All that decides a phase's rollouts, besides the stages that it needs."""

    def trials_identity(self, evaluation: Evaluation[S]) -> Identity:
        """All that decides the trials, besides the stages before them and the code."""
        return self.rollouts_identity(evaluation, self.phases[0])

    def files_read(self, evaluation: Evaluation[S]) -> FilesRead:
        """Observes the user's code that runs in a rollout."""
        return policy_files(evaluation)

    def stages(self) -> Sequence[Stage[S]]:
        needs = [need for phase in self.phases for need in phase.needs]
        trials = trials_stage(
            self._score,
            identity=lambda evaluation: {
                **self.trials_identity(evaluation),
                "code": class_digest(type(self)),
            },
            needs=[*dict.fromkeys(needs), *self._phase_names],
        )
        return [*self.data_stages(), *map(self._rollouts_stage, self.phases), trials]

    def replays(self, result: "Result", resources: Resources) -> Sequence[Replay | None]:
        from rungwise.robots.stages import replays

        return replays(self._simulation_of(result, resources), result, self._phase_names)

    def export(self, result: "Result", folder: Path, resources: Resources) -> None:
        self._simulation_of(result, resources).export(folder)

    @property
    def _phase_names(self) -> list[str]:
        return [phase.name for phase in self.phases]

    def _score(self, step: Step[S]) -> tuple[list[Trial], Scope]:
        from rungwise.robots.stages import score

        return score(self.simulation(step.evaluation, step.inputs), step, self._phase_names)

    def _rollouts_stage(self, phase: Phase) -> Stage[S]:
        def build(step: Step[S]) -> None:
            from rungwise.robots.stages import build_rollouts

            simulation = self.simulation(step.evaluation, step.inputs)
            build_rollouts(simulation, step, phase.name, step.inputs[phase.policy])

        return Stage(
            name=phase.name,
            description=phase.description,
            build=build,
            identity=lambda evaluation: self.rollouts_identity(evaluation, phase),
            needs=(*phase.needs, phase.policy),
            optional_needs=phase.optional_needs,
            checks=phase.checks,
            files=self.files_read,
            pool="robot",
        )

    def _simulation_of(self, result: "Result", resources: Resources) -> "Simulation[S]":
        """Rebuilds a result's simulation from its stored settings, even if its profile changed."""
        evaluation = Evaluation(self, result.request, resources)
        evaluation.settings = self.resolve_settings(result.request.profile, result.settings)
        inputs = {name: result.artifact(name) for name in result.artifacts}
        return self.simulation(evaluation, inputs)
