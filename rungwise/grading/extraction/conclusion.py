"""Judges text with no marker: does its end state a result, take one back, or just stop?"""

import re

from rungwise.grading.english import FUNCTION_WORDS, pattern
from rungwise.grading.extraction.prose import HEDGED, Statement, read_conclusion, read_marked
from rungwise.grading.extraction.sentences import scan, sentences

_WINDOW_CHARS = 1_500
_MAX_SENTENCES = 5

_CONCLUDES = pattern(
    r"""\W{0,9}(?:∴|(?:and )?(?:so|therefore|thus|hence|finally|in (?:total|all|conclusion)|altogether
    |overall|consequently|(?:this|that) (?:means|gives|makes|leaves))\b)""",
    re.I,
)
_STILL_WORKING = pattern(
    r"""\b(?:let|try|trying|suppose|assume|consider|so far|candidate|i guess|running total
    |(?:need|have|want) to (?:find|check|compute|calculate|determine|count|know|test)
    |not sure|unsure|(?:cannot|can't|could not|couldn't|unable to) (?:solve|determine|find|tell|finish)
    |case \d)\b
    |^\W{0,9}(?:first|next|step \d|now (?:we )?(?:check|test)|if (?!.*(?:,|\bthen\b))|if .*\bwould\b)
    |\?\W{0,9}$""",
    re.I,
)
_CHECKS = pattern(
    r"""(?:(?:as a|to|let me|let's|we can|quick) )?(?:sanity |double[- ])?(?:check|verif|confirm)
    |indeed\b|note\b|this (?:matches|agrees|checks|is consistent)""",
    re.I,
)
_SIGN_OFF = pattern(
    r"\b(?:hope|let me know|feel free|thank|good luck|anything else|that's it|q\.?e\.?d)\b|^done",
    re.I,
)
_FINISHED = re.compile(r"(?:[.!。$]|\\[\])]|\*\*)[\W_]*$")
_STRESSED_NAME = re.compile(r"(?<![\d$)%] )\*\*([A-Za-z][A-Za-z -]{2,40})\.?\*\*[.!]?$")
_VERDICT = re.compile(
    r"(^(?:Yes|No)(?=,)|\bno (?:real )?(?:solution|root)s?(?=\.?$)|infinitely many)"
)
_NAMES_LAST = re.compile(r"\b(?:is|are|be) (?:on )?([*A-Za-z-]+(?: [*A-Za-z-]+){0,3})[.!]?$")
_NAMES_FIRST = re.compile(
    r"(?:^|, |^So |^Thus |^Hence )\**(?!It|This|That|He|She)([A-Z][a-z]+)\** (?:is|has|was) the "
)

_RETRACTS = pattern(
    r"""\b(?:(?:that|this|it)(?: answer| result)?(?: is| was|'s) (?:wrong|incorrect|not right|not correct|a mistake)
    |(?:that|this) (?:can't|cannot|isn't|doesn't) (?:be |seem |look )?(?:right|correct)
    |i(?: have|'ve)? made an? (?:\w+ )?(?:mistake|error)|i was wrong|i retract
    |scratch that|my mistake|oops|correction|wait[,.!— ]{1,4}no|no[,.! ]{1,4}wait)\b""",
    re.I,
)
_FINDS_FAULT = pattern(
    r"""\b(?:wait|actually|hold on|sorry|on second thought|but|however|hmm)\b[^\n]{0,160}?
    \b(?:forgot|missed|mis(?:count|read|calc)\w*|overlooked|(?:over|under|double[- ])count\w*|twice
    |left out|should (?:be|have)|i meant?|make that|instead)\b
    |\b(?:actually|wait|no),? (?:it is|it's|there are)\b|\bis actually\b""",
    re.I,
)
_TURNS = re.compile(r"\b(?:But|However|Wait|Actually|Hmm|On (?:reflection|closer))\b")
_SECOND_GUESS = pattern(
    r"""[\W_]{0,12}(?:(?:[a-z]+ ){0,2}?\W{0,3}(?:or|unless)\b
    |(?:(?:but|though|although|however|alternatively),? )?
    (?:maybe|perhaps|possibly|(?:it|this|that) (?:could|might|may) (?:also |equally |well )?be)\b)""",
    re.I,
)
_REPHRASES = pattern(
    r"equivalently|about|approx|≈|decimal|fraction|simpl|in other words|written|percent|mixed", re.I
)


