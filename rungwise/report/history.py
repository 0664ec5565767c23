"""A model's results over time: what changed between them, including regraded verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from rungwise.core.results import Result
from rungwise.report.formatting import join_words
from rungwise.report.leaderboard import all_settings
from rungwise.report.urls import trial_name

_MAX_LISTED = 100
_ATTEMPT = ["condition", "split", "item", "sample", "train_seed"]


@dataclass(frozen=True)
class HistoryEntry:
    """One result in a model's history."""

    result: Result
    changes: list[str]  # since the run before it


def history_entries(history: Sequence[Result]) -> list[HistoryEntry]:
    """Each result with what changed since the one before, newest first."""
    befores = [None, *history]
    found = [
        HistoryEntry(result, _changes(before, result) if before else ["first run"])
        for before, result in zip(befores, history, strict=False)
    ]
    return found[::-1]


def _changes(before: Result, now: Result) -> list[str]:
    changes = []
    if before.scope.data_digest != now.scope.data_digest:
        changes.append("different data, so the scores are not comparable")
    if before.model.spec != now.model.spec:
        changes.append(f"model {now.model.spec}")
    if before.model_identity.revision != now.model_identity.revision:
        changes.append(f"revision {(now.model_identity.revision or 'unknown')[:24]}")
    if before.request.epoch != now.request.epoch:
        changes.append("rerun with fresh responses")
    old, new = all_settings(before, [now]), all_settings(now, [before])
    changes += [
        f"{key} {old.get(key, 'unset')[:40]} → {new.get(key, 'unset')[:40]}"
        for key in old | new
        if old.get(key) != new.get(key)
    ]
    if before.has_errors and not now.has_errors:
        changes.append("errors retried")
    rebuilt = [stage for stage, id_ in now.artifacts.items() if before.artifacts.get(stage) != id_]
    return changes or [f"{join_words(rebuilt)} rebuilt" if rebuilt else "nothing changed"]


class ChangedVerdict(BaseModel):
    """One trial whose verdict changed."""

    trial: dict[str, str]  # its name in a link to the trials page
    item: str
    rung: str | None
    improved: bool
    value_before: float
    value_now: float
    answer_before: str | None
    answer_now: str | None


class Regrade(BaseModel):
    """Two scorings of one model's attempts, by the headline metric."""

    model: str
    compared: int
    improved: int
    worsened: int
    moves: list[ChangedVerdict]  # the first of them


def earlier_scoring(history: Sequence[Result]) -> Result | None:
    """The latest result before the current one that scored the same records differently."""
    current = history[-1]
    if not current.headline or not _records(current):
        return None
    for earlier in reversed(history[:-1]):
        if not earlier.headline or _records(earlier) != _records(current):
            break
        if earlier.artifacts["trials"] != current.artifacts["trials"]:
            return earlier
    return None


def changed_verdicts(before: Result, now: Result) -> Regrade | None:
    """Compare two scorings of the same attempts. None if they have no verdicts in common."""
    metric = now.metrics[0]
    value = f"metrics.{metric.key}"
    if value not in before.trials or value not in now.trials:
        return None
    old = before.trials[[*_ATTEMPT, value, "answer"]].rename(columns={value: "value"})
    new = now.trials[[*_ATTEMPT, value, "answer", "rung"]].rename(columns={value: "value"})
    pairs = new.merge(old, on=_ATTEMPT, suffixes=("_now", "_before"), validate="one_to_one").dropna(
        subset=["value_now", "value_before"]
    )
    moved = pairs[pairs["value_now"] != pairs["value_before"]]
    improved = (moved["value_now"] > moved["value_before"]) == metric.higher_is_better
    listed = moved.assign(improved=improved).head(_MAX_LISTED).astype(object)
    return Regrade(
        model=now.model.label,
        compared=len(pairs),
        improved=int(improved.sum()),
        worsened=int((~improved).sum()),
        moves=[
            ChangedVerdict(**row, trial=trial_name(row))
            for row in listed.where(listed.notna(), None).to_dict("records")
        ],
    )


def _records(result: Result) -> str | None:
    """The content of the responses or rollouts. Other stages may depend on the grader."""
    stages = [stage for stage in result.artifacts if stage != "judgments"]
    before = stages[: stages.index("trials")]
    return result.artifacts[before[-1]].rpartition("/")[2] if before else None
