"""Paired differences by rung, and the test for a regression among them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

from rungwise.core.comparison.decisions import across_sets, describe
from rungwise.core.comparison.pairing import CELL, ITEM, NotComparableError, PairedTrials, pair
from rungwise.core.comparison.records import (
    Change,
    ComparedResult,
    Comparison,
    Flip,
    RegressionVerdict,
)
from rungwise.core.errors import UsageError, suggest
from rungwise.core.ladder import singular_rung
from rungwise.core.metrics import Metric
from rungwise.core.results import Result
from rungwise.core.store.fingerprint import differences
from rungwise.core.trials import WRONG_PROMPT

if TYPE_CHECKING:
    import pandas as pd

    from rungwise.core.statistics import Sample

# The chance of calling a regression where there is none, over all rungs together.
FALSE_ALARM_RATE = 0.05


def compare(
    baseline: Result,
    candidate: Result,
    *,
    margin: float = 0.0,
    metric: str | None = None,
    detect: float | None = None,
) -> Comparison:
    """Compare two results on the items that both answered, by every metric that both have.

    The verdict is on one `metric`, by default the headline, since a better model may well write
    more or take longer. A regression is a cell that is worse by more than `margin`, in that
    metric's units: 0.02 is two points of a rate. With `detect`, it also works out what would show
    a gap of that size. Raises NotComparableError if nothing pairs.
    """
    if not 0 <= margin < math.inf:
        raise UsageError(f"The margin is {margin}. Give 0 or more, such as 0.02 for two points.")
    metrics = _shared_metrics(baseline, candidate, metric)
    if detect is not None and not 0 < detect < (1 if metrics[0].is_rate else math.inf):
        raise UsageError(f"The gap to detect is {detect}. Give one such as 0.02, for two points.")
    paired = pair(baseline, candidate)
    changes = paired_changes(paired, metrics, margin)
    sides = _compared_result(baseline), _compared_result(candidate)
    verdict, reason = _verdict(changes, sides, metrics[0], margin, paired.rung_name)
    comparison = Comparison(
        baseline=sides[0],
        candidate=sides[1],
        rung_name=paired.rung_name,
        metrics=metrics,
        shared_items=paired.baseline["item"].nunique(),
        margin=margin,
        changes=changes,
        flips=_flips(paired, metrics[0]),
        settings=differences(_settings(baseline, candidate), _settings(candidate, baseline)),
        verdict=verdict,
        reason=reason,
    )
    if not any(side.errors or side.unranked for side in sides):
        _decide(comparison, paired, detect)
    comparison.summary = describe(comparison)
    return comparison


def compare_all(
    baselines: Sequence[Result],
    candidates: Sequence[Result],
    *,
    margin: float = 0.0,
    metric: str | None = None,
    detect: float | None = None,
) -> list[Comparison]:
    """Compares every pair that is on the same items. Raises NotComparableError if none is."""
    pairs = [(old, new) for old, new in product(baselines, candidates) if old.id != new.id]
    # Two sets may be one file under different settings, so results on the same set pair first.
    alike = [(old, new) for old, new in pairs if _place(old) == _place(new)]
    matched = {result.id for both in alike for result in both}
    others = [(old, new) for old, new in pairs if not {old.id, new.id} & matched]
    comparisons, refusals = [], []
    for baseline, candidate in alike + others:
        try:
            comparisons.append(
                compare(baseline, candidate, margin=margin, metric=metric, detect=detect)
            )
        except NotComparableError as refusal:
            refusals.append(refusal)
    if not comparisons:
        raise next(iter(refusals), NotComparableError("A result cannot be compared with itself."))
    overall = across_sets(comparisons)
    return [comparison.model_copy(update={"across_sets": overall}) for comparison in comparisons]


def paired_changes(
    paired: PairedTrials, metrics: Sequence[Metric], margin: float = 0.0
) -> list[Change]:
    """The change in every cell. Those of the first metric are tested for a regression."""
    from rungwise.core.statistics import holm

    found = list(_unadjusted_changes(paired, metrics, margin))
    tested = [(change, least_p) for change, least_p in found if change.p_worse is not None]
    p_values = [change.p_worse for change, _ in found if change.p_worse is not None]
    for (change, least_p), p_worse in zip(tested, holm(p_values), strict=True):
        change.p_worse, change.regressed = p_worse, p_worse <= FALSE_ALARM_RATE
        change.could_regress = change.regressed or least_p * len(tested) <= FALSE_ALARM_RATE
    return [change for change, _ in found]


def _decide(comparison: Comparison, paired: PairedTrials, detect: float | None) -> None:
    from rungwise.core.comparison.noise import measure_noise
    from rungwise.core.comparison.power import power_analysis

    first = next(change for change in comparison.changes if change.p_worse is not None)
    cell = paired.within(first.condition, first.split)
    if noise := measure_noise(cell, comparison.metrics[0]):
        comparison.other_items = gap = noise.over_other_items()
        comparison.decision, comparison.same_items = gap.decision, noise.on_the_same_items()
        comparison.detect = power_analysis(cell, noise, detect) if detect else None


def _unadjusted_changes(
    paired: PairedTrials, metrics: Sequence[Metric], margin: float
) -> Iterator[tuple[Change, float]]:
    """Each change, and the p-value that the worst possible candidate would have got there."""
    from rungwise.core.statistics import contrast, finite, samples_by_rung

    candidate_cells = _cells(paired.candidate)
    for (condition, split), trials in _cells(paired.baseline).items():
        earlier = samples_by_rung(trials, metrics, paired.population)
        later = samples_by_rung(candidate_cells[condition, split], metrics, paired.population)
        for (rung, name), before in earlier.items():
            if (after := later.get((rung, name))) is None:
                continue
            difference = contrast([(1, after), (-1, before)])
            p_worse, least_p = None, 1.0
            # A model that does worse when given the wrong prompt has not regressed.
            if name == metrics[0].name and condition != WRONG_PROMPT:
                p_worse = _p_worse(before, after, margin)
                least_p = _p_worse(before, _at_its_worst(after, before, margin), margin)
            change = Change(
                condition=condition,
                split=split,
                rung=rung,
                metric=name,
                items=(trials[trials["rung"] == rung] if rung else trials)["item"].nunique(),
                baseline=before.value,
                candidate=after.value,
                difference=difference.effect,
                low=finite(difference.low),
                high=finite(difference.high),
                p_worse=p_worse,
                regressed=False,
            )
            yield change, least_p


def _p_worse(before: "Sample", after: "Sample", margin: float) -> float:
    from rungwise.core.statistics import contrast

    up = 1 if before.metric.higher_is_better else -1
    return contrast([(up, after), (-up, before)]).p_below(-margin)


def _at_its_worst(after: "Sample", before: "Sample", margin: float) -> "Sample":
    """`after` with the metric's worst value on every item, or far worse if there is no bound."""
    metric = after.metric
    down, bound = (-1, metric.bounds[0]) if metric.higher_is_better else (1, metric.bounds[1])
    if bound is not None:
        return replace(after, values=0 * after.values + bound)
    scale = margin + abs(before.values).max() + abs(after.values).max()
    return replace(after, values=after.values + down * 1000 * scale)


