"""The Imitator Game's policies, as settings of `Policy`. This module does not import torch.

`ImitationSettings` has ACT and Diffusion Policy. `TwoStageSettings` adds VQ-BeT, XSkill and
UniSkill, which train one part first. A benchmark derives its settings from one of the two.
"""

from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from rungwise.core.model import ModelIdentity
from rungwise.core.request import Profile
from rungwise.core.settings import Seeds, Settings, merged
from rungwise.core.stage import Evaluation
from rungwise.policies.encoder_settings import (
    PIXELS,
    RAW_FRAMES,
    WORDS,
    EmbeddingSettings,
    revision_of,
)
from rungwise.policies.outside.saved import RunSettings
from rungwise.policies.settings import (
    ACTING_SETTINGS,
    BatchSettings,
    PolicySettings,
    SkillSettings,
    VqBetSettings,
)
from rungwise.training import TrainingSettings
from rungwise.training.runs import compute_identity


@dataclass(frozen=True)
class Variant:
    family: Literal["act", "dp", "vq_bet", "xskill", "uniskill"]  # the settings of its network
    conditioner: Literal["video", "caption", "none"]
    has_cameras: bool = True


VARIANTS = {
    "act": Variant("act", "video"),
    "act-caption": Variant("act", "caption"),
    "act-none": Variant("act", "none"),
    "dp": Variant("dp", "video"),
    "dp-caption": Variant("dp", "caption"),
    "dp-none": Variant("dp", "none"),
    "blind": Variant("act", "video", has_cameras=False),
}
TWO_STAGE_VARIANTS = {
    "vq-bet": Variant("vq_bet", "video"),
    "xskill": Variant("xskill", "video"),
    "uniskill": Variant("uniskill", "video"),
}
ALL_VARIANTS = VARIANTS | TWO_STAGE_VARIANTS


class ImitationSettings(Settings):
    """The settings that decide a trained policy, besides its demonstrations."""

    image_px: int = Field(64, ge=8, le=512, multiple_of=8)
    """The side of each of the robot's images."""
    cue: EmbeddingSettings = EmbeddingSettings()
    """The frozen encoders of the task's video or caption."""
    act: PolicySettings = PolicySettings(conditioner="none", head="cvae")
    """The network of `act`, its variants and `blind`."""
    dp: PolicySettings = PolicySettings(conditioner="none", head="diffusion")
    """The network of `dp` and its variants."""
    batch: BatchSettings = BatchSettings()
    """What a training batch holds."""
    training: TrainingSettings = TrainingSettings()
    """How long and how fast it is trained."""
    seeds: Seeds = (0,)
    """The training seeds. One policy is trained with each, and the scores cover them all."""

    @field_validator("act", "dp", "vq_bet", "xskill", "uniskill", check_fields=False)
    @classmethod
    def _named_by_the_model(cls, policy: PolicySettings) -> PolicySettings:
        if policy.conditioner != "none":
            raise ValueError("the model's name chooses the conditioner, as in --model act-caption")
        return policy

    @model_validator(mode="after")
    def _policies_fit(self) -> Self:
        self.act.require_fit(self.image_px)
        self.dp.require_fit(self.image_px)
        return self

    def policy(self, variant: Variant) -> PolicySettings:
        family: PolicySettings = getattr(self, variant.family)
        return family.model_copy(update={"conditioner": variant.conditioner})

    def embedding_settings(self, variant: Variant) -> EmbeddingSettings:
        """A skill policy has a video encoder of its own, so it is given the frames as they are."""
        if not isinstance(policy := self.policy(variant), SkillSettings):
            return self.cue
        sizes = {"frames": policy.video_frames, "frame_px": policy.skill_px}
        return EmbeddingSettings(video_encoder=RAW_FRAMES, grid=1, **sizes)


