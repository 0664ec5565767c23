"""Grades answers to mathematics problems."""

from rungwise.grading.grader import Verdict, equivalent, extract_answer, grade, grade_choice

__all__ = ["Verdict", "equivalent", "extract_answer", "grade", "grade_choice"]
