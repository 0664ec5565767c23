"""Formatting helpers for numbers, lists and sentences."""

import json
import re
from collections.abc import Sequence
from typing import Any

from rungwise.core.metrics import Metric, Score


def pluralize(number: int, noun: str) -> str:
    """`1 trial` or `1,200 trials`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join_words(phrases: Sequence[str]) -> str:
    """`a`, `a and b`, or `a, b and c`."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def sentence(text: str) -> str:
    """`text` with a full stop, unless it ends in one or is empty."""
    text = text.strip()
    return text if not text or text.endswith((".", "!", "?")) else f"{text}."


def humanize(name: str) -> str:
    """`step_accuracy` as `step accuracy`, and `error_px` as `error (px)`."""
    return re.sub(r"(?<!\d)_(px|mm|cm|ms|s|usd)$", r" (\1)", name).replace("_", " ")


def capitalize_first(text: str) -> str:
    """`text` with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def sample_size_text(score: Score) -> str:
    """What a score is based on: `120 trials of 40 items`, or `8 runs` if each seed is one trial."""
    if score.items == 1 and score.n == score.seeds:
        return pluralize(score.n, "run")
    return f"{pluralize(score.n, 'trial')} of {pluralize(score.items, 'item')}"


def interval_text(metric: Metric, score: Score) -> str:
    """A score's interval as text, or `none in 960 trials` for a failure that never occurred."""
    if metric.is_rate and not metric.higher_is_better and score.score == 0 and not score.errors:
        return f"none in {pluralize(score.n, 'trial')}"
    return metric.span(score.low, score.high)


def error_range(metric: Metric, score: Score) -> str:
    """Where the score will lie once its errors are answered."""
    ends = {"worst": score.worst, "best": score.best}
    known = [f"{metric.format(end)} at {name}" for name, end in ends.items() if end is not None]
    return ", ".join(known) or "any score is possible"


def dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def setting_value(value: Any) -> str:
    """A setting as people would write it: text without quotes, and a list without brackets."""
    if value is None:
        return "none"
    if isinstance(value, list) and all(type(part) is int or _is_name(part) for part in value):
        return ", ".join(map(str, value)) or "none"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[\w.-]+", value))
