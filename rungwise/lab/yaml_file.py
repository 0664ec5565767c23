"""Reads a YAML file so that a fault anywhere in it can be given its line."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from rungwise.core.errors import UsageError
from rungwise.core.settings import TEXT_KEYS, KeyPath

MAX_BYTES = 2**20
MAX_DEPTH = 20
MAX_VALUES = 100_000  # with aliases expanded


@dataclass(frozen=True)
class YamlFile:
    path: Path
    content: Any
    lines: dict[tuple[str, ...], int]

    def fault(self, at: KeyPath, cause: str) -> UsageError:
        """An error at the line of the deepest part of `at` that the file has."""
        keys = tuple(map(str, at))
        known = (self.lines[keys[:n]] for n in range(len(keys), 0, -1) if keys[:n] in self.lines)
        return _fault(self.path, next(known, 1), f"{'.'.join(keys)}: {cause}" if keys else cause)


def read_yaml(path: Path) -> YamlFile:
    if path.stat().st_size > MAX_BYTES:
        raise UsageError(f"{path}: larger than the limit of {MAX_BYTES // 2**20} MB.")
    text = _decoded(path.read_bytes())
    try:
        _refuse_deep_nesting(path, text)
        loader = _Loader(text)
        root = loader.get_single_node()
        lines = _lines_of(path, root) if root else {}
        return YamlFile(path, loader.construct_document(root) if root else {}, lines)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = f"not valid YAML: {' '.join(filter(None, (error.context, error.problem)))}."
        if "'\\t'" in cause:
            cause += " Indent with spaces, not tabs."
        raise _fault(path, mark.line + 1 if mark else 1, cause) from None
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None


class _Loader(yaml.SafeLoader):
    """Keeps dates, labels and the values of `TEXT_KEYS` as they were written."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        for key, value in node.value:
            for name in (key, value) if key.value in TEXT_KEYS else (key,):
                if isinstance(name, yaml.ScalarNode) and not name.tag.endswith(":null"):
                    name.tag = self.DEFAULT_SCALAR_TAG
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def _decoded(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def _refuse_deep_nesting(path: Path, text: str) -> None:
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise _fault(path, line, f"nested over {MAX_DEPTH} levels deep.")


def _lines_of(path: Path, root: yaml.Node) -> dict[tuple[str, ...], int]:
    lines: dict[tuple[str, ...], int] = {}
    waiting: list[tuple[tuple[str, ...], yaml.Node]] = [((), root)]
    while waiting:
        keys, node = waiting.pop()
        if len(lines) > MAX_VALUES or len(keys) > MAX_DEPTH:
            raise _fault(path, node.start_mark.line + 1, "its aliases expand beyond the limits.")
        entries = []
        if isinstance(node, yaml.MappingNode):
            entries = [(str(key.value), key, value) for key, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            entries = [(str(index), item, item) for index, item in enumerate(node.value)]
        for name, start, value in entries:
            line = start.start_mark.line + 1
            if first := lines.get((*keys, name)):
                raise _fault(path, line, f"'{name}' is given twice; the first is on line {first}.")
            lines[(*keys, name)] = line
            waiting.append(((*keys, name), value))
    return lines


def _fault(path: Path, line: int, cause: str) -> UsageError:
    return UsageError(f"{path}, line {line}: {cause}")
