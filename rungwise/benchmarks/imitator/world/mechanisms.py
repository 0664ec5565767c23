"""Objects with a moving part: lids, a towel of two hinged plates, buttons and switches."""

import math
from dataclasses import replace

from rungwise.benchmarks.imitator.world.fixtures import surface, vessel
from rungwise.benchmarks.imitator.world.items import item
from rungwise.benchmarks.imitator.world.objects import DARK, LIGHT, Mechanism, ObjectSpec, shaded
from rungwise.sim.parts import Box, Footprint, Part, Shape, Triple

_KNOB_M = (0.012, 0.012, 0.012)
_RED = (0.95, 0.1, 0.1)


def hinged_box(size_m: Triple, colour: Triple, swing_deg: float) -> ObjectSpec:
    """Its lid swings up and toward the arms."""
    x, y, height = size_m
    lid: list[Shape] = [
        Box((x + 0.003, y + 0.006, 0.002), (x + 0.003, 0, 0.002), colour),
        Box((0.012, 0.005, 0.001), (2 * x + 0.012, 0, 0.002), DARK, solid=False),
    ]
    handle_m, travel = (2 * x + 0.03, 0, 0.002), math.radians(swing_deg)
    parts = _flap(lid, (-x - 0.003, 0, height + 0.001), travel, handle_m, _KNOB_M, DARK)
    mechanism = Mechanism(worked_by="swinging", travel=travel, handle_m=handle_m)
    room = Footprint((2 * x + 0.04, y + 0.006), centre_m=(-x, 0))
    return _fitted(vessel(size_m, colour), parts, mechanism, room)


def sliding_box(size_m: Triple, colour: Triple, sideways: bool = False) -> ObjectSpec:
    """Its lid slides toward the arms, or to their left."""
    x, y, height = size_m
    knob = Box(_KNOB_M, (0, 0, 0.02), DARK)
    lid = [Box((x + 0.006, y + 0.006, 0.002), (0, 0, 0.003), colour), knob]
    axis, travel = ((0, 1, 0), 2.2 * y) if sideways else ((-1, 0, 0), 2.2 * x)
    part = Part("slide", axis, (0, travel), 0.5, lid, (), 0.1, (0, 0, height))
    mechanism = Mechanism(worked_by="sliding", travel=travel, handle_m=knob.centre_m)
    along_x, along_y = axis[0] * travel / 2, axis[1] * travel / 2
    room = Footprint((x + 0.006 - along_x, y + 0.006 + along_y), centre_m=(along_x, along_y))
    return _fitted(vessel(size_m, colour), {"moving": part}, mechanism, room)


def towel(size_m: Triple, colour: Triple) -> ObjectSpec:
    """`size_m` is one of its halves. The far half folds over the near one, by its hem."""
    x, y, thickness = size_m
    half: list[Shape] = [Box((x, y, thickness / 2), (x, 0, -thickness / 2), shaded(colour, 0.8))]
    handle_m, hem_m = (2 * x + 0.017, 0, 0), (0.011, y + 0.004, 0.011)
    parts = _flap(half, (x, 0, thickness), math.pi, handle_m, hem_m, LIGHT)
    mechanism = Mechanism(
        worked_by="swinging", travel=math.pi, handle_m=handle_m, handle_width_m=2 * hem_m[1]
    )
    lying = item(size_m, colour)
    lying = replace(lying, model=replace(lying.model, mass_kg=0.12, friction=0.8))
    room = Footprint((2 * x + 0.03, 0.055), centre_m=(x, 0))
    return replace(_fitted(lying, parts, mechanism, room), base_m=(-0.014, 0, 0))


def push_button(size_m: Triple, colour: Triple) -> ObjectSpec:
    cap = [Box((0.022, 0.022, 0.01), (0, 0, 0.01), _RED)]
    part = Part("slide", (0, 0, -1), (0, 0.014), 0.3, cap, (), 0.02, (0, 0, size_m[2]), spring=200)
    mechanism = Mechanism(worked_by="pushing", travel=0.014, handle_m=(0, 0, 0.02))
    return _fitted(surface(size_m, colour), {"moving": part}, mechanism)


def slide_switch(size_m: Triple, colour: Triple) -> ObjectSpec:
    x, _, height = size_m
    knob, travel = Box(_KNOB_M, (0, 0, 0.018), _RED), 2 * x - 0.024
    part = Part("slide", (-1, 0, 0), (0, travel), 0.5, [knob], (), 0.1, (travel / 2, 0, height))
    mechanism = Mechanism(worked_by="sliding", travel=travel, handle_m=knob.centre_m)
    return _fitted(surface(size_m, colour), {"moving": part}, mechanism, Footprint((x, 0.055)))


def _flap(
    shapes: list[Shape],
    pivot_m: Triple,
    travel: float,
    handle_m: Triple,
    handle_half_m: Triple,
    handle_colour: Triple,
) -> dict[str, Part]:
    """Its handle swivels, as a loop of cloth would, so the hand need not turn with the flap."""
    axis, middle, knob = (
        (0, -1, 0),
        (handle_m[0] / 2, 0, 0),
        Box(handle_half_m, (0, 0, 0), handle_colour),
    )
    return {
        "moving": Part("hinge", axis, (0, travel), 5e-4, shapes, (), 0.02, pivot_m, middle),
        "handle": Part(
            "hinge", axis, (-7, 7), 1e-4, [knob], (), 0.01, handle_m, (0, 0, 0), carrier="moving"
        ),
    }


def _fitted(
    spec: ObjectSpec, parts: dict[str, Part], mechanism: Mechanism, room: Footprint | None = None
) -> ObjectSpec:
    model = replace(spec.model, parts=parts, footprint=room or spec.model.footprint)
    affordance = f"worked by {mechanism.worked_by}"
    return replace(spec, model=model, mechanism=mechanism, affordance=affordance)
