"""Simulated experiments whose true value is known, to count how often an interval covers it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rungwise.core.comparison.changes import paired_changes
from rungwise.core.comparison.pairing import PairedTrials
from rungwise.core.metrics import Metric
from rungwise.core.statistics import contrast, estimate, sample_of
from rungwise.core.trials import Stratum

RATE = Metric(name="y")
AMOUNT = Metric(name="y", bounds=(0, None))
LADDER = np.array([0.9, 0.7, 0.5, 0.3, 0.2, 0.1])
LADDER_ITEMS = np.array([900, 1600, 1300, 500, 300, 200])


@dataclass(frozen=True)
class Experiment:
    truth: float
    interval: Callable[[np.random.Generator], tuple[float | None, float | None]]

    def covers(self, random):
        low, high = self.interval(random)
        return (low is None or low <= self.truth) and (high is None or self.truth <= high)


def table(y, axes=("item",), **columns):
    """Trials from an array with an axis for each of rung, cluster, item, sample or train_seed."""
    index = dict(zip(axes, np.indices(y.shape).reshape(y.ndim, -1), strict=True))
    rung, cluster = index.get("rung", 0), index.get("cluster", 0)
    item = (rung * 1000 + cluster) * 1000 + index.get("item", np.zeros(y.size, int))
    return pd.DataFrame(
        {
            "condition": None,
            "split": None,
            "rung": rung.astype(str) if "rung" in index else None,
            "rung_order": rung,
            "item": item,
            "cluster": index.get("cluster", item),
            "sample": index.get("sample", 0),
            "train_seed": index.get("train_seed", np.nan),
            "status": "ok",
            "metrics.y": y.ravel().astype(float),
            **{name: values.ravel() for name, values in columns.items()},
        }
    )


def score(trials, metric=RATE, population=()):
    found = estimate(trials, metric, population)
    return found.low, found.high


def difference(after, before, metric=RATE):
    found = contrast([(1, sample_of(after, metric)), (-1, sample_of(before, metric))])
    return found.low, found.high


def draw(random, chance, shape=None):
    return random.random(np.shape(chance) if shape is None else shape) < chance


def independent(items, chance):
    return Experiment(chance, lambda random: score(table(draw(random, chance, items))))


def repeated(items, samples, metric=RATE, truth=1 / 3):
    """Most items are nearly always or nearly never solved: chances are Beta(0.5, 1)."""

    def interval(random):
        right = draw(random, random.beta(0.5, 1, (items, 1)), (items, samples))
        return score(table(right, ("item", "sample"), answer=right), metric)

    return Experiment(truth, interval)


def tasks(count, episodes):
    def interval(random):
        won = draw(random, random.beta(3, 2, (count, 1)), (count, episodes))
        return score(table(won, ("cluster", "item")))

    return Experiment(0.6, interval)


def multi_turn(episodes):
    """Episodes of 5 or of 40 turns, and the long ones go worse."""

    def interval(random):
        long = draw(random, 0.5, episodes)
        turns = np.where(long, 40, 5)
        good = random.binomial(turns, random.beta(np.where(long, 7, 9), np.where(long, 3, 1)))
        trials = table(good, **{"metrics.turns": turns})
        return score(trials, Metric(name="y", reducer="ratio", per="turns"))

    return Experiment((40 * 0.7 + 5 * 0.9) / 45, interval)


def seeded(items, seeds, seed_reach):
    def interval(random):
        chance = random.uniform(0.25, 0.75, (items, 1)) + seed_reach * random.uniform(-1, 1, seeds)
        return score(table(draw(random, chance), ("item", "train_seed")))

    return Experiment(0.5, interval)


def study(seeds):
    return Experiment(
        20, lambda random: score(table(random.normal(20, 3, seeds), ("train_seed",)), AMOUNT)
    )


def limited(per_rung):
    population = [Stratum(rung=str(rung), items=items) for rung, items in enumerate(LADDER_ITEMS)]

    def interval(random):
        right = draw(random, LADDER[:, None], (len(LADDER), per_rung))
        return score(table(right, ("rung", "item")), population=population)

    return Experiment(np.average(LADDER, weights=LADDER_ITEMS), interval)


def normal(items):
    return Experiment(10, lambda random: score(table(random.normal(10, 2, items)), AMOUNT))


def lognormal(items, reducer="mean"):
    metric = AMOUNT.model_copy(update={"reducer": reducer})
    truth = np.exp(0.5) if reducer == "mean" else 1
    return Experiment(truth, lambda random: score(table(random.lognormal(0, 1, items)), metric))


def paired_rates(items):
    def interval(random):
        chance = random.beta(0.5, 0.5, items)
        return difference(table(draw(random, 0.8 * chance)), table(draw(random, chance)))

    return Experiment(-0.1, interval)


def paired_amounts(items):
    def interval(random):
        size = random.lognormal(0, 1, items)
        before, after = size + random.gamma(2, 0.2, items), size + random.gamma(3, 0.2, items)
        return difference(table(after), table(before), AMOUNT)

    return Experiment(0.2, interval)


def paired_seeded(items, seeds):
    def interval(random):
        ease = random.uniform(0.3, 0.6, (items, 1))
        before, after = (
            table(
                draw(random, ease + gain + random.uniform(-0.2, 0.2, seeds)), ("item", "train_seed")
            )
            for gain in (0, 0.1)
        )
        return difference(after, before)

    return Experiment(0.1, interval)


EXPERIMENTS = {
    "8 items, rate 50%": independent(8, 0.5),
    "50 items, rate 5%": independent(50, 0.05),
    "500 items, rate 30%": independent(500, 0.3),
    "8 items × 16 samples": repeated(8, 16),
    "50 items × 16 samples": repeated(50, 16),
    # For p ~ Beta(0.5, 1), E[p^k] = 1 / (2k + 1).
    "pass@2, 50 items × 8 samples": repeated(
        50, 8, Metric(name="y", reducer="pass@k", k=2), 2 / 3 - 1 / 5
    ),
    "maj@3, 50 items × 8 samples": repeated(
        50, 8, Metric(name="y", reducer="maj@k", k=3), 3 / 5 - 2 / 7
    ),
    "10 tasks × 20 episodes": tasks(10, 20),
    "ratio over the turns of 40 episodes": multi_turn(40),
    "100 items × 3 seeds that differ": seeded(100, 3, 0.2),
    "100 items × 5 seeds that differ": seeded(100, 5, 0.2),
    "100 items × 3 seeds that are alike": seeded(100, 3, 0),
    "one value from each of 5 seeds": study(5),
    "weighted, 8 items on each of 6 rungs": limited(8),
    "weighted, 50 items on each of 6 rungs": limited(50),
    "normal, 20 items": normal(20),
    "log-normal, 20 items": lognormal(20),
    "log-normal, 200 items": lognormal(200),
    "median of log-normal, 50 items": lognormal(50, "median"),
    "paired rates, 20 items": paired_rates(20),
    "paired rates, 200 items": paired_rates(200),
    "paired amounts, 30 items": paired_amounts(30),
    "paired rates, 100 items × 3 seeds": paired_seeded(100, 3),
}


def alarm(random, per_rung, samples=1, kept=1.0):
    """Whether the regression check fires on a model that keeps a share of its chances."""
    chance = random.beta(2 * LADDER[:, None], 2 * (1 - LADDER[:, None]), (len(LADDER), per_rung))
    before, after = (
        table(
            draw(random, share * chance[..., None], (*chance.shape, samples)),
            ("rung", "item", "sample"),
        )
        for share in (1, kept)
    )
    changes = paired_changes(PairedTrials(before, after, (), "rung"), [RATE])
    return any(change.regressed for change in changes)