class TwoStageSettings(ImitationSettings):
    vq_bet: VqBetSettings = VqBetSettings(conditioner="none")
    """The network of `vq-bet`."""
    xskill: SkillSettings = SkillSettings(conditioner="none")
    """The networks of `xskill`."""
    uniskill: SkillSettings = SkillSettings(
        conditioner="none", skill_model="uniskill", head_trains_on="predicted-skill"
    )
    """The networks of `uniskill`."""
    pretraining: TrainingSettings = TrainingSettings()
    """How their first stage is trained: the action tokenizer, or the skill model."""

    @model_validator(mode="after")
    def _two_stage_policies_fit(self) -> Self:
        for policy in (self.vq_bet, self.xskill, self.uniskill):
            policy.require_fit(self.image_px)
        return self


def identify(evaluation: Evaluation[Any], variant: Variant) -> ModelIdentity:
    """The weights are trained here, so only the pretrained encoders have revisions."""
    settings: ImitationSettings = evaluation.settings
    names = {
        "encoder": settings.embedding_settings(variant).encoder_for(variant.conditioner),
        "backbone": settings.policy(variant).backbone if variant.has_cameras else None,
    }
    facts = {part: revision_of(name, evaluation.resources) for part, name in names.items() if name}
    return ModelIdentity(revision="+".join(facts.values()) or None, facts=facts)


def embedding_identity(evaluation: Evaluation[Any], variant: Variant) -> dict[str, Any]:
    encoder = evaluation.model_identity.facts.get("encoder")
    encoding = evaluation.settings.embedding_settings(variant)
    return {**encoding.identity(variant.conditioner), "encoder": encoder}


def network_identity(evaluation: Evaluation[Any], variant: Variant) -> dict[str, Any]:
    """What decides a training run, besides its data, its length and its seed."""
    settings = evaluation.settings
    is_two_stage = variant in TWO_STAGE_VARIANTS.values()
    return {
        **({"pretraining": settings.pretraining} if is_two_stage else {}),
        "policy": settings.policy(variant).model_dump(exclude={*ACTING_SETTINGS, "backbone"}),
        "backbone": evaluation.model_identity.facts.get("backbone"),
        "image_px": settings.image_px if variant.has_cameras else None,
        "batch": settings.batch,
        **compute_identity(evaluation),
    }


def acting_settings(settings: ImitationSettings, variant: Variant) -> dict[str, Any]:
    policy = settings.policy(variant)
    return {name: getattr(policy, name) for name in sorted(ACTING_SETTINGS)}


def run_settings(evaluation: Evaluation[Any], stride: int = 1) -> RunSettings:
    settings, encoder = evaluation.settings, evaluation.model_identity.facts.get("encoder")
    variant = ALL_VARIANTS[evaluation.model.kind]
    return RunSettings(
        stride=stride,
        acting=acting_settings(settings, variant),
        cue=settings.embedding_settings(variant) if encoder else None,
        encoder_revision=encoder or "",
    )


def _both(shared: dict[str, Any], act: dict[str, Any], dp: dict[str, Any]) -> dict[str, Any]:
    return {"act": shared | {"head": "cvae"} | act, "dp": shared | {"head": "diffusion"} | dp}


