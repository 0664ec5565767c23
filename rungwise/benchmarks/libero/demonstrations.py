"""The stage `demonstrations`: the expert's successes, each proven by a replay."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from rungwise.benchmarks.libero.declarations import ALL_DEMONSTRATED, REPLAYS
from rungwise.benchmarks.libero.expert import expert
from rungwise.benchmarks.libero.ingestion import selection_of
from rungwise.benchmarks.libero.playing import (
    Episode,
    Play,
    Simulator,
    check_starts,
    journalled,
    read_episodes,
    write_episodes,
)
from rungwise.benchmarks.libero.settings import LiberoSettings
from rungwise.benchmarks.libero.stages import demonstrating_identity
from rungwise.benchmarks.libero.tasks import Task
from rungwise.core.artifact import Artifact
from rungwise.core.findings import Finding
from rungwise.core.fingerprint import seed_from
from rungwise.core.stage import Step
from rungwise.sim.poses import Floats

_NOISE_MEMORY = 0.8  # the correlation from one step to the next
_NOISE_SHARES = np.array([1, 1, 1, 0.25, 0.25, 0.25, 0])  # of position, rotation and gripper


def build_demonstrations(step: Step[LiberoSettings]) -> None:
    settings, out, tasks = step.settings, step.out, selection_of(step).demonstrated
    work = partial(demonstrate, Simulator.of(step), settings.demonstrations, settings.action_noise)
    jobs = {task.key: task for task in tasks}
    entries = journalled(step, demonstrating_identity(step.evaluation), jobs, work, "demonstrating")
    kept = [(task, entry) for task in tasks for entry in entries[task.key]["kept"]]
    write_episodes(
        out,
        [Episode.from_json(entry) for _, entry in kept],
        task=[task.name for task, _ in kept],
        key=[task.key for task, _ in kept],
    )
    check_starts(out, [(task.name, entries[task.key]["faults"]) for task in tasks])
    unsound, short = [], []
    for task in tasks:
        entry = entries[task.key]
        for seed in entry["unsound"]:
            cause = f"the demonstration with seed {seed} does not succeed when it is replayed."
            unsound.append(Finding("error", "replay-fails", task.name, cause))
        if len(entry["kept"]) < settings.demonstrations:
            cause = f"the expert succeeded in {len(entry['kept'])} of {entry['attempts']} attempts."
            short.append(Finding("warning", "few-demonstrations", task.name, cause))
    out.record_check(REPLAYS.name, unsound)
    out.record_check(ALL_DEMONSTRATED.name, short)
    out.metadata |= {"tasks": len(tasks), "attempts": sum(e["attempts"] for e in entries.values())}


def demonstrate(simulator: Simulator, count: int, noise: float, task: Task) -> dict[str, Any]:
    """Noise shows a learner how to recover. What the expert intended stays the label."""
    kept: list[Episode] = []
    faults: dict[str, str] = {}
    attempts = 0
    while len(kept) < count and attempts < 2 * count + 2:
        seed = seed_from("demonstration", task.key, attempts)
        play, noises = (
            Play(simulator, task.problem, seed),
            _noises(noise * (attempts % 3) / 2, seed),
        )
        episode = play.finish(expert(task.problem, play.env.world), noises)
        faults |= episode.start_faults
        kept += [episode] if episode.metrics["strict_success"] else []
        attempts += 1
    entries = [episode.to_json() for episode in kept]
    unsound = [e["seed"] for e in entries if not replays(simulator, task, Episode.from_json(e))]
    return {"kept": entries, "attempts": attempts, "faults": faults, "unsound": unsound}


def replays(simulator: Simulator, task: Task, episode: Episode) -> bool:
    play = Play(simulator, task.problem, episode.seed)
    for action in episode.actions:
        play.take(action)
    return bool(play.episode.metrics["strict_success"])


def demonstrations_in(artifact: Artifact) -> dict[str, list[Episode]]:
    """By `Task.key`."""
    by_task = defaultdict(list)
    for row, episode in read_episodes(artifact):
        by_task[row["key"]].append(episode)
    return dict(by_task)


def _noises(size: float, seed: int) -> Iterator[Floats]:
    rng, noise = np.random.default_rng([seed, 1]), np.zeros(len(_NOISE_SHARES))
    while True:
        fresh = (1 - _NOISE_MEMORY**2) ** 0.5 * rng.standard_normal(len(noise))
        noise = _NOISE_MEMORY * noise + fresh
        yield size * _NOISE_SHARES * noise