def _cells(trials: "pd.DataFrame") -> dict[tuple[str | None, ...], "pd.DataFrame"]:
    cells = trials.groupby(CELL, sort=False, dropna=False)
    return {tuple(map(_name, names)): cell for names, cell in cells}


def _flips(paired: PairedTrials, metric: Metric) -> list[Flip]:
    before, after = (_by_item(trials, metric) for trials in (paired.baseline, paired.candidate))
    both = before.merge(after, on=[*ITEM, "rung"], suffixes=("_before", "_after"))
    gain = (both["value_after"] - both["value_before"]) * (1 if metric.higher_is_better else -1)
    moved = both.assign(gain=gain)[gain.abs() > 1e-12].sort_values("gain", kind="stable")
    return [
        Flip(
            condition=_name(row.condition),
            split=_name(row.split),
            rung=_name(row.rung),
            item=row.item,
            baseline=row.value_before,
            candidate=row.value_after,
            improved=row.gain > 0,
        )
        for row in moved.itertuples()
    ]


def _by_item(trials: "pd.DataFrame", metric: Metric) -> "pd.DataFrame":
    keys = [*ITEM, "rung"]
    columns = [f"metrics.{key}" for key in (metric.key, metric.per) if key]
    means = trials.reindex(columns=keys + columns).groupby(keys, sort=False, dropna=False).mean()
    values = means[columns[0]] / means[columns[1]] if metric.per else means[columns[0]]
    return values.rename("value").reset_index().astype(dict.fromkeys(keys, "str"))


