"""Turns an answer's text into a typed value: normalise, tokenise, parse, then interpret."""

import re
from itertools import islice, product

from rungwise.grading.english import ARTICLES, QUALIFIERS, stem, words
from rungwise.grading.limits import Budget, UnreadableError
from rungwise.grading.parsing.normalise import normalise
from rungwise.grading.parsing.parser import parse
from rungwise.grading.parsing.tokens import Token, tokenise
from rungwise.grading.syntax import Node, apply, number, variables, walk
from rungwise.grading.units import NO_UNIT, conversion, read_unit
from rungwise.grading.values import (
    EMPTY,
    Clock,
    Collection,
    Matrix,
    Named,
    Numeral,
    Ordered,
    Quantity,
    Ratio,
    Region,
    Relation,
    Restated,
    System,
    Text,
    Value,
)

OPTION_LABEL = re.compile(r"(?:\( ?([A-J]) ?\)|([A-E])[).:])(?: |(?=\d))(?![+*/^=,] ?|- |or |and )")
_CLOCK = re.compile(r"(\d\d?)((?: ?: ?[0-5]\d){0,2}) ?([ap]m)?", re.I | re.A)
# Where a text can be read in a second way: 30,150 as two numbers, 2e-1 with Euler's e,
# "2 and 1/3" as one number, 7j as imaginary, and P(1,2) as a point.
_SECOND_READINGS = [
    (re.compile(r"(?<=\d),(?=[1-9]\d\d)"), ", "),
    (re.compile(r"(?<=\d)e(?=[-+]\d)"), " e "),
    (re.compile(r"^(-?\d+) and (?=\d+/\d+$)|^(\d+ [a-z]+) and (?=\d+ [a-z]+$)"), r"\1\2 "),
    (re.compile(r"(?<=\d)j\b"), "i"),
    (re.compile(r"^[A-Z] ?(?=\([^()]*,)"), ""),
]
_NOTHING = re.compile(
    r"(?:there (?:is|are) )?(?:none|(?:empty|null) set|empty|no (?:real |such |possible )?"
    r"(?:solution|root|value|number)(?: exist)?)"
)
_ENDLESS = re.compile(r"(?:there are )?(?:infinitely many|infinite(?: number of)?)(?: \w+)?")
_SYNONYMS = {"dne": "doe not exist", "doesn t exist": "doe not exist"}
_SILENT = ARTICLES | words("only")
_NOT_ARITHMETIC = words(
    "list set tuple matrix relation ratio named words empty reals such_that union intersection "
    "difference measured compound numeral ellipsis"
)
_NOT_IN_WORKING = QUALIFIERS | words("and ; < > ≤ ≥ ≠ ± ? for when where")
_MAX_SIGN_CHOICES = 4
_MAX_COUNTED = 100
_WORK_PER_TOKEN = 12
_WORK_TO_EXPAND = {"±": 1_000, "∓": 1_000, "...": 2_000}


def read(text: str, budget: Budget) -> list[Value]:
    """The value of `text`, followed by its less likely readings if it has any."""
    try:
        plain = normalise(text)
        if label := OPTION_LABEL.match(plain):
            plain = plain[label.end() :]
        if clock := _clock(plain):
            return [clock]
        other = plain
        for pattern, replacement in _SECOND_READINGS:
            other = pattern.sub(replacement, other)
        readings: list[Value] = []
        for version in dict.fromkeys((plain, other)):
            tokens = tokenise(version)
            budget.spend(sum(_WORK_TO_EXPAND.get(token.text, _WORK_PER_TOKEN) for token in tokens))
            readings.append(_value(tokens))
            if isinstance(readings[-1], Text) and (result := _result_of_working(tokens)):
                readings.append(result)
    except UnreadableError:
        return [Text((text.strip("$ \n"),))]
    return readings


def _value(tokens: list[Token]) -> Value:
    try:
        return _interpret(parse(tokens))
    except UnreadableError:
        return _as_text(tokens)


def _result_of_working(tokens: list[Token]) -> Quantity | None:
    """The end of `3 bags × 4 apples = 12 apples`, whose beginning is outside the grammar."""
    texts = [token.text.lower() for token in tokens]
    if "=" not in texts or not _NOT_IN_WORKING.isdisjoint(texts):
        return None
    if texts.count("=") > 1 and "," in texts:
        return None
    value = _value(tokens[len(texts) - texts[::-1].index("=") :])
    return value if isinstance(value, Quantity) and not variables(value.expression) else None


