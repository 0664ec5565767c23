"""Scores laid out for pages: models by rungs, and models by sets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from rungwise.core.metrics import Metric, Score
from rungwise.core.sections import LinePlot
from rungwise.report.leaderboard import Entry, Ranking, View, views
from rungwise.report.plots import ladder, merged_order


@dataclass(frozen=True)
class Scale:
    """Places a metric's values between 0 and 1, for bars and shading."""

    metric: Metric
    low: float
    high: float

    @classmethod
    def of(cls, metric: Metric, scores: Iterable[Score | None]) -> Self:
        if metric.is_rate:
            return cls(metric, 0.0, 1.0)
        values = [v for s in scores if s for v in (s.score, s.low, s.high) if v is not None]
        return cls(metric, min([0.0, *values]), max([0.0, *values]))

    @classmethod
    def for_shading(cls, metric: Metric, scores: Iterable[Score]) -> Self:
        """Spans the scores alone, since one wide interval would leave every shade alike."""
        values = [score.score for score in scores if score.score is not None]
        if metric.is_rate or not values:
            return cls(metric, 0.0, 1.0)
        return cls(metric, min(values), max(values))

    def place(self, value: float | None, default: float = 0.0) -> float:
        if value is None or self.high == self.low:
            return default
        return round(min(1.0, max(0.0, (value - self.low) / (self.high - self.low))), 3)

    def merit(self, value: float | None) -> float:
        """1 for the best value on the scale, 0 for the worst."""
        if value is None:
            return 0.0
        return self.place(value) if self.metric.higher_is_better else 1 - self.place(value)


@dataclass(frozen=True)
class RungTable:
    view: View
    scale: Scale
    rungs: list[str]
    rows: list[tuple[Entry, Mapping[str | None, Score]]]
    plot: LinePlot


@dataclass(frozen=True)
class SetTable:
    """Models by sets. Each column is a ranking of its own."""

    columns: list[tuple[Ranking, Scale]]
    rows: list[tuple[str, list[Entry | None]]]


def rung_tables(ranking: Ranking) -> list[RungTable]:
    """A table for each view, the ranking's own first."""
    results = ranking.results
    metrics = {metric.name: metric for result in reversed(results) for metric in result.metrics}
    tables = []
    for view in dict.fromkeys([ranking.view, *views(results)]):
        rows = [(e, scores) for e in ranking.entries if (scores := view.scores(e.result))]
        cells = (score for _, row in rows for score in row.values())
        tables.append(
            RungTable(
                view=view,
                scale=Scale.for_shading(metrics[view.metric], cells),
                rungs=merged_order([rung for rung in row if rung is not None] for _, row in rows),
                rows=list(rows),
                plot=ladder(results, view),
            )
        )
    return tables


def set_table(rankings: Sequence[Ranking]) -> SetTable:
    """Rows follow the ranking that has the most models, then the next."""
    by_label = [{entry.label: entry for entry in ranking.entries} for ranking in rankings]
    entries = [e for column in sorted(by_label, key=len, reverse=True) for e in column.values()]
    entries.sort(key=lambda entry: entry.result.model.is_reference)
    return SetTable(
        columns=[(r, Scale.of(r.metric, (entry.score for entry in r.entries))) for r in rankings],
        rows=[
            (label, [column.get(label) for column in by_label])
            for label in dict.fromkeys(entry.label for entry in entries)
        ],
    )
