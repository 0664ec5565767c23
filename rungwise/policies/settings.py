"""What a policy is made of. Baselines and ablations are other values of these settings."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from rungwise.core.settings import Settings

PromptPart = Literal["images", "proprioception", "actions"]
# These can change without training again.
ACTING_SETTINGS = {"sampling_steps", "temperature", "executed_steps", "ensemble_decay"}
_HEADS_OF = {"unet": ("diffusion",), "transformer": ("cvae", "vq")}


def _omitted_at_default(default: Any, **limits: Any) -> Any:
    """A setting that dumps leave out at its default, so that stored policies keep their names."""
    return Field(default, exclude_if=lambda value: value == default, **limits)


class PolicySettings(Settings):
    """The defaults give a Behavior Prompting Policy of 0.6 million parameters."""

    # The encoder makes a token of each camera and each vector at each step of the history.
    width: int = Field(96, ge=8)
    """The size of a token."""
    history_steps: int = Field(2, ge=1)
    """How many recent steps of each vector the policy sees."""
    image_history_steps: int = Field(1, ge=1)
    """How many recent images of each camera it sees."""
    backbone: str | None = None
    """A pretrained vision transformer's Hub id or folder; else a small net."""
    image_net: Literal["patches", "pyramid"] = _omitted_at_default("patches")
    """The small net: one layer on large patches, or three on ever larger ones."""
    augment_images: bool = False
    """Random crops and colours, for a backbone."""
    fuse_tokens: bool = True
    """Merge the observation's tokens into one, which is cheaper."""

    # The conditioner tells the policy its task.
    conditioner: Literal["none", "prompt", "goal-image", "in-context", "video", "caption"] = (
        "prompt"
    )
    """How the policy is given its task."""
    layers: int = Field(3, ge=0)
    """How many transformer layers there are."""
    heads: int = Field(4, ge=1)
    """Attention heads in each layer."""
    feed_forward: Literal["gated", "gelu"] = "gated"
    """The kind of feed-forward block."""
    feed_forward_ratio: float = Field(2.0, gt=0)
    """Its hidden size, as a multiple of `width`."""
    layer_norm: bool = False
    """A shallow network copies positions more exactly without it, and extrapolates worse."""
    attention: Literal["distance", "dot-product"] = "distance"
    """By distance, the key nearest to a query wins, which suits finding a place on a path."""
    dropout: float = Field(0.0, ge=0, lt=1)
    """The dropout rate in training."""
    chunk_steps: int = Field(5, ge=1)
    """A prompt keeps one observation per chunk."""
    chunk_overlap_steps: int = Field(15, ge=0)
    """Actions that a chunk holds past its end."""
    prompt_parts: tuple[PromptPart, ...] = Field(
        ("images", "proprioception", "actions"), min_length=1
    )
    """Which parts of the prompt's demonstration the policy reads."""
    pooling: Literal["all", "observation", "none"] = "all"
    """Which of a chunk's tokens are pooled into one."""
    pooling_projections: bool = False
    """Whether pooling has value and output layers of its own, as in the paper."""
    positions: Literal["clock", "learned"] = "clock"
    """Sinusoids of the steps done and left, or a table of chunks."""
    longest_prompt_steps: int = Field(512, ge=1)
    """The longest prompt, where positions are learned."""
    pause_tolerances: dict[str, PositiveFloat] | None = _omitted_at_default(None)
    """Cuts pauses from demonstrations: the steps in which none of these vectors moves this far."""
    prompt_starts_with: str | None = _omitted_at_default(None)
    """Cuts the approach from a prompt: it starts with the action that first changes this vector."""
    cue_noise: float = _omitted_at_default(0.0, ge=0)
    """Added in training to a video's or a caption's features, in units of their spread."""

    # The head turns the condition into the next actions.
    head: Literal["diffusion", "regression", "cvae"] = "diffusion"
    """What turns the condition into the next actions."""
    head_network: Literal["mlp", "unet", "transformer"] = "mlp"
    """A `unet` is for `diffusion`, and a `transformer` for `cvae`."""
    head_widths: tuple[PositiveInt, ...] = Field((96, 96), min_length=1)
    """Of the MLP's blocks, the U-Net's levels, or the feed-forward part of each decoder layer."""
    latent_size: int = _omitted_at_default(32, ge=1)
    """Of a `cvae` head's style variable."""
    kl_weight: float = _omitted_at_default(10.0, ge=0)
    """The weight of a `cvae` head's KL term."""
    predicts: Literal["actions", "noise"] = "actions"
    """What a diffusion head's network gives. Noise is fitted by its squared error."""
    noise_levels: int = Field(2, ge=1)
    """A diffusion head's levels of noise in training."""
    sampling_steps: int = Field(2, ge=1)
    """Its denoising steps when it acts."""
    temperature: float = Field(0.5, ge=0)
    """Scales the noise that sampling starts from. Lower keeps nearer the likeliest actions."""
    error_power: float = Field(0.5, gt=0, le=2)
    """The loss is an action's distance to this power. Below 1, large errors weigh less."""
    input_perturbation: float = Field(0.0, ge=0)
    """Noise that the target leaves out."""
    horizon_steps: int = Field(16, ge=1)
    """Actions in each predicted chunk."""
    executed_steps: int = Field(12, ge=1)
    """How many of them are taken before it predicts again."""
    ensemble_decay: float | None = _omitted_at_default(None, ge=0)
    """If set, an action is the mean of all plans that cover it, weighed by exp(-age × this)."""
    horizon_discount: float = Field(0.12, ge=0)
    """Action k weighs exp(-k × this)."""
    relative_actions: bool = True
    """Measured from the anchor, if there is one."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        for smaller, larger in [
            ("executed_steps", "horizon_steps"),
            ("image_history_steps", "history_steps"),
            ("sampling_steps", "noise_levels"),
        ]:
            if (low := getattr(self, smaller)) > (high := getattr(self, larger)):
                raise ValueError(f"{smaller} ({low}) exceeds {larger} ({high})")
        if self.width % (2 * self.heads):
            raise ValueError(f"width ({self.width}) is no multiple of twice heads ({self.heads})")
        if self.conditioner in ("prompt", "in-context") and not self.layers:
            raise ValueError(f"the {self.conditioner} conditioner needs layers of 1 or more")
        if self.conditioner == "in-context" and not (
            self.executed_steps == self.chunk_steps and self.fuse_tokens
        ):
            raise ValueError(
                f"in-context needs fuse_tokens, and executed_steps ({self.executed_steps})"
                f" equal to chunk_steps ({self.chunk_steps})"
            )
        if self.conditioner == "goal-image" and "images" not in self.prompt_parts:
            raise ValueError("the goal-image conditioner needs images among prompt_parts")
        if self.head not in (heads := _HEADS_OF.get(self.head_network, (self.head,))):
            raise ValueError(f"a {self.head_network} is for the head {heads[0]}, not {self.head}")
        if self.head_network == "unet" and any(width % 8 for width in self.head_widths):
            raise ValueError(f"a unet needs head_widths in multiples of 8, not {self.head_widths}")
        if self.head_network == "unet" and self.horizon_steps % 2 ** (len(self.head_widths) - 1):
            raise ValueError(
                f"horizon_steps ({self.horizon_steps}) cannot be halved for each of the U-Net's "
                f"{len(self.head_widths) - 1} lower levels"
            )
        return self

    def require_fit(self, image_px: int) -> None:
        """For a benchmark's validator, so that a misfit is refused before any data is made."""
        if self.image_net == "pyramid" and not self.backbone and image_px % 16:
            raise ValueError(f"a pyramid needs image_px in multiples of 16, not {image_px}")
        if self.conditioner in ("video", "caption"):
            raise ValueError("this benchmark has no video or caption to condition on")


