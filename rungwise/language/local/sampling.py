"""Samples the next token of each response, and decides when a response is finished."""

from collections.abc import Container
from dataclasses import dataclass, field
from random import Random
from typing import Any

import torch

from rungwise.language.local.reasoning import ResponseParser
from rungwise.language.types import Finished, Query, Response


@dataclass
class Generation:
    """One response while it is being generated."""

    query: Query
    prompt: list[int]
    max_tokens: int
    written: list[int] = field(default_factory=list)
    done: bool = False

    @property
    def greatest_length(self) -> int:
        return len(self.prompt) + self.max_tokens


class TokenSampler:
    """Samples with the query's settings. Only end tokens come from `generation_config`."""

    def __init__(self, model: Any, tokenizer: Any, finished: Finished) -> None:
        listed = model.generation_config.eos_token_id
        ends = listed if isinstance(listed, list) else [listed]
        self._ends: Container[int] = {tokenizer.eos_token_id, *ends}
        self._tokenizer, self._finished = tokenizer, finished
        self._parser = ResponseParser(tokenizer)

    def extend(self, generations: list[Generation], logits: torch.Tensor) -> None:
        """Adds a token to each unfinished generation. `logits` is (generations, vocabulary)."""
        logits = logits.float()
        best, likeliest = logits.max(dim=-1)
        if best.isnan().any():
            raise FloatingPointError
        for generation, its_logits, token in zip(
            generations, logits, likeliest.tolist(), strict=True
        ):
            if not generation.done:
                greedy = generation.query.sampling.temperature == 0
                generation.written.append(
                    token if greedy else _sample_token(its_logits, generation)
                )
                self._finish_if_due(generation)

    def _finish_if_due(self, generation: Generation) -> None:
        ended = generation.written[-1] in self._ends
        stopped = ended or self._has_reached_a_stop(generation)
        if not stopped and len(generation.written) < generation.max_tokens:
            return
        generation.done = True
        parts = self._parser.parse(
            generation.prompt, generation.written[:-1] if ended else generation.written
        )
        response = Response(
            status="ok" if stopped else "cut_off",
            text=parts.answer,
            reasoning=parts.reasoning,
            finish_reason="stop" if stopped else "length",
            hit_window=not stopped and generation.max_tokens < generation.query.sampling.max_tokens,
            input_tokens=len(generation.prompt),
            output_tokens=len(generation.written),
        )
        self._finished(generation.query, response)

    def _has_reached_a_stop(self, generation: Generation) -> bool:
        if not (stop := generation.query.sampling.stop):
            return False
        # A token is a byte at the least, so a stop string that has just ended lies in this tail.
        last = generation.written[-max(len(text.encode()) for text in stop) - 1 :]
        tail = self._tokenizer.decode(last, skip_special_tokens=True)
        if not any(text in tail for text in stop):
            return False
        answer = self._parser.parse(generation.prompt, generation.written).answer
        return any(text in answer for text in stop)


def _sample_token(logits: torch.Tensor, generation: Generation) -> int:
    """Sample a token with the generation's own seed, so that the batch does not affect it."""
    sampling = generation.query.sampling
    chances = ((logits - logits.max()) / sampling.temperature).softmax(dim=0)
    tokens = None
    if sampling.top_k is not None:
        chances, tokens = chances.topk(min(sampling.top_k, len(chances)))
        chances = chances / chances.sum()
    elif sampling.top_p < 1:
        # Rarer tokens cannot add up to 1 - top_p, and sorting them all would be slow.
        tokens = (chances >= (1 - sampling.top_p) / len(chances)).nonzero()[:, 0]
        chances, order = chances[tokens].sort(descending=True, stable=True)
        tokens = tokens[order]
    reached = chances.cumsum(dim=0)
    if sampling.top_p < 1:
        reached = reached[: int((reached < sampling.top_p).sum()) + 1]
    draw = Random(f"{generation.query.seed} {len(generation.written)}").random()
    index = min(int((reached <= draw * reached[-1]).sum()), len(reached) - 1)
    return index if tokens is None else int(tokens[index])
