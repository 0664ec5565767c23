"""Two aids to writing regular expressions that can be read."""

import re
from collections.abc import Callable

Replacement = str | Callable[[re.Match[str]], str]
Rules = list[tuple[re.Pattern[str], Replacement]]


def pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    """Compiles a long regular expression. Line breaks and indents are dropped; spaces count."""
    return re.compile(re.sub(r"\n *", "", source), flags)


def rules(*pairs: tuple[str, Replacement], flags: int = 0) -> Rules:
    return [(pattern(source, flags), replacement) for source, replacement in pairs]


def rewrite(text: str, rewrites: Rules) -> str:
    """Applies each rule in turn, everywhere it matches."""
    for compiled, replacement in rewrites:
        if compiled.search(text):  # searching first is cheaper, as most rules do not match
            text = compiled.sub(replacement, text)
    return text
