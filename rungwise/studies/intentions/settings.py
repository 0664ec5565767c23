"""The settings of Alice, who knows the goal, and of Bob, who watches her."""

from typing import Annotated, Any, Literal

from pydantic import Field

from rungwise.core.request import Profile
from rungwise.core.settings import Settings
from rungwise.rl.settings import AdamRate, Width
from rungwise.rl.study import StudySettings

GameName = Literal["grid", "keys"]
# Reaching the goal pays 1. A far larger weight overflows Adam, which then silently stops learning.
RewardWeight = Annotated[float, Field(ge=0, le=1000)]


class ReinforceSettings(Settings):
    """REINFORCE with a baseline, and one Adam update after each episode."""

    steps: int = Field(ge=1)
    """Environment steps of training."""
    learning_rate: AdamRate
    """The optimiser's step size."""
    discount: float = Field(ge=0, le=1)
    """The discount on rewards, for each step."""
    first_entropy_weight: RewardWeight = Field(gt=0)
    """The weight of the entropy bonus at the start."""
    last_entropy_weight: RewardWeight = Field(gt=0)
    """The weight falls geometrically from the first to this."""


class InformationWeights(Settings):
    """The size of β for each method, in reward per bit."""

    share_action: RewardWeight = 0.05
    """For showing the goal in her actions."""
    hide_action: RewardWeight = 0.05
    """For hiding the goal in her actions."""
    share_state: RewardWeight = 0.025
    """For showing the goal in the states that she visits."""
    hide_state: RewardWeight = 0.025
    """For hiding the goal in the states that she visits."""


class GameSettings(Settings):
    alice: ReinforceSettings
    """How Alice, who knows the goal, learns."""
    bob: ReinforceSettings
    """How Bob, who watches her, learns."""
    weights: InformationWeights = InformationWeights()
    """The weight β of each of Alice's methods."""


class IntentionsSettings(StudySettings):
    games: tuple[GameName, ...] = Field(("grid", "keys"), min_length=1)
    """Which games are played."""
    grid: GameSettings
    """Training in the grid game."""
    keys: GameSettings
    """Training in the key game."""
    hidden_units: Width = 128
    """The size of Bob's network."""
    max_steps: int = Field(100, ge=1, le=10_000)
    """An episode ends after this many steps."""
    evaluation_episodes: int = Field(4000, ge=1)
    """Episodes on which each trained seed is scored."""


def _game_settings(alice_steps: int, bob_steps: int, bob_rate: float) -> dict[str, Any]:
    alice = {
        "steps": alice_steps,
        "learning_rate": 0.025,
        "first_entropy_weight": 0.5,
        "last_entropy_weight": 0.005,
    }
    bob = {
        "steps": bob_steps,
        "learning_rate": bob_rate,
        "discount": 0.8,
        "first_entropy_weight": 0.05,
        "last_entropy_weight": 0.01,
    }
    return {
        "grid": {"alice": {**alice, "discount": 0.9}, "bob": bob},
        "keys": {
            # With the authors' rate and β, `hide-action` often learns never to reach the goal.
            "alice": {**alice, "discount": 0.8, "steps": 4 * alice_steps, "learning_rate": 0.05},
            "bob": bob,
            # With β this large, sharing would pay more than reaching the goal.
            "weights": {"hide_action": 0.3, "hide_state": 0.25},
        },
    }


PROFILES: dict[Profile, dict[str, Any]] = {
    "smoke": {**_game_settings(10_000, 20_000, 3e-3), "seeds": [0, 1], "evaluation_episodes": 100},
    "cpu": {**_game_settings(250_000, 200_000, 1e-3), "seeds": list(range(8))},
    "paper": {**_game_settings(250_000, 200_000, 5e-5), "seeds": list(range(10))},
}
