"""The declaration of `ig10k`. The work of its stages is imported when they run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rungwise.benchmarks.ig10k.settings import (
    ALL_PAIRED,
    CONVENTIONS_HOLD,
    HAS_HUMAN,
    INDEX_FITS,
    REPOSITORY,
    UNSEEN_IS_UNSEEN,
    Ig10kSettings,
)
from rungwise.core.benchmark import Preview
from rungwise.core.findings import CheckReport
from rungwise.core.model import NO_MODEL, ModelIdentity
from rungwise.core.request import Profile
from rungwise.core.resources import Resources
from rungwise.core.results import Result
from rungwise.core.sections import Section
from rungwise.core.stage import Evaluation, Stage, Step
from rungwise.core.store.fingerprint import code_digest
from rungwise.core.trials import Scope, Trial
from rungwise.episodes.settings import INGESTION_CHECKS, SAMPLE
from rungwise.policies import PolicySettings, imitators
from rungwise.policies.outside.saved import RunSettings
from rungwise.robots import OpenLoopSuite
from rungwise.robots.benchmark import Identity

if TYPE_CHECKING:
    from rungwise.robots.open_loop.held_out import HeldOut
    from rungwise.robots.training import TrainingData

TRAINING_VERSION = 2  # raise it when the same data and settings give other weights
_SET_FOLDERS = ("human_H*", "robot_H*", "L?_TwoRobot*")


class Ig10k(OpenLoopSuite[Ig10kSettings]):
    name = "ig10k"
    title = "IG-10K"
    description = "Checks and pairs the Imitator Game's recordings, and trains ACT or DP on them."
    rung_name = "level"
    settings_type = Ig10kSettings
    profiles: Mapping[Profile, Mapping[str, Any]] = {
        **imitators.PROFILES,
        "paper": imitators.PROFILES["paper"] | {"max_download_gb": 1000},
    }
    default_models = (NO_MODEL.spec,)
    data_settings = ("tasks", "levels", "embodiments", "splits")
    scripts = (*OpenLoopSuite.scripts, NO_MODEL.spec)
    trained_models = tuple(imitators.VARIANTS)
    trial_description = "One row is a policy's open-loop error over one held-out episode."
    prediction_settings = {"policy_camera", "held_out_share", "cue"}
    stores_predictions = False

    def data_stages(self) -> Sequence[Stage[Ig10kSettings]]:
        return (
            Stage(
                name="sets",
                description="One row is one selected data set: its task, level, splits and size.",
                build=_build_sets,
                identity=_sets_identity,
                checks=(HAS_HUMAN, UNSEEN_IS_UNSEEN, INDEX_FITS),
            ),
            Stage(
                name="episodes",
                description="One row is one episode: valid, or quarantined with its reasons.",
                build=_build_episodes,
                identity=lambda evaluation: {
                    **evaluation.settings.ingestion_identity(),
                    "stages": code_digest("rungwise.benchmarks.ig10k"),
                },
                needs=("sets",),
                checks=(*INGESTION_CHECKS, CONVENTIONS_HOLD),
            ),
            Stage(
                name="pairs",
                description="One row is one robot episode, with a human episode of its task.",
                build=_build_pairs,
                identity=lambda evaluation: {
                    **evaluation.settings.model_dump(include={"pairing_seed", "splits"}),
                    "code": code_digest(f"{__package__}.pairs"),
                },
                needs=("sets", "episodes"),
                checks=(ALL_PAIRED,),
            ),
            Stage(
                name="cues",
                description="One tensor is a frozen encoder's features of a clip or its caption.",
                build=self._build_embeddings,
                identity=self._embeddings_identity,
                needs=("sets", "episodes", "pairs"),
                pool="gpu",
            ),
        )

    def policy_settings(self, evaluation: Evaluation[Ig10kSettings]) -> PolicySettings:
        return evaluation.settings.policy(imitators.VARIANTS[evaluation.model.spec])

    def training_identity(self, evaluation: Evaluation[Ig10kSettings]) -> Identity:
        names = {"training", "policy_camera", "held_out_share"}
        return {
            **imitators.network_identity(evaluation, imitators.VARIANTS[evaluation.model.spec]),
            **evaluation.settings.model_dump(include=names),
            "version": TRAINING_VERSION,
        }

    def training_data(self, step: Step[Ig10kSettings]) -> "TrainingData":
        from rungwise.benchmarks.ig10k.learning import training_data

        return training_data(step)

    def held_out(self, step: Step[Ig10kSettings]) -> "HeldOut":
        from rungwise.benchmarks.ig10k.examples import HeldOutPairs

        return HeldOutPairs(step)

    def score(self, step: Step[Ig10kSettings]) -> tuple[Sequence[Trial], Scope]:
        if step.evaluation.model.spec != NO_MODEL.spec:
            return super().score(step)
        pairs = step.inputs["pairs"]
        stand_in = pairs.metadata.get("stand_in")
        return [], Scope(data_digest=pairs.digest, protocol="", stand_in=stand_in)

    def pretrained_parts(self, evaluation: Evaluation[Ig10kSettings]) -> ModelIdentity:
        return imitators.identify(evaluation, imitators.VARIANTS[evaluation.model.spec])

    def run_settings(self, evaluation: Evaluation[Ig10kSettings]) -> RunSettings:
        return imitators.run_settings(evaluation)

    def usual_source(self, profile: Profile) -> str:
        return SAMPLE if profile == "smoke" else REPOSITORY

    def preview(self, evaluation: Evaluation[Ig10kSettings]) -> Preview | None:
        from rungwise.benchmarks.ig10k.sets import preview_download

        return preview_download(evaluation)

    def recognises(self, path: Path) -> bool:
        patterns = (f"{above}{name}/meta" for above in ("", "*/") for name in _SET_FOLDERS)
        return path.is_dir() and any(any(path.glob(pattern)) for pattern in patterns)

    def check(self, path: Path, options: Mapping[str, Any]) -> CheckReport:
        from rungwise.benchmarks.ig10k.checking import check_tree

        return check_tree(path, options)

    def data_card(self, result: Result) -> Section:
        from rungwise.benchmarks.ig10k.card import data_card

        return data_card(result)

    def export(self, result: Result, folder: Path, resources: Resources) -> None:
        from rungwise.benchmarks.ig10k.episodes import export_valid

        export_valid(result, folder, resources)

    def _embeddings_identity(self, evaluation: Evaluation[Ig10kSettings]) -> Identity:
        if not self.trains(evaluation.model):
            return {}
        return {
            **imitators.embedding_identity(evaluation, imitators.VARIANTS[evaluation.model.spec]),
            "camera": evaluation.settings.policy_camera,
            "code": code_digest(f"{__package__}.learning"),
        }

    def _build_embeddings(self, step: Step[Ig10kSettings]) -> None:
        if self.trains(step.evaluation.model):
            from rungwise.benchmarks.ig10k.learning import build_embeddings

            build_embeddings(step)


def _sets_identity(evaluation: Evaluation[Ig10kSettings]) -> Identity:
    from rungwise.benchmarks.ig10k.sets import sets_identity

    return sets_identity(evaluation)


def _build_sets(step: Step[Ig10kSettings]) -> None:
    from rungwise.benchmarks.ig10k.sets import build_sets

    build_sets(step)


def _build_episodes(step: Step[Ig10kSettings]) -> None:
    from rungwise.benchmarks.ig10k.episodes import build_episodes

    build_episodes(step)


def _build_pairs(step: Step[Ig10kSettings]) -> None:
    from rungwise.benchmarks.ig10k.pairs import build_pairs

    build_pairs(step)
