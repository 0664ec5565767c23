"""Sums: does a model's addition break down as the numbers grow longer?"""

import random
import re

from rungwise.core.claims import Claim, Trend
from rungwise.language import Item, LanguageBenchmark


class Sums(LanguageBenchmark):
    name = "sums"
    title = "Sums"
    description = "Adding two numbers of equal length. The last number in the reply counts."
    rung_name = "digits"
    claims = (
        Claim(
            name="longer-is-harder",
            statement="Accuracy falls as the numbers grow longer.",
            test=Trend("falls"),
        ),
    )

    def items(self, evaluation):
        rng = random.Random(0)
        for digits in (2, 4, 6, 8):
            for index in range(10):
                a, b = (rng.randrange(10 ** (digits - 1), 10**digits) for _ in range(2))
                yield Item(
                    id=f"{digits}-{index}", text=f"{a} + {b}", answer=f"{a + b}", rung=digits
                )

    def prompt(self, item):
        return f"What is {item.text}?"

    def score(self, attempt):
        numbers = re.findall(r"\d+", attempt.text.replace(",", ""))
        return numbers[-1:] == [attempt.item.answer]


BENCHMARK = Sums()
