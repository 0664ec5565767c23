"""Grades answers to mathematics problems. See docs/grading.md.

>>> grade("3/4", "So the probability is **0.75**.").correct
True
"""

from rungwise.grading.grader import Verdict, equivalent, extract_answer, grade, grade_choice

__all__ = ["Verdict", "equivalent", "extract_answer", "grade", "grade_choice"]
