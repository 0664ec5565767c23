"""A candidate against a baseline: paired differences, flipped items, and whether it regressed."""

from rungwise.core.comparison.changes import compare, compare_all
from rungwise.core.comparison.decisions import across_sets, gap_text
from rungwise.core.comparison.pairing import PROBLEM_LABEL, NotComparableError, problems_of
from rungwise.core.comparison.records import (
    Change,
    ComparedResult,
    Comparison,
    Flip,
    Gap,
    SampleSize,
)

__all__ = [
    "PROBLEM_LABEL",
    "Change",
    "ComparedResult",
    "Comparison",
    "Flip",
    "Gap",
    "NotComparableError",
    "SampleSize",
    "across_sets",
    "compare",
    "compare_all",
    "gap_text",
    "problems_of",
]
