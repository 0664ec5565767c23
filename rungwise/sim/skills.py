"""Scripted skills, which read the true state and act through the robot's ordinary actions.

    hand = Hand(world)
    for action in pick_and_place(hand, "bowl", lambda: world.pose("plate") @ seat):
        world.step(action)

A skill makes one try. Whoever calls it sees whether that worked, and may call it again.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from rungwise.sim.footprints import gap_m, placement_of
from rungwise.sim.motions import SHUT, Actions, Hand
from rungwise.sim.objects import from_above
from rungwise.sim.panda import FINGERTIP_M
from rungwise.sim.parts import Grip
from rungwise.sim.planning import approach_to, cheapest
from rungwise.sim.poses import Floats, Pose, Z, turn
from rungwise.sim.world import World

_EIGHTH = math.pi / 4
_DROPS_M = (0.001, 0.014)  # from the higher one only where the fingers do not fit lower down
_ROOM_ENOUGH_M = 0.04
_PRESS_M = 0.004  # how far below a surface the hand aims, which is what makes it press


def pick_and_place(hand: Hand, name: str, seat: Callable[[], Pose]) -> Actions:
    """Carries an object, and whatever is on it, to stand at `seat`. It may end up turned."""
    world = hand.world
    carried = [name, *world.loads_of(name)]
    grip, landing = _plan_carrying(hand, carried, seat())
    yield from hand.reach(lambda: world.pose(name) @ grip.pose, grip.opening_m)
    yield from hand.set_opening(SHUT)
    hand.speed = 0.5 if len(carried) > 1 else 1.0

    def hand_at_seat() -> Pose:
        return hand.holding(world.pose(name), seat() @ landing, grip.pose)

    if not world.is_released(name):
        yield from hand.fly_over(hand_at_seat().moved(Z * 0.03), carried)
    if not world.is_released(name):
        yield from hand.move(lambda: hand_at_seat().moved(Z * 0.025), 0.008)
        hand.speed = min(hand.speed, 0.6)
        yield from hand.move(hand_at_seat, 0.003)
    yield from hand.let_go(grip.opening_m)


def operate(hand: Hand, name: str, part: str, value: float) -> Actions:
    """Opens or closes a drawer, or turns a knob, until its joint is at `value`."""
    world, planner, body = hand.world, hand.planner, f"{name}/{part}"
    model = world.objects[name].parts[part]
    motion = np.array(model.axis, float) * value
    end = world.pose(name) @ (
        Pose(motion) if model.joint == "slide" else Pose(rotation=turn(motion))
    )

    def cost_m(grip: Grip) -> float:
        before = planner.cost_m(approach_to(world.pose(body) @ grip.pose), grip.opening_m)
        after = planner.cost_m(approach_to(end @ grip.pose), grip.opening_m, joints={body: value})
        return before + after

    _, grip = cheapest(iter(planner.ways_to_hold(model.grips, world.pose(body))), cost_m)
    yield from hand.reach(lambda: world.pose(body) @ grip.pose, grip.opening_m)
    yield from hand.set_opening(SHUT)
    hand.speed = 0.7
    yield from hand.move(lambda: end @ world.pose(body).inverse() @ hand.arm.pose, 0.002)
    yield from hand.let_go(grip.opening_m)


def push(hand: Hand, name: str, goal: Floats) -> Actions:
    """Presses on a flat object with shut fingers, and slides it round the others to (x, y)."""
    world, planner = hand.world, hand.planner
    top = from_above((0, 0, world.objects[name].top_m + FINGERTIP_M + 0.003), 0, 0)
    rotation = planner.ways_to_hold([top], Pose())[0].pose.rotation

    pressed_m = (world.pose(name) @ top.pose).position[2] - 0.002 - _PRESS_M

    def pressing() -> Pose:
        return Pose(world.pose(name).position + top.pose.position, rotation)

    def sliding_to(point: Floats) -> Pose:
        left = np.append(point - world.pose(name).position[:2], 0)
        return Pose(hand.arm.pose.position + left, rotation).at_height(pressed_m)

    yield from hand.reach(pressing, 0)
    hand.speed = 0.6
    for _ in range(3):
        yield hand.toward(pressing().at_height(pressed_m))
    yield from hand.move(partial(sliding_to, _detour(hand, name, goal)), 0.025)
    yield from hand.move(partial(sliding_to, goal), _PRESS_M + 0.003)
    yield from hand.let_go(0)


def free_spot(world: World, name: str, centre: Floats, half_m: Floats) -> Floats:
    """The (x, y) near the middle of a rectangle on the table where an object has most room."""
    offsets = _grid(9) * half_m * 0.75
    room_m = np.minimum(_room_m(world, name, centre + offsets), _ROOM_ENOUGH_M)
    spot: Floats = centre + offsets[np.argmax(room_m - 0.3 * np.linalg.norm(offsets, axis=1))]
    return spot


def _plan_carrying(hand: Hand, carried: list[str], seat: Pose) -> tuple[Grip, Pose]:
    """A grip, and the object's pose in the seat's frame, that leave the arm room at both ends."""
    world, planner = hand.world, hand.planner
    start = world.pose(carried[0])
    # Turns are by eighths from the seat's own heading, which lets bowls nest.
    unturned = round((seat.inverse() @ start).yaw / _EIGHTH) * _EIGHTH
    turns = [unturned + eighths * _EIGHTH for eighths in (0, 1, -1, 2, -2)]

    def placing_cost_m(grip: Grip, landing: Pose) -> float:
        end = seat @ landing
        moved = {name: end @ start.inverse() @ world.pose(name) for name in carried}
        return planner.cost_m(approach_to(end @ grip.pose), grip.opening_m, carried=moved)

    def plans() -> Iterator[tuple[float, Grip, Pose]]:
        best_m = math.inf
        for grip in planner.ways_to_hold(world.objects[carried[0]].grips, start):
            picking_m = planner.cost_m(approach_to(start @ grip.pose), grip.opening_m)
            if picking_m < min(best_m, 0.001):
                landings = (Pose.at(0, 0, drop_m, yaw) for drop_m in _DROPS_M for yaw in turns)
                placing_m, landing = cheapest(landings, partial(placing_cost_m, grip))
                best_m = min(best_m, picking_m + placing_m)
                yield picking_m + placing_m, grip, landing
            else:
                yield picking_m + 0.05, grip, Pose.at(0, 0, _DROPS_M[0], unturned)

    _, (_, grip, landing) = cheapest(plans(), lambda plan: plan[0])
    return grip, landing


def _detour(hand: Hand, name: str, goal: Floats) -> Floats:
    """The point by way of which a sliding object best keeps clear of the others."""
    world = hand.world
    start = world.pose(name).position[:2]
    points = (start + goal) / 2 + _grid(9) * hand.widest_detour_m
    paths = np.concatenate([np.linspace(start, points, 8)[1:], np.linspace(points, goal, 8)[:-1]])
    room_m = np.minimum(_room_m(world, name, paths), 0.015).mean(axis=0)
    lengths_m = np.linalg.norm(points - start, axis=1) + np.linalg.norm(points - goal, axis=1)
    point: Floats = points[np.argmax(room_m - 0.01 * lengths_m)]
    return point


def _room_m(world: World, name: str, points: Floats) -> Floats:
    """The gap to the nearest other object or open drawer, were this one at each (..., 2) point."""
    footprint, ignored = world.objects[name].footprint, {name, *world.loads_of(name)}
    placements = np.insert(points, 2, world.pose(name).yaw, axis=-1)
    room_m = np.full(points.shape[:-1], np.inf)
    for other, model in world.objects.items():
        drawers = [f"{other}/{key}" for key, part in model.parts.items() if part.joint == "slide"]
        for body in () if other in ignored else (other, *drawers):
            at = placement_of(world.pose(body))
            room_m = np.minimum(room_m, gap_m(footprint, placements, model.footprint, at))
    return room_m


def _grid(count: int) -> Floats:
    steps = np.linspace(-1, 1, count)
    return np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
