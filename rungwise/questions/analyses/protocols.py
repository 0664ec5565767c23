"""Sections that compare conditions: options, shuffles, few-shot examples and repeated sampling."""

import re
from collections.abc import Sequence
from statistics import fmean

import pandas as pd

from rungwise.core.charts import series, with_interval
from rungwise.core.sections import Block, LinePlot, Section, Series, Table
from rungwise.core.statistics import contrast, estimate, sample_of
from rungwise.questions.analyses.result_view import (
    SHORT_ANSWER,
    ResultView,
    by_level,
)
from rungwise.questions.dataset import Dataset
from rungwise.questions.metrics import ACCURACY

_SHOTS = re.compile(r"-\d+-shot$")
_MAX_PLOTS = 6

_Rows = list[list[str | int]]


def options(runs: Sequence[ResultView], dataset: Dataset) -> Section | None:
    plots: list[Block] = []
    rows = []
    for run in runs:
        if len(run.conditions) > 1 or run.condition not in (SHORT_ANSWER, "options"):
            run_rows, run_plots = run.remembered(tuple[_Rows, list[LinePlot]], _options_of)
            rows += run_rows
            plots += run_plots
    if not rows:
        return None
    counts = [len(problem.options) for problem in dataset.problems if problem.options]
    text = "Each model's conditions are compared on the problems that they have in common."
    if counts:
        chance = ACCURACY.format(fmean(1 / count for count in counts))
        text += (
            f" Guessing scores {chance}. With the options hidden, a model can do better only by "
            "recalling the letter, or if one letter is right more often than the others."
        )
    return Section(title="Options", blocks=[text, *plots[:_MAX_PLOTS], _comparison(rows)])


def _options_of(run: ResultView) -> tuple[_Rows, list[LinePlot]]:
    cells = _on_shared_problems({c: t for c, t in run.by_condition.items() if not _SHOTS.search(c)})
    if not cells.keys() - {SHORT_ANSWER} or (len(cells) == 1 and "options" in cells):
        return [], []
    base = SHORT_ANSWER if SHORT_ANSWER in cells else next(iter(cells))
    shuffles = [trials for name, trials in cells.items() if "-shuffle-" in name]
    lines = [by_level(c, t, ACCURACY) for c, t in cells.items() if "-shuffle-" not in c]
    if len(shuffles) > 1:
        cells[f"right in all {len(shuffles)} shuffles"] = _right_in_all(shuffles)
    rows = [_row(run, name, base, cells) for name in cells]
    plots = []
    if len(lines) > 1 and len(lines[0].points) > 1:
        plots.append(
            LinePlot(
                series=lines,
                x_label="level",
                y_label="accuracy",
                percent=True,
                caption=f"{run.label} in each condition, with 95% intervals.",
            )
        )
    return rows, plots


def few_shot(runs: Sequence[ResultView]) -> Section | None:
    compared = (run for run in runs if len(run.conditions) > 1)
    rows = [row for run in compared for row in run.remembered(_Rows, _few_shot_of)]
    return Section(title="Worked examples", blocks=[_comparison(rows)]) if rows else None


def _few_shot_of(run: ResultView) -> _Rows:
    return [
        _row(run, name, base, _on_shared_problems({c: run.by_condition[c] for c in (name, base)}))
        for name in run.by_condition
        if (base := _SHOTS.sub("", name)) != name and base in run.by_condition
    ]


def _on_shared_problems(cells: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Each condition's trials on the problems that all have, if there are any."""
    items = set.intersection(*(set(trials["item"]) for trials in cells.values())) if cells else ()
    return {name: trials[trials["item"].isin(items)] for name, trials in cells.items() if items}


def _right_in_all(shuffles: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The worst trial of each problem and sample over all shuffles. Any error makes it unknown."""
    trials = pd.concat(shuffles).sort_values("metrics.accuracy", na_position="first")
    return trials.drop_duplicates(["item", "sample"]).assign(condition=None)


def _row(run: ResultView, name: str, base: str, cells: dict[str, pd.DataFrame]) -> list[str | int]:
    ours, theirs = (sample_of(cells[condition], ACCURACY) for condition in (name, base))
    change = "–"
    if name != base and ours and theirs:
        found = contrast([(1, ours), (-1, theirs)])
        points = ACCURACY.format_with_interval(found.effect, found.low, found.high, signed=True)
        change = f"{points} against {base}"
    score = estimate(cells[name], ACCURACY)
    return [run.label, name, int(cells[name]["item"].nunique()), with_interval(score), change]


def _comparison(rows: Sequence[Sequence[str | int]]) -> Table:
    return Table(
        columns=["model", "condition", "problems", "accuracy", "change in points"],
        rows=rows,
        caption="Changes are paired by problem. Intervals are 95%.",
    )


def repeated_sampling(runs: Sequence[ResultView], published: Sequence[Series]) -> Section | None:
    lines, rows = [], []
    for run in runs:
        scored = [metric for metric in run.result.metrics if run.score(metric.name)]
        ks = [metric.k for metric in scored if metric.reducer == "pass@k" and metric.k]
        if not ks:
            continue
        curves = {
            kind: {1: run.score(ACCURACY.name)} | {k: run.score(f"{kind}@{k}") for k in ks}
            for kind in ("pass", "maj")
        }
        if not curves["maj"][ks[0]]:  # a judge extracts no answers, so there is no majority vote
            curves["maj"][1] = None
        lines += [series(f"{kind}@k, {run.title}", c.items()) for kind, c in curves.items() if c[1]]
        rows += [[run.title, k, *(with_interval(c[k]) for c in curves.values())] for k in (1, *ks)]
    if not rows:
        return None
    lines += published
    text = (
        "pass@k is the chance that any of k samples is right; reaching it in practice needs a "
        "perfect verifier. maj@k is the chance that the most common of their answers is right."
    )
    plot = LinePlot(series=lines, x_label="samples, k", y_label="solved", percent=True, log_x=True)
    table = Table(columns=["model", "k", "pass@k", "maj@k"], rows=rows)
    return Section(title="Repeated sampling", blocks=[text, plot, table])
