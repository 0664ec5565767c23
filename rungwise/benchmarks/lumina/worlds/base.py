"""What all worlds have in common. A world is immutable: an action gives a new one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from random import Random
from typing import Any, ClassVar, Self

from pydantic import TypeAdapter

from rungwise.benchmarks.lumina.actions import DONE, Action, Takes
from rungwise.core.errors import RungwiseError


class IllegalActionError(Exception):
    """An action that the rules forbid. The model sees the message, so it must not leak state."""


class NotRepeatableError(RungwiseError):
    """A world behaved differently on replay, so stored turns cannot be scored."""

    def __init__(self, title: str) -> None:
        super().__init__(
            f"{title} gave other texts for the same seed and actions. Draw only from the `rng` "
            "that `reset` gets, and sort any set before you use its order."
        )


class World(ABC):
    """One task, in one state."""

    title: ClassVar[str]
    rules: ClassVar[str]
    verbs: ClassVar[Mapping[str, Takes]]  # besides `done`

    @classmethod
    @abstractmethod
    def generate(cls, rng: Random, horizon: int, settings: Any) -> Self:
        """A task that the expert solves with `horizon` actions and then `done`."""

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        world: Self = _adapter(cls).validate_python(stored)
        return world

    def to_json(self) -> Any:
        return _adapter(type(self)).dump_python(self, mode="json")

    @classmethod
    def lists_legal_actions(cls) -> bool:
        return True

    def spelled(self, action: Action) -> Action:
        """The action as this world writes it, where a model may have used another case."""
        return action

    @abstractmethod
    def after(self, action: Action) -> tuple[Self, str]:
        """The next state and what the model observes. Raises `IllegalActionError`."""

    @property
    @abstractmethod
    def is_solved(self) -> bool:
        """Whether `done` would now succeed."""

    @property
    @abstractmethod
    def is_lost(self) -> bool:
        """Whether no actions can solve it any more."""

    @property
    def least_turn_limit(self) -> int:
        """The turns that a valid search may need, however short the expert's solution is."""
        return 0

    def legal_actions(self) -> list[Action]:
        return [*self._legal_moves(), DONE]

    def optimal_actions(self) -> Sequence[Action]:
        """Every optimal action in this state, the expert's first. Empty in a lost state."""
        return [] if self.is_lost else [DONE] if self.is_solved else self._optimal_moves()

    def expert_action(self) -> Action:
        return next(iter(self.optimal_actions()), DONE)

    def plan(self) -> str:
        """The planning oracle: a subtask for this turn, which needs no look-ahead."""
        action = self.expert_action()
        return "Finish now." if action == DONE else self._subtask(action)

    def thought(self) -> str:
        """The reasoning that an example shows before the expert's action."""
        return self._reasoning(self.expert_action())

    @abstractmethod
    def goal(self) -> str:
        """The task without its start. With `state`, it is the task restated from here."""

    @abstractmethod
    def start(self) -> str:
        """Where the task starts. It is called only on the first state."""

    @abstractmethod
    def state(self) -> str:
        """The state-tracking oracle: with `goal`, all that optimal play needs."""

    @abstractmethod
    def _legal_moves(self) -> Sequence[Action]: ...

    @abstractmethod
    def _optimal_moves(self) -> Sequence[Action]: ...

    @abstractmethod
    def _subtask(self, action: Action) -> str: ...

    @abstractmethod
    def _reasoning(self, action: Action) -> str: ...


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
