"""`Simulation`: which episodes one model is given, where they run, and how they are scored."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Generic, NamedTuple

from rungwise.core.errors import UsageError
from rungwise.core.replays import Replay
from rungwise.core.stage import Evaluation, S, Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.trials import Scope, Trial
from rungwise.policies.outside import is_outside
from rungwise.robots.agents import Prompts, is_script
from rungwise.robots.interface import Agent, Envs, Episode
from rungwise.robots.records import Rollout
from rungwise.robots.videos import Quality


class Job(NamedTuple):
    """Episodes that are journalled together. `key` is unique to them within the journal."""

    key: str
    episodes: Sequence[Episode]
    expected_steps: int = 0  # jobs are run in this order, so that a batch ends together


class Simulation(ABC, Generic[S]):
    """A subclass gives `jobs`, `envs`, `journal_identity` and `score`. The rest is optional.

    `inputs` holds the stages that its phases need. `stages.py` calls the methods.
    """

    report_videos = True  # False where drawing is too slow to replay some trials of every run

    def __init__(self, evaluation: Evaluation[S], inputs: Mapping[str, Artifact]) -> None:
        self.evaluation, self.settings, self.inputs = evaluation, evaluation.settings, inputs
        self.is_given = is_outside(evaluation.model)  # by the user, and not trained here
        self.is_prompted = not is_script(evaluation)  # a script reads the true state instead

    @abstractmethod
    def jobs(self, phase: str) -> Iterable[Job]:
        """The episodes of one phase, in the order of their trials. The first is the headline's."""

    @abstractmethod
    def envs(self) -> AbstractContextManager[Envs]: ...

    @abstractmethod
    def journal_identity(self, agent: Agent) -> Mapping[str, Any]:
        """All that decides an episode, besides its job's key."""

    @abstractmethod
    def score(self, step: Step[S], rollouts: Sequence[Rollout]) -> tuple[list[Trial], Scope]:
        """A `Rollout.trial` for each. Videos and the notes on errors are added afterwards."""

    def prompts(self, step: Step[S], jobs: Sequence[Job]) -> Prompts | None:
        """A quicker way than `Episode.demonstration` to prompt a policy that is trained here."""
        return None

    def finish(self, step: Step[S], rollouts: list[Rollout]) -> list[Rollout]:
        """Returns a phase's rollouts as they will be stored, and records its checks."""
        return rollouts

    def replay(self, rollout: Rollout, quality: Quality) -> Replay | None:
        """Replays a rollout that has no error and no recorded video. Frames are drawn lazily."""
        return None

    def export(self, folder: Path) -> None:
        """Writes the demonstrations as a LeRobot data set."""
        raise UsageError(f"{self.evaluation.benchmark.name} has no demonstrations to export.")

    def remote_robot(self) -> Mapping[str, Any] | None:
        """The metadata of the robot that `envs` are on, if they are not simulated here."""
        return None
