"""Rigid poses. Lengths are metres, angles radians, and quaternions w, x, y, z as in MuJoCo."""

import math
from dataclasses import dataclass, field

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
X, Y, Z = np.eye(3)


@dataclass(frozen=True, eq=False, slots=True)
class Pose:
    position: Floats = field(default_factory=lambda: np.zeros(3))
    rotation: Floats = field(default_factory=lambda: np.eye(3))

    @classmethod
    def at(cls, x: float, y: float, z: float, yaw: float = 0.0) -> "Pose":
        return cls(np.array([x, y, z], float), turn(Z * yaw))

    def __matmul__(self, local: "Pose") -> "Pose":
        """`local`, which is given in this pose's frame, in the frame that this pose is given in."""
        return Pose(self.position + self.rotation @ local.position, self.rotation @ local.rotation)

    def inverse(self) -> "Pose":
        return Pose(-self.position @ self.rotation, self.rotation.T)

    def moved(self, offset: Floats) -> "Pose":
        return Pose(self.position + offset, self.rotation)

    def at_height(self, z: float) -> "Pose":
        return self.moved(Z * (z - self.position[2]))

    @property
    def yaw(self) -> float:
        return math.atan2(self.rotation[1, 0], self.rotation[0, 0])

    @property
    def quaternion(self) -> Floats:
        quaternion = np.empty(4)
        mujoco.mju_mat2Quat(quaternion, self.rotation.ravel())
        return quaternion


def length(vector: Floats) -> float:
    """Several times faster than `np.linalg.norm` on the short vectors of a control loop."""
    return math.hypot(*vector.tolist())


def capped(vector: Floats, most: float) -> Floats:
    return vector * (most / max(length(vector), most))


def turn(axis_angle: ArrayLike) -> Floats:
    """The rotation matrix of a rotation vector."""
    quaternion, matrix = np.array([1.0, 0, 0, 0]), np.empty(9)
    mujoco.mju_quatIntegrate(quaternion, np.asarray(axis_angle, float), 1.0)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


def turn_between(start: Floats, end: Floats) -> Floats:
    """The rotation vector, in the world's frame, that takes one rotation matrix to another."""
    quaternion, axis_angle = np.empty(4), np.empty(3)
    mujoco.mju_mat2Quat(quaternion, (end @ start.T).ravel())
    mujoco.mju_quat2Vel(axis_angle, quaternion, 1.0)
    return axis_angle
