"""Decides which problems are multiple choice, and which of their options is right."""

import re
from collections.abc import Sequence
from dataclasses import replace

from rungwise.core.tables import InputTable
from rungwise.questions.problems import LETTERS, Problem, is_text_answer
from rungwise.questions.reading.answers import are_text_answers
from rungwise.questions.reading.cells import bare
from rungwise.questions.reading.columns import Columns
from rungwise.questions.reading.options import (
    Options,
    find_inline_options,
    letters_in,
    right_letters,
)


def with_right_options(
    read: Sequence[tuple[Problem, Options]], table: InputTable, columns: Columns
) -> tuple[list[Problem], bool]:
    """The problems with their right letters, and whether the set is multiple choice."""
    problems, options = [problem for problem, _ in read], [parsed for _, parsed in read]
    # The right option is named by its own column where there is one, and else by the answer.
    key_column = columns.one("right_option")
    keys = [
        (row.text(key_column) or problem.answer) if problem.options else None
        for row, problem in zip(table.rows, problems, strict=True)
    ]
    is_index = (key_column or "").endswith(("_index", "_idx"))
    letters = right_letters(keys, options, is_index=is_index)
    resolved = [_with_right_option(*case) for case in zip(problems, keys, letters, strict=True)]
    by_key = [old.answer != new.answer for old, new in zip(problems, resolved, strict=True)]
    # HARP's layout says of each problem whether it needs its options. In others, a question whose
    # answer is a letter or is in words does.
    is_explicit = "multiple_choice_only" in table.columns
    if all(problem.options for problem in problems):
        in_words = not is_explicit and are_text_answers([p.answer or "" for p in resolved])
        is_given = any(parsed.right or p.with_options for p, parsed in read)
        return resolved, any(by_key) or in_words or is_given
    return [
        replace(problem, with_options=True)
        if problem.right_letter and not is_explicit and (keyed or not _is_number(problem.answer))
        else problem
        for problem, keyed in zip(resolved, by_key, strict=True)
    ], False


def with_classes(problem: Problem, classes: Sequence[str]) -> tuple[Problem, Options]:
    """Turns class labels into options. A label is a class's name or number, or -1 if withheld."""
    known = {name: name for name in classes} | {str(n): name for n, name in enumerate(classes)}
    name = known.get(problem.answer or "")
    if {each.lower() for each in classes} in ({"true", "false"}, {"yes", "no"}):
        return replace(problem, answer=name), Options()
    options = Options(tuple(classes))
    return replace(problem, answer=name, options=options.texts, with_options=True), options


def with_printed_options(
    problem: Problem, options: Options, key: str | None
) -> tuple[Problem, Options]:
    """Finds the options in the question's own text, if the row lists them or answers by letter."""
    # As an answer, a small letter is more likely a variable.
    letters = letters_in(key or (problem.answer if (problem.answer or "").isupper() else "") or "")
    if not (letters or options.texts) or not (printed := find_inline_options(problem.text)):
        return problem, options
    only_letters = options.texts == tuple(LETTERS[: len(printed.options)])
    if only_letters and all(printed.options):
        options = options._replace(texts=printed.options)
    if options.texts:  # the last one may run on into an instruction
        fits = [*map(bare, options.texts[:-1])] == [*map(bare, printed.options[:-1])]
    else:
        is_list = len(printed.options) > 2 or "\n" in printed.text
        fits = is_list and {*(letters or "")} <= {*LETTERS[: len(printed.options)]}
    if not fits or not printed.stem:
        return problem, options
    options = options if options.texts else Options(printed.options)
    stem, shown = (problem.text, "") if problem.is_chat else (printed.stem, printed.text)
    found = replace(problem, text=stem, printed_options=shown, options=options.texts)
    return replace(found, with_options=True), options


def _with_right_option(problem: Problem, key: str | None, letters: str | None) -> Problem:
    if letters is None:
        return problem
    answer, options = problem.answer or "", problem.lettered_options
    # MMLU-Pro has a letter as the answer, beside an index. Its own scoring goes by the letter.
    named = letters_in(answer) if bare(answer) not in map(bare, problem.options) else None
    if named and "$" not in answer and {*named} <= options.keys():
        letters, key = named, answer
    right = ", ".join(options[letter] for letter in letters)
    is_only_a_key = not answer or (answer == key and bare(answer) != bare(right))
    return replace(
        problem,
        right_letter=letters,
        answer=(right or letters) if is_only_a_key else answer,
        needs_options=problem.needs_options or len(letters) > 1,
    )


def _is_number(answer: str | None) -> bool:
    return (
        bool(answer) and not is_text_answer(answer or "") and bool(re.search(r"\d", answer or ""))
    )
