"""The plots that every benchmark gets, as data, and any `LinePlot` as an image file."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from rungwise.core.metrics import Metric, Score
from rungwise.core.results import Result
from rungwise.core.sections import LinePlot, Point, Series
from rungwise.report.formatting import humanize, join_words, sentence
from rungwise.report.leaderboard import ScoreView, by_setting, limit_mark, rank, stand_ins, views


def ladder(results: Sequence[Result], view: ScoreView | None = None) -> LinePlot:
    """Score against rung, with intervals: a line for each model, best first.

    Without a `view` it shows the headline score, and for a single result each condition and split.
    Where there are no rungs, it shows the models by condition.
    """
    rankings = rank(results)
    if not rankings:
        return LinePlot(series=[], x_label="", y_label="", caption="Nothing was scored.")
    first = rankings[0]
    name = (view or first.view).metric
    metric = next(m for result in results for m in result.metrics if m.name == name)
    of_what = join_words([first.full_name, *(ranking.name for ranking in rankings[1:])])
    lines = [
        (f"{entry.label} · {ranking.name}" if rankings[1:] else entry.label, entry.result, shown)
        for ranking in rankings
        for entry in ranking.entries
        for shown in [view or ranking.view]
    ]
    has_subject = not all(result.model.is_reference for result in results)
    if not (view or first.view).has_rungs(results):
        series, x_label = _by_condition({label: r for label, r, _ in lines}, name, has_subject)
        plot = _score_plot(series, metric, x_label, f"{of_what}: {ScoreView(name)}", results)
        return plot.model_copy(update={"style": "dots"})
    if view is None and len(results) == 1:
        lines = _own_ladders(results[0], name) or lines
    series = [
        Series(label=label, points=points, muted=result.model.is_reference and has_subject)
        for label, result, shown in lines
        if (points := _rung_points(shown.scores(result)))
    ]
    ladders = {shown.of_ladder(results) for _, _, shown in lines}
    only_view = ladders.pop() if len(ladders) == 1 else ScoreView(name)
    plot = _score_plot(series, metric, first.rung_name, f"{of_what}: {only_view}", results)
    is_line = results[0].rungs_are_ordered and len(categories(plot)) > 1
    return plot if is_line else plot.model_copy(update={"style": "dots"})


def checkpoints(results: Sequence[Result]) -> LinePlot | None:
    """Score against training step, a line for each training run. None if there are none."""
    steps = [r for r in results if r.model.series is not None and r.model.step is not None]
    if not (rankings := rank(steps)):
        return None
    ranking = rankings[0]
    runs: dict[str, list[Point]] = {}
    for entry in sorted(ranking.entries, key=lambda entry: entry.result.model.step or 0):
        model = entry.result.model
        if entry.score and (point := _point(model.step or 0, entry.score)):
            runs.setdefault(str(model.series), []).append(point)
    series = [Series(label=run, points=points) for run, points in sorted(runs.items())]
    subject = f"{ranking.full_name}: {ranking.view}"
    return _score_plot(series, ranking.metric, "training step", subject, steps)


def render(plot: LinePlot, format: Literal["png", "svg", "pdf"]) -> bytes:
    """The plot with its caption, on white. Equal plots give equal bytes."""
    from rungwise.report.figure import draw

    drawn = drawable(plot)
    return draw(drawn, categories(drawn), format)


def with_stand_in_caption(plot: LinePlot, results: Sequence[Result]) -> LinePlot:
    """`plot` with the results' stand-ins in its caption, which goes wherever the plot goes."""
    notes = [f"Stand-in: {phrase}" for phrase in stand_ins(results) if phrase not in plot.caption]
    caption = " ".join(filter(None, map(sentence, [plot.caption, *notes])))
    return plot.model_copy(update={"caption": caption})


