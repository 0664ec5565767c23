"""The declaration of `episodes`. The work of its stages is imported when they run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rungwise.benchmarks.episodes.settings import (
    CAN_BE_SPLIT,
    PROFILES,
    TRAINED,
    WAS_HELD_OUT,
    EpisodesSettings,
)
from rungwise.core.benchmark import Preview
from rungwise.core.findings import CheckReport
from rungwise.core.model import ModelIdentity
from rungwise.core.resources import Resources
from rungwise.core.results import Result
from rungwise.core.sections import Section
from rungwise.core.stage import Evaluation, Stage, Step
from rungwise.core.store.fingerprint import code_digest
from rungwise.episodes.formats import format_of
from rungwise.episodes.iphumi.layout import is_iphumi
from rungwise.episodes.settings import INGESTION_CHECKS
from rungwise.policies import PolicySettings
from rungwise.policies.outside.kinds import is_folder, is_outside
from rungwise.robots.benchmark import Identity, backbone_identity
from rungwise.robots.open_loop import HOLD_STILL
from rungwise.robots.open_loop.benchmark import OpenLoopSuite, error_metrics
from rungwise.training.runs import compute_identity

if TYPE_CHECKING:
    from rungwise.robots.open_loop.held_out import HeldOut
    from rungwise.robots.training import TrainingData

TRAINING_VERSION = 1  # raise it when the same data and settings give other weights


class Episodes(OpenLoopSuite[EpisodesSettings]):
    name = "episodes"
    title = "Recorded episodes"
    description = (
        "Validates a LeRobot data set, and scores a policy open-loop on its held-out part."
    )
    rung_name = "joint"
    rungs_are_ordered = False
    settings_type = EpisodesSettings
    profiles = PROFILES
    data_settings = ("actions",)
    metrics = error_metrics("error", "hold_still_error", "scaled_error")
    default_models = (HOLD_STILL, TRAINED)
    trained_models = (TRAINED,)
    trial_description = "One row is one joint over one held-out episode."
    prediction_settings = {"action_kind", "horizon_steps", "stride_steps"}
    policy_checks = (WAS_HELD_OUT,)

    def data_stages(self) -> Sequence[Stage[EpisodesSettings]]:
        return (
            Stage(
                name="episodes",
                description="One row is one episode: valid, or quarantined with its reasons.",
                build=_build_episodes,
                identity=_episodes_identity,
                checks=INGESTION_CHECKS,
            ),
            Stage(
                name="split",
                description="One row is one valid episode, for training or held out.",
                build=_build_split,
                identity=lambda run: {
                    **run.settings.model_dump(include={"actions", "states", "held_out_share"}),
                    "code": code_digest(f"{__package__}.split"),
                },
                needs=("episodes",),
                checks=(CAN_BE_SPLIT,),
            ),
        )

    def pretrained_parts(self, evaluation: Evaluation[EpisodesSettings]) -> ModelIdentity:
        return backbone_identity(evaluation, evaluation.settings.policy.backbone)

    def policy_settings(self, evaluation: Evaluation[EpisodesSettings]) -> PolicySettings:
        return evaluation.settings.policy

    def training_identity(self, evaluation: Evaluation[EpisodesSettings]) -> Identity:
        names = {"action_kind", "training_episodes", "image_px", "policy", "training", "batch"}
        return {
            **evaluation.settings.model_dump(include=names),
            **evaluation.model_identity.facts,  # the backbone's revision, if there is one
            **compute_identity(evaluation),
            "version": TRAINING_VERSION,
        }

    def policy_identity(self, evaluation: Evaluation[EpisodesSettings]) -> Identity:
        model = evaluation.model
        if is_folder(model):  # its training data is checked in this stage
            return {"given": evaluation.model_identity.revision}
        untrained = {"outside": True} if is_outside(model) else {"reference": model.spec}
        return super().policy_identity(evaluation) or untrained

    def given_identity(self, evaluation: Evaluation[EpisodesSettings]) -> Identity:
        """An exported policy's weights enter the identity through the stage `policy`."""
        model = evaluation.model
        return {} if is_folder(model) and not model.settings else super().given_identity(evaluation)

    def build_policy(self, step: Step[EpisodesSettings]) -> None:
        from rungwise.benchmarks.episodes.examples import record_training_episodes

        super().build_policy(step)
        record_training_episodes(step)

    def training_data(self, step: Step[EpisodesSettings]) -> "TrainingData":
        from rungwise.benchmarks.episodes.examples import training_data

        return training_data(step)

    def held_out(self, step: Step[EpisodesSettings]) -> "HeldOut":
        from rungwise.benchmarks.episodes.examples import HeldOutEpisodes

        return HeldOutEpisodes(step)

    def preview(self, evaluation: Evaluation[EpisodesSettings]) -> Preview | None:
        from rungwise.benchmarks.episodes.data import preview_download

        return preview_download(evaluation)

    def recognises(self, path: Path) -> bool:
        return format_of(path) is not None or is_iphumi(path)

    def check(self, path: Path, options: Mapping[str, Any]) -> CheckReport:
        from rungwise.benchmarks.episodes.data import check_folder

        if is_iphumi(path) and not (path / "meta").exists():
            from rungwise.episodes.iphumi.survey import check

            return check(path, options)
        return check_folder(path, options)

    def data_card(self, result: Result) -> Section:
        from rungwise.benchmarks.episodes.data import data_card

        return data_card(result)

    def export(self, result: Result, folder: Path, resources: Resources) -> None:
        from rungwise.benchmarks.episodes.data import export_valid

        export_valid(result, folder, resources)


def _episodes_identity(evaluation: Evaluation[EpisodesSettings]) -> Identity:
    from rungwise.benchmarks.episodes.data import episodes_identity

    return episodes_identity(evaluation)


def _build_episodes(step: Step[EpisodesSettings]) -> None:
    from rungwise.benchmarks.episodes.data import build_episodes

    build_episodes(step)


def _build_split(step: Step[EpisodesSettings]) -> None:
    from rungwise.benchmarks.episodes.split import build_split

    build_split(step)
