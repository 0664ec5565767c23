"""What a skill needs to know of an object, beyond its shapes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from rungwise.sim.parts import Box, Lathe, ObjectModel, Region, Shape, Triple

Profile = Sequence[tuple[float, float]]  # radius and height, as shares of the whole
DARK, LIGHT = (0.12, 0.12, 0.14), (0.93, 0.93, 0.9)


@dataclass(frozen=True, kw_only=True)
class Mechanism:
    """An object's part `moving`, whose joint runs from 0 (shut, flat or off) to `travel`."""

    worked_by: Literal["swinging", "sliding", "pushing"]
    travel: float
    handle_m: Triple  # in the moving part's frame
    handle_width_m: float = 0.024


@dataclass(frozen=True, kw_only=True, eq=False)
class ObjectSpec:
    model: ObjectModel
    size_m: Triple  # of its body: half its depth (x), half its width (y), and its height
    affordance: str  # how it serves; an L3 substitute must differ in this
    base_m: Triple = (0, 0, 0)  # the point that is set down on a place
    tip_m: Triple = (0, 0, 0)  # the working end: a blade, a spout, a spoon's bowl
    pouring_rad: float = math.radians(35)  # the least tilt at which it empties
    hook_m: Triple | None = None
    beam_m: Triple | None = None  # where a scanner reads a label
    receives: Literal["inside", "top", "rail"] | None = None  # the name of its region
    mechanism: Mechanism | None = None

    @property
    def region(self) -> Region:
        return self.model.regions[str(self.receives)]


def block(size_m: Triple, colour: Triple, profile: Profile | None = None) -> list[Shape]:
    """It collides as a box, which is cheap and stands still, and may be drawn as a round shape."""
    x, y, height = size_m
    if profile is None:
        return [Box((x, y, height / 2), (0, 0, height / 2), colour)]
    return [Box((x, y, height / 2), (0, 0, height / 2), None), turned(size_m, colour, profile)]


def turned(size_m: Triple, colour: Triple, profile: Profile) -> Lathe:
    points = [(1.08 * size_m[1] * radius, size_m[2] * height) for radius, height in profile]
    return Lathe(points, colour, sides=8, solid=False)


def shaded(colour: Triple, share: float = 0.6) -> Triple:
    red, green, blue = colour
    return share * red, share * green, share * blue
