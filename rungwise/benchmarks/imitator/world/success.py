"""Checks each step for progress, for success, and for the table's other task being done."""

import numpy as np

from rungwise.benchmarks.imitator.world.catalogue import object_named
from rungwise.benchmarks.imitator.world.skills import BY_NAME, SceneObject, Skill
from rungwise.benchmarks.imitator.world.skills.carrying import Place
from rungwise.benchmarks.imitator.world.tasks import TASKS, Cell
from rungwise.sim.world import World

_SETTLED_STEPS = 3
_SPOT_M = 0.028


class SuccessCheck:
    def __init__(self, world: World, cell: Cell, rival: Cell | None) -> None:
        self.skills = _skills(world, cell)
        self._rivals = _skills(world, rival) if rival else []
        self._steps_needed = _SETTLED_STEPS if any(skill.lasts for skill in self.skills) else 1
        self._streak, self._succeeded, self._did_rival = 0, False, False

    def watch(self) -> bool:
        if not (self._succeeded or self._did_rival):
            _watch(self.skills)
            _watch(self._rivals)
            holds = all(skill.is_done and skill.is_settled for skill in self.skills)
            self._streak = self._streak + 1 if holds else 0
            self._did_rival = any(skill.is_done for skill in self._rivals)
            self._succeeded = self._streak >= self._steps_needed and not self._did_rival
        return self._succeeded or self._did_rival

    @property
    def metrics(self) -> dict[str, float]:
        """While a sub-goal is unreached, `first_missed` is its place among those of all steps."""
        reached = [goal in skill.reached for skill in self.skills for goal in skill.sub_goals]
        return {
            "success": float(self._succeeded),
            "progress": sum(reached) / len(reached),
            "rival": float(self._did_rival),
            **({} if all(reached) else {"first_missed": float(reached.index(False))}),
        }


def sub_goal_names(task: str) -> list[str]:
    """The names of a task's sub-goals, in the order that `first_missed` counts them."""
    steps = TASKS[task].steps
    return [
        f"'{goal}'" + f" in step {number}" * (len(steps) > 1)
        for number, step in enumerate(steps, 1)
        for goal in BY_NAME[step.skill].sub_goals
    ]


def _watch(skills: list[Skill]) -> None:
    """A state may be brought about at any time. An event counts only after the steps before it."""
    for index, skill in enumerate(skills):
        if skill.lasts or all(earlier.is_done for earlier in skills[:index]):
            skill.watch()


def _skills(world: World, cell: Cell) -> list[Skill]:
    task = TASKS[cell.task]
    objects = {
        role: SceneObject(world, f"{task.name}.{role}", object_named(placement.name))
        for role, placement in task.placements(cell.level, cell.novel).items()
    }
    skills = [
        BY_NAME[step.skill](
            step.arm, [objects[role] for role in step.roles], list(objects.values())
        )
        for step in task.steps
    ]
    for target in objects.values():
        sharing = [skill for skill in skills if isinstance(skill, Place) and skill.target is target]
        if len(sharing) > 1:
            for skill, spot_m in zip(
                sharing, np.linspace(_SPOT_M, -_SPOT_M, len(sharing)), strict=True
            ):
                skill.spot_m = float(spot_m)
    return skills
