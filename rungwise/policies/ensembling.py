"""ACT's temporal ensembling: an action is the weighted mean of every plan that covers its step."""

import numpy as np
from numpy.typing import NDArray

from rungwise.policies.settings import PolicySettings


class Ensemble:
    """Give it each plan in turn. A plan's age counts the plans made since."""

    def __init__(self, settings: PolicySettings) -> None:
        self.executed_steps, self.decay = settings.executed_steps, settings.ensemble_decay
        self._total = np.zeros((1, settings.horizon_steps, 1), np.float32)
        self._weights = np.zeros_like(self._total)

    def next_actions(self, plan: NDArray[np.float32]) -> NDArray[np.float32]:
        """From (episodes, horizon, action) to (episodes, executed steps, action)."""
        count = self.executed_steps
        if self.decay is None:
            return plan[:, :count]
        total, weights = self._total + plan, self._weights + 1
        kept, padding = np.float32(np.exp(-self.decay)), ((0, 0), (0, count), (0, 0))
        self._total, self._weights = (
            kept * np.pad(each[:, count:], padding) for each in (total, weights)
        )
        return (total / weights)[:, :count]
