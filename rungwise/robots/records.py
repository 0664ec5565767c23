"""How every simulated benchmark stores its rollouts.

    rollouts.parquet   a row for each `Rollout`
    run.json           the notes on how the agent was run, and the remote robot if there was one
    videos/ROW.mp4     of episodes that were recorded as they ran

Images are not stored. A seed and the actions replay an episode.
"""

import base64
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from rungwise.core.replays import INSTRUCTION
from rungwise.core.store.artifact import Artifact, Draft
from rungwise.core.trials import MISSED_LABEL, Detail, Trial
from rungwise.robots import format1
from rungwise.robots.interface import Episode, Outcome

ROLLOUTS_FILE, RUN_FILE = "rollouts.parquet", "run.json"
_SCHEMA = pa.schema(
    {
        "task": pa.string(),
        "sample": pa.int64(),
        "condition": pa.string(),
        "train_seed": pa.int64(),
        "seed": pa.int64(),
        "instruction": pa.string(),
        "steps": pa.int64(),
        "actions": pa.large_list(pa.float64()),  # step after step
        "metrics": pa.map_(pa.string(), pa.float64()),
        "error": pa.string(),
        "info": pa.string(),  # JSON
    }
)


def outcome(actions: ArrayLike, metrics: Mapping[str, float], **info: Any) -> Outcome:
    """Builds an `Env.outcome`. `info` is any other JSON, and its `video` an MP4 in base 64."""
    np.save(file := io.BytesIO(), actions)
    return {"npy": base64.b64encode(file.getvalue()).decode(), "metrics": dict(metrics), **info}


@dataclass(frozen=True, kw_only=True, eq=False)
class Rollout:
    """One episode of one agent. An episode that ended in an error has no actions or metrics."""

    task: str
    sample: int = 0
    condition: str | None = None
    train_seed: int | None = None
    seed: int | None = None  # None in some of version 0.1's, where the task and sample give it
    instruction: str = ""
    steps: int = 0
    actions: NDArray[Any] = field(default_factory=lambda: np.empty((0, 0)))  # (steps, action)
    metrics: Mapping[str, float] = field(default_factory=dict)
    error: str | None = None
    info: Mapping[str, Any] = field(default_factory=dict)  # the rest of its outcome

    @classmethod
    def of(cls, episode: Episode, train_seed: int | None, outcome: Outcome) -> Self:
        row = {name: getattr(episode, name) for name in ("sample", "condition", "seed")}
        row |= {"task": episode.task_name, "instruction": episode.instruction}
        row |= {key: value for key, value in outcome.items() if key not in ("npy", "both")}
        if "npy" in outcome:
            actions = np.load(io.BytesIO(base64.b64decode(outcome["npy"])), allow_pickle=False)
        else:
            actions = format1.actions_in(outcome)
        return cls.from_row(row | {"train_seed": train_seed, "actions": actions})

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """Keys that are not fields go into `info`."""
        names = {each.name for each in fields(cls)}
        values = {key: value for key, value in row.items() if key in names and value is not None}
        values |= {"steps": len(values["actions"])} if "actions" in values else {}
        return cls(**values, info={key: value for key, value in row.items() if key not in names})

    def cut(self, steps: int | None) -> Self:
        actions = self.actions[:steps]
        return replace(self, actions=actions, steps=len(actions))

    def trial(
        self,
        metrics: Mapping[str, float] | None = None,
        *,
        instruction: str = "",
        sub_goals: Sequence[str] = (),
        **labels: Any,
    ) -> Trial:
        """`labels` are the fields of `Trial` that the benchmark decides, such as item and rung.

        `metrics` replace the environment's. Their `first_missed` is an index into `sub_goals`.
        """
        metrics = dict(self.metrics if metrics is None else metrics)
        missed = metrics.pop("first_missed", None) if sub_goals else None
        texts = {
            INSTRUCTION: instruction,
            "Error": self.error,
            MISSED_LABEL: None if missed is None else sub_goals[int(missed)],
        }
        return Trial(
            status="error" if self.error else "ok",
            metrics=metrics,
            condition=self.condition,
            sample=self.sample,
            train_seed=self.train_seed,
            usage={} if self.error else {"steps": self.steps},
            details=[Detail(label=label, text=text) for label, text in texts.items() if text],
            **labels,
        )


class StoredRollouts(NamedTuple):
    rollouts: list[Rollout]
    notes: list[str]
    robot: Mapping[str, Any] | None  # a remote robot's metadata


def video_file(row: int) -> str:
    return f"videos/{row}.mp4"


def write_rollouts(out: Draft, stored: StoredRollouts) -> None:
    rows: list[dict[str, Any]] = []
    for number, rollout in enumerate(stored.rollouts):
        info = {key: value for key, value in rollout.info.items() if value is not None}
        if video := info.pop("video", None):
            out.path(video_file(number)).write_bytes(base64.b64decode(video))
        actions = rollout.actions.astype(float).ravel()
        rows.append(vars(rollout) | {"actions": actions, "info": json.dumps(info)})
    out.write_table(ROLLOUTS_FILE, pa.Table.from_pylist(rows, _SCHEMA))
    out.write_json(RUN_FILE, {"notes": stored.notes, "robot": stored.robot})
    out.metadata |= {"episodes": len(rows), "steps": sum(row["steps"] for row in rows)}


def read_rollouts(stage: Artifact) -> StoredRollouts:
    if RUN_FILE not in stage:
        rows, run = format1.read(stage)
        return StoredRollouts(list(map(Rollout.from_row, rows)), **run)
    table, rollouts = stage.read_table(ROLLOUTS_FILE), []
    for row, cell in zip(table.drop_columns("actions").to_pylist(), table["actions"], strict=True):
        actions = cell.values.to_numpy().reshape(row["steps"], -1) if cell.values else None
        row |= {"actions": actions, "metrics": dict(row["metrics"]), **json.loads(row.pop("info"))}
        rollouts.append(Rollout.from_row(row))
    return StoredRollouts(rollouts, **stage.read_json(RUN_FILE))