def _as_text(tokens: list[Token]) -> Text:
    parts: list[str] = []
    for token in tokens:
        if token.text == "}" and parts[-2:-1] == ["{"]:
            del parts[-2]  # x^{2} is x^2
        elif token.kind == "numeral":
            parts.append(f"{token.text}_{token.value}")
        elif token.kind != "word":
            parts.append(token.text)
        elif token.text.lower() not in _SILENT:
            parts.append(stem(token.text))
    return Text(tuple(parts))


def _clock(text: str) -> Clock | None:
    match = _CLOCK.fullmatch(text)
    if not match or not (match[2] or match[3]) or int(match[1]) > (12 if match[3] else 24):
        return None
    fields = [match[1], *match[2].replace(":", " ").split()]
    hour, *rest = map(int, fields)
    ratio = None
    if not match[3] and not any(field.startswith("0") for field in fields):
        ratio = Ratio(tuple(number(int(field)) for field in fields))
    return Clock(hour, tuple(rest or [0]), (match[3] or "").lower(), ratio)


def _interpret(node: Node) -> Value:
    match node.op:
        case "list":
            return _collection(node.args, node.text)
        case "set":
            inner = _interpret(node.args[0])
            return Collection(inner.items if isinstance(inner, Collection) else (inner,), "{}")
        case "empty":
            return EMPTY
        case "words":
            return _words(node.text)
        case "named":
            return Named(node.args[0], _interpret(node.args[1]))
        case "relation":
            return _relation(node)
        case "union" | "intersection" | "difference" | "such_that" | "reals":
            return Region(node.op, tuple(map(_interpret, node.args)))
        case "numeral":
            return Numeral(node.text, int(node.value))
        case "ratio":
            return _ratio(node)
        case "add" if _is_set_difference(node):
            return _interpret(apply("difference", node.args[0], node.args[1].args[0]))
    if (choices := _sign_choices(node)) is not None:
        return Collection(tuple(map(_interpret, choices)), ",")
    if matrix := _matrix(node):
        return matrix
    if node.op == "tuple":
        return Ordered(tuple(map(_interpret, node.args)), node.text)
    return _quantity(node)


def _is_set_difference(node: Node) -> bool:
    return [arg.op for arg in node.args[1:]] == ["neg"] and node.args[1].args[0].op == "set"


def _words(text: str) -> Value:
    phrase = " ".join(stem(word) for word in text.split() if word.lower() not in _SILENT)
    if _NOTHING.fullmatch(phrase):
        return EMPTY
    if _ENDLESS.fullmatch(phrase):
        return Quantity(Node("infinity"))
    return Text(tuple(_SYNONYMS.get(phrase, phrase or text).split()))


def _collection(nodes: tuple[Node, ...], joiner: str) -> Value:
    items: list[Value] = []
    for node in _counted_out(nodes):
        item = Text(("...",)) if node.op == "ellipsis" else _interpret(node)
        inner = item.value if isinstance(item, Named) else item
        if not isinstance(inner, Collection) or inner.joiner == "{}" or _is_conjunction(inner):
            items.append(item)
        elif isinstance(item, Named):  # x = ±2
            items += [Named(item.name, part) for part in inner.items]
        else:
            items += inner.items
    named = [item for item in items if isinstance(item, Named)]
    if len({item.name for item in named}) == len(items) and joiner != "or":
        return System(tuple(named))
    if Text(("...",)) in items:
        return Ordered(tuple(items), "...")
    return Collection(tuple(items), joiner)


def _counted_out(nodes: tuple[Node, ...]) -> tuple[Node, ...]:
    """Fills in 2, 4, ..., 10."""
    if len(nodes) < 4 or nodes[-2].op != "ellipsis":
        return nodes
    given = (*nodes[:-2], nodes[-1])
    if not all(node.op == "number" and node.text.isdigit() for node in given):
        return nodes
    *first, last = (int(node.value) for node in given)
    filled = list(islice(range(first[0], last + 1, max(first[1] - first[0], 1)), _MAX_COUNTED))
    return (
        tuple(map(number, filled))
        if filled[: len(first)] == first and filled[-1] == last
        else nodes
    )


def _is_conjunction(collection: Collection) -> bool:
    return collection.joiner == "and" and isinstance(collection.items[0], Relation)


