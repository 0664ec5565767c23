"""The first sheet of an Excel workbook, as a table."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import Path

from rungwise.core.errors import InputError
from rungwise.core.tables import Table, as_text, limits
from rungwise.core.tables.delimited import read_delimited


def read_workbook(file: Path, expected: Iterable[str]) -> Table:
    try:
        with warnings.catch_warnings(action="ignore"):  # openpyxl's, about styles
            text = _as_csv(file)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise InputError(file, f"the workbook is damaged or has a password ({error}).") from error
    if not (rows := list(read_delimited(text, file, frozenset(expected)))):
        raise InputError(file, "its first sheet has no rows of data.")
    return Table(file, tuple(rows[0].values), rows)


def _as_csv(file: Path) -> str:
    """A line for each row, so that a line's number is the row's."""
    from openpyxl import load_workbook

    with zipfile.ZipFile(file) as archive:
        unpacked_bytes = sum(member.file_size for member in archive.infolist())
    if unpacked_bytes > limits.unpacked_limit_bytes(file.stat().st_size):
        raise InputError(file, limits.TOO_EXPANDED)
    text, cells = io.StringIO(), 0
    writer = csv.writer(text, lineterminator="\n")
    with file.open("rb") as stream:
        sheet = load_workbook(stream, read_only=True, data_only=True).worksheets[0]
        sheet.reset_dimensions()  # the declared size is often wrong
        for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
            cells += len(row)
            if number > limits.MAX_ROWS:
                raise InputError(file, limits.TOO_MANY_ROWS)
            if cells > limits.MAX_CELLS or text.tell() > limits.MAX_BYTES:
                raise InputError(file, limits.TOO_LARGE)
            writer.writerow(" ".join((as_text(cell) or "").split()) for cell in row)
    return text.getvalue()
