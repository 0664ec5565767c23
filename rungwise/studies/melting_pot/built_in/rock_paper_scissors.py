"""A zero-sum game: rock, paper, scissors and well, in which all four players meet each round.

The well swallows rock and scissors, and paper covers it. So rock is never worth throwing, and
there is something to learn even for a player who exploits nobody.
"""

import numpy as np
from numpy.random import Generator

from rungwise.rl.games import BatchedGame, Observations, Rewards
from rungwise.rl.grids import Indices

ROCK, PAPER, SCISSORS, WELL = THROWS = range(4)
# What a row's throw wins from a column's.
PAYOFFS = np.array([[0, -1, 1, -1], [1, 0, -1, 1], [-1, 1, 0, -1], [1, -1, 1, 0]], np.float32)
SELF, OTHERS = range(2)


class RockPaperScissors(BatchedGame):
    """A player observes its own last throw, and the share of the others who made each."""

    players, steps, action_count, observation_shape = 4, 25, len(THROWS), (2, len(THROWS))

    def reset(self) -> Observations:
        return np.zeros((self.copies, self.players, *self.observation_shape), np.float32)

    def step(self, actions: Indices) -> tuple[Observations, Rewards]:
        throws = np.eye(len(THROWS), dtype=np.float32)[actions]
        others = (throws.sum(axis=1, keepdims=True) - throws) / (self.players - 1)
        return np.stack([throws, others], axis=2), (PAYOFFS[actions] * others).sum(axis=-1)


def best_response(observations: Observations, rng: Generator) -> Indices:
    """Throws what would have won the most last round."""
    winnings = observations[:, OTHERS] @ PAYOFFS.T
    return np.asarray((winnings + 1e-3 * rng.random(winnings.shape)).argmax(axis=1))


def repeater(observations: Observations, rng: Generator) -> Indices:
    """Repeats its first throw."""
    return np.asarray(
        (observations[:, SELF] + 1e-3 * rng.random(observations[:, SELF].shape)).argmax(axis=1)
    )
