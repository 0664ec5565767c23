"""Sends prompts to a model. They are built in batches, so few long ones are in memory at once."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from rungwise.core.benchmark import Preview
from rungwise.language.items import ItemT, Prompt, PromptBuilder
from rungwise.language.llm import LLM
from rungwise.language.stages.items import ItemPrompts
from rungwise.language.types import Query, Response

_CHARS_PER_BATCH = 2**27  # some thirty prompts of a million tokens
# A prompt can be built again from its item, so only the two ends of a long one are shown.
_END_CHARS = 10_000


class _Request(NamedTuple):
    item: str
    prompt: Prompt
    sample: int
    query: Query


def answered(
    llm: LLM, builder: PromptBuilder[ItemT], asked: ItemPrompts[ItemT]
) -> Iterator[tuple[str, str | None, int, str, Response]]:
    """The item, condition, sample, journal key and response of each attempt, in order."""
    for batch in _batches(llm, builder, asked):
        answers = llm.attempt([q.query for q in batch if _fits(llm, q.prompt)])
        for item, prompt, sample, query in batch:
            if _fits(llm, prompt):
                response = _unless_cut(next(answers), prompt)
            else:
                window = llm.backend.context_tokens()
                cause = f"The prompt is longer than the {window:,} tokens that the model takes."
                response = Response(status="too_long", text=cause)
            llm.stop_counts.add(response, query.sampling.max_tokens)
            yield item, prompt.condition, sample, query.key, response


def preview_of(llm: LLM, builder: PromptBuilder[ItemT], asked: ItemPrompts[ItemT]) -> Preview:
    backend = llm.backend
    largest: dict[str, Response] = {}  # the most tokens that each missing response could use
    total, examples = 0, list[Query]()
    for batch in _batches(llm, builder, asked):
        total += len(batch)
        missing = llm.missing([q.query for q in batch if _fits(llm, q.prompt)])
        if not largest:
            examples = missing[:1] or examples or [batch[0].query]
        for query in missing:
            cap = query.sampling.max_tokens
            largest[query.key] = query.largest_response(cap, backend.billed_image_tokens)
    summary = f"{len(largest):,} of {total:,} responses are missing"
    example = both_ends(backend.show(examples[0]))
    if not largest or not backend.may_be_billed:
        return Preview(summary, example, 0.0)
    costs_usd = [backend.cost_usd(response) for response in largest.values()]
    if costs_usd[0] is None:
        return Preview(summary, example)
    max_usd = sum(filter(None, costs_usd))
    return Preview(f"{summary}; the cost is for every one reaching its cap", example, max_usd)


def both_ends(text: str) -> str:
    if (left_out := len(text) - 2 * _END_CHARS) <= 0:
        return text
    return f"{text[:_END_CHARS]}\n\n[{left_out:,} characters are not shown]\n\n{text[-_END_CHARS:]}"


def _batches(
    llm: LLM, builder: PromptBuilder[ItemT], asked: ItemPrompts[ItemT]
) -> Iterator[list[_Request]]:
    batch, chars = list[_Request](), 0
    for item, outlines in asked:
        for outline in outlines:
            if chars > _CHARS_PER_BATCH:
                yield batch
                batch, chars = [], 0
            prompt = builder.build(item, outline)
            queries = llm.queries(prompt)
            batch += [_Request(item.id, prompt, n, query) for n, query in enumerate(queries)]
            chars += len(prompt.text)
    yield batch


def _fits(llm: LLM, prompt: Prompt) -> bool:
    """False only if the prompt is certain to exceed the window, so that it need not be sent."""
    window = prompt.least_input_tokens and llm.backend.context_tokens()
    return not window or prompt.least_input_tokens < window


def _unless_cut(response: Response, prompt: Prompt) -> Response:
    """Reject a response if the server's token count shows that it silently cut the prompt."""
    if not response.input_tokens or response.input_tokens >= prompt.least_input_tokens:
        return response
    cause = (
        f"The server read {response.input_tokens:,} tokens of a prompt that has at least "
        f"{prompt.least_input_tokens:,}, so it cut the rest. Raise its context length, and run "
        "with --fresh."
    )
    return replace(response, status="too_long", text=cause)
