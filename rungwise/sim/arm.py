"""One Panda in a running world, under LIBERO's action convention.

An action is 7 values in [-1, 1]: a change of position (1 is 5 cm) and a rotation vector (1 is
0.5 rad), both in the world's frame, then the gripper (-1 opens, +1 closes, 0 stays). As in LIBERO,
the change sets a target that the hand trails: it covers about a quarter of it in one step.
"""

import mujoco
import numpy as np

from rungwise.remote.robot.actions import METRES_PER_ACTION, RADIANS_PER_ACTION
from rungwise.sim.panda import FINGER_STROKE_M, HOME, LINKS, SERVO_LAG_S
from rungwise.sim.poses import Floats, Pose, capped, length, turn_between

# The fingers' target runs past closed, which is what squeezes a thin wall. A stroke is 8 steps.
_SQUEEZE_M = 0.01
OPENING_PER_ACTION_M = 2 * (FINGER_STROKE_M + _SQUEEZE_M) / 8

_SCALE = np.repeat([METRES_PER_ACTION, RADIANS_PER_ACTION], 3)
_LOW, _HIGH = np.array([link.limits for link in LINKS]).T
_FURTHEST = np.array([link.speed_limit for link in LINKS]) * SERVO_LAG_S
_HOME = np.array(HOME)
_DAMPING = 0.02**2 * np.eye(6)
_HOMING = 0.2  # the share of the way home that the elbow aims for, where the hand allows


class Arm:
    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, number: int) -> None:
        self.name = f"robot{number}"
        self._model, self._data = model, data
        first = model.joint(f"{self.name}/joint0")
        qpos, dof = first.qposadr[0], first.dofadr[0]
        servo = model.actuator(f"{self.name}/joint0").id
        # These are views of the simulator's state.
        self.joints: Floats = data.qpos[qpos : qpos + 7]
        self.fingers: Floats = data.qpos[qpos + 7 : qpos + 9]
        self.joint_targets: Floats = data.ctrl[servo : servo + 7]
        self._finger_targets = data.ctrl[servo + 7 : servo + 9]
        self._tool = model.site(f"{self.name}/tool").id
        self._whole_jacobian = np.zeros((6, model.nv))
        self._jacobian = self._whole_jacobian[:, dof : dof + 7]

    @property
    def pose(self) -> Pose:
        """The pose of the point between the fingertips."""
        data, tool = self._data, self._tool
        return Pose(data.site_xpos[tool].copy(), data.site_xmat[tool].reshape(3, 3).copy())

    @property
    def commanded_opening_m(self) -> float:
        return 2 * float(self._finger_targets[0])

    def go_home(self) -> None:
        self.joints[:] = self.joint_targets[:] = _HOME
        self.fingers[:] = self._finger_targets[:] = FINGER_STROKE_M

    def command(self, action: Floats) -> None:
        """Sets the servos' targets for one control step."""
        change = self._joint_change(action[:6] * _SCALE)
        change /= max(1.0, (np.abs(change) / _FURTHEST).max())
        self.joint_targets[:] = np.minimum(np.maximum(self.joints + change, _LOW), _HIGH)
        finger_m = self._finger_targets[0] - action[6] * OPENING_PER_ACTION_M / 2
        self._finger_targets[:] = min(max(finger_m, -_SQUEEZE_M), FINGER_STROKE_M)

    def solve(self, target: Pose) -> float:
        """Sets the joints to reach `target`, with no physics. Returns about how far it misses."""
        miss_m = np.inf
        for _ in range(14):
            mujoco.mj_kinematics(self._model, self._data)
            pose = self.pose
            shift = target.position - pose.position
            turning = turn_between(pose.rotation, target.rotation)
            if (miss_m := length(shift) + 0.1 * length(turning)) < 0.001:
                break
            mujoco.mj_comPos(self._model, self._data)
            change = self._joint_change(np.concatenate([capped(shift, 0.15), capped(turning, 0.7)]))
            # It keeps off the limits, where the servos would have no room.
            self.joints[:] = (self.joints + capped(change, 0.8)).clip(_LOW + 0.05, _HIGH - 0.05)
        return miss_m

    def _joint_change(self, motion: Floats) -> Floats:
        """One damped least-squares step."""
        whole, jacobian = self._whole_jacobian, self._jacobian
        mujoco.mj_jacSite(self._model, self._data, whole[:3], whole[3:], self._tool)
        homing = _HOMING * (_HOME - self.joints)
        gram = jacobian @ jacobian.T
        # Homing is projected almost undamped, or it would drag the hand along.
        mujoco.mju_cholFactor(damped := gram + _DAMPING, 0)
        mujoco.mju_cholFactor(exact := gram + _DAMPING * 1e-4, 0)
        moving, dragging = np.empty(6), np.empty(6)
        mujoco.mju_cholSolve(moving, damped, motion)
        mujoco.mju_cholSolve(dragging, exact, jacobian @ homing)
        change: Floats = (moving - dragging) @ jacobian + homing
        return change
