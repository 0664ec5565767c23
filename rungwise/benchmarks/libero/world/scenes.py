"""From a problem's names to the simulator's objects, regions and joints."""

from collections.abc import Iterator
from typing import NamedTuple

from rungwise.benchmarks.libero.tasks.problem import PLACING, Atom, Predicate, Problem
from rungwise.sim.objects import OBJECTS
from rungwise.sim.parts import ObjectModel, Region
from rungwise.sim.scene import TABLE_HALF_M, Scene
from rungwise.sim.world import TABLE, World

TABLE_TYPE = "table"
MAX_THINGS, MAX_GOAL_ATOMS = 20, 8
MODELS = {
    "akita_black_bowl": OBJECTS["bowl"],
    "plate": OBJECTS["plate"],
    "glazed_rim_porcelain_ramekin": OBJECTS["ramekin"],
    "wine_bottle": OBJECTS["bottle"],
    "cookies": OBJECTS["cookie_box"],
    "cream_cheese": OBJECTS["cheese_box"],
    "wooden_cabinet": OBJECTS["cabinet"],
    "flat_stove": OBJECTS["stove"],
    "wine_rack": OBJECTS["rack"],
}


class JointState(NamedTuple):
    joint: str
    holds_between: tuple[float, float]  # LIBERO's thresholds
    starts_between: tuple[float, float]
    aim: float  # where the expert takes it


STATES: dict[Predicate, JointState] = {
    "Open": JointState("slide", (-1, -0.14), (-0.16, -0.141), -0.156),
    "Close": JointState("slide", (0, 1), (0.001, 0.005), 0.006),
    "Turnon": JointState("hinge", (0.5, 9), (0.51, 2.1), 0.8),
    "Turnoff": JointState("hinge", (-1, 0), (-0.005, -0.001), -0.05),
}


def scene_of(problem: Problem) -> Scene:
    named = sorted(problem.types.items())
    return Scene(tuple((name, MODELS[kind]) for name, kind in named if kind != TABLE_TYPE))


def model_of(problem: Problem, name: str) -> ObjectModel | None:
    """The model of an object, or of a region's owner. The table has none."""
    return MODELS.get(problem.types[problem.owner(name)])


def built_in(problem: Problem, name: str) -> Region | None:
    """The box in a model that a region's name means."""
    region, model = problem.region(name), model_of(problem, name)
    return model.regions.get(region.name) if region and model and not region.ranges else None


def region_in(world: World, problem: Problem, name: str) -> Region | None:
    """As `built_in`, in that world's own models, which may be the official scene's."""
    region = problem.region(name)
    return (
        world.objects[region.target].regions[region.name]
        if built_in(problem, name) and region
        else None
    )


def part_in(problem: Problem, atom: Atom) -> str | None:
    """The drawer or knob that an atom such as `Open` speaks of."""
    model, region = model_of(problem, atom.subject), built_in(problem, atom.subject)
    parts = model.parts if model else {}
    meant = [name for name in parts if not region or name == region.part]
    fitting = [name for name in meant if parts[name].joint == STATES[atom.predicate].joint]
    return fitting[0] if len(fitting) == 1 else None


def unsupported_parts(problem: Problem) -> Iterator[tuple[str | Atom, str]]:
    """What keeps a valid problem from being simulated here: the name or atom, and why."""
    unknown = {n: kind for n, kind in problem.types.items() if kind not in (*MODELS, TABLE_TYPE)}
    for name, kind in unknown.items():
        yield name, f"there is no model of '{kind}' here."
    if unknown:
        return
    for name in list(problem.types)[MAX_THINGS:][:1]:
        yield name, f"a scene may hold {MAX_THINGS} objects and fixtures at most."
    for atom in problem.goal[MAX_GOAL_ATOMS:][:1]:
        yield atom, f"a goal may have {MAX_GOAL_ATOMS} atoms at most."
    for name in sorted(problem.types.keys() & {TABLE, "robot0"}):
        yield name, f"the simulator uses the name '{name}' itself. Choose another."
    placed = {atom.subject for atom in problem.init if atom.predicate in PLACING}
    for name, kind in problem.types.items():
        if kind != TABLE_TYPE and name not in placed:
            yield name, f"(:init …) does not say where '{name}' stands."
    for atom in (*problem.init, *problem.goal):
        if cause := _why_not(problem, atom):
            yield atom, cause


def _why_not(problem: Problem, atom: Atom) -> str | None:
    if atom.predicate not in PLACING:
        return None if part_in(problem, atom) else f"{atom} names no single drawer or knob."
    model, region = model_of(problem, atom.subject), problem.region(atom.target)
    support = model_of(problem, atom.target)
    if model is None or (model.is_fixture and (support or atom in problem.goal)):
        return f"'{atom.subject}' is fixed to the table, and cannot be put there."
    if region and region.ranges and not support:
        ends = (zip(rectangle, TABLE_HALF_M * 2, strict=True) for rectangle in region.ranges)
        if any(abs(end) > edge for pairs in ends for end, edge in pairs):
            return f"'{region.id}' reaches past the table, which is 1 m by 1.2 m."
    elif not built_in(problem, atom.target) and (region or not support or support.is_fixture):
        return f"the model of '{problem.owner(atom.target)}' has no such place as '{atom.target}'."
    box = built_in(problem, atom.target)
    if atom.predicate == "In" and not (box and box.part):
        return f"'{atom.target}' is no drawer. LIBERO writes 'in the bowl' as On."
    return None
