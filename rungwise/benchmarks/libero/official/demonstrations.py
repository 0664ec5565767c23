"""Demonstrations in the official scene: the scripted expert's successes, or LIBERO's own files.

Drawing costs far more than physics here. So only the steps that a policy reads are drawn, only
once an episode has succeeded, and every model that is trained shares the images.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rungwise.benchmarks.libero.declarations import ALL_DEMONSTRATED, REPLAYS, START_FAULTS
from rungwise.benchmarks.libero.observations import ACTION, CAMERAS, STATE, in_strides
from rungwise.benchmarks.libero.official.episodes import (
    OfficialEnv,
    OfficialEnvs,
    Simulator,
    Start,
)
from rungwise.benchmarks.libero.official.hdf5 import Arrays, files_by_task, read_demonstrations
from rungwise.benchmarks.libero.official.mirror import OfficialHand, require_known
from rungwise.benchmarks.libero.official.plan import OfficialTask
from rungwise.benchmarks.libero.world.demonstrator import disturbed_expert
from rungwise.benchmarks.libero.world.rules import SuccessCheck
from rungwise.core.errors import RungwiseError
from rungwise.core.findings import Finding, some_of
from rungwise.core.stage import Check, Step
from rungwise.core.store import Store
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.digests import content_digest
from rungwise.core.store.fingerprint import seed_from
from rungwise.policies.outside.translation import ACTIONS, Observation, resized
from rungwise.robots.agents import Script
from rungwise.robots.interface import Agent, Env, Episode, Outcome
from rungwise.robots.rollout import Workers

INDEX_FILE = "index.json"
_ATTEMPTS = 3  # for each demonstration that is asked for
_LONGEST_STEPS = 240  # for each step of the goal; a longer episode is a poor example
_CHECK_OF_FAULT = {**START_FAULTS, "replay-fails": REPLAYS}


class Recording(NamedTuple):
    arrays: Arrays
    env: OfficialEnv  # at the end of the episode


@dataclass(frozen=True)
class Recorder:
    """Makes a demonstration: all its `actions`, and observations at each stride and at the end."""

    stride: int
    image_px: int
    render_px: int
    noise: float
    is_draft: bool

    def record(self, simulator: Simulator, task: OfficialTask, number: int) -> Recording | None:
        """None if the expert fails in every attempt."""
        for attempt in range(_ATTEMPTS):
            seed = seed_from("demonstration", task.key, number, attempt)
            # An installed task's own start states are kept for evaluation.
            start = Start(task, None, is_draft=self.is_draft)
            env = OfficialEnv(Episode(start, seed), simulator, self.render_px)
            if arrays := self._attempt(env):
                return Recording(arrays, env)
        return None

    def __call__(self, envs: Sequence[Env], agent: Agent) -> list[Outcome]:
        """The workers' rollout loop. It replays each task's first demonstration as a check."""
        (env,) = envs
        assert isinstance(env, OfficialEnv)
        number = env.episode.sample
        if (recording := self.record(env.simulator, env.planned.task, number)) is None:
            return [{"arrays": None, "faults": {}}]
        faults = dict(recording.env.start_faults)
        if number == 0 and not _replays(recording.env):
            faults["replay-fails"] = "its actions do not reach the goal when they are replayed."
        return [{"arrays": recording.arrays, "faults": faults}]

    def _attempt(self, env: OfficialEnv) -> Arrays | None:
        """Runs the expert past LIBERO's success, until everything is let go and at rest."""
        env.reset()
        problem, world = env.planned.task.problem, env.mirror()
        steps = disturbed_expert(problem, OfficialHand(world), env.episode.seed, self.noise)
        success_check, intended, moments = SuccessCheck(problem, world), [], []
        for step in range(_LONGEST_STEPS * len(problem.steps)):
            if step % self.stride == 0:
                moments.append(_moment(env))
            action, disturbance = next(steps)
            intended.append(action)
            env.execute(action + disturbance)
            if success_check.watch():
                break
        if not (env.latest["is_solved"] and success_check.metrics["strict_success"]):
            return None
        states, snapshots = zip(*moments, _moment(env), strict=True)
        drawn = [env.draw(self.render_px, snapshot=each, draft=self.is_draft) for each in snapshots]
        size = (self.image_px, self.image_px)
        images = {key: np.stack([resized(each[key], size) for each in drawn]) for key in CAMERAS}
        return {ACTIONS: np.array(intended), STATE: np.array(states), **images}


