"""Writing a LeRobot v3.0 data set, one episode at a time.

recording = Recording(
    task="Draw the letter A.",
    values={"observation.state": states, "action": actions},    # each (frames, ...)
    cameras={"observation.images.top": pictures},               # (frames, height, width, 3)
)
write_dataset("letters", [recording], fps=10)
"""

import json
import shutil
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rungwise.core.errors import RungwiseError, UsageError
from rungwise.episodes.files import stays_inside
from rungwise.episodes.footage import (
    CHUNKS_SIZE,
    CameraWriter,
    Encoding,
    Footage,
    describe_video,
    encode_png,
)
from rungwise.episodes.info import COUNTERS, INFO_FILE, NUMERIC, V3
from rungwise.episodes.statistics import STATS_FILE, Statistics, Tally
from rungwise.episodes.tables import Array, to_column
from rungwise.episodes.video import Picture, decode_frames, to_pictures

_PICTURES_MEASURED = 8  # of each episode
_PIXELS_A_SIDE = 32


@dataclass(frozen=True, kw_only=True)
class Recording:
    """One episode to write. The writer adds the timestamps and counters."""

    task: str | Sequence[str]  # one text, or one for each frame
    values: Mapping[str, Array] = field(default_factory=dict)
    cameras: Mapping[str, Iterable[Picture] | Footage] = field(default_factory=dict)


