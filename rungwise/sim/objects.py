"""The objects, modelled here from boxes and turned profiles. They are not LIBERO's meshes."""

import math
from collections.abc import Iterator

import numpy as np

from rungwise.sim.parts import Box, Footprint, Grip, Lathe, ObjectModel, Part, Region, Shape, Triple
from rungwise.sim.poses import Pose, X, Z, turn

WHITE, BLACK, STEEL = (0.95, 0.95, 0.93), (0.13, 0.13, 0.15), (0.66, 0.68, 0.72)
RED, BLUE, YELLOW = (0.8, 0.13, 0.1), (0.2, 0.4, 0.85), (0.95, 0.75, 0.2)
DARK_WOOD, WOOD, PINE = (0.33, 0.2, 0.12), (0.5, 0.32, 0.18), (0.62, 0.42, 0.2)
EIGHTHS = [math.pi / 4 * eighth for eighth in range(8)]
DRAWER_KNOB_M = 0.026


def from_above(position_m: Triple, yaw: float, opening_m: float, lean: float = 0) -> Grip:
    """A hand that points down and pinches along y, then leans about x, then turns by `yaw`."""
    rotation = turn(X * (math.pi - lean))
    return Grip(Pose.at(0, 0, 0, yaw) @ Pose(np.array(position_m, float), rotation), opening_m)


def _bowl() -> ObjectModel:
    """Eight flared walls on a base. It is held by a wall, so the hand leans as the wall does."""
    base_m, height_m, flare, half_wall_m = 0.037, 0.046, 0.3, 0.0025

    def radius_at(z: float) -> float:
        return base_m + z * math.tan(flare)

    middle_m, rim_m = radius_at(0.025), radius_at(height_m)
    walls = [
        Box(
            (0.0205, half_wall_m, 0.0215),
            (-middle_m * math.sin(yaw), middle_m * math.cos(yaw), 0.025),
            None,
            euler=(-flare, 0, yaw),
        )
        for yaw in EIGHTHS
    ]
    outside = [(0, 0), (base_m - 0.004, 0), (middle_m + 0.003, 0.02), (rim_m + 0.003, height_m)]
    inside = [(rim_m - 0.002, height_m), (base_m - 0.002, 0.007), (0, 0.007)]
    return ObjectModel(
        shapes=[
            Lathe([(base_m, 0), (base_m, 0.007)], None, sides=8),
            *walls,
            Lathe(outside, BLACK, solid=False),
            Lathe([outside[-1], inside[0]], STEEL, solid=False),
            Lathe(inside, (0.25, 0.25, 0.28), solid=False),
        ],
        footprint=Footprint(radius_m=rim_m + 0.002),
        mass_kg=0.07,
        top_m=0.007,
        nested_m=0.022,
        grips=[
            from_above((0, radius_at(0.036), 0.036), yaw, opening_m, lean=flare)
            for opening_m in (0.04, 0.018)
            for yaw in EIGHTHS
        ],
    )


def _plate() -> ObjectModel:
    return ObjectModel(
        shapes=[
            Lathe([(0.048, 0), (0.06, 0.012)], None),
            Lathe([(0.048, 0), (0.06, 0.013), (0.053, 0.012)], WHITE, solid=False),
            Lathe([(0.053, 0.012), (0.046, 0.011)], RED, solid=False),
            Lathe([(0.046, 0.011), (0, 0.011)], WHITE, solid=False),
        ],
        footprint=Footprint(radius_m=0.06),
        mass_kg=0.12,
        friction=0.15,  # so that it slides under a fingertip, and not the fingertip on it
        top_m=0.012,
    )


def _ramekin() -> ObjectModel:
    """It is drawn hollow and collides as a block: a bowl stands on its rim."""
    profile = [(0.035, 0), (0.039, 0.038), (0.034, 0.038), (0.032, 0.012), (0, 0.012)]
    return ObjectModel(
        shapes=[Lathe(profile, (0.72, 0.75, 0.8))],
        footprint=Footprint(radius_m=0.039),
        mass_kg=0.15,
        top_m=0.038,
    )


def _bottle() -> ObjectModel:
    green = (0.07, 0.27, 0.12)
    return ObjectModel(
        shapes=[
            Lathe([(0.019, 0), (0.019, 0.075), (0.008, 0.098)], green, sides=8),
            Box((0.007, 0.007, 0.022), (0, 0, 0.118), None),
            Lathe([(0.008, 0.098), (0.008, 0.12)], green, sides=8, solid=False),
            Lathe([(0.0085, 0.12), (0.0085, 0.14), (0, 0.14)], RED, sides=8, solid=False),
            Lathe([(0.0195, 0.025), (0.0195, 0.06)], (0.9, 0.85, 0.7), sides=8, solid=False),
        ],
        footprint=Footprint(radius_m=0.02),
        mass_kg=0.06,
        top_m=0.14,
        grips=[from_above((0, 0, 0.122), yaw, 0.05) for yaw in EIGHTHS[:4:2]],
    )


def _carton(half_m: Triple, colour: Triple, label: Triple, mass_kg: float) -> ObjectModel:
    x, y, z = half_m
    return ObjectModel(
        shapes=[
            Box(half_m, (0, 0, z), colour),
            Box((0.6 * x, 0.55 * y, 0.0005), (0, 0, 2 * z), label, solid=False),
        ],
        footprint=Footprint((x, y)),
        mass_kg=mass_kg,
        top_m=2 * z,
        grips=[from_above((0, 0, z + 0.005), 0, min(2 * y + gap, 0.08)) for gap in (0.03, 0.01)],
    )


