"""The public functions. So far they find a marked answer and compare it as text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_MARKED = re.compile(
    r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}|(?:answer is:?|answer:|####)\s*(.+?)(?:\. |\.?$)",
    re.I | re.M,
)


@dataclass(frozen=True, slots=True)
class Verdict:
    correct: bool
    answer: str | None
    reason: str


def extract_answer(response: str | None) -> str | None:
    found = _MARKED.findall(response or "")
    if not found:
        return None
    answer: str = found[-1][0] or found[-1][1]
    return extract_answer(answer) if r"\boxed{" in answer else answer.strip("$ ")


def equivalent(answer_a: str | None, answer_b: str | None) -> bool:
    a, b = (re.sub(r"[\s$()]|\.0$|^0+(?=\d)", "", x or "").lower() for x in (answer_a, answer_b))
    return bool(a) and a == b


def grade(gold: str | int | float, response: str | None) -> Verdict:
    answer = extract_answer(response)
    if answer is None:
        return Verdict(False, None, "no answer")
    correct = equivalent(str(gold), answer)
    return Verdict(correct, answer, "same text" if correct else "different text")


def grade_choice(
    letter: str, response: str | None, choices: Mapping[str, str] | None = None
) -> Verdict:
    verdict = grade(letter, response)
    if not verdict.correct and choices and letter in choices:
        return grade(choices[letter], response)
    return verdict
