"""Two checks that only warn: can the grader grade these problems, and has a model seen them?"""

from collections.abc import Sequence
from typing import ClassVar, Self

from pydantic import BaseModel

from rungwise.benchmarks.harp.overlap import find_overlap
from rungwise.benchmarks.harp.problems import Problem
from rungwise.benchmarks.harp.reading import ProblemFile
from rungwise.core.findings import Finding
from rungwise.grading import grade

_EXPLAINED_AT_MOST = 20
_QUOTED_CHARS = 60


class Audit(BaseModel):
    FILE: ClassVar[str] = "audit.json"

    solutions: int = 0
    rejected_solutions: int = 0
    rejected: dict[str, str] = {}  # by problem, why the first of its solutions was marked wrong
    other_file: str | None = None
    overlap: dict[str, str] = {}  # by problem, its place in the other file

    @classmethod
    def of(cls, problems: Sequence[Problem], other: ProblemFile | None) -> Self:
        audit = cls()
        for problem in problems:
            audit._grade_solutions(problem)
        if other:
            audit.other_file = other.path.name
            matches = find_overlap(problems, other.problems).items()
            audit.overlap = {problems[ours].id: other.places[theirs] for ours, theirs in matches}
        return audit

    def solution_findings(self) -> list[Finding]:
        explained = [
            (item, f"{why}. Check the answer: right responses may be marked wrong too.")
            for item, why in self.rejected.items()
        ]
        return _warnings("solution-rejected", explained, "have a solution that is marked wrong")

    def overlap_findings(self) -> list[Finding]:
        explained = [
            (item, f"it is also in {self.other_file}, {place}.")
            for item, place in self.overlap.items()
        ]
        return _warnings("overlap", explained, f"are also in {self.other_file}")

    def _grade_solutions(self, problem: Problem) -> None:
        if problem.answer is None:
            return
        for number, solution in enumerate(problem.solutions, 1):
            self.solutions += 1
            if (verdict := grade(problem.answer, solution)).correct:
                continue
            self.rejected_solutions += 1
            found = "no answer" if verdict.answer is None else verdict.answer[:_QUOTED_CHARS]
            gold = problem.answer[:_QUOTED_CHARS]
            why = f"the grader reads {found} in solution {number}, and the answer is {gold}"
            self.rejected.setdefault(problem.id, why)


def _warnings(code: str, explained: Sequence[tuple[str, str]], of_the_rest: str) -> list[Finding]:
    """A finding for each of the first problems, and one that lists the others."""
    first, rest = explained[:_EXPLAINED_AT_MOST], explained[_EXPLAINED_AT_MOST:]
    findings = [Finding("warning", code, f"problem {item}", message) for item, message in first]
    if rest:
        message = f"they {of_the_rest}: {', '.join(item for item, _ in rest)}."
        findings.append(Finding("warning", code, f"{len(rest):,} more problems", message))
    return findings
