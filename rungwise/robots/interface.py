"""What the rollout loop asks of an environment and of an agent."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from rungwise.policies.outside.settings import Preset
from rungwise.policies.outside.translation import Observation

Action = NDArray[Any]
Outcome = dict[str, Any]  # of one episode, as JSON
Reads = list[tuple[str, Mapping[str, Any]]]  # by folder, the files that a user's code has read

ERROR = "error"  # the only key in the outcome of an episode that could not be finished


@dataclass(frozen=True, eq=False)
class Episode:
    """An episode to be rolled out. It is pickled for a worker."""

    task: Any  # whatever the benchmark's environment needs
    seed: int
    instruction: str = ""
    # From an image size to the observations, and any `actions`, with a row for each step.
    demonstration: Callable[[int | None], Observation] | None = None
    # These three name its row among the stored rollouts.
    task_name: str = ""
    sample: int = 0
    condition: str | None = None


class Env(ABC):
    """One running episode. An `AttemptError` from any method ends it as an error."""

    action_size: int
    preset: Preset = "native"  # for a policy that does not say which inputs it wants
    spaces: Hashable = None  # tells apart environments with other observations or actions

    def __init__(self, episode: Episode) -> None:
        self.episode, self.instruction, self.is_over = episode, episode.instruction, False
        self.attention: list[NDArray[Any]] = []  # over the prompt at each plan, if reported

    def reset(self) -> None:  # noqa: B027 - optional
        """Makes it ready to be observed, before the agent is loaded and checked."""

    def start(self) -> None:  # noqa: B027 - optional
        """Called once the agent is ready. A real robot moves no earlier."""

    @abstractmethod
    def observe(self, image_px: int | None) -> Observation:
        """With None for `image_px`, no image is drawn."""

    @abstractmethod
    def step(self, action: Action) -> None:
        """Takes `action_size` finite numbers, and sets `is_over`."""

    @abstractmethod
    def script(self, name: str) -> Iterator[Action]:
        """The actions of a scripted model, such as `expert`, which may read the true state."""

    @abstractmethod
    def outcome(self) -> Outcome:
        """The outcome of a finished episode, as `records.outcome` makes it."""

    def stop(self) -> None:  # noqa: B027 - optional
        """Called when the episode is given up."""


class Envs(ABC):
    """Opens batches of episodes. Each worker gets a copy, so it connects only when first used."""

    jobs_at_once = 1  # in a batch, for an agent that takes batches
    workers: int | None = None  # a limit, if they cannot run on every core

    @abstractmethod
    def open(self, episodes: Sequence[Episode]) -> Sequence[Env]: ...

    def batch_key(self, episode: Episode) -> Hashable:
        """Only jobs that agree in this share a batch."""
        return None

    def reads(self) -> Reads:
        return []

    def close(self) -> None:  # noqa: B027 - optional
        pass


class Agent(ABC):
    """Chooses actions for a batch of episodes. Like `Envs`, it loads only when first used."""

    run: str | None = None  # names its weights, where the model has one set for each seed
    train_seed: int | None = None
    may_batch = False
    workers: int | None = None  # at most

    def takes_batches(self) -> bool:
        """Whether it takes batches. Unlike `may_batch`, this may load the agent to find out."""
        return self.may_batch

    @abstractmethod
    def reset(self, envs: Sequence[Env]) -> None: ...

    @abstractmethod
    def act(self, running: Sequence[Env]) -> Sequence[Action]:
        """The next action in each of the episodes that have not ended."""

    def notes(self) -> list[str]:
        """What a reader of the result should know of how the agent was run."""
        return []

    def reads(self) -> Reads:
        return []

    def close(self) -> None:  # noqa: B027 - optional
        pass
