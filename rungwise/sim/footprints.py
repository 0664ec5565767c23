"""How far apart objects stand, seen from above. Every function takes many placements at once."""

import numpy as np

from rungwise.sim.parts import Footprint
from rungwise.sim.poses import Floats, Pose

_CORNERS = np.array([0, 1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])  # and the centre


def placement_of(pose: Pose) -> Floats:
    return np.array([*pose.position[:2], pose.yaw])


def gap_m(first: Footprint, at: Floats, second: Footprint, second_at: Floats) -> Floats:
    """The distance between two outlines, each placed at (..., 3) of x, y and yaw.

    It is zero or less where they overlap.
    """
    between = np.minimum(_reach(first, at, second, second_at), _reach(second, second_at, first, at))
    return between - first.radius_m - second.radius_m


def _reach(first: Footprint, at: Floats, second: Footprint, second_at: Floats) -> Floats:
    """From the first's nearest corner to the second's rectangle. Points are complex numbers."""

    def frame(placements: Floats) -> tuple[Floats, Floats]:
        x, y, yaw = (placements[..., index, None] for index in range(3))
        return x + 1j * y, np.exp(1j * yaw)

    (origin, heading), (second_origin, second_heading) = frame(at), frame(second_at)
    corners = _CORNERS.real * first.half_m[0] + 1j * _CORNERS.imag * first.half_m[1]
    points = origin + heading * (corners + complex(*first.centre_m))
    local = (points - second_origin) / second_heading - complex(*second.centre_m)
    beyond_x = np.maximum(np.abs(local.real) - second.half_m[0], 0)
    beyond_y = np.maximum(np.abs(local.imag) - second.half_m[1], 0)
    nearest: Floats = np.hypot(beyond_x, beyond_y).min(axis=-1)
    return nearest
