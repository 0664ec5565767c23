"""Log-probabilities of given text: of each of its tokens, or of each of several replies."""

from collections.abc import Sequence
from functools import lru_cache, partial
from inspect import signature
from itertools import islice
from typing import Any, NamedTuple

import torch
from transformers.cache_utils import DynamicCache

from rungwise.language.local.architectures import decodes_continuously, forget_lengths
from rungwise.language.local.prefixes import Prefixes
from rungwise.language.types import Query

# The logits of a whole long text would take gigabytes.
_PIECE_TOKENS = 512


class Ranking(NamedTuple):
    """A query's prompt and choices, in tokens."""

    query: Query
    prompt: list[int]
    replies: list[list[int]]

    @property
    def holder(self) -> str:
        """The name under which `Prefixes` keeps its tokens."""
        return self.query.dialogue or self.query.key


@torch.inference_mode()
def token_logprobs(model: Any, tokens: Sequence[int]) -> list[float]:
    """The log-probability of each token but the first, given those before it."""
    if len(tokens) < 2:
        return []
    ids = torch.tensor([tokens], device=model.device)
    if decodes_continuously(model):
        cache = DynamicCache()
        pieces = (
            model(input_ids=piece, cache=cache, use_cache=True).logits[0]
            for piece in torch.split(ids[:, :-1], _PIECE_TOKENS, dim=1)
        )
    else:
        forget_lengths(model)
        pieces = model(input_ids=ids[:, :-1]).logits[0].split(_PIECE_TOKENS)
    return [
        logprob
        for logits, following in zip(pieces, torch.split(ids[0, 1:], _PIECE_TOKENS), strict=True)
        for logprob in _normalised(logits).gather(1, following[:, None])[:, 0].tolist()
    ]


@torch.inference_mode()
def reply_logprobs(
    model: Any, prefixes: Prefixes | None, rankings: Sequence[Ranking]
) -> list[list[float]]:
    """For each ranking, the log-probability that the model's reply starts with each choice."""
    if prefixes is None:
        # Replies that differ only in their last token, such as letters, share one pass.
        read = lru_cache(maxsize=1)(partial(_last_logprobs, model))
        return [
            [
                float(read((*prompt, *reply[:-1]), len(reply))[range(len(reply)), reply].sum())
                for reply in replies
            ]
            for _, prompt, replies in rankings
        ]
    # For each choice, each of its tokens with the node before it.
    paths = [
        [
            list(zip(islice(end.lineage(), 1, None), reversed(reply), strict=False))
            for end, reply in zip(
                prefixes.hold(ranking.holder, ranking.prompt, ranking.replies),
                ranking.replies,
                strict=True,
            )
        ]
        for ranking in rankings
    ]
    nodes = list(dict.fromkeys(node for choices in paths for path in choices for node, _ in path))
    after = dict(zip(nodes, _normalised(prefixes.logits_after(nodes)).cpu().numpy(), strict=True))
    return [
        [sum(float(after[node][t]) for node, t in path) for path in choices] for choices in paths
    ]


def _last_logprobs(model: Any, tokens: tuple[int, ...], count: int) -> torch.Tensor:
    """Next-token log-probabilities at the last `count` positions: (count, vocabulary)."""
    forget_lengths(model)
    can_trim = "logits_to_keep" in signature(model.forward).parameters
    options = {"logits_to_keep": count} if can_trim else {}
    logits = model(input_ids=torch.tensor([tokens], device=model.device), **options).logits
    return _normalised(logits[0, -count:])


def _normalised(logits: torch.Tensor) -> torch.Tensor:
    logprobs = logits.float().log_softmax(dim=-1)
    if logprobs[:, 0].isnan().any():
        raise FloatingPointError
    return logprobs