class VqBetSettings(PolicySettings):
    """VQ-BeT. `head_widths` are its trunk's layers, and `temperature` scales its codes' logits."""

    head: Literal["vq"] = "vq"  # type: ignore[assignment]
    """Classifies the codes of a chunk of actions, and corrects them with an offset."""
    code_levels: int = Field(2, ge=1)
    """How many codes a chunk has. Each quantises what the ones before it left over."""
    codes: int = Field(32, ge=2)
    """The size of each level's codebook."""
    code_size: int = Field(512, ge=1)
    """The size of a code's vector."""
    tokenizer_widths: tuple[PositiveInt, ...] = (128, 128)
    """The hidden layers of the tokenizer's encoder, and of its decoder."""
    readout_widths: tuple[PositiveInt, ...] = ()
    """Hidden layers between the trunk and each of its outputs, the codes and the offsets."""
    offset_weight: float = Field(1000, gt=0)
    """The weight of the error in actions, against that of the loss on codes."""

    @model_validator(mode="after")
    def _trunk_fits_heads(self) -> Self:
        if self.head_network == "transformer" and max(self.head_widths) % self.heads:
            raise ValueError(f"head_widths {self.head_widths} are no multiple of heads")
        return self


class SkillSettings(PolicySettings):
    """XSkill or UniSkill. `layers` is the depth of the decoder that predicts the robot's skill."""

    skill_model: Literal["xskill", "uniskill"] = "xskill"
    """How skills are learned: by clustering clips, or by predicting a clip's last frame."""
    skill_size: int = Field(32, ge=2)
    """The size of a skill's vector."""
    skill_width: int = Field(64, ge=8)
    """The width of the skill model's transformer."""
    skill_layers: int = Field(1, ge=1)
    """Its depth."""
    skill_px: int = Field(48, ge=48, le=512, multiple_of=16)
    """The side to which the skill model's frames are scaled."""
    prototypes: int = Field(32, ge=2)
    """How many clusters XSkill sorts clips into."""
    video_frames: int = Field(12, ge=2, le=256)
    """Frames taken from each video, evenly spaced."""
    clip_frames: int = Field(2, ge=2)
    """How many of those a clip spans. A video has one skill for each clip."""
    videos_in_a_batch: int = Field(8, ge=1)
    """Videos of the robot in each batch of the first stage. As many are of people."""
    robot_clip_steps: int = 8
    """The robot's skill is that of its next so many steps, or of its last if this is negative."""
    head_trains_on: Literal["true-skill", "predicted-skill"] = "true-skill"
    """XSkill trains the action head on the robot's own skill, and UniSkill on the prediction."""
    skill_noise: float = Field(0.0, ge=0)
    """Noise on the true skill that the head is trained on, whose components are about 1."""

    @model_validator(mode="after")
    def _skills_can_be_learned(self) -> Self:
        clips = 4 if self.skill_model == "xskill" else 1  # each needs a near and a far neighbour
        if self.video_frames < (least := self.clip_frames + clips - 1):
            raise ValueError(f"clips of {self.clip_frames} need video_frames of {least} or more")
        if self.skill_width % self.heads:
            raise ValueError(f"skill_width ({self.skill_width}) is no multiple of heads")
        if not self.layers or not self.robot_clip_steps:
            raise ValueError("neither layers nor robot_clip_steps can be 0 in a skill policy")
        return self


def saved_settings(values: Mapping[str, Any]) -> PolicySettings:
    """The settings of a saved policy, as the class that wrote them."""
    if "skill_model" in values:
        return SkillSettings(**values)
    return (VqBetSettings if values.get("head") == "vq" else PolicySettings)(**values)


class BatchSettings(Settings):
    """A batch is `prompts` groups of `windows`; those of a group share a task and a prompt."""

    prompts: int = Field(20, ge=1)
    """Prompts in each batch."""
    windows: int = Field(24, ge=1)
    """Training windows for each prompt."""
    own_share: float = Field(0.0, ge=0, le=1)
    """Of windows, taken from the prompt's own episode. The rest come from any of its task's."""
