"""Episodes on the MuJoCo tabletop or the remote robot: for LIBERO-Gen and the Imitator Game."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from rungwise.core.errors import RungwiseError
from rungwise.core.replays import Film
from rungwise.core.stage import S
from rungwise.remote.environment import RemoteEnv
from rungwise.remote.robot.actions import STEPS_PER_S
from rungwise.robots.interface import Action, Env, Envs, Episode, Outcome
from rungwise.robots.records import outcome
from rungwise.robots.simulation import Simulation
from rungwise.robots.videos import Quality
from rungwise.sim import Robot
from rungwise.sim.cameras import RgbImage, render_cameras
from rungwise.sim.environment import Observation, TabletopEnv
from rungwise.sim.recording import on_grid

if TYPE_CHECKING:
    from rungwise.remote.robot.lease import Lease

BATCH_EPISODES = 5  # that a policy steps together


class TabletopEpisode(Env):
    """An episode that is checked in the simulator first. `start` moves it to any real `arm`."""

    def __init__(self, episode: Episode, simulated: TabletopEnv, arm: "Lease | None") -> None:
        super().__init__(episode)
        self.env, self._arm = simulated, arm
        self._live: TabletopEnv | RemoteEnv = simulated
        _, self.metrics = simulated.reset(seed=episode.seed)
        (self.action_size,) = simulated.action_space.shape or ()
        self.taken: list[Action] = []

    @abstractmethod
    def described(self) -> Any:
        """The task, as it is sent to a remote robot."""

    @abstractmethod
    def expert(self, name: str) -> Iterator[Action]:
        """The actions of any script but `random`."""

    def start(self) -> None:
        if self._arm:
            steps = self.env.max_steps
            self._live = self._arm.environment(self.described(), image_px=None, max_steps=steps)
            self._live.reset(seed=self.episode.seed)

    def observe(self, image_px: int | None) -> Observation:
        return self._live.observation(image_px)

    def step(self, action: Action) -> None:
        self.taken.append(on_grid(action))
        _, _, is_done, out_of_time, self.metrics = self._live.step(self.taken[-1])
        self.is_over = is_done or out_of_time

    def script(self, name: str) -> Iterator[Action]:
        """A script reads the simulator's state. So it runs there, and a robot repeats that."""
        rng = np.random.default_rng([self.episode.seed, 2])
        at_random = (rng.uniform(-1, 1, size) for size in repeat(self.action_size))
        actions = at_random if name == "random" else self.expert(name)
        if not self._arm:
            return actions
        while not self.is_over:
            TabletopEpisode.step(self, next(actions))
        motion, self.taken, self.is_over = self.taken, [], False
        return chain(motion, repeat(np.zeros(self.action_size)))

    def outcome(self) -> Outcome:
        """An episode on a remote robot cannot be replayed, so it keeps its video."""
        video = self._live.video() if isinstance(self._live, RemoteEnv) else None
        return outcome(self.taken, self.metrics, video=video)

    def stop(self) -> None:
        if self._arm:
            self._arm.stop()


class TabletopSimulation(Simulation[S]):
    """Its episodes run in the simulator, or on the remote robot under its lock."""

    @abstractmethod
    def env_maker(self) -> "EnvMaker":
        """The function that makes an environment. It is pickled for the workers."""

    @cached_property
    def robot(self) -> Robot:
        return self.evaluation.resources.get(Robot)

    @cached_property
    def job_size(self) -> int:
        """Where one episode can fail by itself, each is journalled by itself."""
        return 1 if self.robot.address or self.is_given else BATCH_EPISODES

    def batched(self, episodes: Sequence[Episode]) -> Iterator[Sequence[Episode]]:
        """One task's episodes, as they are journalled."""
        size = self.job_size
        return (episodes[first : first + size] for first in range(0, len(episodes), size))

    @contextmanager
    def envs(self) -> Iterator[Envs]:
        with self.robot.leased() as leased:
            arm = None if isinstance(leased, Robot) else leased
            yield _Tabletops(self.env_maker(), arm, BATCH_EPISODES // self.job_size)

    def remote_robot(self) -> Mapping[str, Any] | None:
        return self.robot.remote_identity(self.evaluation.store).get("remote")

    def require_same_simulator(self) -> None:
        """Stored actions replay only in the simulator that they were taken in."""
        now, stages = self.robot.identity, self.inputs.values()
        if any(stage.manifest.identity.get("robot", now) != now for stage in stages):
            request = self.evaluation.request
            raise RungwiseError(
                f"The episodes of {request} were made by another version of the simulator, and "
                f"would not replay. `rungwise run {request.benchmark}` makes them again."
            )


def replayed(
    make: Callable[[], TabletopEnv],
    seed: int,
    actions: Action,
    quality: Quality,
    cameras: slice = slice(None),
) -> Film:
    """A video of the scene's cameras, side by side."""

    def frames() -> Iterator[RgbImage]:
        env = make()
        env.reset(seed=seed)
        for step, action in enumerate([*actions, None]):
            if action is None or step % (STEPS_PER_S // quality.fps) == 0:
                yield np.hstack([*render_cameras(env.world, quality.side_px).values()][cameras])
            if action is not None:
                env.step(action)

    return Film(frames, quality.fps)


EnvMaker = Callable[[Episode, "Lease | None"], TabletopEpisode]


class _Tabletops(Envs):
    def __init__(self, make: EnvMaker, arm: "Lease | None", jobs_at_once: int) -> None:
        self._make, self._arm = make, arm
        self.workers, self.jobs_at_once = (1, 1) if arm else (None, jobs_at_once)

    def open(self, episodes: Sequence[Episode]) -> list[TabletopEpisode]:
        return [self._make(episode, self._arm) for episode in episodes]
