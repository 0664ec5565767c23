"""Reads the text after an answer, which may correct it, withdraw it or offer another."""

import re

from rungwise.grading.english import DOUBTS, words, words_in
from rungwise.grading.extraction.conclusion import CHECKS, WINDOW_CHARS, conclusion
from rungwise.grading.extraction.sentences import scan, sentences
from rungwise.grading.extraction.statement import HEDGED, Statement
from rungwise.grading.patterns import pattern

# "That is wrong" is about the answer only if no other number has come in between.
_RETRACTS = pattern(
    r"""^\D{0,200}?\b(?:that|this|it)(?: answer| result)?
        (?:(?: is| was|'s) (?:wrong|incorrect|not right|not correct|a mistake)
        | (?:can't|cannot|isn't|doesn't) (?:be |seem |look )?(?:right|correct))
    |^\W{0,9}(?:is|was) (?:wrong|incorrect|not (?:right|correct|the answer))
    |\b(?:i(?: have|'ve)? made an? (?:\w+ )?(?:mistake|error)|i was wrong|i retract|scratch that
        |my mistake|oops|correction(?=\W?:)|actually,? no(?=[.,!])
        |wait[,.!— ]{1,4}no|no[,.! ]{1,4}wait)\b""",
    re.I,
)
_FINDS_FAULT = pattern(
    r"""\b(?:wait|actually|hold on|sorry|on second thought|hmm|(?:but|however),? (?:i|we|that|this))
    \b[^\n]{0,160}?\b
    (?:forgot|missed|mis(?:count|read|calc)\w*|overlooked|(?:over|under|double[- ])count\w*|twice
        |left out|should (?:be|have)|meant?|make that|instead|wrong)\b
    |\b(?:actually|wait|no),? (?:i think )?(?:it is|it's|there are)\b|\bis actually\b""",
    re.I,
)
_TURNS = re.compile(r"\b(?:But|However|Wait|Actually|Hmm|On (?:reflection|closer))\b")
_OPENS_A_GUESS = DOUBTS | words("or unless could may")
# A second guess has nothing but these words in front of it: "though it could also be 13".
_IN_A_GUESS = _OPENS_A_GUESS | words(
    "also although be but else equally even however is it it's that this though well"
)
_DELIMITERS = "$\\)]*,. \n"


def afterthought(answer: Statement, tail: str, *, emphatic: bool) -> Statement:
    """What is left of `answer` once the text after it has had its say.

    An `emphatic` answer, such as a box, gives way only if the response finds fault with it.
    """
    near = tail[:WINDOW_CHARS]
    if not near.strip(_DELIMITERS):
        return answer
    if near.lstrip("$\\)]* ").startswith("?"):
        return HEDGED
    retraction = _RETRACTS.search(near)
    doubt = retraction or _FINDS_FAULT.search(near)
    if not doubt and (guess := _second_guess(near)):
        return Statement("value", f"{answer.text} or {guess}")
    if not doubt and not emphatic and not CHECKS.search(near):
        doubt = _TURNS.search(near)
    replacement = conclusion(tail[doubt.start() :]) if doubt else None
    if replacement and replacement.kind == "told":
        return replacement
    return HEDGED if retraction else answer


def _second_guess(tail: str) -> str | None:
    if _OPENS_A_GUESS.isdisjoint(words_in(tail[:60])):
        return None
    text, _ = next(sentences(tail.lstrip(_DELIMITERS)), ("", 0))
    sentence = scan(text)
    lead = words_in(sentence.gap(0))
    if not sentence.mentions:
        return lead[-1] if lead[:1] == ["or"] and _IN_A_GUESS.issuperset(lead[:-1]) else None
    if lead[1:2] == ["or"]:  # the answer's own noun comes first
        lead = lead[1:]
    is_guess = _IN_A_GUESS.issuperset(lead) and not _OPENS_A_GUESS.isdisjoint(lead)
    return sentence.mentions[0].text if is_guess else None
