"""A signalling game. The lookout (sender) sees the food, and two foragers (receivers) do not.

Signals mean nothing until the players agree on a convention, which unfamiliar co-players lack. A
forager who digs in the right place gets 1, and the lookout gets the foragers' mean.
"""

import numpy as np
from numpy.random import Generator

from rungwise.rl.games import BatchedGame, Observations, Rewards
from rungwise.rl.grids import Indices

AGENTS = ("lookout_0", "forager_0", "forager_1")
SITES = 3  # and as many signals
SIGNAL, MEMORY = range(2)


class Signalling(BatchedGame):
    """In each step the foragers dig by the last signal, while the lookout signals the next site.

    The lookout observes that site. A forager observes the signal, and where the food was when that
    signal was last sent, so that it can learn an unfamiliar convention within an episode.
    """

    players, steps, action_count, observation_shape = len(AGENTS), 25, SITES, (2, SITES)

    def reset(self) -> Observations:
        self.memory = np.zeros((self.copies, SITES, SITES), np.float32)
        self.signalled_site, self.signal = np.full((2, self.copies), -1)
        return self._show_next_site()

    def step(self, actions: Indices) -> tuple[Observations, Rewards]:
        found = (actions[:, 1:] == self.signalled_site[:, None]).astype(np.float32)
        has_signal = self.signal >= 0
        self.memory[has_signal, self.signal[has_signal]] = np.eye(SITES)[
            self.signalled_site[has_signal]
        ]
        self.signalled_site, self.signal = self.site, actions[:, 0].copy()
        return self._show_next_site(), np.column_stack([found.mean(axis=1), found])

    def _show_next_site(self) -> Observations:
        self.site = self.rng.integers(SITES, size=self.copies)
        observations = np.zeros((self.copies, self.players, *self.observation_shape), np.float32)
        observations[:, 0, SIGNAL] = self.site[:, None] == np.arange(SITES)
        observations[:, 1:, SIGNAL] = self.signal[:, None, None] == np.arange(SITES)
        observations[:, 1:, MEMORY] = self.memory[np.arange(self.copies), self.signal, None]
        return observations


def fixed_convention(observations: Observations, rng: Generator) -> Indices:
    """In either role, takes the first signal to mean the first site, and so on."""
    return np.asarray(observations[:, SIGNAL].argmax(axis=1))


def adaptive_receiver(observations: Observations, rng: Generator) -> Indices:
    """Digs where this signal last led to food, or anywhere if the signal is new."""
    return np.asarray(
        (observations[:, MEMORY] + rng.random((len(observations), SITES))).argmax(axis=1)
    )


class RandomConventionSender:
    """Uses a new random mapping from sites to signals in each episode."""

    convention: Indices | None = None

    def __call__(self, observations: Observations, rng: Generator) -> Indices:
        if self.convention is None:
            self.convention = rng.random((len(observations), SITES)).argsort()
        return np.asarray(
            self.convention[np.arange(len(observations)), fixed_convention(observations, rng)]
        )
