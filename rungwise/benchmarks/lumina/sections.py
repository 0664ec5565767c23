"""LUMINA's part of the report: the missing skill, steps against success, and transcripts."""

from collections.abc import Iterator, Sequence

import pandas as pd

from rungwise.benchmarks.lumina.effects import OracleEffects, half_horizon, points
from rungwise.benchmarks.lumina.metrics import BAD_STEPS, STEP_ACCURACY, SUCCESS
from rungwise.benchmarks.lumina.oracles import CONDITIONS, ORACLES
from rungwise.core.charts import results_to_analyse, series, with_interval
from rungwise.core.metrics import Metric, Score
from rungwise.core.results import Result
from rungwise.core.sections import (
    Catalogue,
    CatalogueEntry,
    LinePlot,
    Point,
    Section,
    Series,
    Table,
)
from rungwise.core.statistics import estimate, summarise

_ALL_WORLDS = "all"


def sections(results: Sequence[Result]) -> Iterator[Section]:
    if not (shown := results_to_analyse(results)):
        return
    yield _missing_skill(shown)
    text = (
        "An episode needs a whole run of good steps, so success can collapse while most steps are "
        "optimal. Steps taken once a task is lost are not counted."
    )
    yield Section(
        title="Success against step accuracy",
        blocks=[text, *map(_ladder_plot, shown), _steps_table(shown)],
    )
    yield Section(title="Where success crosses 50%", blocks=[_crossings_table(shown)])
    if failures := [entry for result in shown for entry in _first_failures(result)]:
        caption = (
            "Each model's first failure in each world and at each horizon, with its first bad step "
            "marked. Browse the trials for every episode."
        )
        yield Section(title="Transcripts", blocks=[Catalogue(entries=failures, caption=caption)])


def _missing_skill(results: Sequence[Result]) -> Section:
    findings, dots, rows = [], [], []
    for result in results:
        label = result.model.label
        # Every world has the same share of tasks at each horizon, so one population weighs all.
        by_world = {
            world: OracleEffects(trials, result.scope.population)
            for world, trials in _by_world(result.trials)
        }
        overall = next(iter(by_world.values()))
        findings.append(overall.finding(label))
        effects = [
            Point(x=oracle.name, y=100 * found.effect, low=100 * found.low, high=100 * found.high)
            for oracle, found in overall.of.items()
        ]
        dots += [Series(label=label, points=effects)] * bool(effects)
        rows += [
            [label, world, *(points(found.of[o]) if o in found.of else None for o in ORACLES)]
            for world, found in by_world.items()
            if found.of
        ]
    caption = (
        "The change in success, in points, when an oracle is added on the same tasks, averaged "
        "over the settings of the other two. Pruning is only ever added to the state oracle."
    )
    plot = LinePlot(
        series=dots, x_label="oracle", y_label="change in success (points)", style="dots"
    )
    table = Table(
        columns=["model", "world", *(o.name for o in ORACLES)], rows=rows, caption=caption
    )
    blocks = [*findings, plot, table] if dots else findings
    return Section(title="Which skill is missing?", blocks=blocks)


def _ladder_plot(result: Result) -> LinePlot:
    condition, trials = _least_aided(result)
    lines = [
        series(
            metric.name.replace("_", " "), ((int(s.rung or 0), s) for s in _ladder(trials, metric))
        )
        for metric in (SUCCESS, STEP_ACCURACY)
    ]
    return LinePlot(
        series=lines,
        x_label="horizon",
        y_label="share",
        percent=True,
        log_x=True,
        caption=(
            f"{result.model.label} with {result.settings['actions']} actions, over all worlds. "
            f"Oracles: {condition}."
        ),
    )


def _steps_table(results: Sequence[Result]) -> Table:
    metrics = (SUCCESS, STEP_ACCURACY, *BAD_STEPS)
    rows = [
        [
            result.model.label,
            world,
            *(with_interval(estimate(trials, m, result.scope.population)) for m in metrics),
        ]
        for result in results
        for world, trials in _by_world(_least_aided(result)[1])
    ]
    return Table(
        columns=["model", "world", *(metric.name.replace("_", " ") for metric in metrics)],
        rows=rows,
        caption=(
            "Over all horizons, with the oracles of the plots above. A wrong step is legal and not "
            "optimal, an illegal one breaks a rule, and an unreadable one names no action."
        ),
    )


def _crossings_table(results: Sequence[Result]) -> Table:
    run = {score.condition for result in results for score in result.scores}
    conditions = [name for name in CONDITIONS if name in run]
    rows = []
    for result in results:
        for world, trials in _by_world(result.trials):
            ladders = (_ladder(trials[trials["condition"] == name], SUCCESS) for name in conditions)
            crossings = (half_horizon(ladder) if ladder else None for ladder in ladders)
            rows.append([result.model.label, world, *crossings])
    return Table(
        columns=["model", "world", *(name.replace("+", " + ") for name in conditions)],
        rows=rows,
        caption=(
            "The horizon at which success first falls under half, by oracles, interpolated between "
            "rungs. The range comes from the ends of the 95% intervals. < and > mean "
            "before the first rung and beyond the last."
        ),
    )


def _first_failures(result: Result) -> Iterator[CatalogueEntry]:
    trials = result.trials
    if SUCCESS.key not in {score.metric for score in result.scores if score.score is not None}:
        return
    failed = trials[trials[f"metrics.{SUCCESS.key}"] == 0].drop_duplicates(
        ["factors.world", "rung"]
    )
    details = result.details() if len(failed) else []
    for row, trial in zip(failed.index, failed.to_dict("records"), strict=True):
        title = (
            f"{result.model.label} in {trial['factors.world']} at horizon {trial['rung']}, "
            f"oracles: {trial['condition']}"
        )
        yield CatalogueEntry(title=title, details=details[row])


def _by_world(trials: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """The trials of each world. If there are several, all worlds together come first."""
    worlds = [(str(name), rows) for name, rows in trials.groupby("factors.world", sort=False)]
    return [(_ALL_WORLDS, trials), *worlds] if len(worlds) > 1 else worlds


def _least_aided(result: Result) -> tuple[str, pd.DataFrame]:
    trials = result.trials
    condition = trials["condition"].iloc[0]
    return condition, trials[trials["condition"] == condition]


def _ladder(trials: pd.DataFrame, metric: Metric) -> list[Score]:
    scores = summarise(trials, [metric]) if len(trials) else []
    return [score for score in scores if score.rung is not None and score.score is not None]
