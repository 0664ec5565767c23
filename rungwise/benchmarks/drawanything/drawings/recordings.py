"""Demonstrations that the authors' code recorded, such as the paper's 50 test drawings.

They are zarr buffers in which each named task is one demonstration of a drawing:

    data/action (steps, 3), data/agent_pos (steps, 2)     a row is observed before its action
    labels/boundary_angle (steps, 1)                      the board's angle, in radians
    labels/drawing_image (steps, 512, 512, 3)             the ink; a task's last row is its target
    meta/task_names, task_lengths, task_data_ends

A prompt's images are drawn again from its actions, at the size that the policy takes. The target
is the stored image, as in the authors' `draw_runner.py`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rungwise.benchmarks.drawanything.drawings.demonstrator import MAX_DEMONSTRATION_ERROR_PX
from rungwise.benchmarks.drawanything.drawings.procedural import Drawing, joined
from rungwise.benchmarks.drawanything.drawings.strokes import MAX_STEPS
from rungwise.benchmarks.drawanything.simulator import metric
from rungwise.benchmarks.drawanything.simulator.geometry import CANVAS_PX, Floats, turn
from rungwise.benchmarks.drawanything.simulator.trajectory import Trajectory
from rungwise.core.errors import InputError
from rungwise.core.findings import CheckReport, Finding
from rungwise.episodes.arrays.contents import Stored, reading
from rungwise.episodes.arrays.replay_buffer import ReplayBuffer

_ROW_SHAPES = {
    "data/action": (3,),
    "data/agent_pos": (2,),
    "labels/boundary_angle": (1,),
    "labels/drawing_image": (CANVAS_PX, CANVAS_PX, 3),
}
_REPLAY_TOLERANCE_PX = 1.0  # an exact replay scores about 0.05 px against its own stored image
_MISSING_CHUNK = (
    "a chunk is missing. Finish the download, or restore the file. zarr 3 leaves out a chunk of "
    "zeros unless it saves with write_empty_chunks."
)


@dataclass(frozen=True, eq=False)
class RecordedDemonstration:
    """One demonstration. Its target image is large, and is read only on request."""

    place: str  # for messages
    episode: Trajectory
    images: Stored
    last_row: int

    def target(self) -> metric.Pixels:
        with reading(self.place):
            (image,) = self.images.take(np.array([self.last_row]))
        return metric.reference_pixels_in(image, self.episode.angle)

    def replay_faults(self, target: metric.Pixels) -> Iterator[Finding]:
        """Checks that the actions draw the target, which was saved before the last action."""
        if not target.size:
            cause = "its labels/drawing_image has no blue ink. It must be RGB, from 0 to 255."
            yield Finding("error", "blank-target", self.place, cause)
            return
        episode = self.episode
        replay = Trajectory(episode.angle, episode.start, episode.actions[:-1])
        if (error_px := replay.final_error_px(target)) > _REPLAY_TOLERANCE_PX:
            gap = f"ink that is {error_px:.1f} px from" if error_px < np.inf else "none of"
            yield Finding(
                "error" if error_px > MAX_DEMONSTRATION_ERROR_PX else "warning",
                "unlike-its-target",
                self.place,
                f"replaying its actions gives {gap} its labels/drawing_image. Check that "
                "DrawAnything-Sim recorded it, at 10 Hz and in pixels.",
            )


def read_recordings(
    files: Sequence[Path],
) -> tuple[dict[str, list[RecordedDemonstration]], list[Finding]]:
    """Each drawing's demonstrations by its task name, and what is wrong with the files."""
    by_task: dict[str, list[RecordedDemonstration]] = defaultdict(list)
    findings = []
    for file in files:
        try:
            for task, recording in _recordings_in(file):
                if cause := _fault_of(recording.episode):
                    findings.append(Finding("error", "bad-demonstration", recording.place, cause))
                else:
                    by_task[task].append(recording)
        except InputError as error:
            findings.append(Finding("error", "unreadable", error.where, error.cause))
    return dict(by_task), findings


