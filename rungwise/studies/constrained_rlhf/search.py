"""NM-PPO: finds the thresholds within one run, by Nelder–Mead, with no phase 1.

To evaluate a point, ξ-PPO steers the one policy there, and it is scored on validation dialogues.
"""

import numpy as np
import torch
from scipy.optimize import minimize

from rungwise.rl.grids import Floats
from rungwise.studies.constrained_rlhf.learner import Learner
from rungwise.studies.constrained_rlhf.objectives import XiPPO
from rungwise.studies.constrained_rlhf.settings import REWARDS, MultiplierSettings, SearchSettings

SEGMENTS = 8  # of the training. A point gets at most one; the last returns to the best point.


def search(
    learner: Learner, multipliers: MultiplierSettings, settings: SearchSettings
) -> list[dict[str, float]]:
    """Uses up the learner's updates. Returns the points that it tried, in order."""
    segment = max(learner.total_updates // SEGMENTS, 1)
    start = np.array([learner.curves[reward][0][1] for reward in REWARDS])
    objective = XiPPO(start.tolist(), multipliers)
    tried: list[tuple[Floats, float, int]] = []

    def loss(thresholds: Floats) -> float:
        for earlier, score, _ in tried:
            if np.allclose(thresholds, earlier, rtol=settings.tolerance):
                return -score
        if tried and learner.updates + 2 * segment > learner.total_updates:
            return 0.0  # no updates are left, so the point counts as the worst there can be
        objective.thresholds = torch.tensor(thresholds, dtype=torch.float32)
        for _ in range(segment):
            if objective.violation(learner.update(objective)) <= settings.tolerance:
                break
        tried.append((thresholds.copy(), learner.validate()["score"], learner.updates))
        return -tried[-1][1]

    # SciPy reflects by 1, expands by 2, and contracts and shrinks by a half, as the paper does.
    steps = settings.first_step * (1 + np.vstack([np.zeros(len(start)), np.eye(len(start))])) / 2
    simplex = (start * (1 + steps)).clip(max=1)
    options = {"initial_simplex": simplex}
    minimize(loss, simplex[0], method="Nelder-Mead", bounds=[(0, 1)] * len(start), options=options)

    best, _, _ = max(tried, key=lambda point: point[1])
    objective.thresholds = torch.tensor(best, dtype=torch.float32)
    learner.train(objective)
    return [
        {"update": update, **dict(zip(REWARDS, point.tolist(), strict=True)), "score": score}
        for point, score, update in tried
    ]
