"""The robot resource: how benchmarks get an environment, and how many run at once."""

from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, TypeVar

from pydantic import PositiveInt

from rungwise.core.settings import Settings

if TYPE_CHECKING:
    from rungwise.sim.environment import TabletopEnv, Task

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")
# Raise it when the same actions give other states or pictures. A golden test tells when.
_VERSION = 1
_JOBS_WORTH_A_PROCESS = 12
_JOBS_AHEAD = 32  # of the caller, for each worker; outcomes can be whole films


class Robot(Settings):
    """The MuJoCo simulator. Importing this class does not import MuJoCo."""

    workers: PositiveInt | None = None
    """Processes that simulate at once. By default, one for each core."""

    @property
    def identity(self) -> dict[str, str | int]:
        """What decides where actions lead. It belongs in the identity of whatever is simulated."""
        return {"mujoco": version("mujoco"), "simulator": _VERSION}

    def environment(self, task: "Task", *, image_px: int | None, max_steps: int) -> "TabletopEnv":
        from rungwise.sim.environment import TabletopEnv

        return TabletopEnv(task, image_px=image_px, max_steps=max_steps)

    def map(self, work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> Iterator[Outcome]:
        """Each job's outcome, in order and as soon as it is ready, from all the workers."""
        from joblib import Parallel, cpu_count, delayed

        workers = max(min(self.workers or cpu_count(), len(jobs) // _JOBS_WORTH_A_PROCESS), 1)
        with Parallel(workers, return_as="generator", max_nbytes=None) as parallel:
            for first in range(0, len(jobs), at_once := workers * _JOBS_AHEAD):
                yield from parallel(delayed(work)(job) for job in jobs[first : first + at_once])
