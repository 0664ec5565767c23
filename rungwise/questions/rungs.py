"""The setting `rungs`: a ladder for a set that has no levels, or in place of its own."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from rungwise.core.errors import InputError, UsageError
from rungwise.core.measured_ladder import MEASURED, RUNGS, MeasuredLadder, equal_parts, problem_key
from rungwise.core.store import Store
from rungwise.core.tables.rows import as_text
from rungwise.language.stages.prompting import both_ends
from rungwise.questions.dataset import Dataset
from rungwise.questions.reading import ProblemFile, read_problems
from rungwise.questions.settings import QuestionSettings
from rungwise.questions.sources import Source

SOLUTION_LENGTH = "solution_length"
_MAX_VALUES_AS_RUNGS = 10


def with_rungs(
    dataset: Dataset, file: ProblemFile, source: Source, settings: QuestionSettings, store: Store
) -> Dataset:
    """Assigns rungs by the setting.

    `level` is kept, so few-shot examples and prompts do not change.
    """
    if not (name := settings.rungs):
        return dataset
    if name.partition(":")[0] == MEASURED:
        ladder = MeasuredLadder.read(store, name)
        # Trials, from which the ladder was made, hold only the two ends of a very long problem.
        keys = {p.id: problem_key(both_ends(p.full_text)) for p in dataset.problems}
        rungs = {id_: str(ladder.rungs[key]) for id_, key in keys.items() if key in ladder.rungs}
        rule = (
            f"The levels are the ladder {name}, by how often {len(ladder.models)} other models "
            f"solved each problem ({', '.join(sorted(ladder.models))}). Level 1 is the easiest."
        )
    elif name == SOLUTION_LENGTH:
        solved = (problem for problem in dataset.problems if problem.solutions)
        rungs = _ranges({p.id: round(fmean(map(len, p.solutions))) for p in solved})
        rule = "The levels are by the length of the solution, in characters."
    else:
        rungs = _ranges(_numbers_in(name, file, source, settings))
        rule = f"The levels are by the column '{name}'."
    if not rungs:
        raise UsageError(f"rungs: no problem in {source.name} has a value for '{name}'.")
    without = sum(problem.id not in rungs for problem in dataset.problems)
    notes = [f"Problems with no level, since they have no '{name}': {without:,}."] * bool(without)
    return replace(dataset, rungs=rungs, rung_rule=rule, notes=[*dataset.notes, *notes])


def _numbers_in(
    column: str, file: ProblemFile, source: Source, settings: QuestionSettings
) -> dict[str, float]:
    """The column's number for each problem.

    The file is read again, since the column may have a second use, as `year` has in the ids.
    """
    columns = {**settings.columns, "level": column}
    again = read_problems(source, settings.for_reading.model_copy(update={"columns": columns}))
    cells = dict(zip(again.places, again.written_levels, strict=True))
    numbers = {}
    for problem, place in zip(file.problems, file.places, strict=True):
        if (cell := cells.get(place)) is None:
            continue
        try:
            numbers[problem.id] = float(
                cell.replace(",", ".") if _has_decimal_comma(cell) else cell
            )
        except ValueError:
            numbers[problem.id] = math.nan
        if not math.isfinite(numbers[problem.id]):
            cause = f"{place}: '{cell:.40}' in the column '{column}' is not a plain number."
            raise InputError(file.path, cause)
    return numbers


def _has_decimal_comma(cell: str) -> bool:
    """Whether the comma is clearly a decimal comma. In `1,250` it is ambiguous."""
    whole, comma, fraction = cell.partition(",")
    return bool(comma) and (len(fraction) != 3 or whole.lstrip("-") == "0")


def _ranges(values: Mapping[str, float]) -> dict[str, str]:
    """A rung for each value if there are few, and otherwise five ranges of about equal size."""
    counts = Counter(values.values())
    if len(counts) <= _MAX_VALUES_AS_RUNGS:
        return {id_: str(as_text(value)) for id_, value in values.items()}
    part_of, members = equal_parts(counts, RUNGS), defaultdict[int, list[float]](list)
    for value, part in part_of.items():
        members[part].append(value)
    names = {part: _span(min(numbers), max(numbers)) for part, numbers in members.items()}
    return {id_: names[part_of[value]] for id_, value in values.items()}


def _span(low: float, high: float) -> str:
    ends = dict.fromkeys(str(as_text(end)) for end in (low, high))
    return (" to " if low < 0 else "–").join(ends)
