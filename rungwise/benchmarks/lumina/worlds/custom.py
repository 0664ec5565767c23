"""A user's own world: the `Environment` that they write, and its adapter to `World`."""

import re
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from random import Random
from typing import Any, ClassVar, NamedTuple, Self

from rungwise.benchmarks.lumina.actions import DONE, Action, Takes
from rungwise.benchmarks.lumina.parsing import parse_action
from rungwise.benchmarks.lumina.settings import EpisodeSettings
from rungwise.benchmarks.lumina.worlds.base import IllegalActionError, NotRepeatableError, World
from rungwise.core.errors import RungwiseError
from rungwise.core.store.fingerprint import fingerprint

_ACTION = re.compile(r"\w+(?: ?\( *(?P<arguments>.*)\))?")
_DONE_RULE = "done() ends the task. Call it once the task is solved."


class Environment(ABC):
    """A multi-turn task. The same `rng` and actions must always lead to the same texts."""

    rules: ClassVar[str]  # for the system prompt: the task, and what each action does
    verbs: ClassVar[Sequence[str]]  # the names of the actions, in lower case

    @abstractmethod
    def reset(self, rng: Random, horizon: int) -> tuple[str, str]:
        """Draws a task that takes `horizon` actions. Returns its goal, and where it starts."""

    @abstractmethod
    def step(self, verb: str, arguments: tuple[str, ...]) -> tuple[str, bool]:
        """Returns what the model observes, and whether the task is now solved.

        Raise `IllegalActionError`, with a message for the model, if the rules forbid the action.
        """

    @abstractmethod
    def state_hint(self) -> str:
        """Where the task stands. With the goal, it must be all that optimal play needs."""

    @abstractmethod
    def plan_hint(self) -> tuple[str, Sequence[str]] | None:
        """What to do this turn, in words, and every optimal action, such as `["move(a, b)"]`.

        The words describe the first of them. None if the task can no longer be solved.
        """

    def legal_actions(self) -> Sequence[str] | None:
        """The legal actions, if they can be listed. `step` then gets no others."""
        return None


class _Snapshot(NamedTuple):
    """All that an episode asks of an environment in one state."""

    is_solved: bool
    state: str
    plan: str
    optimal: tuple[Action, ...]
    legal: tuple[Action, ...] | None


