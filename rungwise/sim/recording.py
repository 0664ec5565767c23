"""Storing simulated episodes. An episode is a seed and actions, which replay exactly."""

import base64
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rungwise.core.stage import Job, S, Step
from rungwise.sim.robot import Robot

_GRID = 1000


def on_grid(actions: NDArray[Any]) -> NDArray[np.float64]:
    """Clips actions and rounds them to thousandths, so that they are stored without loss."""
    steps = np.rint(np.minimum(np.maximum(actions, -1), 1) * _GRID, dtype=float)
    return np.asarray(steps / _GRID)


def packed(actions: NDArray[Any]) -> str:
    return base64.b64encode(np.rint(_GRID * actions).astype("<i2").tobytes()).decode()


def unpacked(text: str, action_size: int) -> NDArray[np.float64]:
    steps = np.frombuffer(base64.b64decode(text), "<i2").reshape(-1, action_size)
    return steps.astype(np.float64) / _GRID


def journalled(
    step: Step[S],
    identity: Mapping[str, Any],
    jobs: Mapping[str, Job],
    work: Callable[[Job], dict[str, Any]],
    label: str,
    episodes_each: int = 1,
) -> dict[str, Any]:
    """Each job's outcome by its key. Only what no earlier run has finished is worked on."""
    shared_out = partial(step.resources.get(Robot).map, work, episodes_each=episodes_each)
    return step.attempts(identity, jobs, shared_out, label)