def _cabinet() -> ObjectModel:
    """LIBERO's size, but set back from its origin so that an open drawer clears the plate."""
    x, y, top_m, face_m = 0.125, 0.094, 0.222, 0.02
    middle_m = face_m + y
    floors = {"top": 0.156, "middle": 0.087, "bottom": 0.017}
    shell = [
        Box((x, y, 0.003), (0, middle_m, top_m - 0.003), DARK_WOOD),
        Box((x, 0.004, 0.108), (0, middle_m + y - 0.004, 0.108), DARK_WOOD),
        *(Box((0.006, y, 0.108), (side, middle_m, 0.108), DARK_WOOD) for side in (-0.119, 0.119)),
    ]
    regions = {
        f"{name}_region": Region(
            Pose.at(0, face_m + 0.084, z), (0.102, 0.076), 0.06, spot_m=(0, -0.015), part=name
        )
        for name, z in floors.items()
    }
    regions["top_side"] = Region(Pose.at(0, middle_m, top_m), (x, y), spot_m=(0, -0.03))
    return ObjectModel(
        shapes=shell,
        footprint=Footprint((x, y + DRAWER_KNOB_M / 2), centre_m=(0, middle_m - DRAWER_KNOB_M / 2)),
        parts={name: _drawer(face_m, z) for name, z in floors.items()},
        regions=regions,
    )


def _drawer(face_m: float, floor_m: float) -> Part:
    z = floor_m + 0.027

    def shapes() -> Iterator[Shape]:
        yield Box((0.11, 0.084, 0.003), (0, face_m + 0.084, floor_m - 0.003), PINE)
        yield Box((0.112, 0.004, 0.032), (0, face_m + 0.004, z), WOOD)
        yield Box((0.11, 0.004, 0.024), (0, face_m + 0.164, z - 0.003), PINE)
        for side in (-0.106, 0.106):
            yield Box((0.004, 0.08, 0.024), (side, face_m + 0.086, z - 0.003), PINE)
        yield Box((0.009, DRAWER_KNOB_M / 2, 0.009), (0, face_m - DRAWER_KNOB_M / 2, z), STEEL)

    # The hand pinches the knob from the sides, and comes in over whatever is on the table.
    pinch = from_above((0, 0, 0), math.pi / 2, 0.05).pose.rotation
    knob = Pose(np.array([0, face_m - 0.019, z]), turn(X * 0.7) @ pinch)
    return Part("slide", (0, 1, 0), (-0.17, 0.01), 1.5, list(shapes()), [Grip(knob, 0.05)])


def _stove() -> ObjectModel:
    """The knob is at the origin, and the burner in front of it."""
    burner_m, top_m = 0.15, 0.024
    knob: list[Shape] = [
        Lathe([(0.028, 0.012), (0.026, 0.022), (0, 0.022)], BLACK, solid=False),
        Box((0.026, 0.007, 0.016), (0, 0, 0.038), BLACK),
        Box((0.011, 0.005, 0.0005), (0.014, 0, 0.054), RED, solid=False),
    ]
    grip = from_above((0, 0, 0.043), 0, 0.05)
    return ObjectModel(
        shapes=[
            Box((0.085, 0.085, top_m / 2), (burner_m, 0, top_m / 2), STEEL),
            Box((0.055, 0.04, 0.006), (0.012, 0, 0.006), STEEL),
            *(
                Lathe([(radius_m, z), (0, z)], colour, (burner_m, 0, top_m), solid=False)
                for radius_m, z, colour in [(0.068, 4e-4, (0.35, 0.3, 0.3)), (0.025, 8e-4, STEEL)]
            ),
        ],
        footprint=Footprint((0.139, 0.085), centre_m=(0.096, 0)),
        parts={"knob": Part("hinge", (0, 0, 1), (-0.02, 2.1), 0.02, knob, [grip])},
        regions={"cook_region": Region(Pose.at(burner_m, 0, top_m), (0.075, 0.075))},
    )


def _rack() -> ObjectModel:
    """A bottle stands on a ledge and leans on a shelf that slopes by 62 degrees."""
    lean = math.radians(62 - 90)
    ledge = Pose(Z * 0.085, turn(X * lean))

    def sloped(half_m: Triple, centre_m: Triple, colour: Triple) -> Box:
        x, y, z = (ledge @ Pose.at(*centre_m)).position
        return Box(half_m, (x, y, z), colour, euler=(lean, 0, 0))

    return ObjectModel(
        shapes=[
            sloped((0.1, 0.028, 0.004), (0, 0, -0.004), PINE),
            sloped((0.1, 0.004, 0.045), (0, 0.026, 0.045), PINE),
            *(sloped((0.004, 0.008, 0.035), (x, 0.014, 0.035), WOOD) for x in (-0.032, 0.032)),
            *(Box((0.005, 0.05, 0.06), (x, 0.025, 0.06), WOOD) for x in (-0.105, 0.105)),
        ],
        footprint=Footprint((0.11, 0.053), centre_m=(0, 0.022)),
        regions={"top_region": Region(ledge, (0.1, 0.028))},
    )


OBJECTS = {
    "bowl": _bowl(),
    "plate": _plate(),
    "ramekin": _ramekin(),
    "bottle": _bottle(),
    "cookie_box": _carton((0.04, 0.03, 0.011), RED, YELLOW, 0.1),
    "cheese_box": _carton((0.028, 0.017, 0.011), BLUE, WHITE, 0.04),
    "cabinet": _cabinet(),
    "stove": _stove(),
    "rack": _rack(),
}