def build_demonstrations(
    step: Step[Any], identity: Mapping[str, Any], tasks: Sequence[OfficialTask], envs: OfficialEnvs
) -> dict[Check, list[Finding]]:
    """`identity` has all that decides one of the expert's demonstrations, besides its task."""
    settings, index, too_few = step.settings, list[dict[str, Any]](), []
    has_files = settings.demonstration_files is not None
    parts = list(_read(step, tasks) if has_files else _recorded(step, identity, tasks, envs))
    for task, part in parts:
        index += [{"task": task.key, "part": part.id, **row} for row in part.read_json(INDEX_FILE)]
    for task in tasks:
        if (found := sum(row["task"] == task.key for row in index)) < settings.demonstrations:
            cause = f"it has {found} of the {settings.demonstrations} demonstrations asked for."
            too_few.append(Finding("warning", "few-demonstrations", task.name, cause))
    step.out.write_json(INDEX_FILE, index)
    step.out.metadata |= {"episodes": len(index), "steps": sum(row["steps"] for row in index)}
    return {ALL_DEMONSTRATED: too_few} | {
        check: _findings(check, parts) for check in _CHECK_OF_FAULT.values()
    }


def _findings(check: Check, parts: Sequence[tuple[OfficialTask, Artifact]]) -> list[Finding]:
    """The findings from when the demonstrations were recorded. An unmade check warns."""
    findings = [found for _, part in parts for found in part.manifest.checks.get(check.name, ())]
    if unchecked := {task.name for task, part in parts if check.name not in part.manifest.checks}:
        cause = "not checked, since these demonstrations were read and not simulated."
        findings.append(Finding("warning", "not-checked", some_of(sorted(unchecked), 1), cause))
    return findings


def recorder_for(settings: Any) -> Recorder:
    sizes = (settings.stride, settings.image_px, settings.render_px)
    is_draft = settings.training_images == "draft"
    return Recorder(*sizes, settings.action_noise, is_draft)


@dataclass(frozen=True)
class Stored:
    file: Path
    digest: str


def stored_demonstrations(store: Store, stage: Artifact) -> dict[str, list[Stored]]:
    """By `OfficialTask.key`."""
    part, by_task = cache(store.artifact), dict[str, list[Stored]]()
    for row in stage.read_json(INDEX_FILE) if INDEX_FILE in stage else ():
        stored = Stored(part(row["part"]).path(row["file"]), row["digest"])
        by_task.setdefault(row["task"], []).append(stored)
    return by_task


def frames(stride: int, file: Path) -> Arrays:
    """Loads a demonstration in the form that a policy trained here reads."""
    with np.load(file, allow_pickle=False) as stored:
        arrays = dict(stored)
    return {ACTION: in_strides(arrays.pop(ACTIONS), stride), **arrays}


