"""Reads the answer out of a sentence: one that follows a marker, or an unmarked conclusion."""

import re
from dataclasses import dataclass
from typing import Literal

from rungwise.grading.english import (
    CONJUNCTIONS,
    COPULAS,
    DOUBTS,
    FILLERS,
    NEGATIONS,
    PREPOSITIONS,
    words,
)
from rungwise.grading.sentences import Mention, Sentence, scan


@dataclass(frozen=True, slots=True)
class Statement:
    """What a sentence says about the answer.

    value: it opens with mathematics. words: it holds none, like "Tuesday". told: it is a full
    sentence with a value inside. denied: it says what the answer is not. hedged: it will not say.
    """

    kind: Literal["value", "words", "told", "denied", "hedged"]
    text: str = ""


_HEDGED = Statement("hedged")
_ENGLISH = re.compile(r"[a-z]+(?:['’][a-z]+)?")
_BOUND = re.compile(
    r"\b(?:at (?:least|most)|than|between|up to|over|under|above|below|exceeds?|almost|nearly"
    r"|close to|near|multiple of|divisible by|factor of|divisor of|twice|1/2 of|except)"
    r"(?: the| or equal to)?$"
)
_LEFT_OPEN = re.compile(
    r"^[,( ]*(?:or (?:more|less|fewer|greater|higher|lower|so|something|above|below)\b"
    r"|at (?:least|most)\b(?! (?:as|by|according))|\?|\+|(?:i|but i)(?: am|'m) not sure about that)"
)
_JOINS = re.compile(
    r"[,;]?(?: ?\(?(?:and|or|to|nor)\b(?: also| else| equivalently| about| approximately)?)?(?: ,)?"
)
_CONTINUES = re.compile(r"[, ]*\(?(?:mod|modulo|(?:in )?base|in|remainder|r)")
_ALTERNATIVE = re.compile(
    r"\b(?:or|otherwise|unless|(?:could|may|can) (?:also|just as well|equally) be)\b"
)
_REMARK = re.compile(
    r"[,;:] | [(–—-]|[.!]$| (?:because|since|as|which|so|based|given|for|with|when)\b"
)
_ASIDE = re.compile(
    r"(?:^| )(?:because|since|as|which|where|while|whereas|after|if|when|not|out of|instead|rather)\b"
)
_RESTATES = re.compile(
    r"(?:which|that|this) (?:is|equals|gives|makes|simplifies to|reduces to|comes to)$"
)
_RESULT_VERBS = COPULAS | words(
    """get gets got gives give giving yields obtain leaves leaving has have had makes make made needs
    need costs cost earns earned pays paid pay spends spent takes take took totals total totaling
    remain remains find found comes come simplifies evaluates"""
)
_OPTION = re.compile(r"\b(?:option|choice|letter|answer)$")
_LETTER = re.compile(r"[$(]*([A-J])[)$]*")
_ALL_REALS = re.compile(r"(?:all|any|every) real", re.I)
_ANNOTATION = re.compile(r"<<[^<>]{0,200}>>")
_MAX_WORDS = 12


def read_marked(text: str) -> Statement | None:
    """Reads the sentence after "the answer is"."""
    sentence = scan(_ANNOTATION.sub("", text))
    opening = sentence.mentions[0].before if sentence.mentions else sentence.after
    lead = _ENGLISH.findall(opening)
    if sentence.mentions and FILLERS.issuperset(lead):
        return _commit(sentence, 0, "value")
    if _ALL_REALS.match(text):
        return Statement("words", text.rstrip("."))
    if lead[:1] and lead[0] in NEGATIONS - {"no"} and sentence.mentions and len(lead) < 4:
        return Statement("denied", sentence.mentions[0].text)
    head = _REMARK.split(text, maxsplit=1)[0]
    said = _ENGLISH.findall(head.lower())
    if scan(head).mentions or ":" in opening:
        if (
            len(lead) > 1
            or _BOUND.search(opening)
            or not text[0].isupper()
            or lead[0] in COPULAS
            or ":" in opening
        ):
            return read_conclusion(text)
        if not COPULAS.isdisjoint(said) or not _RESULT_VERBS.isdisjoint(said) or "=" in head:
            return read_conclusion(text)
    return _read_words(text, head, said)


def _read_words(text: str, head: str, said: list[str]) -> Statement | None:
    rest = text[len(head) :].lower()
    if not DOUBTS.isdisjoint(_ENGLISH.findall(text.lower())) or text.endswith("?"):
        return _HEDGED
    if re.match(r"(?:, \w+)*(?:,| \()? ?(?:or|and) \w+\)?\.?$|(?:, [a-z]+)+\.?$", rest):
        head = text  # a list of words
    head = head.strip(' .*_`"“”')
    if not any(map(str.isalnum, head)) or len(said) > _MAX_WORDS:
        return None
    return Statement("words", re.sub(r"(?i)^(?:it is|it's|that is|they are) ", "", head))


