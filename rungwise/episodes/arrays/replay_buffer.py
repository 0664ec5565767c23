"""The zarr (v2) replay buffers of Diffusion Policy, UMI and Behavior Prompting, zipped or not.

data/NAME                  (steps, ...): the episodes end to end, each row seen before its action
meta/episode_ends          cumulative
meta/task_names, task_lengths, task_data_ends     Behavior Prompting's tasks, within episodes
meta/upsample_index_NAME   for a stream at another rate, its row at each step

The writer is `common/replay_buffer.py` in each of the three repositories.
"""

import json
import math
import re
import zipfile
from collections import Counter
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr

from rungwise.core.tables import limits
from rungwise.episodes.arrays.contents import (
    ACTION,
    Column,
    Contents,
    Demonstration,
    Stored,
    observation_key,
    reading,
)
from rungwise.episodes.faults import Fault, FaultError
from rungwise.episodes.files import locate
from rungwise.episodes.formats import ZARR_MARK
from rungwise.episodes.tables import Array

# No buffer stores its rate. These are those of Push-T and DrawAnything, and of UMI's GoPro.
_USUAL_FPS, _UMI_FPS = 10.0, 59.94
_MOST_STEPS = 100 * limits.MAX_ROWS
_MOST_HEADER_BYTES = limits.MIB
# zarr would run whatever codec a file names, and `pickle` is one.
_IMAGE_CODECS = {f"imagecodecs_{name}" for name in ("jpegxl", "jpeg2k", "jpeg", "png", "webp")}
_CODECS = {"blosc", "zstd", "lz4", "zlib", "gzip", "bz2", "lzma", "delta", "shuffle", "vlen-utf8"}
_NO_BUFFER = (
    f"It has no {ZARR_MARK}. It may be a zarr v3 buffer (save it with zarr_format=2), a copy "
    "made without hidden files, or a zip file with Windows paths (unzip it)"
)
_UMI_POSE = ("eef_pos", "eef_rot_axis_angle", "gripper_width")
_KNOWN_AFTERWARDS = re.compile(r"demo_(start|end)_pose$")


