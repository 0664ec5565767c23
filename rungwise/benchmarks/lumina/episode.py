"""One attempt at one task under one condition: what the model is shown, and how each step counts.

Task: The target is ['cat', 'sun']. The list is ['cat', 'ice', 'egg', 'sun'].
    Thought: … Action: pop(1)
Observation: OK.
State: The list is ['cat', 'egg', 'sun']. The lowest index allowed is 1.
Plan: Remove 'egg'.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from rungwise.benchmarks.lumina.actions import DONE, Action
from rungwise.benchmarks.lumina.oracles import CONDITIONS, PLANNING, PRUNING, STATE
from rungwise.benchmarks.lumina.parsing import parse_action
from rungwise.benchmarks.lumina.settings import EpisodeSettings
from rungwise.benchmarks.lumina.worlds import IllegalActionError, World
from rungwise.language import DefaultCap, Message, Prompt, Response, Sampling, Turn

# A step in a lost state is `unjudged`: no action there is better than another.
Verdict = Literal["optimal", "wrong", "illegal", "unreadable", "unjudged"]

_FORMATS = {
    "written": (
        "Take one action each turn; turns are limited. Reply with a line that starts with "
        '"Thought:" and gives your reasoning, then a line that starts with "Action:".'
    ),
    "ranked": 'Take one action each turn. Reply with a line that starts with "Action:".',
}
_ORACLE_NOTES = {
    STATE: '"State:" tells you exactly where the task stands.',
    PLANNING: '"Plan:" tells you the best thing to do this turn.',
    PRUNING: "Each turn restates the task as it now stands.",
}
_UNREADABLE = 'Error: no action was found. End your reply with "Action:" and one action.'


class Task(NamedTuple):
    id: str
    world: str
    horizon: int
    start: World

    @property
    def turn_limit(self) -> int:
        return max(2 * (self.horizon + 1) + 5, self.start.least_turn_limit)


class Step(NamedTuple):
    shown: str
    response: Response
    action: Action | None
    verdict: Verdict
    optimal: Sequence[Action]


class Episode:
    """A `Dialogue`. The same responses always lead to the same steps."""

    def __init__(
        self,
        task: Task,
        condition: str,
        settings: EpisodeSettings,
        examples: Sequence[Message] = (),
    ) -> None:
        self.task, self.condition, self.world = task, condition, task.start
        self.name = f"{task.id} {condition}"
        self.steps: list[Step] = []
        self.called_done = False
        # The response that ended it without a step: an error, a refusal or a prompt too long.
        self.interruption: Response | None = None
        self._settings, self._oracles = settings, CONDITIONS[condition]
        self._history, self.keeps_history = list(examples), PRUNING not in self._oracles
        self.sampling = Sampling(
            max_tokens=DefaultCap(settings.max_tokens),
            temperature=settings.temperature,
            stop=("\nObservation:",),
        )
        self.shown = self._with_oracles(f"Task: {self.world.goal()} {self.world.start()}")

    @property
    def succeeded(self) -> bool:
        return self.called_done and self.world.is_solved

    @property
    def turns_left(self) -> int:
        given_up = self._settings.stop_when_lost and self.world.is_lost
        over = self.called_done or self.interruption or given_up
        return 0 if over else self.task.turn_limit - len(self.steps)

    @property
    def responses(self) -> list[Response]:
        return [step.response for step in self.steps] + list(filter(None, [self.interruption]))

    @property
    def system_prompt(self) -> str:
        notes = [note for oracle, note in _ORACLE_NOTES.items() if oracle in self._oracles]
        return f"{self.world.rules}\n{' '.join([_FORMATS[self._settings.actions], *notes])}"

    def next_turn(self) -> Turn | None:
        if not self.turns_left:
            return None
        if self._settings.actions == "ranked":
            choices = [reply_with(action) for action in self.world.legal_actions()]
            return Turn(Prompt(self.shown, self.system_prompt, tuple(self._history)), choices)
        return Turn(Prompt(self.shown, self.system_prompt, tuple(self._history), self.sampling))

    def receive(self, response: Response) -> None:
        if response.status not in ("ok", "cut_off"):
            self.interruption = response
            return
        action = parse_action(_without_cut_line(response), self.world.verbs)
        action, optimal = action and self.world.spelled(action), self.world.optimal_actions()
        verdict, observation = self._take(action, optimal)
        self.steps.append(
            Step(self.shown, response, action, verdict if optimal else "unjudged", optimal)
        )
        if self.keeps_history:
            self._history += messages_of(self.steps[-1])
        self.shown = self._with_oracles(f"Observation: {observation}")

    def expert_reply(self) -> str:
        reply = reply_with(self.world.expert_action())
        thinks = self._settings.actions == "written"
        return f"Thought: {self.world.thought()}\n{reply}" if thinks else reply

    def _take(self, action: Action | None, optimal: Sequence[Action]) -> tuple[Verdict, str]:
        if action is None:
            return "unreadable", _UNREADABLE
        observation = ""
        if action == DONE:
            self.called_done = True
        else:
            try:
                self.world, observation = self.world.after(action)
            except IllegalActionError as error:
                return "illegal", f"Error: {error}"
        return "optimal" if action in optimal else "wrong", observation

    def _with_oracles(self, text: str) -> str:
        lines = [text if self.keeps_history else f"Task: {self.world.goal()}"]
        if STATE in self._oracles:
            lines.append(f"State: {self.world.state()}")
        if PLANNING in self._oracles:
            lines.append(f"Plan: {self.world.plan()}")
        return "\n".join(lines)


def reply_with(action: Action) -> str:
    return f"Action: {action}"


def messages_of(step: Step) -> list[Message]:
    # Some vendors refuse an empty message.
    return [Message("user", step.shown), Message("assistant", step.response.text.strip() or "…")]


def _without_cut_line(response: Response) -> str:
    """The text without a cut-off last line, since `pop(1` may have been `pop(12)`."""
    text = response.text
    if response.status == "cut_off" and not text.rstrip(" *`.").endswith(")"):
        return text.rpartition("\n")[0]
    return text
