"""What a policy sees of an episode. Pictures are not stored: a replay draws them again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rungwise.benchmarks.libero.playing import Episode, Simulator
from rungwise.benchmarks.libero.problem import Problem
from rungwise.sim.arm import ACTION_SIZE
from rungwise.sim.environment import Observation, TabletopEnv

CAMERAS = ("agentview_image", "robot0_eye_in_hand_image")
STATE, ACTION, INSTRUCTION = "state", "action", "instruction"
_PROPRIOCEPTION = ("robot0_eef_pos", "robot0_eef_quat", "robot0_gripper_qpos")
STATE_NAMES = ("x", "y", "z", "qx", "qy", "qz", "qw", "left_finger", "right_finger")


@dataclass(frozen=True)
class View:
    """A policy's step is `stride` control steps, and its action all of theirs in a row."""

    image_px: int | None  # None is blind
    stride: int

    def look(self, env: TabletopEnv) -> Observation:
        seen = env.observation(self.image_px)
        state = np.concatenate([seen[key] for key in _PROPRIOCEPTION])
        return {STATE: state} | {key: seen[key] for key in CAMERAS if key in seen}

    def film(self, simulator: Simulator, problem: Problem, episode: Episode) -> Observation:
        """A row for each look with the intended actions after it, and a last row for the end."""
        steps = len(episode.actions)
        replay = enumerate(simulator.replay(problem, episode))
        looks = [self.look(env) for n, env in replay if n % self.stride == 0 or n == steps]
        actions = np.zeros((len(looks) * self.stride, ACTION_SIZE), np.float32)
        actions[:steps] = episode.intended
        return stacked(looks) | {ACTION: actions.reshape(len(looks), -1)}


def stacked(rows: Sequence[Mapping[str, NDArray[Any]]]) -> Observation:
    return {key: np.stack([row[key] for row in rows]) for key in rows[0]}
