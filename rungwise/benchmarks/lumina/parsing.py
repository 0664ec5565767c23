"""Finds the action in a reply, however the model chose to write it.

    **Action:** `pop(2)`      Action 3: pop[2]      {"action": "pop", "index": 2}      Move left.

In order of trust: what follows a label such as `Action:`; a line that holds only an action; the
last call in the prose. Of several labelled actions the first counts, since the others are a model
running ahead, unless it says that it is correcting itself.
"""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from rungwise.benchmarks.lumina.actions import DONE, Action, Takes

_LABEL = re.compile(
    r"""\baction(?: ?\d{1,3})?[ *_`"']{0,4}[:=>](?:[\s*_]{0,9}```\w{0,9}\n)?\s{0,99}"""
    r'|^#{1,6} action\s{1,9}|"(?:name|tool)": ?',
    re.MULTILINE | re.IGNORECASE,
)
# What may stand before a label that opens its line, and so is no part of a thought.
_OPENS_A_LINE = re.compile(r"\n\W*(?:(?:final|next|corrected) )?$", re.IGNORECASE)
_OPENING_CHARS = 24
_CORRECTION = re.compile(r"\b(wait|actually|correct(ion|ed)|instead|mistake|oops|final)\b", re.I)
_NUMBER = re.compile(r"(?:(?<!\w)-)?\d{1,12}")
_BRACKETED = re.compile(r" ?[(\[]([^)\]\n]{0,60})[)\]]")
_QUOTED = r"""(?<![^\s(\[,=])(?:"[^"\n]*"|'[^'\n]*')"""
_CALL_OPENS = re.compile(r" ?\(|\[")
_CALL_TOKEN = re.compile(rf"{_QUOTED}|.")
_KEYWORD = re.compile(r"^[^\W\d]\w* ?=(?!=) ?")
_MARKUP = re.compile(r"""^\d+[.)] |[*`"'>#$.!;]|^- """)
_FILLER = re.compile(r"\b(move|go|node|index|at|of|id)\b|[-\d\s_=:()\[\]]", re.IGNORECASE)
_LINE_CHARS = 200
# How far after a bare verb its number may come, as in "pop\nAction Input: 2".
_NUMBER_WITHIN_CHARS = 50


class _Mention(NamedTuple):
    action: Action
    start: int
    end: int  # of the verb, or of its call if it takes texts
    is_call: bool  # with brackets that hold what the verb takes


def parse_action(reply: str, verbs: Mapping[str, Takes]) -> Action | None:
    """Parse the action in a reply, or return None. Text arguments keep their case."""
    text = unicodedata.normalize("NFKC", reply).replace("\\_", "_").replace("\r", "")
    text = f"\n{text}"
    labels = list(_LABEL.finditer(text))
    if opening := [
        label
        for label in labels
        if _OPENS_A_LINE.search(text, label.start() - _OPENING_CHARS, label.start())
    ]:
        # What comes before is thought, and often names actions only to reject them.
        labels, unlabelled = opening, text[opening[0].end() :]
    else:
        unlabelled = text
    return (
        _labelled(text, labels, verbs)
        or _alone_on_a_line(unlabelled, verbs)
        or _last_call(unlabelled, verbs)
    )


def _labelled(
    text: str, labels: Sequence[re.Match[str]], verbs: Mapping[str, Takes]
) -> Action | None:
    chosen, corrected, read_to = None, False, 0
    for label in labels:
        corrected |= bool(chosen and _CORRECTION.search(text, read_to, label.start()))
        read_to = label.start()
        if chosen and not corrected:
            continue
        following = text[label.end() : label.end() + _LINE_CHARS]
        line_end = len(following.partition("\n")[0])
        mentions = [m for m in _mentions(following, verbs) if m.start < line_end]
        calls = [mention for mention in mentions if mention.is_call]
        is_plain = len({m.action.verb for m in mentions}) == 1 or any(m.start < 2 for m in mentions)
        if calls or is_plain:
            chosen, corrected = (calls or mentions)[0].action, False
    return chosen


def _alone_on_a_line(text: str, verbs: Mapping[str, Takes]) -> Action | None:
    for line in text.splitlines():
        bare = _MARKUP.sub("", line.strip()) if len(line) < _LINE_CHARS else ""
        mention = next(_mentions(bare, verbs), None)
        if mention and not _FILLER.sub("", f"{bare[: mention.start]} {bare[mention.end :]}"):
            # Arguments are read from the line as written, since `.` or `$` may belong to them.
            as_written = next(_mentions(line, verbs), mention)
            return (as_written if mention.action.arguments else mention).action
    return None


def _last_call(text: str, verbs: Mapping[str, Takes]) -> Action | None:
    calls = [mention.action for mention in _mentions(text, verbs) if mention.is_call]
    return calls[-1] if calls else None


def _mentions(text: str, verbs: Mapping[str, Takes]) -> Iterator[_Mention]:
    read_to = 0
    for found in _verb_pattern(tuple(verbs)).finditer(text):
        if found.start() < read_to:  # inside another call's arguments
            continue
        verb, end = str(found.lastgroup), found.end()
        brackets = _BRACKETED.match(text, end)
        if verbs.get(verb) == "texts":
            arguments, read_to = _call(text, end)
            yield _Mention(Action(verb, arguments=arguments), found.start(), read_to, read_to > end)
            continue
        if verbs.get(verb) != "number":
            is_call = bool(brackets) and text[end] != " "
            yield _Mention(Action(verb), found.start(), end, is_call)
            continue
        if brackets:
            numbers = _NUMBER.findall(brackets[1])
        else:
            numbers = _NUMBER.findall(text, end, end + _NUMBER_WITHIN_CHARS)[:1]
        number = int(numbers[0]) if len(numbers) == 1 else None
        yield _Mention(
            Action(verb, number), found.start(), end, bool(brackets) and number is not None
        )


def _call(text: str, start: int) -> tuple[tuple[str, ...], int]:
    """The arguments in the brackets that open at `start`, and where those close.

    Arguments may hold brackets of their own, as in `place((1, 2), a)`.
    """
    if not (opening := _CALL_OPENS.match(text, start)):
        return (), start
    depth, arguments = 1, [""]
    line = text[opening.end() : start + _LINE_CHARS].partition("\n")[0]
    for token in _CALL_TOKEN.finditer(line):
        depth += (token[0] in ("(", "[")) - (token[0] in (")", "]"))
        if not depth:
            return _unquoted(arguments), opening.end() + token.end()
        if token[0] == "," and depth == 1:
            arguments.append("")
        else:
            arguments[-1] += token[0]
    return (), start


def _unquoted(arguments: Sequence[str]) -> tuple[str, ...]:
    """Without quotes, and without names such as the `to=` of `move(to="b")`."""
    values = (_KEYWORD.sub("", argument.strip()) for argument in arguments)
    return tuple(
        value[1:-1] if re.fullmatch(_QUOTED, value) else value for value in values if value
    )


@cache
def _verb_pattern(verbs: tuple[str, ...]) -> re.Pattern[str]:
    spellings = {verb: verb.replace("_", "[ _-]?") for verb in verbs} | {DONE.verb: "done|finish"}
    # `go_to` must be tried before `go`, and a world's own `finish` before `done`.
    longest_first = sorted(spellings, key=lambda verb: (verb == DONE.verb, -len(verb)))
    either = "|".join(f"(?P<{verb}>{spellings[verb]})" for verb in longest_first)
    return re.compile(rf"(?<![a-z])(?:{either})(?![a-z])", re.IGNORECASE)
