"""Scores by rung, as `run` and `results` show them."""

from collections.abc import Sequence

from rungwise.cli.output import echo, print_table
from rungwise.core.charts import with_interval
from rungwise.core.ladder import singular_rung
from rungwise.core.metrics import Metric, Score
from rungwise.core.results import Result
from rungwise.report.breaking_points import find_breaking_point
from rungwise.report.formatting import error_range, humanize, interval_text
from rungwise.report.lab_table import LabTable, ScoreCell, lab_tables
from rungwise.report.leaderboard import Ranking, ScoreView, items_run, notes_of, rank, short_marks

_COUNTS = ("cut_off", "refused", "too_long", "errors")


def print_result(result: Result, printed: set[str] | None = None, *, brief: bool = False) -> None:
    """Print a result: the headline score by rung, the other scores overall, and a summary.

    Notes that are already in `printed` are skipped, and new ones are added to it. With `brief`, no
    tables are printed.
    """
    origin = f"imported from {result.imported_from}" if result.imported_from else None
    echo(f"{result.request} · {origin or f'{result.request.profile} profile'}", "bold")
    if result.scope.stand_in:
        echo(f"Stand-in: {result.scope.stand_in}", "yellow")
    if headline := result.headline:
        has_failures = any(getattr(headline, name) for name in _COUNTS)
        has_ladder = ScoreView.of(headline).has_rungs([result]) or has_failures
        if headline.score is not None and has_ladder and not brief:
            _print_ladder(result, ScoreView.of(headline))
        echo(str(find_breaking_point(result)), "yellow" if result.scope.unranked else None)
        if not brief:
            _print_overall_scores(result)
            if ScoreView.of(headline).has_rungs([result]) and (limited := items_run(result)):
                weight = (
                    f"each {singular_rung(result.rung_name)} by its share of all {limited[1]:,}"
                )
                echo(f"Overall scores weight {weight} items.", "dim")
    else:
        echo("Ingested and checked. There is nothing to score.")
    for note in notes_of(result):
        echo_once(f"Note: {note}", set() if printed is None else printed, "dim")


def echo_once(text: str, printed: set[str], style: str | None = None) -> None:
    if text not in printed:
        printed.add(text)
        echo(text, style)


def print_overview(results: Sequence[Result], baseline: str | None = None) -> None:
    """Print the tables of models by data sets, unless they would only repeat a single result."""
    for table in lab_tables(rank(results), baseline):
        if len(table.rows) > 1 or len(table.columns) > 1:
            _print_lab_table(table)
            echo()


def _print_lab_table(table: LabTable) -> None:
    echo("Models by sets, with 95% intervals", "bold")
    headings = [
        f"{table.heading(column)}{' (stand-in)' * bool(column.stand_ins)}\n{column.view}"
        for column in table.columns
    ]
    rows, notes = [], dict[str, dict[str, None]]()
    for row in table.rows:
        average, interval = row.average_texts
        further = {
            "Average": f"{average} ({interval})" if interval else average,
            "Change": row.change_text,
            "Tokens": row.tokens_text,
            "Cost": row.cost_text,
        }
        scores = map(_score_cell, table.columns, row.cells)
        rows.append([row.label, *scores, *map(further.get, table.extra_headings)])
        for note in (note for cell in row.cells if cell for note in cell.entry.notes):
            notes.setdefault(note, {})[row.label] = None
    print_table(["model", *headings, *map(str.lower, table.extra_headings)], rows)
    for note, labels in notes.items():
        echo(f"{', '.join(labels)}: {note}", "dim")
    for stand_in in dict.fromkeys(text for column in table.columns for text in column.stand_ins):
        echo(f"Stand-in: {stand_in}", "yellow")
    if table.legend:
        echo(table.legend, "dim")


def _score_cell(column: Ranking, cell: ScoreCell | None) -> str:
    if cell is None or cell.entry.score is None:
        return "–"
    rank = f"#{cell.entry.rank} " if cell.entry.rank else ""
    score = with_interval(cell.entry.score, column.metric)
    return ", ".join([rank + score, *short_marks(cell.entry.result)])


def _print_ladder(result: Result, view: ScoreView) -> None:
    metric, scores = result.metric(view.metric), view.scores(result).values()
    counts = [name for name in _COUNTS if any(getattr(score, name) for score in scores)]
    subject, overall = str(view.of_ladder([result])), view.overall([result])
    columns = [result.rung_name, "n", subject, "95% interval", *map(humanize, counts)]
    print_table(columns, ([s.rung or overall, *_cells(metric, s, counts)] for s in scores))


def _print_overall_scores(result: Result) -> None:
    """Print metrics by condition and split, unless the table by rung showed the only one."""
    columns: dict[str, dict[str, str]] = {}
    for score in (each for each in result.scores if each.rung is None and each.score is not None):
        column = columns.setdefault(ScoreView.of(score).setting or "overall", {})
        metric = result.metric(score.metric)
        column[score.metric] = f"{metric.format(score.score)} ({interval_text(metric, score)})"
    metrics = list(dict.fromkeys(name for column in columns.values() for name in column))
    if len(metrics) + len(columns) <= 2:
        return
    echo()
    if len(columns) > len(metrics):
        rows = [[name, *map(column.get, metrics)] for name, column in columns.items()]
        print_table(["", *map(humanize, metrics)], rows)
    else:
        rows = [[humanize(name), *(c.get(name) for c in columns.values())] for name in metrics]
        print_table(["", *columns], rows)


def _cells(metric: Metric, score: Score, counts: Sequence[str]) -> list[object]:
    cells = {name: f"{getattr(score, name):,}" for name in counts}
    if score.errors:
        cells["errors"] += f" ({error_range(metric, score)})"
    return [
        f"{score.n:,}",
        metric.format(score.score),
        metric.span(score.low, score.high),
        *cells.values(),
    ]
