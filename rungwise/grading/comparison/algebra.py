"""Decides whether two formulas are equal, or are multiples of each other.

Formulas with variables are computed at fixed trial points of many sizes and both signs. That takes
bounded work, which symbolic simplification cannot promise.
"""

import random
from collections.abc import Iterator
from fractions import Fraction

from rungwise.grading.comparison.evaluate import evaluate, sign_of
from rungwise.grading.comparison.huge import form, with_giants_as_variables
from rungwise.grading.limits import Budget, TooLargeError, UndefinedError
from rungwise.grading.syntax import (
    Node,
    apply,
    infinity_sign,
    minus,
    number,
    substitute,
    variables,
    walk,
)

Point = dict[str, Node]

_MIN_POINTS = 3
_RATIONAL_OPS = frozenset(["number", "symbol", "add", "mul", "neg", "inverse", "pi", "e", "i"])
_STEPPED_OPS = frozenset(["floor", "ceil", "mod", "factorial", "binomial", "gcd", "lcm"])
_COUNTERS = frozenset("jkmnN")
_DENOMINATOR = 2**10  # even, so that (-1)^n is skipped unless n is whole


def equal(a: Node, b: Node, budget: Budget) -> bool:
    budget.spend(2)
    if a.op == b.op == "number":
        return a.value == b.value
    if infinity_sign(a) or infinity_sign(b):
        return infinity_sign(a) == infinity_sign(b)
    if a == b:
        return True
    difference = minus(a, b)
    if variables(difference):
        if (verdict := _vanishes(difference, budget)) is not None:
            return verdict
    else:
        try:
            return bool(evaluate(difference, budget) == 0)
        except UndefinedError:
            return False
        except TooLargeError:
            pass
    if form(a, budget) == form(b, budget):
        return True
    tamed = with_giants_as_variables(difference, budget)
    return tamed != difference and _vanishes(tamed, budget) is True


def _vanishes(node: Node, budget: Budget) -> bool | None:
    """Whether a formula is zero at every trial point; None if it is defined at too few."""
    points = 0
    for _, sign in _trials(node, budget):
        if sign:
            return False
        points += 1
    return True if points >= _MIN_POINTS else None


def order(a: Node, b: Node, budget: Budget) -> int:
    """-1, 0 or 1, for two real constants."""
    if infinity_sign(a) or infinity_sign(b):
        return sign_of(infinity_sign(a) - infinity_sign(b))
    return sign_of(evaluate(minus(a, b), budget))


def proportional(a: Node, b: Node, budget: Budget, *, positive: bool) -> bool:
    """Whether a is b times a constant that is not zero or, if asked, that is positive."""
    quotient = apply("mul", a, apply("inverse", b))
    if not variables(a) or not variables(b):
        return False
    for point, sign in _trials(quotient, budget):
        if sign:
            constant = apply("mul", substitute(quotient, point), b)
            return (sign > 0 or not positive) and equal(a, constant, budget)
    return False


def without_denominators(node: Node, budget: Budget) -> Node:
    """The numerator of `node` as one fraction, so that y - 1/x becomes xy - 1."""
    return _as_fraction(node, budget)[0]


def _as_fraction(node: Node, budget: Budget) -> tuple[Node, Node]:
    if node.op not in ("add", "mul", "neg", "inverse"):
        return node, number(1)
    tops, bottoms = zip(*(_as_fraction(arg, budget) for arg in node.args), strict=True)
    if node.op == "inverse":
        return bottoms[0], tops[0]
    if all(bottom.op == "number" and bottom.value == 1 for bottom in bottoms):
        return Node(node.op, tops), number(1)
    if node.op == "add":
        # Each denominator is about to be copied into every other term.
        budget.spend(len(tops) * sum(1 for _ in walk(*bottoms)))
        tops = tuple(
            apply("mul", top, *bottoms[:i], *bottoms[i + 1 :]) for i, top in enumerate(tops)
        )
    return Node(node.op, tops), apply("mul", *bottoms)


def _trials(node: Node, budget: Budget) -> Iterator[tuple[Point, int]]:
    """The trial points where `node` is defined, with the sign of its real or imaginary part."""
    nodes = []
    for part in walk(node):
        budget.spend(2)
        nodes.append(part)
    for point in _points(nodes):
        budget.spend(2 * len(nodes) + 10 * len(point))
        try:
            value = evaluate(substitute(node, point), budget, sampled=True)
        except (UndefinedError, TooLargeError):
            continue
        yield point, sign_of(value.real) or sign_of(value.imag)


def _points(nodes: list[Node]) -> Iterator[Point]:
    names = sorted({node.text for node in nodes if node.op == "symbol"})
    rng = random.Random(0)
    if all(map(_is_rational, nodes)):
        # Two different rational functions all but never meet at a random point.
        for _ in range(_MIN_POINTS + 1):
            yield {name: number(Fraction(rng.randrange(1, 2**20), 65_521)) for name in names}
        return
    stepped = any(node.op in _STEPPED_OPS for node in nodes)
    far = 2 + min(max(abs(int(node.value)) for node in nodes), 10**30)  # past the kink of |x - 99|
    for low, high in [(1, 3), (0, 1), (3, 9), (0, 1), (far, 3 * far), (0, 1)]:
        for signs in ((1,), (-1,), (1, -1), (-1, 1), (1, 1, -1))[: 2 * len(names)]:
            point = {}
            for i, name in enumerate(names):
                size = Fraction(
                    rng.randrange(low * _DENOMINATOR, high * _DENOMINATOR) | 1, _DENOMINATOR
                )
                counts = stepped and name in _COUNTERS
                point[name] = number(int(size) + 1 if counts else signs[i % len(signs)] * size)
            yield point
    for step in range(1, 25 if stepped else 7):
        yield {name: number(rng.randint(1, 12) if i else step) for i, name in enumerate(names)}


def _is_rational(node: Node) -> bool:
    if node.op == "pow":
        return node.args[1].op == "number" and node.args[1].value.denominator == 1
    return node.op in _RATIONAL_OPS
