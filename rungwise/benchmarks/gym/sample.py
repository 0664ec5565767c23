"""A sample environment, for trying a policy's connection: move a dot into a circle."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

Observation = dict[str, NDArray[Any]]
_SIDE_PX, _STEP, _STEPS, _DOT = 96, 0.1, 25, 0.04


class Reach(gymnasium.Env[Observation, NDArray[Any]]):
    """An action is the dot's velocity. The reward is minus its distance from the goal."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    instruction = "Move the dot into the circle."

    def __init__(self, radius: float = 0.15) -> None:
        self.radius, self.render_mode = radius, "rgb_array"
        self.action_space = point = spaces.Box(-1, 1, (2,), np.float32)
        picture = spaces.Box(0, 255, (_SIDE_PX, _SIDE_PX, 3), np.uint8)
        self.observation_space = spaces.Dict(agent_pos=point, goal_pos=point, pixels=picture)  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        angle = self.np_random.uniform(0, 2 * np.pi)
        self._goal = 0.6 * np.array([np.cos(angle), np.sin(angle)], np.float32)
        self._dot, self._steps = self.np_random.uniform(-0.2, 0.2, 2) - self._goal / 2, 0
        return self._observation(), {}

    def step(self, action: NDArray[Any]) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self._dot = np.clip(self._dot + _STEP * np.clip(action, -1, 1), -1, 1)
        self._steps += 1
        distance = float(np.linalg.norm(self._goal - self._dot))
        is_in = distance < self.radius
        return self._observation(), -distance, is_in, self._steps >= _STEPS, {"is_success": is_in}

    def expert_action(self) -> NDArray[Any]:
        return np.asarray(np.clip((self._goal - self._dot) / _STEP, -1, 1))

    def render(self) -> Any:
        y, x = np.ogrid[1 : -1 : _SIDE_PX * 1j, -1 : 1 : _SIDE_PX * 1j]
        picture = np.full((_SIDE_PX, _SIDE_PX, 3), 255, np.uint8)
        picture[np.hypot(x - self._goal[0], y - self._goal[1]) < self.radius] = (150, 220, 150)
        picture[np.hypot(x - self._dot[0], y - self._dot[1]) < _DOT] = (40, 80, 200)
        return picture

    def _observation(self) -> Observation:
        dot = self._dot.astype(np.float32)
        return {"agent_pos": dot, "goal_pos": self._goal.copy(), "pixels": self.render()}
