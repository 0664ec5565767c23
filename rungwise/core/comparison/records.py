"""The records that a comparison returns, as `rungwise compare --json` prints them."""

import math
from typing import Any, Literal, Self

from pydantic import BaseModel

from rungwise.core.ladder import rung_phrase
from rungwise.core.metrics import Metric

# `incomplete`: no regression was found, but errors, an unranked result or too few items could hide
# one.
RegressionVerdict = Literal["no_regression", "regression", "incomplete"]
# The overall decision on the candidate. Unlike the verdict it is two-sided, and ignores the margin.
Decision = Literal["better", "worse", "cannot_tell"]


class ComparedResult(BaseModel):
    """The baseline or the candidate in a comparison."""

    model: str
    benchmark: str
    dataset: str
    data_digest: str
    result_id: str
    items: int
    errors: int
    stand_in: str | None
    unranked: str | None = None
    caveat: str | None = None  # why its responses may come from other weights


class Change(BaseModel):
    """One metric in one cell, on the items that both answered. `rung` is None overall."""

    condition: str | None
    split: str | None
    rung: str | None
    metric: str
    items: int
    baseline: float
    candidate: float
    difference: float  # candidate − baseline
    # This row's own 95% interval. An end that nothing limits is None.
    low: float | None
    high: float | None
    # One-sided, for being worse by more than the margin, and adjusted by Holm's method. None for
    # a change that the verdict does not rest on.
    p_worse: float | None
    regressed: bool
    # Whether these items could have shown a regression, had the candidate failed on all of them.
    could_regress: bool = False

    def place(self, rung_name: str) -> str:
        """Such as `level 3` or `unseen, overall`."""
        rung = "overall" if self.rung is None else rung_phrase(rung_name, self.rung)
        return ", ".join(filter(None, (self.condition, self.split, rung)))


class Flip(BaseModel):
    """An item on which the first metric changed. The values are means over its trials."""

    condition: str | None
    split: str | None
    rung: str | None
    item: str
    baseline: float
    candidate: float
    improved: bool


class Gap(BaseModel):
    """Candidate − baseline, overall, with a 95% interval. An end that nothing limits is None."""

    difference: float
    low: float | None
    high: float | None
    decision: Decision

    @classmethod
    def between(cls, difference: float, low: float, high: float, metric: Metric) -> Self:
        side: Decision = "better" if (low > 0) == metric.higher_is_better else "worse"
        return cls(
            difference=difference,
            low=low if math.isfinite(low) else None,
            high=high if math.isfinite(high) else None,
            decision="cannot_tell" if low <= 0 <= high else side,
        )


class SampleSize(BaseModel):
    """A size of experiment, and what both models would use beyond what they have run."""

    items: int
    samples: int  # of each item
    cost_usd: float | None
    output_tokens: float | None


class PowerAnalysis(BaseModel):
    """Designs that would detect a true `gap` with probability `power`. None if none would."""

    gap: float
    power: float
    more_items: SampleSize | None = None
    more_samples: SampleSize | None = None  # of as many items, to speak of items like these
    same_items: SampleSize | None = None  # more samples, to speak of these items alone


class OverallDecision(BaseModel):
    """The decision over all the data sets that two models share."""

    sets: int
    decision: Decision
    mean: Gap | None  # None where the sets' metrics have no common scale, or one has no gap
    summary: str


class Comparison(BaseModel):
    """A candidate compared with a baseline on one data set."""

    baseline: ComparedResult
    candidate: ComparedResult
    rung_name: str
    metrics: list[Metric]  # the verdict and the flips are by the first
    shared_items: int
    margin: float
    changes: list[Change]  # ordered as `Result.scores`
    flips: list[Flip]  # the largest loss first, the largest gain last
    settings: dict[str, tuple[Any, Any]]  # those that differ, as (baseline, candidate)
    verdict: RegressionVerdict
    reason: str  # one sentence
    # The rest is by the first metric, in the first condition and split.
    decision: Decision = "cannot_tell"
    summary: str = ""  # the decision as a sentence
    # Both are None if a result has errors or is unranked.
    other_items: Gap | None = None  # its interval is over other items and other samples
    same_items: Gap | None = None  # over other samples alone, which takes two of each item
    detect: PowerAnalysis | None = None
    across_sets: OverallDecision | None = None  # the same in all the comparisons of `compare_all`

    def metric(self, name: str) -> Metric:
        return next(metric for metric in self.metrics if metric.name == name)
