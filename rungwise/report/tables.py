"""Scores laid out for pages: models by rungs or conditions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from rungwise.core.metrics import Metric, Score
from rungwise.core.results import Result
from rungwise.core.sections import LinePlot, PaperTable, Table
from rungwise.report.formatting import capitalize_first
from rungwise.report.leaderboard import Ranking, RankingEntry, ScoreView, by_setting, views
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
class ScoreTable:
    """Models by rungs in one view, or where there are no rungs by conditions in one metric."""

    view: ScoreView
    scale: Scale
    is_ladder: bool
    across: str  # what the columns are, such as `level`
    columns: list[str | None]  # None is the overall score
    rows: list[tuple[RankingEntry, Mapping[str | None, Score]]]
    plot: LinePlot

    @property
    def subject(self) -> ScoreView:
        """What every cell has in common."""
        return self.view.of_ladder(entry.result for entry, _ in self.rows)

    @property
    def first_view(self) -> ScoreView:
        """`view`, or where the columns are conditions, that of the first column."""
        return self.view if self.is_ladder else ScoreView.of(next(iter(self.rows[0][1].values())))

    def heading(self, column: str | None) -> str:
        results = (entry.result for entry, _ in self.rows)
        return capitalize_first(self.view.overall(results)) if column is None else column

    def row(self, entry: RankingEntry) -> Mapping[str | None, Score]:
        """Empty for a model that was measured otherwise."""
        return next((row for own, row in self.rows if own is entry), {})


def score_tables(ranking: Ranking) -> list[ScoreTable]:
    """Every score is in one of them. The ranking's own is in the first."""
    results = ranking.results
    metrics = {metric.name: metric for result in reversed(results) for metric in result.metrics}
    tables: dict[tuple[ScoreView, bool], ScoreTable] = {}
    for view in dict.fromkeys([ranking.view, *views(results)]):
        is_ladder = view.has_rungs(results)
        shown = view if is_ladder else ScoreView(view.metric)
        if (shown, is_ladder) in tables:
            continue
        cells = (
            view.scores(result) if is_ladder else _by_condition(result, view.metric)
            for result in results
        )
        rows = [(entry, row) for entry, row in zip(ranking.entries, cells, strict=True) if row]
        named = merged_order([name for name in row if name is not None] for _, row in rows)
        tables[shown, is_ladder] = ScoreTable(
            view=shown,
            scale=Scale.for_shading(
                metrics[view.metric], (score for _, row in rows for score in row.values())
            ),
            is_ladder=is_ladder,
            across=ranking.rung_name if is_ladder else "condition",
            columns=[*named, *[None] * any(None in row for _, row in rows)],
            rows=list(rows),
            plot=ladder(results, view),
        )
    return list(tables.values())


def as_table(ranking: Ranking, table: PaperTable) -> Table:
    """For a page. The caption has all that must stand beside each model's scores."""
    labels = [entry.label for entry in ranking.entries]

    def cell(label: str, heading: str) -> str | None:
        if (score := table.scores.get(label, {}).get(heading)) is None:
            return None
        return ranking.metric.format_with_interval(score.score, score.low, score.high)

    notes = (
        f"{entry.label}: {'; '.join(entry.notes)}." for entry in ranking.entries if entry.notes
    )
    caption = " ".join([table.caption, *notes])
    if table.row_heading:
        rows = [[name, *(cell(label, name) for label in labels)] for name in table.headings]
        return Table(columns=[table.row_heading, *labels], rows=rows, caption=caption)
    rows = [[label, *(cell(label, name) for name in table.headings)] for label in labels]
    return Table(columns=["Model", *table.headings], rows=rows, caption=caption)


def overall_scores(ranking: Ranking, view: ScoreView) -> list[tuple[RankingEntry, Score | None]]:
    return [(entry, view.scores(entry.result).get(None)) for entry in ranking.entries]


def _by_condition(result: Result, metric: str) -> dict[str | None, Score]:
    return {setting or None: score for setting, score in by_setting(result, metric).items()}
