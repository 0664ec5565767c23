"""Disturbs the expert, so that its demonstrations show how to recover from errors.

It is jolted, and now and then its empty fingers are shut. What it intended stays the label.
"""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from rungwise.benchmarks.libero.tasks.problem import Problem
from rungwise.benchmarks.libero.world.expert import expert
from rungwise.sim.motions import Actions, Hand
from rungwise.sim.poses import Floats, Pose, length

# Between jolts the labels are a clean recovery. Constant noise would be in every one of them.
_JOLT_EVERY_STEPS = 4
_JOLT_SHARES = np.array([1, 1, 1, 0.25, 0.25, 0.25, 0])  # of position, rotation and gripper
_CLENCH = np.array([0, 0, 0, 0, 0, 0, 2])  # shuts the fingers, whatever was intended
_CLENCH_STEPS, _CLENCH_CHANCE = 5, 0.01  # in each step of a descent
_NEAR_M, _ALIGNED_M, _SLOW_DESCENT = 0.08, 0.025, 0.6


class CarefulHand(Hand):
    """At full speed, the last centimetres before a grasp would be in only one or two frames."""

    def toward(self, target: Pose) -> Floats:
        action, left = super().toward(target), target.position - self.arm.pose.position
        if length(left) < _NEAR_M:
            alignment = max(1 - length(left[:2]) / _ALIGNED_M, 0.25)
            action[2] = max(action[2], -_SLOW_DESCENT * alignment)
        return action

    def move(self, target: Pose | Callable[[], Pose], within_m: float) -> Actions:
        """It waits for fingers that are too far shut, as they are after a grasp that missed."""
        for action in super().move(target, within_m):
            yield action
            while self.opening_m > 0 and self.arm.commanded_opening_m < self.opening_m - 0.006:
                yield self.toward(self.arm.pose)


def disturbed_expert(
    problem: Problem, hand: Hand, seed: int, noise: float
) -> Iterator[tuple[Floats, Floats | float]]:
    """What the expert intends at each step, and the disturbance to add to it."""
    rng = np.random.default_rng([seed, 1])
    world, actions = hand.world, expert(problem, hand.world, hand)
    finger_m, clenched_until = hand.arm.fingers[0], 0
    for step in count(1):
        action, before_m, finger_m = next(actions), finger_m, hand.arm.fingers[0]
        is_reaching = hand.opening_m > 0 and action[2] < -0.3 and not world.touching(hand.arm.name)
        if noise and is_reaching and rng.random() < _CLENCH_CHANCE:
            clenched_until = step + _CLENCH_STEPS
        # A jolt would spoil a grasp or a release under way, and the pressure of a push.
        is_delicate = abs(finger_m - before_m) > 3e-4 or not hand.opening_m
        if step < clenched_until:
            yield action, _CLENCH
        elif is_delicate or step % _JOLT_EVERY_STEPS:
            yield action, 0
        else:
            yield action, noise * rng.uniform(0, 2) * _JOLT_SHARES * rng.standard_normal(7)