def _relation(node: Node) -> Value:
    first, *rest = node.args
    if not set(node.text) <= set("=≈∈"):
        if "∈" in node.text:
            raise UnreadableError
        return Relation(tuple(_quantity(side).expression for side in node.args), node.text)
    if node.text == "=" and rest[0].op == "symbol" and not variables(first):
        first, rest = rest[0], [first]  # 5 = x
    if len(rest) > 1 and all(side.op == "symbol" for side in node.args):
        return Relation(node.args, node.text)
    if not variables(first) and first.op != "call":
        return Restated(tuple(map(_interpret, node.args)))
    forms = tuple(map(_interpret, rest))
    value = forms[0] if len(forms) == 1 else Restated(forms)
    if first.op == "tuple" and isinstance(value, Ordered) and len(first.args) == len(value.items):
        return System(tuple(map(Named, first.args, value.items)))
    is_name = first.op in ("symbol", "call") and first.text not in variables(rest[-1])
    if is_name or len(forms) > 1 or not isinstance(value, Quantity):
        return Named(first, value)
    return Relation((_quantity(first).expression, value.expression), "=")


def _ratio(node: Node) -> Value:
    *fields, last = node.args
    half = last.text if last.op == "measured" else ""
    fields.append(last.args[0] if half else last)
    if clock := _clock(":".join(f.text if f.op == "number" else "?" for f in fields) + half):
        return clock
    terms = [_quantity(term) for term in node.args]
    if len({term.unit for term in terms} - {NO_UNIT}) > 1:
        raise UnreadableError
    return Ratio(tuple(term.expression for term in terms))


def _sign_choices(node: Node) -> list[Node] | None:
    """Each way to settle the ± signs. They are independent, unless a ∓ ties them together."""
    ops = [part.op for part in walk(node) if part.op in ("plus_minus", "minus_plus")]
    if not ops:
        return None
    if len(ops) > _MAX_SIGN_CHOICES or sum(1 for _ in walk(node)) > 80:
        raise UnreadableError

    def settle(part: Node, flips: list[bool]) -> Node:
        args = tuple(settle(arg, flips) for arg in part.args)
        if part.op not in ("plus_minus", "minus_plus"):
            return part._replace(args=args)
        return Node("neg", args) if flips.pop() == (part.op == "plus_minus") else args[0]

    if "minus_plus" in ops:
        return [settle(node, [flip] * len(ops)) for flip in (False, True)]
    return [settle(node, list(flips)) for flips in product((False, True), repeat=len(ops))]


def _matrix(node: Node) -> Matrix | None:
    """A matrix, perhaps written as nested lists or with a factor in front."""
    factors: tuple[Node, ...] = ()
    if node.op == "neg":
        node, factors = node.args[0], (number(-1),)
    elif node.op == "mul":
        node, factors = node.args[-1], node.args[:-1]
    nested = node.op == "tuple" and all(
        n.op == "tuple" and n.text == "[]" for n in (node, *node.args)
    )
    if node.op != "matrix" and not nested:
        return None
    if sum(1 for _ in walk(*factors)) * sum(len(row.args) for row in node.args) > 500:
        raise UnreadableError
    return Matrix(
        tuple(tuple(_quantity(apply("mul", *factors, c)) for c in row.args) for row in node.args)
    )


def _quantity(node: Node) -> Quantity:
    if node.op == "compound":
        return _total([_quantity(part) for part in node.args])
    unit: list[str] = []
    if node.op == "measured":
        node, unit = node.args[0], node.text.split()
    elif node.op == "mod" and _is_residue(*node.args):
        node, unit = node.args[0], [f"mod{node.args[1].text}"]
    if any(part.op in _NOT_ARITHMETIC for part in walk(node)):
        raise UnreadableError
    marks: set[str] = set()
    node = _unmark(node, marks)
    unit = [*sorted(marks - set(map(stem, unit))), *unit]
    return Quantity(node, read_unit(unit) if unit else NO_UNIT)


def _is_residue(value: Node, modulus: Node) -> bool:
    """3 (mod 7) only says where 3 lives, while 17 mod 7 is a sum to do."""
    return value.op == modulus.op == "number" and value.value < modulus.value


def _unmark(node: Node, marks: set[str]) -> Node:
    """Moves ° and $ out of a formula and into `marks`. Inside a function, ° stays a factor."""
    if node.op == "marked":
        marks.add(node.text)
        return _unmark(node.args[0], marks)
    if node.op in ("add", "mul", "neg", "inverse"):
        return Node(node.op, tuple(_unmark(arg, marks) for arg in node.args))
    return node


def _total(parts: list[Quantity]) -> Quantity:
    """3 hours 20 minutes, in hours."""
    terms: list[Node] = []
    for part in parts:
        factor = conversion(part.unit, parts[0].unit)
        if factor is None or not part.unit.dimensions or (terms and factor >= 1):
            raise UnreadableError
        terms.append(apply("mul", part.expression, number(factor)))
    return Quantity(apply("add", *terms), parts[0].unit)
