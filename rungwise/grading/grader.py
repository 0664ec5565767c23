"""The public functions: extract an answer, read it, and compare it with the gold."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from rungwise.grading.choice import read_pick
from rungwise.grading.compare import Comparison
from rungwise.grading.extract import extract
from rungwise.grading.limits import OutOfWorkError
from rungwise.grading.read import read
from rungwise.grading.values import Text

Gold = str | int | float

_INTEGER = re.compile(r"\$?(-?[0-9]{1,30})\$?")
_LETTER_GOLD = re.compile(r"(?:\\[a-z]+|[\s${(])*([A-E]|(?<=\()[a-e](?=\)))[\s$}).]*")


@dataclass(frozen=True, slots=True)
class Verdict:
    correct: bool
    answer: str | None
    """The text that was judged; None when the response commits to no answer."""
    reason: str


def grade(gold: Gold, response: str | None) -> Verdict:
    """Whether the one final answer of `response` has exactly the value of `gold`."""
    answer, problem = extract(response or "")
    if answer is None:
        return Verdict(False, None, problem)
    correct, reason = _judge(_as_text(gold), answer, Comparison())
    return Verdict(correct, answer, reason)


def grade_choice(
    letter: str, response: str | None, choices: Mapping[str, str] | None = None
) -> Verdict:
    """Whether `response` picks the option `letter`, by its letter or, given `choices`, its value."""
    answer, problem = extract(response or "")
    if answer is None:
        return Verdict(False, None, problem)
    options = {_letter(key): _as_text(text) for key, text in (choices or {}).items()}
    wanted, pick, comparison = _letter(letter), read_pick(answer), Comparison()
    if pick and options and pick.letter not in options:
        pick = None
    value = pick.value if pick else answer
    by_value = [
        key for key, text in options.items() if value and _judge(text, value, comparison)[0]
    ]
    if pick and by_value and pick.letter not in by_value:
        return Verdict(False, answer, f"names option {pick.letter} with the value of {by_value[0]}")
    picked = [pick.letter] if pick else by_value
    if len(picked) != 1:
        return Verdict(False, answer, "does not name exactly one option")
    return Verdict(picked[0] == wanted, answer, f"picks option {picked[0]}; the gold is {wanted}")


def extract_answer(response: str | None) -> str | None:
    """The final answer as the response wrote it, or None if it commits to none."""
    return extract(response or "").answer


def equivalent(answer_a: Gold | None, answer_b: Gold | None) -> bool:
    """Whether two extracted answers have the same value. A missing answer equals nothing."""
    if answer_a is None or answer_b is None:
        return False
    a, b, comparison = _as_text(answer_a), _as_text(answer_b), Comparison()
    return _judge(a, b, comparison)[0] or _judge(b, a, comparison)[0]


def _judge(gold: str, answer: str, comparison: Comparison) -> tuple[bool, str]:
    if not gold.strip("$ \t\n"):
        return False, "the gold is empty"
    if gold == answer:
        return True, "is written as the gold is"
    if (a := _INTEGER.fullmatch(gold)) and (b := _INTEGER.fullmatch(answer)):
        return _by_value(int(a[1]) == int(b[1]))
    if len(gold) < 40 and (letter := _LETTER_GOLD.fullmatch(gold)) and (pick := read_pick(answer)):
        wanted = letter[1].upper()
        return pick.letter == wanted, f"picks option {pick.letter}; the gold is {wanted}"
    try:
        (gold_value, *other_golds), answer_values = read(gold), read(answer)
        pairs = [(gold_value, value) for value in answer_values]
        pairs += [(value, answer_values[0]) for value in other_golds]
        correct = any(comparison.same(*pair) for pair in pairs)
    except (OutOfWorkError, RecursionError):
        return False, "is too large to compare with the gold"
    if not correct and isinstance(answer_values[0], Text):
        return False, "does not read as mathematics, and its text differs from the gold's"
    return _by_value(correct)


def _by_value(correct: bool) -> tuple[bool, str]:
    return correct, "has the gold's value" if correct else "differs in value from the gold"


def _as_text(gold: Gold) -> str:
    return (
        gold
        if isinstance(gold, str)
        else f"{Decimal(gold if isinstance(gold, int) else str(gold)):f}"
    )


def _letter(text: str) -> str:
    pick = read_pick(text)
    return pick.letter if pick else text.strip().upper()
