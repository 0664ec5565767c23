"""Judges text with no marker: does its end state a result, or does it just stop?"""

import re

from rungwise.grading.extraction.prose import ends_on_result, read_conclusion
from rungwise.grading.extraction.sentences import scan, sentences
from rungwise.grading.extraction.statement import HEDGED, Statement
from rungwise.grading.patterns import pattern

WINDOW_CHARS = 1_500
CHECKS = pattern(
    r"""(?:(?:as a|to|let me|let's|we can|quick) )?(?:sanity |double[- ])?(?:check|verif|confirm)
    |indeed\b|note\b|this (?:matches|agrees|checks|is consistent)""",
    re.I,
)

_CONCLUDES = pattern(
    r"""\W{0,9}(?:∴|(?:and )?(?:so|therefore|thus|hence|finally|altogether|overall|consequently
    |in (?:total|all|conclusion)|(?:this|that) (?:means|gives|makes|leaves))\b)""",
    re.I,
)
_STILL_WORKING = pattern(
    r"""\b(?:let|try|trying|suppose|assume|consider|so far|candidate|i guess|running total|case \d
        |(?:need|have|want) to (?:find|check|compute|calculate|determine|count|know|test)
        |(?:cannot|can't|could not|couldn't|unable to) (?:solve|determine|find|tell|say|finish)
        |we (?:need to|start|begin|will|first|can (?:use|simplify|start))
        |not sure|unsure|whether|don't know)\b
    |^\W{0,9}(?:first|next|step \d|to \w+ (?:[^,]*|.*, we \w*)$|now (?:we )?(?:check|test|for)
        |if (?!.*(?:,|\bthen\b))|if .*\bwould\b)
    |\?\W{0,9}$""",
    re.I,
)
_SIGN_OFF = pattern(
    r"""\b(?:hope|let me know|feel free|thank|good luck|anything else|that's it|q\.?e\.?d)\b
    |^done|^(?:that's|(?:that|this) is) (?:the|our|how) [a-z ]*\.$""",
    re.I,
)
_SECOND_GUESS = re.compile(r"\W{0,9}(?:or|unless|maybe|perhaps|possibly)\b", re.I)
_FULL_STOP = re.compile(r"[.!。](?:\s*\\end\{\w+\*?\})?[\W_]*$")
# Where the answer stands in a conclusion that has no mathematics, from the surest down.
_IN_WORDS = [
    re.compile(r"(^(?:Yes|No)(?=,)|\bno (?:real )?(?:solution|root)s?(?=\.?$)|infinitely many)"),
    pattern(
        r"""(?:^|, |^So |^Thus |^Hence )\**(?!It|This|That|He|She)([A-Z][a-z]+)\**
        (?: (?:is|has|was) the | wins\b)"""
    ),
    re.compile(r"\b(?:is|are|be) (?:on )?([*A-Za-z-]+(?: [*A-Za-z-]+){0,3})[.!]?$"),
]
_MAX_SENTENCES = 5
_MAX_BRIEF_WORDS = 12


def conclusion(text: str) -> Statement | None:
    """The result that the last sentences state. Text that stops in mid-work has none."""
    window = text[-WINDOW_CHARS:]
    if _is_cut_off(window.rstrip()):
        return None
    found = [s for s, _ in sentences(window) if not s.isascii() or any(map(str.isalnum, s))]
    if len(window) < len(text):
        found = found[1:]  # it lost its beginning
    for sentence, earlier in list(zip(found, ["", *found], strict=False))[:-_MAX_SENTENCES:-1]:
        if earlier and (CHECKS.match(sentence.lstrip("*( ")) or _SIGN_OFF.search(sentence)):
            continue
        if _STILL_WORKING.search(sentence) or not _is_finished(sentence, earlier):
            return None
        if earlier and _SECOND_GUESS.match(sentence):
            return HEDGED
        return read_conclusion(sentence) or _in_words(sentence, alone=not earlier)
    return None


def _is_finished(sentence: str, earlier: str) -> bool:
    if sentence.rstrip("*").endswith(("...", "…", ":")):
        return bool(re.search(r"\.\d+(?:\.\.\.|…)$", sentence[-40:]))
    if _FULL_STOP.search(sentence[-24:]):
        return True
    parts = scan(sentence)
    if not parts.mentions:
        return not earlier or sentence.endswith("**")
    if parts.after.strip(") ") and not sentence.endswith("**"):
        return False
    if len(parts.mentions) == 1 and not parts.gap(0):
        # Bare mathematics stands by itself, unless it is the next of several trials.
        like_the_last = earlier[:3] == sentence[:3] and re.search("[a-z]{2}", earlier)
        return "=" not in sentence or not (like_the_last or _STILL_WORKING.search(earlier))
    is_closed = sentence.endswith(("$", r"\)", r"\]", "**")) or _CONCLUDES.match(sentence)
    is_brief = not earlier and len(sentence.split()) <= _MAX_BRIEF_WORDS
    return is_brief or (bool(is_closed) and ends_on_result(parts))


def _is_cut_off(text: str) -> bool:
    """Whether the text ends in a formula, on a word's first letter or on a list's next number."""
    if any(text.rfind(a) > text.rfind(b) for a, b in ((r"\[", r"\]"), (r"\(", r"\)"))):
        return True
    if item := re.search(r"\n(\d\d?)\.? ?\**$", text[-8:]):
        return f"\n{int(item[1]) - 1}. " in text
    return text.endswith("\\") or bool(re.search(r"\. [A-Z]$|\n[F-Z]$", text[-3:]))


def _in_words(sentence: str, *, alone: bool) -> Statement | None:
    named = next(filter(None, (place.search(sentence) for place in _IN_WORDS)), None)
    if named and (alone or "**" in sentence or _CONCLUDES.match(sentence)):
        return Statement("words", named[1].strip("*"))
    if len(sentence.split()) <= 3 and (alone or sentence.startswith("**")):
        return Statement("words", sentence.strip(" .!*_`"))
    return None
