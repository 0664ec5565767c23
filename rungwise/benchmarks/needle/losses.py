"""The stage `losses`: a local model's loss against position in the context."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, islice
from random import Random
from typing import Any

from pydantic import BaseModel

from rungwise.benchmarks.needle import filler, prose
from rungwise.benchmarks.needle.haystack import Haystack
from rungwise.benchmarks.needle.settings import NeedleSettings
from rungwise.benchmarks.needle.token_counters import ExactCounter
from rungwise.core.errors import RungwiseError
from rungwise.core.stage import Evaluation, Stage, Step
from rungwise.core.store.fingerprint import code_digest, seed_from
from rungwise.language import LLM
from rungwise.language.models import llm_of

LOSSES_FILE = "losses.json"
_FIRST_POSITION, _POSITIONS = 16, 24
_MIN_TOKENS = 4 * _FIRST_POSITION
_SHARE_OF_WINDOW = 0.98  # leaves room for a start token, and for shuffling to change the count
_MIN_SENTENCE_TOKENS = 8


class Losses(BaseModel):
    """Mean negative log-likelihood, in nats, of all the tokens up to each position."""

    positions: list[int] = []  # evenly spaced in the logarithm
    documents: list[list[float]] = []
    shuffled: list[list[float]] = []  # the same with their sentences shuffled, for a user's text


def _measured_model(evaluation: Evaluation[NeedleSettings]) -> LLM | None:
    is_wanted = evaluation.settings.loss_documents and evaluation.settings.modality == "text"
    llm = llm_of(evaluation) if is_wanted else None
    return llm if llm and llm.backend.gives_likelihoods else None


def _identity(evaluation: Evaluation[NeedleSettings]) -> Mapping[str, Any]:
    if not (llm := _measured_model(evaluation)):
        return {}
    settings = evaluation.settings
    return {
        "model": llm.identity,
        "documents": settings.loss_documents,
        "tokens": settings.loss_tokens or max(settings.lengths),
        "epoch": evaluation.request.epoch,
        "code": code_digest(__name__, f"{__package__}.haystack", f"{__package__}.token_counters"),
    }


def _build(step: Step[NeedleSettings]) -> None:
    losses = Losses()
    if llm := _measured_model(step.evaluation):
        step.journal(llm.identity)
        documents = list(islice(_documents(step, llm), step.settings.loss_documents))
        # Generated sentences are in random order already, so they need no shuffled control.
        controls = documents if step.evaluation.request.source else []
        shuffled = [Random(0).sample(passages, len(passages)) for passages in controls]
        losses = _measure(llm, documents, shuffled)
    step.out.write_json(LOSSES_FILE, losses.model_dump())
    step.out.metadata |= {"documents": len(losses.documents)}


def _documents(step: Step[NeedleSettings], llm: LLM) -> Iterator[list[str]]:
    """Yield documents with no repeated passage, since a model predicts repeats almost perfectly."""
    counter = ExactCounter(llm, llm.backend.tokenizer())
    tokens: float = step.settings.loss_tokens or max(step.settings.lengths)
    if window := llm.backend.context_tokens():
        tokens = min(tokens, _SHARE_OF_WINDOW * window)
    if step.evaluation.request.source is None:
        for number in range(step.settings.loss_documents):
            sentences = prose.filler(Random(seed_from("document", number)))
            enough = list(islice(sentences, int(tokens) // _MIN_SENTENCE_TOKENS))
            yield Haystack(enough, counter).stretch(0, tokens).passages
        return
    passages = filler.passages_of(step.evaluation, step.inputs["filler"])
    haystack, start = Haystack(passages, counter), 0
    while start + len(document := haystack.stretch(start, tokens).passages) <= len(passages):
        yield document
        start += len(document)
    if start == 0:
        yield passages


def _measure(llm: LLM, documents: Sequence[list[str]], shuffled: Sequence[list[str]]) -> Losses:
    responses = llm.surprisal(["".join(text).strip() for text in (*documents, *shuffled)])
    if failed := [response.text for response in responses if response.status != "ok"]:
        raise RungwiseError(f"The loss could not be measured. {failed[0]} Lower loss_tokens.")
    if (last := min(len(response.logprobs) for response in responses)) < _MIN_TOKENS:
        return Losses()
    ratio = (last / _FIRST_POSITION) ** (1 / (_POSITIONS - 1))
    positions = sorted({round(_FIRST_POSITION * ratio**n) for n in range(_POSITIONS)})
    totals = (list(accumulate(response.logprobs)) for response in responses)
    curves = [[-total[position - 1] / position for position in positions] for total in totals]
    count = len(documents)
    return Losses(positions=positions, documents=curves[:count], shuffled=curves[count:])


LOSSES = Stage(
    name="losses",
    description="One row is one text's mean loss up to each position. Only for local models.",
    build=_build,
    identity=_identity,
    needs=("filler",),
    pool="gpu",
)
