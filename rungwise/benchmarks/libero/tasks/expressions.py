"""S-expressions that remember where they were read, so that a fault can name its place."""

import re
from dataclasses import dataclass, field
from os import PathLike

from rungwise.core.errors import InputError

MAX_DEPTH = 32
_TOKEN = re.compile(r";[^\n]*|[()\n]|[^\s();]+")


@dataclass(slots=True)
class Node:
    """A word, or a list in parentheses."""

    file: str | PathLike[str]
    line: int
    column: int
    word: str | None = None
    items: list["Node"] = field(default_factory=list)

    @property
    def place(self) -> str:
        return f"line {self.line}, column {self.column}"

    @property
    def head(self) -> str:
        """A list's first word, in lower case."""
        return (self.items[0].word or "").lower() if self.items else ""

    def fault(self, cause: str) -> InputError:
        return InputError(self.file, cause, place=self.place)

    def expected(self, what: str) -> InputError:
        found = f"'{self.word:.40}'" if self.word else f"({self.head:.40}{' …' * bool(self.items)})"
        return self.fault(f"expected {what}, and found {found}.")


def parse(text: str, file: str | PathLike[str]) -> Node:
    """The one list that `text` holds. A semicolon starts a comment."""
    open_lists, line, line_start = [Node(file, 1, 1)], 1, 0
    for match in _TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line, line_start = line + 1, match.end()
        if token[0] in ";\n":
            continue
        node = Node(file, line, match.start() - line_start + 1, None if token in "()" else token)
        if token == ")":
            if len(open_lists) == 1:
                raise node.fault("this parenthesis closes nothing.")
            open_lists.pop()
            continue
        if len(open_lists) == 1 and open_lists[0].items:
            raise node.fault("the task has ended before this. Is there a ')' too many?")
        if len(open_lists) == 1 and node.word:
            raise node.expected("(define (problem NAME) …)")
        open_lists[-1].items.append(node)
        if token == "(":
            open_lists.append(node)
            if len(open_lists) > MAX_DEPTH:
                raise node.fault(f"lists are nested more than {MAX_DEPTH} deep.")
    top, *unclosed = open_lists
    if unclosed:
        node = _section_left_open(unclosed[0]) or unclosed[-1]
        raise node.fault("this parenthesis is never closed.")
    if not top.items:
        raise top.fault("the file is empty. A task begins with (define (problem NAME) …).")
    return top.items[0]


def _section_left_open(definition: Node) -> Node | None:
    """The section that a missing parenthesis has left open, so that it holds the next ones."""
    sections = (":regions", ":fixtures", ":objects", ":obj_of_interest", ":init", ":goal")
    inner = (s for s in definition.items if any(item.head in sections for item in s.items))
    return next(inner, None)
