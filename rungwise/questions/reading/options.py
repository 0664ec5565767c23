"""Reading a problem's options, and which of them is right, from the layouts in common use."""

import re
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

from rungwise.core.store.fingerprint import seed_from
from rungwise.core.tables import Row, as_text
from rungwise.questions.problems import LETTERS
from rungwise.questions.reading.cells import bare, normalise_spaces, parse_cell, texts
from rungwise.questions.reading.columns import Columns

_LETTER = re.compile(r"\$?\(?([A-Za-z])[).]?\$?")
_SEVERAL_LETTERS = re.compile(r"[A-J](?:[ ,;]{0,2}[A-J]){1,9}")
_LABEL = re.compile(r"\(?([A-Z])[).:]\s*(?=\S)")
_FIRST_PRINTED = re.compile(r"\((\\\w++\s*+\{)?\s*+A\s*+\}?\s*+\)")
# A label in running text: `(A)`, `A.`, `A)`, `A:`, `\textbf{(A)}` or MathQA's `a )`.
_INLINE_LABEL = re.compile(
    r"(?:\$?\\(?:text|math)[a-z]*\s?\{\s?)?(?<![A-Za-z\\_^])"
    r"(?:[(（](?P<bracketed>[A-Za-z])[)）]|(?<![(,])(?P<bare>[A-Za-z])(?P<mark> ?\)|[.:．、：]))"
)
_AROUND_OPTION = re.compile(r"^(?:\\ |\s)*\}(?:\$|\\ )?|(?:\\q?quad|[\s,;，；]){1,20}$")
_MISSING = ("nan", "none", "null", "n/a")


class Options(NamedTuple):
    texts: tuple[str, ...] = ()
    labels: Sequence[str] = ()  # the file's own, such as the 1 to 4 of some rows of ARC
    right: str | None = None  # the right letters, where the options' own cell marks them


class InlineOptions(NamedTuple):
    """Options that are part of a question's text."""

    stem: str
    text: str
    options: tuple[str, ...]


def read_options(row: Row, columns: Columns, answer: str | None, question: str) -> Options:
    names = columns.all("options")
    if not names and answer and (wrong := _wrong_options(row, columns.all("wrong_options"))):
        options = _shuffled({**dict.fromkeys(wrong, False), answer: True}, question)
    elif len(names) == 1:
        options = _in_one_cell(row, names[0], question)
    else:
        options = Options(_clean([row.text(name) for name in names]))
    if (count := len(options.texts)) > len(LETTERS):
        raise row.error(f"there are {count} options, and the limit is {len(LETTERS)}.")
    return options


def find_inline_options(text: str) -> InlineOptions | None:
    """The last run of labels A, B, C in one style, and what follows each."""
    runs: dict[tuple[str | None, bool], list[re.Match[str]]] = {}
    best: list[re.Match[str]] = []
    for label in _INLINE_LABEL.finditer(text):
        letter = label["bracketed"] or label["bare"]
        style = (label["mark"] and label["mark"].replace("．", "."), letter.isupper())
        if letter in "Aa":
            runs[style] = []
        run = runs.get(style)
        if run is not None and letter.upper() == LETTERS[len(run) : len(run) + 1]:
            run.append(label)
            best = run if len(run) >= max(2, len(best)) else best
    if not best:
        return None
    last_end = len(text.rstrip().removesuffix("\nAnswer:"))
    ends = [*(label.start() for label in best[1:]), last_end]
    cells = (text[label.end() : end] for label, end in zip(best, ends, strict=True))
    options = tuple(_AROUND_OPTION.sub("", cell).strip() for cell in cells)
    return InlineOptions(text[: best[0].start()].rstrip(), text[best[0].start() :], options)


def printed_options(page: str | None) -> str | None:
    """The options as the contest set them, from the wiki page in HARP's raw split."""
    statement = (page or "").split("# Solution")[0]
    if not (starts := list(_FIRST_PRINTED.finditer(statement))):
        return None
    line_start = statement.rfind("\n", 0, starts[-1].start()) + 1
    # If the options share a line with the statement, its end cannot be found.
    if starts[-1].start() - line_start > len(r"$\displaystyle \textbf{"):
        return None
    return statement[line_start:].strip()


def right_letters(
    keys: Sequence[str | None], options: Sequence[Options], *, is_index: bool
) -> list[str | None]:
    """The letter that each key points to, or None where it points to no option.

    A key is a letter, an option's text, or a position. `2` could be the text, the second option or
    the third, so the whole file is read in the one way that fits most of its rows. `is_index` says
    that positions count from 0 unless the file shows otherwise.
    """
    readings: list[Callable[[str, Options], str | None]] = [_by_label, _by_text]
    from_one = any(key == str(len(row.texts)) for key, row in zip(keys, options, strict=True))
    from_zero = "0" in keys or (is_index and not from_one)
    if from_zero != from_one:
        readings.insert(0 if is_index else 2, lambda key, _: _by_position(key, from_one))

    def within(letters: str | None, row: Options) -> str | None:
        return letters if letters and LETTERS.index(max(letters)) < len(row.texts) else None

    candidates = [
        [
            row.right or (within(read(key, row), row) if key else None)
            for key, row in zip(keys, options, strict=True)
        ]
        for read in readings
    ]
    return min(candidates, key=lambda letters: letters.count(None))