def _verdict(
    changes: Sequence[Change],
    sides: Sequence[ComparedResult],
    metric: Metric,
    margin: float,
    rung_name: str,
) -> tuple[RegressionVerdict, str]:
    for side in sides:
        if side.unranked:
            return "incomplete", f"{side.model} is not ranked. {side.unranked}"
    tested = [change for change in changes if change.p_worse is not None]
    if regressed := [change for change in changes if change.regressed]:
        clearest = min(regressed, key=lambda change: change.p_worse or 0.0)
        show = metric.format
        others = f", and in {len(regressed) - 1} more of {len(tested)} cells" * (len(regressed) > 1)
        return "regression", (
            f"{clearest.metric} went from {show(clearest.baseline)} to {show(clearest.candidate)} "
            f"({clearest.place(rung_name)}; adjusted p = {clearest.p_worse:.2g}){others}."
        )
    if failed := [f"{side.errors} of {side.model}'s trials" for side in sides if side.errors]:
        return "incomplete", f"Errors in {' and '.join(failed)} could hide a regression."
    if caveat := sides[-1].caveat:
        return "incomplete", (
            f"{sides[-1].model}'s weights are not confirmed. {caveat} Run it again with its server "
            "up, or declare model.revision."
        )
    if not tested:
        both = " and ".join(side.model for side in sides)
        raise NotComparableError(f"No item has a score for {metric.name} from both {both}.")
    overall = [change for change in tested if change.rung is None]
    if not any(change.could_regress for change in tested) and not all(
        _rules_out_a_loss(change, metric, margin) for change in overall
    ):
        items = max(change.items for change in overall)
        return "incomplete", (
            f"Even the worst possible {metric.name} would not be a significant drop from "
            f"{sides[0].model}'s {metric.format(overall[0].baseline)} on {items:,} shared "
            f"item{'s' * (items != 1)}. Compare on more items, or with a stronger baseline."
        )
    size = f" of more than {metric.format_gap(margin)}" * (margin > 0)
    if len(overall) == len(tested):
        return "no_regression", f"There is no significant drop{size} in {metric.name}."
    rung = singular_rung(rung_name)
    return "no_regression", f"No {rung} shows a significant drop{size} in {metric.name}."


def _rules_out_a_loss(change: Change, metric: Metric, margin: float) -> bool:
    """Whether the interval excludes a loss, as it can even when the baseline is at the floor."""
    if metric.higher_is_better:
        return change.low is not None and change.low > -margin
    return change.high is not None and change.high < margin


def _shared_metrics(baseline: Result, candidate: Result, first: str | None) -> list[Metric]:
    theirs = {(metric.name, metric.key) for metric in candidate.metrics}
    shared = {m.name: m for m in baseline.metrics if (m.name, m.key) in theirs}
    if not shared or not (baseline.scores and candidate.scores):
        raise NotComparableError(
            f"{baseline.request} and {candidate.request} have no scored metric in common. "
            "Run both models on the same data set."
        )
    if first is not None and first not in shared:
        raise NotComparableError(
            f"The two results share no metric '{first}'. {suggest(first, shared)}"
        )
    return sorted(shared.values(), key=lambda metric: metric.name != first)


def _place(result: Result) -> tuple[str, ...]:
    return result.benchmark, result.dataset, result.request.profile


def _compared_result(result: Result) -> ComparedResult:
    return ComparedResult(
        model=result.model.label,
        benchmark=result.benchmark,
        dataset=result.dataset,
        data_digest=result.scope.data_digest,
        result_id=result.id,
        items=result.trials["item"].nunique(),
        errors=int((result.trials["status"] == "error").sum()),
        stand_in=result.scope.stand_in,
        unranked=result.scope.unranked,
        caveat=result.model_identity.caveat,
    )


def _settings(result: Result, other: Result) -> dict[str, Any]:
    """Two tools' own settings have different names and meanings, so they are not compared."""
    return {
        **(result.settings_beside([other]) if result.benchmark == other.benchmark else {}),
        "profile": result.request.profile,
        "limit": result.request.limit,
        "imported_from": result.imported_from,
        "model": {
            **result.model.settings,
            "spec": result.model.spec,
            "revision": result.model_identity.revision,
        },
    }


def _name(value: object) -> str | None:
    """A frame marks a missing name with NaN."""
    return value if isinstance(value, str) else None
