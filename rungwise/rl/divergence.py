"""Stops a run whose weights or gradients are NaN or infinite, so that it is never scored."""

import numpy as np
from numpy.typing import ArrayLike

from rungwise.core.errors import RungwiseError


def stop_if_diverged(numbers: ArrayLike) -> None:
    if not np.isfinite(numbers).all():
        raise RungwiseError(
            "Learning diverged: its numbers are no longer finite. "
            "Lower the learning rate, or the weights on its rewards."
        )
