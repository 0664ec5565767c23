"""Bradley–Terry ratings: a lead of 400 points is odds of ten to one of being preferred."""

import math

import numpy as np
from scipy.special import expit

from rungwise.core.statistics.reducers import Codes, Floats
from rungwise.core.statistics.variance import Z, t_critical

MEAN_RATING, POINTS_PER_LOGIT = 1000.0, 400 / math.log(10)
# A wide normal prior keeps the rating of a model that has never lost finite.
_PRIOR_LOGITS = 3.0


def ratings(a: Codes, b: Codes, a_wins: Floats, cluster: Codes) -> tuple[Floats, Floats]:
    """Each model's rating and 95% margin, from each vote's two models and A's share of the win.

    Votes in a cluster need not be independent. The margin is the wider of the model's own and the
    cluster-robust one, which alone would be zero whenever all clusters agree. It is at most the
    prior's, which is all that one cluster allows.
    """
    models = np.eye(int(max(a.max(), b.max())) + 1)
    design, strengths = models[a] - models[b], np.zeros(len(models))
    for _ in range(100):
        chance = expit(design @ strengths)
        information = (design.T * (chance * (1 - chance))) @ design + models / _PRIOR_LOGITS**2
        gradient = design.T @ (a_wins - chance) - strengths / _PRIOR_LOGITS**2
        step = np.linalg.solve(information, gradient)
        strengths += step / max(1.0, np.abs(step).max())  # a full Newton step can overshoot
        if np.abs(step).max() < 1e-9:
            break
    centring = models - 1 / len(models)
    covariance = centring @ np.linalg.inv(information) @ centring
    margins = np.full(len(models), Z * _PRIOR_LOGITS * math.sqrt(1 - 1 / len(models)))
    if (clusters := int(cluster.max()) + 1) > 1:
        pulls = np.zeros((clusters, len(models)))
        np.add.at(pulls, cluster, (design * (a_wins - chance)[:, None]) @ covariance)
        errors = np.sqrt(pulls.var(axis=0, ddof=1) * clusters)
        errors = np.maximum(errors, np.sqrt(np.diag(covariance)))
        margins = np.minimum(margins, t_critical(clusters - 1) * errors)
    return MEAN_RATING + POINTS_PER_LOGIT * strengths, POINTS_PER_LOGIT * margins