def read_conclusion(text: str) -> Statement | None:
    """Reads a sentence like "So she has 18 eggs left after 3 days"."""
    sentence = scan(_ANNOTATION.sub("", text))
    mentions = sentence.mentions
    if not mentions:
        return None
    starts = [0]
    for i, mention in enumerate(mentions[1:], 1):
        if _is_remark(mention) and any(_is_result(mentions[start]) for start in starts):
            break
        if not _is_joined(mentions, i) and not _is_alternative(mention):
            starts.append(i)
    for rank in (
        lambda m: m.bold,
        lambda m: _is_result(m) and not _is_bare_variable(m),
        lambda m: not _is_circumstance(m) and not _is_bare_variable(m),
        lambda m: True,
    ):
        if chosen := [start for start in starts if rank(mentions[start])]:
            break
    lead = " ".join(m.before for m in mentions[: chosen[-1] + 1]).rsplit(",", 1)[-1]
    if not NEGATIONS.isdisjoint(_ENGLISH.findall(lead.replace("’", "'"))[-3:]):
        return Statement("denied", mentions[chosen[-1]].text)
    if not DOUBTS.isdisjoint(_ENGLISH.findall(lead)) or re.search(r"\b(?:could|may) be$", lead):
        return _HEDGED
    return _commit(sentence, chosen[-1], "told")


def _is_remark(mention: Mention) -> bool:
    before = mention.before
    return before.endswith("(") or bool(_ASIDE.search(before) and not _RESTATES.search(before))


def _is_result(mention: Mention) -> bool:
    said = [w for w in _ENGLISH.findall(mention.before) if w not in FILLERS and w not in NEGATIONS]
    return (
        "=" in mention.text
        or mention.before.endswith(":")
        or bool(said and said[-1] in _RESULT_VERBS)
    )


def _is_circumstance(mention: Mention) -> bool:
    said = [word for word in _ENGLISH.findall(mention.before) if word != "the"]
    return bool(said) and said[-1] in PREPOSITIONS | CONJUNCTIONS - {
        "so",
        "thus",
        "therefore",
        "hence",
    }


def _is_bare_variable(mention: Mention) -> bool:
    return bool(re.fullmatch(r"(?:\$|\\\()? ?[a-z] ?(?:\$|\\\))?", mention.text))


def _is_alternative(mention: Mention) -> bool:
    said = _ENGLISH.findall(mention.before)
    return bool(_ALTERNATIVE.search(" ".join(said[-5:]))) or not DOUBTS.isdisjoint(said)


def _is_joined(mentions: list[Mention], i: int) -> bool:
    before = mentions[i].before
    return bool(_JOINS.fullmatch(before) or _CONTINUES.fullmatch(before))


def _commit(sentence: Sentence, first: int, kind: Literal["value", "told"]) -> Statement:
    """The answer that starts at one mention, with whatever is listed after it."""
    mentions = sentence.mentions
    gaps = [mention.before for mention in mentions] + [sentence.after]
    if _BOUND.search(gaps[first]):
        return _HEDGED
    text, last = mentions[first].text, first
    while last + 1 < len(mentions) and _is_joined(mentions, last + 1):
        if "or" not in gaps[last + 1] and _opens_a_clause(gaps[last + 2]):
            break
        last += 1
        link = gaps[last].replace("(", "").replace("equivalently", "").strip()
        link = link if link in ",;" else " " + link.strip(" ,;")
        text += (
            f"{link} {_balanced(mentions[last].text) if '(' in gaps[last] else mentions[last].text}"
        )
    rest = mentions[last + 1 :]
    if _LEFT_OPEN.match(gaps[last + 1]) or sentence.after.endswith("?"):
        return _HEDGED
    if any(_is_alternative(m) and not _is_reasoning(rest[: i + 1]) for i, m in enumerate(rest)):
        return _HEDGED
    if re.match(
        r"[, ]*(?:is|are) (?:not|wrong|incorrect|impossible)|[, ]*(?:fails|does not|doesn't|isn't)",
        gaps[last + 1],
    ):
        return Statement("denied", text)
    if rest and (
        letter := _LETTER.fullmatch(
            rest[0].text.rstrip(")") if "(" in rest[0].before else rest[0].text
        )
    ):
        if (_OPTION.search(rest[0].before) or rest[0].before == "(") and not _LETTER.fullmatch(
            text
        ):
            return Statement(kind, f"({letter[1]}) {text}")
    if rest and _LETTER.fullmatch(text) and rest[0].before in (":", "."):
        text = f"({text.strip('$()')}) {rest[0].text}"
    return Statement(kind, _after_working(text))


def _opens_a_clause(following: str) -> bool:
    """In "15, 3 more than before" and "7, and 3 is extraneous", the 3 is no part of the answer."""
    said = _ENGLISH.findall(following)
    return (
        following[:1].isalpha()
        and bool(said)
        and (said[0] in COPULAS or said[0] in ("than", "of", "does", "fails", "has", "would"))
    )


def _is_reasoning(mentions: list[Mention]) -> bool:
    """An "or" inside "because x is 1 or 2" explains the answer, and does not offer another."""
    return bool(
        re.search(r"\b(?:because|since|as|not|when)\b", " ".join(m.before for m in mentions))
    ) and DOUBTS.isdisjoint(_ENGLISH.findall(mentions[-1].before))


def _balanced(text: str) -> str:
    return text[:-1] if text.endswith(")") and text.count(")") > text.count("(") else text


def _after_working(text: str) -> str:
    """`6 miles / 4 mph = 1.5 hours` comes down to its last part."""
    working, _, result = text.rpartition("=")
    if "\\" not in working and re.search(r"[\d%] [a-z]{3}|\$\d.*\$\d", working):
        return result.strip()
    return text
