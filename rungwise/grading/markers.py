"""Finds the places where a response announces an answer, from its end backwards."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from rungwise.grading.boxes import last_box_start
from rungwise.grading.visible import folded


class Marker(NamedTuple):
    """box: `\\boxed`. tag: `<answer>`. label: "Answer:" or `####`. phrase: "the answer is"."""

    start: int
    end: int
    kind: Literal["box", "tag", "label", "phrase"]


_EMPHASIS = r"[*_\"' ]{0,6}"
_AFTER_ANSWER = re.compile(
    rf"""(?P<tag>>)
    |s?(?:\ \([a-z ]{{1,30}}\))?{_EMPHASIS}(?:\}}\ ?)?(?P<label>[:=?]|\ ?-\ |-?>|\n|\]|(?<=\ )(?=[\d$\\]))
    |s?\b(?:\ (?:to|for|of)\ (?:the|this|your|our)\ (?:\w+\ )?(?:problem|question|puzzle))?,?{_EMPHASIS}
        (?:(?:here|then|therefore|thus|hence|in\ [\w ]{{1,24}}?),?\ )?
        (?P<phrase>is(?:n't)?|are|equals|becomes|remains|comes\ (?:out\ )?to(?:\ be)?
          |(?:should|must|will|would|has\ to|seems\ to|appears\ to|turns\ out\ to|might|could|may)
           \ (?:\w+ly\ )?be)\b""",
    re.X,
)
_AFTER_CHOICE = re.compile(rf"{_EMPHASIS}(?:(?P<label>:)|(?P<phrase>is|would be)\b)")
_CHOSEN = re.compile(r"\b(?:correct|right|best|final|my|matching) $")
_HEADING = re.compile(r"(?:^|\n)[^a-z\n]{0,9}(?:(?:the |my )?(?:final|correct|short) )?$")
_PART_OF_WORKING = re.compile(
    r"\b(?:if|whether|suppose|assume|assuming|unless|wrong|incorrect|previous|earlier|first|initial"
    r"|original|naive|tempting|common|partial|intermediate|check|verify|checking|verifying)"
    r"(?: that)?(?: the| my| our| this| your)? $"
)
_LAST_LINE = re.compile(r"(?:a|ans\.?|(?:final )?result|conclusion) ?:")
_NEXT_PROBLEM = re.compile(r"\n[#* ]{0,6}(?:problem|question|q|user|human)(?: \d{1,3})?\**:")
_MAX_MENTIONS = 200


def markers(text: str) -> Iterator[Marker]:
    lower = folded(text)
    finders = [_boxes(text), _answers(lower), _hashes(lower), _others(text, lower)]
    heads = [(marker, finder) for finder in finders if (marker := next(finder, None))]
    while heads:
        marker, finder = latest = max(heads, key=lambda head: head[0].start)
        yield marker
        heads.remove(latest)
        if earlier := next(finder, None):
            heads.append((earlier, finder))


def before_next_problem(text: str) -> str:
    """A base model goes on to invent another problem once it has answered this one."""
    lower = folded(text)
    answered = [at for word in ("answer", "\\boxed", "####") if (at := lower.find(word)) >= 0]
    following = _NEXT_PROBLEM.search(lower, min(answered)) if answered else None
    if following and next(markers(text[: following.start()]), None):
        return text[: following.start()]
    return text


def _backwards(text: str, word: str) -> Iterator[int]:
    at = len(text)
    for _ in range(_MAX_MENTIONS):
        at = text.rfind(word, 0, at)
        if at < 0:
            return
        yield at


def _boxes(text: str) -> Iterator[Marker]:
    at = len(text)
    while (at := last_box_start(text, at)) >= 0:
        yield Marker(at, at, "box")


def _answers(lower: str) -> Iterator[Marker]:
    for at in _backwards(lower, "answer"):
        match = _AFTER_ANSWER.match(lower, at + len("answer"))
        before = lower[max(0, at - 32) : at]
        if not match or _PART_OF_WORKING.search(before):
            continue
        if match["tag"]:
            if before.endswith(("<", "<final_")):
                yield Marker(at, match.end(), "tag")
        elif match["phrase"]:
            # "isn't" and "might be" are left in the sentence, for whoever reads it to weigh.
            doubtful = match["phrase"].startswith(("isn't", "might", "could", "may"))
            yield Marker(at, match.start("phrase") if doubtful else match.end(), "phrase")
        elif match["label"] in (":", "=") or _HEADING.search(before):
            yield Marker(at, match.end(), "label")


def _hashes(lower: str) -> Iterator[Marker]:
    """GSM8K's `#### 18`, which is not the Markdown heading `#### 2. Solve`."""
    for at in _backwards(lower, "####"):
        line = lower[at + 4 : at + 84].partition("\n")[0]
        if line.strip() and not re.match(r"[ *]*(?:\d+[.):] +\W*[a-z]|[a-z]{2,}\b(?!\())", line):
            yield Marker(at, at + 4, "label")


def _others(text: str, lower: str) -> Iterator[Marker]:
    found = []
    for word in ("option", "choice"):
        for at in _backwards(lower, word):
            match = _AFTER_CHOICE.match(lower, at + len(word))
            if match and _CHOSEN.search(lower[max(0, at - 12) : at]):
                found.append(Marker(at, match.end(), "phrase"))
    line = lower.rfind("\n", 0, len(lower.rstrip())) + 1
    if match := _LAST_LINE.match(lower, line):
        found.append(Marker(line, match.end(), "label"))
    if not text.isascii() and (at := text.rfind("答案")) >= 0:
        found.append(Marker(at, at + 2 + (text[at + 2 : at + 3] in ("是", "为")), "label"))
    yield from sorted(found, reverse=True)
