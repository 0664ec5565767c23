"""The official scene as the scripted skills see it: a copy without physics, in this process.

Official LIBERO runs in its own Python. `Mirror` compiles the collision shapes of its model under
the names that `rungwise.sim` uses, and follows its joint positions. So the skills and the planner
that drive the rebuilt scene also drive this one.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from xml.etree.ElementTree import Element, fromstring, tostring

import mujoco
import numpy as np

from rungwise.benchmarks.libero.official.plan import OfficialTask
from rungwise.benchmarks.libero.tasks.problem import Problem
from rungwise.benchmarks.libero.world.demonstrator import CarefulHand
from rungwise.benchmarks.libero.world.scenes import TABLE_TYPE
from rungwise.core.errors import UsageError
from rungwise.sim.mjcf import FIRST_ARM, FIXED, LOOSE, collides_as, element
from rungwise.sim.motions import SHUT, Actions
from rungwise.sim.objects import EIGHTHS, from_above
from rungwise.sim.panda import FINGER_STROKE_M
from rungwise.sim.parts import Footprint, Grip, ObjectModel, Part, Region
from rungwise.sim.poses import Floats, Pose, X, capped, turn, turn_between
from rungwise.sim.scene import Scene
from rungwise.sim.world import World

_OPEN_M = 2 * FINGER_STROKE_M
_TILT_GAIN, _MOST_TILT = 6.0, 0.8  # in units of action, for each radian and at most
_LEAD_STEPS = 3.0  # it steers by where its present speed will have taken it by then
_LENIENCE_M = 0.004
_PRESSING = -0.2  # harder, and a plate sticks to the table
_BOWL_YAW = math.pi / 2  # at which LIBERO starts every bowl
_TOUCH_M = 0.0003  # two versions of MuJoCo disagree by less about whether objects touch
_DRAWER_FLOORS_M = {"top": 0.159, "middle": 0.0894, "bottom": 0.0208}
_RENAMED = {
    r"(.+)_main": r"\1",
    r"(.+)_joint0": r"\1",
    r"(.+)_cabinet_(top|middle|bottom)": r"\1/\2",
    r"(.+)_(top|middle|bottom)_level": r"\1/\2",
    r"(.+)_button": r"\1/knob",
    r"robot0_base": "robot0",
    r"robot0_(joint|torq_j)1": "robot0/joint0",
    r"gripper0_(leftfinger|rightfinger|finger_joint\d_tip)": r"robot0/finger_\1",
}


def _drawer(floor_m: float) -> Part:
    """Its handle is a bar, which the hand pinches from above and below."""
    handle = Pose(np.array([0, -0.102, floor_m + 0.023]), turn(X * (math.pi + 1.25)))
    return Part("slide", (0, 1, 0), (-0.16, 0.01), 0, (), [Grip(handle, _OPEN_M)])


def _bowl_grips() -> Iterator[Grip]:
    """Grips on a bowl's wall. In a drawer the hand stays further in, and the fingers pull."""
    for radius_m, lean, penalty in [(0.046, 0, 0), (0.03, 0, 0.45), (0.0475, 0.256, 0.25)]:
        for yaw in EIGHTHS:
            # Between equal sides it always takes the one away from the cabinet. A learner would
            # average demonstrations that took either.
            side = 0.15 * (1 - math.cos(yaw + _BOWL_YAW - 0.4))
            grip = from_above((0, radius_m, 0.035), yaw, _OPEN_M, lean)
            yield replace(grip, penalty=penalty + side)


def _loose(footprint: Footprint, top_m: float, *grips: Grip, nested_m: float = 0) -> ObjectModel:
    return ObjectModel(
        shapes=(), footprint=footprint, mass_kg=0, top_m=top_m, nested_m=nested_m, grips=grips
    )


