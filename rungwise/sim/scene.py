"""A scene says what is there: a table, arms and objects. Where the objects stand is state."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from xml.etree.ElementTree import Element, tostring

import mujoco

from rungwise.remote.robot.actions import STEPS_PER_S
from rungwise.sim import panda
from rungwise.sim.mjcf import FIXED, LOOSE, collides_as, element, geoms
from rungwise.sim.parts import ObjectModel, Triple
from rungwise.sim.poses import Pose

TABLE_HEIGHT_M, TABLE_HALF_M = 0.9, (0.5, 0.6)
PHYSICS_STEPS = 10  # in each control step; with 5, closing fingers can eject a bowl
THIRD_PERSON = "agentview"


@dataclass(frozen=True)
class Viewpoint:
    """By default LIBERO's pose, with a view wider than its 45 degrees for the wider placements."""

    position_m: Triple = (0.659, 0, 1.61)
    quaternion: tuple[float, float, float, float] = (0.638, 0.305, 0.305, 0.638)
    field_deg: float = 56


@dataclass(frozen=True)
class Scene:
    objects: tuple[tuple[str, ObjectModel], ...]  # by name
    arms: tuple[tuple[float, float, float], ...] = ((-0.66, 0, 0),)  # each base's x, y and yaw
    viewpoint: Viewpoint = Viewpoint()  # of the third-person camera

    @property
    def cameras(self) -> tuple[str, ...]:
        return THIRD_PERSON, *(f"robot{number}_eye_in_hand" for number in range(len(self.arms)))


@lru_cache(maxsize=16)
def compiled(scene: Scene) -> mujoco.MjModel:
    """The compiled model. All the worlds of a scene share it, so never change it."""
    return mujoco.MjModel.from_xml_string(tostring(_document(scene), encoding="unicode"))


def _document(scene: Scene) -> Element:
    assets, numbers = element("asset"), range(len(scene.arms))
    bases = [Pose.at(x, y, TABLE_HEIGHT_M + 0.012, yaw) for x, y, yaw in scene.arms]
    contact = {"solref": (0.01, 1), "solimp": (0.98, 0.995, 0.001), "friction": 0.1}
    return element(
        "mujoco",
        element("compiler", angle="radian", eulerseq="XYZ"),
        element("option", timestep=1 / STEPS_PER_S / PHYSICS_STEPS, integrator="implicitfast"),
        element("size", memory="8M"),
        element("statistic", extent=1, center=(0, 0, TABLE_HEIGHT_M)),
        element(
            "visual",
            element("quality", shadowsize=0, offsamples=0, numslices=8, numstacks=2, numquads=1),
            element("headlight", ambient=(0.4,) * 3, diffuse=(0.3,) * 3, specular=(0,) * 3),
            element("map", znear=0.01, zfar=20),
        ),
        element("default", element("geom", contype=0, conaffinity=0, **contact)),
        element(
            "worldbody",
            *_room(scene.viewpoint),
            *map(panda.body, numbers, bases),
            *(_body(name, model, assets) for name, model in scene.objects),
        ),
        assets,
        element("equality", *map(panda.finger_coupling, numbers)),
        element("actuator", *(each for number in numbers for each in panda.actuators(number))),
    )


def _room(view: Viewpoint) -> Iterator[Element]:
    light = {"dir": (-0.3, 0.4, -1), "diffuse": (0.45,) * 3, "specular": (0,) * 3}
    yield element("light", **light, type="directional", castshadow="false")
    pose = {"pos": view.position_m, "quat": view.quaternion}
    yield element("camera", name=THIRD_PERSON, **pose, fovy=view.field_deg)
    # The table collides as a plane, which is cheapest. Its edges are all but out of reach.
    plane = {"type": "plane", "size": (1, 1, 1), "pos": (0, 0, TABLE_HEIGHT_M)}
    yield element("geom", **plane, group=3, **collides_as(FIXED))
    top = {"size": (*TABLE_HALF_M, 0.025), "pos": (0, 0, TABLE_HEIGHT_M - 0.025)}
    yield element("geom", type="box", **top, rgba=(0.85, 0.74, 0.58, 1))
    yield element("geom", type="box", size=(9, 9, 0.01), rgba=(0.5, 0.53, 0.56, 1))


def _body(name: str, model: ObjectModel, assets: Element) -> Element:
    kind = FIXED if model.is_fixture else LOOSE
    body = element("body", *geoms(model.shapes, kind, model.friction, assets), name=name)
    if model.mass_kg is None:
        body.set("mocap", "true")  # its pose is then state, and not part of the shared model
    else:
        # Bottom-heavy, as crockery and part-filled bottles are.
        inertial = _inertial(model.mass_kg, (0, 0, max(model.top_m / 4, 0.008)))
        body.extend([element("freejoint", name=name), inertial])
    bodies: dict[str | None, Element] = {None: body}
    for part_name, part in model.parts.items():
        joint = element(
            "joint",
            name=f"{name}/{part_name}",
            type=part.joint,
            axis=part.axis,
            range=part.limits,
            frictionloss=part.resistance,
            damping=3 * part.resistance,
            stiffness=part.spring,
        )
        shapes = geoms(part.shapes, kind, model.friction, assets)
        inertial = _inertial(part.mass_kg, part.centre_of_mass_m)
        bodies[part_name] = element(
            "body", joint, inertial, *shapes, name=f"{name}/{part_name}", pos=part.pivot_m
        )
        bodies[part.carrier].append(bodies[part_name])
    return body


def _inertial(mass_kg: float, centre_m: Triple) -> Element:
    """The inertia of a body with a 3 cm radius of gyration."""
    inertia = (mass_kg * 0.03**2,) * 3
    return element("inertial", pos=centre_m, mass=mass_kg, diaginertia=inertia)
