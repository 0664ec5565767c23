r"""Reads `\boxed{...}`, with the boxes that are listed beside it and the unit that follows it."""

import re
from dataclasses import dataclass

from rungwise.grading.limits import MAX_ANSWER_CHARS
from rungwise.grading.units import is_measure

_COMMANDS = (r"\boxed", r"\fbox", r"\framebox")
_OPENING = re.compile(
    r"\\(?:boxed|fbox|framebox)\s{0,9}(?:(\{)|(?![a-z])([^\s$]{1,200}?)(?=[.,]?(?:[\s$]|\\\)|$)))"
)
_BRACE = re.compile(r"\\.|[{}]")
_PLACEHOLDER = re.compile(
    r"[\W_]*(?:\\?(?:text|l?dots|cdots|quad|phantom)\W*)?(?:(?:your |final |the )*answer(?: here)?)?[\W_]*",
    re.I,
)
_TYPOGRAPHY = re.compile(r"\\(?:q?quad|text\w*|mbox)|\\[^a-zA-Z]|[$*{}&]|^\s*(?:[-•]|\d\.)\s", re.M)
_LABEL = r"(?P<label>[a-zA-Z](?:_ ?\w)? ?=)?"
_LINK = re.compile(
    rf"(?:[a-z]+\b(?<!and)(?<!or))? ?(?P<comma>[,;])? ?(?P<word>and|or)?,? ?{_LABEL}"
)
_FIRST_LABEL = re.compile(r"(?<![\w^+-])(?<![-+] )([a-zA-Z](?:_\{?\w\}?)? ?=) ?\$?$")
_OFFERS_ANOTHER = re.compile(
    r"\b(?:or|otherwise|maybe|perhaps|possibly|if|unless|(?:could|might|may) (?:also )?be)\b", re.I
)
_SECOND_GUESS = re.compile(
    r"[.,] ?(?:or\b|otherwise\b|if not\b|(?:\w+,? ){0,4}(?:could|might|may) (?:also|equally|just as well) be)",
    re.I,
)
_CORRECTS = re.compile(r"\b(?:wait|actually|rather|correct|mistake|no)\b", re.I)
_UNIT_AFTER = re.compile(
    r"(?:\$|\\\)|\\?[ ,])*(?:\\text\{ ?)?(\\?%|[a-z]+(?: [a-z]+){0,2})(?:\}?\^\{?([23])|([²³]))?"
)
_MAX_BOX_CHARS = 4 * MAX_ANSWER_CHARS
_MAX_GAP_CHARS = 160
_MAX_BOXES = 24


@dataclass(frozen=True, slots=True)
class Box:
    start: int
    end: int
    content: str


def last_box_start(text: str, end: int, start: int = 0) -> int:
    return max(text.rfind(command, start, end) for command in _COMMANDS)


def read_box(text: str, start: int) -> Box | None:
    """None if the box never closes, or holds no answer."""
    opening = _OPENING.match(text, start)
    if not opening:
        return None
    if opening[2]:
        return (
            Box(start, opening.end(), opening[2])
            if re.match(r"[-\w\\]", opening[2]) and not re.fullmatch("[a-z]{2,}", opening[2])
            else None
        )
    depth = 1
    for brace in _BRACE.finditer(text, opening.end(), opening.end() + _MAX_BOX_CHARS):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            content = text[opening.end() : brace.start()].strip()
            return None if _is_placeholder(content) else Box(start, brace.end(), content)
    if len(text) > opening.end() + _MAX_BOX_CHARS:  # too long to read, but not cut off
        return Box(start, len(text), text[opening.end() : opening.end() + _MAX_BOX_CHARS])
    return None


def _is_placeholder(content: str) -> bool:
    return (
        len(content) < 40
        and content.isascii()
        and "\\{" not in content
        and bool(_PLACEHOLDER.fullmatch(content))
    )


def boxed_answer(text: str, box: Box) -> str:
    """`box` and the boxes that lead up to it as one list or one hedge, joined as they were."""
    answer, seen = box.content, {box.content}
    for _ in range(_MAX_BOXES):
        start = last_box_start(text, box.start, max(0, box.start - 3 * _MAX_GAP_CHARS))
        earlier = read_box(text, start) if start >= 0 else None
        if not earlier or not 0 <= box.start - earlier.end <= _MAX_GAP_CHARS:
            break
        link = _link(text[earlier.end : box.start])
        if link is None:
            break
        if earlier.content not in seen or "=" in link:
            answer = earlier.content + link + answer
        seen.add(earlier.content)
        box = earlier
    else:
        return "..., " + answer
    if answer == box.content:
        return answer + _unit_after(text, box.end)
    label = _FIRST_LABEL.search(text, max(0, box.start - 12), box.start)
    return f"{label[1]} {answer}" if label and "=" in answer and "=" not in box.content else answer


def _link(gap: str) -> str | None:
    gap = " ".join(_TYPOGRAPHY.sub(" ", gap).split())
    if link := _LINK.fullmatch(gap):
        word = link["word"] or ((link["comma"] or link["label"] or "") and ",")
        if word or not gap:
            # Boxes that merely follow each other may repeat one value, which "or" allows.
            return ("," if word == "," else f" {word or 'or'}") + f" {link['label'] or ''}"
    if _CORRECTS.search(gap):
        return None
    one_sentence = not re.search(r"[.!?](?: |$)", gap)
    if _OFFERS_ANOTHER.search(gap) if one_sentence else _SECOND_GUESS.search(gap):
        return " or "
    return None


def _unit_after(text: str, end: int) -> str:
    match = _UNIT_AFTER.match(text, end, end + 60)
    if not match:
        return ""
    if match[1].endswith("%"):
        return "" if "%" in text[end - 4 : end] else r"\%"
    said = match[1].split()
    length = next((i for i, w in enumerate(said) if w != "per" and not is_measure(w)), len(said))
    if (
        not length
        or not text[end - 2].isdigit()
        or not {"in", "per", "square", "cubic"}.isdisjoint(said[length - 1 : length])
        or said[0] in ("in", "per")
    ):
        return ""
    power = f"^{match[2]}" if match[2] else match[3] or ""
    return " " + " ".join(said[:length]) + power
