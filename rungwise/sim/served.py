"""The simulator as a remote robot: to rehearse with, and a model for a real arm's adapter."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rungwise.core.errors import RungwiseError
from rungwise.sim.environment import Observation, TabletopEnv, Task

# Wide enough to change no action, so that it scores as the local simulator does.
UNLIMITED = {
    "workspace_low_m": (-2, -2, 0),
    "workspace_high_m": (2, 2, 3),
    "speed_m_per_s": 2,
    "turn_rad_per_s": 20,
    "watchdog_s": 60,
}
_NO_LIMIT = 10**9  # the station counts the steps


class SimulatedArm:
    def __init__(self, task_from: Callable[[Mapping[str, Any]], Task | TabletopEnv]) -> None:
        """`task_from` builds what a client describes: a task, or a whole environment."""
        self._task_from = task_from

    def reset(self, task: Mapping[str, Any], seed: int) -> None:
        built = self._task_from(task)
        if not isinstance(built, TabletopEnv):
            built = TabletopEnv(built, image_px=None, max_steps=_NO_LIMIT)
        self._env = built
        _, self._metrics = built.reset(seed=seed)

    def observation(self, image_px: int | None) -> Observation:
        if not hasattr(self, "_env"):
            raise RungwiseError("The simulator has no scene until a tabletop benchmark sets one.")
        return self._env.observation(image_px)

    def step(self, action: NDArray[np.float64]) -> bool:
        _, _, is_done, out_of_time, self._metrics = self._env.step(action)
        return is_done or out_of_time

    def stop(self) -> None:
        """Simulated time passes only in `step`."""

    def metrics(self) -> dict[str, float]:
        return self._metrics
