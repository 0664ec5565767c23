"""The public functions: extract an answer, read it, and compare it with the gold."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from rungwise.grading.choice import read_pick
from rungwise.grading.comparison.compare import Comparison
from rungwise.grading.extraction.extract import extract
from rungwise.grading.limits import Budget, OutOfWorkError
from rungwise.grading.parsing.read import read
from rungwise.grading.values import Text, Value

Gold = str | int | float

_INTEGER = re.compile(r"\$?(-?[0-9]{1,30})\$?")
_OPTION_GOLD = re.compile(
    r"(?:\\[a-z]+|[\s${]){0,9}(?:([A-E])[\s$}.]{0,9}$|\(([A-Ea-e])\)(?![(^]))"
)


@dataclass(frozen=True, slots=True)
class Verdict:
    correct: bool
    answer: str | None  # the text that was judged; None when the response commits to none
    reason: str


def grade(gold: Gold, response: str | None) -> Verdict:
    """Whether the one final answer of `response` has exactly the value of `gold`."""
    answer, problem = extract(response or "")
    if answer is None:
        return Verdict(False, None, problem)
    return _Judge().verdict(_as_text(gold), answer)


def grade_choice(
    letter: str, response: str | None, choices: Mapping[str, str] | None = None
) -> Verdict:
    """Whether `response` picks the option `letter`: by its letter or, given `choices`, its text."""
    answer, problem = extract(response or "")
    if answer is None:
        return Verdict(False, None, problem)
    options = {_letter(key): _as_text(text) for key, text in (choices or {}).items()}
    pick, judge = read_pick(answer), _Judge()
    if pick and options and pick.letter not in options:
        pick = None
    value = pick.value if pick else answer
    matches = [key for key, text in options.items() if value and judge.verdict(text, value).correct]
    if pick and matches and pick.letter not in matches:
        return Verdict(False, answer, f"names option {pick.letter} with the value of {matches[0]}")
    picked = [pick.letter] if pick else matches
    if len(picked) != 1:
        return Verdict(False, answer, "does not name exactly one option")
    return _by_letter(_letter(letter), picked[0], answer)


def extract_answer(response: str | None) -> str | None:
    """The final answer as the response wrote it, or None if it commits to none."""
    return extract(response or "").answer


def equivalent(answer_a: Gold | None, answer_b: Gold | None) -> bool:
    """Whether two extracted answers have the same value. A missing answer equals nothing."""
    if answer_a is None or answer_b is None:
        return False
    a, b, judge = _as_text(answer_a), _as_text(answer_b), _Judge()
    return judge.verdict(a, b).correct or judge.verdict(b, a).correct


class _Judge:
    """Compares texts on behalf of one public call, within one budget."""

    def __init__(self) -> None:
        self._budget = Budget()
        self._readings: dict[str, list[Value]] = {}

    def verdict(self, gold: str, answer: str) -> Verdict:
        if not gold.strip("$ \t\n"):
            return Verdict(False, answer, "the gold is empty")
        if gold == answer:
            return _by_value(True, answer)
        if (a := _INTEGER.fullmatch(gold)) and (b := _INTEGER.fullmatch(answer)):
            return _by_value(int(a[1]) == int(b[1]), answer)
        if (option := _OPTION_GOLD.match(gold)) and (pick := read_pick(answer)):
            return _by_letter((option[1] or option[2]).upper(), pick.letter, answer)
        try:
            (likely_gold, *other_golds), answers = self._read(gold), self._read(answer)
            pairs = [(likely_gold, value) for value in answers]
            pairs += [(value, answers[0]) for value in other_golds]
            correct = any(Comparison(self._budget).same(*pair) for pair in pairs)
        except (OutOfWorkError, RecursionError):
            return Verdict(False, answer, "is too large to compare with the gold")
        if not correct and isinstance(answers[0], Text):
            return Verdict(False, answer, "was compared as text, and differs from the gold")
        return _by_value(correct, answer)

    def _read(self, text: str) -> list[Value]:
        if text not in self._readings:
            self._readings[text] = read(text, self._budget)
        return self._readings[text]


def _by_value(correct: bool, answer: str) -> Verdict:
    return Verdict(correct, answer, "has the gold's value" if correct else "differs from the gold")


def _by_letter(wanted: str, picked: str, answer: str) -> Verdict:
    return Verdict(picked == wanted, answer, f"picks option {picked}; the gold is {wanted}")


def _as_text(gold: Gold) -> str:
    # Through Decimal, so that 1e-05 is 0.00001 and no integer is too long to print.
    if isinstance(gold, str):
        return gold
    return f"{Decimal(gold if isinstance(gold, int) else str(gold)):f}"


def _letter(text: str) -> str:
    pick = read_pick(text)
    return pick.letter if pick else text.strip().upper()
