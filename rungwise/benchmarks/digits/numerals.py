"""Cutting a number into groups of digits, and reading one back from a reply."""

import re
from typing import Literal

Direction = Literal["l2r", "r2l"]

# Commas may cut from either end, so a group has one to three digits wherever it stands.
_GROUPED = r"\d{{1,3}}(?:(?:{separators})\d{{1,3}}(?!\d))+|\d+"
_COMMAS = (",", "{,}", r"\,", ",\\!", "\u202f", "\u2009")  # with LaTeX's, and thin spaces


def groups(digits: str, size: int, direction: Direction) -> list[str]:
    """In threes, 8302080 is 830|208|0 from the left and 8|302|080 from the right."""
    first = size if direction == "l2r" else len(digits) % size or size
    return [digits[:first], *(digits[at : at + size] for at in range(first, len(digits), size))]


def numbers_in(text: str, separator: str = "") -> list[str]:
    """Each number as it is written, whole or grouped by commas or by `separator`."""
    separators = sorted(filter(None, (separator, *_COMMAS)), key=len, reverse=True)
    pattern = _GROUPED.format(separators="|".join(map(re.escape, separators)))
    return re.findall(pattern, text, re.ASCII)


def bare(written: str) -> str:
    return re.sub(r"[^0-9]", "", written)
