"""Writing MuJoCo's XML: elements, shapes and who collides with whom."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element

from rungwise.sim.parts import Box, Capsule, Lathe, Shape

# Collision classes are bits. Arm number n has the bit `FIRST_ARM << n`.
LOOSE, FIXED, FIRST_ARM, EVERYTHING = 1, 2, 4, 0xFF
_UNSEEN_GROUP = 3  # MuJoCo draws groups 0 to 2


def element(tag: str, /, *children: Element, **attributes: Any) -> Element:
    made = Element(tag, {name: _text(value) for name, value in attributes.items()})
    made.extend(children)
    return made


def collides_as(kind: int) -> dict[str, int]:
    """Only loose objects collide with their own class."""
    return {"contype": kind, "conaffinity": EVERYTHING if kind == LOOSE else EVERYTHING & ~kind}


def geoms(shapes: Sequence[Shape], kind: int, friction: float, assets: Element) -> list[Element]:
    """Massless geoms. The meshes that they need are added to `assets`."""
    made = []
    for shape in shapes:
        attributes: dict[str, Any] = {"mass": 0, "friction": friction}
        attributes |= collides_as(kind) if shape.solid else {}
        attributes |= {"rgba": (*shape.colour, 1)} if shape.colour else {"group": _UNSEEN_GROUP}
        if isinstance(shape, Capsule):
            ends = (*shape.start_m, *shape.end_m)
            attributes |= {"type": "capsule", "fromto": ends, "size": shape.radius_m}
        elif isinstance(shape, Box):
            attributes |= {"type": "box", "pos": shape.centre_m, "size": shape.half_m}
            attributes |= {"euler": shape.euler}
        else:
            attributes |= {"type": "mesh", "pos": shape.centre_m, "mesh": f"mesh{len(assets)}"}
            assets.append(_mesh(attributes["mesh"], shape))
        made.append(element("geom", **attributes))
    return made


def _mesh(name: str, lathe: Lathe) -> Element:
    """Half a side's turn puts a flat face, not an edge, on each axis."""
    sides = lathe.sides
    angles = [2 * math.pi * (side + 0.5) / sides for side in range(sides)]
    vertices: list[float] = []
    faces: list[int] = []
    rings: list[list[int]] = []
    for radius, z in lathe.profile_m:
        first = len(vertices) // 3
        rings.append([first + (side if radius else 0) for side in range(sides)])
        for angle in angles if radius else angles[:1]:
            vertices += [radius * math.cos(angle), radius * math.sin(angle), z]
    for low, high in pairwise(rings):
        for side in range(sides):
            a, b, c, d = low[side - 1], low[side], high[side], high[side - 1]
            faces += [
                index for face in ((a, b, c), (a, c, d)) if len({*face}) == 3 for index in face
            ]
    return element("mesh", name=name, vertex=vertices, face=faces, inertia="shell")


def _text(value: Any) -> str:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return str(value)
    return " ".join(map(str, value))
