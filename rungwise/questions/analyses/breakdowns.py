"""Accuracy by subject, contest and year, and with and without a figure."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from rungwise.core.charts import series, with_interval
from rungwise.core.metrics import Score
from rungwise.core.sections import Block, LinePlot, Section, Table
from rungwise.core.statistics import estimate
from rungwise.core.statistics.sample import strata_of
from rungwise.core.trials import Stratum
from rungwise.questions.analyses.result_view import SHORT_ANSWER, ResultView, by_group
from rungwise.questions.metrics import ACCURACY

_TITLES = {
    "subject": "By subject",
    "contest": "By contest",
    "year": "By year",
    "figure": "With and without a figure",
}
_NOTES = {
    "year": "A drop after a model's training cutoff suggests that it memorised older problems.",
    "figure": "A figure reaches the model as Asymptote source code, not as an image.",
}
_MAX_GROUPS = 30
_MAX_BARS = 24
_RECENT_YEARS = 5

_Scores = dict[str, Score | None]


def by_factor(runs: Sequence[ResultView], contest_groups: Mapping[str, str]) -> Iterator[Section]:
    """A section for each factor. `contest_groups` maps related contests to one name."""
    if not runs:
        return
    largest = max(runs, key=lambda run: run.result.headline.n if run.result.headline else 0)
    factors = [factor for factor in _TITLES if f"factors.{factor}" in largest.trials]
    group_names_by_factor = {factor: _group_names(factor, largest.trials) for factor in factors}
    if contests := group_names_by_factor.get("contest"):
        group_names_by_factor["contest"] = {
            key: contest_groups.get(key, name) for key, name in contests.items()
        }
    found = {
        run.title: run.remembered(dict[str, _Scores], _scores, group_names_by_factor)
        for run in runs
    }
    is_limited = any(run.result.scope.population for run in runs) and len(largest.levels) > 1
    for factor, names in group_names_by_factor.items():
        groups = sorted(set(names.values()))
        if len(groups) < 2:
            continue
        scores = {title: factors[factor] for title, factors in found.items() if factor in factors}
        grouped = largest.trials.groupby(_group_of(largest.trials, factor, names))
        levels = grouped["rung"].agg(lambda rungs: pd.to_numeric(rungs, errors="coerce").mean())
        if factor == "contest" and levels.notna().all():
            groups.sort(key=levels.__getitem__)
        blocks: list[Block] = [_NOTES[factor]] if factor in _NOTES else []
        if factor == "year" or 2 < len(groups) <= _MAX_BARS / len(scores):
            blocks.append(_plot(factor, groups, scores))
        blocks.append(_table(factor, groups, scores, grouped["item"].nunique(), levels, is_limited))
        yield Section(title=_TITLES[factor], blocks=blocks)


def accuracy_by(run: ResultView, groups: pd.Series) -> _Scores:
    """Accuracy in each group.

    A limited run takes as many problems from a small level as from a large one, so each level is
    weighted by its size in the full set, as in the overall score.
    """
    trials, population = run.trials, run.result.scope.population
    if not population or len(run.levels) < 2:
        return by_group(trials, groups, ACCURACY)
    condition = None if run.condition == SHORT_ANSWER else run.condition
    sizes = {stratum.rung: stratum.items for stratum in strata_of(population, condition, None)}
    drawn = _items_by_rung(trials)

    def weighted(group_trials: pd.DataFrame) -> Score | None:
        # Only the ratios of the sizes matter. They are scaled by 1000 to limit rounding error.
        strata = [
            Stratum(rung=rung, items=1000 * count * sizes.get(rung, drawn[rung]) // drawn[rung])
            for rung, count in _items_by_rung(group_trials).items()
        ]
        return estimate(group_trials, ACCURACY, strata)

    return {str(group): weighted(rows) for group, rows in trials.groupby(groups)}


def _items_by_rung(trials: pd.DataFrame) -> dict[str | None, int]:
    counts = trials.groupby("rung", dropna=False)["item"].nunique()
    return {rung if isinstance(rung, str) else None: int(n) for rung, n in counts.items()}


def _group_names(factor: str, trials: pd.DataFrame) -> dict[str, str]:
    """Maps each value to its group. If there are many years, all but the latest go by decade."""
    values = list(trials[f"factors.{factor}"].value_counts().index)
    if factor == "year" and len(values) > 2 * _RECENT_YEARS and all(map(str.isdecimal, values)):
        recent = max(map(int, values)) - _RECENT_YEARS + 1
        starts = {year: int(year) // 10 * 10 for year in values if int(year) < recent}
        spans = {year: f"{x}–{min(x + 9, recent - 1) % 100:02}" for year, x in starts.items()}
        return {year: spans.get(year, year) for year in values}
    return {
        value: value.replace("_", " ") if rank < _MAX_GROUPS else "the rest"
        for rank, value in enumerate(values)
    }


def _group_of(trials: pd.DataFrame, factor: str, names: dict[str, str]) -> pd.Series:
    return trials[f"factors.{factor}"].map(names)


def _scores(
    run: ResultView, group_names_by_factor: dict[str, dict[str, str]]
) -> dict[str, _Scores]:
    return {
        factor: accuracy_by(run, _group_of(run.trials, factor, names))
        for factor, names in group_names_by_factor.items()
        if f"factors.{factor}" in run.trials
    }


def _plot(factor: str, groups: Sequence[str], scores: dict[str, _Scores]) -> LinePlot:
    return LinePlot(
        series=[
            series(label, ((g, of_model.get(g)) for g in groups))
            for label, of_model in scores.items()
        ],
        x_label=factor,
        y_label="accuracy",
        percent=True,
        style="lines" if factor == "year" else "dots",
    )


def _table(
    factor: str,
    groups: Sequence[str],
    scores: dict[str, _Scores],
    problems: pd.Series,
    numbers: pd.Series,
    is_limited: bool,
) -> Table:
    has_levels = numbers.notna().all()
    caption = "Accuracy on the problems that were run, with 95% intervals."
    if is_limited:
        caption += " As in the overall score, each level is weighted by its size in the full set."
    return Table(
        columns=[factor, "problems", *["mean level"] * int(has_levels), *scores],
        rows=[
            [
                group,
                int(problems[group]),
                *[f"{numbers[group]:.1f}"] * int(has_levels),
                *(with_interval(of_model.get(group)) for of_model in scores.values()),
            ]
            for group in groups
        ],
        caption=caption + " Groups may differ because their mean levels differ." * int(has_levels),
    )
