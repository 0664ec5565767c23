"""Skills that work with the tip of a held tool. Only what the tip does at its target counts."""

import math

import numpy as np

from rungwise.benchmarks.imitator.world.control import SHUT
from rungwise.benchmarks.imitator.world.skills.base import HoldingSkill
from rungwise.sim.poses import Floats, Z, length, turn

_TOUCHING_M = 0.005


class _ToolSkill(HoldingSkill):
    _last: float | None = None
    _swept = 0.0

    @property
    def _offset_m(self) -> Floats:
        """The tip's offset from the middle of the target's floor or top."""
        return self._tip_m - self.target.floor_m

    def _is_within(self, height_m: float) -> bool:
        return self.target.spans(self._tip_m) and bool(self._offset_m[2] < height_m)

    def _sweep(self, value: float | None) -> float:
        """The net change of an angle or a distance, over the steps in which it is given."""
        if value is not None and self._last is not None:
            self._swept += math.remainder(value - self._last, 2 * math.pi)
        self._last = value
        return abs(self._swept)

    def _is_met_unheld(self) -> bool:
        self._last = None
        return False


class Stir(_ToolSkill):
    """The tip goes once round the vessel's middle, below its rim."""

    sub_goals = ("reach", "grasp", "lift", "bring", "circle")
    _aim_m = 0.014

    @property
    def _highest_m(self) -> float:
        return self.target.spec.region.height_m - 0.005

    def _is_met_held(self) -> bool:
        x, y, _ = self._offset_m
        counts = self._is_within(self._highest_m) and math.hypot(x, y) > 0.008
        return self._sweep(math.atan2(y, x) if counts else None) >= 2 * math.pi

    def _action_while_holding(self) -> Floats:
        offset_m = self._offset_m
        if not self._is_within(self.target.spec.region.height_m - 0.005):
            return self._carry(np.array([0, -0.015, self._aim_m]) - offset_m)
        ahead = math.atan2(offset_m[1], offset_m[0]) + 0.7
        aim_m = np.array([0.026 * math.cos(ahead), 0.026 * math.sin(ahead), self._aim_m])
        return self.controller.shift(aim_m - offset_m, self.subject.grip.rotation, SHUT)


class Grind(Stir):
    """As stirring, but along the vessel's floor."""

    _aim_m = 0.002

    @property
    def _highest_m(self) -> float:
        return 0.008


class Wipe(_ToolSkill):
    """The tool slides 5 cm across the target, on its surface."""

    sub_goals = ("reach", "grasp", "lift", "bring", "stroke")

    def _is_met_held(self) -> bool:
        return self._sweep(self._offset_m[1] if self._is_within(_TOUCHING_M) else None) >= 0.05

    def _action_while_holding(self) -> Floats:
        offset_m = self._offset_m
        if not self._is_within(0.008):
            return self._carry(np.array([0, -0.035, 0]) - offset_m)
        by_m = np.array([0, 0.05, 0.001]) - offset_m
        return self.controller.shift(by_m, self.subject.grip.rotation, SHUT, speed=0.7)


class Cut(_ToolSkill):
    """The blade comes down on the target, and bears on it."""

    sub_goals = ("reach", "grasp", "lift", "bring", "bear down")

    def _is_met_held(self) -> bool:
        touches = self.target.name in self.world.touching(self.subject.name)
        return self._has_lasted(touches and self._is_within(_TOUCHING_M), 2)

    def _action_while_holding(self) -> Floats:
        return self._carry(Z * -0.005 - self._offset_m)


class Dip(_ToolSkill):
    """The tip goes to the bottom of the vessel."""

    sub_goals = ("reach", "grasp", "lift", "bring", "dip")

    def _is_met_held(self) -> bool:
        return self._is_within(0.012)

    def _action_while_holding(self) -> Floats:
        return self._carry(Z * 0.003 - self._offset_m)


class Twist(_ToolSkill):
    """The tool turns by 50 degrees with its tip on the target."""

    sub_goals = ("reach", "grasp", "lift", "bring", "turn")

    def _is_met_held(self) -> bool:
        is_seated = self._is_within(_TOUCHING_M)
        return self._sweep(self.subject.pose.yaw if is_seated else None) >= math.radians(50)

    def _action_while_holding(self) -> Floats:
        by_m = Z * 0.001 - self._offset_m
        if not (self._is_within(0.008) and length(by_m[:2]) < 0.015):
            return self._carry(by_m)
        return self.controller.shift(by_m, turn(Z * -1.3) @ self.subject.grip.rotation, SHUT)
