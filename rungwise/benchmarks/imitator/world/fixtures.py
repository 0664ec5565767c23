"""Fixed objects, which receive other objects in, on or over them."""

from dataclasses import replace

from rungwise.benchmarks.imitator.world.objects import (
    DARK,
    ObjectSpec,
    Profile,
    block,
    shaded,
    turned,
)
from rungwise.sim.parts import Box, Footprint, ObjectModel, Region, Shape, Triple
from rungwise.sim.poses import Pose

_WALL_M, _FLOOR_M = 0.003, 0.004
_FRICTION = 0.3


def vessel(size_m: Triple, colour: Triple, is_round: bool = False) -> ObjectSpec:
    """`size_m` is its inside. A round one collides as a square one does."""
    x, y, height = size_m
    z, drawn = height / 2, None if is_round else colour
    shapes: list[Shape] = [
        Box((x, y, _FLOOR_M / 2), (0, 0, _FLOOR_M / 2), drawn and shaded(colour)),
        *(Box((_WALL_M, y, z), (side * (x + _WALL_M), 0, z), drawn) for side in (-1, 1)),
        *(Box((x, _WALL_M, z), (0, side * (y + _WALL_M), z), drawn) for side in (-1, 1)),
    ]
    if is_round:
        shapes.append(turned(size_m, colour, [(0.95, 0), (1.15, 1), (1, 1)]))
        shapes.append(turned(size_m, shaded(colour), [(1, 1), (0.85, 0.1), (0, 0.1)]))
    model = ObjectModel(
        shapes=shapes,
        footprint=Footprint((x + 2 * _WALL_M, y + 2 * _WALL_M)),
        friction=_FRICTION,
        top_m=_FLOOR_M,
        regions={"inside": Region(Pose.at(0, 0, _FLOOR_M), (x, y), height - _FLOOR_M)},
    )
    return ObjectSpec(model=model, size_m=size_m, affordance="contains", receives="inside")


def surface(size_m: Triple, colour: Triple, profile: Profile | None = None) -> ObjectSpec:
    return _bearing(size_m, block(size_m, colour, profile), "bears")


def shelf(size_m: Triple, colour: Triple) -> ObjectSpec:
    """A board on two legs. What goes on it must first be raised past its edge."""
    x, y, height = size_m
    shapes: list[Shape] = [
        Box((x, y, height / 2), (0, 0, height / 2), None),
        Box((x, y, 0.005), (0, 0, height - 0.005), colour, solid=False),
        *(
            Box((x, 0.005, height / 2 - 0.005), (0, at, height / 2), shaded(colour), solid=False)
            for at in (0.006 - y, y - 0.006)
        ),
    ]
    return _bearing(size_m, shapes, "bears aloft")


def rail(size_m: Triple, colour: Triple) -> ObjectSpec:
    """A mug hooks over its top, and leans on its lower bar."""
    x, y, height = size_m
    shapes: list[Shape] = [
        Box((_WALL_M, y, height / 2), (0, 0, height / 2), None),
        Box((x, y, 0.002), (0, 0, 0.002), shaded(colour), solid=False),
        *(Box((0.005, y, 0.008), (0, 0, z), colour, solid=False) for z in (0.045, height - 0.008)),
        *(
            Box((0.007, 0.007, height / 2), (0, at, height / 2), colour, solid=False)
            for at in (-y, y)
        ),
    ]
    model = ObjectModel(
        shapes=shapes,
        footprint=Footprint((0.06, y + 0.007), centre_m=(-0.02, 0)),
        regions={"rail": Region(Pose.at(0, 0, height), (0.03, y))},
    )
    return ObjectSpec(model=model, size_m=size_m, affordance="suspends", receives="rail")


def desk_scanner(size_m: Triple, colour: Triple, beam_m: Triple) -> ObjectSpec:
    x, y, height = size_m
    window = Box((0.7 * x, 0.7 * y, 0.001), (0, 0, height), DARK, solid=False)
    spec = _bearing(size_m, [*block(size_m, colour), window], "reads what is shown to it")
    return replace(spec, beam_m=beam_m)


def _bearing(size_m: Triple, shapes: list[Shape], affordance: str) -> ObjectSpec:
    x, y, height = size_m
    model = ObjectModel(
        shapes=shapes,
        footprint=Footprint((x, y)),
        friction=_FRICTION,
        top_m=height,
        regions={"top": Region(Pose.at(0, 0, height), (x, y))},
    )
    return ObjectSpec(model=model, size_m=size_m, affordance=affordance, receives="top")
