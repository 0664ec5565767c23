"""Recognises the letter of a multiple-choice option, in any of the ways it gets written."""

import re
from typing import NamedTuple

from rungwise.grading.limits import UnreadableError
from rungwise.grading.parsing.normalise import normalise
from rungwise.grading.patterns import pattern

_LETTER = (
    r"(?:[(\[{] ?(?P<bracketed>[A-Za-z]) ?[)\]}]|(?P<bare>[A-Za-z])(?:(?P<mark>[).:])|(?![^ ])))"
)
_OPENS = re.compile(rf"(?:(?i:option|choice|letter|answer):? )?{_LETTER}[ :.,]*(?P<value>.*)")
_CLOSES = re.compile(r"(?P<value>.*\S) \((?:option |choice )?(?P<bracketed>[A-J])\)")
# After a letter, these show that it is one of several, a variable, or the article of a noun.
_NOT_A_VALUE = pattern(
    r"""[+*/^=<>_]|(?i:(?:or|and|/|&|,) ?)+\(?[A-Za-z]\b|[A-H]\b|is (?:not|wrong|incorrect)
    |.*(?:\([A-J]\)|\b[A-E]\) |\bor (?:option )?[A-H]\b)"""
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
        is_article = letter in "AI" and value[:1].isalpha()
        is_label = match["bracketed"] or match["mark"] or (letter.isupper() and not is_article)
        if not value or (is_label and not _NOT_A_VALUE.match(value)):
            return Pick(letter.upper(), value.removeprefix("- "))
    elif (match := _CLOSES.fullmatch(text)) and not _NOT_A_VALUE.match(match["value"]):
        return Pick(match["bracketed"], match["value"])
    return None
