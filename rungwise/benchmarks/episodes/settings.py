"""The settings, profiles and checks of `episodes`."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from rungwise.core.request import Profile
from rungwise.core.settings import Seeds, merged
from rungwise.core.stage import Check
from rungwise.episodes.settings import IngestSettings
from rungwise.policies import BatchSettings, PolicySettings
from rungwise.training import TrainingSettings

TRAINED = "bc"
CAN_BE_SPLIT = Check("held_out_is_apart", "No held-out recording is also in the training split.")
WAS_HELD_OUT = Check(
    "policy_has_not_seen_them", "A given policy was not trained on these episodes."
)


class EpisodesSettings(IngestSettings):
    actions: tuple[str, ...] | None = None
    """The features to predict. By default `action`, or else all that are called actions."""
    states: tuple[str, ...] | None = None
    """The numbers that a policy sees. By default all that are called states or joints."""
    action_kind: Literal["target", "change"] = "target"
    """Whether actions are targets or changes. Holding still repeats a target, or sends 0."""
    held_out_share: float = Field(0.2, gt=0, lt=1)
    """The share of episodes held out, unless meta/info.json has a test or validation split."""
    horizon_steps: PositiveInt = 16
    """How many actions are predicted from each observation."""
    stride_steps: PositiveInt = 4
    """Frames between the observations from which predictions start."""
    training_episodes: PositiveInt | None = None
    """Train on at most this many. `--limit` bounds the held-out episodes that are scored."""
    seeds: Seeds = (0,)
    """The training seeds. One policy is trained with each."""
    image_px: int = Field(64, ge=8, multiple_of=8)
    """The side to which images are scaled for training."""
    policy: PolicySettings = PolicySettings(conditioner="none")
    """The policy's network."""
    training: TrainingSettings = TrainingSettings()
    """How long and how fast it is trained."""
    batch: BatchSettings = BatchSettings()
    """What a training batch holds."""

    @model_validator(mode="after")
    def _refuse_the_impossible(self) -> Self:
        if self.policy.conditioner != "none":
            raise ValueError("policy.conditioner must be 'none': recorded episodes have no prompt")
        self.policy.require_fit(self.image_px)
        return self


# Without layer norm, a pose unlike those in training gives commands thousands of times too large.
_POLICY = {"conditioner": "none", "layer_norm": True}
_PLAIN = {"policy": _POLICY | {"head": "regression", "error_power": 1}, "batch": {"prompts": 8}}
PROFILES: Mapping[Profile, Mapping[str, Any]] = {
    "smoke": merged(_PLAIN, {"image_px": 16, "policy": {"width": 32}, "training": {"updates": 30}}),
    "cpu": merged(_PLAIN, {"training": {"updates": 1500}}),
    # The sizes of Diffusion Policy (Chi et al., 2023), with a pretrained vision encoder.
    "paper": {
        "image_px": 224,
        "seeds": [0, 1, 2],
        "policy": {
            **_POLICY,
            "error_power": 2,
            "backbone": "facebook/dinov2-small",
            "augment_images": True,
            "width": 384,
            "head": "diffusion",
            "head_network": "unet",
            "head_widths": [256, 512, 1024],
            "predicts": "noise",
            "noise_levels": 100,
            "sampling_steps": 10,
            "horizon_discount": 0,
        },
        "training": {"updates": 100_000, "optimizer": "adamw", "learning_rate": 1e-4},
        "batch": {"prompts": 4},
    },
}
