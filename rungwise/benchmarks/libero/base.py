"""The base class of LIBERO and LIBERO-Gen: the models that they train, and their page."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from rungwise.benchmarks.libero import declarations as declared
from rungwise.benchmarks.libero.settings import MODELS, SharedSettings
from rungwise.core.model import REFERENCES, Model, ModelIdentity
from rungwise.core.request import Profile
from rungwise.core.stage import Evaluation
from rungwise.core.store.fingerprint import fingerprint
from rungwise.policies.encoder_settings import EmbeddingSettings, revision_of
from rungwise.policies.outside.saved import RunSettings
from rungwise.robots import Phase, SimSuite
from rungwise.robots.benchmark import Identity

if TYPE_CHECKING:
    from rungwise.core.results import Result
    from rungwise.core.sections import Section

S = TypeVar("S", bound=SharedSettings)

_SMOKE_TASKS = 3


class LiberoSuite(SimSuite[S]):
    phases = (Phase(needs=("tasks", "demonstrations"), checks=declared.START_CHECKS),)
    scripts = (*REFERENCES, "replay")
    data_settings: Sequence[str] = ("render_px",)
    size_settings = ("seeds", "rollouts", "perturbations", "perturbed_rollouts", "videos")
    # Subsets of the training tasks, which a model names after a colon: `bpp:strict`.
    training_sets: Sequence[str] = ()

    def trials_identity(self, evaluation: Evaluation[S]) -> Identity:
        without_videos = {} if evaluation.settings.videos else {"videos": False}
        return {**super().trials_identity(evaluation), **without_videos}

    def trains(self, model: Model) -> bool:
        return model.spec in MODELS or (model.kind in MODELS and model.name in self.training_sets)

    def pretrained_parts(self, evaluation: Evaluation[S]) -> ModelIdentity:
        settings, model, pretrained = evaluation.settings, evaluation.model, {}
        if model.kind == "language":
            pretrained["text_encoder"] = settings.text_encoder
        if settings.policy.backbone and model.kind != "blind":
            pretrained["backbone"] = settings.policy.backbone
        revisions = {
            part: revision_of(name, evaluation.resources) for part, name in pretrained.items()
        }
        return ModelIdentity(
            revision=fingerprint(revisions) if revisions else None, facts=revisions
        )

    def default_limit(self, source: str | None, profile: Profile, model: Model) -> int | None:
        return _SMOKE_TASKS if profile == "smoke" and source is None else None

    def run_settings(self, evaluation: Evaluation[S]) -> RunSettings:
        settings, commit = evaluation.settings, evaluation.model_identity.facts.get("text_encoder")
        encoding = EmbeddingSettings(text_encoder=settings.text_encoder) if commit else None
        return RunSettings(stride=settings.stride, cue=encoding, encoder_revision=commit or "")

    def sections(self, results: Sequence["Result"]) -> Sequence["Section"]:
        from rungwise.benchmarks.libero.official.fragility import fragility_section

        return [*fragility_section(results), *super().sections(results)]
