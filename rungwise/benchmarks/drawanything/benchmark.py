"""The declaration of `drawanything`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rungwise.benchmarks.drawanything.claims import CLAIMS
from rungwise.benchmarks.drawanything.declarations import (
    DEMONSTRATIONS_ARE_VALID,
    DRAWINGS_ARE_VALID,
    METRICS,
    NO_LEAK,
)
from rungwise.benchmarks.drawanything.drawings.sources import local_recordings, stroke_files
from rungwise.benchmarks.drawanything.models import (
    MODEL_GROUPS,
    MODELS,
    SWEEP,
    ModelChanges,
    acting_settings,
    config_for,
)
from rungwise.benchmarks.drawanything.settings import PROFILES, DrawAnythingSettings
from rungwise.benchmarks.drawanything.stages import (
    VERSIONS,
    generated,
    prompts_identity,
    training_identity,
)
from rungwise.core.errors import UsageError
from rungwise.core.findings import CheckReport
from rungwise.core.model import REFERENCES, Model, ModelIdentity
from rungwise.core.request import Profile
from rungwise.core.settings import Settings
from rungwise.core.stage import Evaluation, Stage, Step
from rungwise.core.store.artifact import Artifact
from rungwise.episodes.settings import HUB_PREFIX, hub_source
from rungwise.policies.encoder_settings import revision_of
from rungwise.policies.outside.saved import RunSettings
from rungwise.robots import Phase, SimSuite
from rungwise.robots.benchmark import Identity

if TYPE_CHECKING:
    from rungwise.benchmarks.drawanything.simulation import Drawings
    from rungwise.core.results import Result
    from rungwise.core.sections import Section


class DrawAnything(SimSuite[DrawAnythingSettings]):
    name = "drawanything"
    title = "DrawAnything"
    description = (
        "Draw an unseen picture from one demonstration, on a board turned to another angle."
    )
    rung_name = "parts"
    settings_type = DrawAnythingSettings
    data_settings = ("unseen_tasks",)
    phases = (Phase(needs=("tasks", "demonstrations", "prompts")),)
    profiles = PROFILES
    metrics = METRICS
    claims = CLAIMS
    default_models = (*MODELS, *REFERENCES)
    trained_models = (*MODELS, *SWEEP)
    model_groups = MODEL_GROUPS

    def data_stages(self) -> Sequence[Stage[DrawAnythingSettings]]:
        return [
            Stage(
                name="prompts",
                description="One row is one demonstration of an unseen drawing.",
                build=_build_prompts,
                identity=prompts_identity,
                checks=(DRAWINGS_ARE_VALID, DEMONSTRATIONS_ARE_VALID),
            ),
            Stage(
                name="tasks",
                description="One row is one procedural drawing to train on.",
                build=_build_tasks,
                identity=lambda evaluation: generated(
                    config_for(evaluation).data.model_dump(include={"tasks", "parts"})
                ),
                needs=("prompts",),
                checks=(NO_LEAK,),
            ),
            Stage(
                name="demonstrations",
                description="One row is one scripted demonstration of a training task.",
                build=_build_demonstrations,
                identity=lambda evaluation: generated(
                    {"each": config_for(evaluation).data.demonstrations}
                ),
                needs=("tasks",),
                checks=(DEMONSTRATIONS_ARE_VALID,),
            ),
            self.policy_stage(
                _build_policy,
                lambda run: {**training_identity(run), "seeds": run.settings.seeds},
                ("demonstrations",),
            ),
        ]

    def simulation(
        self, evaluation: Evaluation[DrawAnythingSettings], inputs: Mapping[str, Artifact]
    ) -> "Drawings":
        from rungwise.benchmarks.drawanything.simulation import Drawings

        return Drawings(evaluation, inputs, lambda: self._episode_identity(evaluation))

    def model_settings(self, model: Model) -> type[Settings]:
        return ModelChanges if self.trains(model) else super().model_settings(model)

    def pretrained_parts(self, evaluation: Evaluation[DrawAnythingSettings]) -> ModelIdentity:
        name = config_for(evaluation).policy.backbone
        facts = {"backbone": revision_of(name, evaluation.resources)} if name else {}
        return ModelIdentity(revision=facts.get("backbone"), facts=facts)

    def run_settings(self, evaluation: Evaluation[DrawAnythingSettings]) -> RunSettings:
        return RunSettings(acting=acting_settings(evaluation))

    def dataset_name(
        self, source: str | None, profile: Profile, settings: DrawAnythingSettings
    ) -> str:
        if source is None:
            return "procedural" if settings.held_out == "test" else "procedural-validation"
        if source.startswith(HUB_PREFIX):
            return source.removeprefix(HUB_PREFIX)
        return super().dataset_name(source, profile, settings).removesuffix(".zarr")

    def resolve_source(self, source: str, relative_to: Path) -> str:
        if not source.startswith(HUB_PREFIX):
            return super().resolve_source(source, relative_to)
        if not hub_source(source, relative_to):
            raise UsageError(f"{source}: write a Hub data set as hf:ORG/NAME or hf:ORG/NAME@REV.")
        return source

    def recognises(self, path: Path) -> bool:
        return bool(stroke_files(path))

    def check(self, path: Path, options: Mapping[str, Any]) -> CheckReport:
        from rungwise.benchmarks.drawanything.drawings.recordings import check_recordings
        from rungwise.benchmarks.drawanything.drawings.strokes import read_drawings

        if not path.exists():
            raise UsageError(f"{path}: download the file first, and check that.")
        if buffers := local_recordings(path):
            return check_recordings(buffers)
        settings = self.resolve_settings("cpu", options)
        return read_drawings(path, settings.max_steps, settings.encoding).report

    def sections(self, results: Sequence["Result"]) -> Sequence["Section"]:
        from rungwise.benchmarks.drawanything.sections import sections

        return list(sections(results))

    def _episode_identity(self, evaluation: Evaluation[DrawAnythingSettings]) -> Identity:
        """Everything that affects one rollout, except its task and trained weights."""
        rollout = {"max_steps": evaluation.settings.max_steps, "version": VERSIONS["rollouts"]}
        return {**self.agent_identity(evaluation), **rollout}

    def rollouts_identity(
        self, evaluation: Evaluation[DrawAnythingSettings], phase: Phase
    ) -> Identity:
        return {
            **self._episode_identity(evaluation),
            **evaluation.settings.model_dump(include={"seen_tasks", "rollouts"}),
            "limit": evaluation.request.limit,
            "epoch": evaluation.request.epoch,
        }

    def trials_identity(self, evaluation: Evaluation[DrawAnythingSettings]) -> Identity:
        return {
            **super().trials_identity(evaluation),
            "spec": evaluation.model.spec,
            "profile": evaluation.request.profile,
        }


def _build_prompts(step: Step[DrawAnythingSettings]) -> None:
    from rungwise.benchmarks.drawanything.generation import build_prompts

    build_prompts(step)


def _build_tasks(step: Step[DrawAnythingSettings]) -> None:
    from rungwise.benchmarks.drawanything.generation import build_tasks

    build_tasks(step)


def _build_demonstrations(step: Step[DrawAnythingSettings]) -> None:
    from rungwise.benchmarks.drawanything.generation import build_demonstrations

    build_demonstrations(step)


def _build_policy(step: Step[DrawAnythingSettings]) -> None:
    from rungwise.benchmarks.drawanything.learning import build_policy

    build_policy(step)
