"""Separates a model's reasoning from its answer.

Many models mark that with special tokens, so a response is split before those are stripped:

    <|channel|>analysis<|message|>Two and two.<|end|><|start|>assistant<|channel|>final<|message|>4
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

# Enough to hold a marker that is spelled out in single characters, and the line break after it.
_PROMPT_TAIL_TOKENS = 24


class Markers(NamedTuple):
    token: str  # a model uses these markers if its vocabulary has this
    opening: str  # patterns
    closing: str
    skip: str  # the text that leads from open reasoning to the answer


def _tags(opening: str, closing: str) -> Markers:
    return Markers(closing, re.escape(opening), re.escape(closing), closing)


THINK = _tags("<think>", "</think>")._replace(skip="\n</think>\n\n")
_HARMONY = Markers(  # gpt-oss
    "<|channel|>",
    r"<\|start\|>assistant(?:<\|channel\|>\w*(?:<\|message\|>)?)?|<\|channel\|>\w*(?:<\|message\|>)?",
    r"<\|channel\|>final[^<]*(?:<\|constrain\|>[^<]*)?<\|message\|>",
    "<|channel|>final<|message|>",
)
SPECIAL_MARKERS = (
    _HARMONY,
    Markers("<channel|>", r"<\|channel>(?:thought)?", r"<channel\|>", "<channel|>"),  # Gemma 4
    _tags("[THINK]", "[/THINK]"),  # Magistral
    _tags("<seed:think>", "</seed:think>"),  # Seed-OSS
    _tags("<|START_THINKING|>", "<|END_THINKING|>"),  # Command A
)


class Parts(NamedTuple):
    reasoning: str
    answer: str


class ResponseParser:
    """Splits generated tokens into reasoning and answer. Unclosed reasoning leaves no answer."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = tokenizer.added_tokens_decoder.values()
        vocabulary = {token.content for token in added}
        # Models that were only fine-tuned to reason spell <think> out in ordinary tokens.
        self._markers = [THINK, *(m for m in SPECIAL_MARKERS if m.token in vocabulary)]
        self._opening = re.compile("|".join(markers.opening for markers in self._markers))
        self._closing = re.compile("|".join(markers.closing for markers in self._markers))
        self._special = [token.content for token in added if token.special]

    def parse(self, prompt: Sequence[int], written: Sequence[int]) -> Parts:
        text = self._decode(written)
        *closed, answer = self._closing.split(text)
        if not closed and self._opened_by(prompt):
            return Parts(self._plain(text).strip(), "")
        answer, *unclosed = self._opening.split(answer, maxsplit=1)
        if not closed and not unclosed:
            return Parts("", self._tokenizer.decode(written, skip_special_tokens=True))
        reasoning = self._plain("".join([*closed, *unclosed]))
        return Parts(reasoning.strip(), self._plain(answer).lstrip())

    def skip_reasoning(self, prompt: Sequence[int]) -> list[int]:
        """The tokens that must follow `prompt` before the answer can begin."""
        markers = self._opened_by(prompt)
        return self._tokenizer.encode(markers.skip, add_special_tokens=False) if markers else []

    def _opened_by(self, prompt: Sequence[int]) -> Markers | None:
        """The markers whose reasoning block the prompt has opened, as some chat templates do."""
        tail = self._decode(prompt[-_PROMPT_TAIL_TOKENS:])
        is_answering = re.search(rf"(?:{self._closing.pattern})\s*$", tail)
        opened = (m for m in self._markers if re.search(rf"(?:{m.opening})\s*$", tail))
        return None if is_answering else next(opened, None)

    def _decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False))

    def _plain(self, text: str) -> str:
        text = self._opening.sub("\n", text)
        for token in self._special:
            text = text.replace(token, "")
        return text
