"""The paper's findings as claims: on exploring where there is no task, and else on the task."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

from rungwise.core.claims import Cell, Claim, Difference
from rungwise.core.request import Request
from rungwise.rl.study import beats_random
from rungwise.studies.language_exploration.settings import BONUSES, PLAYGROUND, has_task

_LEARNING = "success_in_training"
_DOES_MORE = {
    "cells": "visits more cells",
    "objects": "picks up more objects",
    _LEARNING: "learns the task sooner",
}
_COMPARISONS = (
    ("sentences", "pixels", "clean", "encoded captions", "clean images"),
    ("sentences", "pixels", "noisy", "encoded captions", "noisy images"),
    ("captions", "scrambled", None, "captions", "scrambled captions"),
)


def claim_metrics(environment: str) -> Sequence[str]:
    """A goal ends the episode, so there an agent that has learned more covers fewer cells."""
    return (_LEARNING,) if has_task(environment) else ("cells", "objects")


def claims() -> Iterator[Claim]:
    for bonus, comparison, metric in product(BONUSES, _COMPARISONS, _DOES_MORE):
        modality, control, condition, described, control_described = comparison
        rival = f"{condition}-{control}" if condition else control
        yield _beats(
            f"{bonus}-{modality}",
            f"{bonus}-{control}",
            condition,
            metric,
            name=f"{bonus}-{modality}-beat-{rival}-{metric.partition('_')[0]}",
            statement=f"With {bonus} novelty over {described}, an agent {_DOES_MORE[metric]} "
            f"than with the same over {control_described}.",
        )
    for bonus in BONUSES:
        yield _beats(
            f"{bonus}-sentences",
            "no-bonus",
            None,
            _LEARNING,
            name=f"{bonus}-sentences-beat-no-bonus-success",
            statement=f"With {bonus} novelty over encoded captions, an agent "
            f"{_DOES_MORE[_LEARNING]} than with the task's reward alone.",
        )


def _beats(
    method: str, control: str, condition: str | None, metric: str, *, name: str, statement: str
) -> Claim:
    higher, lower = (Cell(model=model, condition=condition) for model in (method, control))
    return Claim(
        name=name,
        statement=statement,
        metric=metric,
        test=Difference(higher=higher, lower=lower),
        preconditions=[beats_random(control, condition, metric)],
        concerns=_applies_to(metric),
    )


def _applies_to(metric: str) -> Callable[[Request], bool]:
    return lambda request: metric in claim_metrics(request.settings.get("environment", PLAYGROUND))