def write_dataset(
    root: str | PathLike[str],
    recordings: Iterable[Recording],
    *,
    fps: float,
    robot_type: str | None = None,
    names: Mapping[str, Sequence[str]] | None = None,
    tasks: Sequence[str] = (),
    encoding: Encoding | Mapping[str, Encoding] = "h264",
    channels_first: bool = False,
    file_mb: float = 100,
) -> None:
    """Writes a whole data set or nothing. The first recording decides the features.

    `names` names each dimension of a feature. `tasks` are numbered first, in their order.
    `encoding` may differ by camera: `lossless` is RGB H.264, for masks, and `png` embeds pictures
    in the tables. `channels_first` only changes how shapes are declared.
    """
    with new_folder(Path(root)) as folder:
        writer = _Writer(folder, fps, names or {}, encoding, channels_first, file_mb)
        writer.tasks = {text: index for index, text in enumerate(dict.fromkeys(tasks))}
        with closing(writer):
            for recording in recordings:
                writer.add(recording)
        writer.write_metadata(robot_type)


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A folder to fill, which appears at `target` only once it is complete."""
    target = target.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UsageError(f"{target} is already there. Give a new or empty folder.")
    unfinished = target.with_name(f".{target.name[:100]}-{uuid.uuid4().hex[:8]}")
    try:
        unfinished.mkdir(parents=True)
        yield unfinished
        if target.exists():  # it may be someone's working directory, so it must stay
            for child in unfinished.iterdir():
                shutil.move(child, target)
        else:
            unfinished.rename(target)
    except OSError as error:
        raise RungwiseError(f"Cannot write {target}: {error.strerror or error}.") from None
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


@dataclass
class _Writer:
    root: Path
    fps: float
    names: Mapping[str, Sequence[str]]
    encoding: Encoding | Mapping[str, Encoding]
    channels_first: bool
    file_mb: float

    def __post_init__(self) -> None:
        self.fps = int(self.fps) if self.fps == int(self.fps) else self.fps
        self.features: dict[str, dict[str, Any]] = {}
        self.tasks: dict[str, int] = {}
        self.episodes: list[dict[str, Any]] = []
        self.frames = self.data_files = self.data_bytes = 0
        self.tallies: dict[str, Tally] = defaultdict(Tally)
        self.pictures_measured: dict[str, int] = defaultdict(int)
        self.cameras: dict[str, CameraWriter] = {}
        self.declared: dict[str, Mapping[str, Any]] = {}
        self.table: pq.ParquetWriter | None = None

    def refuse(self, key: str, cause: str) -> RungwiseError:
        return RungwiseError(f"Cannot write episode {len(self.episodes)}, {key}: {cause}.")

    def add(self, recording: Recording) -> None:
        values = {key: np.asarray(array) for key, array in recording.values.items()}
        keys = [*values, *recording.cameras]
        for key in keys:
            if key in COUNTERS or "/" in key or not stays_inside(key) or keys.count(key) > 1:
                raise self.refuse(key, "the key is taken, or is not a plain name")
        if self.features and (odd := (self.features.keys() - COUNTERS.keys()) ^ set(keys)):
            raise self.refuse(min(odd), "every episode must have the same features")
        sized = [*values.values(), *recording.cameras.values(), recording.task]
        lengths = [
            len(each) for each in sized if hasattr(each, "__len__") and type(each) is not str
        ]
        if not (length := next(iter(lengths), 0)):
            raise self.refuse("task", "it has no frames, or nothing that tells how many")
        texts = [recording.task] * length if isinstance(recording.task, str) else recording.task
        values |= {
            "timestamp": (np.arange(length) / self.fps).astype(np.float32),
            "frame_index": np.arange(length),
            "episode_index": np.full(length, len(self.episodes)),
            "index": self.frames + np.arange(length),
            "task_index": np.array([self.tasks.setdefault(t, len(self.tasks)) for t in texts]),
        }
        row: dict[str, Any] = {
            "episode_index": len(self.episodes),
            "tasks": list(dict.fromkeys(texts)),
            "length": length,
            "dataset_from_index": self.frames,
            "dataset_to_index": self.frames + length,
            "meta/episodes/chunk_index": 0,
            "meta/episodes/file_index": 0,
        }
        columns = {key: self.add_values(key, array, length, row) for key, array in values.items()}
        for key, source in recording.cameras.items():
            if embedded := self.add_camera(key, source, length, row):
                columns[key] = pa.array(
                    embedded, pa.struct({"bytes": pa.binary(), "path": pa.string()})
                )
        self.add_rows(pa.table({key: columns[key] for key in self.features if key in columns}), row)
        self.episodes.append(row)
        self.frames += length

    def declare(self, key: str, dtype: str, shape: Sequence[int], names: Any) -> None:
        entry = {"dtype": dtype, "shape": list(shape), "names": names}
        if (first := self.features.setdefault(key, entry)) != entry:
            raise self.refuse(
                key, f"it is {dtype} {list(shape)}, not {first['dtype']} {first['shape']}"
            )

    def add_values(self, key: str, values: Array, length: int, row: dict[str, Any]) -> pa.Array:
        dtype = "string" if values.dtype.kind in "UO" and values.ndim == 1 else values.dtype.name
        names, shape = self.names.get(key), values.shape[1:] or (1,)
        if dtype != "string" and not NUMERIC.fullmatch(dtype):
            raise self.refuse(key, f"{dtype} cannot be stored")
        if len(values) != length:
            raise self.refuse(key, f"it has {len(values)} frames, not {length}")
        if names and len(shape) == 1 and len(names) != shape[0]:
            raise self.refuse(key, f"{len(names)} names are given for {shape[0]} dimensions")
        self.declare(key, dtype, shape, list(names) if names else None)
        if dtype != "string":
            if not np.isfinite(values).all():
                raise self.refuse(
                    key, f"frame {np.argwhere(~np.isfinite(values))[0, 0]} is not finite"
                )
            row |= _statistics_columns(key, self.tallies[key].add(values.reshape(length, *shape)))
        return to_column(values)

    def add_camera(
        self, key: str, source: Iterable[Picture] | Footage, length: int, row: dict[str, Any]
    ) -> list[dict[str, Any]]:
        """Returns the cells of the camera's column, if its pictures are embedded."""
        encoding = (
            self.encoding if isinstance(self.encoding, str) else self.encoding.get(key, "h264")
        )
        is_copy = isinstance(source, Footage)
        is_video = is_copy or encoding != "png"
        if is_video and key not in self.cameras:
            file_bytes = round(self.file_mb * 2**20)
            self.cameras[key] = CameraWriter(self.root, key, self.fps, encoding, file_bytes)
        measured = sorted({*np.linspace(0, length - 1, _PICTURES_MEASURED).astype(int).tolist()})
        if isinstance(source, Footage):
            row |= self.cameras[key].copy(source, length)
            self.declared[key] = source.declared
            folder, name = source.path.parent, source.path.name
            source = to_pictures(decode_frames(folder, name, source.start_s, self.fps, measured))

        cells, pixels, count = [], [], 0
        for count, picture in enumerate(source, 1):
            if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3:
                found = f"{picture.dtype} {picture.shape}"
                raise self.refuse(key, f"a picture must be uint8 (height, width, 3), not {found}")
            axes = dict(zip(("height", "width", "channels"), picture.shape, strict=True))
            axes = {"channels": 3} | axes if self.channels_first else axes
            self.declare(key, "video" if is_video else "image", [*axes.values()], [*axes])
            if is_copy or count - 1 in measured:
                stride = max(1, max(picture.shape) // _PIXELS_A_SIDE)
                pixels.append(picture[::stride, ::stride].reshape(-1, 3, 1, 1) / np.float32(255))
            if not is_video:
                cells.append({"bytes": encode_png(picture), "path": f"frame-{count - 1:06d}.png"})
            elif not is_copy:
                self.cameras[key].encode(picture)
        if not is_copy and count != length:
            raise self.refuse(key, f"it has {count} frames, not {length}")
        if is_video and not is_copy:
            row |= self.cameras[key].end_episode()
        statistics = self.tallies[key].add(np.concatenate(pixels))
        row |= _statistics_columns(key, statistics | {"count": np.array([len(pixels)])})
        self.pictures_measured[key] += len(pixels)
        return cells

    def add_rows(self, rows: pa.Table, row: dict[str, Any]) -> None:
        if self.table is None or self.data_bytes >= self.file_mb * 2**20:
            if self.table is not None:
                self.table.close()
            chunk, number = divmod(self.data_files, CHUNKS_SIZE)
            path = self.root / V3.data_path.format(chunk_index=chunk, file_index=number)
            path.parent.mkdir(parents=True, exist_ok=True)
            self.table = pq.ParquetWriter(path, rows.schema, compression="snappy")
            self.data_files, self.data_bytes = self.data_files + 1, 0
        self.table.write_table(rows)
        self.data_bytes += rows.nbytes
        row["data/chunk_index"], row["data/file_index"] = divmod(self.data_files - 1, CHUNKS_SIZE)

    def close(self) -> None:
        for writer in (self.table, *self.cameras.values()):
            if writer is not None:
                writer.close()

    def write_metadata(self, robot_type: str | None) -> None:
        import pandas as pd

        if not self.episodes:
            raise RungwiseError("There is no episode to write.")
        episodes_file = self.root / V3.episodes_file / "chunk-000/file-000.parquet"
        episodes_file.parent.mkdir(parents=True)
        pq.write_table(pa.Table.from_pylist(self.episodes), episodes_file)
        # LeRobot reads the text as the index of a pandas frame.
        tasks = pd.Series(self.tasks, name="task_index").rename_axis("task")
        tasks.to_frame().to_parquet(self.root / V3.tasks_file)

        totals = {key: tally.total() for key, tally in self.tallies.items()}
        for key, count in self.pictures_measured.items():
            totals[key]["count"] = np.array([count])
        for key, camera in self.cameras.items():
            described = describe_video(self.root / camera.file(0), self.fps)
            declared = self.declared.get(key) or {"video.is_depth_map": False}
            self.features[key]["info"] = {**declared, **described}
        info = {
            "codebase_version": "v3.0",
            "robot_type": robot_type,
            "total_episodes": len(self.episodes),
            "total_frames": self.frames,
            "total_tasks": len(self.tasks),
            "chunks_size": CHUNKS_SIZE,
            "data_files_size_in_mb": max(1, round(self.file_mb)),
            "video_files_size_in_mb": max(1, round(self.file_mb)),
            "fps": self.fps,
            "splits": {"train": f"0:{len(self.episodes)}"},
            "data_path": V3.data_path,
            "video_path": V3.video_path if self.cameras else None,
            "features": self.features,
        }
        statistics = {key: _as_lists(total) for key, total in totals.items()}
        for file, content in ((STATS_FILE, statistics), (INFO_FILE, info)):
            (self.root / file).write_text(json.dumps(content, indent=4), encoding="utf-8")


def _as_lists(statistics: Statistics) -> dict[str, Any]:
    lists = {name: values.tolist() for name, values in statistics.items()}
    return lists | {"count": [int(statistics["count"].item())]}


def _statistics_columns(key: str, statistics: Statistics) -> dict[str, Any]:
    return {f"stats/{key}/{name}": values for name, values in _as_lists(statistics).items()}
