"""The settings of LIBERO and LIBERO-Gen, and the models that are trained on them."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from rungwise.core.request import Profile
from rungwise.core.settings import Seeds, Settings, UserPath, merged, validated
from rungwise.core.stage import Evaluation
from rungwise.policies import BatchSettings, PolicySettings
from rungwise.policies.encoder_settings import WORDS
from rungwise.training import TrainingSettings
from rungwise.training.runs import compute_identity

Changes = dict[str, Any]
Ladder = Literal["camera", "lighting", "placement", "wording", "delay", "noise"]
START_STATES = 50  # published for each task of the official scene
WRONG_PROMPTS = 5  # rollouts of each held-out task, at most
MODELS: dict[str, Changes] = {
    "bpp": {},
    "language": {"policy": {"conditioner": "none"}},  # the instruction is one more vector
    "goal-image": {"policy": {"conditioner": "goal-image"}},
    "blind": {"policy": {"prompt_parts": ("proprioception", "actions")}},
}
# The best of four rates on validation tasks, from perf/libero_learning_rate.py.
_REBUILT_CPU_DEFAULTS: dict[str, Changes] = {
    kind: {"training": {"learning_rate": 1.25e-3}} for kind in ("language", "goal-image")
}


class Recipe(Settings):
    """All that decides a trained policy, besides its demonstrations and its seed."""

    image_px: int = Field(64, ge=8, le=512, multiple_of=8)
    """The side of each camera's image."""
    stride: int = Field(2, ge=1, le=20)
    """Control steps between observations. One step of a trained policy is this many."""
    text_encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """For `language`: a pretrained text encoder's Hub id or folder. `words` is a bag of words."""
    policy: PolicySettings = PolicySettings()
    """The policy's network."""
    batch: BatchSettings = BatchSettings()
    """What a training batch holds."""
    training: TrainingSettings = TrainingSettings()
    """How long and how fast it is trained."""

    @model_validator(mode="after")
    def _policy_fits(self) -> Self:
        self.policy.require_fit(self.image_px)
        return self


class OfficialOptions(Settings):
    """The settings that only the official scene has."""

    perturbations: tuple[Literal["all"] | Ladder, ...] = ()
    """Ladders to run beside the plain episodes: `all`, or any of camera, lighting, placement,
    wording, delay and noise."""
    perturbed_rollouts: int = Field(5, ge=1)
    """Rollouts of each task at each level of a ladder, from its first start states."""
    render_px: int = Field(128, ge=16, le=1024)
    """The side at which images are drawn, before a policy scales them. openpi's is 256."""
    demonstration_files: UserPath = None
    """A folder of LIBERO's TASK_demo.hdf5 files, to use in place of the scripted expert."""
    training_images: Literal["official", "draft"] = "official"
    """`draft` draws and simulates demonstrations more cheaply. Evaluation is always official."""
    videos: bool = True
    """Replay some trials as videos for the report."""


class SharedSettings(OfficialOptions, Recipe):
    """The settings of both LIBERO and LIBERO-Gen."""

    demonstrations: int = Field(20, ge=1)
    """Demonstrations of each task."""
    action_noise: float = Field(0.5, ge=0, le=1)
    """The spread of the noise that is added to the expert's action in every fourth step."""
    rollouts: int = Field(20, ge=1)
    """Rollouts of each task."""
    seeds: Seeds = (0,)
    """The training seeds. One policy is trained with each, and the scores cover them all."""


class LiberoSettings(SharedSettings):
    """The settings of LIBERO-Gen."""

    scene: Literal["rebuilt", "official"] = "rebuilt"
    """`rebuilt` is fast. `official` is for a paper, and needs `rungwise setup libero`."""
    jitter_m: float = Field(0.04, ge=0, le=0.1)
    """How far each way a rebuilt scene's start may vary. 0 keeps the files' regions, of 0.01."""
    max_steps: int = Field(550, ge=1, le=10_000)
    """An episode ends after this many steps."""
    seen_tasks: NonNegativeInt | Literal["all"] = 20
    """How many training tasks are evaluated beside the held-out ones. A `--source` runs whole."""
    wrong_prompts: NonNegativeInt = WRONG_PROMPTS
    """In the official scene: rollouts of each held-out task with another task's prompt."""

    @model_validator(mode="after")
    def _fits_the_scene(self) -> Self:
        is_official, fields = self.scene == "official", type(self).model_fields
        foreign = ["jitter_m"] if is_official else [*OfficialOptions.model_fields, "wrong_prompts"]
        for name in (name for name in foreign if getattr(self, name) != fields[name].default):
            raise ValueError(f"{name} needs scene={'rebuilt' if is_official else 'official'}.")
        if is_official and self.rollouts > START_STATES:
            raise ValueError(
                f"rollouts: the official scene has {START_STATES} start states per task."
            )
        return self


