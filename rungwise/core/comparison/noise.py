"""The two kinds of noise in a difference, after Wang (arXiv 2512.21326).

Running the same items again gives other samples. Choosing other items adds to that. A score's usual
interval covers both; a fixed suite, whose items are all that matter, has only the first.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import bdtr

from rungwise.core.comparison.records import Gap
from rungwise.core.metrics import Metric
from rungwise.core.statistics import Contrast, contrast, sample_of
from rungwise.core.statistics.intervals import limits
from rungwise.core.statistics.reducers import Floats
from rungwise.core.statistics.sample import Units
from rungwise.core.statistics.variance import TAIL, VarianceComponents

if TYPE_CHECKING:
    from rungwise.core.comparison.pairing import PairedTrials

_ATTEMPT = ["item", "train_seed", "sample"]


@dataclass(frozen=True)
class DifferenceNoise:
    """The uncertainty of candidate − baseline, overall, in one condition and split."""

    metric: Metric
    difference: Contrast  # over other items and other samples
    paired: "PairedTrials"

    @cached_property
    def rerun(self) -> VarianceComponents | None:
        """The variance from resampling alone. None unless every item has two or more samples."""
        return _rerun_components(self.paired, self.metric)

    def over_other_items(self) -> Gap:
        return gap_of(self.difference, self.metric)

    def on_the_same_items(self) -> Gap | None:
        if self.rerun is None:
            return None
        floor, ceiling = limits(self.metric)
        effect, margin = self.difference.effect, self.rerun.margin()
        low, high = max(effect - margin, floor - ceiling), min(effect + margin, ceiling - floor)
        return Gap.between(effect, low, high, self.metric)


def measure_noise(paired: "PairedTrials", metric: Metric) -> DifferenceNoise | None:
    """Measure the uncertainty of the paired difference.

    `paired` holds one condition and split. None if a side has no score.
    """
    before, after = (
        sample_of(trials, metric, paired.population)
        for trials in (paired.baseline, paired.candidate)
    )
    if before is None or after is None:
        return None
    return DifferenceNoise(metric, contrast([(1, after), (-1, before)]), paired)


def gap_of(difference: Contrast, metric: Metric) -> Gap:
    """A contrast as a `Gap`, with its decision."""
    gap = Gap.between(difference.effect, difference.low, difference.high, metric)
    # With single passes and failures, few flips can look surer than McNemar's exact test allows.
    is_sure = (
        difference.flips is None or bdtr(min(difference.flips), sum(difference.flips), 0.5) <= TAIL
    )
    return gap if is_sure else gap.model_copy(update={"decision": "cannot_tell"})


def _rerun_components(paired: "PairedTrials", metric: Metric) -> VarianceComponents | None:
    """The variance from resampling. Only a mean has one: pass@k uses all of an item's samples."""
    if metric.reducer != "mean":
        return None
    before, after = (
        Units(trials.sort_values(_ATTEMPT, ignore_index=True), paired.population)
        for trials in (paired.baseline, paired.candidate)
    )
    sides = [(units, units.column(metric.key)) for units in (before, after)]
    for units, values in sides:
        if np.isnan(values).any() or np.bincount(units.of_trial).min() < 2:
            return None
    floor, ceiling = limits(metric)
    # One more sample a side that goes the other way: samples that happen to agree prove little.
    width = ceiling - floor if math.isfinite(ceiling - floor) else 0.0
    unseen = sum((width / len(values)) ** 2 for _, values in sides)
    if before.trials[_ATTEMPT].equals(after.trials[_ATTEMPT]):
        # Two robots' nth rollouts share a start state. For independent samples this does no harm.
        sides = [(before, sides[1][1] - sides[0][1])]
    variance = sum(_within_items(units, values) for units, values in sides)
    return VarianceComponents(
        variance + unseen, min(len(values) - units.count for units, values in sides)
    )


def _within_items(units: Units, values: Floats) -> float:
    """The variance of the weighted mean over items that comes from their samples."""
    samples = np.bincount(units.of_trial)
    residuals = values - (units.total(values) / samples)[units.of_trial]
    variances = units.total(residuals**2) / (samples - 1)
    return float(np.sum((units.weights / units.weights.sum()) ** 2 * variances / samples))