def letters_in(key: str) -> str | None:
    """`b`, `(B)` and `$B$` are B. `A, C` and `AC` name two right options."""
    if match := _LETTER.fullmatch(key):
        return match[1].upper()
    letters = re.findall("[A-J]", key) if _SEVERAL_LETTERS.fullmatch(key) else []
    return "".join(letters) if letters and letters == sorted(set(letters)) else None


def _by_label(key: str, options: Options) -> str | None:
    if key in options.labels[: len(LETTERS)]:
        return LETTERS[options.labels.index(key)]
    label = _LABEL.match(key)  # "(A) 12"
    if label and bare(key[label.end() :]) in map(bare, options.texts):
        return label[1]
    return letters_in(key)


def _by_text(key: str, options: Options) -> str | None:
    written = [bare(option) for option in options.texts]
    return LETTERS[written.index(bare(key))] if bare(key) in written else None


def _by_position(key: str, from_one: bool) -> str | None:
    positions = key.split(", ")
    if not all(len(position) <= 2 and position.isdecimal() for position in positions):
        return None
    indices = sorted({int(position) - from_one for position in positions})
    is_known = indices[0] >= 0 and indices[-1] < len(LETTERS)
    return "".join(LETTERS[index] for index in indices) if is_known else None


def _in_one_cell(row: Row, column: str, question: str) -> Options:
    value = parse_cell(row.get(column))
    if not isinstance(value, list | dict):
        text = normalise_spaces(as_text(value) or "")
        if not text or text.lower() in _MISSING:
            return Options()
        value = _split(text)
    elif isinstance(value, list) and value and all(isinstance(cell, dict) for cell in value):
        value = {key: [cell.get(key) for cell in value] for key in value[0]}
    options = _in_object(value, question) if isinstance(value, dict) else _in_list(value)
    if options is None:
        raise row.error(f'\'{column}\' must look like ["1", "2"] or {{"A": "1", "B": "2"}}.')
    return options


def _split(text: str) -> Sequence[str] | None:
    """`A) 2 B) 5`, or options between line breaks or bars."""
    if (printed := find_inline_options(text)) and not printed.stem:
        return list(printed.options)
    return next((text.split(mark) for mark in ("\n", "|") if mark in text), None)


def _in_list(cells: Any, labels: Any = ()) -> Options | None:
    if not isinstance(cells, list) or any(isinstance(cell, list | dict) for cell in cells):
        return None
    label_texts = [as_text(label) or "" for label in labels] if isinstance(labels, list) else []
    return Options(_clean(cells), label_texts)


def _in_object(value: dict[Any, Any], question: str) -> Options | None:
    if "text" in value or "value" in value:  # ARC's {"label": [...], "text": [...]}
        return _in_list(value.get("text", value.get("value")), value.get("label", value.get("key")))
    if isinstance(value.get("choices"), list) and isinstance(value.get("labels"), list):
        value = dict(zip(map(str, value["choices"]), value["labels"], strict=False))
    by_letter = {str(key).strip().upper(): cell for key, cell in value.items()}
    if sorted(by_letter) == list(LETTERS[: len(by_letter)]):
        return _in_list([by_letter[letter] for letter in sorted(by_letter)])
    # BIG-bench and TruthfulQA give each option a score. Parquet adds other rows' with None.
    scores = {str(option): score for option, score in value.items() if score is not None}
    if all(score in (0, 1) for score in scores.values()):
        return _shuffled({option: score == 1 for option, score in scores.items()}, question)
    return None


def _wrong_options(row: Row, columns: Sequence[str]) -> list[str]:
    if len(columns) != 1 or columns[0][-1].isdigit():
        return [text for column in columns for text in texts(row, column)]
    value = parse_cell(row.get(columns[0]))
    cells = value if isinstance(value, list) else (as_text(value) or "").split(";")
    return [text for cell in cells if (text := as_text(cell))]


def _shuffled(is_right: dict[str, bool], question: str) -> Options:
    """Shuffles the options, seeded by the question, where the right one has a fixed place."""
    order = sorted(is_right)
    Random(seed_from(question, order)).shuffle(order)
    right = "".join(x for x, option in zip(LETTERS, order, strict=False) if is_right[option])
    return Options(tuple(normalise_spaces(option).strip() for option in order), right=right or None)


def _clean(cells: Sequence[Any]) -> tuple[str, ...]:
    """The options without trailing empty ones, and without labels if every option has one."""
    options = [normalise_spaces(as_text(cell) or "") for cell in cells]
    while options and not options[-1]:
        options.pop()
    labels = [_LABEL.match(option) for option in options]
    if [label and label[1] for label in labels] == list(LETTERS[: len(options)]):
        return tuple(_LABEL.sub("", option, count=1) for option in options)
    return tuple(options)
