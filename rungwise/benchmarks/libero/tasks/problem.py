"""A LIBERO task as its BDDL file states it. Nothing here knows of a simulator."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

Predicate = Literal["On", "In", "Open", "Close", "Turnon", "Turnoff"]
PLACING: tuple[Predicate, ...] = ("On", "In")
TABLETOP = "LIBERO_Tabletop_Manipulation"


class Atom(NamedTuple):
    predicate: Predicate
    subject: str
    target: str = ""  # only `On` and `In` have one

    def __str__(self) -> str:
        return f"({' '.join(filter(None, self))})"


class Rectangle(NamedTuple):
    x_min: float
    y_min: float
    x_max: float
    y_max: float

    @classmethod
    def around(cls, x: float, y: float, half_x: float, half_y: float) -> "Rectangle":
        return cls(*(round(end, 12) for end in (x - half_x, y - half_y, x + half_x, y + half_y)))

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x_min + self.x_max) / 2, (self.y_min + self.y_max) / 2

    @property
    def half(self) -> tuple[float, float]:
        return (self.x_max - self.x_min) / 2, (self.y_max - self.y_min) / 2

    def widened(self, least_half: float) -> "Rectangle":
        return self.around(*self.centre, *(max(half, least_half) for half in self.half))


@dataclass(frozen=True)
class Region:
    """Rectangles on a table or, if it has none, a box that is built into its target's model."""

    name: str
    target: str
    ranges: tuple[Rectangle, ...] = ()
    yaws: tuple[tuple[float, float], ...] = ()

    @property
    def id(self) -> str:
        """The name by which atoms refer to it."""
        return f"{self.target}_{self.name}"

    def resized(self, area: float = 0.0064) -> "Region":
        """LIBERO-Gen's copy of a small rectangle, large enough to be a goal."""
        (rectangle,) = self.ranges
        half_x, half_y = rectangle.half
        scale = (area / (4 * half_x * half_y)) ** 0.5
        grown = Rectangle.around(*rectangle.centre, scale * half_x, scale * half_y)
        return replace(self, name=f"{self.name}_resized", ranges=(grown,))


@dataclass(frozen=True, kw_only=True)
class Problem:
    arena: str = TABLETOP
    language: str
    regions: tuple[Region, ...]
    fixtures: Mapping[str, str]  # each one's type, by name
    objects: Mapping[str, str]
    of_interest: tuple[str, ...] = ()
    init: tuple[Atom, ...]
    goal: tuple[Atom, ...]  # all must hold; their order is that of the steps
    # Where a file declares each name and states each atom, for messages.
    places: Mapping[str | Atom, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def types(self) -> dict[str, str]:
        return {**self.fixtures, **self.objects}

    @property
    def content(self) -> tuple[frozenset[Atom], tuple[Atom, ...]]:
        """Equal for problems that ask the same from the same start, however they are worded."""
        return frozenset(self.init), self.goal

    def region(self, name: str) -> Region | None:
        return next((region for region in self.regions if region.id == name), None)

    def shifted(self, x_m: float, y_m: float) -> "Problem":
        """The same task with every rectangle on the table moved."""

        def moved(each: Rectangle) -> Rectangle:
            return Rectangle.around(each.centre[0] + x_m, each.centre[1] + y_m, *each.half)

        regions = (replace(each, ranges=tuple(map(moved, each.ranges))) for each in self.regions)
        return replace(self, regions=tuple(regions))

    def owner(self, name: str) -> str:
        """The object or fixture that a name means, or that a region belongs to."""
        region = self.region(name)
        return region.target if region else name

    @property
    def steps(self) -> tuple[Atom, ...]:
        """The goal's atoms in order, with the drawers that they need opened first."""
        steps: list[Atom] = []
        for atom in sorted(self.goal, key=lambda atom: atom.predicate == "Close"):
            opening = Atom("Open", atom.target)
            if atom.predicate == "In" and opening not in (*self.init, *steps):
                steps.append(opening)
            if atom not in steps:
                steps.append(atom)
        return tuple(steps)
