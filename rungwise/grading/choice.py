"""Recognises the letter of a multiple-choice option, in any of the ways it gets written."""

import re
from typing import NamedTuple

from rungwise.grading.limits import UnreadableError
from rungwise.grading.parsing.normalise import normalise

_LETTER = (
    r"(?:[(\[{] ?(?P<bracketed>[A-Za-z]) ?[)\]}]|(?P<bare>[A-Za-z])(?:(?P<mark>[).:])|(?![^ ])))"
)
_OPENS = re.compile(rf"(?:(?i:option|choice|letter|answer):? )?{_LETTER}[ :.,]*(?P<value>.*)")
_CLOSES = re.compile(r"(?P<value>.*\S) \((?:option |choice )?(?P<bracketed>[A-J])\)")
_MORE_LETTERS = re.compile(
    r"(?i:(?:or|and|/|&|,) ?)+\(?[A-Za-z]\b|.*(?:\([A-J]\)|\b[A-E]\) )|[A-J]\b"
)


class Pick(NamedTuple):
    letter: str
    value: str  # what is written beside the letter, if anything


def read_pick(answer: str) -> Pick | None:
    """None unless `answer` names exactly one letter."""
    try:
        text = normalise(answer)
    except UnreadableError:
        return None
    if match := _OPENS.fullmatch(text):
        letter, value = match["bracketed"] or match["bare"], match["value"]
        # `e ^2` and `(a) + 1` are formulas; `(B) -3` and `B - 14` are an option and its value.
        is_label = match["bracketed"] or match["mark"] or letter.isupper()
        if not value or (
            is_label and value[0] not in "+*/^=<>_" and not _MORE_LETTERS.match(value)
        ):
            return Pick(letter.upper(), value.removeprefix("- "))
    elif (match := _CLOSES.fullmatch(text)) and not _MORE_LETTERS.match(match["value"]):
        return Pick(match["bracketed"], match["value"])
    return None
