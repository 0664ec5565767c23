"""Judges text with no marker: does its end state a result, take one back, or just stop?"""

import re

from rungwise.grading.prose import Statement, read_conclusion
from rungwise.grading.sentences import scan, sentences

_WINDOW_CHARS = 1_500
_MAX_SENTENCES = 5

_CONCLUDES = re.compile(
    r"\W*(?:and )?(?:so|therefore|thus|hence|finally|in total|in all|altogether|overall|in conclusion|consequently|this (?:means|gives)|that (?:means|gives|makes|leaves))\b|\W*∴",
    re.I,
)
_STILL_WORKING = re.compile(
    r"\b(?:let(?:'s| us| me)?|try|trying|suppose|assume|consider|so far|(?:need|have|want) to (?:find|check|compute|calculate|determine|count|know|test)"
    r"|candidate|guess|running total|not sure|unsure|cannot (?:solve|determine|find|tell)|(?:case|step) \d)\b"
    r"|^\W*(?:first|next|now (?:we )?(?:check|test)|if [^,]*$)|\?\W*$",
    re.I,
)
_CHECKS = re.compile(
    r"\W*(?:(?:as a |to |let me |let's |we can |quick )?(?:sanity |double[- ])?(?:check|verif|confirm)|indeed|note\b|this (?:matches|agrees|checks|is consistent))",
    re.I,
)
_SIGN_OFF = re.compile(
    r"\b(?:hope|let me know|feel free|thank|good luck|anything else|that's it|done|q\.?e\.?d)\b",
    re.I,
)
_FINISHED = re.compile(r"(?:[.!。]|\$|\\[\])]|\*\*)[\W_]*$")
_TOLD_IN_WORDS = re.compile(r"\b(?:is|are|be) (?:on )?((?:[A-Za-z-]+ ){0,3}[A-Za-z-]+)\W*$")
_RETRACTS = re.compile(
    r"\b(?:(?:that|this|it)(?: answer| result)?(?: is| was|'s) (?:wrong|incorrect|not (?:right|correct)|a mistake)"
    r"|(?:that|this) (?:can't|cannot|isn't|doesn't) (?:be )?(?:right|correct)|i (?:made|have made) an? (?:\w+ )?(?:mistake|error)"
    r"|i was wrong|scratch that|my mistake|oops|correction|wait[,.!—]* no|no[,.!]* wait)\b",
    re.I,
)
_RECONSIDERS = re.compile(
    r"\b(?:wait|actually|hold on|sorry|on second thought|but|however|hmm)\b[^\n]{0,160}?"
    r"\b(?:forgot|missed|mis\w+|overlooked|overcounted|double[- ]counted|twice|left out|should be|should have|i meant?|make that|instead)\b"
    r"|\b(?:actually|wait|no),? (?:it(?: is|'s)|there are) |\bis actually\b",
    re.I,
)
_SECOND_GUESS = re.compile(
    r"[\W_]*(?:(?:[a-z]+ ){0,2}?\W*(?:or|unless)\b|(?:(?:but|though|although|however|alternatively),? )?"
    r"(?:maybe|perhaps|possibly|(?:it|this|that) (?:could|might|may) (?:also |equally |well )?be)\b)",
    re.I,
)
_SAME_AGAIN = re.compile(
    r"equivalently|about|approx|≈|decimal|fraction|simpl|in other words|written|percent|mixed number",
    re.I,
)


def conclusion(text: str) -> Statement | None:
    """The result that the last sentences state. Text that stops in mid-work has none."""
    window = text[-_WINDOW_CHARS:]
    found = [sentence for sentence, _ in sentences(window)][len(window) < len(text) :]
    for back, sentence in enumerate(reversed(found[-_MAX_SENTENCES:]), 1):
        earlier = found[-back - 1] if back < len(found) else ""
        if not any(map(str.isalnum, sentence)) and sentence.isascii():
            continue
        if earlier and (_CHECKS.match(sentence) or _SIGN_OFF.search(sentence)):
            continue
        if _STILL_WORKING.search(sentence) or not _is_finished(sentence, earlier):
            return None
        if statement := read_conclusion(sentence):
            return None if _SECOND_GUESS.match(sentence) and earlier else statement
        return _in_words(sentence, alone=len(found) == 1)
    return None


def _is_finished(sentence: str, earlier: str) -> bool:
    if _FINISHED.search(sentence[-12:]) or not earlier or _CONCLUDES.match(sentence):
        return not sentence.endswith(("...", ":"))
    parts = scan(sentence)
    bare = len(parts.mentions) == 1 and not parts.mentions[0].before and not parts.after
    # "n = 24" after "n = 23 fails" is the next guess.
    return bare and not (
        "=" in sentence
        and (
            _STILL_WORKING.search(earlier)
            or (earlier[:3] == sentence[:3] and re.search("[a-z]{2}", earlier))
        )
    )


def _in_words(sentence: str, *, alone: bool) -> Statement | None:
    if alone and len(sentence.split()) <= 3 and not _TOLD_IN_WORDS.search(sentence):
        return Statement("words", sentence.strip(" .!*_`"))
    told = _TOLD_IN_WORDS.search(sentence)
    if told and (alone or _CONCLUDES.match(sentence)):
        return Statement("words", told[1])
    return None


def afterthought(tail: str) -> Statement | None:
    """What the text after a marked answer does to it: replaces it, withdraws it, or nothing."""
    if len(tail) < 8 and "or" not in tail and "?" not in tail:
        return None
    near = tail[:_WINDOW_CHARS]
    if re.match(r"[$*\\)\] ]{0,6}\?", near):
        return Statement("hedged")
    if _SECOND_GUESS.match(near[:80]):
        guess = next((s for s, _ in sentences(near) if any(map(str.isalnum, s))), "")
        if (
            scan(guess).mentions
            and not _SAME_AGAIN.search(guess)
            and not _RECONSIDERS.search(guess)
        ):
            offered = scan(guess.lstrip("$\\)]*,. ")).mentions
            if offered:
                return Statement("value", " or " + offered[0].text)
    retraction = _RETRACTS.search(near)
    cue = retraction or _RECONSIDERS.search(near)
    if not cue:
        return None
    replacement = conclusion(tail[cue.start() :])
    if replacement and replacement.kind == "told":
        return replacement
    return Statement("hedged") if retraction else None
