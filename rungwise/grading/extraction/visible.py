"""Cuts a response down to what it says aloud: no thinking, and nothing after its turn has ended."""

import re

from rungwise.grading.limits import MAX_RESPONSE_CHARS
from rungwise.grading.patterns import pattern

_TAGS = ("think", "thinking", "thought", "reasoning", "scratchpad", "seed:think")
_THINKING = [
    *((f"<{tag}>", f"</{tag}>") for tag in _TAGS),
    ("[think]", "[/think]"),
    ("?think?", "?/think?"),  # ◁think▷, once folded
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
]
_END_OF_TURN = pattern(
    r"""<(?:\|(?:im_end|endoftext|eot_id|end_of_text|return|end_of_solution)\|
    |/s|end_of_turn|eos)>"""
)
_STRUCK_OUT = re.compile(r"~~[^~\s\\][^~\n]{0,80}+~~")
_MAX_BLOCKS = 100


def folded(text: str) -> str:
    """Lower-case ASCII with every position kept, for fast searching."""
    return (text if text.isascii() else text.encode("ascii", "replace").decode()).lower()


def visible_text(response: str) -> str:
    if len(response) > MAX_RESPONSE_CHARS:
        opening = folded(response[:100]).lstrip()
        began = next((tag for tag, _ in _THINKING if opening.startswith(tag)), "")
        response = began + response[-MAX_RESPONSE_CHARS:]
    lower = folded(response)
    if "<" in lower or "think]" in lower or "think?" in lower:
        for opening, closing in _THINKING:
            if opening in lower or closing in lower:
                response = _without_blocks(response, lower, opening, closing)
                lower = folded(response)
        if end := _END_OF_TURN.search(lower):
            response = response[: end.start()]
        response = response.replace("<|begin_of_box|>", "<answer>").replace(
            "<|end_of_box|>", "</answer>"
        )
    if "~~" in response:
        response = _STRUCK_OUT.sub("", response)
    return response.replace("\r\n", "\n")


def _without_blocks(text: str, lower: str, opening: str, closing: str) -> str:
    """Works from the end. A block may lack its opening tag (it was in the prompt) or its close."""
    closed = lower.rfind(closing)
    unclosed = lower.find(opening, max(closed, 0))
    end = len(text) if unclosed < 0 else unclosed
    kept = []
    for _ in range(_MAX_BLOCKS):
        kept.append(text[closed + len(closing) if closed >= 0 else 0 : end])
        if closed < 0:
            break
        earlier = lower.rfind(closing, 0, closed)
        end = lower.find(opening, max(earlier, 0), closed)
        if end < 0:
            break
        closed = earlier
    return "\n".join(reversed(kept))
