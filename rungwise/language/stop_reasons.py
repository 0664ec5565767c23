"""Counts why responses stopped, to tell a model's failures from too low a cap or window."""

import math
import zlib
from dataclasses import dataclass

from rungwise.language.types import Response

# A loop is text that adds next to nothing to what came before it. Deflate packs the last third of a
# written solution to about 40% of its size, and that of a small model's loop to about 2%.
_LOOP_RATIO = 0.12
_LOOKED_AT_BYTES, _MIN_BYTES = 24_000, 90
# Real reasoning can repeat itself for a while and still reach an answer.
_MIN_LOOPING_REASONING_TOKENS = 8000
_NOTABLE_SHARE = 0.05
_SURE_Z = 3  # standard errors above half, which ten responses in a row reach


def is_repeating(response: Response) -> bool:
    """Whether it was in a loop when it ended, so that no cap would have been enough."""
    text = response.text
    if not text.strip() and (response.output_tokens or 0) >= _MIN_LOOPING_REASONING_TOKENS:
        text = response.reasoning
    end = text[-_LOOKED_AT_BYTES:].encode(errors="replace")
    if response.finish_reason == "repetition" or len(end) < _MIN_BYTES:
        return response.finish_reason == "repetition"
    third = len(end) // 3
    return len(zlib.compress(end)) - len(zlib.compress(end[:-third])) < _LOOP_RATIO * third


@dataclass
class StopCounts:
    """Counts how responses ended. A response that was repeating itself is the model's failure."""

    has_the_models_window: bool  # False if a server may have been given a shorter one
    total: int = 0
    cut_by_cap: int = 0
    cut_by_window: int = 0
    too_long: int = 0
    loops: int = 0
    cap: int = 0  # the highest at which a response was cut off

    def add(self, response: Response, cap: int) -> None:
        self.total += response.status != "error"
        self.too_long += response.status == "too_long" and not self.has_the_models_window
        if response.status != "cut_off":
            return
        if is_repeating(response):
            self.loops += 1
        elif not response.hit_window:
            self.cut_by_cap += 1
            self.cap = max(self.cap, response.max_tokens or cap)
        elif not self.has_the_models_window:
            self.cut_by_window += 1

    @property
    def is_surely_cut_off(self) -> bool:
        """Whether the responses so far show that most of the whole run would be cut off."""
        return 2 * (self.cut_by_cap + self.cut_by_window) - self.total > _SURE_Z * math.sqrt(
            self.total
        )

    def unranked(self) -> str | None:
        """Why the result should not be ranked: a setting decided it, and not the model."""
        if self.too_long or self.cut_by_window > _NOTABLE_SHARE * self.total:
            return (
                f"{self.too_long + self.cut_by_window:,} of {self.total:,} attempts ran into the "
                "server's context window, which may be shorter than the model's, and left too "
                "little for max_tokens. Give the server a longer one or, if the model takes no "
                "more, set model.context_tokens to its length."
            )
        return self.note() if 2 * (self.cut_by_cap + self.cut_by_window) > self.total else None

    def note(self) -> str | None:
        if self.cut_by_cap > _NOTABLE_SHARE * self.total:
            loops = f", not counting {self.loops:,} that were in a loop" * bool(self.loops)
            return (
                f"{self.cut_by_cap:,} of {self.total:,} responses were cut off at {self.cap:,} "
                f"tokens{loops}. Raise model.max_tokens, with --set model.max_tokens=N."
            )
        if 2 * self.loops > self.total:
            return (
                f"{self.loops:,} of {self.total:,} responses were repeating themselves when they "
                "reached max_tokens, and count as failures."
            )
        return None
