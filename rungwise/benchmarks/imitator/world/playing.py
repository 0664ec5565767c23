"""Whole episodes: the expert's demonstrations, and the motion that `replay` repeats."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, repeat

import numpy as np

from rungwise.benchmarks.imitator.world.control import STILL
from rungwise.benchmarks.imitator.world.environment import ImitatorEnv, SingleTaskEnv
from rungwise.benchmarks.imitator.world.tasks import Cell
from rungwise.sim.environment import Observation
from rungwise.sim.poses import Floats

IDLE = np.tile(STILL, 2)
_FOLLOW_THROUGH_STEPS = 12
_NOISE_EVERY = 4  # steps
_NOISE_SHARES = np.array([1, 1, 1, 0.25, 0.25, 0.25, 0])  # of position, rotation and gripper


@dataclass(frozen=True)
class Demonstration:
    seed: int
    actions: Floats  # (steps, 14), as they were taken
    labels: Floats  # (steps, 14), as the expert meant them
    metrics: dict[str, float]
    observations: Observation  # stacked; each was seen before the action of its step


def demonstrate(
    cell: Cell, seed: int, noise: float = 0, image_px: int | None = None, stride: int = 1
) -> Demonstration:
    """One attempt, which may fail. Noise on the moving arms shows a learner how to recover."""
    return _demonstrate(ImitatorEnv(cell, image_px=None), seed, noise, image_px, stride)


@cache
def replay_actions(task: str) -> Floats:
    """The expert's motion with everything where L0 declares it. Send `IDLE` after its end."""
    env = SingleTaskEnv(task, is_exact=True)
    actions = list(_demonstrate(env, seed=0).actions)
    # It goes on a little past success, or a stir that is off centre would stop short of a turn.
    for _ in range(_FOLLOW_THROUGH_STEPS):
        actions.append(env.expert())
        env.step(actions[-1])
    return np.array(actions)


def play_back(
    cell: Cell, seed: int, actions: Iterable[Floats], idle_steps: int = 10
) -> dict[str, float]:
    """How an episode ends when it is sent these actions blindly, and then left to settle."""
    env = ImitatorEnv(cell, image_px=None)
    env.reset(seed=seed)
    for action in chain(actions, repeat(IDLE, idle_steps)):
        _, _, is_over, is_out_of_time, metrics = env.step(action)
        if is_over or is_out_of_time:
            break
    return metrics


def _demonstrate(
    env: ImitatorEnv, seed: int, noise: float = 0, image_px: int | None = None, stride: int = 1
) -> Demonstration:
    env.reset(seed=seed)
    actions, labels, seen = [], [], []
    for step, kick in enumerate(_perturbations(noise, seed)):
        if step % stride == 0:
            seen.append(env.observation(image_px))
        labels.append(env.expert())
        is_at_work = (labels[-1].reshape(2, -1) != STILL).any(axis=1, keepdims=True)
        actions.append((labels[-1] + (kick * is_at_work).ravel()).clip(-1, 1))
        _, _, is_over, is_out_of_time, metrics = env.step(actions[-1])
        if is_over or is_out_of_time:
            break
    observations = {key: np.stack([each[key] for each in seen]) for key in seen[0]}
    return Demonstration(seed, np.array(actions), np.array(labels), metrics, observations)


def _perturbations(size: float, seed: int) -> Iterator[Floats]:
    """Noise in single steps. Labels would compensate for lasting noise, and teach overshoot."""
    rng = np.random.default_rng([seed, 1])
    while True:
        yield from repeat(np.zeros_like(_NOISE_SHARES), _NOISE_EVERY - 1)
        yield size * _NOISE_SHARES * rng.standard_normal((2, len(_NOISE_SHARES)))
