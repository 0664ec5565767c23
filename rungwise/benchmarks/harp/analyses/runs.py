"""A result as the analyses read it, and scores as they show them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from rungwise.benchmarks.harp.conditions import Condition
from rungwise.core.charts import series, worth_analysing
from rungwise.core.metrics import Metric, Score
from rungwise.core.results import Result
from rungwise.core.sections import Point, Series
from rungwise.core.statistics import estimate, rungs_in_order

SHORT_ANSWER = Condition().name


@dataclass(frozen=True)
class Run:
    result: Result

    @property
    def label(self) -> str:
        return self.result.model.label

    @cached_property
    def by_condition(self) -> dict[str, pd.DataFrame]:
        trials = self.result.trials
        return dict(iter(trials.groupby(trials["condition"].fillna(SHORT_ANSWER), sort=False)))

    @property
    def condition(self) -> str:
        """The condition of its headline score, which the analyses follow unless they compare."""
        return next(iter(self.by_condition))

    @property
    def trials(self) -> pd.DataFrame:
        return self.by_condition[self.condition]

    @property
    def title(self) -> str:
        return self.label if self.condition == SHORT_ANSWER else f"{self.label}, {self.condition}"

    def score(
        self, metric: str, level: str | None = None, condition: str | None = None
    ) -> Score | None:
        """A stored score. The overall one is weighted to the full set."""
        wanted = (metric, level, condition or self.condition)
        scores = self.result.scores
        return next(
            (s for s in scores if (s.metric, s.rung, s.condition or SHORT_ANSWER) == wanted), None
        )


def runs_of(results: Sequence[Result]) -> list[Run]:
    return [Run(result) for result in worth_analysing(results)]


def levels_of(runs: Sequence[Run]) -> list[str]:
    """A limited run may lack some, so the fullest comes first."""
    each = sorted((rungs_in_order(run.trials) for run in runs), key=len, reverse=True)
    return list(dict.fromkeys(level for levels in each for level in levels))


def by_level(label: str, trials: pd.DataFrame, metric: Metric) -> Series:
    scores = ((x, estimate(trials[trials["rung"] == x], metric)) for x in rungs_in_order(trials))
    return series(label, scores)


def published_series(label: str, percents: Iterable[tuple[str | float, float]]) -> Series:
    return Series(label=label, points=[Point(x=x, y=y / 100) for x, y in percents], muted=True)
