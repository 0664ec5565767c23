"""Drawings and episodes as the store keeps them, and the checks on them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from rungwise.benchmarks.drawanything.drawings.demonstrator import MAX_DEMONSTRATION_ERROR_PX
from rungwise.benchmarks.drawanything.drawings.procedural import Drawing
from rungwise.benchmarks.drawanything.simulator.geometry import CANVAS_PX
from rungwise.benchmarks.drawanything.simulator.metric import Pixels
from rungwise.benchmarks.drawanything.simulator.trajectory import Trajectory
from rungwise.core.findings import Finding
from rungwise.core.store.artifact import Artifact
from rungwise.core.tables.expectations import Rule, validate

DRAWINGS_FILE = "drawings.parquet"
EPISODES_FILE = "episodes.parquet"
TARGETS_FILE = "targets.parquet"


def _between(column: str, low: float, high: float, code: str, message: str) -> Rule:
    limits = {"column": column, "min_value": low, "max_value": high}
    return Rule("expect_column_values_to_be_between", limits, code, message)


_DEMONSTRATION_RULES = (
    Rule(
        "expect_column_values_to_not_be_null",
        {"column": "reach_px"},
        "non-finite",
        "an action is not a number.",
    ),
    _between("reach_px", 0, CANVAS_PX / 2, "off-canvas", "a target lies off the canvas."),
    _between("angle", -np.pi / 4, np.pi / 4, "bad-angle", "the board is turned by {value} rad."),
    _between("inked_steps", 1, 1e9, "blank", "the pen is never down."),
    _between(
        "error_px",
        0,
        MAX_DEMONSTRATION_ERROR_PX,
        "unlike-its-task",
        "it is {value} px from its task's first.",
    ),
)


def drawings_table(drawings: Sequence[Drawing]) -> pa.Table:
    return pa.table(
        {"name": [d.name for d in drawings], "parts": [d.parts_json() for d in drawings]}
    )


def read_drawings_table(artifact: Artifact) -> dict[str, Drawing]:
    rows = artifact.read_table(DRAWINGS_FILE).to_pylist()
    return {row["name"]: Drawing.from_json(row["name"], row["parts"]) for row in rows}


def episodes_table(episodes: Sequence[Trajectory], **columns: Sequence[Any]) -> pa.Table:
    actions = [episode.actions.astype(np.float32).ravel() for episode in episodes]
    return pa.table(
        {
            **columns,
            "angle": [episode.angle for episode in episodes],
            "start": [episode.start for episode in episodes],
            "actions": pa.array(actions, pa.list_(pa.float32())),  # x, y and pen of each step
        }
    )


def episodes_in(table: pa.Table) -> list[Trajectory]:
    columns = (table[name].to_numpy() for name in ("angle", "start", "actions"))
    return [
        Trajectory(float(angle), np.array(start), actions.astype(np.float64).reshape(-1, 3))
        for angle, start, actions in zip(*columns, strict=True)
    ]


def read_episodes(artifact: Artifact, file: str = EPISODES_FILE) -> dict[str, list[Trajectory]]:
    """Each task's episodes, in order."""
    table, by_task = artifact.read_table(file), defaultdict(list)
    for task, episode in zip(table["task"].to_pylist(), episodes_in(table), strict=True):
        by_task[task].append(episode)
    return dict(by_task)


def targets_table(targets: Mapping[str, Sequence[Pixels]]) -> pa.Table:
    pixels = [target.ravel() for of_task in targets.values() for target in of_task]
    tasks = [task for task, of_task in targets.items() for _ in of_task]
    return pa.table({"task": tasks, "pixels": pa.array(pixels, pa.list_(pa.int32()))})


def read_targets(artifact: Artifact) -> dict[str, list[Pixels]]:
    """The target of each recorded demonstration, by task. Scripted ones store none."""
    by_task = defaultdict(list)
    if TARGETS_FILE in artifact:
        table = artifact.read_table(TARGETS_FILE)
        for task, pixels in zip(table["task"].to_pylist(), table["pixels"].to_numpy(), strict=True):
            by_task[task].append(pixels.reshape(3, -1).copy())
    return dict(by_task)


def demonstration_faults(made: Mapping[str, Iterable[tuple[Trajectory, float]]]) -> list[Finding]:
    places, rows = [], []
    for task, demonstrations in made.items():
        for number, (episode, error_px) in enumerate(demonstrations, start=1):
            places.append(f"{task} demonstration {number}")
            rows.append(
                {
                    "angle": episode.angle,
                    "reach_px": np.abs(episode.actions[:, :2] - CANVAS_PX / 2).max(),
                    "inked_steps": int((episode.actions[:, 2] > 0.5).sum()),
                    "error_px": error_px,
                }
            )
    return validate(rows, _DEMONSTRATION_RULES, file=EPISODES_FILE, places=places)
