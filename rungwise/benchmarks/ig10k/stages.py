"""The stages of `ig10k`, and their checks. Their work is imported when it runs."""

from rungwise.benchmarks.ig10k.settings import Ig10kSettings
from rungwise.core.fingerprint import code_digest
from rungwise.core.stage import Check, Stage
from rungwise.episodes.settings import INGESTION_CHECKS, later

HAS_HUMAN = Check(
    "robot_sets_have_their_human_set", "Each robot set's task has its human recording."
)
UNSEEN_IS_UNSEEN = Check("no_unseen_task_is_trained_on", "No training split holds an unseen task.")
INDEX_FITS = Check("index_fits_the_source", "The index and the source name the same sets.")
CONVENTIONS_HOLD = Check(
    "depth_masks_and_hands_decode", "They follow IG-10K's conventions.", blocking=False
)
ALL_PAIRED = Check("robot_episodes_are_paired", "Each has a sound human episode of its task.")

STAGES: tuple[Stage[Ig10kSettings], ...] = (
    Stage(
        name="sets",
        description="One row is one selected LeRobot data set: its task, level, splits and size.",
        build=later(f"{__package__}.sets", "build_sets"),
        identity=later(f"{__package__}.sets", "sets_identity"),
        checks=(HAS_HUMAN, UNSEEN_IS_UNSEEN, INDEX_FITS),
    ),
    Stage(
        name="episodes",
        description="One row is one episode of one set: sound, or quarantined with its reasons.",
        build=later(f"{__package__}.episodes", "build_episodes"),
        identity=lambda evaluation: {
            **evaluation.settings.ingestion_identity(),
            "stages": code_digest("rungwise.benchmarks.ig10k"),
        },
        needs=("sets",),
        checks=(*INGESTION_CHECKS, CONVENTIONS_HOLD),
    ),
    Stage(
        name="pairs",
        description="One row is one robot episode, with a human episode of the same task.",
        build=later(f"{__package__}.pairs", "build_pairs"),
        identity=lambda evaluation: {
            **evaluation.settings.model_dump(include={"pairing_seed", "splits"}),
            "code": code_digest(f"{__package__}.pairs"),
        },
        needs=("sets", "episodes"),
        checks=(ALL_PAIRED,),
    ),
)
