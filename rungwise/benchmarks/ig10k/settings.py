"""The settings and checks of `ig10k`: which sets to ingest, and how a policy learns from them."""

import re
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from rungwise.core.settings import UserPath
from rungwise.core.stage import Check
from rungwise.episodes.settings import IngestSettings
from rungwise.policies.imitators import ImitationSettings

REPOSITORY = "hf:imitator-game/IG-10K-Dataset"
SCORED_STEPS = 16  # of each plan

HAS_HUMAN = Check(
    "robot_sets_have_their_human_set", "Each robot set's task has its human recording."
)
UNSEEN_IS_UNSEEN = Check("no_unseen_task_is_trained_on", "No training split holds an unseen task.")
INDEX_FITS = Check("index_fits_the_source", "The index and the source name the same sets.")
CONVENTIONS_HOLD = Check(
    "depth_masks_and_hands_decode", "They follow IG-10K's conventions.", blocking=False
)
ALL_PAIRED = Check("robot_episodes_are_paired", "Each has a valid human episode of its task.")


class Ig10kSettings(ImitationSettings, IngestSettings):
    tasks: tuple[str, ...] | None = None
    """The tasks to ingest, such as `H1` or `StirSpoon`. By default all."""
    levels: tuple[Literal["L0", "L1", "L2", "L3"], ...] | None = None
    """The levels of the robot's scenes. A task's human set serves every level."""
    embodiments: tuple[Literal["human", "robot", "sim"], ...] = ("human", "robot", "sim")
    """Whose recordings to ingest. `robot` is the real robot."""
    splits: (
        tuple[Literal["train-15", "train-30", "train-45", "seen", "unseen", "all"], ...] | None
    ) = None
    """Which of the authors' splits to take. By default every set, even one in no split."""
    undocumented: bool = False
    """Also take the robot sets whose names end in `_e` or `_e_d`."""
    index: UserPath = None
    """A folder with task_mapping.json. By default the source's, or else the authors' is fetched."""
    pairing_seed: int = 0
    """Decides which human episode of its task each robot episode is paired with."""
    policy_camera: str = "zed2i"
    """The camera that a policy sees, and in which it is shown the human's video."""
    held_out_share: float = Field(0.2, gt=0, lt=1)
    """The share of each training set's episodes that is scored, and not trained on."""

    @field_validator("levels", mode="before")
    @classmethod
    def _levels_as_typed(cls, value: Any) -> Any:
        """`0`, `l0` and `L0` are the same level."""
        if value is None:
            return None
        names = value if isinstance(value, list | tuple) else str(value).split(",")
        return [re.sub(r"^L?", "L", str(name).strip().upper(), count=1) for name in names]

    @model_validator(mode="after")
    def _plans_can_be_scored(self) -> Self:
        if (steps := min(self.act.horizon_steps, self.dp.horizon_steps)) < SCORED_STEPS:
            raise ValueError(f"horizon_steps is {steps}, and plans are scored over {SCORED_STEPS}")
        return self
