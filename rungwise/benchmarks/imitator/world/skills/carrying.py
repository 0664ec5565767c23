"""Skills that take an object somewhere: to leave it there, to empty it, or to show its label."""

import math
from collections.abc import Sequence

import numpy as np

from rungwise.benchmarks.imitator.world.control import SHUT, ArmController
from rungwise.benchmarks.imitator.world.skills.base import HoldingSkill, SceneObject, Skill
from rungwise.sim.poses import Floats, Y, length, turn
from rungwise.sim.scene import TABLE_HEIGHT_M
from rungwise.sim.world import TABLE

_UPRIGHT = math.cos(math.radians(25))
_POURING_STEPS = _SCANNING_STEPS = 4
_HIGHEST_DROP_M, _HIGHEST_POUR_M, _BEAM_RADIUS_M = 0.03, 0.12, 0.03


class Place(HoldingSkill):
    """The object was lifted, and now rests in, on or over its target with no arm touching it.

    On a surface it must stand upright, and have been set down and not dropped.
    """

    sub_goals = ("reach", "grasp", "lift", "bring", "release")
    lasts = True
    spot_m = 0.0  # along x, for one of several objects that share a target
    _drop_m = 0.0

    @property
    def is_settled(self) -> bool:
        return length(self.world.data.joint(self.subject.name).qvel[:3]) < 0.03

    @property
    def _tip_m(self) -> Floats:
        spec = self.subject.spec
        hangs = self.target.spec.receives == "rail"
        return self.subject.point(spec.hook_m if hangs and spec.hook_m else spec.base_m)

    def _is_met_held(self) -> bool:
        self._drop_m = self._tip_m[2] - self.target.floor_m[2]
        return False

    def _is_met_unheld(self) -> bool:
        if "lift" not in self.reached or not self._is_in_place():
            return False
        touching = self.world.touching(self.subject.name)
        is_borne = bool(touching) and TABLE not in touching
        is_upright = self.subject.pose.rotation[2, 2] > _UPRIGHT
        is_sound = (
            is_upright and self._drop_m < _HIGHEST_DROP_M
        ) or self.target.spec.receives != "top"
        return is_borne and is_sound and self.world.is_released(self.subject.name)

    def _is_in_place(self) -> bool:
        point_m = self._tip_m
        return self.target.spans(point_m) and abs(point_m[2] - self.target.floor_m[2]) < 0.03

    def actions(self) -> dict[int, Floats]:
        if self._is_in_place() and not self.subject.is_held:
            return {self.arm: self.controller.let_go(self.subject.width_m)}
        return super().actions()

    def _action_while_holding(self) -> Floats:
        by_m = self.target.floor_m + np.array([self.spot_m, 0, 0.003]) - self._tip_m
        action = self._carry(by_m)
        if length(by_m[:2]) < 0.018 and by_m[2] > -0.014:
            action[6] = -SHUT
        return action


class Pour(HoldingSkill):
    """The lip or spout stays over the target's mouth, tipped far enough to empty."""

    sub_goals = ("reach", "grasp", "lift", "bring", "tilt")

    def _is_met_held(self) -> bool:
        tip_m, spec, rotation = self._tip_m, self.subject.spec, self.subject.pose.rotation
        is_over = self.target.spans(tip_m) and 0 < tip_m[2] - self.target.top_m < _HIGHEST_POUR_M
        # The subject's x axis rises as its spout dips.
        is_tipped = rotation[2, 0] > math.sin(spec.pouring_rad)
        return self._has_lasted(is_over and is_tipped, _POURING_STEPS)

    def _action_while_holding(self) -> Floats:
        subject, tip_m = self.subject, self._tip_m
        by_m = self.target.floor_m - tip_m
        lowest_m = min(subject.point((-subject.spec.size_m[0], 0, 0))[2], tip_m[2])
        by_m[2] = self._ceiling_m(subject) - lowest_m
        nearness = min(max((0.11 - length(by_m[:2])) / 0.06, 0), 1)
        tilt = turn(Y * -nearness * (subject.spec.pouring_rad + 0.15))
        action = self.controller.shift(by_m, tilt @ subject.grip.rotation, SHUT)
        action[:2] *= min(max((0.05 - by_m[2]) / 0.03, 0), 1)
        return action


class Scan(Skill):
    """The subject is held up in the scanner's beam. The other arm holds a scanner that is loose."""

    sub_goals = ("reach", "grasp", "lift", "ready the scanner", "scan")

    def __init__(
        self, arm: int, objects: Sequence[SceneObject], row: Sequence[SceneObject]
    ) -> None:
        super().__init__(arm, objects, row)
        self._streak, self._beam_m = 0, np.array(self.target.spec.beam_m)
        self._is_handheld = not self.target.spec.model.is_fixture
        self._other = ArmController(self.world, 1 - arm)
        row_m = math.copysign(0.08, self.target.pose.position[0])
        self._meeting_m = np.array([row_m, self._beam_m[1] / 2, TABLE_HEIGHT_M + 0.11])

    def _is_met(self) -> bool:
        label_m, scanner = self.subject.grip.position, self.target
        self._note("reach", self._is_near(label_m))
        is_held = self.subject.is_held
        is_up = is_held and self.subject.is_lifted
        self._note("grasp", is_held)
        self._note("lift", is_up)
        is_ready = (scanner.is_held and scanner.is_lifted) if self._is_handheld else is_up
        self._note("ready the scanner", is_ready)
        reads = (
            is_up and is_ready and length(scanner.point(self._beam_m) - label_m) < _BEAM_RADIUS_M
        )
        self._streak = self._streak + 1 if reads else 0
        return self._streak >= _SCANNING_STEPS

    def actions(self) -> dict[int, Floats]:
        subject, scanner = self.subject, self.target
        beam_m = scanner.point(self._beam_m)
        if not self._is_handheld:
            return {self.arm: self._raise(self.controller, subject, beam_m - subject.grip.position)}
        return {
            self.arm: self._raise(
                self.controller, subject, self._meeting_m - subject.grip.position
            ),
            1 - self.arm: self._raise(self._other, scanner, self._meeting_m - beam_m),
        }

    def _raise(self, controller: ArmController, held: SceneObject, by_m: Floats) -> Floats:
        if self.world.is_pinched(held.name, controller.arm):
            return controller.fly(by_m, 0, held.grip.rotation, SHUT)
        return controller.grasp(held.grip, held.width_m, self._ceiling_m())
