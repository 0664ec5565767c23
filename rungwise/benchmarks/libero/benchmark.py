"""The base class of LIBERO-Gen's two benchmarks, which differ only in tasks and claims."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rungwise.benchmarks.libero import declarations as declared
from rungwise.benchmarks.libero.base import LiberoSuite
from rungwise.benchmarks.libero.official import identities as official
from rungwise.benchmarks.libero.rebuilt import identities
from rungwise.benchmarks.libero.settings import MODELS, LiberoSettings, official_profiles
from rungwise.benchmarks.libero.tasks.bddl import task_files
from rungwise.benchmarks.libero.tasks.task import RUNGS, Task
from rungwise.core.errors import UsageError
from rungwise.core.findings import CheckReport
from rungwise.core.metrics import Metric
from rungwise.core.model import REFERENCES
from rungwise.core.request import Profile
from rungwise.core.settings import merged, validated
from rungwise.core.stage import Evaluation, Stage, Step
from rungwise.core.store.artifact import Artifact
from rungwise.robots import Phase
from rungwise.robots.benchmark import Identity

if TYPE_CHECKING:
    from rungwise.benchmarks.libero.environment import LiberoTask
    from rungwise.benchmarks.libero.official.simulation import OfficialScene
    from rungwise.benchmarks.libero.rebuilt.simulation import RebuiltScenes
    from rungwise.core.results import Result
    from rungwise.core.sections import Section

_REBUILT = (
    "These scenes are rebuilt: the tasks are LIBERO-Gen's, but the objects, the controller and the "
    "scripted demonstrations are Rungwise's own. The scores are not comparable with official "
    "LIBERO scores."
)


class LiberoGen(LiberoSuite[LiberoSettings]):
    rung_name = "kind of task"
    rungs_across_splits = RUNGS
    settings_type = LiberoSettings
    plays_on_robot = True
    metrics = declared.METRICS
    default_models = (*REFERENCES, *MODELS)

    @staticmethod
    @abstractmethod
    def generate() -> list[Task]:
        """Every task, with its split."""

    def resolve_settings(self, profile: Profile, overrides: Mapping[str, Any]) -> LiberoSettings:
        """Each scene has profiles of its own."""
        profiles = official_profiles() if overrides.get("scene") == "official" else self.profiles
        return validated(LiberoSettings, merged(profiles[profile], overrides))

    def dataset_name(self, source: str | None, profile: Profile, settings: LiberoSettings) -> str:
        name = super().dataset_name(source, profile, settings)
        return f"{name}-official" if settings.scene == "official" else name

    def metrics_for(self, settings: LiberoSettings) -> Sequence[Metric]:
        """An official episode ends at its first success, before the strict rule could hold."""
        return self.metrics[:1] if settings.scene == "official" else self.metrics

    def data_stages(self) -> Sequence[Stage[LiberoSettings]]:
        return [
            Stage(
                name="tasks",
                description="One file is one task in BDDL: generated, or from the source.",
                build=self._build_tasks,
                identity=identities.tasks_identity,
                checks=(declared.TASKS_ARE_VALID, declared.NO_LEAK),
            ),
            Stage(
                name="demonstrations",
                description="One row is one episode to learn from, or to be prompted with.",
                build=lambda s: self.simulation(s.evaluation, s.inputs).build_demonstrations(s),
                identity=_demonstrations_identity,
                needs=("tasks",),
                checks=declared.DEMONSTRATION_CHECKS,
            ),
            self.policy_stage(
                lambda step: self.simulation(step.evaluation, step.inputs).build_policy(step),
                _policy_identity,
                ("tasks", "demonstrations"),
            ),
        ]

    def simulation(
        self, evaluation: Evaluation[LiberoSettings], inputs: Mapping[str, Artifact]
    ) -> "RebuiltScenes | OfficialScene":
        if evaluation.settings.scene == "official":
            from rungwise.benchmarks.libero.official.libero_gen import plan_for
            from rungwise.benchmarks.libero.official.simulation import OfficialScene

            return OfficialScene(evaluation, inputs, plan_for(evaluation, inputs["tasks"]))
        if evaluation.model.spec == "replay":
            raise UsageError("replay tests the ladders of perturbation. It needs scene=official.")
        from rungwise.benchmarks.libero.rebuilt.simulation import RebuiltScenes

        return RebuiltScenes(evaluation, inputs)

    def rollouts_identity(self, evaluation: Evaluation[LiberoSettings], phase: Phase) -> Identity:
        if evaluation.settings.scene == "official":
            return official.rollouts_identity(evaluation) | identities.selection_identity(
                evaluation
            )
        return identities.rollouts_identity(evaluation)

    def recognises(self, path: Path) -> bool:
        return any(file.suffix.lower() == ".bddl" for file in task_files(path))

    def check(self, path: Path, options: Mapping[str, Any]) -> CheckReport:
        from rungwise.benchmarks.libero.ingestion import read_source

        jitter_m = self.resolve_settings("cpu", options).jitter_m
        _, findings = read_source(path, jitter_m, unsupported="warning")
        return CheckReport("libero", {"tasks": len(task_files(path))}, findings)

    def sections(self, results: Sequence["Result"]) -> Sequence["Section"]:
        from rungwise.robots.videos import rollouts_section, training_section

        if results[0].settings.get("scene") == "official":
            return super().sections(results)
        return [*rollouts_section(results, _REBUILT), *training_section(results)]

    def task_from(self, described: Mapping[str, Any]) -> "LiberoTask":
        from rungwise.benchmarks.libero.environment import LiberoTask

        return LiberoTask.from_described(described)

    def _build_tasks(self, step: Step[LiberoSettings]) -> None:
        from rungwise.benchmarks.libero.ingestion import build_tasks

        build_tasks(self.generate(), step)


def _demonstrations_identity(run: Evaluation[LiberoSettings]) -> Identity:
    is_official = run.settings.scene == "official"
    of_scene = (
        official.demonstrations_identity if is_official else identities.demonstrating_identity
    )
    return of_scene(run) | identities.selection_identity(run)


def _policy_identity(run: Evaluation[LiberoSettings]) -> Identity:
    is_official = run.settings.scene == "official"
    of_scene = official.training_identity if is_official else identities.training_identity
    return of_scene(run) | identities.selection_identity(run) | {"seeds": run.settings.seeds}
