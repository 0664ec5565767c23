"""The stage `demonstrations`: the expert's successes, or the episodes of the user's data set.

Each is an .npz file with the observations and the `actions`, a row for each step. The expert's are
cached by task.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rungwise.core.errors import UsageError, suggest
from rungwise.core.findings import Finding, errors_in
from rungwise.core.stage import Step
from rungwise.core.store import Store
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.fingerprint import seed_from
from rungwise.policies.outside.translation import ACTIONS, Observation, resized
from rungwise.remote.environment import RemoteEnv
from rungwise.remote.guest.spaces import is_image
from rungwise.remote.link import Message
from rungwise.robots.agents import Script
from rungwise.robots.gym.envs import EnvConfig, GuestEnv, GuestEnvs, GuestTask, described_in
from rungwise.robots.gym.settings import SimSettings
from rungwise.robots.interface import ERROR, Action, Episode, Outcome
from rungwise.robots.rollout import Workers

INDEX_FILE, _FINDINGS = "index.json", "demonstrations"
_TRIES = 3  # for each demonstration that is asked for


def build_demonstrations(
    step: Step[Any], identity: Mapping[str, Any], config: EnvConfig
) -> list[Finding]:
    if source := step.evaluation.request.source:
        parts = [step.part(identity, partial(_read, Path(source)))]
    else:
        described, parts = described_in(step.inputs["environment"]), []
        if "robot" in described:
            raise UsageError("The robot has no expert. Give demonstrations with --source.")
        shared = {**identity, **{key: each for key, each in described.items() if key != "tasks"}}
        envs = _RecordingEnvs(config, described, step.settings)
        with (
            closing(Workers(step, envs, Script("expert"))) as workers,
            step.resources.progress.task("demonstrating", len(described["tasks"])) as advance,
        ):
            for task in described["tasks"]:
                parts.append(step.part({**shared, "task": task}, partial(_record, workers, task)))
                advance(1)
    index = [{**row, "part": part.id} for part in parts for row in part.read_json(INDEX_FILE)]
    step.out.write_json(INDEX_FILE, index)
    step.out.metadata |= {"episodes": len(index), "steps": sum(row["steps"] for row in index)}
    return [finding for part in parts for finding in part.manifest.checks[_FINDINGS]]


def index_of(store: Store, stage: Artifact) -> list[dict[str, Any]]:
    """A row for each demonstration, with its `task`, `instruction`, `fps` and `path`."""
    part = cache(store.artifact)
    rows = stage.read_json(INDEX_FILE) if INDEX_FILE in stage else []
    return [{**row, "path": part(row["part"]).path(row["file"])} for row in rows]


def load(path: Path, image_px: int | None = None) -> dict[str, Any]:
    """Its images have the size at which they were stored."""
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def prompts_in(
    store: Store, stage: Artifact
) -> Callable[[Message, int], Callable[[int | None], Observation] | None]:
    """From a task and an episode's number to its prompt. A task's demonstrations take turns."""
    index = index_of(store, stage)
    has_one_task = len({(row["task"], row["instruction"]) for row in index}) == 1

    @cache
    def paths(name: str, instruction: str | None) -> list[Path]:
        named = [row for row in index if row["task"] == name]
        instructed = [row for row in index if has_one_task or row["instruction"] == instruction]
        return [row["path"] for row in named or instructed]

    def prompt(task: Message, number: int) -> Callable[[int | None], Observation] | None:
        found = paths(task["name"], task["instruction"])
        return partial(load, found[number % len(found)]) if found else None

    return prompt


def export(index: Sequence[Mapping[str, Any]], folder: Path) -> None:
    from rungwise.episodes import Recording, write_dataset

    def recording(row: Mapping[str, Any]) -> Recording:
        values, cameras = {}, {}
        for key, rows in load(row["path"]).items():
            name, is_named = key.replace("/", "."), key.startswith("observation.")
            if is_image(rows[0]):
                cameras[name if is_named else f"observation.images.{name}"] = rows
            else:
                plain = "action" if key == ACTIONS else f"observation.{name}"
                values[name if is_named else plain] = rows
        return Recording(task=row["instruction"] or row["task"], values=values, cameras=cameras)

    write_dataset(folder, map(recording, index), fps=index[0]["fps"])


class _RecordingEnv(GuestEnv):
    """Noise moves the robot, and what the expert intended stays the label."""

    def __init__(self, episode: Episode, remote: RemoteEnv, settings: SimSettings) -> None:
        super().__init__(episode, remote)
        self._settings, self._rng = settings, np.random.default_rng([episode.seed, 1])
        self._rows: list[dict[str, Any]] = []

    def step(self, action: Action) -> None:
        settings, seen = self._settings, self.observe(None)
        if settings.observations is None or any(
            _parsed(name)[0] not in seen for name in settings.observations
        ):
            seen = self.observe(settings.image_px)
        size, row = (settings.image_px, settings.image_px), {}
        for name, (key, part) in _chosen(settings.observations, seen, seen).items():
            value = seen[key]
            row[name] = resized(value, size) if is_image(value) else _part(value.ravel(), part)
        self._rows.append(row | {ACTIONS: action.astype("f4")})
        super().step(action + self._rng.normal(0, settings.action_noise, action.shape))

    def outcome(self) -> Outcome:
        arrays = {key: np.stack([row[key] for row in self._rows]) for key in self._rows[0]}
        about = {"instruction": self.instruction, "fps": self.remote.start.fps}
        return {"metrics": self.metrics, "arrays": arrays, **about}


class _RecordingEnvs(GuestEnvs):
    def __init__(self, config: EnvConfig, described: Message, settings: SimSettings) -> None:
        super().__init__(config, described)
        self._settings = settings

    def env(self, episode: Episode, remote: RemoteEnv) -> GuestEnv:
        return _RecordingEnv(episode, remote, self._settings)


def _record(workers: Workers, task: Message, step: Step[Any]) -> None:
    """An environment that never says which episodes succeed has all of them kept."""
    wanted, name, tried = step.settings.demonstrations, task["name"], list[Outcome]()

    def kept() -> list[Outcome]:
        finished = [outcome for outcome in tried if ERROR not in outcome]
        is_judged = any("success" in outcome["metrics"] for outcome in finished)
        return [outcome for outcome in finished if outcome["metrics"].get("success", not is_judged)]

    while count := min(wanted - len(kept()), _TRIES * wanted - len(tried)):
        seeds = [seed_from("demonstration", name, len(tried) + n) for n in range(count)]
        tried += [each for (each,) in workers.map([[Episode(GuestTask(task), s)] for s in seeds])]
    found = _write(step, name, kept())
    cause = f"the expert succeeded in {found} of {len(tried)} attempts."
    short = Finding("warning" if found else "error", "few-demonstrations", name, cause)
    step.out.record_check(_FINDINGS, [short] if found < wanted else [])
    step.out.partial |= any(ERROR in outcome for outcome in tried)


def _read(source: Path, step: Step[Any]) -> None:
    from rungwise.episodes import Dataset, validate

    findings, size = validate(source).report.findings, (step.settings.image_px,) * 2
    step.out.record_check(_FINDINGS, findings)

    def episodes() -> Iterator[Outcome]:
        dataset = Dataset(source)
        info = dataset.info
        if not (actions := ["action"] if "action" in info.features else info.action_keys):
            raise UsageError(f"No feature of {source} is called an action.")
        numeric = (key for key, feature in info.features.items() if feature.is_numeric)
        states = info.state_keys or [key for key in numeric if key.startswith("observation.")]
        usual = [*states, *info.cameras]
        if not (keys := _chosen(step.settings.observations, usual, info.features)):
            raise UsageError(
                f"{source} has no state and no camera. Name what a policy sees with --set "
                f"observations=KEY,KEY, from {', '.join(info.features)}."
            )
        with step.resources.progress.task("decoding episodes", len(dataset.episodes)) as advance:
            for episode in sorted(dataset.episodes):
                arrays = {
                    name: dataset.pictures(episode, key, None, size)
                    if key in info.cameras
                    else _part(dataset.vectors(episode, [key]), part)
                    for name, (key, part) in keys.items()
                } | {ACTIONS: dataset.vectors(episode, actions)}
                instruction = dataset.instructions(episode)[0] if dataset.has_tasks else ""
                yield {"arrays": arrays, "instruction": instruction, "fps": info.fps}
                advance(1)

    _write(step, "", [] if errors_in(findings) else episodes())


def _write(step: Step[Any], task: str, episodes: Iterable[Outcome]) -> int:
    index: list[dict[str, Any]] = []
    for number, episode in enumerate(episodes):
        arrays, digest = episode["arrays"], hashlib.sha256()
        np.savez_compressed(step.out.path(f"{number}.npz"), allow_pickle=False, **arrays)
        for key, rows in arrays.items():
            digest.update(key.encode() + rows.tobytes())
        about = {key: episode[key] for key in ("instruction", "fps")}
        stored = {"file": f"{number}.npz", "digest": digest.hexdigest()[:16]}
        index.append({"task": task, **about, **stored, "steps": len(arrays[ACTIONS])})
    step.out.write_json(INDEX_FILE, index)
    return len(index)


def _chosen(
    wanted: Sequence[str] | None, usual: Iterable[str], known: Iterable[str]
) -> dict[str, tuple[str, slice]]:
    """For each input of the policy, its observation and the part of it."""
    if not wanted:
        return {key: (key, slice(None)) for key in usual}
    chosen = {name: _parsed(name) for name in wanted}
    for key, _ in chosen.values():
        if key not in known:
            raise UsageError(f"observations: there is no '{key}'. {suggest(key, known)}")
    return chosen


def _parsed(name: str) -> tuple[str, slice]:
    if cut := re.fullmatch(r"(.+)\[(\d*):(\d*)\]", name):
        return cut[1], slice(int(cut[2] or 0), int(cut[3]) if cut[3] else None)
    return name, slice(None)


def _part(vectors: NDArray[Any], part: slice) -> NDArray[np.float32]:
    if not (values := vectors[..., part]).size:
        size = vectors.shape[-1]
        raise UsageError(f"observations: [{part.start}:{part.stop}] has none of {size} numbers.")
    return values.astype(np.float32)
