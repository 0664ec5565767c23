"""What a multi-turn benchmark gives `LLM.converse`: prompts that depend on the replies."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from rungwise.language.items import Prompt
from rungwise.language.types import Response


class Turn(NamedTuple):
    """One prompt of a dialogue."""

    prompt: Prompt
    # If there are any, a local model writes nothing, and replies with the one it finds likeliest.
    # None of them should be the start of another.
    choices: Sequence[str] = ()


class Dialogue(Protocol):
    """A multi-turn conversation that supplies its own prompts.

    The same responses must lead to the same turns: a run resumes by replaying them.
    """

    @property
    def name(self) -> str:
        """A name that is unique in the run, so that dialogues with equal prompts get their own
        replies.
        """

    def next_turn(self) -> Turn | None:
        """The next prompt, or None once the dialogue is over."""

    def receive(self, response: Response) -> None:
        """Receive the response to the last turn. After an error, no further turn is requested."""
