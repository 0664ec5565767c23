"""Weighted sums of estimates, such as a difference or a slope, paired wherever they share items."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import bdtr

from rungwise.core.statistics.intervals import influences, interval, is_negligible, limits
from rungwise.core.statistics.reducers import Codes
from rungwise.core.statistics.sample import Sample, distinct
from rungwise.core.statistics.variance import (
    VarianceComponents,
    effective_count,
    independent_parts,
    leverage_correction,
    shared_noise,
    squared_totals,
    variance_components,
)

if TYPE_CHECKING:
    import pandas as pd

Term = tuple[float, Sample]


@dataclass(frozen=True)
class Contrast:
    """An effect with its 95% interval. An end that nothing limits is infinite."""

    effect: float
    low: float
    high: float
    components: VarianceComponents
    unsampled: float = 0.0  # how far rungs with no sampled item could move the effect
    # Where the effect counts single passes and failures: how many fell and how many rose.
    flips: tuple[int, int] | None = None

    @property
    def margin(self) -> float:
        """Half the interval's width, before it is cut to what is possible."""
        return self.components.margin() + self.unsampled

    def p_below(self, value: float) -> float:
        """The one-sided p-value for the true effect's being below `value`, which is at most 0."""
        if self.effect >= value:
            return 1.0
        exact = float(bdtr(self.flips[1], sum(self.flips), 0.5)) if self.flips else 0.0
        if self.flips and value == 0:  # McNemar's test
            return exact
        small, large = 1e-12, 0.5
        for _ in range(40):
            tail = math.sqrt(small * large)
            reaches = self.effect + self.components.margin(tail) >= value
            small, large = (tail, large) if reaches else (small, tail)
        return max(large, exact)


def contrast(terms: Sequence[Term]) -> Contrast:
    """The sum of each sample's estimate times its coefficient."""
    terms = [(weight, sample) for weight, sample in terms if weight]
    effect = sum(weight * sample.value for weight, sample in terms)
    if len(terms) == 1:
        weight, sample = terms[0]
        low, high = sorted(weight * end for end in interval(sample))
        return Contrast(effect, low, high, _joint_components(terms))
    components = _joint_components(terms)
    unsampled = sum(abs(w) * _width(s) * s.unsampled for w, s in terms if s.unsampled)
    reach = components.margin() + unsampled
    ends = [sorted(weight * end for end in limits(sample.metric)) for weight, sample in terms]
    low = max(effect - reach, sum(end[0] for end in ends))
    high = min(effect + reach, sum(end[1] for end in ends))
    return Contrast(effect, low, high, components, unsampled, _flips(terms))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) adjusted p-values, which bound the chance of any false alarm among them."""
    adjusted, largest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(largest, 1.0)
    return adjusted


def _joint_components(terms: Sequence[Term]) -> VarianceComponents:
    samples = [sample for _, sample in terms]
    weighted = [weight * influences(sample) for weight, sample in terms]
    clusters = _by_name([(s.cluster, s.cluster_names) for s in samples])
    seeds = _by_name([(s.seed, s.seed_names) for s in samples])
    past_clusters = max(int(codes.max()) for codes in clusters) + 1
    parts = [
        cluster if sample.clusters > 1 else past_clusters + seed
        for sample, cluster, seed in zip(samples, clusters, seeds, strict=True)
    ]
    unbiased = [
        p * leverage_correction(s, c) for p, s, c in zip(weighted, samples, parts, strict=True)
    ]
    variance = squared_totals(np.concatenate(parts), np.concatenate(unbiased))
    components = VarianceComponents(variance, _satterthwaite_dof(terms, parts))
    if crossed := [i for i, s in enumerate(samples) if s.clusters > 1 and s.seeds > 1]:
        seed, cluster = (np.concatenate([codes[i] for i in crossed]) for codes in (seeds, parts))
        influence = np.concatenate([weighted[i] for i in crossed])
        scale = np.concatenate([leverage_correction(samples[i], seeds[i]) for i in crossed])
        components = replace(
            components,
            seed_variance=squared_totals(seed, influence * scale),
            seed_dof=min(samples[i].seeds for i in crossed) - 1,
            shared_variance=shared_noise(cluster, seed, influence),
        )
    flat = is_negligible(components, sum(abs(weight * sample.value) for weight, sample in terms))
    unseen = sum((weight * _unseen_influence(sample, flat)) ** 2 for weight, sample in terms)
    return replace(components, variance=variance + unseen)


def _satterthwaite_dof(terms: Sequence[Term], parts: Sequence[Codes]) -> float:
    """Satterthwaite's degrees of freedom, counting samples on the same items once."""
    shares: dict[bytes, tuple[float, float]] = {}
    for (weight, sample), codes in zip(terms, parts, strict=True):
        count, key = effective_count(sample), np.unique(codes).tobytes()
        shares[key] = (shares.get(key, (0.0, 0.0))[0] + weight**2 / count, max(count - 1, 1.0))
    total = sum(share for share, _ in shares.values())
    dof = total**2 / sum(share**2 / own for share, own in shares.values())
    return min(dof, distinct(np.concatenate(parts)) - 1)


def _unseen_influence(sample: Sample, flat: bool) -> float:
    """The influence of one extra, opposing observation, as in Bonett and Price (2012).

    Without it, thin data that happens to agree would give a contrast of no width.
    """
    count = effective_count(sample)
    if distinct(independent_parts(sample)) == 1:
        return _width(sample)
    if flat:
        bounded = math.isfinite(_width(sample))
        return (_width(sample) if bounded else float(np.ptp(sample.values)) or math.inf) / count
    if sample.metric.reducer == "median":
        low, high = interval(sample)
        return 0.0 if sample.quantile(0) <= low and high <= sample.quantile(1) else _width(sample)
    if not sample.outcomes:
        return 0.0
    if is_negligible(variance_components(sample, influences(sample)), sample.value):
        return 1 / count
    return 1 / math.sqrt(count * sample.outcomes)


def _flips(terms: Sequence[Term]) -> tuple[int, int] | None:
    """For a difference of single, independent, equally weighted passes and failures."""
    if sorted(weight for weight, _ in terms) != [-1, 1]:
        return None
    samples = [sample for _, sample in terms]
    if any(not s.outcomes == len(s.values) == s.clusters or np.ptp(s.weights) for s in samples):
        return None
    clusters = np.concatenate(_by_name([(s.cluster, s.cluster_names) for s in samples]))
    if any(s.clusters != distinct(clusters) for s in samples):
        return None
    changes = np.bincount(clusters, np.concatenate([w * s.values for w, s in terms]))
    return int(np.sum(changes < 0)), int(np.sum(changes > 0))


def _width(sample: Sample) -> float:
    floor, ceiling = limits(sample.metric)
    return ceiling - floor


def _by_name(coded: Sequence[tuple[Codes, "pd.Index"]]) -> list[Codes]:
    """The samples' own codes as shared ones, equal where the names are."""
    names = coded[0][1].append([names for _, names in coded[1:]])
    shared = names.factorize(use_na_sentinel=False)[0]
    starts = np.cumsum([0, *(len(names) for _, names in coded)])
    return [shared[start + codes] for start, (codes, _) in zip(starts, coded, strict=False)]
