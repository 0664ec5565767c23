"""The demonstration: a video of a simulated hand, which stands in for IG-10K's people.

The objects move as they did in an episode of the expert's. The hand is drawn where its fingertips
were, and has no physics of its own.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rungwise.benchmarks.imitator.world.control import DOWN
from rungwise.benchmarks.imitator.world.environment import SingleTaskEnv
from rungwise.core.errors import RungwiseError
from rungwise.sim.cameras import render_cameras
from rungwise.sim.parts import Capsule, Footprint, ObjectModel, Shape, Triple
from rungwise.sim.poses import Pose, X, turn
from rungwise.sim.scene import THIRD_PERSON
from rungwise.sim.world import World

STAND_IN = "The demonstrator is a simulated hand, not a person."
_SKIN, _SLEEVE = (0.93, 0.6, 0.47), (0.2, 0.3, 0.45)
_TAKES = 5
_FINGER_M = 0.008
_KNUCKLE_M = (0.026, 0.068)  # beside and above the pinch
_WRIST_M = (-0.06, 0, 0.1)


@dataclass(frozen=True)
class _Moment:
    object_poses: dict[str, Pose]
    joints: dict[str, float]
    hands: list[tuple[Pose, float]]  # where each pinches, and half of how far it is open


def film(task: str, seed: int, side_px: int = 224, frames: int | None = None) -> NDArray[np.uint8]:
    """(frames, side, side, 3), evenly spaced from first to last. By default, one for each step."""
    env = SingleTaskEnv(task)
    moments = _performed(env, seed)
    if frames is not None:
        moments = [moments[round(at)] for at in np.linspace(0, len(moments) - 1, frames)]
    scene = env.world.scene
    stage = World(replace(scene, objects=(*scene.objects, *_HANDS.items()), arms=()))
    pictures = []
    for moment in moments:
        _pose(stage, moment)
        pictures.append(render_cameras(stage, side_px)[THIRD_PERSON])
    return np.stack(pictures)


def _performed(env: SingleTaskEnv, seed: int) -> list[_Moment]:
    """The states of one successful episode. After a failure it tries another start."""
    for take in range(_TAKES):
        env.reset(seed=seed if take == 0 else None)
        moments, is_over, is_out_of_time = [_moment(env.world)], False, False
        while not (is_over or is_out_of_time):
            _, _, is_over, is_out_of_time, metrics = env.step(env.expert())
            moments.append(_moment(env.world))
        if metrics["success"]:
            return moments
    raise RungwiseError(f"The expert failed {_TAKES} times running at {env.cell.key}.")


def _moment(world: World) -> _Moment:
    parts = [f"{name}/{part}" for name, model in world.objects.items() for part in model.parts]
    return _Moment(
        object_poses={name: world.pose(name) for name in world.objects},
        joints={part: world.joint(part) for part in parts},
        hands=[(arm.pose, float(arm.fingers[0])) for arm in world.arms],
    )


def _pose(stage: World, moment: _Moment) -> None:
    for name, pose in moment.object_poses.items():
        stage.put(name, pose)
    for part, value in moment.joints.items():
        stage.set_joint(part, value)
    for number, (pinch, half_open_m) in enumerate(moment.hands):
        palm = Pose(pinch.position, pinch.rotation @ DOWN.T)
        inward = -1 if number else 1
        stage.put(f"hand{number}", palm)
        stage.put(f"hand{number}_forearm", Pose((palm @ Pose.at(*_WRIST_M)).position))
        # Each digit swings out from its knuckle, so it stays joined to the palm.
        for digit, side in (("thumb", inward), ("fingers", -inward)):
            knuckle = Pose.at(0, side * _KNUCKLE_M[0], _KNUCKLE_M[1])
            swing = np.arcsin((half_open_m + _FINGER_M - _KNUCKLE_M[0]) / _KNUCKLE_M[1])
            turned = Pose(rotation=turn(X * side * swing))
            stage.put(f"hand{number}_{digit}", palm @ knuckle @ turned)


def _hand(number: int) -> dict[str, ObjectModel]:
    """In the frame of the pinch, with z up. The thumb is on the side of the other hand."""
    inward, drop_m = -1 if number else 1, _KNUCKLE_M[1]
    cuff, elbow = (-0.08, -0.015 * inward, 0.025), (-0.45, -0.08 * inward, 0.15)
    forearm: list[Shape] = [
        _limb((0, 0, 0), cuff, 0.025),
        Capsule(cuff, elbow, 0.034, _SLEEVE, solid=False),
    ]
    palm: list[Shape] = [
        _limb((0.02, y, drop_m + 0.008), (-0.045, 0.6 * y, 0.092), 0.017) for y in (-0.02, 0, 0.02)
    ]

    def digit(x: float, side: int, radius_m: float, reach: float = 1) -> list[Shape]:
        joint = (x, 0.014 * side, -0.45 * drop_m)
        tip = (0.7 * x, 0, -reach * drop_m)
        return [_limb((x, 0, 0), joint, radius_m), _limb(joint, tip, 0.9 * radius_m)]

    spread = ((0.024, 0.95), (0.005, 1), (-0.014, 0.95), (-0.032, 0.8))
    fingers = [shape for x, reach in spread for shape in digit(x, -inward, _FINGER_M, reach)]
    thumb = digit(0, inward, 1.3 * _FINGER_M)
    pieces = {"": palm, "_forearm": forearm, "_thumb": thumb, "_fingers": fingers}
    return {
        f"hand{number}{piece}": ObjectModel(shapes=shapes, footprint=Footprint())
        for piece, shapes in pieces.items()
    }


def _limb(start_m: Triple, end_m: Triple, radius_m: float) -> Capsule:
    return Capsule(start_m, end_m, radius_m, _SKIN, solid=False)


_HANDS = _hand(0) | _hand(1)
