"""LIBERO's own demonstration files: `TASK_demo.hdf5`, as its `scripts/create_dataset.py` writes.

    data/demo_0/actions                 (steps, 7)
                states                  (steps, n)  time, positions and velocities
                obs/agentview_rgb       (steps, 128, 128, 3)  upside down
                obs/eye_in_hand_rgb
                obs/ee_pos, ee_ori (axis-angle), gripper_states, joint_states

`rungwise.episodes.arrays.hdf5` opens the file, and works out which way up its images are and which
action follows each observation. This module turns that into what our LIBERO policies read.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rungwise.core.errors import InputError
from rungwise.episodes.arrays.contents import ACTION, IMAGES, STATE, Demonstration, reading
from rungwise.episodes.faults import Fault, FaultError
from rungwise.policies.outside.translation import resized

SUFFIX = "_demo.hdf5"
_CAMERAS = {
    "obs/agentview_rgb": "agentview_image",
    "obs/eye_in_hand_rgb": "robot0_eye_in_hand_image",
}
_VECTOR_SIZES = {"actions": 7, "obs/ee_pos": 3, "obs/ee_ori": 3, "obs/gripper_states": 2}
# Each array's key among the columns of a `Demonstration`.
_KEYS = {
    **{name: name.replace("obs/", f"{STATE}.") for name in _VECTOR_SIZES},
    **{name: name.replace("obs/", f"{IMAGES}.") for name in _CAMERAS},
    "actions": ACTION,
}

Arrays = dict[str, NDArray[Any]]


def files_by_task(path: Path) -> dict[str, Path]:
    """`path` is one file, or a folder with files at any depth."""
    if not path.exists():
        raise InputError(path, "there is no such file or folder.")
    found: dict[str, Path] = {}
    for file in sorted(path.rglob(f"[!.]*{SUFFIX}")) if path.is_dir() else [path]:
        if (other := found.setdefault(file.name.removesuffix(SUFFIX), file)) != file:
            raise InputError(file, f"{other} is of the same task. Name a folder with only one.")
    if not found:
        raise InputError(path, f"it holds no file named TASK{SUFFIX}.")
    return found


def read_demonstrations(file: Path, most: int, stride: int, image_px: int) -> Iterator[Arrays]:
    """Each has all its `actions`, and the observations before each stride and at the end."""
    from rungwise.episodes.arrays.hdf5 import read_hdf5

    contents = read_hdf5([file])
    try:
        if not contents.demonstrations:
            raise FaultError(contents.faults[0])
        for demonstration in contents.demonstrations[:most]:
            with reading(demonstration.place):
                _require_libero_layout(demonstration)
                arrays = _arrays(demonstration, stride, image_px)
            yield arrays
    except FaultError as error:
        place = error.fault.file.removeprefix(file.name).lstrip("/")
        raise InputError(file, f"{error.fault.cause}.", place=place or None) from None


def _arrays(demonstration: Demonstration, stride: int, image_px: int) -> Arrays:
    columns = demonstration.columns
    stored = {name: columns[key].parts[0] for name, key in _KEYS.items()}
    steps = np.arange(stored["actions"].shape[0])
    vectors = {name: stored[name].take(steps).astype(float) for name in _VECTOR_SIZES}
    for name, values in vectors.items():
        if not (np.abs(values) <= np.finfo(np.float32).max).all():
            raise _fault(demonstration, f"`{name}` holds a value that is not a finite number")
    actions = vectors["actions"][columns[ACTION].rows]
    # LIBERO's keyboard gives bursts past ±1, which its controller clips. Absolute poses and joint
    # angles are past it most of the time.
    if np.median(np.abs(actions[:, :-1]), axis=0).max() > 1.001:
        cause = "`actions` is mostly outside -1 to 1, so these are not LIBERO's relative actions"
        raise _fault(demonstration, cause)

    rows = np.append(steps[: len(actions) : stride], steps[-1])
    orientation = _quaternions(vectors["obs/ee_ori"])
    state = np.hstack([vectors["obs/ee_pos"], orientation, vectors["obs/gripper_states"]])
    arrays = {"actions": actions.clip(-1, 1), "state": state[rows]}
    for name, camera in _CAMERAS.items():
        images = stored[name].take(rows)[:, :: -1 if columns[_KEYS[name]].is_upside_down else 1]
        arrays[camera] = np.stack([resized(image, (image_px, image_px)) for image in images])
    return arrays


def _quaternions(axis_angles: NDArray[Any]) -> NDArray[Any]:
    """(x, y, z, w). robosuite's angles run to 2π, so the sign of each is the simulator's own."""
    angles = np.linalg.norm(axis_angles, axis=1, keepdims=True)
    return np.hstack([axis_angles * np.sinc(angles / (2 * np.pi)) / 2, np.cos(angles / 2)])


def _require_libero_layout(demonstration: Demonstration) -> None:
    for name, key in _KEYS.items():
        if key not in demonstration.columns:
            kind = "RGB images" if name in _CAMERAS else "numbers"
            raise _fault(demonstration, f"`{name}` is missing, or is not an array of {kind}")
    steps = demonstration.columns[ACTION].parts[0].shape[0]
    if steps < 2:
        raise _fault(demonstration, "`actions` has fewer than two steps")
    for name, key in _KEYS.items():
        (array,) = demonstration.columns[key].parts
        if name in _CAMERAS:
            if array.dtype != np.uint8 or (array.shape[0], array.shape[3]) != (steps, 3):
                found = f"{array.dtype} {array.shape}"
                raise _fault(demonstration, f"`{name}` is {found}, not an RGB image for each step")
        elif array.shape != (shape := (steps, _VECTOR_SIZES[name])):
            raise _fault(demonstration, f"`{name}` has the shape {array.shape}, not {shape}")
    for fault in demonstration.faults:
        if fault.feature in _KEYS.values():
            raise FaultError(fault)


def _fault(demonstration: Demonstration, cause: str) -> FaultError:
    return FaultError(Fault("bad-metadata", demonstration.place, cause))
