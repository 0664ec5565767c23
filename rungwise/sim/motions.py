"""Closed-loop motions of one hand. Each is a generator of actions, to be stepped by its caller."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rungwise.remote.robot.actions import METRES_PER_ACTION, RADIANS_PER_ACTION
from rungwise.sim.arm import OPENING_PER_ACTION_M
from rungwise.sim.planning import Planner, backed_off
from rungwise.sim.poses import Floats, Pose, capped, length, turn_between
from rungwise.sim.world import World

Actions = Iterator[Floats]
SHUT = -1.0  # an opening that squeezes whatever is between the fingers
_PROGRESS_M = 0.0007


class Hand:
    gain = 2.2  # the hand then covers about half of what is left in each step
    patience_steps = 6  # after which a move that gets no nearer is given up
    widest_detour_m = 0.16  # of an object that it slides

    def __init__(self, world: World, arm: int = 0) -> None:
        self.world, self.arm = world, world.arms[arm]
        self.planner = Planner(world, arm)
        self.opening_m = self.arm.commanded_opening_m
        self.speed = 1.0  # as a share of the largest action
        self._last_shift = np.zeros(3)

    def toward(self, target: Pose) -> Floats:
        """One step's action. Its speed changes gradually, so that a load does not topple."""
        pose = self.arm.pose
        shift = (target.position - pose.position) * (self.gain / METRES_PER_ACTION)
        # Capping the two apart keeps a long descent from starving its sideways correction.
        shift[:2] = capped(shift[:2], self.speed)
        shift[2] = min(max(shift[2], -self.speed), self.speed)
        self._last_shift += capped(shift - self._last_shift, 0.6 * self.speed**1.5)
        turning = turn_between(pose.rotation, target.rotation) * (self.gain / RADIANS_PER_ACTION)
        closing = (self.arm.commanded_opening_m - self.opening_m) / OPENING_PER_ACTION_M
        grip = min(max(closing, -1), 1)
        return np.concatenate([self._last_shift, capped(turning, 0.5 * self.speed), [grip]])

    def holding(self, load: Pose, goal: Pose, grip: Pose) -> Pose:
        """The hand's pose that brings its load to `goal`. The load may have slipped from `grip`."""
        return goal @ load.inverse() @ self.arm.pose

    def move(self, target: Pose | Callable[[], Pose], within_m: float) -> Actions:
        """Moves the hand until it is there, or has stopped getting nearer."""
        nearest_m, stalled = np.inf, 0
        while stalled < self.patience_steps:
            aim, pose = target() if callable(target) else target, self.arm.pose
            left_m = length(aim.position - pose.position)
            left_m += 0.08 * length(turn_between(pose.rotation, aim.rotation))
            if left_m < within_m:
                return
            gained = left_m < nearest_m - _PROGRESS_M
            nearest_m, stalled = (left_m, 0) if gained else (nearest_m, stalled + 1)
            yield self.toward(aim)

    def fly_over(self, target: Pose, carried: Sequence[str] = ()) -> Actions:
        """Moves up, clear of everything on the way, and across to above `target`."""
        start = self.arm.pose
        height_m = self.planner.cruising_height_m(start.position, target.position, carried)
        if start.position[2] < height_m:
            yield from self.move(start.at_height(height_m), 0.025)
        yield from self.move(target.at_height(height_m), 0.015)

    def reach(self, grip: Callable[[], Pose], opening_m: float) -> Actions:
        self.opening_m = opening_m
        yield from self.fly_over(backed_off(grip()))
        yield from self.move(lambda: backed_off(grip()), 0.008)
        yield from self.move(grip, 0.003)

    def set_opening(self, opening_m: float) -> Actions:
        """Holds still while the fingers move, and for two steps more."""
        self.opening_m, here, waited = opening_m, self.arm.pose, 0
        while waited < 2:
            before_m = self.arm.commanded_opening_m
            yield self.toward(here)
            is_stalled = self.arm.commanded_opening_m < 2 * self.arm.fingers[0] - 0.012
            is_still = abs(self.arm.commanded_opening_m - before_m) < 0.002
            waited += is_still or (is_stalled and opening_m == SHUT)

    def let_go(self, opening_m: float) -> Actions:
        yield from self.set_opening(opening_m)
        self.speed = 1.0
        yield from self.move(backed_off(self.arm.pose), 0.012)
