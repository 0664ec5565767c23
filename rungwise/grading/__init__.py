"""Grades answers to mathematics problems. See docs/grading.md.

>>> grade("3/4", "So the probability is **0.75**.").correct
True
"""

from rungwise.grading.grader import Verdict, equivalent, extract_answer, grade, grade_choice

VERSION = "1"
"""Changes whenever a verdict can, so that stored verdicts are known to be stale."""

__all__ = ["VERSION", "Verdict", "equivalent", "extract_answer", "grade", "grade_choice"]