# Measured on LIBERO's collision shapes, in each object's own frame.
MODELS = {
    "akita_black_bowl": _loose(
        Footprint(radius_m=0.055),
        0.007,
        *_bowl_grips(),
        nested_m=0.02,
    ),
    "plate": _loose(Footprint(radius_m=0.07), 0.006),
    "glazed_rim_porcelain_ramekin": _loose(Footprint(radius_m=0.045), 0.033),
    "cookies": _loose(Footprint((0.031, 0.041)), 0.009),
    "cream_cheese": _loose(Footprint((0.041, 0.021)), 0.009, from_above((0, 0, 0.004), 0, _OPEN_M)),
    "wine_bottle": _loose(
        Footprint(radius_m=0.022),
        0.158,
        *(from_above((0, 0, 0.138), yaw, _OPEN_M) for yaw in EIGHTHS[:4:2]),
    ),
    "wooden_cabinet": ObjectModel(
        shapes=(),
        footprint=Footprint((0.127, 0.111)),
        parts={name: _drawer(floor_m) for name, floor_m in _DRAWER_FLOORS_M.items()},
        regions={
            "top_side": Region(Pose.at(0.0035, 0.0157, 0.223), (0.125, 0.094)),
            **{
                f"{name}_region": Region(
                    Pose.at(0.003, 0.011, floor_m), (0.102, 0.076), 0.06, (0, -0.015), part=name
                )
                for name, floor_m in _DRAWER_FLOORS_M.items()
            },
        },
    ),
    "flat_stove": ObjectModel(
        shapes=(),
        footprint=Footprint((0.145, 0.095), centre_m=(0.1, 0)),
        parts={
            "knob": Part(
                "hinge", (0, 0, 1), (0, 2.1), 0, (), [from_above((0, 0, 0.035), 0, _OPEN_M)]
            )
        },
        regions={"cook_region": Region(Pose.at(0.15, 0, 0.0255), (0.075, 0.075))},
    ),
    "wine_rack": ObjectModel(
        shapes=(),
        footprint=Footprint((0.135, 0.125)),
        regions={
            "top_region": Region(Pose(np.array([0, -0.08, 0.22]), turn(X * -1.09)), (0.1, 0.022))
        },
    ),
}


def require_known(tasks: Iterable[OfficialTask]) -> None:
    """The skills know the objects of Spatial, Goal and LIBERO-Gen, on the plain table."""
    for task in tasks:
        if unknown := sorted(set(task.problem.types.values()) - {*MODELS, TABLE_TYPE}):
            raise UsageError(
                f"The scripted expert cannot do {task.name}: it knows no {unknown[0]}. It covers "
                "the suites spatial and goal, and LIBERO-Gen. To train on others, set "
                "demonstration_files."
            )


class Mirror(World):
    def __init__(self, problem: Problem, xml: str, fixtures: Mapping[str, Floats]) -> None:
        """`fixtures` has the position and quaternion of each fixture's body, by its name."""
        named = sorted(problem.types.items())
        scene = Scene(tuple((name, MODELS[kind]) for name, kind in named if kind != TABLE_TYPE))
        super().__init__(scene, _compiled(scene, _without_sites(xml)))
        for body, pose in fixtures.items():
            index = self.model.body(_renamed(body)).mocapid[0]
            self.data.mocap_pos[index], self.data.mocap_quat[index] = pose[:3], pose[3:]

    def follow(self, qpos: Floats, qvel: Floats) -> None:
        arm = self.arms[0]
        self.data.qpos[:], self.data.qvel[:] = qpos, qvel
        arm.fingers[1] *= -1
        self.data.ctrl[7:9] = arm.fingers
        self._refresh()
        mujoco.mj_collision(self.model, self.data)


