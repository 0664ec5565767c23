"""Where a suite's environments run: here, in another Python, or on a server.

Wherever that is, they are reached by the same messages.
"""

import json
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

from rungwise.core.errors import ModelUnavailableError, RungwiseError, UsageError
from rungwise.core.store import Store
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.fingerprint import fingerprint
from rungwise.policies.outside.translation import Observation
from rungwise.remote.addresses import ENVIRONMENT_KEY
from rungwise.remote.child import guest_link
from rungwise.remote.client import Socket, server_metadata
from rungwise.remote.environment import RemoteEnv
from rungwise.remote.guest import reads as observer
from rungwise.remote.link import AttemptError, Link, Message, Peer
from rungwise.remote.reads import MISSING, UsersFiles
from rungwise.robots.gym.settings import SimSettings, Task, env_files
from rungwise.robots.interface import Action, Env, Envs, Episode, Outcome, Reads
from rungwise.robots.records import outcome

ENVIRONMENT_FILE = "environment.json"
_RESET_STEPS = 10  # a reset may take as long as so many steps
_REMEMBERED_S = 60


@dataclass(frozen=True)
class EnvConfig:
    """Where the environments run, and how they are made there."""

    tasks_json: str
    max_steps: int | None
    step_timeout_s: float
    python: str | None = None
    address: str | None = None
    key_variable: str = ENVIRONMENT_KEY

    @classmethod
    def of(cls, tasks: Sequence[Task], settings: SimSettings, python: str | None) -> Self:
        setups = json.dumps({task.name: task.setup for task in tasks})
        return cls(setups, settings.max_steps, settings.step_timeout_s, python and str(python))

    @property
    def files(self) -> list[Path]:
        """The files that define the environments."""
        return env_files(setup["env"] for setup in json.loads(self.tasks_json).values())

    @property
    def reset_timeout_s(self) -> float:
        return _RESET_STEPS * self.step_timeout_s

    def link(self, *, tells_reads: bool = False) -> Link:
        if self.address:
            return Socket(self.address, self.key_variable)
        setup = {"tasks": json.loads(self.tasks_json), "tells_reads": tells_reads}
        return guest_link(self.python, "environment", setup, "The environment")

    def describe(self, store: Store) -> Message:
        if self.address:
            metadata, fault = server_metadata(store, self.address, self.key_variable)
            if metadata.get("serves") != "environment":
                raise RungwiseError(fault or f"{self.address} is not a `rungwise serve gym`.")
            return metadata
        # A plan asks several times, and another Python takes seconds to start.
        period = time.monotonic() // _REMEMBERED_S
        return _recent_metadata(self, period) if self.python else _metadata(self)


@dataclass(frozen=True)
class GuestTask:
    """The `task` of a suite's episodes."""

    description: Message  # as the environment's host describes it
    records_video: bool = False


class GuestEnv(Env):
    def __init__(self, episode: Episode, remote: RemoteEnv) -> None:
        super().__init__(episode)
        self.remote = remote
        self._actions: list[Action] = []

    def reset(self) -> None:
        self.fit(self.remote.reset(seed=self.episode.seed)[0], self.remote.start.action_size)
        self.instruction = self.remote.start.instruction

    def fit(self, seen: Observation, action_size: int) -> None:
        self.action_size, self.spaces = action_size, (action_size, tuple(seen))
        self.preset = "libero" if "robot0_eef_quat" in seen else "native"

    def observe(self, image_px: int | None) -> Observation:
        return self.remote.observation(image_px)

    def step(self, action: Action) -> None:
        _, _, self.is_over, _, self.metrics = self.remote.step(action)
        self._actions.append(action)

    def script(self, name: str) -> Iterator[Action]:
        if name == "expert" and not self.remote.start.has_expert:
            raise ModelUnavailableError(
                f"{self.episode.task.description['name']} has no expert. An environment gives one "
                "by a method `expert_action()`."
            )
        return (self.remote.suggestion(name) for _ in iter(int, 1))

    def outcome(self) -> Outcome:
        info = {"instruction": self.instruction, "is_cut": self.remote.is_cut}
        return outcome(self._actions, self.metrics, **info, video=self.remote.video())

    def stop(self) -> None:
        self.remote.stop()


class GuestEnvs(Envs):
    """Each slot of a batch has an environment of its own, which is reused until its task changes.

    It is reset with that task's seeds in rising order.
    """

    def __init__(self, config: EnvConfig, described: Message, jobs_at_once: int = 1) -> None:
        self._config, self._described, self.jobs_at_once = config, described, jobs_at_once
        self.workers = 1 if config.address else None  # a server works on one thread
        self._peers: list[Peer] = []

    def open(self, episodes: Sequence[Episode]) -> list[GuestEnv]:
        config = self._config
        while len(self._peers) < len(episodes):
            self._peers.append(Peer(partial(config.link, tells_reads=True), self._check_metadata))
        remotes = (
            RemoteEnv(
                peer,
                {"name": episode.task.description["name"]},
                max_steps=config.max_steps,
                timeout_s=config.step_timeout_s,
                patience_s=config.reset_timeout_s,
                is_filmed=episode.task.records_video,
            )
            for peer, episode in zip(self._peers, episodes, strict=False)
        )
        return [self.env(*pair) for pair in zip(episodes, remotes, strict=True)]

    def env(self, episode: Episode, remote: RemoteEnv) -> GuestEnv:
        return GuestEnv(episode, remote)

    def batch_key(self, episode: Episode) -> Hashable:
        return str(episode.task.description["name"])

    def reads(self) -> Reads:
        """An environment's own file is left out, as its digest is among the versions."""
        known, asked = {file.absolute() for file in self._config.files}, {"do": "reads"}
        peers = [] if self._config.address else self._peers
        return [
            (folder, {key: seen for key, seen in stamps.items() if Path(folder, key) not in known})
            for peer in peers
            for folder, stamps in peer.tell(asked, self._config.step_timeout_s).get("reads", ())
        ]

    def close(self) -> None:
        while self._peers:
            self._peers.pop().close()

    def _check_metadata(self, metadata: Message) -> None:
        if {**self._described, **metadata} != self._described:
            _recent_metadata.cache_clear()
            raise RungwiseError("The environment changed after the run began. Run again.")


def described_in(environment: Artifact) -> dict[str, Any]:
    return dict(environment.read_json(ENVIRONMENT_FILE))


def files_beside(tasks: Sequence[Task], store: Store) -> UsersFiles:
    files = env_files(task.env for task in tasks)
    return UsersFiles(store, observer.Reads(files[0].absolute().parent if files else Path.cwd()))


def with_files(described: Message, digests: Mapping[str, str]) -> Message:
    """Adds the content of the files that the environment read, wherever they lie."""
    content = set(digests.values()) - {MISSING}
    return {**described, "files": fingerprint(content)} if content else described


def _metadata(config: EnvConfig) -> Message:
    if missing := [file for file in config.files if not file.is_file()]:
        raise UsageError(f"env: there is no file {missing[0].absolute()}.")
    try:
        with closing(config.link()) as link:
            return link.metadata
    except AttemptError as error:
        hint = "" if config.python else " If another Python has it, set env_python."
        cause = str(error).removeprefix("The environment: ").rstrip(".")
        raise UsageError(f"The environment cannot be found. {cause}.{hint}") from None


@lru_cache(maxsize=8)
def _recent_metadata(config: EnvConfig, period: float) -> Message:
    return _metadata(config)
