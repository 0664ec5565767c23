"""DrawAnything: draw an unseen picture from one demonstration (Patel et al., arXiv 2606.30457).

The simulator by itself is `rungwise.benchmarks.drawanything.environment.DrawAnythingEnv`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rungwise.benchmarks.drawanything.claims import CLAIMS
from rungwise.benchmarks.drawanything.declarations import METRICS
from rungwise.benchmarks.drawanything.models import (
    MODEL_GROUPS,
    MODELS,
    SWEEP,
    ModelChanges,
    recipe_for,
)
from rungwise.benchmarks.drawanything.settings import PROFILES, DrawAnythingSettings
from rungwise.benchmarks.drawanything.stages import stages
from rungwise.benchmarks.drawanything.stroke_files import stroke_files
from rungwise.core.benchmark import Benchmark
from rungwise.core.digests import content_digest
from rungwise.core.findings import CheckReport
from rungwise.core.model import REFERENCES, Model, ModelIdentity
from rungwise.core.request import Profile
from rungwise.core.resources import Resources
from rungwise.core.settings import Settings
from rungwise.core.stage import Evaluation, Stage
from rungwise.policies import outside

if TYPE_CHECKING:
    from rungwise.core.replays import Replay
    from rungwise.core.results import Result
    from rungwise.core.sections import Section
    from rungwise.policies.outside.serving import Served

__all__ = ["BENCHMARK"]


class DrawAnything(Benchmark[DrawAnythingSettings]):
    name = "drawanything"
    title = "DrawAnything"
    description = (
        "Draw an unseen picture from one demonstration, on a board turned to another angle."
    )
    rung_name = "parts"
    settings_type = DrawAnythingSettings
    profiles = PROFILES
    metrics = METRICS
    claims = CLAIMS
    default_models = (*MODELS, *REFERENCES)
    model_groups = MODEL_GROUPS

    def stages(self) -> Sequence[Stage[DrawAnythingSettings]]:
        return stages()

    def accepts(self, model: Model) -> bool:
        return model.is_reference or model.spec in (*MODELS, *SWEEP) or outside.is_outside(model)

    def model_settings(self, model: Model) -> type[Settings]:
        if outside.is_outside(model):
            return outside.OutsideSettings
        return Settings if model.is_reference else ModelChanges

    def identify(self, evaluation: Evaluation[DrawAnythingSettings]) -> ModelIdentity:
        """The weights are made here, so only a pretrained backbone has a revision."""
        if outside.is_outside(evaluation.model):
            return outside.identify(evaluation)
        backbone = None if evaluation.model.is_reference else recipe_for(evaluation).policy.backbone
        if backbone is None:
            return ModelIdentity()
        if Path(backbone).is_dir():
            return ModelIdentity(revision=content_digest(evaluation.store, Path(backbone)))
        return ModelIdentity(revision=evaluation.resources.hub.pin(backbone))

    def dataset_name(
        self, source: str | None, profile: Profile, settings: DrawAnythingSettings
    ) -> str:
        if source is None:
            return "procedural" if settings.held_out == "test" else "procedural-validation"
        return super().dataset_name(source, profile, settings)

    def recognises(self, path: Path) -> bool:
        return bool(stroke_files(path))

    def check(self, path: Path, options: Mapping[str, Any]) -> CheckReport:
        from rungwise.benchmarks.drawanything.people import read_drawings

        return read_drawings(path, self.resolve_settings("cpu", options).max_steps).report

    def sections(self, results: Sequence["Result"]) -> Sequence["Section"]:
        from rungwise.benchmarks.drawanything.sections import sections

        return list(sections(results))

    def replays(self, result: "Result", resources: Resources) -> Sequence["Replay | None"]:
        from rungwise.benchmarks.drawanything.replays import replays

        return replays(result, resources)

    def served(self, evaluation: Evaluation[DrawAnythingSettings], run: str) -> "Served":
        from rungwise.benchmarks.drawanything.learning import load_policy
        from rungwise.policies.outside.serving import Served

        return Served(load_policy(evaluation, run))

    def export(self, result: "Result", folder: Path, resources: Resources) -> None:
        from rungwise.benchmarks.drawanything.export import export

        export(result, folder)


BENCHMARK = DrawAnything()
