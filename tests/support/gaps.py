"""Simulated pairs of models with a known gap, to check `compare`'s decision and `--detect`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rungwise.core.comparison.noise import measure_noise
from rungwise.core.comparison.pairing import PairedTrials
from rungwise.core.comparison.power import power_analysis
from support.scored import ACCURACY


@dataclass(frozen=True)
class Models:
    """Each model's chance of passing each item of a population."""

    before: np.ndarray
    after: np.ndarray

    @classmethod
    def made_up(cls, random, gap, items=20_000):
        """Items are mostly easy or hard, and the models disagree on some of them."""
        ease = random.normal(0, 2, items)
        logits = [ease + random.normal(0, 1, items) for _ in range(2)]
        return cls(*(1 / (1 + np.exp(-own)) for own in logits)).with_gap(gap)

    @property
    def gap(self):
        return self.after.mean() - self.before.mean()

    def with_gap(self, gap):
        """The worse model solves a share of what it failed, until the gap is exactly `gap`."""
        before, after, short = self.before, self.after, gap - self.gap
        if short > 0:
            return Models(before, after + (1 - after) * short / (1 - after.mean()))
        return Models(before - (1 - before) * short / (1 - before.mean()), after)

    def draw(self, random, items):
        chosen = random.integers(len(self.before), size=items)
        return Models(self.before[chosen], self.after[chosen])

    def run(self, random, samples):
        frames = (_trials(random, chances, samples) for chances in (self.before, self.after))
        return PairedTrials(*frames, (), "rung")


def _trials(random, chances, samples):
    item = np.repeat(np.arange(len(chances)), samples)
    columns = dict.fromkeys(("condition", "split", "rung", "train_seed"), np.nan)
    return pd.DataFrame(
        {
            "item": item,
            "cluster": item,
            "sample": np.tile(np.arange(samples), len(chances)),
            "status": "ok",
            "metrics.accuracy": (random.random(len(item)) < chances[item]).astype(float),
            **columns,
        }
    )


def rerun_interval_covers(random, models, items, samples):
    suite = models.draw(random, items)
    found = measure_noise(suite.run(random, samples), ACCURACY).on_the_same_items()
    return found.low <= suite.gap <= found.high


def decision(random, models, items, samples):
    paired = models.draw(random, items).run(random, samples)
    return measure_noise(paired, ACCURACY).over_other_items().decision


def advice_shows_the_gap(random, models, items, samples, way):
    """Runs a pilot, asks what would show the true gap, and runs that. None if nothing would."""
    gap, suite = models.gap, models.draw(random, items)
    if way == "same_items":
        suite = suite.with_gap(gap)
    pilot = suite.run(random, samples)
    design = getattr(power_analysis(pilot, measure_noise(pilot, ACCURACY), gap), way)
    if design is None:
        return None
    if way != "same_items":
        return decision(random, models, design.items, design.samples) == "better"
    found = measure_noise(suite.run(random, design.samples), ACCURACY).on_the_same_items()
    return found.decision == "better"
