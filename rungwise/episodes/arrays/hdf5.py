"""The HDF5 files of robomimic and LIBERO, and robosuite's raw recordings.

data                      attributes env_args (JSON) and, in LIBERO, problem_info (JSON)
data/demo_0/actions       (frames, 7)
data/demo_0/obs/NAME      a vector or a camera. A raw recording has only MuJoCo's `states`.
mask/valid                the names of the demonstrations that are held out

The writers are robomimic's scripts/dataset_states_to_obs.py and LIBERO's scripts/create_dataset.py.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from rungwise.core.tables import limits
from rungwise.episodes.arrays.contents import (
    ACTION,
    STATE,
    Column,
    Contents,
    Demonstration,
    Stored,
    observation_key,
    reading,
)
from rungwise.episodes.faults import Fault, FaultError
from rungwise.episodes.files import locate

_USUAL_FPS = 20.0  # robosuite's control_freq
# What belongs to a step's action, and not to its observation.
_STEP_KEYS = {
    "actions": ACTION,
    "abs_actions": "absolute_action",
    "actions_abs": "absolute_action",
    "rewards": "next.reward",
    "dones": "next.done",
}
_STEPS_COMPARED = 1000
_LIBERO_OBSERVATIONS = {"obs/agentview_rgb", "obs/eye_in_hand_rgb"}


@dataclass(frozen=True)
class _Conventions:
    task: str
    image_convention: str | None  # robosuite's: "opengl" stores the bottom row first
    is_libero: bool  # whether it has the attributes that LIBERO's script writes
    held_out: frozenset[str]


def read_hdf5(files: Sequence[Path]) -> Contents:
    """A file among several that cannot be read is a fault, and the others are still read."""
    contents = Contents("robomimic HDF5", fps=0)
    for path in files:
        try:
            with reading(path.name):
                _add_file(contents, path)
        except FaultError as error:
            contents.faults.append(error.fault)
    return contents


def _add_file(contents: Contents, path: Path) -> None:
    file = h5py.File(locate(path.parent, path.name), "r", locking="best-effort")
    if name := file.visititems_links(lambda n, link: n if _leads_out(link) else None):
        raise FaultError(Fault("unsafe-path", path.name, f"{name} is a link to another file"))
    data = file.get("data")
    names = [n for n in data if isinstance(data.get(n), h5py.Group)] if _is_group(data) else []
    if not names:
        cause = "It has no demonstrations in a group `data`, as robomimic's and LIBERO's files do"
        raise FaultError(Fault("bad-metadata", path.name, cause))
    if lost := [name for name in {*data} - {*names} if re.fullmatch(r"demo_\d+", name)]:
        cause = f"`data/{min(lost)}` is damaged, or is not a group of arrays"
        raise FaultError(Fault("unreadable-file", path.name, cause))
    names.sort(key=lambda name: (re.sub(r"\d+$", "", name), len(name), name))  # demo_2, demo_10

    arguments = _json(data, "env_args")
    settings = arguments.get("env_kwargs") or _json(data, "env_info")
    settings = settings if isinstance(settings, dict) else {}
    is_libero = "macros_image_convention" in data.attrs and "problem_info" in data.attrs
    instruction = _json(data, "problem_info").get("language_instruction")
    instruction = "".join(instruction) if isinstance(instruction, list) else instruction
    valid = _stored(file, "mask/valid", path.name) if "mask/valid" in file else None
    held_out = valid.take(np.arange(valid.shape[0])) if valid and valid.shape[0] else ()
    image_convention = _text(data.attrs.get("macros_image_convention"))
    conventions = _Conventions(
        task=str(instruction or arguments.get("env_name") or settings.get("env_name") or ""),
        image_convention=image_convention if image_convention in ("opengl", "opencv") else None,
        is_libero=is_libero,
        held_out=frozenset(map(_text, held_out)),
    )
    found = [_demonstration(contents, data, name, path.name, conventions) for name in names]

    fps = _fps(settings.get("control_freq"), found[0])
    if contents.fps and fps != contents.fps:
        cause = f"It was recorded at {fps:g} fps, and the files before it at {contents.fps:g}"
        raise FaultError(Fault("wrong-frame-rate", path.name, cause))
    robots = settings.get("robots")
    contents.fps = fps
    contents.robot_type = "+".join(map(str, robots)) if isinstance(robots, list) else robots
    contents.demonstrations += found
    if isinstance(total := data.attrs.get("num_demos"), np.integer) and total > len(names):
        cause = f"`num_demos` is {total}, but the file holds {len(names)}"
        contents.faults.append(Fault("fewer-demonstrations", path.name, cause))
    if is_libero:
        contents.format = "LIBERO HDF5"


def _demonstration(
    contents: Contents, data: h5py.Group, name: str, file: str, conventions: _Conventions
) -> Demonstration:
    group, place = data[name], f"{file}/data/{name}"
    arrays = {inner: _stored(group, inner, place) for inner in _array_names(group)}
    keys = {inner: _STEP_KEYS[inner] for inner in arrays if inner in _STEP_KEYS}
    for inner, array in arrays.items():
        if inner.startswith("obs/") and (key := observation_key(inner[4:], array)):
            keys[inner] = key
    faults = []
    if "obs" not in group and "states" in arrays:
        keys["states"] = STATE
        cause = "There is no `obs` group, so the simulator's `states` are read as the observation"
        faults.append(Fault("no-observations", file, cause))
    keys = {inner: key for inner, key in keys.items() if arrays[inner].is_numeric}
    unread = arrays.keys() - keys
    contents.left_out |= {n if n.startswith("obs/") else n.partition("/")[0] for n in unread}

    # Copies of LIBERO that were replayed by others lack its attributes, and keep its cameras.
    usual = "opengl" if arrays.keys() & _LIBERO_OBSERVATIONS else None
    is_upside_down = (conventions.image_convention or usual) == "opengl"
    if is_upside_down and any(array.is_camera for array in arrays.values()):
        why = (
            "the file says that they are"
            if conventions.image_convention
            else "LIBERO's cameras are"
        )
        contents.notes["images"] = f"flipped top to bottom, since {why} upside down"
    steps = arrays["actions"].shape[0] if "actions" in keys else 0
    if steps > limits.MAX_ROWS:
        raise FaultError(Fault("unreadable-file", place, f"It has over {limits.MAX_ROWS:,} steps"))
    lag = int(_observes_after_acting(arrays, conventions.is_libero))
    if lag:
        contents.notes["timing"] = (
            "LIBERO stores each observation after its action, so it is paired with the next one"
        )
    length, columns = max(steps - lag, 0), {}
    for inner, key in keys.items():
        if (rows := arrays[inner].shape[0]) != steps and "actions" in keys:
            cause = f"`{inner}` has {rows} rows, and `actions` has {steps}"
            faults.append(Fault("uneven-arrays", place, cause, feature=key))
        if rows and not group[inner].id.get_storage_size():
            cause = f"`{inner}` was created, and no value was written to it"
            faults.append(Fault("empty-chunk", place, cause, feature=key))
        first = lag if inner in _STEP_KEYS else 0
        columns[key] = Column((arrays[inner],), range(first, first + length), is_upside_down)
    task = str(_json(group, "ep_meta").get("lang") or conventions.task).strip('" ')
    tasks = [(task, range(length))]
    return Demonstration(place, length, columns, tasks, name in conventions.held_out, faults)


def _observes_after_acting(arrays: Mapping[str, Stored], is_libero: bool) -> bool:
    """LIBERO's script stores each observation after its action, and others' replays before it.

    Copying can lose or keep the attributes, so the arm's joints decide where they are stored. A row
    of `states` is always from before its action, and starts with the time and those joints.
    """
    states, joints = arrays.get("states"), arrays.get("obs/joint_states")
    if not (states and joints and states.is_numeric and joints.is_numeric):
        return is_libero
    steps = states.shape[0]
    if steps < 2 or joints.shape != (steps, 7) or len(states.shape) != 2 or states.width < 8:
        return is_libero
    rows = np.arange(min(steps, _STEPS_COMPARED))
    arm, observed = states.take(rows)[:, 1:8].astype(float), joints.take(rows[:-1])
    with np.errstate(all="ignore"):
        before, after = (np.abs(observed - each).sum() for each in (arm[:-1], arm[1:]))
    # LIBERO's own replay drifts from `states`, so only a clear match overrules its attributes.
    return not before < after / 2 if is_libero else bool(after < before)


def _array_names(group: h5py.Group) -> Iterator[str]:
    for name, child in group.items():
        if isinstance(child, h5py.Dataset):
            yield name
        elif _is_group(child):
            yield from (f"{name}/{inner}" for inner in child if not _is_group(child.get(inner)))


def _stored(group: h5py.Group, name: str, place: str) -> Stored:
    array = group[name]
    if array.is_virtual or array.external:
        raise FaultError(Fault("unsafe-path", place, f"`{name}` keeps its values in another file"))
    return Stored(name, array.shape or (0,), array.dtype, partial(group.get, name))


def _fps(declared: object, first: Demonstration) -> float:
    if isinstance(declared, int | float) and 1e-3 <= declared <= 1e6:
        return float(declared)
    # A raw recording declares none, but a MuJoCo state begins with the time.
    states = first.columns[STATE].parts[0] if STATE in first.columns else None
    if states and states.name == "states" and len(states.shape) == 2 and states.shape[0] > 2:
        steps_s = np.diff(states.take(np.arange(3))[:, 0])
        if 1e-6 < steps_s[0] < 1e3 and np.isclose(*steps_s):
            return round(1 / float(steps_s[0]), 3)
    return _USUAL_FPS


def _leads_out(link: object) -> bool:
    return not isinstance(link, h5py.HardLink | h5py.SoftLink)


def _is_group(node: object) -> bool:
    return isinstance(node, h5py.Group)


def _text(value: object) -> str:
    if value is None:
        return ""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _json(node: h5py.Group, attribute: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(parsed := json.loads(_text(node.attrs.get(attribute))), dict):
            return parsed
    return {}
