"""Compares formulas that are too large to compute, such as 4^(10^12) and 2^(2·10^12), by form.

Equal forms mean equal values. The converse often holds, and where it fails an answer is rejected.
"""

from collections import Counter
from collections.abc import Hashable
from fractions import Fraction

from rungwise.grading.evaluate import evaluate
from rungwise.grading.limits import Budget, TooLargeError, UndefinedError
from rungwise.grading.syntax import Node

_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47)
_MAX_FACTORED_BITS = 2_048

Powers = dict[Hashable, Fraction]  # a product: each base with its exponent


def form(node: Node, budget: Budget) -> Hashable:
    return _frozen(_powers(node, budget))


def _frozen(powers: Powers) -> Hashable:
    return frozenset((base, n) for base, n in powers.items() if n)


def _rational(node: Node, budget: Budget) -> Fraction | None:
    try:
        value = evaluate(node, budget)
    except (TooLargeError, UndefinedError):
        return None
    return value if isinstance(value, Fraction) else None


def _powers(node: Node, budget: Budget) -> Powers:
    budget.spend(20)
    if node.op not in ("mul", "pow", "inverse") and (value := _rational(node, budget)) is not None:
        return _factored(value, budget)
    if node.op in ("mul", "inverse"):
        product: Powers = {}
        for arg in node.args:
            for base, n in _powers(arg, budget).items():
                product[base] = product.get(base, 0) + (n if node.op == "mul" else -n)
        return product
    if node.op == "pow":
        bases = _powers(node.args[0], budget)
        exponent = _rational(node.args[1], budget)
        positive = all(isinstance(base, int) and base > 0 for base in bases)
        if exponent is not None and (positive or exponent.denominator == 1):
            budget.spend(len(bases) * (exponent.numerator.bit_length() // 500) ** 2)
            return {base: n * exponent for base, n in bases.items()}
        tower = form(node.args[1], budget)
        if positive:
            return {("pow", base, tower): n for base, n in bases.items()}
        return {("pow", _frozen(bases), tower): Fraction(1)}
    parts = [form(arg, budget) for arg in node.args]
    arranged = frozenset(Counter(parts).items()) if node.op == "add" else tuple(parts)
    return {(node.op, node.text, arranged): Fraction(1)}


def _factored(value: Fraction, budget: Budget) -> Powers:
    powers: Powers = {-1: Fraction(1)} if value < 0 else {}
    for whole, step in ((abs(value.numerator), 1), (value.denominator, -1)):
        if whole and whole.bit_length() <= _MAX_FACTORED_BITS:
            budget.spend(2 * whole.bit_length())
            for prime in _PRIMES:
                while whole % prime == 0:
                    whole //= prime
                    powers[prime] = powers.get(prime, Fraction(0)) + step
        if whole != 1:
            powers[whole] = Fraction(step)
    return powers
