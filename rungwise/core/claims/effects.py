"""Finds the trials that a claim's cells name, and measures its test on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rungwise.core.claims.declarations import (
    Cell,
    Difference,
    Equivalence,
    Form,
    Interaction,
    Test,
    Threshold,
    Trend,
)
from rungwise.core.ladder import rung_phrase
from rungwise.core.metrics import Metric
from rungwise.core.results import Result
from rungwise.core.statistics import Sample, contrast, rungs_in_order, sample_of

if TYPE_CHECKING:
    import pandas as pd


class MissingDataError(Exception):
    """The results lack something that the claim needs."""


class IncompleteDataError(Exception):
    """Some of the trials that the claim reads are errors, or their result is unranked."""


@dataclass(frozen=True)
class Effect:
    """A measured effect with its 95% interval, and the range that the claim predicts."""

    value: float
    low: float
    high: float
    claimed: tuple[float, float]  # the range in which the claim says that it lies
    metric: Metric
    form: Form
    seeds: int | None  # the fewest training seeds in any cell; None if nothing was trained here


@dataclass(frozen=True)
class ClaimData:
    """A group of comparable results, as one claim about one model sees it."""

    results: Sequence[Result]
    subject: Result | None
    default_metric: str | Metric | None

    def effect(self, test: Test) -> Effect:
        match test:
            case Difference(relative=True):
                return self._share(test)
            case Difference():
                return self._sum((1, -1), test.cells, (test.margin, math.inf))
            case Equivalence():
                return self._sum((1, -1), test.cells, (-test.margin, test.margin))
            case Interaction():
                return self._sum((1, -1, -1, 1), test.cells, (test.margin, math.inf))
            case Threshold():
                least = -math.inf if test.at_least is None else test.at_least
                most = math.inf if test.at_most is None else test.at_most
                return self._sum((1,), test.cells, (least, most), "score")
            case Trend():
                return self._slope(test)

    def result(self, cell: Cell) -> Result:
        if cell.model is None:
            if self.subject is None:
                raise MissingDataError("A claim that names its models names them in every cell.")
            return self.subject
        found = [r for r in self.results if r.model.label == cell.model]
        found = found or [r for r in self.results if r.model.spec == cell.model]
        if len(found) > 1:
            raise MissingDataError(
                f"Several results are of '{cell.model}', and none has that label."
            )
        if not found:
            raise MissingDataError(f"The model '{cell.model}' has not been run.")
        return found[0]

    def _sum(
        self,
        weights: Sequence[float],
        cells: Sequence[Cell],
        claimed: tuple[float, float],
        form: Form = "difference",
    ) -> Effect:
        samples = self._samples(cells)
        found = contrast(list(zip(weights, samples, strict=True)))
        return Effect(
            found.effect,
            found.low,
            found.high,
            claimed,
            samples[0].metric,
            form,
            _fewest_seeds(samples),
        )

    def _share(self, test: Difference) -> Effect:
        """The interval is that of log(lower / higher), to first order.

        That fails as `lower` nears 0, so the ratio is also bounded by the two scores' own ends.
        """
        higher, lower = samples = self._samples(test.cells)
        if higher.value <= 0 or lower.value < 0:
            raise MissingDataError("A relative difference needs scores above 0.")
        ratio = lower.value / higher.value
        surely = contrast([(1, higher)]).low
        least, most = 0.0, contrast([(1, lower)]).high / surely if surely > 0 else math.inf
        if ratio:
            log = contrast([(1 / lower.value, lower), (-1 / higher.value, higher)])
            factor = math.exp(min(log.margin, 700)) if math.isfinite(log.margin) else math.inf
            least, most = ratio / factor, min(most, ratio * factor)
        claimed = (test.margin, math.inf)
        return Effect(
            1 - ratio, 1 - most, 1 - least, claimed, higher.metric, "share", _fewest_seeds(samples)
        )

    def _slope(self, trend: Trend) -> Effect:
        if not trend.steps:
            rungs = rungs_in_order(self._trials(trend.of))
            trend = replace(trend, steps=[Cell(rungs=(rung,)) for rung in rungs])
        if len(trend.steps) < 2:
            raise MissingDataError("A trend needs at least two rungs.")
        centred = [step - (len(trend.steps) - 1) / 2 for step in range(len(trend.steps))]
        squares = sum(x**2 for x in centred)
        weights = [side * x / squares for x in centred for side in (1, -1)[: 1 + bool(trend.minus)]]
        rises = trend.direction == "rises"
        claimed = (trend.margin, math.inf) if rises else (-math.inf, -trend.margin)
        return self._sum(weights, trend.cells, claimed, "slope")

    def _samples(self, cells: Sequence[Cell]) -> list[Sample]:
        # Report missing data before errors, since retrying the errors would not help then.
        chosen = [(cell, self._metric(cell), self._trials(cell)) for cell in cells]
        samples = []
        for cell, metric, trials in chosen:
            result = self.result(cell)
            if (trials["status"] == "error").any():
                raise IncompleteDataError(
                    f"Some of {result.model.label}'s trials ended in errors. Run it again."
                )
            if result.scope.unranked:
                raise IncompleteDataError(
                    f"{result.model.label} is not ranked. {result.scope.unranked}"
                )
            # The population says nothing of how many items have a given factor.
            strata = () if cell.factors else result.scope.population
            population = [s for s in strata if not cell.rungs or s.rung in cell.rungs]
            if (sample := sample_of(trials, metric, population)) is None:
                raise MissingDataError(f"The trials of {result.model.label} lack {metric.name}.")
            samples.append(sample)
        return samples

    def _metric(self, cell: Cell) -> Metric:
        wanted, result = cell.metric or self.default_metric, self.result(cell)
        if isinstance(wanted, Metric):
            return wanted
        if wanted in ("pass@k", "maj@k"):
            scored = {score.metric for score in result.scores}
            family = [m for m in result.metrics if m.reducer == wanted and m.name in scored]
            if found := [metric for metric in family if (metric.k or 1) > 1]:
                return max(found, key=lambda metric: metric.k or 1)
            raise MissingDataError(f"It needs several samples of each item, for {wanted}.")
        if found := [metric for metric in result.metrics if wanted in (None, metric.name)]:
            return found[0]
        raise MissingDataError(f"The result of {result.model.label} has no {wanted}.")

    def _trials(self, cell: Cell) -> "pd.DataFrame":
        result = self.result(cell)
        trials = result.trials
        wanted = {"condition": cell.condition, "split": cell.split}
        wanted |= {f"factors.{name}": value for name, value in cell.factors.items()}
        for column, value in wanted.items():
            if value is None and len(trials):
                first = trials[column].iloc[0]
                named = isinstance(first, str)
                trials = trials[trials[column] == first if named else trials[column].isna()]
            elif column in trials and (matches := trials[column] == value).any():
                trials = trials[matches]
            else:
                what = f"{column.removeprefix('factors.')} '{value}'"
                raise MissingDataError(f"It needs trials of {result.model.label} with the {what}.")
        for rung in cell.rungs:
            if not (trials["rung"] == rung).any():
                what = rung_phrase(result.rung_name, rung)
                raise MissingDataError(f"It needs trials of {result.model.label} on {what}.")
        return trials[trials["rung"].isin(cell.rungs)] if cell.rungs else trials


def _fewest_seeds(samples: Sequence[Sample]) -> int | None:
    trained = (sample for sample in samples if sample.seed_names.notna().any())
    return min((sample.seeds for sample in trained), default=None)