class OfficialHand(CarefulHand):
    """For robosuite's controller, in which only the sign of the gripper's action counts.

    That controller treats position and rotation apart, so a stretched arm starts and stops slowly
    and its wrist swings. This hand holds its tilt firmly, and brakes early.
    """

    gain, patience_steps, widest_detour_m = 1.5, 10, 0.05

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._before = self.arm.pose.position

    def holding(self, load: Pose, goal: Pose, grip: Pose) -> Pose:
        """It keeps to the planned rotation, and leaves a load that has tipped to right itself."""
        rotation = (goal @ grip).rotation
        in_hand = (self.arm.pose.inverse() @ load).position
        return Pose(goal.position - rotation @ in_hand, rotation)

    def toward(self, target: Pose) -> Floats:
        here = self.arm.pose.position
        velocity, self._before = here - self._before, here
        action = super().toward(target.moved(-_LEAD_STEPS * velocity * [1, 1, 0]))
        action[3:5] = capped(
            turn_between(self.arm.pose.rotation, target.rotation)[:2] * _TILT_GAIN, _MOST_TILT
        )
        if self.opening_m == 0 and action[2] < 0.3 and self.world.touching(self.arm.name):
            action[2] = _PRESSING  # it is sliding something under its fingertips
        action[6] = -1 if self.opening_m > 0 else 1
        return action

    def move(self, target: Pose | Callable[[], Pose], within_m: float) -> Actions:
        """The controller settles slowly, and fingers that are wide open forgive much."""
        return super().move(target, within_m + _LENIENCE_M)

    def set_opening(self, opening_m: float) -> Actions:
        """Holds still until shutting fingers have stopped, or opening ones have let go."""
        self.opening_m, here, fingers = opening_m, self.arm.pose, self.arm.fingers
        start_m = fingers.sum()
        for step in range(14):
            before_m = fingers.sum()
            yield self.toward(here)
            has_stopped = step > 2 and abs(fingers.sum() - before_m) < 0.001
            if has_stopped or (opening_m != SHUT and fingers.sum() > start_m + 0.015):
                return


def _renamed(name: str) -> str:
    matches = ((re.fullmatch(pattern, name), new) for pattern, new in _RENAMED.items())
    return next((match.expand(new) for match, new in matches if match), name)


def _without_sites(xml: str) -> str:
    """Tasks with the same objects differ only in the sites that mark their regions."""
    return re.sub(r"<site\b[^>]*/>\s*", "", xml)


@lru_cache(maxsize=4)
def _compiled(scene: Scene, xml: str) -> mujoco.MjModel:
    root = fromstring(xml)
    for parent, child in list(_children(root)):
        is_only_drawn = child.get("contype") == child.get("conaffinity") == "0"
        if is_only_drawn or child.tag in ("sensor", "texture", "material", "camera", "light"):
            parent.remove(child)
        child.attrib.pop("material", None)
        for key in ("name", "joint") if child.tag != "geom" else ():
            if key in child.attrib:
                child.set(key, _renamed(child.attrib[key]))
    used = {geom.get("mesh") for geom in root.iter("geom")}
    for parent, child in list(_children(root)):
        if child.tag == "mesh" and child.get("name") not in used:
            parent.remove(child)
    objects = dict(scene.objects)
    for body in root.iterfind("worldbody/body"):
        model = objects.get(body.attrib["name"])
        kind = LOOSE if model and not model.is_fixture else FIXED
        if model and model.is_fixture:
            body.set("mocap", "true")
        _set_class(body, kind)
    _set_class(_find(root, "body", "robot0_link3"), FIRST_ARM)
    for geom in root.iterfind("worldbody/geom"):
        geom.attrib |= element("geom", **collides_as(FIXED)).attrib
    for knob in [body for body in root.iter("body") if body.get("name", "").endswith("/knob")]:
        # The skills take a part at rest to be turned as its object is.
        turned = element("body", *knob.findall("geom"), quat=knob.attrib.pop("quat"))
        knob[:] = [*(child for child in knob if child.tag != "geom"), turned]
    # Our tool pinches along y, and both of our fingers' joints count from shut to open.
    tool = element("site", name="robot0/tool", quat=(1, 0, 0, 1))
    _find(root, "body", "gripper0_eef").append(tool)
    _find(root, "joint", "gripper0_finger_joint2").attrib |= {"axis": "0 -1 0", "range": "0 0.04"}
    return mujoco.MjModel.from_xml_string(tostring(root, encoding="unicode"))


def _set_class(body: Element, kind: int) -> None:
    margin_m = _TOUCH_M if kind == LOOSE else 0
    for geom in body.iter("geom"):
        geom.attrib |= element("geom", **collides_as(kind), margin=margin_m).attrib


def _children(root: Element) -> Iterator[tuple[Element, Element]]:
    return ((parent, child) for parent in root.iter() for child in parent)


def _find(root: Element, tag: str, name: str) -> Element:
    return next(each for each in root.iter(tag) if each.get("name") == name)
