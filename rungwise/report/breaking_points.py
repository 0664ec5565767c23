"""Summarises in words at which rung a model breaks, and how certain that is.

On a rate, a model breaks at the first rung where it scores under one half, or under the metric's
own threshold. The 95% intervals give the earliest and the latest rung at which that could be. Other
metrics have no such threshold, so there the break is the first rung whose interval lies wholly
beyond the first rung's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rungwise.core.charts import with_interval
from rungwise.core.ladder import rung_phrase, singular_rung
from rungwise.core.metrics import Metric, Score
from rungwise.core.results import Result
from rungwise.report.formatting import pluralize, sample_size_text, sentence
from rungwise.report.leaderboard import ScoreView, items_run

_FEW_ITEMS = 10  # on a rung
_NOTABLE_SHARE = 0.05  # of trials that failed without an answer


@dataclass(frozen=True)
class BreakingPoint:
    """Where a model breaks, as a rung and as sentences."""

    rung: str | None  # None if it does not break, or there is no ladder
    finding: str
    caveats: str  # what the intervals allow, and every reason for doubt

    def __str__(self) -> str:
        return f"{self.finding} {self.caveats}".strip()


def find_breaking_point(result: Result, view: ScoreView | None = None) -> BreakingPoint:
    """Find where a model breaks in `view`, or in its headline score if it has none there."""
    overall = (view.scores(result).get(None) if view else None) or result.headline
    if overall is None:
        return BreakingPoint(None, "Nothing was scored.", "")
    if result.scope.unranked:
        return BreakingPoint(None, f"Not ranked. {sentence(result.scope.unranked)}", "")
    if overall.score is None:
        why = "Every trial ended in an error" if overall.errors else "Nothing could be measured"
        return BreakingPoint(None, f"{why}, so there is no score.", "")
    metric = result.metric(overall.metric)
    scores = ScoreView.of(overall).scores(result).values()
    ladder = [score for score in scores if score.rung is not None and score.score is not None]
    if not ladder:
        found = BreakingPoint(
            None, f"Scores {with_interval(overall, metric)} over {sample_size_text(overall)}.", ""
        )
    elif len(ladder) == 1:
        found = BreakingPoint(
            None, f"Scores {with_interval(overall, metric)} on one rung only.", ""
        )
    elif not result.rungs_are_ordered:
        found = _best_and_worst(ladder, metric, result.rung_name)
    elif metric.is_rate and metric.higher_is_better:
        found = _fall_below_threshold(ladder, metric, result.rung_name)
    else:
        found = _first_significant_drop(ladder, metric, result.rung_name)
    limitations = _limitations(result, overall, ladder)
    return BreakingPoint(
        found.rung, found.finding, " ".join(filter(None, [found.caveats, *limitations]))
    )


def threshold_text(metric: Metric) -> str:
    """`50%` or `85.6%`."""
    return f"{100 * _threshold(metric):g}%"


def _threshold(metric: Metric) -> float:
    return metric.breaks_below or 0.5


def _fall_below_threshold(ladder: Sequence[Score], metric: Metric, rung_name: str) -> BreakingPoint:
    def at(score: Score) -> str:
        return rung_phrase(rung_name, str(score.rung))

    threshold, limit = _threshold(metric), threshold_text(metric)
    everywhere = f"at every {singular_rung(rung_name)}"
    broken = next((s for s in ladder if (s.score or 0) < threshold), None)
    earliest = next((s for s in ladder if (s.low or 0) < threshold), None)
    latest = next((s for s in ladder if s.high is not None and s.high < threshold), None)
    later = ladder[ladder.index(broken) + 1 :] if broken else ()
    recovered = next((s for s in later if (s.score or 0) >= threshold), None)
    if broken is None:
        last = f"{with_interval(ladder[-1], metric)} at {at(ladder[-1])}"
        finding = f"Scores {limit} or more {everywhere}, ending with {last}."
        if lost := _clearly_worse(ladder, metric):
            finding += f" It is significantly lower at {at(lost)} than at {at(ladder[0])}."
    elif broken is ladder[0]:
        first = f"{with_interval(broken, metric)} at {at(broken)}"
        finding = f"Below {limit} {'at first' if recovered else everywhere}, starting with {first}."
    else:
        before = ladder[ladder.index(broken) - 1]
        finding = (
            f"Breaks at {at(broken)}, falling below {limit}: to {with_interval(broken, metric)} "
            f"from {metric.format(before.score)} at {at(before)}."
        )
    if recovered:
        finding += f" It reaches {limit} {'again ' * (broken is not ladder[0])}at {at(recovered)}."
    if earliest is latest:
        caveats = ""
    elif earliest and latest:
        caveats = f"The intervals allow a break anywhere from {at(earliest)} to {at(latest)}."
    else:
        later_or = ", or" if earliest is ladder[-1] else " or later, or"
        caveats = (
            f"The intervals allow a break at {at(earliest or ladder[0])}{later_or} none at all."
        )
    return BreakingPoint(broken.rung if broken else None, finding, caveats)


def _first_significant_drop(
    ladder: Sequence[Score], metric: Metric, rung_name: str
) -> BreakingPoint:
    first, lost = ladder[0], _clearly_worse(ladder, metric)
    shown = lost or ladder[-1]
    start, end = (rung_phrase(rung_name, str(score.rung)) for score in (first, shown))
    change = f"{with_interval(shown, metric)}, against {metric.format(first.score)} at {start}"
    if lost:
        finding = f"First gets clearly worse at {end}, with {change}."
        return BreakingPoint(lost.rung, finding, "The two intervals do not overlap.")
    finding = f"Shows no clear break: at {end} it scores {change}."
    return BreakingPoint(None, finding, "A drop smaller than the intervals cannot be detected.")


def _best_and_worst(ladder: Sequence[Score], metric: Metric, rung_name: str) -> BreakingPoint:
    """Compare the best and worst of rungs that have no order, such as joints."""
    worst, *_, best = sorted(
        ladder, key=lambda s: s.score or 0, reverse=not metric.higher_is_better
    )
    if worst.score == best.score:
        finding = f"Scores {metric.format(best.score)} on each {singular_rung(rung_name)}."
        return BreakingPoint(None, finding, "")
    weakest, strongest = (rung_phrase(rung_name, str(score.rung)) for score in (worst, best))
    finding = (
        f"Does worst on {weakest}, with {with_interval(worst, metric)}, "
        f"against {metric.format(best.score)} on {strongest}."
    )
    apart = _clearly_worse([best, worst], metric)
    return BreakingPoint(None, finding, f"The two intervals {'do not ' * bool(apart)}overlap.")


def _clearly_worse(ladder: Sequence[Score], metric: Metric) -> Score | None:
    for score in ladder[1:]:
        lower, upper = (score, ladder[0]) if metric.higher_is_better else (ladder[0], score)
        if lower.high is not None and upper.low is not None and lower.high < upper.low:
            return score
    return None


def _limitations(result: Result, overall: Score, ladder: Sequence[Score]) -> Iterator[str]:
    if overall.errors:
        yield f"{overall.errors:,} of {pluralize(overall.n, 'trial')} ended in an error."
    if limited := items_run(result):
        yield f"Evaluated on {limited[0]:,} of {limited[1]:,} items."
    fewest = min((score.items for score in ladder), default=_FEW_ITEMS)
    if fewest < _FEW_ITEMS and not (fewest == 1 and overall.seeds > 1):  # then seeds are the sample
        yield f"The smallest rung has only {pluralize(fewest, 'item')}."
    unanswered = {
        "cut off": overall.cut_off,
        "refused": overall.refused,
        "too long": overall.too_long,
    }
    for how, count in unanswered.items():
        if count >= _NOTABLE_SHARE * overall.n:
            yield f"{count:,} of {pluralize(overall.n, 'trial')} were {how}, and count as failures."
    if overall.seeds == 1:
        yield "It was trained with one seed, so this describes that checkpoint, not the method."
