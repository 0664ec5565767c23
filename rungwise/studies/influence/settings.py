"""The settings of the teams, and of their training in each game."""

from typing import Any, Literal, get_args

from pydantic import Field

from rungwise.core.request import Profile
from rungwise.core.settings import Settings, merged
from rungwise.rl.settings import PPOSettings, Width
from rungwise.rl.study import StudySettings

GameName = Literal["box", "harvest", "cleanup"]
GAMES: tuple[GameName, ...] = get_args(GameName)
COMMONS: tuple[GameName, ...] = ("harvest", "cleanup")


class InfluenceWeights(Settings):
    """β for each form, in apples per nat."""

    direct: float = Field(ge=0)
    """For influence on the others' actions."""
    messages: float = Field(ge=0)
    """For influence through messages."""
    model: float = Field(ge=0)
    """For influence as a model of the others predicts it."""


class TrainingSettings(Settings):
    updates: int = Field(ge=1)
    """How many training updates are made."""
    episodes: int = Field(ge=1, le=4096)
    """Episodes in each update."""
    weights: InfluenceWeights
    """The weight β of each form of influence."""
    ramp: float = Field(0.3, gt=0, le=1)
    """β rises linearly from 0 over this share of the updates."""
    ppo: PPOSettings
    """The settings of PPO."""


class InfluenceSettings(StudySettings):
    games: tuple[GameName, ...] = Field(GAMES, min_length=1)
    """Which games are played."""
    commons: Literal["small", "meltingpot"] = "small"
    """Whose Harvest and Cleanup are played. Melting Pot's need `rungwise setup meltingpot`."""
    box: TrainingSettings
    """Training in Box Trapped."""
    harvest: TrainingSettings
    """Training in Harvest."""
    cleanup: TrainingSettings
    """Training in Cleanup."""
    width: Width = 48
    """The size of each hidden layer."""
    influencers: int = Field(1, ge=1, le=3)
    """How many agents move first in the direct form. In Box Trapped the free agent does."""
    symbols: int = Field(3, ge=2, le=256)
    """How many different messages there are."""
    model_loss_weight: float = Field(0.3, gt=0)
    """The weight of the cross-entropy of each agent's model of the others."""
    open_share: float = Field(0.5, ge=0, le=1)
    """The share of training episodes that start with the box open, so that both agents learn."""
    evaluation_episodes: int = Field(128, ge=1, le=4096)
    """Episodes on which each trained seed is scored."""


def _training(
    updates: int, episodes: int, discount: float, entropy_weight: float, **weights: float
) -> dict[str, Any]:
    ppo = {
        "learning_rate": 5e-3,
        "discount": discount,
        "gae_lambda": 0.8,
        "epochs": 1,
        "minibatches": 8,
        "value_weight": 0.1,
        "entropy_weight": entropy_weight,
    }
    return {"updates": updates, "episodes": episodes, "weights": weights, "ppo": ppo}


# The entropy weight is the controls' best of three, and each β is its form's best of three.
_CPU = {
    "box": _training(100, 96, 0.95, 0.1, direct=10, messages=30, model=10),
    "harvest": _training(64, 32, 0.97, 0.1, direct=30, messages=3, model=10),
    "cleanup": _training(64, 32, 0.97, 0.01, direct=30, messages=3, model=3),
}
_SHORT = {"updates": 2, "episodes": 2, "ppo": {"minibatches": 2}}
_LONG = {"updates": 5000, "episodes": 128, "ppo": {"learning_rate": 1e-3}}
_MELTINGPOT = {"episodes": 8, "ppo": {"discount": 0.99, "gae_lambda": 0.95, "entropy_weight": 0.01}}

PROFILES: dict[Profile, dict[str, Any]] = {
    "smoke": merged(_CPU, dict.fromkeys(GAMES, _SHORT), {"seeds": [0], "evaluation_episodes": 8}),
    "cpu": _CPU,
    "paper": merged(
        _CPU,
        dict.fromkeys(GAMES, _LONG),
        dict.fromkeys(COMMONS, _MELTINGPOT),
        {"commons": "meltingpot", "width": 128, "evaluation_episodes": 64},
    ),
}
