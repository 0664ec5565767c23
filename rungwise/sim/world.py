"""A running simulation of a scene: its physics, and queries of its state.

Objects are named as in the scene. A moving part is `object/part`, and a finger `robot0/finger0`.
Everything moves by contact alone; `put` and `set_joint` are for arranging the start.
"""

from functools import cached_property

import mujoco
import numpy as np
from numpy.typing import NDArray

from rungwise.remote.robot.actions import ACTION_SIZE
from rungwise.sim.arm import Arm
from rungwise.sim.parts import Region
from rungwise.sim.poses import Floats, Pose, length
from rungwise.sim.scene import PHYSICS_STEPS, Scene, compiled

TABLE = "world"  # its name among the objects that touch
_AT_REST_M_PER_S, _AT_REST_RAD_PER_S = 0.01, 0.2


class World:
    def __init__(self, scene: Scene, model: mujoco.MjModel | None = None) -> None:
        self.scene, self.objects = scene, dict(scene.objects)
        self.model = model = model or compiled(scene)
        self.data = mujoco.MjData(model)
        self.arms = [Arm(model, self.data, number) for number in range(len(scene.arms))]
        names = [model.body(body).name for body in range(model.nbody)]
        self._bodies = {name: body for body, name in enumerate(names)}
        # For each geom, the object, arm or table that it belongs to.
        self.owners: list[str] = [names[root] for root in model.body_rootid[model.geom_bodyid]]
        self._geom_bodies: list[str] = [names[body] for body in model.geom_bodyid]
        self.reset()

    def reset(self) -> None:
        """The arms go home. Every object must then be `put` somewhere."""
        mujoco.mj_resetData(self.model, self.data)
        for arm in self.arms:
            arm.go_home()
        self._refresh()

    def put(self, name: str, pose: Pose) -> None:
        if self.objects[name].is_fixture:
            index = self.model.body_mocapid[self._bodies[name]]
            self.data.mocap_pos[index], self.data.mocap_quat[index] = pose.position, pose.quaternion
        else:
            self.data.joint(name).qpos = np.concatenate([pose.position, pose.quaternion])
        self._refresh()

    def set_joint(self, part: str, value: float) -> None:
        self.data.joint(part).qpos = value
        self._refresh()

    def step(self, action: Floats) -> None:
        """One control step. `action` holds each arm's seven values in turn."""
        for number, arm in enumerate(self.arms):
            arm.command(action[number * ACTION_SIZE : (number + 1) * ACTION_SIZE])
        mujoco.mj_step(self.model, self.data, PHYSICS_STEPS)
        self._refresh()

    def pose(self, name: str) -> Pose:
        body = self._bodies[name]
        return Pose(self.data.xpos[body].copy(), self.data.xmat[body].reshape(3, 3).copy())

    def joint(self, part: str) -> float:
        return float(
            self.data.qpos[self.model.jnt_qposadr[self.model.body_jntadr[self._bodies[part]]]]
        )

    def floor_of(self, name: str, region: Region) -> Pose:
        """Where one of an object's regions is now."""
        return self.pose(f"{name}/{region.part}" if region.part else name) @ region.floor

    def touching(self, name: str) -> set[str]:
        """The objects, arms and `TABLE` that are in contact with an object."""
        return {b if a == name else a for a, b in self._contacts if name in (a, b)}

    def is_released(self, name: str) -> bool:
        return self.touching(name).isdisjoint(arm.name for arm in self.arms)

    def is_pinched(self, name: str, arm: Arm) -> bool:
        """Whether both of an arm's fingers squeeze an object, or one of its moving parts."""
        if arm.commanded_opening_m > arm.fingers.sum() - 0.002:
            return False
        bodies, touching = self._geom_bodies, set()
        for a, b in self.data.contact.geom.tolist():
            for geom, other in ((a, b), (b, a)):
                if name in (self.owners[geom], bodies[geom]):
                    touching.add(bodies[other])
        return {f"{arm.name}/finger0", f"{arm.name}/finger1"} <= touching

    def is_at_rest(self, name: str) -> bool:
        if not self.objects[name].is_fixture:
            velocity = self.data.joint(name).qvel
            return (
                length(velocity[:3]) < _AT_REST_M_PER_S
                and length(velocity[3:]) < _AT_REST_RAD_PER_S
            )
        speeds = (self.data.joint(f"{name}/{part}").qvel[0] for part in self.objects[name].parts)
        return all(abs(speed) < _AT_REST_M_PER_S for speed in speeds)

    def loads_of(self, name: str) -> list[str]:
        """The objects that stand on or in a loose one, and those on them."""
        height_m = self.pose(name).position[2]
        loads = [
            other
            for other in sorted(self.touching(name) & self.objects.keys())
            if self.pose(other).position[2] > height_m + 0.003
        ]
        return loads + [above for load in loads for above in self.loads_of(load)]

    def bounds(self, names: list[str]) -> tuple[Floats, Floats]:
        """The low and high corners, (shapes, 3) each, of boxes round the objects' solid shapes."""
        geoms: NDArray[np.intp] = np.flatnonzero(
            np.isin(self.owners, names) & (self.model.geom_contype > 0)
        )
        rotations, local = self.data.geom_xmat[geoms].reshape(-1, 3, 3), self.model.geom_aabb[geoms]
        centres = self.data.geom_xpos[geoms] + np.einsum("gij,gj->gi", rotations, local[:, :3])
        halves = np.einsum("gij,gj->gi", np.abs(rotations), local[:, 3:])
        return centres - halves, centres + halves

    @cached_property
    def _contacts(self) -> set[tuple[str, str]]:
        return {(self.owners[a], self.owners[b]) for a, b in self.data.contact.geom.tolist()}

    def _refresh(self) -> None:
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)
        self.__dict__.pop("_contacts", None)
