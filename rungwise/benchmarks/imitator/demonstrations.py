"""The stages `demonstrations` and `few_shots`: the scripted expert's successful episodes.

Each task is cached by itself, so the nested corpora and all the models share them.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rungwise.benchmarks.imitator import world
from rungwise.benchmarks.imitator.declarations import ALL_DEMONSTRATED, REPLAYS
from rungwise.benchmarks.imitator.identities import (
    corpus_counts,
    demonstration_identity,
    shot_counts,
)
from rungwise.benchmarks.imitator.observations import CAMERAS, STATE, in_strides, policy_inputs
from rungwise.benchmarks.imitator.settings import ImitatorSettings
from rungwise.benchmarks.imitator.world import Cell
from rungwise.benchmarks.imitator.world.playing import demonstrate, play_back
from rungwise.core.findings import Finding
from rungwise.core.stage import Step
from rungwise.core.store import Store
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.fingerprint import seed_from
from rungwise.sim import Robot

PARTS_FILE, EPISODES_FILE = "parts.json", "episodes.parquet"
LABELS = "labels"  # the expert's actions, without the noise that was added to them
_TRIES = 4  # for each demonstration
# Arrays are stored as their bytes: uint8 for cameras, and otherwise float32.
_SCHEMA = pa.schema(
    {"level": pa.string(), "seed": pa.int64(), "looks": pa.int64(), "noise": pa.float64()}
    | dict.fromkeys((STATE, LABELS, *CAMERAS), pa.large_binary())
)


def build_demonstrations(step: Step[ImitatorSettings]) -> None:
    _collect(step, corpus_counts(step.evaluation))


def build_few_shots(step: Step[ImitatorSettings]) -> None:
    _collect(step, shot_counts(step.evaluation))


def parts_of(store: Store, stage: Artifact) -> dict[str, Artifact]:
    """Each task's demonstrations, by its name."""
    return {task: store.artifact(part) for task, part in stage.read_json(PARTS_FILE).items()}


def episodes_of(part: Artifact, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    for batch in pq.ParquetFile(part.path(EPISODES_FILE)).iter_batches(16, columns=columns):
        yield from batch.to_pylist()


def rows_of(episode: Mapping[str, Any], column: str) -> np.ndarray:
    return np.frombuffer(episode[column], np.float32).reshape(episode["looks"], -1)


def _collect(step: Step[ImitatorSettings], counts: Mapping[str, int]) -> None:
    parts = {}
    with step.resources.progress.task("demonstrating tasks", len(counts)) as advance:
        for task, count in counts.items():
            identity = {**demonstration_identity(step.evaluation), "task": task, "count": count}
            parts[task] = step.part(identity, partial(_build_task, task, count))
            advance(1)
    step.out.write_json(PARTS_FILE, {task: part.id for task, part in parts.items()})
    for check in (ALL_DEMONSTRATED, REPLAYS):
        findings = (part.manifest.checks[check.name] for part in parts.values())
        step.out.record_check(check.name, [finding for found in findings for finding in found])
    step.out.metadata["tasks"] = len(parts)
    for total in ("episodes", "attempts", "looks"):
        step.out.metadata[total] = sum(part.metadata[total] for part in parts.values())


def _build_task(task: str, count: int, step: Step[ImitatorSettings]) -> None:
    jobs = [(cell, number) for cell in world.cells([task]) for number in range(count)]
    outcomes = step.resources.get(Robot).map(partial(_demonstration, step.settings), jobs)
    kept = dict.fromkeys(world.cells([task]), 0)
    totals, failed_replays = {"attempts": 0, "looks": 0}, []
    with pq.ParquetWriter(
        step.out.path(EPISODES_FILE),
        _SCHEMA,
        compression="zstd",
        use_dictionary=False,
        write_statistics=False,
    ) as writer:
        for (cell, _), (attempts, row) in zip(jobs, outcomes, strict=True):
            totals["attempts"] += attempts
            if row is None:
                continue
            if not kept[cell] and not _replays(cell, row["seed"], row["actions"]):
                cause = f"the demonstration with seed {row['seed']} fails when it is replayed."
                failed_replays.append(Finding("error", "replay-fails", cell.key, cause))
            kept[cell] += 1
            totals["looks"] += row["looks"]
            writer.write_table(pa.Table.from_pylist([row], _SCHEMA))
    short = [
        Finding(
            "warning" if found else "error",
            "few-demonstrations",
            cell.key,
            f"the expert gave {found} of {count} demonstrations, with {_TRIES} tries for each.",
        )
        for cell, found in kept.items()
        if found < count
    ]
    step.out.record_check(ALL_DEMONSTRATED.name, short)
    step.out.record_check(REPLAYS.name, failed_replays)
    step.out.metadata |= totals | {"episodes": sum(kept.values())}


def _demonstration(
    settings: ImitatorSettings, job: tuple[Cell, int]
) -> tuple[int, dict[str, Any] | None]:
    """The number of tries, and the demonstration's row if one of them succeeded."""
    cell, number = job
    for tried in range(_TRIES):
        seed = 2 * seed_from("demonstration", cell.key, number, tried) + 1
        noise = settings.action_noise / (1 + tried)
        shown = demonstrate(cell, seed, noise, settings.image_px, settings.stride)
        if shown.metrics["success"]:
            labels = in_strides(shown.labels, settings.stride)
            arrays = policy_inputs(shown.observations) | {LABELS: labels}
            row = {"level": cell.level, "seed": seed, "looks": len(labels), "noise": noise}
            columns = {key: each.tobytes() for key, each in arrays.items()}
            return tried + 1, row | columns | {"actions": shown.actions}
    return _TRIES, None


def _replays(cell: Cell, seed: int, actions: np.ndarray) -> bool:
    return bool(play_back(cell, seed, actions, idle_steps=0)["success"])
