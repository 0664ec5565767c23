"""The outcome of one run of a study: measurements, learning curves and extras for its page."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from rungwise.core.results import Result
from rungwise.core.sections import LinePlot, Point, Series

OUTCOMES_FILE = "outcomes.json"
_CURVE_POINTS = 20


class Measurement(BaseModel):
    """Becomes one trial. Most runs have a single one, so that intervals are over seeds."""

    metrics: dict[str, float]
    item: str = "run"
    rung: str | None = None
    rung_order: int | None = None
    split: str | None = None
    factors: dict[str, str] = {}


class Outcome(BaseModel):
    measurements: list[Measurement]
    # Each quantity as (time, value). The runs of one method and condition share their times.
    curves: dict[str, list[tuple[float, float]]] = {}
    extras: dict[str, Any] = {}  # plain JSON for the study's own page, such as where skills end


class RunRecord(BaseModel):
    condition: str | None
    seed: int
    cpu_s: float
    outcome: Outcome


def learning_curve(by_update: Sequence[float], episodes: int) -> list[tuple[float, float]]:
    """The mean of each block of updates, against the episodes played by its end."""
    count = len(by_update)
    ends = sorted({count * point // _CURVE_POINTS for point in range(_CURVE_POINTS + 1)})
    return [(end * episodes, fmean(by_update[start:end])) for start, end in pairwise(ends)]


def runs_in(result: Result, condition: str | None = None) -> list[RunRecord]:
    """A method's runs in one condition, by seed."""
    runs = map(RunRecord.model_validate, result.artifact("runs").read_json(OUTCOMES_FILE))
    return [run for run in runs if run.condition == condition]


def curve_plot(
    results: Sequence[Result], curve: str, x_label: str, condition: str | None = None
) -> LinePlot:
    """One curve of each method that has it."""
    series = [
        Series(label=result.model.label, points=points, muted=result.model.is_reference)
        for result in results
        if (points := _across_seeds(runs_in(result, condition), curve))
    ]
    return LinePlot(
        series=series,
        x_label=x_label,
        y_label=f"{curve}, {condition}" if condition else curve,
        caption="The mean over seeds, with the lowest and the highest.",
    )


def _across_seeds(runs: Iterable[RunRecord], curve: str) -> list[Point]:
    values = defaultdict(list)
    for run in runs:
        for time, value in run.outcome.curves.get(curve, ()):
            values[time].append(value)
    return [Point(x=x, y=sum(ys) / len(ys), low=min(ys), high=max(ys)) for x, ys in values.items()]