def drawable(plot: LinePlot) -> LinePlot:
    """`plot` without what its axes cannot show: NaN, infinity, and zero or less on a log scale."""
    named = any(isinstance(point.x, str) for series in plot.series for point in series.points)

    def fits(value: float | None, log: bool) -> bool:
        return value is not None and math.isfinite(value) and (value > 0 or not log)

    def kept(points: Iterable[Point]) -> list[Point]:
        return [
            Point(
                x=f"{p.x:g}" if named and not isinstance(p.x, str) else p.x,
                y=p.y,
                low=p.low if fits(p.low, plot.log_y) else None,
                high=p.high if fits(p.high, plot.log_y) else None,
            )
            for p in points
            if fits(p.y, plot.log_y) and (isinstance(p.x, str) or fits(p.x, plot.log_x))
        ]

    series = [s.model_copy(update={"points": kept(s.points)}) for s in plot.series]
    return plot.model_copy(update={"series": [s for s in series if s.points]})


def categories(plot: LinePlot) -> list[str]:
    """The names along a categorical x axis, and none for a numeric one."""
    return merged_order([p.x for p in s.points if isinstance(p.x, str)] for s in plot.series)


def merged_order(orders: Iterable[Sequence[str]]) -> list[str]:
    """One order that agrees with each of `orders`, though each may lack some of the names."""
    follows: dict[str, set[str]] = {}
    for order in orders:
        names = list(dict.fromkeys(order))
        for place, name in enumerate(names):
            follows.setdefault(name, set()).update(names[max(place - 1, 0) : place])
    merged: list[str] = []
    while follows:
        free = (name for name, earlier in follows.items() if follows.keys().isdisjoint(earlier))
        # Where the orders contradict each other, the first to appear goes first.
        merged.append(next(free, next(iter(follows))))
        del follows[merged[-1]]
    return merged


def _own_ladders(result: Result, metric: str) -> list[tuple[str, Result, ScoreView]]:
    """A line for each condition and split, if there are several. None repeats part of another."""
    own = [view for view in views([result]) if view.metric == metric]
    lower = {
        ScoreView.of(score)
        for view in own
        for score in view.scores(result).values()
        if score.split != view.split
    }
    lines = [(v.of_ladder([result]).setting or "main", result, v) for v in own if v not in lower]
    return lines if len(lines) > 1 else []


def _by_condition(
    results: Mapping[str, Result], metric: str, has_subject: bool
) -> tuple[list[Series], str]:
    """A series for each model, and what is along x: the conditions, or with only one the models."""
    scores = {label: by_setting(result, metric) for label, result in results.items()}
    several = len({setting for own in scores.values() for setting in own}) > 1
    series = []
    for label, own in scores.items():
        placed = (_point((name or "main") if several else label, s) for name, s in own.items())
        if points := list(filter(None, placed)):
            muted = has_subject and results[label].model.is_reference
            series.append(Series(label=label, points=points, muted=muted))
    return series, "condition" if several else "model"


def _rung_points(scores: dict[str | None, Score]) -> list[Point]:
    shown = [score for score in scores.values() if score.rung is not None] or scores.values()
    return [point for score in shown if (point := _point(score.rung or "all", score))]


def _point(x: str | float, score: Score) -> Point | None:
    if score.score is None:
        return None
    return Point(x=x, y=score.score, low=score.low, high=score.high)


def _score_plot(
    series: Sequence[Series], metric: Metric, x_label: str, subject: str, results: Sequence[Result]
) -> LinePlot:
    caption = [f"{subject}, with 95% intervals."]
    if any((p.low is None) != (p.high is None) for line in series for p in line.points):
        caption.append("An interval runs off the plot where there are too few trials to bound it.")
    if failing := [result.model.label for result in results if result.has_errors]:
        caption.append(f"Trials that ended in an error are left out ({join_words(failing)}).")
    if unranked := [result.model.label for result in results if result.scope.unranked]:
        caption.append(
            f"Not ranked, because the score does not measure the model: {join_words(unranked)}."
        )
    if limited := [result.model.label for result in results if limit_mark(result)]:
        caption.append(f"Run on only some of the items: {join_words(limited)}.")
    name = humanize(metric.name)
    unit = f" ({metric.unit})" if metric.unit and metric.unit not in name else ""
    plot = LinePlot(
        series=series,
        x_label=x_label,
        y_label=name + unit,
        caption=" ".join(caption),
        percent=metric.is_rate,
    )
    return with_stand_in_caption(plot, results)
