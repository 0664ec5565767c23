"""How far raters agree with each other, and with the automatic score."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from pydantic import BaseModel
from scipy.stats import rankdata

from rungwise.arena.votes.records import Rating, Vote
from rungwise.core.metrics import Metric
from rungwise.core.statistics.reducers import Floats
from rungwise.core.statistics.variance import TAIL

_OUTCOMES = ("failure", "partial", "success")
_RESAMPLES = 400


class Agreement(BaseModel):
    between: str
    on: str
    n: int  # rollouts, or for preferences pairs of them
    same: float | None  # the share of comparisons that gave the very same answer
    statistic: str  # 1 is perfect and 0 is chance
    value: float | None  # None where all answers are alike, and chance would explain it
    low: float | None
    high: float | None


def agreements(votes: Sequence[Vote]) -> list[Agreement]:
    """Of one contest's votes. Whatever has nothing to compare is left out."""
    # By rater, since one person may meet a rollout again beside another opponent.
    rated: dict[str, dict[str, Rating]] = defaultdict(dict)
    preferred: dict[frozenset[str], dict[str, int]] = defaultdict(dict)
    automatic: dict[str, float | None] = {}
    for vote in votes:
        for entry, rating, _ in vote.sides:
            rated[entry.rollout].setdefault(vote.ballot.rater, rating)
            automatic[entry.rollout] = entry.automatic
        _, _, win = min(vote.sides, key=lambda side: side[0].rollout)
        preferred[vote.ballot.pairing].setdefault(vote.ballot.rater, round(2 * win))
    ratings = {rollout: list(by_rater.values()) for rollout, by_rater in rated.items()}
    nominal, interval = 1 - np.eye(3), np.subtract.outer(np.arange(11.0), np.arange(11.0)) ** 2
    outcomes = ([_OUTCOMES.index(each.outcome) for each in own] for own in ratings.values())
    scores = ([each.score for each in own] for own in ratings.values())
    scored = [(value, ratings[key]) for key, value in automatic.items() if value is not None]
    metric = votes[0].ballot.contest.metric
    return [
        *_between_raters("outcome", outcomes, nominal),
        *_between_raters("score", scores, interval),
        *_between_raters("preference", (list(own.values()) for own in preferred.values()), nominal),
        *(_with_automatic(metric, scored) if metric and scored else ()),
    ]


def krippendorff_alpha(counts: Floats, distances: Floats) -> float:
    """`counts` is (units, answers): how many raters gave each answer. Each unit has two or more."""
    observed = np.sum(((counts @ distances) * counts).sum(axis=1) / (counts.sum(axis=1) - 1))
    totals = counts.sum(axis=0)
    expected = totals @ distances @ totals / (totals.sum() - 1)
    return float(1 - observed / expected) if expected else math.nan


def cohen_kappa(pairs: Floats) -> float:
    """`pairs` is (units, 2): the share of raters who saw a success, and the automatic verdict."""
    people, machine = pairs.mean(axis=0)
    expected = people * (1 - machine) + machine * (1 - people)
    return float(1 - np.abs(pairs[:, 0] - pairs[:, 1]).mean() / expected) if expected else math.nan


def spearman_rho(pairs: Floats) -> float:
    varies = np.ptp(pairs, axis=0).all()
    return float(np.corrcoef(rankdata(pairs, axis=0).T)[0, 1]) if varies else math.nan


def _between_raters(on: str, units: Iterable[list[int]], distances: Floats) -> Iterator[Agreement]:
    shared = [np.bincount(unit, minlength=len(distances)) for unit in units if len(unit) > 1]
    if shared:
        counts = np.array(shared, float)
        raters = counts.sum(axis=1)
        same = np.mean((counts * (counts - 1)).sum(axis=1) / (raters * (raters - 1)))
        alpha = partial(krippendorff_alpha, distances=distances)
        yield _measured("raters", on, "Krippendorff's α", alpha, counts, float(same))


def _with_automatic(
    metric: Metric, scored: Sequence[tuple[float, list[Rating]]]
) -> Iterator[Agreement]:
    between = f"raters and the automatic {metric.name}"
    automatic = np.array([value for value, _ in scored])
    if metric.is_rate and metric.higher_is_better and np.isin(automatic, (0, 1)).all():
        seen = [np.mean([each.outcome == "success" for each in own]) for _, own in scored]
        same = float(1 - np.abs(seen - automatic).mean())
        pairs = np.column_stack([seen, automatic])
        yield _measured(between, "success", "Cohen's κ", cohen_kappa, pairs, same)
    means = [np.mean([each.score for each in own]) for _, own in scored]
    pairs = np.column_stack([means, automatic if metric.higher_is_better else -automatic])
    yield _measured(between, "score", "Spearman's ρ", spearman_rho, pairs, None)


def _measured(
    between: str,
    on: str,
    name: str,
    statistic: Callable[[Floats], float],
    units: Floats,
    same: float | None,
) -> Agreement:
    """With a bootstrap interval over units, unless they are too alike to give one."""
    rng, value = np.random.default_rng(0), statistic(units)
    resampled = np.array([statistic(rng.choice(units, len(units))) for _ in range(_RESAMPLES)])
    defined = resampled[~np.isnan(resampled)]
    is_informative = len(defined) > (1 - 2 * TAIL) * _RESAMPLES and np.ptp(defined) > 1e-9
    low, high = np.quantile(defined, [TAIL, 1 - TAIL]) if is_informative else (None, None)
    return Agreement(
        between=between,
        on=on,
        n=len(units),
        same=same,
        statistic=name,
        value=None if math.isnan(value) else value,
        low=low,
        high=high,
    )
