"""What an object's model is made of: shapes, moving parts, regions and ways to hold it.

An object's origin is on the surface that it stands on, and its front faces -y.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from rungwise.sim.poses import Pose

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Box:
    half_m: Triple
    centre_m: Triple
    colour: Triple | None  # None is not drawn
    euler: Triple = (0, 0, 0)  # about the fixed x, y and z axes in turn
    solid: bool = True


@dataclass(frozen=True)
class Lathe:
    """A profile of (radius, height) turned about z. It collides as its convex hull."""

    profile_m: Sequence[tuple[float, float]]  # from the bottom, up the outside, to the inside
    colour: Triple | None
    centre_m: Triple = (0, 0, 0)
    sides: int = 12
    solid: bool = True


@dataclass(frozen=True)
class Capsule:
    start_m: Triple
    end_m: Triple
    radius_m: float
    colour: Triple | None
    solid: bool = True


Shape = Box | Lathe | Capsule


@dataclass(frozen=True)
class Grip:
    """Where the fingertips go. The hand points along the pose's z, and pinches along its y."""

    pose: Pose
    opening_m: float
    penalty: float = 0  # for a second choice: it counts as that many radians more awkward


@dataclass(frozen=True)
class Part:
    """A drawer, a knob, a lid or a button. Its shapes and grips are given from its pivot."""

    joint: Literal["slide", "hinge"]
    axis: Triple
    limits: tuple[float, float]
    resistance: float  # dry friction, in N or N m
    shapes: Sequence[Shape]
    grips: Sequence[Grip]
    mass_kg: float = 0.2
    pivot_m: Triple = (0, 0, 0)
    centre_of_mass_m: Triple = (0, 0, 0.008)
    spring: float = 0  # toward 0, in N/m or N m/rad
    carrier: str | None = None  # an earlier part, if it is mounted on one


@dataclass(frozen=True)
class Region:
    """A rectangle on which objects can stand, and the space above it."""

    floor: Pose
    half_m: tuple[float, float]
    height_m: float = 0.1
    spot_m: tuple[float, float] = (0, 0)  # where in it objects are put
    part: str | None = None  # that it moves with


@dataclass(frozen=True)
class Footprint:
    """A rectangle grown by a radius, seen from above. A disc has no rectangle."""

    half_m: tuple[float, float] = (0, 0)
    radius_m: float = 0
    centre_m: tuple[float, float] = (0, 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class ObjectModel:
    shapes: Sequence[Shape]
    footprint: Footprint
    mass_kg: float | None = None  # None is a fixture, which stays where it is put
    friction: float = 0.6  # of two objects in contact, the higher counts
    top_m: float = 0  # the height at which another object stands on or in it
    nested_m: float | None = None  # the same for another of its own kind, if that differs
    grips: Sequence[Grip] = ()
    parts: Mapping[str, Part] = field(default_factory=dict)
    regions: Mapping[str, Region] = field(default_factory=dict)

    @property
    def is_fixture(self) -> bool:
        return self.mass_kg is None

    def seat_for(self, load: "ObjectModel") -> Pose:
        """Where `load` rests on this object, in this object's frame."""
        return Pose.at(0, 0, self.nested_m if load is self and self.nested_m else self.top_m)
