"""Actions, such as `pop(2)` or `swap(cat, bee)`, and the arguments that each verb takes."""

from typing import Literal, NamedTuple

Takes = Literal["nothing", "number", "texts"]


class Action(NamedTuple):
    verb: str
    number: int | None = None  # None where the verb takes none, or none could be read
    arguments: tuple[str, ...] = ()  # for a verb that takes texts

    def __str__(self) -> str:
        if self.number is not None:
            return f"{self.verb}({self.number})"
        return f"{self.verb}({', '.join(map(_quoted, self.arguments))})"


DONE = Action("done")


def _quoted(text: str) -> str:
    """Quote an argument only if it would otherwise be parsed differently."""
    if text and text == text.strip() and not set(text) & set(",()[]'\"="):
        return text
    return f"'{text}'" if '"' in text else f'"{text}"'
