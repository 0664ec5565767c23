"""Trials as weighted units. A unit is one item under one training seed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rungwise.core.metrics import Metric
from rungwise.core.statistics.reducers import Codes, Floats, majority_at_k, pass_at_k
from rungwise.core.trials import Stratum

if TYPE_CHECKING:
    import pandas as pd

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Sample:
    """One metric's value in each unit. Its estimate is their weighted mean, or median."""

    metric: Metric
    values: Floats
    weights: Floats  # they sum to 1
    # Codes, into the names beside them, so that two samples can be paired by name.
    cluster: Codes
    cluster_names: "pd.Index"
    seed: Codes
    seed_names: "pd.Index"
    outcomes: float  # how many passes and failures lie behind the values; 0 for measured values
    unsampled: float  # the share of the population on rungs with no sampled item

    @cached_property
    def value(self) -> float:
        if self.metric.reducer == "median":
            return (self.quantile(0.5 - 1e-9) + self.quantile(0.5 + 1e-9)) / 2
        mean = np.dot(self.weights, self.values)
        return float(np.clip(mean, self.values.min(), self.values.max()))

    @cached_property
    def clusters(self) -> int:
        return distinct(self.cluster)

    @cached_property
    def seeds(self) -> int:
        return distinct(self.seed)

    def quantile(self, share: float) -> float:
        order = np.argsort(self.values, kind="stable")
        position = int(np.searchsorted(np.cumsum(self.weights[order]), share))
        return float(self.values[order[min(position, len(order) - 1)]])


class Units:
    """The units of a frame of trials, found once for all metrics and rungs."""

    def __init__(self, trials: "pd.DataFrame", population: Sequence[Stratum] = ()) -> None:
        self.trials = trials
        rung, rung_names = _encode(trials["rung"])
        seed, self.seed_names = _encode(trials["train_seed"])
        cell = combine(_encode(trials["condition"])[0], _encode(trials["split"])[0], rung)
        name = _encode(trials["item"])[0]
        item = combine(cell, name)
        self.of_trial = combine(item, seed)
        self.count = int(self.of_trial.max()) + 1
        first = np.empty(self.count, np.intp)
        first[self.of_trial] = np.arange(len(trials))
        self.item, self.rung, self.seed = name[first], rung[first], seed[first]
        self.cluster, self.cluster_names = _encode(trials["cluster"].iloc[first])
        self.rung_names = [name if isinstance(name, str) else None for name in rung_names]
        self.is_error: Mask = (trials["status"] == "error").to_numpy(bool)
        self.weights, self.unsampled = self._weigh(cell[first], item[first], first, population)

    def on(self, rung: str | None) -> Mask | None:
        """A mask of the units on one rung, or None (all units) if `rung` is None."""
        return None if rung is None else self.rung == self.rung_names.index(rung)

    def total(self, per_trial: NDArray[Any]) -> Floats:
        return np.bincount(self.of_trial, per_trial, minlength=self.count).astype(np.float64)

    def column(self, key: str | None) -> Floats:
        """A key of `metrics`, or else of `usage`. NaN in errors, and where a trial lacks it."""
        for name in (f"metrics.{key}", f"usage.{key}"):
            if name in self.trials:
                values = self.trials[name].to_numpy(np.float64, na_value=np.nan)
                return np.where(self.is_error, np.nan, values)
        return np.full(len(self.trials), np.nan)

    def reduce(self, metric: Metric, errors_as: float | None = None) -> "UnitValues":
        """Each unit's value, without the errors or with each of them scoring `errors_as`."""
        values = self.column(metric.key)
        sizes = self.column(metric.per) if metric.reducer == "ratio" else np.ones(len(values))
        is_count = (values == np.round(values)) & (values >= 0) & (values <= sizes)
        pass_fail = metric.is_rate and bool(np.all(is_count | np.isnan(values + sizes)))
        if errors_as is not None:
            # An error's own size is unknown: it counts as much as the largest that is known.
            sizes = np.where(self.is_error, np.nanmax(sizes, initial=1.0), sizes)
            values = np.where(self.is_error, errors_as * sizes, values)
        known = ~np.isnan(values + sizes)
        totals, size = self.total(np.where(known, values, 0)), self.total(np.where(known, sizes, 0))
        if metric.reducer == "pass@k":
            reduced = pass_at_k(totals, size, metric.k or 1)
        elif metric.reducer == "maj@k":
            reduced = self._majority(values, known, metric.k or 1)
            if errors_as is not None:  # a missing vote might have decided it
                reduced[(self.total(self.is_error) > 0) & ~np.isnan(reduced)] = errors_as
        else:
            reduced = np.divide(totals, size, out=np.full(self.count, np.nan), where=size > 0)
        return UnitValues(self, metric, reduced, size, pass_fail)

    @cached_property
    def _votes(self) -> tuple[Codes, Codes]:
        """The trials' order by unit and sample, and each one's answer."""
        order = np.lexsort((self.trials["sample"].to_numpy(), self.of_trial))
        return order, self.trials["answer"].factorize()[0]

    def _majority(self, right: Floats, known: Mask, k: int) -> Floats:
        order, answer = self._votes
        order = order[known[order]]
        return majority_at_k(self.of_trial[order], answer[order], right[order], self.count, k)

    def _weigh(
        self, cell: Codes, item: Codes, first: Codes, population: Sequence[Stratum]
    ) -> tuple[Floats, float]:
        """How many items of the full set each unit stands for, and the share that none does."""
        weights = np.ones(self.count)
        if not population:
            return weights, 0.0
        sizes: dict[tuple[str | None, ...], float] = {}
        sampled = {}
        for code in range(int(cell.max()) + 1):
            row = self.trials[["condition", "split", "rung"]].iloc[first[np.argmax(cell == code)]]
            condition, split, rung = (name if isinstance(name, str) else None for name in row)
            sampled[condition, split, rung] = cell == code
        for condition, split in {key[:2] for key in sampled}:
            for stratum in strata_of(population, condition, split):
                key = (condition, split, stratum.rung)
                sizes[key] = sizes.get(key, 0) + stratum.items
        for key, members in sampled.items():
            items = distinct(item[members])
            sizes[key] = max(sizes.get(key, 0), items)
            weights[members] = sizes[key] / items
        missing = sum(size for key, size in sizes.items() if key not in sampled)
        return weights, missing / sum(sizes.values())