def check_recordings(files: Sequence[Path]) -> CheckReport:
    """Everything that a run checks, for `rungwise check`."""
    by_task, findings = read_recordings(files)
    recordings = [recording for of_task in by_task.values() for recording in of_task]
    for recording in recordings:
        try:
            findings += recording.replay_faults(recording.target())
        except InputError as error:
            findings.append(Finding("error", "unreadable", error.where, error.cause))
    counts = {"drawings": len(by_task), "demonstrations": len(recordings)}
    return CheckReport("drawings", counts, findings)


def drawing_of(name: str, episode: Trajectory) -> Drawing:
    """The strokes that a demonstration drew, on the upright board."""
    pens = episode.pens()
    runs = np.split(pens, np.flatnonzero(np.diff(pens[:, 4])) + 1)
    return Drawing(name, joined([turn(run[:, :2], -episode.angle) for run in runs if run[0, 4]]))


def _recordings_in(file: Path) -> Iterator[tuple[str, RecordedDemonstration]]:
    with reading(file.name):
        buffer = ReplayBuffer(file)
    *vectors, images = arrays = [_array(buffer, name) for name in _ROW_SHAPES]
    names = buffer.whole("meta/task_names", "OU")
    ends, lengths = buffer.whole("meta/task_data_ends"), buffer.whole("meta/task_lengths")
    rows = min(array.shape[0] for array in arrays)
    if not (
        0 < len(names) == len(ends) == len(lengths)
        and ((lengths > 0) & (lengths <= ends) & (ends <= rows)).all()
    ):
        raise InputError(
            f"{file.name}/meta",
            "task_names, task_lengths and task_data_ends are empty, disagree, or pass the "
            f"{rows:,} rows of the arrays.",
        )
    for array in arrays:  # zarr would read a lost chunk as zeros, and so a board as upright
        if buffer.lost_rows(array)[ends - 1 if array is images else slice(None)].any():
            raise InputError(f"{file.name}/{array.name}", _MISSING_CHUNK)
    actions, positions, angles = (_first_rows(buffer, array, ends.max()) for array in vectors)
    for number, (task, first, end) in enumerate(zip(names, ends - lengths, ends, strict=True), 1):
        episode = Trajectory(angles[end - 1].item(), positions[first], actions[first:end])
        place = f"{file.name}, demonstration {number} ({task})"
        yield str(task), RecordedDemonstration(place, episode, images, end - 1)


def _first_rows(buffer: ReplayBuffer, array: Stored, count: int) -> Floats:
    with reading(f"{buffer.name}/{array.name}"):
        return array.take(np.arange(count)).astype(float)


def _array(buffer: ReplayBuffer, name: str) -> Stored:
    array, shape = buffer.array(name) if name in buffer.names else None, _ROW_SHAPES[name]
    # The authors' mouse recorder stores an angle as a scalar, and their generator as a vector.
    if array and array.is_numeric and (array.shape[1:] or (1,)) == shape:
        return array
    cause = f"it needs {name} with rows of shape {shape}, as DrawAnything-Sim records it."
    raise InputError(buffer.name, cause)


def _fault_of(episode: Trajectory) -> str | None:
    if not np.isfinite([episode.angle, *episode.start, *episode.actions.ravel()]).all():
        return "an action, the first position or the angle is not a finite number."
    if np.abs([episode.start, *episode.actions[:, :2]]).max() > 2 * CANVAS_PX:
        return "it starts far off the canvas, or an action leads there."
    if abs(episode.angle) > 2 * np.pi:
        return f"its labels/boundary_angle is {episode.angle:.1f}. It must be in radians."
    if not (episode.actions[:-1, 2] > 0.5).any():
        return "the pen is never down."
    if len(episode.actions) > MAX_STEPS:
        return f"it has over {MAX_STEPS:,} steps."
    return None
