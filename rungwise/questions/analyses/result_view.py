"""`ResultView`, the form in which the analyses read a result, and scores by level or group."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from rungwise.core.charts import results_to_analyse, series
from rungwise.core.metrics import Metric, Score
from rungwise.core.results import Result
from rungwise.core.sections import Series
from rungwise.core.statistics import rungs_in_order, summarise
from rungwise.core.store.fingerprint import code_digest
from rungwise.questions.conditions import Condition

SHORT_ANSWER = Condition().name
T = TypeVar("T")


@dataclass(frozen=True)
class ResultView:
    """A result, with its trials and scores looked up by condition."""

    result: Result

    @property
    def label(self) -> str:
        return self.result.model.label

    def remembered(self, kind: type[T], work: Callable[..., T], *arguments: Any) -> T:
        """`work(run, *arguments)`, done once. Whatever reads each run's trials uses this."""
        code = code_digest(work.__module__)
        identity = [work.__module__, work.__qualname__, arguments, code]
        return self.result.remembered(
            kind, identity, lambda result: work(ResultView(result), *arguments)
        )

    @cached_property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(score.condition or SHORT_ANSWER for score in self.result.scores))

    @property
    def levels(self) -> list[str]:
        scores = (s for s in self.result.scores if (s.condition or SHORT_ANSWER) == self.condition)
        return list(dict.fromkeys(score.rung for score in scores if score.rung is not None))

    @cached_property
    def by_condition(self) -> dict[str, pd.DataFrame]:
        trials = self.result.trials
        if len(self.conditions) == 1:
            return {self.condition: trials}
        return dict(iter(trials.groupby(trials["condition"].fillna(SHORT_ANSWER), sort=False)))

    @property
    def condition(self) -> str:
        """The condition of the headline score. Analyses use it unless they compare conditions."""
        return self.conditions[0]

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


def views_of(results: Sequence[Result]) -> list[ResultView]:
    return [ResultView(result) for result in results_to_analyse(results)]


def levels_of(runs: Sequence[ResultView]) -> list[str]:
    """All levels in order. A limited run may lack some, so the longest list sets the order."""
    each = sorted((run.levels for run in runs), key=len, reverse=True)
    return list(dict.fromkeys(level for levels in each for level in levels))


def by_level(label: str, trials: pd.DataFrame, metric: Metric) -> Series:
    scores = by_group(trials, trials["rung"], metric)
    return series(label, ((level, scores[level]) for level in rungs_in_order(trials)))


def by_group(trials: pd.DataFrame, groups: pd.Series, metric: Metric) -> dict[str, Score | None]:
    """Each group's score, as `estimate` gives it."""
    # The groups take the place of the rungs, so that one pass scores all of them.
    known = groups.notna()
    regrouped = trials.assign(rung=groups.astype("category"), rung_order=0, condition=0, split=0)
    regrouped = regrouped[known]
    scores = {score.rung: score for score in summarise(regrouped, [metric])}
    return {group: scores.get(group) for group in groups[known].unique()}
