"""Reads the answer out of one sentence: one that follows a marker, or an unmarked conclusion."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from rungwise.grading.english import (
    COPULAS,
    DOUBTS,
    FILLERS,
    NEGATIONS,
    PREPOSITIONS,
    pattern,
    words,
    words_in,
)
from rungwise.grading.extraction.sentences import Mention, Sentence, scan
from rungwise.grading.units import is_measure


class Statement(NamedTuple):
    """What a sentence says about the answer.

    value   opens with mathematics: "12, since ..."
    words   holds none: "Tuesday"
    told    has a value inside it: "She keeps 12 eggs"
    bound   only narrows it down: "at least 12"
    denied  says what it is not: "not 12"
    hedged  will not choose: "12, or maybe 13"
    """

    kind: Literal["value", "words", "told", "bound", "denied", "hedged"]
    text: str = ""


HEDGED = Statement("hedged")

# What stands between two mentions, or beside one.
_LISTS = pattern(
    r"""(?:\) ?)?[,;]? ?
    (?:\(?(?:and|or|to|nor)(?: also| else| equivalently| about| approximately)?(?: ,)?)?"""
)
_CONTINUES = re.compile(r"[, ]*\(?(?:mod|modulo|(?:in )?base|(?:with )?(?:a )?remainder(?: of)?)")
_RELATES = words("by in of than below per")  # as in "3 by 5", "20% of 50" or "2 more than 7"
_OFFERS_ANOTHER = pattern(
    r"""\b(?:(?:or|otherwise|unless)(?: \S+){0,4}
    |(?:could|may|can) (?:also|just as well|equally|even) be|(?:could|may) be)$"""
)
_EXPLAINS = re.compile(r"\b(?:because|since|as|not|when|for)\b")
# The last of these in front of a mention says whether it is in the main clause or in an aside.
_CLAUSE_CUE = pattern(
    r"""(?P<main>\b(?:so|then|thus|hence|therefore|implies|means|giving|total of)\b
        |(?:which|that|this) (?:is|equals|gives|makes|leaves|(?:simplifies|reduces|translates|comes) to)$)
    |(?P<aside>\($|\b(?:because|since|as|which|where|while|whereas|after|if|when|although|out of
        |instead|rather|compared|(?:up|down) from)\b|, (?:and |but )?not\b)
    |(?P<comma>,)"""
)
_BOUND_BEFORE = pattern(
    r"""\b(?:at (?:least|most)|than|between|up to|over|under|above|below|exceeds?|almost|nearly
    |close to|near|(?:multiple|factor|divisor|half) of|divisible by|twice|except|anything but)
    (?: the| or equal to)?$"""
)
_BOUND_AFTER = pattern(
    r"""[,( ]*(?:or (?:more|less|fewer|greater|higher|lower|so|something|above|below|thereabouts)\b
    |at (?:least|most|minimum|maximum)\b|plus\b|minus\b|doubled|halved)"""
)
_DENIED_AFTER = pattern(
    r"""[, ]*(?:(?:which |(?:but|though) (?:that|this|it) )?(?:is|are|was) (?:not|wrong|incorrect|impossible|too)
    |fails|does not|doesn't|isn't|cannot)\b"""
)
_OPENS_CLAUSE = COPULAS | words("than of does fails has would gives")
_RESULT_VERBS = COPULAS | words(
    """get gets got gives give giving yields obtain leaves leaving has have had makes make made
    needs need costs cost earns earned pays paid pay spends spent takes take took totals total
    totaling remain remains find found comes come simplifies evaluates choose pick select"""
)

_END_OF_PHRASE = pattern(
    r"[,;:] | [(–—-]|[.!]$| (?:because|since|as|which|so|based|given|for|with|when)\b"
)
_MORE_WORDS = re.compile(r"(?:, \w+)*(?:,| \()? ?(?:or|and) \w+\)?\.?|(?:, [A-Z]\w*)+\.?")
_LETTER = re.compile(r"[$(]*([A-J])[)$]*")
_LONE_VARIABLE = re.compile(r"(?:\$|\\\()? ?[a-z] ?(?:\$|\\\))?")
_CALCULATOR_NOTE = re.compile(r"<<[^<>]{0,200}>>")
_SETS_VARIABLE = re.compile(r"\W{0,3}[a-z] ?=[^=]*$")
_MAX_WORDS = 12


def read_marked(text: str) -> Statement | None:
    """Reads the sentence after "the answer is"."""
    sentence = scan(_CALCULATOR_NOTE.sub("", text))
    lead = words_in(sentence.gap(0))
    if sentence.mentions and FILLERS.issuperset(lead):
        return _commit(sentence, 0, "value")
    if re.match(r"(?i)(?:all|any|every) (?:positive )?real", text):
        return Statement("words", text.rstrip("."))
    if sentence.mentions and lead[0] in NEGATIONS - {"no"} and len(lead) < 4:
        if words_in(sentence.gap(1))[:1] == ["but"] and len(sentence.mentions) > 1:
            return _commit(sentence, 1, "value")
        return Statement("denied", sentence.mentions[0].text)
    phrase = _END_OF_PHRASE.split(text, maxsplit=1)[0]
    is_name = len(lead) == 1 and text[0].isupper() and _RESULT_VERBS.isdisjoint(words_in(phrase))
    if text.startswith(":", len(phrase)) or (scan(phrase).mentions and not is_name):
        return _conclude(sentence)
    return _read_words(text, phrase)  # "Tuesday, since ...", or a name like "Quadrant II"


def _read_words(text: str, phrase: str) -> Statement | None:
    if not DOUBTS.isdisjoint(words_in(text)) or text.endswith("?"):
        return HEDGED
    if _MORE_WORDS.fullmatch(text, len(phrase)):
        phrase = text
    phrase = re.sub(r"(?i)^(?:it is|it's|that is|they are) ", "", phrase.strip(' .*_`"“”'))
    if not any(map(str.isalnum, phrase)) or len(phrase.split()) > _MAX_WORDS:
        return None
    return Statement("words", phrase)


def read_conclusion(text: str) -> Statement | None:
    """Reads a sentence like "So she has 18 eggs left after 3 days"."""
    return _conclude(scan(_CALCULATOR_NOTE.sub("", text)))


def _conclude(sentence: Sentence) -> Statement | None:
    mentions = sentence.mentions
    if not mentions:
        return None
    starts = _main_clause_starts(mentions) or [0]
    ranks: list[Callable[[Mention], bool]] = [
        lambda mention: mention.bold,
        _is_result,
        lambda mention: mention.text.startswith(("$", r"\(")) and not _is_lone_variable(mention),
        lambda mention: not _is_circumstance(mention) and not _is_lone_variable(mention),
        lambda mention: not _is_lone_variable(mention),
    ]
    chosen = next((i for rank in ranks for i in reversed(starts) if rank(mentions[i])), starts[-1])
    clause = " ".join(mention.before for mention in mentions[: chosen + 1]).rpartition(",")[2]
    if not NEGATIONS.isdisjoint(words_in(mentions[chosen].before)[-3:]):
        return Statement("denied", mentions[chosen].text)
    if not DOUBTS.isdisjoint(words_in(clause)) or clause.endswith(("could be", "may be")):
        return HEDGED
    return _commit(sentence, chosen, "told")


def _main_clause_starts(mentions: list[Mention]) -> list[int]:
    """The mentions that could begin the answer: not in an aside, and not later items of a list."""
    starts: list[int] = []
    aside = has_result = False
    for i, mention in enumerate(mentions):
        was_aside = aside
        # The second "is" of "the remainder when 100 is divided by 7 is 2" resumes the main clause.
        aside = aside and (has_result or COPULAS.isdisjoint(words_in(mention.before)[-1:]))
        for cue in _CLAUSE_CUE.finditer(mention.before):
            # A comma ends "since x = 3," at the start of a sentence, but no closing remark.
            aside = cue.lastgroup == "aside" or (cue.lastgroup == "comma" and aside and has_result)
        set_apart = was_aside or (mention.before == "," and _is_circumstance(mentions[i - 1]))
        goes_on = starts and not set_apart and (_is_listed(mentions, i) or _is_alternative(mention))
        if mention.bold or not (aside or goes_on):
            starts += [] if goes_on else [i]
            has_result = has_result or _is_result(mention)
    return starts


def _is_result(mention: Mention) -> bool:
    if _is_lone_variable(mention):
        return False
    said = [w for w in words_in(mention.before) if w not in FILLERS and w not in NEGATIONS]
    if mention.before.endswith(":") or not _RESULT_VERBS.isdisjoint(said[-1:]):
        return True
    # "in 3 + 3 = 6 ways" is a result, and "at x = 6" is not.
    return "=" in mention.text and not (
        _is_circumstance(mention) and _SETS_VARIABLE.match(mention.text)
    )


def _is_circumstance(mention: Mention) -> bool:
    """The 3 of "in 3 days"."""
    last = words_in(mention.before.removesuffix(" the"))[-1:]
    return mention.before.endswith("of the") or not (PREPOSITIONS - {"to", "of"}).isdisjoint(last)


def _is_lone_variable(mention: Mention) -> bool:
    return bool(_LONE_VARIABLE.fullmatch(mention.text))


def _is_listed(mentions: list[Mention], i: int) -> bool:
    """Whether a mention belongs with the one in front of it."""
    gap = mentions[i].before
    if gap in _RELATES:
        last = mentions[i - 1].text.rpartition(" ")[2]
        return (
            last.endswith("%")
            if gap == "of"
            else gap == "than" or not last.isalpha() or (gap == "by" and is_measure(last))
        )
    return bool(_LISTS.fullmatch(gap) or _CONTINUES.fullmatch(gap))


def _is_alternative(mention: Mention) -> bool:
    return bool(_OFFERS_ANOTHER.search(mention.before)) or _is_doubted(mention)


def _is_doubted(mention: Mention) -> bool:
    return not DOUBTS.isdisjoint(words_in(mention.before))


def _commit(sentence: Sentence, first: int, kind: Literal["value", "told"]) -> Statement:
    """The answer that starts at one mention, with whatever is listed after it."""
    text, end = _listing(sentence, first)
    following, rest = sentence.gap(end), sentence.mentions[end:]
    if sentence.after.endswith("?") or _offers_more(following, rest):
        return HEDGED
    if _BOUND_BEFORE.search(sentence.gap(first)) or _BOUND_AFTER.match(following):
        return Statement("bound")
    if _DENIED_AFTER.match(following):
        return Statement("denied", text)
    if rest:
        text = _with_option(text, rest[0])
    return Statement(kind, text)


def _listing(sentence: Sentence, first: int) -> tuple[str, int]:
    """The mentions that are listed from `first` on, as one text, and the index after them."""
    text, end = sentence.mentions[first].text, first + 1
    for mention in sentence.mentions[end:]:
        if not _is_listed(sentence.mentions, end):
            break
        # In "15, 3 more than before" and "7, and 3 is extraneous", the 3 is no part of the answer.
        if "or" not in mention.before and sentence.gap(end + 1).partition(" ")[0] in _OPENS_CLAUSE:
            break
        link = " ".join(
            word
            for word in words_in(mention.before)
            if word not in ("equivalently", "also", "else")
        )
        text += (
            f" {link} {mention.text}" if link else f"{mention.before.strip(') ')} {mention.text}"
        )
        end += 1
    return text, end


def _offers_more(following: str, rest: list[Mention]) -> bool:
    """ "... or it could be 13" offers another answer; "because x is 1 or 2" only explains."""
    explaining = False
    conditional = following.lstrip(",( ").startswith("if")
    for mention in rest:
        explaining = explaining or bool(_EXPLAINS.search(mention.before))
        if _is_doubted(mention) or (_is_alternative(mention) and not explaining):
            return True
        if conditional and mention.before.endswith(("and", "but", ",", ";")):
            return True  # "12 if n is even, and 13 if it is odd"
    return False


def _with_option(text: str, following: Mention) -> str:
    """Keeps an option's letter with its value: "14, which is option B" becomes "(B) 14"."""
    letter, other = _LETTER.fullmatch(text), _LETTER.fullmatch(following.text)
    if letter and not other and following.before in (":", "("):
        return f"({letter[1]}) {following.text}"
    if other and not letter and following.before.endswith(("option", "choice", "answer", "(")):
        return f"({other[1]}) {text}"
    return text
