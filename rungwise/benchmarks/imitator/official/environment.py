"""One of the authors' ManiSkill tasks. It runs in the simulator's Python, and imports none of ours.

It is set up as their `eval_act_imitator.py` sets it up (commit 3f149d3).
"""

import os
import random
import sys
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
from gymnasium.spaces import Box

_LEVELS_MODULE = "mani_skill.envs.tasks.tabletop.utils.L0_L3_utils"
# The authors' package does not import as published, because of these two, which no task here uses.
_BROKEN_MODULES = {
    "mani_skill.envs.scenes": {},
    "mani_skill.envs.tasks.tabletop.rm_tasks.rm_microwave": {"RealmanMicrowaveEnv": None},
}


class ManiSkillEnv:
    """Two Pandas under joint position control. An episode ends at its first success.

    An action is each arm's seven joint targets in radians and its gripper, from -1 (closed) to 1.
    The state is each arm's seven joints and two fingers. Without `repository`, `env_id` is a task
    of ManiSkill's own, which has no levels.
    """

    metadata = {"render_fps": 20}

    def __init__(
        self,
        env_id: str,
        shader: str,
        assets: str,
        repository: str | None = None,
        level: str = "L0",
    ) -> None:
        _import_maniskill(repository, assets)
        import gymnasium
        import torch

        if repository:
            _set_level(level)
        try:
            env: Any = gymnasium.make(
                env_id,
                obs_mode="rgb",
                control_mode="pd_joint_pos",
                reward_mode="dense",
                sim_backend="physx_cpu",
                render_backend="gpu" if torch.cuda.is_available() else "cpu",
                sensor_configs={"shader_pack": shader},
                reconfiguration_freq=1,
            )
        except AttributeError as error:
            # The authors' loader returns None for a mesh that is missing, which fails later on.
            raise FileNotFoundError(f"{assets} seems to lack an object ({error})") from error
        self._env = env.unwrapped
        # Rendering costs a hundred times what a step does, so it waits until `cameras` is called.
        self._env.get_obs = lambda *args, **kwargs: {}
        self._arms = self._env.action_space.spaces
        low, high = ([getattr(arm, end) for arm in self._arms.values()] for end in ("low", "high"))
        self.action_space = Box(np.concatenate(low), np.concatenate(high))

    def reset(self, seed: int) -> tuple[dict[str, Any], dict[str, Any]]:
        seed %= 2**31
        random.seed(seed)
        np.random.seed(seed)
        self._env.reset(seed=seed)
        self._images: dict[str, Any] | None = None
        return self._state(), {}

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        halves = np.split(np.asarray(action, np.float32), len(self._arms))
        _, reward, _, _, info = self._env.step(dict(zip(self._arms, halves, strict=True)))
        self._images, success = None, bool(info["success"])
        return self._state(), float(reward), success, False, {"success": success}

    def cameras(self, image_px: int) -> dict[str, Any]:
        """The images at the task's size. They are scaled later if a policy wants another."""
        if self._images is None:
            sensors = self._env._get_obs_sensor_data()
            self._images = {
                name: sensor["rgb"][0].cpu().numpy() for name, sensor in sensors.items()
            }
        return self._images

    def render(self) -> Any:
        return next(iter(self.cameras(0).values()))

    def close(self) -> None:
        self._env.close()

    def _state(self) -> dict[str, Any]:
        joints = [arm.robot.get_qpos()[0].cpu().numpy() for arm in self._env.agent.agents]
        return {"state": np.concatenate(joints)}


def _import_maniskill(repository: str | None, assets: str) -> None:
    """The authors' fork has the name of the installed package, so it goes first on the path."""
    if "mani_skill" in sys.modules:
        return
    os.environ["MS_ASSET_DIR"] = assets
    if repository:
        sys.path.insert(0, repository)
        for name, attributes in _BROKEN_MODULES.items():
            sys.modules[name] = ModuleType(name)
            vars(sys.modules[name]).update(attributes)
    from mani_skill.utils import download_asset

    def refuse(wanted: str, *_: Any) -> NoReturn:
        missing = wanted.partition(" Would you like")[0].rstrip(".")
        raise FileNotFoundError(f"{assets} lacks an asset, and nothing is downloaded: {missing}")

    download_asset.prompt_yes_no = refuse
    if sketchfab := sys.modules.get("mani_skill.utils.building.actors.sketchfab"):
        vars(sketchfab)["urlretrieve"] = refuse


def _set_level(level: str) -> None:
    """The levels are switches of the whole process, which holds one environment at a time."""
    switches = sys.modules[_LEVELS_MODULE]
    for other in ("L1", "L2", "L3"):
        os.environ.pop(f"MANI_SKILL_{other}", None)
        getattr(switches, f"set_{other.lower()}_enabled")(other == level)
    switches.set_lr_mirror_robot_pose_enabled(False)  # L2 mirrors the objects alone
