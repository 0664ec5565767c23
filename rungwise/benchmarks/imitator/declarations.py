"""The Imitator Game's regimes, metrics, stage versions and checks."""

from typing import Literal, get_args

from rungwise.core.metrics import Metric
from rungwise.core.stage import Check

Regime = Literal["seen", "zero-shot", "scratch", "fine-tuned"]
REGIMES: tuple[Regime, ...] = get_args(Regime)
# A condition besides the regimes and the wrong prompt. The seen regime itself has none.
HELD_OUT_SUBSTITUTE = "held-out-substitute"
REPLAY = "replay"

METRICS = (
    Metric(name="success"),
    Metric(name="progress"),
    Metric(name="other_task", of="rival", higher_is_better=False),
)
# Raise one when its results change. A golden test tells when.
VERSIONS = {"demonstrations": 1, "training": 1, "rollouts": 1}

UNSEEN_IS_UNSEEN = Check("no_unseen_task_is_in_the_corpus", "No unseen task is trained on.")
SUBSTITUTES_ARE_NEW = Check(
    "held_out_substitutes_are_new", "No training scene holds a held-out substitute."
)
ALL_DEMONSTRATED = Check(
    "every_cell_is_demonstrated", "Each task has demonstrations at each level."
)
REPLAYS = Check("demonstrations_replay_to_success", "The first of each task and level is replayed.")
VIDEOS_ARE_VALID = Check(
    "human_clips_are_sound", "Each task has enough videos, and all can be read."
)