@dataclass(frozen=True)
class UnitValues:
    """One metric in every unit; NaN where a unit has no value."""

    units: Units
    metric: Metric
    values: Floats
    sizes: Floats  # a ratio's denominator, or else the number of samples
    pass_fail: bool

    def sample(self, within: Mask | None = None) -> Sample | None:
        """The units `within` one rung, or all of them. None if none has a value."""
        units = self.units
        keep = ~np.isnan(self.values) if within is None else within & ~np.isnan(self.values)
        if not keep.any():
            return None
        weights = units.weights[keep] * (self.sizes[keep] if self.metric.reducer == "ratio" else 1)
        sample = Sample(
            metric=self.metric,
            values=self.values[keep],
            weights=weights / weights.sum(),
            cluster=units.cluster[keep],
            cluster_names=units.cluster_names,
            seed=units.seed[keep],
            seed_names=units.seed_names,
            outcomes=float(self.sizes[keep].sum()) if self.pass_fail else 0.0,
            unsampled=units.unsampled,
        )
        return sample if within is None else replace(sample, unsampled=0.0)


def sample_of(
    trials: "pd.DataFrame", metric: Metric, population: Sequence[Stratum] = ()
) -> Sample | None:
    """`metric` in the trials that are not errors, for `contrast`. None if none of them has it."""
    return Units(trials, population).reduce(metric).sample() if len(trials) else None


def samples_by_rung(
    trials: "pd.DataFrame", metrics: Sequence[Metric], population: Sequence[Stratum] = ()
) -> dict[tuple[str | None, str], Sample]:
    """By rung and metric's name: the rungs in order, then None for all of them together."""
    units = Units(trials, population)
    reduced = [units.reduce(metric) for metric in metrics]
    return {
        (rung, values.metric.name): sample
        for rung in (*rungs_in_order(trials), None)
        for values in reduced
        if (sample := values.sample(units.on(rung)))
    }


def rungs_in_order(trials: "pd.DataFrame") -> list[str]:
    orders = trials.groupby("rung", sort=False)["rung_order"].min()
    return list(orders.sort_values(kind="stable").index)


def strata_of(
    population: Sequence[Stratum], condition: str | None, split: str | None
) -> list[Stratum]:
    """One cell's strata: those that name its condition if any do, and else those that name none."""
    in_split = [stratum for stratum in population if stratum.split in (None, split)]
    own = [stratum for stratum in in_split if stratum.condition == condition]
    return own or [stratum for stratum in in_split if stratum.condition is None]


def distinct(codes: Codes) -> int:
    return int(np.count_nonzero(np.bincount(codes)))


def combine(*codes: Codes) -> Codes:
    """One code for each combination of `codes`, numbered in order of first appearance."""
    import pandas as pd

    joint = codes[0]
    for code in codes[1:]:
        if code.any():
            joint = pd.factorize(joint * (int(code.max()) + 1) + code)[0]
    return joint


def _encode(column: "pd.Series") -> tuple[Codes, "pd.Index"]:
    codes, names = column.factorize(use_na_sentinel=False)
    return codes, names