def each_step(arrays: Arrays, stride: int) -> Observation:
    """Expands to a row per step, and one for the end. Observations repeat within a stride."""
    steps = len(arrays[ACTIONS])
    rows = [*(np.arange(steps) // stride), -1]
    return {key: value if key == ACTIONS else value[rows] for key, value in arrays.items()}


@lru_cache(maxsize=4)
def prompt_on_request(
    source: Path | tuple[Path, str],
    recorder: Recorder,
    task: OfficialTask,
    number: int,
    image_px: int | None,
) -> Observation:
    """A demonstration for a user's policy. `source` is the user's files, or a simulator."""
    recorder = replace(recorder, image_px=image_px or recorder.image_px)
    if isinstance(source, Path):
        file = files_by_task(source).get(task.name)
        found = read_demonstrations(file, number + 1, 1, recorder.image_px) if file else ()
        arrays, stride = next(reversed(list(found)), None), 1
    else:
        require_known([task])
        with closing(Simulator(*source)) as simulator:  # the policy's simulator is in mid-episode
            # Where the expert fails, another demonstration takes that one's turn.
            made = (recorder.record(simulator, task, number + n) for n in range(_ATTEMPTS))
            arrays, stride = next((each.arrays for each in made if each), None), recorder.stride
    if arrays is None:
        raise RungwiseError(f"There is no demonstration of {task.name} to prompt the policy with.")
    return each_step(arrays, stride)


def _replays(env: OfficialEnv) -> bool:
    """Whether a finished episode's actions succeed again from the same start."""
    actions = env.taken
    env.reset()
    for action in actions:
        env.execute(action)
    return bool(env.latest["is_solved"])


def _moment(env: OfficialEnv) -> tuple[Any, Any]:
    """The robot's state, and what is needed to draw the scene later."""
    return env.observe(None)[STATE], env.latest["snapshot"]


def _recorded(
    step: Step[Any], identity: Mapping[str, Any], tasks: Sequence[OfficialTask], envs: OfficialEnvs
) -> Iterator[tuple[OfficialTask, Artifact]]:
    """Records demonstrations. Each is cached separately, so asking for more keeps the rest."""
    require_known(tasks)
    wanted = [(task, number) for task in tasks for number in range(step.settings.demonstrations)]
    identities = [{**identity, "task": task.key, "number": number} for task, number in wanted]
    is_missing = [step.evaluation.store.find(key) is None for key in identities]
    missing = [each for each, lacks in zip(wanted, is_missing, strict=True) if lacks]
    recorder = recorder_for(step.settings)
    with (
        closing(Workers(step, envs, Script("expert"), recorder)) as workers,
        step.resources.progress.task("demonstrating", len(wanted)) as advance,
    ):
        made = workers.map([[Episode(Start(task, None), 0, sample=n)] for task, n in missing])
        for (task, number), key, lacks in zip(wanted, identities, is_missing, strict=True):
            outcome = next(made)[0] if lacks else {}
            where = f"{task.name}, demonstration {number}"
            yield task, step.part(key, partial(_write_recording, where, outcome))
            advance(1)


def _write_recording(where: str, outcome: Outcome, step: Step[Any]) -> None:
    """Faults only warn: LIBERO draws the starts, and training reads the images as recorded."""
    _write([outcome["arrays"]] if outcome["arrays"] else [], step)
    for code, check in _CHECK_OF_FAULT.items():
        cause = outcome["faults"].get(code)
        step.out.record_check(check.name, [Finding("warning", code, where, cause)] if cause else [])


def _read(
    step: Step[Any], tasks: Sequence[OfficialTask]
) -> Iterator[tuple[OfficialTask, Artifact]]:
    settings, source = step.settings, Path(step.settings.demonstration_files)
    files = files_by_task(source)
    sizes = (settings.demonstrations, settings.stride, settings.image_px)
    if not (named := [task for task in tasks if task.name in files]):
        raise RungwiseError(
            f"No file in {source} is named for a task here, such as {tasks[0].name}."
        )
    with step.resources.progress.task("reading demonstrations", len(named)) as advance:
        for task in named:
            file = files[task.name]
            identity = {"hdf5": content_digest(step.evaluation.store, file), "sizes": sizes}
            yield task, step.part(identity, partial(_write, read_demonstrations(file, *sizes)))
            advance(1)


def _write(demonstrations: Iterable[Arrays], step: Step[Any]) -> None:
    index = []
    for number, arrays in enumerate(demonstrations):
        arrays |= {key: arrays[key].astype(np.float32) for key in (ACTIONS, STATE)}
        np.savez_compressed(step.out.path(f"{number}.npz"), allow_pickle=False, **arrays)
        digest = hashlib.sha256(b"".join(arrays[key].tobytes() for key in sorted(arrays)))
        steps = len(arrays[ACTIONS])
        index.append({"file": f"{number}.npz", "digest": digest.hexdigest()[:16], "steps": steps})
    step.out.write_json(INDEX_FILE, index)