def recipe_for(evaluation: Evaluation[Any]) -> Recipe:
    """The settings as this model is trained with them. The user's win over its tuned defaults."""
    settings, request, kind = evaluation.settings, evaluation.request, evaluation.model.kind
    shared = settings.model_dump(include=set(Recipe.model_fields))
    is_rebuilt = isinstance(settings, LiberoSettings) and settings.scene == "rebuilt"
    tuned = _REBUILT_CPU_DEFAULTS.get(kind, {}) if is_rebuilt and request.profile == "cpu" else {}
    chosen = {key: value for key, value in request.settings.items() if key in tuned}
    return validated(Recipe, merged(shared, tuned, chosen, MODELS[kind]))


def recipe_identity(run: Evaluation[Any]) -> dict[str, Any]:
    """The part of a trained policy's identity that is the same in both scenes."""
    return {
        "model": run.model.kind,
        "recipe": recipe_for(run).model_dump(mode="json", exclude={"text_encoder"}),
        "pretrained": run.model_identity.revision,
        **compute_identity(run),
    }


def official_profiles(**shared: Any) -> dict[Profile, Changes]:
    """Rendering is slow in the official scene, so it has a longer stride and less data."""
    rebuilt = profiles(demonstrations=2, max_steps=550, updates=5000)
    policy = {"chunk_steps": 4, "horizon_steps": 2, "executed_steps": 1}
    changes: dict[Profile, Changes] = {
        "smoke": {"render_px": 32},
        "cpu": {"stride": 4, "policy": policy, "action_noise": 0.4, **shared},
        "paper": {"render_px": shared.get("render_px", 128)},
    }
    return {name: merged(rebuilt[name], change) for name, change in changes.items()}


def profiles(*, demonstrations: int, max_steps: int, updates: int) -> dict[Profile, Changes]:
    """The arguments are those sizes of the `cpu` profile in which the two benchmarks differ."""
    policy = {
        "width": 96,
        "layers": 2,
        "attention": "dot-product",
        "history_steps": 1,
        "chunk_steps": 8,
        "chunk_overlap_steps": 0,
        "head": "regression",
        "head_widths": [128, 128],
        "horizon_steps": 4,
        "executed_steps": 2,
        "horizon_discount": 0.25,
        "error_power": 1.0,
        "image_net": "pyramid",
    }
    cpu = {
        "demonstrations": demonstrations,
        "max_steps": max_steps,
        "rollouts": 10,
        "seen_tasks": 10,
        "policy": policy,
        "batch": {"prompts": 16, "windows": 16},
        # At twice this rate, one short run's loss spiked, and another's ended no lower.
        "training": {"updates": updates, "learning_rate": 2.5e-3},
    }
    smoke = {
        "demonstrations": 1,
        "seen_tasks": 2,
        "rollouts": 1,
        "max_steps": 320,
        "image_px": 16,
        "stride": 8,
        "text_encoder": WORDS,
        "policy": {"width": 16, "layers": 1, "heads": 2, "head_widths": [16]},
        "batch": {"prompts": 2, "windows": 4},
        "training": {"updates": 4},
    }
    paper = {
        "demonstrations": 50,
        "max_steps": 550,
        "seen_tasks": 20,
        "stride": 4,
        "rollouts": 50,
        "seeds": [0, 1, 2],
        "image_px": 128,
        "policy": {
            "width": 768,
            "backbone": "openai/clip-vit-base-patch16",
            "augment_images": True,
            "fuse_tokens": False,
            "layers": 6,
            "heads": 8,
            "chunk_steps": 5,
            "head": "diffusion",
            "head_network": "unet",
            "head_widths": [256, 512, 1024],
            "predicts": "noise",
            "noise_levels": 50,
            "sampling_steps": 16,
            "horizon_steps": 4,
            "executed_steps": 3,
            "horizon_discount": 0.0,
        },
        "batch": {"prompts": 1, "windows": 100},
        "training": {
            "updates": 40_000,
            "optimizer": "adamw",
            "learning_rate": 5e-5,
            "schedule": "cosine",
            "clip_norm": 0.3,
        },
    }
    return {"smoke": merged(cpu, smoke), "cpu": cpu, "paper": merged(cpu, paper)}
