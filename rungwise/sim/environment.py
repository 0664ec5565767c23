"""The tabletop as a Gymnasium environment, with LIBERO's actions and observations.

For arm 0, an observation holds `robot0_eef_pos` (3), `robot0_eef_quat` (x, y, z, w),
`robot0_gripper_qpos` (2) and `robot0_joint_pos` (7). With cameras it also holds `agentview_image`
and `robot0_eye_in_hand_image`, which are upright. `arm.py` describes the actions.
"""

from typing import Any, Protocol, cast

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from rungwise.remote.robot.actions import ACTION_SIZE, STEPS_PER_S
from rungwise.sim.cameras import RgbImage, render_cameras
from rungwise.sim.scene import Scene
from rungwise.sim.world import World

Observation = dict[str, NDArray[Any]]
_SETTLING_STEPS = 4
_VIDEO_PX = 256
# The size of each vector, and a bound on its values.
_VECTORS = {"eef_pos": (3, 4), "eef_quat": (4, 1), "gripper_qpos": (2, 0.1), "joint_pos": (7, 4)}


class SuccessCheck(Protocol):
    """Decides, step by step, whether one episode has succeeded."""

    def watch(self) -> bool:
        """Called after each step. Returns whether the episode is over."""

    @property
    def metrics(self) -> dict[str, float]:
        """How the episode has gone so far. It holds `success`, which is 0 or 1."""


class Task(Protocol):
    @property
    def scene(self) -> Scene: ...

    def arrange(self, world: World, rng: np.random.Generator) -> None:
        """Puts every object where an episode starts."""

    def referee(self, world: World) -> SuccessCheck:
        """Makes the success check of an episode that has just been arranged."""


class TabletopEnv(gym.Env[Observation, ArrayLike]):
    """The reward is 1 in the first step that succeeds. `info` holds the success check's metrics."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": STEPS_PER_S}

    def __init__(self, task: Task, *, image_px: int | None = 128, max_steps: int = 550) -> None:
        self.task, self.image_px, self.max_steps = task, image_px, max_steps
        self.world, self.render_mode = World(task.scene), "rgb_array"
        arms = self.world.arms
        self.action_space = spaces.Box(-1, 1, (ACTION_SIZE * len(arms),), np.float32)
        seen: dict[str, gym.Space[Any]] = {
            f"{arm.name}_{key}": spaces.Box(-bound, bound, (size,), np.float32)
            for arm in arms
            for key, (size, bound) in _VECTORS.items()
        }
        if image_px:
            image = spaces.Box(0, 255, (image_px, image_px, 3), np.uint8)
            seen |= {f"{camera}_image": image for camera in task.scene.cameras}
        self.observation_space = cast("gym.Space[Observation]", spaces.Dict(seen))
        self._success_check: SuccessCheck | None = None
        self._steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.world.reset()
        self.task.arrange(self.world, self.np_random)
        for _ in range(_SETTLING_STEPS):
            self.world.step(np.zeros(ACTION_SIZE * len(self.world.arms)))
        self._success_check, self._steps = self.task.referee(self.world), 0
        return self.observation(self.image_px), self._success_check.metrics

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._success_check is None:
            raise gym.error.ResetNeeded("Call reset() before step().")
        values = np.asarray(action, float)
        if values.shape != self.action_space.shape or not np.isfinite(values).all():
            raise ValueError(f"An action is {self.action_space.shape} finite values, not {values}.")
        self.world.step(np.minimum(np.maximum(values, -1), 1))
        self._steps += 1
        before = self._success_check.metrics["success"]
        is_over, metrics = self._success_check.watch(), self._success_check.metrics
        out_of_time = not is_over and self._steps >= self.max_steps
        reward = metrics["success"] - before
        return self.observation(self.image_px), reward, is_over, out_of_time, metrics

    def render(self) -> RgbImage:
        """Every camera's view, side by side."""
        return np.hstack(list(render_cameras(self.world, _VIDEO_PX).values()))

    def observation(self, image_px: int | None) -> Observation:
        """The current observation, with images of any size. None skips the rendering."""
        seen: Observation = {}
        for arm in self.world.arms:
            pose, (left, right) = arm.pose, arm.fingers
            w, x, y, z = pose.quaternion
            # Of the two signs, this one does not jump while the hand points down.
            quaternion = (x, y, z, w) if x >= 0 else (-x, -y, -z, -w)
            values = (pose.position, quaternion, (left, -right), arm.joints)
            for key, value in zip(_VECTORS, values, strict=True):
                seen[f"{arm.name}_{key}"] = np.array(value, np.float32)
        if image_px:
            images = render_cameras(self.world, image_px)
            seen |= {f"{camera}_image": image for camera, image in images.items()}
        return seen
