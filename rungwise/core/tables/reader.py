"""Tells a file's format from its content, and reads it."""

from collections.abc import Collection, Iterable, Iterator
from os import PathLike
from pathlib import Path

from rungwise.core.errors import InputError
from rungwise.core.tables import limits
from rungwise.core.tables.content import decode, read_content
from rungwise.core.tables.delimited import read_delimited
from rungwise.core.tables.parquet import read_parquet
from rungwise.core.tables.records import read_json, starts_like_json
from rungwise.core.tables.rows import Row, Table, column_name


def read_table(path: str | PathLike[str], *, expected: Iterable[str] = ()) -> Table:
    """Reads a table with at least one row.

    `expected` is every column name that the caller would recognise. None is required: the names
    tell the header from the title rows above it, and the rows from the object wrapped around them.

    Raises UsageError if the path is not a file, and InputError if its content cannot be read.
    """
    file = Path(path)
    rows: list[Row] = []
    columns: dict[str, object] = {}
    cells = 0
    for row in _rows(file, frozenset(map(column_name, expected))):
        rows.append(row)
        columns.update(row.values)
        cells += len(row.values)
        if len(rows) > limits.MAX_ROWS:
            raise InputError(file, limits.TOO_MANY_ROWS)
        if len(columns) > limits.MAX_COLUMNS:
            raise InputError(file, limits.TOO_MANY_COLUMNS)
        if cells > limits.MAX_CELLS:
            raise InputError(file, limits.TOO_MANY_CELLS)
    if not rows:
        raise InputError(file, "it has no rows of data.")
    return Table(file, tuple(columns), rows)


def _rows(file: Path, expected: Collection[str]) -> Iterator[Row]:
    data, suffix = read_content(file)
    if data.startswith(b"PAR1") or suffix == ".parquet":
        return read_parquet(data, file, expected)
    text = decode(data, file)
    if not text or text.isspace():
        raise InputError(file, "the file is empty.")
    named_json = suffix in (".json", ".jsonl", ".ndjson")
    if named_json or (suffix not in (".csv", ".tsv") and starts_like_json(text)):
        return read_json(text, file, expected)
    return read_delimited(text, file, expected)
