"""Skills that move an object's lid, flap or button, by swinging, sliding or pushing it."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from rungwise.benchmarks.imitator.world.control import DOWN, SHUT
from rungwise.benchmarks.imitator.world.skills.base import SceneObject, Skill
from rungwise.core.errors import UsageError
from rungwise.sim.poses import Floats, Pose, Z, turn
from rungwise.sim.scene import TABLE_HEIGHT_M

_DONE_SHARE = 0.85  # of the part's travel
_LEAD_RAD = 0.25
# Past upright a flap falls by its own weight. The hand lets go once it leans by the second angle.
_FALLING_RAD, _LETTING_GO_RAD = 0.25, 0.5


class _ArticulatedSkill(Skill):
    sub_goals = ("reach", "move", "finish")
    lasts = True
    _direction: ClassVar[int] = 1

    def __init__(
        self, arm: int, objects: Sequence[SceneObject], row: Sequence[SceneObject]
    ) -> None:
        super().__init__(arm, objects, row)
        name, spec = self.subject.name, self.subject.spec
        if spec.mechanism is None:
            raise UsageError(f"{name} has no moving part to {type(self).__name__.lower()}.")
        self._mechanism, self._part = spec.mechanism, spec.model.parts["moving"]
        self._moving = f"{name}/moving"
        self._handle = f"{name}/handle" if "handle" in spec.model.parts else self._moving

    @property
    def _share(self) -> float:
        share = self.world.joint(self._moving) / self._mechanism.travel
        return share if self._direction > 0 else 1 - share

    @property
    def _handle_m(self) -> Floats:
        return (self.world.pose(self._moving) @ Pose.at(*self._mechanism.handle_m)).position

    def _is_met(self) -> bool:
        if "reach" not in self.reached:
            self._note("reach", self._is_near(self._handle_m))
        self._note("move", self._share > 0.3)
        return self._share > _DONE_SHARE and not (self.lasts and self._is_gripped())

    def _is_gripped(self) -> bool:
        return any(self.world.is_pinched(self._handle, arm) for arm in self.world.arms)

    def actions(self) -> dict[int, Floats]:
        if self._mechanism.worked_by == "pushing":
            return {self.arm: self._push()}
        is_gripped, width_m = self._is_gripped(), self._mechanism.handle_width_m
        if self._mechanism.worked_by == "swinging":
            leaning = self._direction * (self.world.joint(self._moving) - np.pi / 2)
            is_there = leaning > (_LETTING_GO_RAD if is_gripped else _FALLING_RAD)
        else:
            is_there = self._share > (0.94 if is_gripped else _DONE_SHARE)
        if is_there:
            return {self.arm: self.controller.let_go(width_m)}
        if is_gripped:
            return {self.arm: self.controller.shift(self._onward_m(), DOWN, SHUT, speed=0.8)}
        return {
            self.arm: self.controller.grasp(Pose(self._handle_m, DOWN), width_m, self._ceiling_m())
        }

    def _onward_m(self) -> Floats:
        axis, pose = np.array(self._part.axis) * self._direction, self.subject.pose
        if self._part.joint == "slide":
            return np.asarray(axis * (1.1 - self._share) * self._mechanism.travel)
        # A towel that has been lifted is aimed back at the table.
        lying = Pose.at(pose.position[0], pose.position[1], TABLE_HEIGHT_M, pose.yaw)
        handle_m = self._handle_m
        spoke_m = handle_m - self.subject.point(self._part.pivot_m)
        hinge_m = (lying @ Pose.at(*self._part.pivot_m)).position
        ahead = turn(lying.rotation @ axis * _LEAD_RAD)
        onward_m: Floats = hinge_m + ahead @ spoke_m / np.cos(_LEAD_RAD) ** 0.5 - handle_m
        return onward_m

    def _push(self) -> Floats:
        by_m = self._handle_m - Z * 0.004 - self.controller.arm.pose.position
        return self.controller.fly(by_m, 0.06, DOWN, SHUT)


class Open(_ArticulatedSkill):
    """The lid is all but fully open, and has been let go."""


class Fold(_ArticulatedSkill):
    """One half lies on the other, and has been let go."""


class Close(_ArticulatedSkill):
    """The lid is all but shut, and has been let go."""

    _direction = -1


class Press(_ArticulatedSkill):
    """The button or switch has gone all but the whole way."""

    lasts = False
