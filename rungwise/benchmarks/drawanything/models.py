"""The models that are trained here, and the ablation sweep. Each is a change of settings."""

from typing import Any

from pydantic import Field

from rungwise.benchmarks.drawanything.settings import DrawAnythingSettings, TrainingConfig
from rungwise.core.settings import Settings, merged, validated
from rungwise.core.stage import Evaluation
from rungwise.policies import ACTING_SETTINGS, outside

Changes = dict[str, Any]
ALIGNED = "bpp-aligned"

_ICRT = {
    "conditioner": "in-context",
    "fuse_tokens": True,
    "head": "regression",
    "head_network": "mlp",
    "chunk_steps": 10,
    "executed_steps": 10,
}
MODELS: dict[str, Changes] = {
    "bpp": {},
    ALIGNED: {
        "policy": {
            "conditioner": "prompt",
            "fuse_tokens": True,
            "pooling": "all",
            "pause_tolerances": {"agent_pos": 4.0, "pen_down": 0.5},
            "prompt_starts_with": "pen_down",
        },
        "batch": {"own_share": 0.75},
    },
    "goal-image": {"policy": {"conditioner": "goal-image"}},
    "icrt": {"policy": _ICRT},
}
# A model's own defaults replace the profile's, and the user's settings replace both.
# Those under `policy` were chosen on validation drawings: see docs/results/drawanything.md.
_CPU_DEFAULTS: dict[str, Changes] = {
    ALIGNED: {"policy": {"executed_steps": 6}},
    "goal-image": {"policy": {"error_power": 1}},
    # ICRT's windows are one episode's chunks, about 9, so it takes twice as many prompts.
    "icrt": {"batch": {"prompts": 40}},
}
_PAPER_DEFAULTS: dict[str, Changes] = {
    "goal-image": {"policy": {"layers": 0}, "batch": {"prompts": 48, "windows": 1}},
    "icrt": {
        "policy": {"backbone": "facebook/vit-mae-base", "head_widths": [768]},
        "batch": {"prompts": 14},
        "training": {"updates": 45_000, "learning_rate": 3e-5},
    },
}


def _prompt_of(*parts: str) -> Changes:
    return {"policy": {"prompt_parts": parts}}


# Plain BPP trained for `sweep_updates`. Each run differs from `bpp:base` in one factor.
BASE = "bpp:base"
ABLATIONS: dict[str, dict[str, Changes]] = {
    "Prompt content": {
        "bpp:no-images": _prompt_of("proprioception", "actions"),
        "bpp:no-actions": _prompt_of("images", "proprioception"),
        "bpp:no-proprioception": _prompt_of("images", "actions"),
        "bpp:only-images": _prompt_of("images"),
        "bpp:only-actions": _prompt_of("actions"),
        "bpp:only-proprioception": _prompt_of("proprioception"),
    },
    "Chunk length": {
        f"bpp:chunk-{steps}": {"policy": {"chunk_steps": steps}} for steps in (2, 5, 10, 20, 30, 50)
    },
    "Pooling": {
        f"bpp:pool-{tokens}": {"policy": {"pooling": tokens}} for tokens in ("observation", "none")
    },
    "Tasks × demonstrations": {
        f"bpp:{tasks}x{each}": {"data": {"tasks": tasks, "demonstrations": each}}
        for tasks, each in ((500, 20), (1000, 10))
    },
    "Task count": {
        f"bpp:tasks-{tasks}": {"data": {"tasks": tasks}} for tasks in (125, 250, 500, 1000)
    },
    "Parts in a training drawing": {
        f"bpp:parts-{least}-{most}": {"data": {"parts": (least, most)}}
        for least, most in ((1, 3), (4, 6))
    },
}
SWEEP: dict[str, Changes] = {BASE: {}} | {
    spec: changes for runs in ABLATIONS.values() for spec, changes in runs.items()
}
MODEL_GROUPS = {"sweep": tuple(SWEEP)}


class ModelChanges(Settings):
    """A model's own settings in a lab file, which override the benchmark's."""

    data: Changes = Field(default_factory=dict)
    """Changes to the training data, for this model."""
    policy: Changes = Field(default_factory=dict)
    """Changes to the network, for this model."""
    batch: Changes = Field(default_factory=dict)
    """Changes to the batch, for this model."""
    training: Changes = Field(default_factory=dict)
    """Changes to training, for this model."""


def config_for(evaluation: Evaluation[DrawAnythingSettings]) -> TrainingConfig:
    """Merges the benchmark's settings, the model's definition and its lab-file settings."""
    settings, request, spec = evaluation.settings, evaluation.request, evaluation.model.spec
    shared = settings.model_dump(include=set(TrainingConfig.model_fields))
    defaults = _PAPER_DEFAULTS if request.profile == "paper" else _CPU_DEFAULTS
    chosen = {key: value for key, value in request.settings.items() if key in shared}
    layers = [shared, defaults.get(spec, {}), chosen, MODELS.get(spec, {})]
    if spec in SWEEP:
        layers += [SWEEP[spec], {"training": {"updates": settings.sweep_updates}}]
    own = {} if outside.is_outside(evaluation.model) else evaluation.model.settings
    return validated(TrainingConfig, merged(*layers, own))


def acting_settings(evaluation: Evaluation[DrawAnythingSettings]) -> dict[str, Any]:
    return config_for(evaluation).policy.model_dump(include=ACTING_SETTINGS)
