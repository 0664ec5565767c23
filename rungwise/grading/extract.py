"""Finds the one answer that a response commits to."""

import re
from itertools import islice
from typing import NamedTuple

from rungwise.grading.boxes import boxed_answer, read_box
from rungwise.grading.conclusion import afterthought, conclusion
from rungwise.grading.english import words
from rungwise.grading.limits import MAX_ANSWER_CHARS
from rungwise.grading.markers import Marker, before_next_problem, markers
from rungwise.grading.prose import Statement, read_marked
from rungwise.grading.sentences import sentences
from rungwise.grading.visible import visible_text


class Extraction(NamedTuple):
    answer: str | None
    problem: str = ""  # why there is no answer


_EMPTY = Extraction(None, "the response is empty, or holds only thinking")
_UNSTATED = Extraction(None, "the response states no final answer")
_UNCOMMITTED = Extraction(None, "the response hedges or withdraws its answer")

_MAX_MARKERS = 8
_LEAD_IN = re.compile(r"(?:[\s:：,>]|\*\*|__|```[a-z]*|[-–—•*] |[*_](?=\s)){0,40}")
_PLAIN_NUMBER = re.compile(r"(-?\d{1,30}(?:\.\d{1,30})?)\.?\s*")
_BULLET = re.compile(r"\s*\n\s*(?:[-*•]|\d[.)]) +")
_DENIED_BOX = re.compile(r"(?:\bnot|n't|\bcannot)(?: be| equal to)? [$\\(]*$")
_SIGN_OFF = re.compile(r"\s*I hope it is correct.*", re.S)
# "The answer is ..." followed by one of these talks about the answer without giving it.
_COMMENTS = words(
    """correct right reasonable consistent verified confirmed valid unique plausible sensible exact
    as indeed above below given shown boxed expressed written rounded simplified already found
    obtained in what that the asked required expected supposed going independent unchanged same"""
)
_RETRACTIONS = words("wrong incorrect unknown unclear")


def extract(response: str) -> Extraction:
    text = visible_text(response)
    if not text or text.isspace():
        return _EMPTY
    text = before_next_problem(text)
    denied: list[str] = []
    in_words: str | None = None
    cut_off = False
    for marker in islice(markers(text), _MAX_MARKERS):
        statement, end = _read(text, marker)
        if statement is None:
            cut_off = cut_off or end >= len(text.rstrip())
        elif statement.kind == "hedged":
            return _UNCOMMITTED
        elif statement.kind == "denied":
            denied.append(_bare(statement.text))
        elif statement.kind == "words" and _may_be_comment(statement.text, text, marker):
            if statement.text.lower() in _RETRACTIONS:
                return _UNCOMMITTED
            if _COMMENTS.isdisjoint(statement.text.lower().split()[:1]):
                in_words = in_words or statement.text
        elif in_words and statement.kind == "words":
            break
        else:
            return _settle(statement, text[end:], denied)
    if in_words:
        return Extraction(in_words)
    statement = None if cut_off else conclusion(text)
    return _settle(statement, "", denied) if statement else _UNSTATED


def _may_be_comment(said: str, text: str, marker: Marker) -> bool:
    """ "The answer is even" after a number describes it; "the final answer is even" replaces it."""
    if marker.kind != "phrase" or re.match(r"no |none|infinite|all real", said, re.I):
        return False
    insists = text[max(0, marker.start - 9) : marker.start].lower().endswith(("final ", "correct "))
    return not insists or said.lower().split()[0] in _COMMENTS


def _settle(statement: Statement, tail: str, denied: list[str]) -> Extraction:
    answer = statement.text
    if later := afterthought(tail):
        statement, answer = later, (answer + later.text if later.kind == "value" else later.text)
    answer = _bare(answer)
    if statement.kind in ("hedged", "denied") or answer in denied:
        return _UNCOMMITTED
    return Extraction(answer) if answer else _UNSTATED


def _bare(answer: str) -> str:
    """Takes off the delimiters of a single formula."""
    for opening, closing in (("$$", "$$"), ("$", "$"), (r"\(", r"\)"), (r"\[", r"\]")):
        if answer.startswith(opening) and answer.endswith(closing):
            inner = answer[len(opening) : -len(closing)]
            if opening not in inner.replace(r"\$", ""):
                return inner.strip()
    return answer


def _read(text: str, marker: Marker) -> tuple[Statement | None, int]:
    """What a marker announces, and where that ends."""
    if marker.kind == "box":
        box = read_box(text, marker.start)
        if box is None:
            is_cut = (
                text.find("}", marker.start, marker.start + 12) < 0
                or "{" in text[marker.start + 8 : marker.start + 40]
            )
            return None, len(text) if is_cut else marker.start
        if _DENIED_BOX.search(text[max(0, box.start - 24) : box.start]):
            return Statement("denied", box.content), box.end
        return Statement("value", boxed_answer(text, box)), box.end
    lead_in = _LEAD_IN.match(text, marker.end)
    start = lead_in.end() if lead_in else marker.end
    if plain := _PLAIN_NUMBER.fullmatch(text, start):
        return Statement("value", plain[1]), len(text)
    rest = text[start : start + MAX_ANSWER_CHARS + 1]
    if marker.kind == "tag":
        content = rest.partition("</")[0]
        statement, length = _read_clause(content, marker)
        if statement and statement.kind == "value" and "\n" in content.strip():
            statement = conclusion(content.strip() + ".")
        return statement, start + max(length, len(content))
    statement, length = _read_clause(rest, marker)
    if length > MAX_ANSWER_CHARS:
        return Statement("value", rest), len(text)  # too long to read, and so never right
    if _BULLET.match(text, marker.end + text[marker.end : start].count("*") // 2 * 2):
        rest = _BULLET.sub(", ", rest.partition("\n\n")[0])
        statement, length = _read_clause(rest, marker)
    end = start + length
    if statement is None or statement.kind == "told" or _is_working(statement):
        # "Answer:" may open the working, and not close it.
        later = conclusion(text[end:]) if text[end : end + 80].strip() else None
        if later and later.kind == "told":
            return later, len(text)
    return statement, end


def _is_working(statement: Statement) -> bool:
    if statement.kind == "words":
        return len(statement.text.split()) > 3 or statement.text.lower().startswith(
            ("first", "let", "to ")
        )
    return bool(re.match(r"[\d\s.,$]+[-+*/×x][^=]*=", statement.text))


def _read_clause(rest: str, marker: Marker) -> tuple[Statement | None, int]:
    clause, length = next(sentences(rest), ("", len(rest)))
    clause = _SIGN_OFF.sub("", clause)
    if "\\boxed" in clause:  # that box has been read already, and held nothing
        return None, length
    if rest[length:].lstrip().startswith("}") or clause.count("}") > clause.count("{"):
        clause = _outside_braces(clause)
    if marker.kind == "phrase":
        clause = re.sub(r"^(\d{3,}|[2-9]\d)!$", r"\1", clause)  # excitement, not a factorial
    return (read_marked(clause) if clause else None), length


def _outside_braces(clause: str) -> str:
    r"""The marker stood inside braces: JSON's `{"answer": 5}`, or `\text{Answer: } 5`."""
    before, _, after = clause.partition("}")
    return after.strip() if not before.strip() else clause.rpartition("}")[0]
