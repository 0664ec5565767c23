"""Helpers that read text, lists and chat messages from the cells of a table."""

import ast
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from rungwise.core.tables import Row, as_text

_MAX_LIST_CHARS = 20_000
# How numpy prints an array, and so how pandas saves a Parquet file's lists: with no commas.
_QUOTED = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\"""")
_HOLDS_AN_IMAGE = re.compile(r"""['"](?:data:image/|/9j/|iVBORw0KGgo|bytes['"]:)""")
_ROLES = {"system": "system", "developer": "system", "user": "user", "human": "user"} | {
    "assistant": "assistant",
    "gpt": "assistant",
}
# Takes the place of an image in a chat message's text.
_IMAGE_MARKER = "<image>"


def normalise_spaces(text: str) -> str:
    """Replaces no-break spaces, which come from web pages and tokenize as rare symbols."""
    return text.replace("\u00a0", " ").replace("\u202f", " ")


def bare(latex: str) -> str:
    """The text without whitespace or dollar signs, for comparing answers and options."""
    return re.sub(r"[\s$]+", "", latex)


def is_empty(value: Any) -> bool:
    if isinstance(value, list | dict | bytes):
        return not value
    return not value.strip() if isinstance(value, str) else as_text(value) is None


def texts(row: Row, column: str | None) -> list[str]:
    """A cell's one text, or each text of its list."""
    if column is None or (value := row.get(column)) is None:
        return []
    cells = value if isinstance(value, list) else [value]
    found = (Row(row.file, row.place, {column: cell}).text(column) for cell in cells)
    return [normalise_spaces(text) for text in found if text]


def leaves(value: Any) -> Iterator[Any]:
    """The plain values in a cell, at any depth."""
    if not isinstance(value, list | dict):
        yield value
        return
    for part in value.values() if isinstance(value, dict) else value:
        yield from leaves(part)


def records(value: Any) -> list[dict[str, Any]]:
    """The objects in a list, which Parquet may have stored as an object of lists."""
    if isinstance(value, dict):
        lists = {key: cells for key, cells in value.items() if isinstance(cells, list)}
        return [dict(zip(lists, c, strict=True)) for c in zip(*lists.values(), strict=False)]
    return [cell for cell in value if isinstance(cell, dict)] if isinstance(value, list) else []


def parse_cell(value: Any) -> Any:
    """Parses a list or object that is stored as text, as JSON or pandas writes it.

    Nothing is run.
    """
    text = value.strip() if isinstance(value, str) else ""
    is_too_long = len(text) > _MAX_LIST_CHARS and not _HOLDS_AN_IMAGE.search(text)
    if not text.startswith(("[", "{")) or is_too_long:
        return value
    # Python's parser is costly on many small values. A few long texts, such as images, are cheap.
    is_small = len(skeleton := _QUOTED.sub("", text)) <= _MAX_LIST_CHARS
    if is_small and skeleton.split() == ["[", "]"]:
        text = f"[{', '.join(_QUOTED.findall(text))}]"
    parsers: list[Callable[[str], Any]] = [json.loads, ast.literal_eval] if is_small else []
    for parse in parsers:
        try:
            if isinstance(parsed := parse(text), list | dict):
                return parsed
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
    return value


def is_chat(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and ("content" in first or "from" in first)


def chat(row: Row, column: str) -> list[tuple[str, str]]:
    """The role and the exact text of each message. Empty if the cell holds no chat."""
    value = row.get(column)
    if isinstance(value, str) and value.startswith("[{"):
        value = parse_cell(value)
    return [_message(message, row, column) for message in value] if is_chat(value) else []


def _message(message: Any, row: Row, column: str) -> tuple[str, str]:
    fields = message if isinstance(message, dict) else {}
    role = _ROLES.get(str(fields.get("role", fields.get("from", "user"))).lower())
    content = fields.get("content", fields.get("value"))
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        content = "".join(_text_of(part) for part in content)
    if role is None or not isinstance(content, str):
        raise row.error(
            f"each message in '{column}' needs a text as its content, and the role system, user or "
            "assistant."
        )
    return role, content.encode(errors="replace").decode()


def _text_of(part: dict[str, Any]) -> str:
    return str(part.get("text") or ("" if part.get("type") == "text" else _IMAGE_MARKER))
