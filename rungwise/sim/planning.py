"""Chooses how to hold an object, by posing a copy of the world and looking for collisions."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

import mujoco
import numpy as np

from rungwise.sim.mjcf import FIRST_ARM
from rungwise.sim.parts import Grip
from rungwise.sim.poses import Floats, Pose, X, Y, Z, length, turn, turn_between
from rungwise.sim.scene import TABLE_HEIGHT_M
from rungwise.sim.world import World

T = TypeVar("T")
BACK_OFF_M = 0.04  # the last stretch to a grip runs along the fingers
# Turning about the axis of the pinch changes nothing for the fingers, and moves the wrist.
_TILTS = np.radians([0, 18, -18, 33, -33, 48, -48])
_EASIEST_TILT = math.radians(18)  # pointing away from the base, which adds reach
_MOST_AWKWARD = math.radians(125)
_ARM_MARGIN_M, _FINGER_MARGIN_M = 0.008, 0.0015
_HAND_RADIUS_M, _HEADROOM_M = 0.075, 0.035


class Planner:
    def __init__(self, world: World, arm: int) -> None:
        self._world, self._arm = world, world.arms[arm]
        self._ghost = World(world.scene, _with_margins(world.model))
        self._ghost_arm = self._ghost.arms[arm]
        facing = turn(Z * world.scene.arms[arm][2])
        self._easiest = facing @ turn(Y * -_EASIEST_TILT) @ turn(X * math.pi)

    def ways_to_hold(self, grips: Sequence[Grip], body: Pose) -> list[Grip]:
        """Each grip either way round and at each tilt, the most comfortable first."""
        ways = [
            replace(grip, pose=Pose(grip.pose.position, grip.pose.rotation @ variation))
            for grip in grips
            for variation in _variations()
        ]
        costs = [self.awkwardness(body.rotation @ way.pose.rotation) + way.penalty for way in ways]
        # A wider opening forgives more, so it wins unless it is much less comfortable.
        order = sorted(range(len(ways)), key=lambda n: round(costs[n] - 10 * ways[n].opening_m, 2))
        return [ways[n] for n in order if costs[n] < _MOST_AWKWARD] or ways

    def awkwardness(self, rotation: Floats) -> float:
        return length(turn_between(self._easiest, rotation))

    def cost_m(
        self,
        hands: Sequence[Pose],
        opening_m: float,
        *,
        carried: Mapping[str, Pose] | None = None,
        joints: Mapping[str, float] | None = None,
    ) -> float:
        """By how many metres the arm misses these poses or comes too near objects. 0 is clear.

        Objects are first moved to the poses in `carried`, and parts to the values in `joints`.
        """
        ghost, arm, now = self._ghost, self._ghost_arm, self._world.data
        ghost.data.qpos[:] = now.qpos
        ghost.data.mocap_pos[:], ghost.data.mocap_quat[:] = now.mocap_pos, now.mocap_quat
        for name, pose in (carried or {}).items():
            ghost.put(name, pose)
        for part, value in (joints or {}).items():
            ghost.set_joint(part, value)
        arm.fingers[:], total_m = opening_m / 2, 0.0
        for hand in hands:
            if (miss_m := arm.solve(hand)) > 0.003:
                return total_m + 0.02 + miss_m
            mujoco.mj_collision(ghost.model, ghost.data)
            contact = ghost.data.contact
            for (a, b), distance_m in zip(
                contact.geom.tolist(), contact.dist.tolist(), strict=True
            ):
                if arm.name in (ghost.owners[a], ghost.owners[b]):
                    total_m += ghost.model.geom_margin[[a, b]].max() - distance_m
        return total_m

    def cruising_height_m(self, start: Floats, end: Floats, carried: Sequence[str] = ()) -> float:
        """How high the hand must be to pass over everything between two points."""
        world = self._world
        low, high = world.bounds([name for name in world.objects if name not in carried])
        hanging_m, radius_m = 0.01, _HAND_RADIUS_M
        if carried:
            own_low, own_high = world.bounds(list(carried))
            hand = self._arm.pose.position
            hanging_m = hand[2] - own_low[:, 2].min()
            radius_m = max(radius_m, np.abs(np.vstack([own_low, own_high]) - hand)[:, :2].max())
        path = np.linspace(start[:2], end[:2], 24)[:, None]
        outside = np.maximum(np.maximum(low[:, :2] - path, path - high[:, :2]), 0)
        in_the_way = (np.linalg.norm(outside, axis=-1) < radius_m + 0.01).any(axis=0)
        tallest_m = high[in_the_way, 2].max(initial=TABLE_HEIGHT_M + 0.02)
        return float(max(tallest_m + hanging_m + _HEADROOM_M, end[2]))


def backed_off(hand: Pose) -> Pose:
    return hand.moved(-BACK_OFF_M * hand.rotation[:, 2])


def approach_to(hand: Pose) -> list[Pose]:
    """Poses that stand for the way in to a grip, or out of it."""
    return [hand, backed_off(hand), backed_off(hand).moved(Z * 0.06)]


def cheapest(options: Iterator[T], cost_m: Callable[[T], float]) -> tuple[float, T]:
    """The first option that costs nothing, or else the cheapest, with its cost."""
    tried = []
    for option in options:
        tried.append((cost_m(option), option))
        if tried[-1][0] == 0:
            break
    return min(tried, key=lambda pair: pair[0])


@lru_cache(maxsize=1)
def _variations() -> list[Floats]:
    return [turn(Z * flip) @ turn(Y * tilt) for flip in (0, math.pi) for tilt in _TILTS]


@lru_cache(maxsize=16)
def _with_margins(original: mujoco.MjModel) -> mujoco.MjModel:
    """A copy of the model, in which an arm is in contact with whatever it comes near."""
    model = copy.copy(original)
    for geom in np.flatnonzero(model.geom_contype >= FIRST_ARM):
        body = model.geom_bodyid[geom]
        margin_m = _FINGER_MARGIN_M if "/finger" in model.body(body).name else _ARM_MARGIN_M
        model.geom_margin[geom] = model.body_margin[body] = margin_m
    return model
