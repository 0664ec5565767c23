"""The sizes of canvas and board, and how the board turns. Everything is in canvas pixels."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

CANVAS_PX = 512
CENTRE_PX = 256
BOARD_PX = 350
BOARD_LOW_PX, BOARD_HIGH_PX = CENTRE_PX - BOARD_PX // 2, CENTRE_PX + BOARD_PX // 2
STEPS_PER_S = 10


def turn(points: Floats, angle: float) -> Floats:
    """Turns (..., 2) points about the centre. With y down, a positive angle looks clockwise."""
    cos, sin = np.cos(angle), np.sin(angle)
    turned: Floats = CENTRE_PX + (points - CENTRE_PX) @ np.array([[cos, sin], [-sin, cos]])
    return turned


def random_start(rng: np.random.Generator) -> tuple[float, Floats]:
    """The board's angle and the pen's position at the start of an episode."""
    return rng.uniform(-np.pi / 4, np.pi / 4), rng.integers(50, 450, 2).astype(np.float64)
