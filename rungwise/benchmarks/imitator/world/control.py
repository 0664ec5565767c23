"""The scripted controller of one arm. It keeps no plan, so it can label any state."""

import math

import numpy as np

from rungwise.remote.robot.actions import METRES_PER_ACTION, RADIANS_PER_ACTION
from rungwise.sim.panda import FINGER_STROKE_M
from rungwise.sim.poses import Floats, Pose, X, Z, capped, length, turn, turn_between
from rungwise.sim.scene import TABLE_HEIGHT_M
from rungwise.sim.world import World

OPEN, SHUT = -1.0, 1.0
STILL = np.array([0, 0, 0, 0, 0, 0, OPEN])
DOWN = turn(X * math.pi)
_GAIN = 2.2  # the hand then covers about half of what is left in each step
_FUNNEL = 3  # the height that is kept for each metre still to go sideways
_FASTEST_TURN = 0.7


def resting_pose(arm: int) -> Pose:
    """The pose over the near row from which the wrist camera sees its half of both rows."""
    return Pose(np.array([-0.09, 0.23 if arm else -0.23, TABLE_HEIGHT_M + 0.19]), DOWN)


class ArmController:
    def __init__(self, world: World, number: int) -> None:
        self.arm, self._rest = world.arms[number], resting_pose(number)

    @property
    def opening_m(self) -> float:
        return float(self.arm.fingers.sum())

    def shift(self, by_m: Floats, rotation: Floats, grip: float, speed: float = 1) -> Floats:
        """The action that moves straight along `by_m`, and slows near the end."""
        action = np.empty(7)
        action[:3] = by_m * (_GAIN / METRES_PER_ACTION)
        # Capping the two apart keeps a long descent from starving its sideways correction.
        action[:2], action[2] = capped(action[:2], speed), min(max(action[2], -speed), speed)
        turning = turn_between(self.arm.pose.rotation, rotation) * (_GAIN / RADIANS_PER_ACTION)
        action[3:6], action[6] = capped(turning, _FASTEST_TURN), grip
        return action

    def fly(self, by_m: Floats, headroom_m: float, rotation: Floats, grip: float) -> Floats:
        """The action that moves up, across at `headroom_m` over the goal, and down to it."""
        unturned = length(turn_between(self.arm.pose.rotation, rotation))
        left_m = length(by_m[:2]) + 0.04 * max(unturned - 0.1, 0)
        rise_m = by_m[2] + min(headroom_m, _FUNNEL * max(left_m - 0.007, 0))
        action = self.shift(np.array([by_m[0], by_m[1], rise_m]), rotation, grip)
        action[:2] *= min(max((0.04 - rise_m) / 0.025, 0), 1)
        return action

    def grasp(self, grip: Pose, width_m: float, ceiling_m: float) -> Floats:
        """The fingers shut as the hand arrives. `ceiling_m` is a height that clears everything."""
        pose = self.arm.pose
        by_m = grip.position - pose.position
        is_shutting = self.arm.commanded_opening_m < 2 * FINGER_STROKE_M - 0.001
        slack = 1.6 if is_shutting else 1
        if length(by_m[:2]) < 0.01 * slack and abs(by_m[2]) < 0.014 * slack:
            return self.shift(by_m, grip.rotation, SHUT)
        if self.opening_m < width_m + 0.008:
            by_m = by_m + Z * 0.03
        return self.fly(by_m, max(ceiling_m - grip.position[2], 0.045), grip.rotation, OPEN)

    def let_go(self, width_m: float) -> Floats:
        """The action that opens the fingers, and rises once they are clear."""
        is_clear = self.opening_m > width_m + 0.004
        return np.array([0, 0, float(is_clear), 0, 0, 0, OPEN])

    def rest(self) -> Floats:
        pose = self.arm.pose
        by_m = self._rest.position - pose.position
        if length(by_m) < 0.015:
            return STILL
        action = self.shift(by_m, self._rest.rotation, OPEN)
        action[:6] *= self.opening_m > 0.06 or by_m[2] < 0.05
        action[[0, 1, 3, 4, 5]] *= min(max((0.11 - by_m[2]) / 0.04, 0), 1)
        return action
