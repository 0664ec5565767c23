"""The table of one episode: which objects are on it, and where each level puts them.

The arms stand at -x and face +x, with arm 0 on their right, at -y. Each task has a row to itself.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from rungwise.benchmarks.imitator.world.catalogue import object_named
from rungwise.benchmarks.imitator.world.control import resting_pose
from rungwise.benchmarks.imitator.world.success import SuccessCheck
from rungwise.benchmarks.imitator.world.tasks import TASKS, Cell, Placement, Task
from rungwise.core.errors import UsageError
from rungwise.sim.poses import Floats, Pose
from rungwise.sim.scene import TABLE_HEIGHT_M, Scene, Viewpoint
from rungwise.sim.world import World

ROWS_M = {"near": -0.11, "far": 0.11}
JITTER_M = 0.01  # at L0, in x and in y
SHIFT_M = (0.04, 0.07)  # from L1 on, in any direction
_BASES = ((-0.48, -0.26, 0), (-0.48, 0.26, 0))
_HALF_PITCH = math.radians(36) / 2
_COS, _SIN = math.cos(_HALF_PITCH) / math.sqrt(2), math.sin(_HALF_PITCH) / math.sqrt(2)
VIEWPOINT = Viewpoint((0.46, 0, TABLE_HEIGHT_M + 0.67), (_COS, _SIN, _SIN, _COS), 47)
_CANDIDATES, _ROUNDS = 256, 200


@dataclass(frozen=True)
class TableLayout:
    """A task for the simulator. An object's name in the world is `Task.role`."""

    cell: Cell
    rival: str | None
    is_exact: bool = False  # everything stands where it is declared

    @cached_property
    def tasks(self) -> list[Task]:
        """The tasks sorted by row, so that the layout does not reveal which one is asked for."""
        names = filter(None, (self.cell.task, self.rival))
        return sorted((TASKS[name] for name in names), key=lambda task: ROWS_M[task.row])

    @cached_property
    def scene(self) -> Scene:
        placed = _placed(self.tasks, self.cell.level, self.cell.novel)
        objects = tuple((name, object_named(placement.name).model) for name, _, placement in placed)
        return Scene(objects, _BASES, VIEWPOINT)

    def arrange(self, world: World, rng: np.random.Generator) -> None:
        placed = list(_placed(self.tasks, self.cell.level, self.cell.novel))
        offsets = np.zeros((len(placed), 2)) if self.is_exact else self._offsets(len(placed), rng)
        for (name, task, placement), (x, y) in zip(placed, offsets, strict=True):
            if placement.y_m is not None:
                world.put(name, Pose.at(ROWS_M[task.row] + x, placement.y_m + y, TABLE_HEIGHT_M))
        for name, task, placement in placed:
            if placement.support:
                support = f"{task.name}.{placement.support}"
                seat = world.objects[support].seat_for(world.objects[name])
                world.put(name, world.pose(support) @ seat)
        for task in self.tasks:
            for lid in (f"{task.name}.{s.roles[0]}" for s in task.steps if s.skill == "close"):
                world.set_joint(f"{lid}/moving", world.objects[lid].parts["moving"].limits[1])
        for number, arm in enumerate(world.arms):
            arm.solve(resting_pose(number))

    def referee(self, world: World) -> SuccessCheck:
        rival = Cell(self.rival, self.cell.level, self.cell.novel) if self.rival else None
        return SuccessCheck(world, self.cell, rival)

    def _offsets(self, count: int, rng: np.random.Generator) -> Floats:
        """Draws offsets. Above L0 they fit every substitute, so L1 to L3 share a layout."""
        is_l0, names = self.cell.level == "L0", tuple(task.name for task in self.tasks)
        variants = [("L0", False)]
        if not is_l0:
            novel = [level for level in ("L2", "L3") if all(level in t.novel for t in self.tasks)]
            variants += [("L2", False), ("L3", False), *((level, True) for level in novel)]
        for _ in range(_ROUNDS):
            if is_l0:
                offsets = rng.uniform(-JITTER_M, JITTER_M, (_CANDIDATES, count, 2))
            else:
                angles = rng.uniform(0, 2 * math.pi, (_CANDIDATES, count))
                lengths = rng.uniform(*SHIFT_M, (_CANDIDATES, count, 1))
                offsets = lengths * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
            for variant in variants:
                offsets = offsets[_are_clear(offsets, *_outlines(names, *variant))]
            if len(offsets):
                chosen: Floats = offsets[0]
                return chosen
        raise UsageError(
            f"The objects of {' and '.join(names)} overlap. Declare them further apart."
        )


def _placed(
    tasks: Sequence[Task], level: str, novel: bool
) -> Iterator[tuple[str, Task, Placement]]:
    for task in tasks:
        for role, placement in task.placements(level, novel).items():
            yield f"{task.name}.{role}", task, placement


@cache
def _outlines(tasks: tuple[str, ...], level: str, novel: bool) -> tuple[list[int], Floats, Floats]:
    """For each object: whose offset it follows, and its footprint's centre and half size."""
    placed = list(_placed([TASKS[name] for name in tasks], level, novel))
    names = [name for name, _, _ in placed]
    carriers, centres, halves = [], [], []
    for name, task, placement in placed:
        carrier = names.index(f"{task.name}.{placement.support}" if placement.support else name)
        room = object_named(placement.name).model.footprint
        carriers.append(carrier)
        centres.append(np.add((ROWS_M[task.row], placed[carrier][2].y_m or 0), room.centre_m))
        halves.append(room.half_m)
    return carriers, np.array(centres), np.array(halves)


def _are_clear(
    offsets: Floats, carriers: list[int], centres: Floats, halves: Floats
) -> NDArray[np.bool_]:
    """For each of the (candidates, objects, 2) offsets, whether no two objects overlap."""
    first, second = np.nonzero(np.less.outer(carriers, carriers))
    at = centres + offsets[:, carriers]
    apart = np.abs(at[:, first] - at[:, second]) > halves[first] + halves[second]
    return np.asarray(apart.any(axis=-1).all(axis=-1))