def conclusion(text: str) -> Statement | None:
    """The result that the last sentences state. Text that stops in mid-work has none."""
    window = text[-_WINDOW_CHARS:]
    found = [s for s, _ in sentences(window) if not s.isascii() or any(map(str.isalnum, s))]
    if len(window) < len(text):
        found = found[1:]  # it lost its beginning
    for sentence, earlier in list(zip(found, ["", *found], strict=False))[:-_MAX_SENTENCES:-1]:
        if earlier and (_CHECKS.match(sentence.lstrip("*( ")) or _SIGN_OFF.search(sentence)):
            continue
        if _STILL_WORKING.search(sentence) or not _is_finished(sentence, earlier):
            return None
        if earlier and _SECOND_GUESS.match(sentence):
            return HEDGED
        if stressed := _STRESSED_NAME.search(sentence):
            return read_marked(stressed[1])
        return read_conclusion(sentence) or _in_words(sentence, alone=not earlier)
    return None


def _is_finished(sentence: str, earlier: str) -> bool:
    if sentence.endswith(("...", "…", ":")):
        return bool(re.search(r"\.\d+(?:\.\.\.|…)$", sentence[-40:]))
    if _FINISHED.search(sentence[-12:]):
        return True
    last = sentence.split()[-1]
    if len(sentence.split()) > 1 and (last in FUNCTION_WORDS - {"i", "in"} or last.endswith(",")):
        return False
    if not earlier or _CONCLUDES.match(sentence):
        return True
    # A line of bare mathematics stands by itself, unless it is the next of several trials.
    parts = scan(sentence)
    if len(parts.mentions) != 1 or parts.gap(0) or parts.after:
        return False
    like_the_last = earlier[:3] == sentence[:3] and re.search("[a-z]{2}", earlier)
    return "=" not in sentence or not (like_the_last or _STILL_WORKING.search(earlier))


def _in_words(sentence: str, *, alone: bool) -> Statement | None:
    named = (
        _VERDICT.search(sentence) or _NAMES_FIRST.search(sentence) or _NAMES_LAST.search(sentence)
    )
    if named and (alone or "**" in sentence or _CONCLUDES.match(sentence)):
        return Statement("words", named[1].strip("*"))
    if len(sentence.split()) <= 3 and (alone or sentence.startswith("**")):
        return Statement("words", sentence.strip(" .!*_`"))
    return None


def afterthought(answer: Statement, tail: str, *, emphatic: bool) -> Statement:
    """What is left of a marked answer once the text after it has had its say.

    An `emphatic` answer, such as a box, gives way only if the response finds fault with it.
    """
    near = tail[:_WINDOW_CHARS]
    if not near.strip("$\\)].* \n"):
        return answer
    if near.lstrip("$\\)]* ").startswith("?"):
        return HEDGED
    retraction = _RETRACTS.search(near)
    doubt = retraction or _FINDS_FAULT.search(near)
    if not doubt and (other := _second_guess(near)):
        return Statement("value", f"{answer.text} or {other}")
    if not doubt and not emphatic and not _CHECKS.search(near):
        doubt = _TURNS.search(near)
    replacement = conclusion(tail[doubt.start() :]) if doubt else None
    if replacement and replacement.kind == "told":
        return replacement
    return HEDGED if retraction else answer


def _second_guess(tail: str) -> str | None:
    if not _SECOND_GUESS.match(tail):
        return None
    guess, _ = next(sentences(tail.lstrip("$\\)]*,. \n")), ("", 0))
    offered = [] if _REPHRASES.search(guess) else scan(guess).mentions
    return offered[0].text if offered else None