_SHARED = {"conditioner": "none", "history_steps": 1, "layers": 0, "layer_norm": True}
_TINY = _SHARED | {"width": 32, "heads": 2, "head_widths": [32]}
_SMALL = _SHARED | {"image_net": "pyramid", "head_widths": [96, 96], "feed_forward_ratio": 2}
_LARGE = _SHARED | {"width": 256, "heads": 8, "fuse_tokens": False, "horizon_discount": 0}
_LARGE |= {"backbone": "facebook/dinov2-small", "augment_images": True}
_UNET: dict[str, Any] = {
    "head_network": "unet",
    "head_widths": [256, 512, 1024],
    "predicts": "noise",
}
_UNET |= {"noise_levels": 100, "sampling_steps": 10, "temperature": 1}
PROFILES: dict[Profile, dict[str, Any]] = {
    "smoke": {
        **_both(_TINY, {}, {}),
        "image_px": 16,
        "cue": {"video_encoder": PIXELS, "text_encoder": WORDS, "frames": 3, "frame_px": 16},
        "batch": {"prompts": 4, "windows": 4},
        "training": {"updates": 4},
    },
    "cpu": {
        **_both(_SMALL, {"latent_size": 8}, {"error_power": 1}),
        "image_px": 48,
        "cue": {"frames": 6, "frame_px": 84, "grid": 1},
        "batch": {"prompts": 32, "windows": 8},
    },
    # The authors' sizes, with a fine-tuned DINOv2 for the robot's cameras where they have a CNN.
    "paper": merged(
        _both(
            _LARGE,
            {"head_network": "transformer", "head_widths": [512] * 4, "dropout": 0.1}
            | {"horizon_steps": 24, "executed_steps": 4, "ensemble_decay": 0.1},
            _UNET | {"executed_steps": 16},
        ),
        {
            "image_px": 224,
            "cue": {"video_encoder": "facebook/dinov2-large", "frames": 10, "frame_px": 224},
            "batch": {"prompts": 32, "windows": 4},
            "training": {"updates": 100_000, "optimizer": "adamw", "learning_rate": 1e-4}
            | {"weight_decay": 1e-4, "schedule": "cosine"},
            "seeds": [0, 1, 2],
        },
    ),
}


def _two_stage(
    shared: dict[str, Any], skills: dict[str, Any], **overrides: dict[str, Any]
) -> dict[str, Any]:
    skills = shared | {"layers": 1, "attention": "dot-product"} | skills
    uniskill = {"skill_model": "uniskill", "head_trains_on": "predicted-skill"}
    return merged({"vq_bet": shared, "xskill": skills, "uniskill": skills | uniskill}, overrides)


# What each profile adds for `TwoStageSettings`.
TWO_STAGE_PROFILES: dict[Profile, dict[str, Any]] = {
    "smoke": _two_stage(
        _TINY,
        {"skill_width": 8, "skill_size": 4, "video_frames": 5, "videos_in_a_batch": 2},
        vq_bet={"codes": 4, "code_size": 8},
        pretraining={"updates": 2},
    ),
    "cpu": _two_stage(
        _SMALL,
        {"error_power": 1},
        vq_bet={"codes": 16, "code_size": 32, "temperature": 0},
        xskill={"clip_frames": 3, "robot_clip_steps": 8},
        uniskill={
            "skill_width": 48,
            "videos_in_a_batch": 4,
            "robot_clip_steps": 9,
            "cue_noise": 0.3,
        },
        pretraining={"updates": 300, "learning_rate": 2e-3},
    ),
    "paper": _two_stage(
        _LARGE,
        _UNET | {"heads": 4, "skill_width": 256, "skill_layers": 8, "executed_steps": 8},
        vq_bet={"head_network": "transformer", "head_widths": [1280] * 24, "heads": 16}
        | {"readout_widths": [1024, 1024], "dropout": 0.1, "temperature": 1}
        | {"horizon_steps": 10, "executed_steps": 4, "ensemble_decay": 0.1},
        xskill={"skill_size": 256, "skill_px": 112, "prototypes": 128, "layers": 16}
        | {"video_frames": 30, "clip_frames": 4, "robot_clip_steps": -30, "videos_in_a_batch": 128}
        | {"history_steps": 4, "image_history_steps": 4, "noise_levels": 60, "sampling_steps": 60},
        uniskill={"skill_size": 64, "skill_px": 224, "layers": 2}
        | {"video_frames": 10, "robot_clip_steps": 35, "videos_in_a_batch": 10}
        | {"history_steps": 2, "image_history_steps": 2, "sampling_steps": 100},
        pretraining=PROFILES["paper"]["training"] | {"updates": 20_000, "learning_rate": 2e-4},
    ),
}
