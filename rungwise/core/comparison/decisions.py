"""Decides between better, worse and cannot tell, on one set or over all shared sets."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean
from typing import NamedTuple

from rungwise.core.comparison.records import Comparison, Decision, Gap, OverallDecision
from rungwise.core.metrics import Metric


class SetGap(NamedTuple):
    gap: Gap | None  # None if the set cannot be used
    metric: Metric
    data: Hashable  # equal for sets that are one file under other settings


def describe(comparison: Comparison) -> str:
    """The decision on one set, as a sentence."""
    gap, metric = comparison.other_items, comparison.metrics[0]
    sides = comparison.baseline, comparison.candidate
    opening = _opening(comparison.decision, comparison)
    for side in sides:
        if side.unranked or side.errors:
            why = "is not ranked" if side.unranked else "has trials that ended in errors"
            return f"{opening}: {side.model} {why}."
    if gap is None:
        return f"{opening}: they share no scored item."
    same = comparison.same_items
    aside = ""
    if same and same.decision != "cannot_tell" and gap.decision == "cannot_tell":
        aside = f", though on these same items it is {same.decision}"
    return f"{opening}: {metric.name} {gap_text(gap, metric)}{aside}."


def across_sets(comparisons: Sequence[Comparison]) -> OverallDecision:
    """Combine the comparisons on several data sets into one decision."""
    first, count = comparisons[0], len(comparisons)
    decision, mean = combine(
        [
            SetGap(c.other_items, c.metrics[0], (c.baseline.benchmark, c.baseline.data_digest))
            for c in comparisons
        ]
    )
    if count == 1:
        return OverallDecision(sets=1, decision=decision, mean=mean, summary=first.summary)
    decisions = [comparison.decision for comparison in comparisons]
    tally = ", ".join(
        f"{name.replace('_', ' ')} on {decisions.count(name)}"
        for name in ("better", "worse", "cannot_tell")
        if name in decisions
    )
    average = f"{gap_text(mean, first.metrics[0])} on average; " if mean else ""
    summary = f"{_opening(decision, first)} over {count} sets: {average}{tally}."
    return OverallDecision(sets=count, decision=decision, mean=mean, summary=summary)


def combine(sets: Sequence[SetGap]) -> tuple[Decision, Gap | None]:
    """The decision, and the plain mean of the gaps where all are of rates in one direction.

    Without a common scale, or with a set that cannot be used, the sets must agree.
    """
    first = sets[0]
    if len(sets) == 1 and first.gap:
        return first.gap.decision, first.gap
    alike = [
        (gap.difference, data, max(gap.high - gap.difference, gap.difference - gap.low))
        for gap, metric, data in sets
        if metric.is_rate and metric.higher_is_better == first.metric.higher_is_better
        if gap and gap.low is not None and gap.high is not None
    ]
    if len(alike) < len(sets):
        decisions: set[Decision] = {gap.decision if gap else "cannot_tell" for gap, _, _ in sets}
        return decisions.pop() if len(decisions) == 1 else "cannot_tell", None
    mean = fmean(difference for difference, _, _ in alike)
    margin = mean_margin([(data, margin) for _, data, margin in alike])
    gap = Gap.between(mean, max(mean - margin, -1), min(mean + margin, 1), first.metric)
    return gap.decision, gap


def mean_margin(margins: Sequence[tuple[Hashable, float]]) -> float:
    """The margin of error of a mean over sets. Margins of sets on the same data add linearly."""
    by_data = defaultdict[Hashable, float](float)
    for data, margin in margins:
        by_data[data] += margin
    return math.hypot(*by_data.values()) / len(margins)


def gap_text(gap: Gap, metric: Metric) -> str:
    """Format a gap with its interval, such as `+4.2 points (+1.0 to +7.4)`."""
    bare = metric.model_copy(update={"unit": ""})
    size = (
        f"{bare.format(gap.difference, signed=True)} {'points' if metric.is_rate else metric.unit}"
    )
    return f"{size.strip()} ({bare.span(gap.low, gap.high, signed=True)})"


def _opening(decision: Decision, comparison: Comparison) -> str:
    before, after = comparison.baseline.model, comparison.candidate.model
    if decision == "cannot_tell":
        return f"Cannot tell whether {after} is better than {before}"
    return f"{after} is {decision} than {before}"
