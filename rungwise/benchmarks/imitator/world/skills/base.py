"""The base classes of all skills, and of those that use a held object."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from rungwise.benchmarks.imitator.world.control import SHUT, ArmController
from rungwise.benchmarks.imitator.world.objects import ObjectSpec
from rungwise.sim.parts import Triple
from rungwise.sim.poses import Floats, Pose, length
from rungwise.sim.scene import TABLE_HEIGHT_M
from rungwise.sim.world import World

REACHED_M = 0.04
_LIFTED_M, _HEADROOM_M, _OVER_M = 0.015, 0.03, 0.06


class SceneObject:
    """An object in a running simulation."""

    def __init__(self, world: World, name: str, spec: ObjectSpec) -> None:
        self.world, self.name, self.spec = world, name, spec
        self._start_m = self.pose.position[2]
        self.top_m = float(world.bounds([name])[1][:, 2].max())  # at the start

    @property
    def pose(self) -> Pose:
        return self.world.pose(self.name)

    def point(self, local_m: Triple | Floats) -> Floats:
        pose = self.pose
        return pose.position + pose.rotation @ local_m

    @property
    def grip(self) -> Pose:
        """The hand always approaches at the same angle. Closing the fingers aligns the object."""
        grip = self.spec.model.grips[0].pose
        return Pose(self.point(grip.position), grip.rotation)

    @property
    def width_m(self) -> float:
        return self.spec.model.grips[0].opening_m

    @property
    def is_held(self) -> bool:
        return any(self.world.is_pinched(self.name, arm) for arm in self.world.arms)

    @property
    def is_lifted(self) -> bool:
        return bool(self.pose.position[2] > self._start_m + _LIFTED_M)

    @property
    def floor_m(self) -> Floats:
        """The centre of the surface on which it receives other objects."""
        return self.point(self.spec.region.floor.position)

    def spans(self, point_m: Floats) -> bool:
        """Whether a point is over, under or in its region."""
        x, y, _ = np.abs(point_m - self.floor_m)
        return bool(x < self.spec.region.half_m[0] and y < self.spec.region.half_m[1])


class Skill(ABC):
    """One step of a task, in one episode. Either arm may meet the rule; the expert uses `arm`."""

    sub_goals: ClassVar[tuple[str, ...]]
    lasts: ClassVar[bool] = (
        False  # True for a state that must hold at the end, and False for an event
    )

    def __init__(
        self, arm: int, objects: Sequence[SceneObject], row: Sequence[SceneObject]
    ) -> None:
        """`objects` fill the step's roles, and `row` is all of the task's objects."""
        self.arm, self.subject, self.target = arm, objects[0], objects[-1]
        self.world, self._row = objects[0].world, row
        self.controller = ArmController(self.world, arm)
        self.reached: set[str] = set()
        self.is_done = False

    def watch(self) -> None:
        """Called once after each step."""
        self.is_done = (self.is_done and not self.lasts) or self._is_met()
        if self.is_done:
            self.reached.update(self.sub_goals)

    @property
    def is_settled(self) -> bool:
        return True

    @abstractmethod
    def _is_met(self) -> bool:
        """Also notes the sub-goals that are reached on the way."""

    @abstractmethod
    def actions(self) -> dict[int, Floats]:
        """The expert's action for each arm that it uses."""

    def _note(self, sub_goal: str, is_reached: bool) -> None:
        if is_reached:
            self.reached.add(sub_goal)

    def _is_near(self, point_m: Floats) -> bool:
        return any(length(arm.pose.position - point_m) < REACHED_M for arm in self.world.arms)

    def _ceiling_m(self, carried: SceneObject | None = None) -> float:
        tops = (each.top_m for each in self._row if each is not carried)
        return max(tops, default=TABLE_HEIGHT_M) + _HEADROOM_M


class HoldingSkill(Skill):
    """A skill that picks up its subject, and takes it to its target."""

    sub_goals = ("reach", "grasp", "lift", "bring", "act")
    _streak = 0

    def _is_met(self) -> bool:
        subject = self.subject
        if "reach" not in self.reached:
            self._note("reach", self._is_near(subject.grip.position))
        if not subject.is_held:
            self._streak = 0
            return self._is_met_unheld()
        self.reached.add("grasp")
        self._note("lift", subject.is_lifted)
        if "lift" not in self.reached:
            return False
        self._note("bring", length((self._tip_m - self.target.floor_m)[:2]) < _OVER_M)
        return self._is_met_held()

    def actions(self) -> dict[int, Floats]:
        if self.world.is_pinched(self.subject.name, self.controller.arm):
            return {self.arm: self._action_while_holding()}
        grip = self.subject.grip
        return {self.arm: self.controller.grasp(grip, self.subject.width_m, self._ceiling_m())}

    @property
    def _tip_m(self) -> Floats:
        return self.subject.point(self.subject.spec.tip_m)

    def _is_met_unheld(self) -> bool:
        return False

    def _is_met_held(self) -> bool:
        return False

    @abstractmethod
    def _action_while_holding(self) -> Floats:
        """The expert's action while it holds the subject."""

    def _has_lasted(self, holds: bool, steps: int) -> bool:
        self._streak = self._streak + 1 if holds else 0
        return self._streak >= steps

    def _carry(self, by_m: Floats) -> Floats:
        """The action that carries the subject by `by_m`, over everything in the row."""
        landing_m = self.subject.pose.position[2] + by_m[2]
        headroom_m = max(self._ceiling_m(self.subject) - landing_m, _HEADROOM_M)
        return self.controller.fly(by_m, headroom_m, self.subject.grip.rotation, SHUT)
