"""The ways to ask a sum, after the authors' scripts (Singh and Strouse, arXiv 2402.14903)."""

from dataclasses import dataclass

from rungwise.benchmarks.digits.numerals import Direction, groups
from rungwise.benchmarks.digits.problems import Sum

USUAL_SHOTS = 8
EXAMPLE = Sum(8302080, 94617253)


@dataclass(frozen=True)
class Style:
    """With no separator, a tokenizer that groups digits does so from the left."""

    separator: str = ""
    direction: Direction = "r2l"

    def written(self, number: int | str) -> str:
        return self.separator.join(groups(str(number), 3, self.direction))


PLAIN, COMMAS = Style(), Style(",")


@dataclass(frozen=True)
class Condition:
    asked_in: Style
    answered_in: Style
    spaces: int = 0  # around the plus sign and before the equals sign
    restates: bool = False  # the reply repeats the question in its own style first

    def question(self, problem: Sum) -> str:
        return _question(problem, self.asked_in, " " * self.spaces)

    def reply(self, problem: Sum, total: int) -> str:
        restated = _question(problem, self.answered_in, "") if self.restates else ""
        return restated + self.answered_in.written(total)


def _question(problem: Sum, style: Style, gap: str) -> str:
    first, second = map(style.written, problem)
    return f"{first}{gap}+{gap}{second}{gap}="


def _throughout(style: Style) -> Condition:
    return Condition(style, style)


CONDITIONS = {
    "l2r": _throughout(PLAIN),
    "r2l": _throughout(COMMAS),
    "r2l-space": _throughout(Style(" ")),
    "r2l-dot": _throughout(Style(".")),
    "r2l-dollar": _throughout(Style("$")),
    "r2l-hash": _throughout(Style("#")),
    "l2r-commas": _throughout(Style(",", "l2r")),
    "l2r-pad-1": Condition(PLAIN, PLAIN, spaces=1),
    "l2r-pad-2": Condition(PLAIN, PLAIN, spaces=2),
    "l2r-to-r2l": Condition(PLAIN, COMMAS),
    "r2l-to-l2r": Condition(COMMAS, PLAIN),
    "restate-r2l": Condition(PLAIN, COMMAS, restates=True),
    "restate-l2r": Condition(PLAIN, PLAIN, restates=True),
}
DIRECTIONS = ("l2r", "r2l")


def named(way: str, shots: int) -> str:
    """Such as `r2l`, or `r2l-2-shot` where the number is not the paper's usual one."""
    return way if shots == USUAL_SHOTS else f"{way}-{shots}-shot"
