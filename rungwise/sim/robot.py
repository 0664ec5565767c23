"""The robot resource: how benchmarks get an environment, and how many run at once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import PositiveFloat, PositiveInt

from rungwise.core.errors import RungwiseError, UsageError
from rungwise.core.settings import Settings
from rungwise.core.store import Store
from rungwise.remote.addresses import ROBOT_KEY, Address, KeyVariable

if TYPE_CHECKING:
    from rungwise.remote.robot.lease import Lease
    from rungwise.sim.environment import TabletopEnv, Task

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")
# Raise it when the same actions give other states or images. A golden test tells when.
_VERSION = 1
_EPISODES_WORTH_A_PROCESS = 12
_JOBS_AHEAD = 32  # of the caller, for each worker; outcomes can hold whole videos


class Robot(Settings):
    """The MuJoCo simulator, or a remote robot. Importing this class does not import MuJoCo.

    Only scored rollouts go to a remote robot, through `leased`. Demonstrations and their replays
    need the simulator's state, so `environment`, `map` and `identity` are always the simulator's.
    """

    workers: PositiveInt | None = None
    """Processes that simulate at once. By default one for each core, if there is work enough."""
    address: Address | None = None
    """ws://HOST:PORT of a robot that `rungwise serve` runs. Rollouts are then played on it."""
    api_key_env: KeyVariable = ROBOT_KEY
    """The environment variable that holds its key."""
    timeout_s: PositiveFloat = 10
    """How long it may take over one step."""
    operator_timeout_s: PositiveFloat = 900
    """How long its operator may take to set a scene, or to judge one."""
    videos: bool = True
    """Keep what its cameras saw of every rollout."""

    @property
    def identity(self) -> dict[str, str | int]:
        """What decides where actions lead. It belongs in the identity of whatever is simulated."""
        return {"mujoco": version("mujoco"), "simulator": _VERSION}

    def environment(self, task: "Task", *, image_px: int | None, max_steps: int) -> "TabletopEnv":
        from rungwise.sim.environment import TabletopEnv

        return TabletopEnv(task, image_px=image_px, max_steps=max_steps)

    def remote_identity(self, store: Store) -> dict[str, Any]:
        """A remote robot's name and limits, for the identity of rollouts; or else nothing."""
        if self.address is None:
            return {}
        from rungwise.remote.client import server_metadata

        metadata, fault = server_metadata(store, self.address, self.api_key_env)
        if metadata.get("serves") != "robot":
            raise RungwiseError(fault or f"{self.address} is not a robot. See `rungwise serve`.")
        return {"remote": metadata}

    def leased(self) -> AbstractContextManager["Robot | Lease"]:
        """Where rollouts are played: the simulator, or the remote robot under its lock."""
        return self.leased_remote() if self.address else nullcontext(self)

    @contextmanager
    def leased_remote(self) -> Iterator["Lease"]:
        from rungwise.remote.robot.lease import Lease

        if self.address is None:
            raise UsageError("Set robot.address to where a robot is served.")
        waits_s = self.timeout_s, self.operator_timeout_s
        with closing(Lease(self.address, self.api_key_env, *waits_s, self.videos)) as lease:
            lease.take()
            yield lease

    def stop(self) -> None:
        """Stops a remote robot, as `Lease.stop` does. The simulator needs no stopping."""

    def workers_for(self, jobs: int, episodes_each: int = 1, most: int | None = None) -> int:
        """`most` is what the policy or the environment allows, or was asked to."""
        from joblib import cpu_count

        worthwhile = jobs * episodes_each // _EPISODES_WORTH_A_PROCESS
        wanted = self.workers or most or min(cpu_count(), worthwhile)
        return max(min(wanted, most or wanted, jobs), 1)

    def map(
        self,
        work: Callable[[Job], Outcome],
        jobs: Sequence[Job],
        episodes_each: int = 1,
        most: int | None = None,
    ) -> Iterator[Outcome]:
        """Each job's outcome, in order and as soon as it is ready, from all the workers."""
        from joblib import Parallel, delayed

        workers = self.workers_for(len(jobs), episodes_each, most)
        with Parallel(workers, return_as="generator", max_nbytes=None) as parallel:
            for first in range(0, len(jobs), at_once := workers * _JOBS_AHEAD):
                yield from parallel(delayed(work)(job) for job in jobs[first : first + at_once])
