"""Builds a prompt from its spec. No passage is counted twice, however many prompts hold it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, count

from rungwise.benchmarks.needle.tasks import PromptSpec
from rungwise.benchmarks.needle.token_counters import TokenCounter
from rungwise.core.errors import UsageError

_COUNTED_PER_BATCH = 256


@dataclass(frozen=True)
class Stretch:
    passages: list[str]
    ends: list[float]  # the tokens before each passage, and then those of all


class Haystack:
    """Passages that repeat without end. Each begins with the white space before it."""

    def __init__(self, passages: Sequence[str], counter: TokenCounter) -> None:
        self.passages, self.counter = passages, counter
        self._sizes_in = cache(self._count_block)

    def prompt(self, spec: PromptSpec) -> str:
        """Build a prompt of the spec's length, to within a word. Needles go between passages."""
        room = spec.length - self.counter.whole(spec.frame)
        if room < 0:
            raise UsageError(
                f"lengths: `{spec.task}` takes {spec.length - room:,.0f} of this model's "
                f"tokens before any filler, which is over {spec.length:,}. Raise that length."
            )
        stretch = self.stretch(int(spec.start * len(self.passages)), room)
        parts = stretch.passages
        for depth, text in reversed(spec.hidden):
            parts.insert(_nearest(stretch.ends, depth * stretch.ends[-1]), text)
        return "".join([spec.opening, *parts, spec.closing])

    def stretch(self, start: int, tokens: float) -> Stretch:
        """Take `tokens` of filler from passage `start` on, shortening the last passage to fit."""
        passages, ends = list[str](), [0.0]
        for passage, size in self._from(start):
            if ends[-1] + size > tokens:
                passage, size = self._shortened(passage, tokens - ends[-1])
                return Stretch([*passages, passage], [*ends, ends[-1] + size])
            passages.append(passage)
            ends.append(ends[-1] + size)
        raise AssertionError("a circle has no end")

    def _from(self, start: int) -> Iterator[tuple[str, float]]:
        for position in count(start):
            index = position % len(self.passages)
            block, place = divmod(index, _COUNTED_PER_BATCH)
            yield self.passages[index], self._sizes_in(block)[place]

    def _count_block(self, block: int) -> Sequence[float]:
        first = block * _COUNTED_PER_BATCH
        sizes = self.counter.added(self.passages[first : first + _COUNTED_PER_BATCH])
        # Count at least one token, or a tokenizer that drops a passage could stall the loop.
        return [size if size > 0 else 1 for size in sizes]

    def _shortened(self, passage: str, tokens: float) -> tuple[str, float]:
        """Shorten a passage, keeping a full stop so that a needle after it begins a sentence."""
        words = re.findall(r"\s*\S{1,12}", passage)
        beginnings = [f"{text.rstrip('.,')}." for text in accumulate(words)]
        fitting = bisect_right(beginnings, tokens, key=lambda text: self.counter.added([text])[0])
        kept = beginnings[fitting - 1] if fitting else ""
        return kept, self.counter.added([kept])[0]


def _nearest(ends: Sequence[float], tokens: float) -> int:
    after = bisect_left(ends, tokens)
    return after - (after > 0 and tokens - ends[after - 1] < ends[after] - tokens)
