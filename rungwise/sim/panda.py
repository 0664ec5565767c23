"""The Franka Emika Panda as MuJoCo's XML: Franka's kinematics and limits, in capsules and boxes.

The gripper has the Franka Hand's stroke and tool point, under a slimmer palm.
"""

import math
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from rungwise.sim.mjcf import FIRST_ARM, collides_as, element
from rungwise.sim.poses import Pose

HOME = (0, -0.161, 0, -2.445, 0, 2.227, math.pi / 4)  # LIBERO's start
FINGER_STROKE_M = 0.04
FINGERTIP_M = 0.009  # past the tool point
# A critically damped spring of stiffness 150, which is LIBERO's controller, trails by this long.
SERVO_LAG_S = 2 / math.sqrt(150)
_SHELL, _DARK = (0.92, 0.92, 0.92, 1), (0.2, 0.2, 0.22, 1)


class Link(NamedTuple):
    offset_m: tuple[float, float, float]
    twist: int  # quarter turns about x
    limits: tuple[float, float]
    speed_limit: float
    torque_limit: float
    mass_kg: float
    stiffness: float


LINKS = (
    Link((0, 0, 0.333), 0, (-2.8973, 2.8973), 2.175, 87, 4.97, 900),
    Link((0, 0, 0), -1, (-1.7628, 1.7628), 2.175, 87, 0.65, 900),
    Link((0, -0.316, 0), 1, (-2.8973, 2.8973), 2.175, 87, 3.23, 700),
    Link((0.0825, 0, 0), 1, (-3.0718, -0.0698), 2.175, 87, 3.59, 700),
    Link((-0.0825, 0.384, 0), -1, (-2.8973, 2.8973), 2.61, 12, 1.23, 150),
    Link((0, 0, 0), 1, (-0.0175, 3.7525), 2.61, 12, 1.67, 150),
    Link((0.088, 0, 0), 1, (-2.8973, 2.8973), 2.61, 12, 0.74, 100),
)
# Each link's shape: a capsule's two ends, then its radius.
_CAPSULES_M = (
    (0, 0, -0.17, 0, 0, 0, 0.06),
    (0, 0, -0.05, 0, 0, 0.05, 0.06),
    (0, 0, -0.28, 0, 0, -0.06, 0.055),
    (0, 0, 0, -0.0825, 0.08, 0, 0.06),
    (0, 0, -0.28, 0, 0, 0, 0.048),
    (0, 0, 0, 0.088, 0, 0, 0.045),
    (0, 0, -0.02, 0, 0, 0.068, 0.04),
)


def body(number: int, base: Pose) -> Element:
    name, solid = f"robot{number}", collides_as(FIRST_ARM << number)
    chain = _hand(name, solid)
    for index, link in reversed(list(enumerate(LINKS))):
        *ends, radius = _CAPSULES_M[index]
        shape = {"type": "capsule", "fromto": ends, "size": radius, "mass": link.mass_kg}
        colour = _DARK if index in (1, 5) else _SHELL
        chain = element(
            "body",
            element("joint", name=f"{name}/joint{index}", range=link.limits, armature=0.2),
            # The shoulder is out of everything's reach.
            element("geom", **shape, rgba=colour, **(solid if index > 2 else {})),
            chain,
            pos=link.offset_m,
            euler=(link.twist * math.pi / 2, 0, 0),
            gravcomp=1,
        )
    foot = element("geom", type="box", size=(0.1, 0.09, 0.55), pos=(-0.02, 0, -0.42), rgba=_DARK)
    return element("body", foot, chain, name=name, pos=base.position, quat=base.quaternion)


def actuators(number: int) -> list[Element]:
    joints = [
        element(
            "position",
            name=f"robot{number}/joint{index}",
            joint=f"robot{number}/joint{index}",
            kp=link.stiffness,
            kv=link.stiffness * SERVO_LAG_S,
            forcerange=(-link.torque_limit, link.torque_limit),
        )
        for index, link in enumerate(LINKS)
    ]
    fingers = [
        element("position", joint=f"robot{number}/finger{side}", kp=4000, forcerange=(-25, 25))
        for side in (0, 1)
    ]
    return joints + fingers


def finger_coupling(number: int) -> Element:
    return element("joint", joint1=f"robot{number}/finger0", joint2=f"robot{number}/finger1")


def _hand(name: str, solid: dict[str, Any]) -> Element:
    tool_m, palm_m = 0.1034, 0.04
    half_finger_m = (tool_m + FINGERTIP_M - palm_m) / 2
    fingers = [
        element(
            "body",
            element(
                "joint",
                name=f"{name}/finger{side}",
                type="slide",
                axis=(0, sign, 0),
                range=(0, FINGER_STROKE_M),
                damping=150,
                armature=1,
            ),
            element(
                "geom",
                type="box",
                size=(0.009, 0.004, half_finger_m),
                pos=(0, sign * 0.004, palm_m + half_finger_m),
                mass=0.02,
                friction=1.5,
                rgba=(0.45, 0.45, 0.48, 1),
                **solid,
            ),
            name=f"{name}/finger{side}",
            gravcomp=1,
        )
        for side, sign in enumerate((1, -1))
    ]
    palm = {"type": "box", "size": (0.024, 0.062, palm_m / 2), "pos": (0, 0, palm_m / 2)}
    return element(
        "body",
        element("geom", **palm, mass=0.7, rgba=_SHELL, **solid),
        element("site", name=f"{name}/tool", pos=(0, 0, tool_m), group=5),
        element("camera", name=f"{name}_eye_in_hand", pos=(0.05, 0, 0), quat=(0, 1, 1, 0), fovy=75),
        *fingers,
        pos=(0, 0, 0.107),
        euler=(0, 0, -math.pi / 4),
        gravcomp=1,
    )
