"""Turns rollouts into trials, for both the rebuilt and the official scene."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from rungwise.benchmarks.imitator import world
from rungwise.benchmarks.imitator.declarations import HELD_OUT_SUBSTITUTE
from rungwise.benchmarks.imitator.protocol import Attempt
from rungwise.core.trials import Stratum, Trial
from rungwise.robots.records import Rollout


def attempt_of(rollout: Rollout) -> Attempt:
    task, level = rollout.task.split("/")
    cell = world.Cell(task, level, rollout.condition == HELD_OUT_SUBSTITUTE)
    return Attempt(cell, rollout.sample, rollout.condition)


def trial_of(rollout: Rollout, **details: Any) -> Trial:
    """An item is a task at a level. `details` are further arguments of `Rollout.trial`."""
    cell = attempt_of(rollout).cell
    return rollout.trial(
        item=rollout.task,
        rung=cell.level,
        rung_order=world.LEVELS.index(cell.level),
        split="seen" if cell.task in world.SEEN else "unseen",
        factors={"task": cell.task},
        **details,
    )


def population_of(splits: Mapping[str, Sequence[str]], *, has_substitutes: bool) -> list[Stratum]:
    """Held-out substitutes have strata of their own, since they exist only at L2 and L3."""
    whole = Counter(
        (split, condition, cell.level)
        for split, names in splits.items()
        for condition in ((None, HELD_OUT_SUBSTITUTE) if has_substitutes else (None,))
        for cell in world.cells(names, novel=bool(condition))
    )
    return [
        Stratum(split=s, condition=c, rung=level, items=n) for (s, c, level), n in whole.items()
    ]
