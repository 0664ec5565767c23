"""Maps a table's columns to fields, and finds unused columns that may be part of the problem."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any

from rungwise.core.errors import InputError, UsageError, suggest
from rungwise.core.tables import InputTable, column_name
from rungwise.questions.problems import LETTERS
from rungwise.questions.reading.cells import bare, is_empty, leaves, parse_cell

# Each field's usual column names, in order of preference. The order decides existing prompts and
# ids, which stored responses are keyed by, so a new name goes last. For that reason a row number
# such as `idx` must not become an id.
USUAL_COLUMNS = {
    field: tuple(names.split())
    for field, names in {
        "problem": "problem question problem_text problem_statement prompt input question_stem "
        "question_text instruction query goal ctx startphrase sentence s_question original_text "
        "content informal_statement nl_statement messages conversations",
        "context": "instruction passage context body article paragraph story premise table_title "
        "table narrative contexts passages paragraphs answer_rule",
        "system": "system system_prompt",
        "answer": "final_answer answer gold gold_answer expected_answer correct_answer "
        "ground_truth reference_answer answers target reward_model_ground_truth label "
        "short_answer answer_value answer_number best_answer ideal gt ans l_solutions targets",
        "aliases": "answer_aliases aliases golden_answers possible_answers",
        "answer_type": "answer_type",
        "solution": "solution solutions worked_solution rationale proof informal_proof nl_proof",
        "id": "id uid unique_id problem_id question_id task_id uuid query_id record_id",
        "level": "level difficulty difficulty_level rung extra_info_level extra_info_difficulty "
        "other_level",
        "subject": "subject type topic category subject_name high_level_domain field subfield "
        "data_topic other_type",
        "contest": "contest competition",
        "year": "year",
        "number": "number problem_number",
        "options": "choices options question_choices endings answer_choices mc1_targets "
        "target_scores multiple_choice_targets",
        "right_option": "answer_choice answer_key correct_option answer_index correct answer_idx "
        "choice_answer correct_choice correct_index cop answer_letter",
        "wrong_options": "incorrect_answers wrong_answers distractors",
        "image": "",  # found by what they hold
    }.items()
}
# `read_table` finds the rows by these names. `content` is left out, or chat messages would be taken
# for rows.
EXPECTED_COLUMNS = [name for names in USUAL_COLUMNS.values() for name in names if name != "content"]
ANSWER_FIELDS = ("answer", "aliases", "right_option", "solution")

_MULTI_COLUMN_FIELDS = ("context", "options", "wrong_options", "solution", "image")
_NUMBERED = {
    "solution": re.compile(r"solution_(\d{1,3})"),
    "options": re.compile(r"(?:option|choice|sol|ending|ans)_?(\d)"),
    "wrong_options": re.compile(r"(?:incorrect_answer|wrong_answer|distractor)_?(\d)"),
}
_LETTERED_PREFIXES = ("", "option_", "choice_", "answer_", "op")
# HARP's columns, which the reader looks up by name.
_READ_BY_NAME = ("full_text", "multiple_choice_only", "num_solutions")

# Words in the name of a column that is about the answer or the row's history, not the question.
_NOT_PROBLEM = re.compile(
    r"(?:^|_)(?:solution|explanation|rationale|reasoning|step|cot|proof|answer|target|label|gold"
    r"|equation|formula|expr|edge|program|derivation|analysis|exp|support|fact\d?|evidence"
    r"|search_result|entity_page|decomposition|source|sourcename|origin|url|link|website|license"
    r"|citation|canary|metadata|meta|note|comment|feedback|author|writer|validator|revision|revised"
    r"|n?ev_\d|title|topic|category|domain|subject|tag|theorem|skill|type|difficulty|id|name|split"
    r"|response|output|completion|generation|pred|prediction|message"
    r"|conversation|pd|segmented|appearance|generated|combinedfact|intermediate_tree|reason"
    r"|(?:seed|original|formatted)_question)s?(?:_|$)"
)
# GSM-Hard's `code` column computes the answer. In other sets, code is part of the question.
_SOLVES = re.compile(r"def (?:solution|solve)\(\):")
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+")
_SENTENCE_END = re.compile(r"[.?!:。？！：][\s$\"')]*$")
# A data URI; the Base64 of a JPEG or a PNG; or the name or address of an image file. Sounds and
# videos are among them, so that a problem is not asked without one.
_IMAGE = re.compile(
    r"^(?:data:image/|/9j/|iVBORw0KGgo)"
    r"|(?i:\.(?:png|jpe?g|gif|webp|svg|bmp|tiff?|heic|avif|wav|mp3|flac|mp4|webm))(?:\?\S*)?$"
)
_IMAGE_LIST = re.compile(r"""^\[['"](?:data:image/|/9j/|iVBORw0KGgo)|\.\w{3,4}['"][\]}]$""")
_NOT_PROBLEM_IMAGE = re.compile(
    r"preview|thumbnail|(?:^|_)(?:sol|ans|gt|ground_truth|mask|segmentation)s?(?:_|\d|$)"
)
# Such a name is enough, with cells that refer to any file: `image_link`, `source_image`, `img_2`.
_IMAGE_COLUMN = re.compile(
    r"(?:(?:source|input|question|problem)_)?(?:image|img|figure|diagram|picture|photo)s?_?\d*"
    r"(?:_(?:path|file|filename|name|url|link|id|base64)s?)?"
)
_ANY_FILE = re.compile(r"""https?://\S+|\S*\.[a-z]{3,4}|[\w+/=-]{200,}|\{['"]bytes.*""")
_ROWS_SAMPLED = 200
_SHARE_OF_PROSE = 0.3


@dataclass(frozen=True)
class Columns:
    """The columns of each field that has any."""

    by_field: Mapping[str, Sequence[str]]
    unused: Sequence[str]  # non-empty columns that are neither used nor ignored

    def one(self, field: str) -> str | None:
        return next(iter(self.all(field)), None)

    def all(self, field: str) -> Sequence[str]:
        return self.by_field.get(field, ())

    def __str__(self) -> str:
        return ", ".join(
            field if list(names) == [field] else f"{field} (from {', '.join(names)})"
            for field, names in self.by_field.items()
        )


def find_columns(table: InputTable, mapping: Mapping[str, str], ignored: Sequence[str]) -> Columns:
    """Gives each field the column that the user named, or else its first non-empty usual column."""
    found = {field: _named(table, field, names) for field, names in mapping.items()}
    taken = {name for names in found.values() for name in names}
    taken |= set(_existing(table, ignored))
    first = {name: _first_value(table, name) for name in table.columns}
    for field, usual in USUAL_COLUMNS.items():
        if field in found and field != "solution":
            continue
        free = [name for name in table.columns if name not in taken and first[name] is not None]
        fitting = [name for name in usual if name in free and _fits(field, first[name])]
        if field in found:
            fitting = found[field]
        elif field != "context":
            fitting = fitting[:1]
        if field == "solution" or not fitting:
            fitting += _numbered_columns(
                field, table.columns if field == "options" else free, taken
            )
        found[field] = fitting
        taken.update(fitting)
    if not found["problem"]:
        found["problem"] = _empty_problem_column(table)
    parents = {name for name in table.columns if isinstance(first[name], dict)}
    if "image" not in mapping:
        found["image"] = _image_columns(table, first, taken)
        taken.update(found["image"])
    taken |= set(_READ_BY_NAME) if "multiple_choice_only" in table.columns else set()
    unused = [
        name
        for name in table.columns
        if first[name] is not None
        and name not in taken
        # An object and its fields are one thing: only the fields are listed, unless it is in use.
        and not any(name.startswith(f"{parent}_") for parent in parents & taken)
        and not (name in parents and any(other.startswith(f"{name}_") for other in table.columns))
    ]
    return Columns({field: found[field] for field in USUAL_COLUMNS if found[field]}, unused)


def is_image(leaf: Any) -> bool:
    """Whether one plain value is an image, or names one."""
    if not isinstance(leaf, str):
        return isinstance(leaf, bytes)
    return bool(_IMAGE.search(leaf if len(leaf) < 2000 else leaf[:20]))


def _image_columns(table: InputTable, first: Mapping[str, Any], taken: set[str]) -> list[str]:
    """The columns that hold an image in any row. An image struct's fields are not listed again."""
    free = [name for name, value in first.items() if value is not None and name not in taken]

    def holds(name: str, test: Callable[[Any], bool]) -> bool:
        return any(any(map(test, leaves(_parse_image_list(row.get(name))))) for row in table.rows)

    found = [
        name
        for name in free
        if not _NOT_PROBLEM.search(name.replace("_url", "").replace("_name", ""))
        and not _NOT_PROBLEM_IMAGE.search(name)
        and holds(name, is_image)
    ] or [name for name in free if _IMAGE_COLUMN.fullmatch(name) and holds(name, _is_any_file)]
    structs = [name for name in found if isinstance(first[name], dict) and _is_struct(first[name])]
    fields = tuple(f"{name}_{key}" for name in structs for key in first[name])
    # Of any other object only the fields count, since some may be about the answer.
    return [n for n in found if n in structs or not (n in fields or isinstance(first[n], dict))]


def _is_any_file(leaf: Any) -> bool:
    return is_image(leaf) or (isinstance(leaf, str) and bool(_ANY_FILE.fullmatch(leaf)))


def _is_struct(value: Mapping[str, Any]) -> bool:
    return value.keys() <= {"bytes", "path"}


def _parse_image_list(value: Any) -> Any:
    """Parses a list of images that a spreadsheet stores as text."""
    is_list = isinstance(value, str) and _IMAGE_LIST.search(value[:16] + value[-12:])
    return parse_cell(value) if is_list else value


def may_be_part_of_problem(table: InputTable, name: str, sent: Sequence[str]) -> bool:
    """Whether the column holds sentences that are not in `sent`, the text asked for each row."""
    if _NOT_PROBLEM.search(name) or _SOLVES.search(str(_first_value(table, name))):
        return False
    filled = (
        pair for pair in zip(table.rows, sent, strict=True) if not is_empty(pair[0].get(name))
    )
    sample = [_unsent(row.get(name), asked) for row, asked in islice(filled, _ROWS_SAMPLED)]
    # Long labels repeat from row to row, and sentences do not.
    is_varied = len({str(texts) for texts, _ in sample}) > max(len(sample) / 2, len(sample) > 1)
    if not is_varied and all(holds_problem or not texts for texts, holds_problem in sample):
        return False  # it is the problem again, inside a fixed template
    prose = sum(any(_is_prose(text, is_varied) for text in texts) for texts, _ in sample)
    return prose > 0 and prose >= _SHARE_OF_PROSE * len(sample)


def _unsent(value: Any, asked: str) -> tuple[list[str], bool]:
    """A cell's texts that are not in the prompt, and whether any of them contained the problem."""
    texts = [leaf for leaf in leaves(value) if isinstance(leaf, str) and not overlaps(leaf, asked)]
    return [text.replace(asked, "").strip() for text in texts], any(asked in t for t in texts)


def overlaps(text: str, problem: str) -> bool:
    """Whether `text` is a part of `problem`, or the problem in a template of few more words."""
    ours, theirs = bare(text).casefold(), bare(problem).casefold()
    return ours in theirs or (theirs in ours and len(ours) < 2 * len(theirs))


def _is_prose(text: str, is_varied: bool) -> bool:
    words = len(_WORD.findall(text[:1000]))
    if text.startswith(("http://", "https://", "data:")) or words < 3:
        return False
    is_spaced = " " in text or not text.isascii()
    return is_spaced and (bool(_SENTENCE_END.search(text[-20:])) or (is_varied and words >= 6))


def _named(table: InputTable, field: str, names: str) -> list[str]:
    if field not in USUAL_COLUMNS:
        raise UsageError(f"No field '{field}' to map a column to. {suggest(field, USUAL_COLUMNS)}")
    several = field in _MULTI_COLUMN_FIELDS and column_name(names) not in table.columns
    found = _existing(table, names.split(",") if several else [names])
    # verl's column is an object with the answer in it.
    return [f"{n}_ground_truth" if f"{n}_ground_truth" in table.columns else n for n in found]


def _existing(table: InputTable, names: Sequence[str]) -> list[str]:
    tidy = [name for name in map(column_name, names) if name]
    if missing := next((name for name in tidy if name not in table.columns), None):
        hint = suggest(missing, table.columns)
        raise InputError(table.path, f"there is no column '{missing}'. {hint}")
    return tidy


def _first_value(table: InputTable, name: str) -> Any:
    return next((value for row in table.rows if not is_empty(value := row.get(name))), None)


def _fits(field: str, value: Any) -> bool:
    """Whether a value has a shape that the field accepts.

    Only options may be an object, and only options and chats a list of objects.
    """
    if field == "options":
        return True
    if isinstance(value, list) and isinstance(value[0], dict):
        return field == "problem"
    return not isinstance(value, dict)


def _numbered_columns(field: str, columns: Sequence[str], taken: set[str]) -> list[str]:
    """Columns that count up, such as solution_1, solution_2 or A, B, C."""
    free = [name for name in columns if name not in taken]
    for prefix in _LETTERED_PREFIXES if field == "options" else ():
        names = list(takewhile(free.__contains__, (prefix + x.lower() for x in LETTERS)))
        if len(names) >= (2 if prefix else 3):
            return names
    matches = filter(None, map(_NUMBERED[field].fullmatch, free)) if field in _NUMBERED else ()
    names = [match[0] for match in sorted(matches, key=lambda match: int(match[1]))]
    return names if field != "options" or len(names) > 1 else []


def _empty_problem_column(table: InputTable) -> list[str]:
    """Finds a problem column that exists but is empty, so that the checks can report its rows."""
    usual = {"problem": USUAL_COLUMNS["problem"][:6]}
    try:
        return [table.map_columns(usual)["problem"]]
    except InputError as error:
        hint = (
            " Or point to it with --set columns.problem=NAME. If the first line is not a header, "
            "name the columns with --set header=question,answer."
        )
        raise InputError(table.path, error.cause + hint) from None
