"""What each oracle does for a model, and the horizon at which its success falls under half."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

import pandas as pd

from rungwise.benchmarks.lumina.metrics import SUCCESS
from rungwise.benchmarks.lumina.oracles import ORACLES, Oracle, pairs_that_isolate
from rungwise.core.metrics import Score
from rungwise.core.statistics import Contrast, contrast, sample_of
from rungwise.core.trials import Stratum

_HALF = 0.5


class OracleEffects:
    """Changes in success on the same tasks, averaged over the settings of the other oracles."""

    def __init__(self, trials: pd.DataFrame, population: Sequence[Stratum] = ()) -> None:
        self._errors = int((trials["status"] == "error").sum())
        # A task with an error under any condition is left out of all, which keeps the pairs whole.
        whole = trials[~trials["item"].isin(trials["item"][trials["status"] == "error"])]
        self._samples = {
            str(name): sample
            for name, rows in whole.groupby("condition")
            if (sample := sample_of(rows, SUCCESS, population))
        }
        self._weights = {o: weights for o in ORACLES if (weights := self._weights_of(o))}
        self.of = {oracle: self._contrast(weights) for oracle, weights in self._weights.items()}

    def lead(self, oracle: Oracle, rival: Oracle) -> Contrast:
        weights = Counter(self._weights[oracle])
        weights.subtract(self._weights[rival])
        return self._contrast(weights)

    def finding(self, label: str) -> str:
        """A sentence naming the missing skill, if one oracle helps significantly more than the
        rest.
        """
        unsure = f"The data cannot tell which oracle helps {label} most"
        if self._errors:
            return f"{unsure} until its errors are retried by another run."
        if not self.of:
            return f"{unsure}: no two of the conditions that were run differ in just one oracle."
        if absent := [oracle.name for oracle in ORACLES if oracle not in self.of]:
            return (
                f"{unsure}: no pair of the conditions that were run isolates {' or '.join(absent)}."
            )
        best, *others = sorted(self.of, key=lambda oracle: -self.of[oracle].effect)
        gain = points(self.of[best])
        if self.of[best].low <= 0:
            return f"{unsure}: the largest effect, {gain} points for {best.name}, may be chance."
        if close := [rival.name for rival in others if self.lead(best, rival).low <= 0]:
            return (
                f"{unsure}: {best.name} helps, by {gain} points, but not clearly more than "
                f"{' or '.join(close)}."
            )
        return (
            f"The skill that {label} lacks most is {best.skill}: that oracle raises its success by "
            f"{gain} points, clearly more than either other one does."
        )

    def _weights_of(self, oracle: Oracle) -> dict[str, float]:
        pairs = [pair for pair in pairs_that_isolate(oracle) if set(pair) <= self._samples.keys()]
        return {
            condition: sign / len(pairs)
            for pair in pairs
            for condition, sign in zip(pair, (-1, 1), strict=True)
        }

    def _contrast(self, weights: Mapping[str, float]) -> Contrast:
        return contrast([(weight, self._samples[name]) for name, weight in weights.items()])


def points(effect: Contrast) -> str:
    return SUCCESS.format_with_interval(effect.effect, effect.low, effect.high, signed=True)


def half_horizon(ladder: Sequence[Score]) -> str:
    """The horizon at which success first falls below 50%, and the same for its two bounds."""
    horizons = [int(score.rung or 0) for score in ladder]
    middle, earliest, latest = (
        _crossing(horizons, [getattr(score, end) or 0 for score in ladder])
        for end in ("score", "low", "high")
    )
    return middle if earliest == latest else f"{middle} ({earliest} to {latest})"


def _crossing(horizons: Sequence[int], rates: Sequence[float]) -> str:
    """Interpolate the crossing in log horizon, without extrapolating beyond the measured rungs."""
    if rates[0] < _HALF:
        return f"<{horizons[0]}"
    for (near, above), (far, below) in pairwise(zip(horizons, rates, strict=True)):
        if below < _HALF:
            return f"{near * math.pow(far / near, (above - _HALF) / (above - below)):.1f}"
    return f">{horizons[-1]}"
