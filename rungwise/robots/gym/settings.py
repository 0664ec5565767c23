"""A suite's tasks and settings, and the policies that it trains."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from rungwise.core.request import Profile
from rungwise.core.settings import Seeds, Settings, merged
from rungwise.policies import BatchSettings, PolicySettings
from rungwise.training import TrainingSettings

TRAINED = ("bpp", "act", "dp")


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    env: str  # a registered id, MODULE:NAME or FILE.py:NAME
    kwargs: Mapping[str, Any] = field(default_factory=dict)  # for making it
    options: Mapping[str, Any] = field(default_factory=dict)  # for resetting it
    instruction: str | None = None  # by default the environment's own
    rung: str | None = None  # by default its name. Rungs are ordered as they first appear.

    @property
    def setup(self) -> dict[str, Any]:
        """The task in the form that `remote.guest.environment.Host` takes."""
        given = {"kwargs": dict(self.kwargs), "options": dict(self.options)}
        return {"env": self.env, **given, "instruction": self.instruction}


def env_files(envs: Iterable[str]) -> list[Path]:
    """The files of those environments that are named as FILE.py:NAME."""
    modules = dict.fromkeys(env.rpartition(":")[0] for env in envs)
    return [Path(module) for module in modules if module.endswith(".py")]


class SimSettings(Settings):
    episodes: PositiveInt = 50
    """How many episodes of each task are run."""
    first_seed: NonNegativeInt = 1000
    """Episodes are reset with this seed and those after it."""
    max_steps: PositiveInt | None = None
    """By default the environment's own limit, or else 1000."""
    success_return: float | None = None
    """An episode with this return succeeds. By default the environment says which do."""
    rank_by: Literal["success", "return", "best_reward"] = "success"
    """The metric by which models are ranked."""
    videos: NonNegativeInt = 10
    """How many seeds of each task get a video as they run. Others are replayed when watched."""
    step_timeout_s: PositiveFloat = 60
    """How long a step in another process may take. A reset may take ten times as long."""
    batch_episodes: PositiveInt = 5
    """Episodes that a worker steps together, for a policy that takes batches."""

    demonstrations: PositiveInt = 50
    """The expert's successes at each task, to train on. A `--source` is used whole."""
    action_noise: float = Field(0.0, ge=0)
    """The spread of noise on the expert's actions, which shows a learner how to recover."""
    observations: tuple[str, ...] | None = None
    """What a trained policy sees. By default all, or the states and cameras of a `--source`.
    `KEY[0:2]` is a part of a vector."""
    image_px: int = Field(64, ge=8, le=512, multiple_of=8)
    """The side to which images are scaled for a trained policy."""
    anchor: str | None = None
    """Where actions are targets: the observation that they are learned relative to."""
    bpp: PolicySettings = PolicySettings()
    """The network of `bpp`."""
    act: PolicySettings = PolicySettings(conditioner="none", head="cvae")
    """The network of `act`."""
    dp: PolicySettings = PolicySettings(conditioner="none", head="diffusion")
    """The network of `dp`."""
    batch: BatchSettings = BatchSettings()
    """What a training batch holds."""
    training: TrainingSettings = TrainingSettings()
    """How long and how fast it is trained."""
    seeds: Seeds = (0,)
    """The training seeds. One policy is trained with each, and the scores cover them all."""

    def policy(self, name: str) -> PolicySettings:
        return {"bpp": self.bpp, "act": self.act, "dp": self.dp}[name]

    @model_validator(mode="after")
    def _policies_fit(self) -> Self:
        for name in TRAINED:
            self.policy(name).require_fit(self.image_px)
        return self


S = TypeVar("S", bound=SimSettings)


def _each(shared: Mapping[str, Any]) -> dict[str, Any]:
    return dict.fromkeys(TRAINED, shared)


_UNPROMPTED = {"conditioner": "none", "layers": 0}
_CPU = merged(
    _each({"layer_norm": True, "image_net": "pyramid", "error_power": 1}),
    _each({"executed_steps": 8, "horizon_discount": 0.05, "head_widths": [192, 192, 192]}),
    {
        "bpp": {"layers": 2, "attention": "dot-product", "head": "regression"},
        "act": _UNPROMPTED | {"head": "cvae", "latent_size": 8},
        "dp": _UNPROMPTED | {"head": "diffusion", "noise_levels": 16, "sampling_steps": 8},
        "batch": {"prompts": 16, "windows": 16},
        "training": {"updates": 3000},
    },
)
PROFILES: Mapping[Profile, Mapping[str, Any]] = {
    "smoke": merged(
        _CPU,
        _each({"width": 16, "heads": 2, "head_widths": [16]}),
        _each({"horizon_steps": 8, "executed_steps": 4, "horizon_discount": 0.12}),
        {"episodes": 2, "videos": 1, "demonstrations": 2, "image_px": 16},
        {"batch": {"prompts": 2, "windows": 4}, "training": {"updates": 4}},
    ),
    "cpu": _CPU,
    "paper": merged(
        _CPU,
        _each({"width": 256, "heads": 8, "head_widths": [512, 512, 512]}),
        {"episodes": 500, "videos": 50, "image_px": 96, "seeds": [0, 1, 2]},
        {"training": {"updates": 100_000}},
    ),
}
