"""The 95% interval of one sample's estimate. An end that nothing limits is infinite."""

import math

import numpy as np

from rungwise.core.metrics import Metric
from rungwise.core.statistics.reducers import Floats
from rungwise.core.statistics.sample import Sample, distinct
from rungwise.core.statistics.variance import (
    VarianceComponents,
    Z,
    effective_count,
    independent_parts,
    t_critical,
    variance_components,
)

Interval = tuple[float, float]


def interval(sample: Sample) -> Interval:
    """The 95% interval of a sample's estimate, by the method that suits its metric."""
    floor, ceiling = limits(sample.metric)
    if sample.metric.reducer == "median":
        low, high = _median_interval(sample)
        return max(low, floor), min(high, ceiling)
    components = variance_components(sample, influences(sample))
    inside = math.isfinite(ceiling - floor) and floor < sample.value < ceiling
    counted = inside and sample.outcomes and distinct(independent_parts(sample)) > 1
    if is_negligible(components, sample.value) and not counted:
        # No part differed from the others, but as many as Wilson allows for 0 of n still might.
        unseen = Z**2 / (effective_count(sample) + Z**2)
        low, high = (_move_towards(sample.value, end, unseen) for end in (floor, ceiling))
    elif inside:
        low, high = _wilson_interval(sample, components)
    else:
        low, high = _skewed_interval(sample, components)
    low, high = max(low, floor), min(high, ceiling)
    return _move_towards(low, floor, sample.unsampled), _move_towards(
        high, ceiling, sample.unsampled
    )


def limits(metric: Metric) -> Interval:
    """The metric's bounds, with infinity where it has none."""
    floor, ceiling = metric.bounds
    return -math.inf if floor is None else floor, math.inf if ceiling is None else ceiling


def influences(sample: Sample) -> Floats:
    """Each unit's influence: its share of the estimate's error, to first order."""
    if sample.metric.reducer != "median":
        return sample.weights * (sample.values - sample.value)
    sides, reach = _sides_of_median(sample)
    reach = min(reach, 0.5)
    return sides * (sample.quantile(0.5 + reach) - sample.quantile(0.5 - reach)) / (2 * reach)


def is_negligible(components: VarianceComponents, scale: float) -> bool:
    """Whether the variance is only rounding error."""
    return math.sqrt(components.variance + components.seed_variance) <= 1e-10 * abs(scale)


def _move_towards(value: float, end: float, share: float) -> float:
    return value + share * (end - value) if share else value


def _wilson_interval(sample: Sample, components: VarianceComponents) -> Interval:
    """Wilson's interval at an effective sample size, after Korn and Graubard (1998).

    `dispersion` is the variance as a share of what it would be if each cluster passed or failed as
    a whole. For independent passes and failures it is 1, and this is Wilson's interval exactly.
    """
    floor, ceiling = limits(sample.metric)
    width = ceiling - floor
    rate = (sample.value - floor) / width
    count = effective_count(sample)
    bernoulli = rate * (1 - rate) * width**2
    observed = components.variance * (count - 1) / bernoulli
    dispersion = components.variance * count / bernoulli * (t_critical(components.dof) / Z) ** 2
    if sample.outcomes:
        dispersion = max(dispersion, count / sample.outcomes)
        if sample.clusters > 1:  # a few items that agree do not show that all do
            dispersion = max(dispersion, observed + 1 / count)
    dispersion = min(dispersion, max(observed, 1.0))
    by_seed = min((components.seed_margin() / Z) ** 2 / bernoulli, 1 / sample.seeds)
    shrink = Z**2 * (dispersion / count + by_seed)
    centre = (rate + shrink / 2) / (1 + shrink)
    reach = math.sqrt(shrink * rate * (1 - rate) + shrink**2 / 4) / (1 + shrink)
    return floor + width * (centre - reach), floor + width * (centre + reach)


def _skewed_interval(sample: Sample, components: VarianceComponents) -> Interval:
    """Student's interval, lengthened on the side of a long tail by Hall's (1992) transformation."""
    totals = np.bincount(independent_parts(sample), influences(sample))
    below = above = t = t_critical(components.dof)
    skew = float(np.sum(totals**3) / np.sum(totals**2) ** 1.5) / 6 if totals.any() else 0.0
    if abs(skew) > 1e-6:
        below = max(t, (math.cbrt(1 + 6 * skew * (t - skew)) - 1) / (2 * skew))
        above = max(t, (1 - math.cbrt(1 - 6 * skew * (t + skew))) / (2 * skew))
    error = math.sqrt(components.variance)
    return (
        sample.value - math.hypot(below * error, components.seed_margin()),
        sample.value + math.hypot(above * error, components.seed_margin()),
    )


def _median_interval(sample: Sample) -> Interval:
    """Woodruff's (1952): the interval of the share below the median, read off the values."""
    reach = _sides_of_median(sample)[1] + sample.unsampled / (2 * (1 - sample.unsampled))
    if reach >= 0.5:
        return -math.inf, math.inf
    low, high = sample.quantile(0.5 - reach), sample.quantile(0.5 + reach)
    if low < high:
        return low, high
    lower, higher = sample.values[sample.values < low], sample.values[sample.values > high]
    return float(lower.max(initial=-math.inf)), float(higher.min(initial=math.inf))


def _sides_of_median(sample: Sample) -> tuple[Floats, float]:
    """The units' influence on the share of values above the median, and that share's margin."""
    sides = np.sign(sample.values - sample.value) / 2
    sides = sample.weights * (sides - np.dot(sample.weights, sides))
    if effective_count(sample) < 2:
        return sides, 0.5
    independent = Z * math.sqrt(float(np.sum(sample.weights**2))) / 2
    return sides, max(variance_components(sample, sides).margin(), independent)
