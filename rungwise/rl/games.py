"""Many copies of a game of several players, stepped at once, and the equality of their returns."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rungwise.rl.grids import Floats, Indices

Observations = NDArray[Any]  # (copies, players, ...)
Rewards = NDArray[np.float32]  # (copies, players)


class BatchedGame(ABC):
    """Every copy starts at `reset` and lasts `steps`. All players observe and act alike."""

    players: int
    steps: int
    action_count: int
    observation_shape: tuple[int, ...]

    def __init__(self, copies: int, seed: int | None) -> None:
        self.copies, self.rng = copies, np.random.default_rng(seed)

    @abstractmethod
    def reset(self) -> Observations: ...

    @abstractmethod
    def step(self, actions: Indices) -> tuple[Observations, Rewards]:
        """`actions` is (copies, players). The returned arrays are never reused."""


def equality(returns: ArrayLike) -> Floats:
    """1 − Gini over the last axis: 1 if all get the same, 1 / players if one gets everything.

    As in Melting Pot, a loss counts as nothing. Players who all get nothing are equal.
    """
    gains = np.maximum(np.asarray(returns, dtype=float), 0)
    gaps = np.abs(gains[..., :, None] - gains[..., None, :]).sum(axis=(-2, -1))
    widest = 2 * gains.shape[-1] * gains.sum(axis=-1)
    return np.asarray(1 - gaps / np.where(widest > 0, widest, 1))
