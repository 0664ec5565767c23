"""Turns the nested layouts of published sets into a table with one question in each row."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rungwise.core.errors import InputError
from rungwise.core.tables import InputTable, Row, as_text, column_name, limits
from rungwise.questions.reading.cells import is_chat, leaves, parse_cell, records
from rungwise.questions.reading.columns import USUAL_COLUMNS

# Lists in which one passage has many questions: SQuAD's, DROP's, and other reading tests'.
_GROUPS = ("paragraphs", "qas", "qa_pairs", "questions")
# An object with more distinct keys than this is a mapping, such as from option to score.
_MAX_FIELDS = 32
_PASSAGES = ("context", "contexts", "passage", "passages", "paragraphs")
_PASSAGE_FIELDS = ("title", "text", "paragraph_text", "passage_text", "sentences", "contexts")


_UNANSWERABLE = "unanswerable"
_UNANSWERABLE_RULE = f'If the passage does not say, the answer is "{_UNANSWERABLE}".'


def flattened(table: InputTable) -> InputTable:
    """The table with one question in each row, and nested fields as columns.

    For example, `extra_info.level` becomes `extra_info_level`.
    """
    rows = list(table.rows)
    if any(name in table.columns for name in _GROUPS):
        rows = [question for row in rows for question in _questions_in(row)]
        if not 0 < len(rows) <= limits.MAX_ROWS:
            raise InputError(table.path, limits.TOO_MANY_ROWS if rows else "it has no questions.")
    fields: dict[str, set[str]] = {}
    for row in rows:
        for name, value in row.values.items():
            if isinstance(value, dict):
                fields.setdefault(name, set()).update(map(str, value))
    if objects := [name for name, keys in fields.items() if len(keys) <= _MAX_FIELDS]:
        rows = [_with_fields(row, objects) for row in rows]
    rows = _with_span_answers([_with_passages(row) for row in rows])
    columns = dict.fromkeys(name for row in rows for name in row.values)
    return replace(table, rows=rows, columns=tuple(columns))


def _questions_in(row: Row) -> Iterator[Row]:
    # A row with a question of its own has `paragraphs` to answer it from.
    is_question = any(isinstance(row.get(name), str) for name in USUAL_COLUMNS["problem"][:2])
    for name in () if is_question else _GROUPS:
        group, used = row.get(name), {name, "id"}
        if name == "questions" and (listed := _parallel_lists(row)):
            group, used = listed, {*used, "options", "answers"}
        if isinstance(group, list) and all(isinstance(member, dict) for member in group):
            shared = {k: v for k, v in row.values.items() if k not in used}
            for number, member in enumerate(group, 1):
                fields = {column_name(str(key)): value for key, value in member.items()}
                yield from _questions_in(Row(row.file, f"{row.place}.{number}", shared | fields))
            return
    yield row


def _parallel_lists(row: Row) -> list[dict[str, Any]]:
    """Reads RACE's layout: parallel lists of questions, options and answers."""
    names = {"question": "questions", "options": "options", "answer": "answers"}
    lists = {field: row.get(name) for field, name in names.items()}
    return records(lists) if all(isinstance(cells, list) for cells in lists.values()) else []


def _with_fields(row: Row, objects: list[str]) -> Row:
    fields = {
        f"{name}_{column_name(str(key))}": cell
        for name in objects
        if isinstance(value := row.get(name), dict)
        for key, cell in value.items()
    }
    return replace(row, values={**fields, **row.values} if fields else row.values)


def _with_passages(row: Row) -> Row:
    """Converts passages that are objects, as in HotpotQA, MuSiQue, PubMedQA and ReCoRD, to text."""
    passages = {name: text for name in _PASSAGES if (text := _passage(row.get(name)))}
    return replace(row, values={**row.values, **passages}) if passages else row


def _passage(value: Any) -> str:
    """The titles and texts of a passage object. Its other fields may reveal the answer."""
    if isinstance(value, dict):
        value = {key: cell for key, cell in value.items() if key in _PASSAGE_FIELDS}
    is_one = isinstance(value, dict) and not all(isinstance(x, list) for x in value.values())
    parts = [value] if is_one else records(value)
    if not all(part.keys() & _PASSAGE_FIELDS[1:] for part in parts):
        return ""
    return "\n\n".join(
        "\n".join(filter(None, (_joined(part.get(key)) for key in _PASSAGE_FIELDS)))
        for part in parts
    )


def _joined(value: Any) -> str:
    return " ".join(filter(None, map(as_text, leaves(value))))


def _with_span_answers(rows: list[Row]) -> list[Row]:
    """Converts the answer objects of SQuAD and DROP to lists of aliases, in `answer_aliases`."""
    spans = [_span_answers(row) for row in rows]
    if not any(spans):
        return rows
    # SQuAD 2 gives no span where the passage has no answer, and the model must be told of that.
    rule = {"answer_rule": _UNANSWERABLE_RULE} if [] in spans else {}
    return [
        row
        if found is None
        else replace(row, values={**row.values, **rule, "answer_aliases": found or [_UNANSWERABLE]})
        for row, found in zip(rows, spans, strict=True)
    ]


def _span_answers(row: Row) -> list[str] | None:
    answers, answer = row.get("answers"), row.get("answer")
    if isinstance(answers, str) and answers.startswith("{'text'"):
        answers = parse_cell(answers)
    if isinstance(answers, dict) and isinstance(answers.get("text"), list):
        return [str(text) for text in answers["text"]]
    if isinstance(answers, list) and not is_chat(answers):
        is_spans = all(isinstance(span, dict) and "text" in span for span in answers)
        if is_spans and (answers or row.get("is_impossible")):
            return [str(span["text"]) for span in answers]
    if spans := records(row.get("answers_spans")):
        return _group_by_annotator(spans) or None
    if not (isinstance(answer, dict) and "spans" in answer):
        return None
    given = [answer, *records(row.get("validated_answers"))]
    return list(filter(None, map(_drop_answer, given))) or None


def _drop_answer(answer: dict[str, Any]) -> str:
    """The text of one DROP answer, which is a number, a list of spans or a date."""
    spans, date = answer.get("spans"), answer.get("date")
    date_parts = map(date.get, ("day", "month", "year")) if isinstance(date, dict) else ()
    return (
        as_text(answer.get("number"))
        or _all_of([str(span) for span in spans] if isinstance(spans, list) else [])
        or " ".join(filter(None, map(as_text, date_parts)))
    )


def _group_by_annotator(spans: list[dict[str, Any]]) -> list[str]:
    """Hugging Face's DROP has the spans of all annotators in one list, with no mark between them.

    Another annotator's answer starts at a number, a date, or a span that repeats an earlier one.
    """
    answers: list[list[str]] = []
    in_span_list = False
    for span in spans:
        if not (text := as_text(span.get("spans"))):
            continue
        is_span = span.get("types", "span") == "span"
        if in_span_list and is_span and not any(_repeats(text, part) for part in answers[-1]):
            answers[-1].append(text)
        else:
            answers.append([text])
        in_span_list = is_span
    return [_all_of(parts) for parts in answers]


def _repeats(a: str, b: str) -> bool:
    ours, theirs = (set(text.casefold().replace("-", " ").split()) for text in (a, b))
    return ours <= theirs or theirs <= ours


def _all_of(parts: list[str]) -> str:
    """Joins parts with "and", which lets the text scorer accept them in any order."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
