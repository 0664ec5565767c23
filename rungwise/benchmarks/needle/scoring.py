"""Scores a reply to a text task. Each task defines `accuracy` differently."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from rungwise.benchmarks.needle.tasks import PromptSpec
from rungwise.core.metrics import Metric
from rungwise.language import Outcome

ACCURACY = Metric(name="accuracy")
# Recall alone would reward a reply that lists every number that it can think of.
PRECISION = Metric(name="precision", reducer="ratio", of="found", per="named")
WRONG_TWIN = Metric(name="wrong_twin", higher_is_better=False)
TWIN_FLOOR = Metric(name="twin_floor")  # what copying the wrong twin would have scored

_NUMBER = re.compile(r"(?<!\d)\d{1,3}(?:,\d{3})+(?!\d)|\d+")
_MIN_DIGITS = 5  # shorter numbers count the lines of a list, and are not offered as needles


def score_reply(spec: PromptSpec, reply: str, depths: Sequence[int]) -> Outcome:
    if spec.task == "coreference":
        return _score_copy(reply, *spec.expected)
    numbers = dict.fromkeys(number.replace(",", "") for number in _NUMBER.findall(reply))
    if spec.task == "no-needle":
        return Outcome({ACCURACY.name: bool(reply.strip()) and not numbers}, " ".join(numbers))
    named = [number for number in numbers if len(number) >= _MIN_DIGITS]
    found = [number in named for number in spec.expected]
    metrics = {ACCURACY.name: sum(found) / len(found), "found": sum(found), "named": len(named)}
    if spec.task == "many":
        nearest = [min(depths, key=lambda d: abs(d - 100 * depth)) for depth, _ in spec.hidden]
        for depth in set(nearest):
            there = [was for was, near in zip(found, nearest, strict=True) if near == depth]
            metrics[found_at(depth)] = sum(there) / len(there)
    return Outcome(metrics, " ".join(named) or None)


def found_at(depth: int | str) -> str:
    """The key for the recall of those among many needles that lie nearest to this depth."""
    return f"found_at_{depth}"


def _score_copy(reply: str, prefix: str, wanted: str, twin: str) -> Outcome:
    reply = reply.strip()
    copy = reply.removeprefix(prefix).strip()
    to_wanted, to_twin = _similarity(copy, wanted), _similarity(copy, twin)
    floor = _similarity(twin, wanted)
    return Outcome(
        {
            ACCURACY.name: to_wanted * reply.startswith(prefix),
            WRONG_TWIN.name: to_twin > max(to_wanted, (1 + floor) / 2),
            TWIN_FLOOR.name: floor,
        }
    )


def _similarity(text: str, other: str) -> float:
    # By default difflib ignores common letters in a text of 200 characters or more.
    return SequenceMatcher(None, text, other, autojunk=False).ratio()
