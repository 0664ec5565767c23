"""Where objects start. Layouts are drawn from the problem's regions until one has room.

A layout has room if nothing overlaps at the start or after any step of the goal, and no drawer
that will open has anything in its way.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rungwise.benchmarks.libero.tasks.problem import PLACING, Atom, Problem, Region
from rungwise.benchmarks.libero.world.scenes import STATES, part_in, region_in
from rungwise.core.errors import RungwiseError
from rungwise.sim.footprints import gap_m
from rungwise.sim.parts import Footprint
from rungwise.sim.poses import Floats, Pose
from rungwise.sim.scene import TABLE_HEIGHT_M
from rungwise.sim.world import World

_AT_ONCE, _ROUNDS = 128, 60
_LEAST_GAP_M = 0.003
_SCATTER_M = 0.006  # of an object on a fixture, which is itself jittered


class NoRoomError(RungwiseError):
    """The problem's regions leave its objects no way to stand apart."""


class Outline(NamedTuple):
    stack: str  # the object on the table that it belongs to
    footprint: Footprint
    placements: Floats  # (layouts, 3)


def arrange(problem: Problem, world: World, jitter_m: float, rng: np.random.Generator) -> None:
    """Each rectangle that something starts in is first widened to `jitter_m` each way."""
    standing = _layout(problem, world, jitter_m, rng)
    for atom in problem.init:
        if atom.predicate not in PLACING:
            part = f"{problem.owner(atom.subject)}/{part_in(problem, atom)}"
            world.set_joint(part, rng.uniform(*STATES[atom.predicate].starts_between))
    supports = _supports(problem)
    for name in sorted(supports, key=lambda name: len(_stack_under(name, problem, supports))):
        if name in standing:
            x, y, yaw = standing[name]
            world.put(name, Pose.at(x, y, TABLE_HEIGHT_M, yaw))
        else:
            scatter_m = _SCATTER_M if problem.region(supports[name]) else 0
            x, y = rng.uniform(-scatter_m, scatter_m, 2)
            seat = seat_on(problem, world, name, supports[name])
            # It faces as objects on the table do, whichever way its support is turned.
            world.put(name, seat @ Pose.at(x, y, 0, -seat.yaw))


def seat_on(problem: Problem, world: World, name: str, target: str) -> Pose:
    """Where an object stands on another, or in a fixture's region."""
    if region := region_in(world, problem, target):
        return world.floor_of(problem.owner(target), region) @ Pose.at(*region.spot_m, 0)
    return world.pose(target) @ world.objects[target].seat_for(world.objects[name])


def _layout(
    problem: Problem, world: World, jitter_m: float, rng: np.random.Generator
) -> dict[str, Floats]:
    """The x, y and yaw of everything that stands on the table."""
    cramped = None
    for _ in range(_ROUNDS):
        supports = _supports(problem)
        start = {
            name: _drawn(region, rng, jitter_m)
            for name, target in supports.items()
            if (region := problem.region(target)) and region.ranges
        }
        opened = [atom for atom in problem.init if atom.predicate == "Open"]
        possible = _apart(list(_outlines(problem, world, supports, start, opened)))
        roomy, standing = possible.copy(), dict(start)
        for atom in problem.steps:
            if atom.predicate == "Open":
                opened.append(atom)
            elif atom.predicate in PLACING:
                supports[atom.subject] = atom.target
                was = standing.pop(atom.subject, None)
                if (region := problem.region(atom.target)) and region.ranges:
                    standing[atom.subject] = _drawn(region, rng, 0, share=0.75)
                    roomy &= True if was is None else _outside(was, region)
            roomy &= _apart(list(_outlines(problem, world, supports, standing, opened)))
        if roomy.any():
            return {name: placements[roomy.argmax()] for name, placements in start.items()}
        if possible.any():
            cramped = {name: placements[possible.argmax()] for name, placements in start.items()}
    if cramped is None:
        raise NoRoomError(
            f"the regions of '{problem.language}' leave objects no room to stand apart."
        )
    return cramped


def _supports(problem: Problem) -> dict[str, str]:
    return {atom.subject: atom.target for atom in problem.init if atom.predicate in PLACING}


def _stack_under(name: str, problem: Problem, supports: Mapping[str, str]) -> list[str]:
    """An object, what it stands on, and so on down to the table."""
    stack = [name]
    while (below := problem.owner(supports[stack[-1]])) in supports and below not in stack:
        stack.append(below)
    return stack


def _drawn(region: Region, rng: np.random.Generator, jitter_m: float, share: float = 1) -> Floats:
    rectangles = [rectangle.widened(jitter_m) for rectangle in region.ranges]
    chosen = rng.choice([(*each.centre, *each.half) for each in rectangles], _AT_ONCE)
    points = chosen[:, :2] + share * chosen[:, 2:] * rng.uniform(-1, 1, (_AT_ONCE, 2))
    low, high = rng.choice(region.yaws or [(0, 0)], _AT_ONCE).T
    return np.column_stack([points, rng.uniform(low, high)])


def _outlines(
    problem: Problem,
    world: World,
    supports: Mapping[str, str],
    standing: Mapping[str, Floats],
    opened: list[Atom],
) -> Iterator[Outline]:
    for name, model in world.objects.items():
        base = _stack_under(name, problem, supports)[-1]
        if base in standing and (base == name or not world.objects[base].is_fixture):
            yield Outline(base, model.footprint, standing[base])
    for cabinet in sorted({problem.owner(atom.subject) for atom in opened}):
        shut = world.objects[cabinet].footprint
        x, y = shut.centre_m
        drawn_out = Footprint(shut.half_m, centre_m=(x, y + STATES["Open"].aim))
        yield Outline(cabinet, drawn_out, standing[cabinet])


def _apart(outlines: list[Outline]) -> NDArray[np.bool_]:
    clear = np.ones(_AT_ONCE, bool)
    for first, second in combinations(outlines, 2):
        if first.stack != second.stack and clear.any():
            left = first.placements[clear], second.placements[clear]
            clear[clear] = gap_m(first.footprint, left[0], second.footprint, left[1]) > _LEAST_GAP_M
    return clear


def _outside(placements: Floats, region: Region) -> NDArray[np.bool_]:
    beyond = [np.abs(placements[:, :2] - each.centre) - each.half for each in region.ranges]
    outside: NDArray[np.bool_] = np.min(np.max(beyond, axis=2), axis=0) > _LEAST_GAP_M
    return outside
