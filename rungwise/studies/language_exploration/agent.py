"""The agent that every method trains: PPO on MiniGrid's symbolic view, for r_task + β · bonus."""

import numpy as np
import torch
from torch import Tensor

from rungwise.rl.grids import Indices
from rungwise.rl.networks import ActorCritic, log_probs_and_entropies, sample
from rungwise.rl.ppo import PPO, RolloutBatch, generalized_advantages
from rungwise.studies.language_exploration.novelty import Bonus
from rungwise.studies.language_exploration.settings import ExplorationSettings
from rungwise.studies.language_exploration.worlds import (
    ACTIONS,
    CLOSED,
    COLOUR,
    COLOURS,
    DOOR,
    IS_PORTABLE,
    KIND,
    KINDS,
    LOCKED,
    STATE,
    VIEW,
    WALL,
    Tiles,
    Trajectories,
    Worlds,
)

# One-hot kinds, states and colours. Floor, what is unseen and an open door's state are all zeros.
_TILE_FEATURES = np.array(
    [kind == KIND for kind in (WALL, *range(DOOR, len(KINDS)))]
    + [state == STATE for state in (CLOSED, LOCKED)]
    + [(colour == COLOUR) & (IS_PORTABLE | (KIND == DOOR)) for colour in range(len(COLOURS))],
    np.uint8,
).T.copy()
_EPISODES_AT_ONCE = 4  # a bonus scores this many episodes, and then trains on them


class Agent:
    def __init__(self, bonus: Bonus | None, settings: ExplorationSettings) -> None:
        self.bonus, self.settings = bonus, settings
        inputs = VIEW * VIEW * _TILE_FEATURES.shape[1]
        self.network = ActorCritic(inputs, len(ACTIONS), settings.width)
        self.ppo = PPO(self.network.parameters(), settings.ppo)

    def act(self, worlds: Worlds, views: Tiles) -> Indices:
        with torch.inference_mode():
            return sample(self.network(_features(views))[0])[0].numpy()

    def learn(self, episodes: Trajectories, progress: float) -> None:
        """One PPO update on episodes that the agent has just played."""
        observations, actions = _features(episodes.views), torch.from_numpy(episodes.actions)
        running = torch.from_numpy(episodes.running)
        taken, rewards = running[:-1], torch.from_numpy(episodes.rewards).float()
        rewards += self.settings.bonus_weight * self._bonuses(episodes.views, actions, taken)
        with torch.no_grad():
            logits, values = self.network(observations)
        log_probs, _ = log_probs_and_entropies(logits[:-1], actions)
        advantages, returns = generalized_advantages(
            rewards, values, ~running[1:], self.settings.ppo
        )
        inputs = {"observations": observations[:-1][taken], "actions": actions[taken]}
        batch = RolloutBatch(inputs, log_probs[taken], advantages[taken], returns[taken])
        self.ppo.update(batch, self.network.evaluate_actions, progress)

    def _bonuses(self, views: Tiles, actions: Tensor, taken: Tensor) -> Tensor:
        """Standardised, so that one β suits every bonus and none rewards delaying the goal."""
        if self.bonus is None:
            return torch.zeros(taken.shape)
        starts = range(0, taken.shape[1], _EPISODES_AT_ONCE)
        groups = (np.s_[:, start : start + _EPISODES_AT_ONCE] for start in starts)
        bonuses = torch.cat([self.bonus(views[g], actions[g], taken[g]) for g in groups], dim=1)
        return (bonuses - bonuses[taken].mean()) / (bonuses[taken].std(correction=0) + 1e-8)


def _features(views: Tiles) -> Tensor:
    return torch.from_numpy(_TILE_FEATURES.take(views, axis=0).reshape(*views.shape[:-2], -1))
