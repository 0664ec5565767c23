"""What an open-loop benchmark supplies for scoring: its held-out episodes, and their trials."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rungwise.core.trials import Scope, Trial
from rungwise.policies.derived_inputs import last_actions
from rungwise.policies.outside.translation import Observation
from rungwise.robots.agents import Prompts
from rungwise.robots.open_loop import HOLD_STILL

Array = NDArray[Any]


@dataclass(frozen=True, kw_only=True)
class RecordedEpisode:
    """One episode, and the frames from which predictions start. Each start makes a window."""

    number: int  # seeds `random`, and a policy that samples
    actions: Array  # (frames, joints)
    starts: Array
    horizon_steps: int
    # The states, and any other features that a policy asks for, with a row for each frame.
    vectors: Callable[[Collection[str]], Mapping[str, Array]]
    # Each camera's images of these frames, at this size or else as recorded.
    images: Callable[[Array, tuple[int, int] | None], Mapping[str, Array]]
    instructions: Sequence[str]  # at each frame
    limits: tuple[Array, Array]  # between which `random` draws each joint
    are_targets: bool = True  # or else actions are changes
    demonstration: Callable[[int | None], Observation] | None = None
    embedding: Array | None = None  # a frozen encoder's features of the demonstration

    @property
    def recorded(self) -> Array:
        """(windows, horizon, joints), and NaN past the episode's end."""
        padded = np.pad(self.actions, ((0, self.horizon_steps), (0, 0)), constant_values=np.nan)
        return np.asarray(padded[self.starts[:, None] + np.arange(self.horizon_steps)])

    @property
    def last(self) -> Array:
        """(windows, joints): the command before each window."""
        return np.asarray(last_actions(self.actions)[self.starts])

    def script(self, name: str) -> Array:
        if name == "expert":
            return np.nan_to_num(self.recorded)
        if name == HOLD_STILL:
            still = self.last if self.are_targets else np.zeros_like(self.last)
            return np.repeat(still[:, None], self.horizon_steps, axis=1)
        return np.random.default_rng(self.number).uniform(*self.limits, self.recorded.shape)


class Scored(NamedTuple):
    """A trial that is yet to get its metrics, and the joints that they will be averaged over."""

    trial: Trial
    joints: slice = slice(None)
    std: float | None = None  # if given, the trial also gets a `scaled_error`


class HeldOut(ABC):
    numbers: Sequence[int]  # of the episodes to predict, as the methods take them
    joint_names: Sequence[str] = ()
    are_targets = True  # or else actions are changes
    is_known_unseen = False  # whether a given policy's training data was checked for them
    prompts: Prompts | None = None

    @abstractmethod
    def load(self, number: int) -> RecordedEpisode: ...

    @abstractmethod
    def trials(self, number: int) -> Sequence[Scored]: ...

    @abstractmethod
    def scope(self) -> Scope: ...
