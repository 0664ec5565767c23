"""LIBERO's predicates, and the two rules by which an episode succeeds."""

from collections.abc import Iterator

from rungwise.benchmarks.libero.tasks.problem import PLACING, Atom, Problem
from rungwise.benchmarks.libero.world.scenes import STATES, part_in, region_in
from rungwise.sim.poses import length
from rungwise.sim.scene import TABLE_HEIGHT_M
from rungwise.sim.world import World

REST_STEPS = 5
_CENTRED_M = 0.03
_ON_FROM_M, _ON_UP_TO_M, _IN_FROM_M = -0.005, 0.1, -0.01


def holds(atom: Atom, problem: Problem, world: World, *, jitter_m: float = 0) -> bool:
    """`jitter_m` widens the table's rectangles, as they were widened to draw the start."""
    if atom.predicate not in PLACING:
        low, high = STATES[atom.predicate].holds_between
        return low < world.joint(f"{problem.owner(atom.subject)}/{part_in(problem, atom)}") < high
    position, region = world.pose(atom.subject).position, problem.region(atom.target)
    if region is None:
        offset = position - world.pose(atom.target).position
        is_above = offset[2] >= 0 and length(offset[:2]) < _CENTRED_M
        return bool(is_above) and atom.target in world.touching(atom.subject)
    if box := region_in(world, problem, atom.target):
        floor = world.floor_of(region.target, box)
        x, y, z = ((position - floor.position) @ floor.rotation).tolist()
        if abs(x) >= box.half_m[0] or abs(y) >= box.half_m[1]:
            return False
        if atom.predicate == "In":
            return bool(_IN_FROM_M < z < box.height_m)
        return _ON_FROM_M < z < _ON_UP_TO_M and region.target in world.touching(atom.subject)
    # On the table LIBERO asks for no contact, so an object that is still held can pass.
    x, y, z = position.tolist()
    return _ON_FROM_M < z - TABLE_HEIGHT_M < _ON_UP_TO_M and any(
        wide.x_min - 1e-4 < x < wide.x_max + 1e-4 and wide.y_min - 1e-4 < y < wide.y_max + 1e-4
        for wide in (rectangle.widened(jitter_m) for rectangle in region.ranges)
    )


def faults_at_start(
    problem: Problem, world: World, jitter_m: float
) -> Iterator[tuple[str, Atom, str]]:
    """The code, the atom and the cause of each fault in a start state."""
    for atom in problem.init:
        if not holds(atom, problem, world, jitter_m=jitter_m):
            yield "start-differs", atom, f"{atom} does not hold once the scene has settled."
    if all(holds(atom, problem, world) for atom in problem.goal):
        yield "solved-at-start", problem.goal[0], "the goal holds before the robot has moved."


def sub_goals(problem: Problem) -> list[Atom]:
    """The goal's atoms, in the order of the task's steps."""
    return [atom for atom in problem.steps if atom in problem.goal]


class SuccessCheck:
    """`success` is LIBERO's rule: all the goal's atoms hold at some one step.

    `strict_success` also needs the steps done in their order, and the goal to hold for
    `REST_STEPS` running with everything in it let go and at rest. The episode ends there, whatever
    the order was. While some sub-goal has never held, `first_missed` is the place of the first.
    """

    def __init__(self, problem: Problem, world: World) -> None:
        self._problem, self._world = problem, world
        self._order = self._never_held = sub_goals(problem)
        self._done: list[Atom] = []  # as each first held with its subject let go
        self._succeeded, self._steps_at_rest = False, 0

    def watch(self) -> bool:
        problem, world = self._problem, self._world
        holding = [atom for atom in self._order if holds(atom, problem, world)]
        left_alone = [atom for atom in holding if world.is_released(problem.owner(atom.subject))]
        self._done += [atom for atom in left_alone if atom not in self._done]
        self._never_held = [atom for atom in self._never_held if atom not in holding]
        self._succeeded |= holding == self._order
        is_settled = left_alone == self._order and all(
            world.is_at_rest(problem.owner(atom.subject)) for atom in left_alone
        )
        self._steps_at_rest = self._steps_at_rest + 1 if is_settled else 0
        return self._steps_at_rest >= REST_STEPS

    @property
    def metrics(self) -> dict[str, float]:
        is_strict = self._steps_at_rest >= REST_STEPS and self._done == self._order
        metrics = {"success": float(self._succeeded), "strict_success": float(is_strict)}
        if self._never_held:
            metrics["first_missed"] = float(self._order.index(self._never_held[0]))
        return metrics
