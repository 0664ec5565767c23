"""Objects that are picked up. Each is a body, and one way to hold it."""

import math
from dataclasses import replace
from typing import Literal

from rungwise.benchmarks.imitator.world.objects import (
    DARK,
    ObjectSpec,
    Profile,
    block,
    shaded,
    turned,
)
from rungwise.sim.objects import from_above
from rungwise.sim.parts import Box, Capsule, Footprint, Grip, ObjectModel, Shape, Triple

Hold = Literal["body", "shaft", "crossbar", "handle", "rim"]
_MASS_KG = 0.05
_HALF_HANDLE_M = 0.012
_OPEN_HAND_M = 0.055  # half the width of open fingers, and some room
_WIDEST_PINCH_M = 0.06


def item(
    size_m: Triple, colour: Triple, profile: Profile | None = None, hold: Hold = "body"
) -> ObjectSpec:
    x, y, height = size_m
    shapes, grip = _hold(size_m, colour, hold)
    shapes += _dish(size_m, colour) if hold == "rim" else block(size_m, colour, profile)
    is_crosswise = abs(grip.pose.rotation[0, 1]) > 0.5
    grip_x, grip_y, grip_z = grip.pose.position
    behind = max(x, _OPEN_HAND_M if is_crosswise else 0.03 - grip_x)
    ahead = max(x, _OPEN_HAND_M if is_crosswise else 0.03)
    model = ObjectModel(
        shapes=shapes,
        footprint=Footprint(
            ((ahead + behind) / 2, max(y, _OPEN_HAND_M - grip_y / 2)),
            centre_m=((ahead - behind) / 2, grip_y / 2),
        ),
        mass_kg=_MASS_KG,
        friction=0.3,
        top_m=max(height, grip_z),
        grips=[grip],
    )
    affordance = f"held by its {hold}" + ", crosswise" * bool(is_crosswise)
    return ObjectSpec(model=model, size_m=size_m, affordance=affordance)


def mug(size_m: Triple, colour: Triple, profile: Profile, hold: Hold = "body") -> ObjectSpec:
    """Its handle is open below, so that it hooks over a rail."""
    x, _, height = size_m
    reach, z = x + 0.048, height - 0.004
    handle = [
        Box((0.024, 0.008, 0.004), (x + 0.024, 0, z), colour),
        Box((0.004, 0.008, 0.014), (reach, 0, z - 0.01), colour),
    ]
    spec = _with(
        item(size_m, colour, profile, hold), handle, Footprint((0.05, 0.055), 0, (0.022, 0))
    )
    return replace(spec, hook_m=(x + 0.022, 0, z - 0.004))


def spouted(size_m: Triple, colour: Triple, profile: Profile, hold: Hold = "body") -> ObjectSpec:
    """It pours from a spout, which points toward the arms."""
    x, _, height = size_m
    tip = (-x - 0.04, 0, height)
    spout = Capsule((-x / 2, 0, 0.4 * height), tip, 0.007, shaded(colour, 0.8), solid=False)
    spec = _with(item(size_m, colour, profile, hold), [spout], Footprint((0.06, 0.055)))
    return replace(spec, tip_m=tip, affordance=f"{spec.affordance}; pours from a spout")


def unspouted(size_m: Triple, colour: Triple, profile: Profile) -> ObjectSpec:
    """It pours over its own lip, and must be tipped further."""
    spec = item(size_m, colour, profile)
    return replace(
        spec,
        tip_m=(-size_m[0] / 2, 0, size_m[2]),
        pouring_rad=math.radians(50),
        affordance=f"{spec.affordance}; pours over its lip",
    )


def hand_scanner(size_m: Triple, colour: Triple) -> ObjectSpec:
    """It reads what is held 17 cm to its left."""
    _, y, height = size_m
    nose = Box((0.014, 0.016, 0.01), (0, y + 0.014, height - 0.01), DARK, solid=False)
    spec = _with(item(size_m, colour), [nose])
    return replace(spec, beam_m=(0, 0.17, height - 0.018), affordance="aimed at a label")


def _hold(size_m: Triple, colour: Triple, hold: Hold) -> tuple[list[Shape], Grip]:
    """The shapes that are there to be held, and the grip, whose opening is their width."""
    x, y, height = size_m
    half = _HALF_HANDLE_M
    match hold:
        case "body":
            at = (0, 0, max(height - 0.018, 0.014))
            if 2 * y > _WIDEST_PINCH_M:
                return [], from_above(at, math.pi / 2, 2 * x)
            return [], from_above(at, 0, 2 * y)
        case "rim":
            return [], from_above((0, -y, height - 0.009), 0, 0.008)
        case "shaft":
            shaft = Box((half, half, 0.035), (0, 0, height + 0.035), colour)
            return [shaft], from_above((0, 0, height + 0.052), 0, 2 * half)
        case "crossbar":
            stem = Box((0.006, 0.006, 0.02), (0, 0, height + 0.02), shaded(colour))
            bar = Box((half, 0.054, half), (0, 0, height + 0.04 + half), colour)
            return [stem, bar], from_above(bar.centre_m, math.pi / 2, 2 * half)
        case "handle":
            z = max(height, 0.062)
            stem = Box((0.005, 0.005, z / 2), (0.005 - x, 0, z / 2), shaded(colour), solid=False)
            bar = Box((0.035, half, 0.01), (-x - 0.03, 0, z), colour)
            return [stem, bar], from_above((-x - 0.038, 0, z), 0, 2 * half)


def _dish(size_m: Triple, colour: Triple) -> list[Shape]:
    x, y, height = size_m
    profile = [(0.7, 0), (1.02, 1), (0.9, 1), (0.65, 0.2), (0, 0.2)]
    return [
        Box((0.7 * x, y, 0.002), (0, 0, 0.002), None),
        *(Box((0.025, 0.004, height / 2), (0, side, height / 2), None) for side in (-y, y)),
        turned(size_m, colour, profile),
    ]


def _with(
    spec: ObjectSpec, shapes: list[Box] | list[Capsule], room: Footprint | None = None
) -> ObjectSpec:
    model = spec.model
    model = replace(model, shapes=[*model.shapes, *shapes], footprint=room or model.footprint)
    return replace(spec, model=model)