@dataclass(frozen=True)
class CustomWorld(World):
    """An environment after some actions. Two are equal if the expert sees the same in both.

    A `World` never changes and an environment does, so each state hands its environment on to the
    next. One that is needed again, as the start is for every condition, is rebuilt by replay.
    """

    environment: ClassVar[type[Environment]]

    seed: int = field(compare=False)
    horizon: int
    texts: tuple[str, str]  # the goal and the start
    solution: str  # the digest of what the expert sees on its way
    history: tuple[Action, ...]
    snapshot: _Snapshot
    idle: list[Environment] = field(default_factory=list, compare=False, repr=False)

    @classmethod
    def generate(cls, rng: Random, horizon: int, settings: EpisodeSettings) -> Self:
        world = cls._reset(seed := rng.getrandbits(63), horizon, "")
        seen = list[Any]()
        while len(seen) <= horizon and world.snapshot.optimal:
            try:
                world, observation = world.after(world.expert_action())
            except IllegalActionError:  # the check of the tasks reports it
                break
            seen.append([observation, world.snapshot])
        return cls._reset(seed, horizon, fingerprint(seen))

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        world = cls._reset(stored["seed"], stored["horizon"], stored["solution"])
        cls._require_same(list(world.texts), stored["texts"])
        return world

    def to_json(self) -> Any:
        return {name: getattr(self, name) for name in ("seed", "horizon", "texts", "solution")}

    @classmethod
    def lists_legal_actions(cls) -> bool:
        return cls.environment.legal_actions is not Environment.legal_actions

    def after(self, action: Action) -> tuple[Self, str]:
        if self.snapshot.legal is not None and action not in self.snapshot.legal:
            raise IllegalActionError(f"{action} is not possible now.")
        # One that raises is dropped, so an illegal action cannot leave it half changed.
        environment = self.idle.pop() if self.idle else self._replayed()
        observation, is_solved = self._step(environment, action)
        snapshot, history = self._snapshot(environment, is_solved), (*self.history, action)
        start = (self.seed, self.horizon, self.texts, self.solution)
        return type(self)(*start, history, snapshot, [environment]), observation

    def spelled(self, action: Action) -> Action:
        """Case is corrected only where that cannot turn a wrong action into a right one."""
        known = self.snapshot.optimal if self.snapshot.legal is None else self.snapshot.legal
        alike = {other for other in known if str(other).casefold() == str(action).casefold()}
        if action in alike or len(alike) != 1:
            return action
        (other,) = alike
        if self.snapshot.legal is None and self._outcome(action) != self._outcome(other):
            return action
        return other

    @property
    def is_solved(self) -> bool:
        return self.snapshot.is_solved

    @property
    def is_lost(self) -> bool:
        return not self.snapshot.is_solved and not self.snapshot.optimal

    def goal(self) -> str:
        return self.texts[0]

    def start(self) -> str:
        return self.texts[1]

    def state(self) -> str:
        return self.snapshot.state

    def _legal_moves(self) -> Sequence[Action]:
        listed = self.snapshot.legal
        return [Action(verb) for verb in self.verbs] if listed is None else listed

    def _optimal_moves(self) -> Sequence[Action]:
        return self.snapshot.optimal

    def _subtask(self, action: Action) -> str:
        return self.snapshot.plan

    def _reasoning(self, action: Action) -> str:
        return f"{self.state()} {'The task is solved.' if action == DONE else self.snapshot.plan}"

    def _outcome(self, action: Action) -> _Snapshot | None:
        try:
            return self.after(action)[0].snapshot
        except IllegalActionError:
            return None

    @classmethod
    def _step(cls, environment: Environment, action: Action) -> tuple[str, bool]:
        try:
            outcome = environment.step(action.verb, action.arguments)
        except IllegalActionError:
            raise
        except Exception as error:
            # Counting this as an illegal action would let the environment's bugs lower a score.
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise RungwiseError(
                f"{cls.title}.step raised {error!r} on {action} ({place.filename}, line "
                f"{place.lineno}). A model may give any arguments, or none: raise "
                "IllegalActionError for those that the rules forbid, or define `legal_actions`."
            ) from error
        if not (_is_pair(outcome) and isinstance(outcome[0], str) and outcome[1] in (True, False)):
            raise RungwiseError(
                f"{cls.title}.step gave {outcome!r:.60} for {action}. It must return the "
                "observation as a text, and True or False for whether the task is solved."
            )
        return outcome[0], bool(outcome[1])

    def _replayed(self) -> Environment:
        environment, is_solved = self.environment(), False
        self._require_same(tuple(environment.reset(Random(self.seed), self.horizon)), self.texts)
        for action in self.history:
            _, is_solved = self._step(environment, action)
        self._require_same(self._snapshot(environment, is_solved), self.snapshot)
        return environment

    @classmethod
    def _reset(cls, seed: int, horizon: int, solution: str) -> Self:
        environment = cls.environment()
        texts = environment.reset(Random(seed), horizon)
        if not (_is_pair(texts) and all(isinstance(text, str) for text in texts)):
            raise RungwiseError(f"{cls.title}.reset must return two texts: the goal and the start.")
        snapshot = cls._snapshot(environment, is_solved=False)
        return cls(seed, horizon, (texts[0], texts[1]), solution, (), snapshot)

    @classmethod
    def _snapshot(cls, environment: Environment, is_solved: bool) -> _Snapshot:
        hint = None if is_solved else environment.plan_hint()
        if hint is not None and not (_is_pair(hint) and not isinstance(hint[1], str)):
            raise RungwiseError(f"{cls.title}.plan_hint must return a text and a list of actions.")
        plan, optimal = hint or ("", ())
        if not isinstance(state := environment.state_hint(), str):
            raise RungwiseError(f"{cls.title}.state_hint gave {state!r:.60}. It must give a text.")
        listed = environment.legal_actions()
        best, legal = cls._actions(optimal), None if listed is None else cls._actions(listed)
        if unlisted := [action for action in best if legal is not None and action not in legal]:
            raise RungwiseError(
                f"{cls.title}.plan_hint gave {unlisted[0]}, which `legal_actions` does not list."
            )
        return _Snapshot(is_solved, state, plan, best, legal)

    @classmethod
    def _actions(cls, texts: Iterable[str]) -> tuple[Action, ...]:
        """Each once, and without `done`, which the episode adds."""
        parsed: dict[Action, str] = {}
        for text in texts:
            if (other := parsed.setdefault(cls._parsed(str(text)), text)) != text:
                raise RungwiseError(
                    f"{cls.title} gave the actions {other!r} and {text!r}, which are read as one. "
                    "Put an argument in quotes if it holds `=` or `,`."
                )
        return tuple(action for action in parsed if action != DONE)

    @classmethod
    @cache
    def _parsed(cls, text: str) -> Action:
        action, shape = parse_action(f"Action: {text}", cls.verbs), _ACTION.fullmatch(text.strip())
        # The parser is lenient with models. Here that would drop a part of the action unnoticed.
        if not (action and shape and bool(shape["arguments"]) == bool(action.arguments)):
            raise RungwiseError(
                f"{cls.title} gave the action {text[:60]!r}. Write one of its verbs and then any "
                "arguments in parentheses, in under 200 characters. Its verbs are "
                f"{', '.join(cls.verbs)}."
            )
        return action

    @classmethod
    def _require_same(cls, now: object, before: object) -> None:
        if now != before:
            raise NotRepeatableError(cls.title)


def _is_pair(value: object) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2


@cache
def world_type(environment: type[Environment]) -> type[CustomWorld]:
    name = environment.__name__
    missing = [field for field in ("rules", "verbs") if not hasattr(environment, field)]
    if missing := missing + sorted(environment.__abstractmethods__):
        raise RungwiseError(f"{name} must define {', '.join(missing)}.")
    verbs = environment.verbs
    is_name = (v.isascii() and v.isidentifier() and v.islower() and v != DONE.verb for v in verbs)
    if isinstance(verbs, str) or not verbs or not all(is_name):
        raise RungwiseError(
            f"{name}.verbs must list names in lower case, such as ['move', 'pick_up']. `done` is "
            "added for you."
        )
    takes: Mapping[str, Takes] = dict.fromkeys(verbs, "texts")
    rules = f"{environment.rules.strip()}\n{_DONE_RULE}"
    declared = {"environment": environment, "title": name, "rules": rules, "verbs": takes}
    return type(name, (CustomWorld,), declared)
