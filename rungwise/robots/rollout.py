"""The rollout loop, and how its episodes are batched, spread over workers and journalled.

An `AttemptError` or an action that is not finite ends one episode as an error, which the next run
tries again. Any other exception ends the run.
"""

import os
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rungwise.core.stage import Failure, Step
from rungwise.remote import AttemptError
from rungwise.remote.reads import UsersFiles
from rungwise.robots.agents import robot_of
from rungwise.robots.format1 import outcomes_in
from rungwise.robots.interface import ERROR, Action, Agent, Env, Envs, Episode, Outcome, Reads

_Job = Sequence[Episode]  # journalled together
Loop = Callable[[Sequence[Env], Agent], list[Outcome]]

_CAUSES_NAMED = 3


def rollout(envs: Sequence[Env], agent: Agent) -> list[Outcome]:
    """Runs a batch of episodes to their ends, in lockstep."""
    errors: dict[Env, str] = {}

    @contextmanager
    def attempting(*some: Env) -> Iterator[None]:
        try:
            yield
        except AttemptError as error:
            for env in some:
                errors[env] = str(error)
                env.stop()

    def running() -> list[Env]:
        return [env for env in envs if env not in errors and not env.is_over]

    for env in envs:
        with attempting(env):
            env.reset()
    if ready := running():
        with attempting(*ready):
            agent.reset(ready)
    for env in running():
        with attempting(env):
            env.start()
    while active := running():
        with attempting(*active):
            for env, action in zip(active, agent.act(active), strict=True):
                with attempting(env):
                    env.step(finite(action))
    return [{ERROR: errors[env]} if env in errors else env.outcome() for env in envs]


def finite(actions: Action) -> Action:
    if not np.isfinite(actions).all():
        raise AttemptError("The policy gave an action that is not finite.")
    return actions


def run_jobs(
    step: Step[Any],
    identity: Mapping[str, Any],
    jobs: Mapping[str, _Job],
    envs: Envs,
    agent: Agent,
    label: str = "rolling out",
    loop: Loop = rollout,
) -> dict[str, list[Outcome]]:
    """Each job's outcomes by its key. Only jobs that no run has finished are run.

    Batches depend on the jobs alone, so the outcomes are the same for any number of workers. The
    agent's notes are added to the stage's metadata, also those of the runs that finished a job.
    """
    failed: dict[int, list[Outcome]] = {}

    def entries(missing: list[_Job]) -> Iterator[Outcome | Failure]:
        batches = list(_batches(missing, envs, agent))
        finished = workers.map([[episode for job in batch for episode in job] for batch in batches])
        for batch, outcomes in zip(batches, map(iter, finished), strict=True):
            for job in batch:
                of_job = list(islice(outcomes, len(job)))
                if causes := [outcome[ERROR] for outcome in of_job if ERROR in outcome]:
                    failed[id(job)] = of_job
                notes = step.out.metadata.get("notes", [])
                yield Failure(causes[0]) if causes else {"episodes": of_job, "notes": notes}

    with closing(Workers(step, envs, agent, loop)) as workers:
        stored = step.attempts(identity, jobs, entries, label)
    journalled = (entry for entry in stored.values() if not isinstance(entry, Failure))
    _add_notes(step, [note for entry in journalled for note in entry.get("notes", ())])
    return {key: failed.get(id(job)) or outcomes_in(stored[key]) for key, job in jobs.items()}


def error_notes(causes: Iterable[str]) -> list[str]:
    """The commonest causes of errors, for `Scope.notes`."""
    commonest = Counter(causes).most_common(_CAUSES_NAMED)
    return [f"{count} {'error' if count == 1 else 'errors'}: {cause}" for cause, count in commonest]


def note_reads(step: Step[Any], reads: Reads) -> None:
    """Records the user's files that were read, so that editing one invalidates the stage."""
    if isinstance(step.files, UsersFiles):
        for folder, stamps in reads:
            step.files.add(Path(folder), stamps)


class Workers:
    """Runs batches in this process or in several, each of which loads the agent once."""

    def __init__(self, step: Step[Any], envs: Envs, agent: Agent, loop: Loop = rollout) -> None:
        self._step, self._causes = step, set[str]()
        self._worker = _Worker(envs, agent, loop)
        self._most = min(filter(None, (envs.workers, agent.workers)), default=None)

    def map(self, batches: Sequence[Sequence[Episode]]) -> Iterator[list[Outcome]]:
        step, each = self._step, max(map(len, batches), default=1)
        robot = robot_of(step.resources)
        if robot.workers_for(len(batches), each, self._most) == 1:
            results: Iterator[_Finished] = map(self._worker, batches)
        else:
            self._worker.close()  # an open connection cannot be copied
            results = robot.map(self._worker, batches, each, self._most)
        for outcomes, notes, reads in results:
            note_reads(step, reads)
            _add_notes(step, notes)
            for cause in (outcome[ERROR] for outcome in outcomes if ERROR in outcome):
                if cause not in self._causes and len(self._causes) < _CAUSES_NAMED:
                    self._causes.add(cause)  # said at once, since the run may have hours to go
                    step.resources.progress.note(f"An attempt ended in an error: {cause}")
            yield outcomes

    def close(self) -> None:
        self._worker.close()


class _Finished(NamedTuple):
    outcomes: list[Outcome]
    notes: list[str]
    reads: Reads


@dataclass
class _Worker:
    """Another process gets a copy with each batch, and keeps the first, which is loaded by then."""

    envs: Envs
    agent: Agent
    loop: Loop
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    parent: int = field(default_factory=os.getpid)
    folder: Path = field(default_factory=Path.cwd)

    def __call__(self, episodes: Sequence[Episode]) -> _Finished:
        if os.getpid() == self.parent:
            return self._run(episodes)
        if self.token not in _kept:
            while _kept:
                _kept.popitem()[1].close()
            os.chdir(self.folder)  # a process is reused from one run to the next
        return _kept.setdefault(self.token, self)._run(episodes)

    def close(self) -> None:
        self.agent.close()
        self.envs.close()

    def _run(self, episodes: Sequence[Episode]) -> _Finished:
        size, outcomes, reads = 1, [], Reads()
        with suppress(AttemptError):  # it is raised again in each episode, and ends only that
            size = len(episodes) if len(episodes) > 1 and self.agent.takes_batches() else 1
        for first in range(0, len(episodes), size):
            outcomes += self.loop(self.envs.open(episodes[first : first + size]), self.agent)
            reads += [*self.envs.reads(), *self.agent.reads()]
        return _Finished(outcomes, self.agent.notes(), reads)


_kept: dict[str, _Worker] = {}


def _add_notes(step: Step[Any], notes: Sequence[str]) -> None:
    if notes:
        known = step.out.metadata.get("notes", [])
        step.out.metadata["notes"] = list(dict.fromkeys([*known, *notes]))


def _batches(jobs: Sequence[_Job], envs: Envs, agent: Agent) -> Iterator[list[_Job]]:
    for _, alike in groupby(jobs, key=lambda job: envs.batch_key(job[0])):
        while batch := list(islice(alike, envs.jobs_at_once if agent.may_batch else 1)):
            yield batch