class ReplayBuffer:
    """The arrays of a zarr folder or archive, by their names within it."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        self._root: Path | zipfile.Path
        if path.is_dir():
            files = {file.relative_to(path).as_posix() for file in path.rglob("*")}
            self._root, self._store = path, zarr.storage.LocalStore(path, read_only=True)
        else:
            archive = zipfile.ZipFile(locate(path.parent, path.name))
            files = set(archive.namelist())
            self._root, self._store = zipfile.Path(archive), zarr.storage.ZipStore(path, mode="r")
        # An archive may hold the buffer inside a folder, as Diffusion Policy's downloads do.
        marks = sorted(file for file in files if f"/{file}".endswith(f"/{ZARR_MARK}"))
        if len(marks) != 1:
            cause = f"It holds {len(marks)} zarr buffers, and not one" if marks else _NO_BUFFER
            raise FaultError(Fault("bad-metadata", self.name, cause))
        self._prefix = marks[0].removesuffix(ZARR_MARK)
        self._files = {f.removeprefix(self._prefix) for f in files if f.startswith(self._prefix)}
        self.names = sorted(
            f.removesuffix("/.zarray") for f in self._files if f.endswith("/.zarray")
        )
        self._opened = cache(self._open)

    def array(self, name: str) -> Stored | None:
        """None if it holds objects other than text, which only unpickling could read."""
        place = f"{self.name}/{name}"
        with reading(place):
            with (self._root / f"{self._prefix}{name}/.zarray").open("rb") as file:
                header = json.loads(file.read(_MOST_HEADER_BYTES))
            codecs = {c["id"] for c in [header["compressor"], *(header["filters"] or ())] if c}
            dtype = np.dtype(header["dtype"] if isinstance(header["dtype"], str) else object)
            if dtype.hasobject and not ("vlen-utf8" in codecs and codecs <= _CODECS):
                return None
            if unknown := codecs - _CODECS - _IMAGE_CODECS:
                raise ValueError(f"it needs the codec {min(unknown)!r}, which is never run")
            if math.prod(header["chunks"]) * dtype.itemsize > limits.MAX_BYTES:
                raise ValueError(f"a chunk is over {limits.MAX_BYTES // limits.MIB} MiB")
            for codec in codecs & _IMAGE_CODECS:
                _register(codec)
            shape = tuple(map(int, header["shape"])) or (0,)
            return Stored(name, shape, dtype, partial(self._opened, name))

    def whole(self, name: str, kinds: str = "iu") -> Array:
        """A list in `meta`, of whole numbers unless `kinds` allows other dtypes."""
        array = self.array(name) if name in self.names else None
        with reading(f"{self.name}/{name}"):
            if array is None or len(array.shape) != 1 or array.dtype.kind not in kinds:
                raise ValueError("it is missing, pickled, or not a list of the usual type")
            if array.shape[0] > _MOST_STEPS:
                raise ValueError(f"it has over {_MOST_STEPS:,} rows")
            if kinds != "iu" and self.lost_rows(array).any():  # zarr would read each name as "0"
                raise ValueError("a chunk is missing")
            return np.asarray(array.open()[:], np.int64 if kinds == "iu" else object)

    def lost_rows(self, array: Stored) -> Array:
        """Whether each row lacks a chunk. zarr reads such a row as zeros, with no warning."""
        with reading(f"{self.name}/{array.name}"):
            chunks, start = array.open().chunks, len(array.name) + 1
            inner = (file[start:] for file in self._files if file.startswith(f"{array.name}/"))
            indices = (re.split(r"[./]", file) for file in inner)
            found = Counter(index[0] for index in indices if len(index) == len(chunks))
            grid = [-(-size // chunk) for size, chunk in zip(array.shape, chunks, strict=True)]
            lost = [found[str(row)] < math.prod(grid[1:]) for row in range(grid[0])]
            return np.array(lost, bool)[np.arange(array.shape[0]) // int(chunks[0])]

    def _open(self, name: str) -> Any:
        return zarr.open_array(self._store, path=self._prefix + name, mode="r", zarr_format=2)


def _register(codec: str) -> None:
    from imagecodecs import numcodecs as image_codecs

    numcodecs.register_codec(getattr(image_codecs, codec.partition("_")[2].capitalize()))


def read_replay_buffer(path: Path) -> Contents:
    with reading(path.name):
        buffer = ReplayBuffer(path)
    ends = buffer.whole("meta/episode_ends")
    if not len(ends) or (np.diff(ends, prepend=0) < 0).any() or not 0 < ends[-1] <= _MOST_STEPS:
        cause = f"The list is empty, falls somewhere, or passes {_MOST_STEPS:,} steps"
        raise FaultError(Fault("bad-metadata", f"{path.name}/meta/episode_ends", cause))
    contents = Contents("Diffusion Policy zarr", _USUAL_FPS)
    observed, action = _features(buffer, contents)
    if lead := int(action[0].name != "data/action"):
        contents.format, contents.fps = "UMI zarr", _UMI_FPS
        contents.notes["actions"] = "none are stored, so each is the next frame's pose and width"
    if "meta/task_names" in buffer.names:
        contents.format = "Behavior Prompting zarr"
    contents.notes["frame rate"] = f"not stored, and taken as {contents.fps:g} fps"

    features = {ACTION: action} | {key: (array,) for key, array in observed.items()}
    rows_at = {
        key: _rows_at(buffer, parts, int(ends[-1]), contents) for key, parts in features.items()
    }
    lost = {array.name: buffer.lost_rows(array) for parts in features.values() for array in parts}
    for (start, stop), tasks in zip(
        pairwise([0, *ends.tolist()]), _tasks(buffer, ends), strict=True
    ):
        length, columns, faults = max(stop - start - lead, 0), {}, []
        for key, parts in features.items():
            first = start + (lead if key == ACTION else 0)
            rows = rows_at[key][first : first + length]
            columns[key] = Column(parts, rows)
            for array in parts:
                place = f"{path.name}/{array.name}"
                if len(rows) < length:
                    cause = f"It has {array.shape[0]:,} rows, and the episodes end at {ends[-1]:,}"
                    faults.append(Fault("uneven-arrays", place, cause, feature=key))
                elif (gaps := lost[array.name][rows]).any():
                    # zarr 3 writes no chunk that is all zeros, as one of a flag may well be.
                    code = "missing-chunk" if array.width > 1 else "empty-chunk"
                    frame = int(gaps.argmax())
                    faults.append(Fault(code, place, "A chunk is missing", (), frame, key))
        contents.demonstrations.append(
            Demonstration(path.name, length, columns, tasks, False, faults)
        )
    return contents


def _features(
    buffer: ReplayBuffer, contents: Contents
) -> tuple[dict[str, Stored], tuple[Stored, ...]]:
    """The observed arrays by key, and those that make the action."""
    arrays, observed = {}, {}
    for name in (name for name in buffer.names if not name.startswith("meta/")):
        inner = name.removeprefix("data/")
        array = buffer.array(name) if name.startswith("data/") else None
        if array and array.is_numeric and array.shape[0] <= _MOST_STEPS:
            arrays[inner] = array
            if inner == ACTION:
                continue
            # Other forms of the action, rewards and the final pose would leak the action.
            is_seen = not re.search("action|reward|done", inner) and not _KNOWN_AFTERWARDS.search(
                inner
            )
            if is_seen and (key := observation_key(inner.removeprefix("obs/"), array)):
                observed[key] = array
                continue
        contents.left_out.add(name)
    if ACTION in arrays:
        return observed, (arrays[ACTION],)
    robots = [name.removesuffix("eef_pos") for name in arrays if name.endswith("_eef_pos")]
    pose = (arrays.get(robot + part) for robot in robots for part in _UMI_POSE)
    if action := tuple(filter(None, pose)):
        return observed, action
    cause = "It has neither numbers in data/action nor UMI's data/robot0_eef_pos"
    raise FaultError(Fault("missing-array", buffer.name, cause))


def _rows_at(
    buffer: ReplayBuffer, parts: tuple[Stored, ...], steps: int, contents: Contents
) -> range | Array:
    """The arrays' row at each step, as far as they go."""
    name, count = parts[0].name, min(array.shape[0] for array in parts)
    if (index := f"meta/upsample_index_{name.removeprefix('data/')}") in buffer.names:
        rows = buffer.whole(index)
        if len(rows) != steps or rows.min() < 0 or rows.max() >= count:
            cause = f"It must give one of the {count:,} rows of {name} for each of {steps:,} steps"
            raise FaultError(Fault("bad-metadata", f"{buffer.name}/{index}", cause))
        return rows
    if count > steps:  # at another rate, or of another recording: no row can be trusted
        cause = f"It has {count:,} rows, and the episodes end at {steps:,}"
        contents.faults.append(Fault("surplus-rows", f"{buffer.name}/{name}", cause))
    return range(count)


def _tasks(buffer: ReplayBuffer, ends: Array) -> list[list[tuple[str, range]]]:
    """Each episode's tasks. Frames outside any have the empty text."""
    starts = np.concatenate([[0], ends[:-1]])
    found: list[list[tuple[str, range]]] = [[] for _ in ends]
    if "meta/task_names" in buffer.names:
        names = buffer.whole("meta/task_names", "OU")
        stops, lengths = buffer.whole("meta/task_data_ends"), buffer.whole("meta/task_lengths")
        if not len(names) == len(stops) == len(lengths) or (stops > ends[-1]).any():
            cause = "task_names, task_lengths and task_data_ends disagree, or pass the last episode"
            raise FaultError(Fault("bad-metadata", f"{buffer.name}/meta", cause))
        for name, stop, length in zip(names, stops.tolist(), lengths.tolist(), strict=True):
            episode = int(np.searchsorted(ends, stop))
            stop -= int(starts[episode])
            found[episode].append((str(name), range(max(stop - length, 0), stop)))
    return found
