"""The stage `filler`, which stores the haystack once, and the prompts that are cut from it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

from rungwise.benchmarks.needle import prose, sources, token_counters
from rungwise.benchmarks.needle.haystack import Haystack
from rungwise.benchmarks.needle.media.tasks import clips_needed
from rungwise.benchmarks.needle.settings import NeedleSettings, Task
from rungwise.benchmarks.needle.tasks import PromptSpec, chat_of, typical
from rungwise.core.errors import InputError
from rungwise.core.findings import errors_in
from rungwise.core.stage import Check, Evaluation, Stage, Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.digests import content_digest
from rungwise.core.store.fingerprint import code_digest, fingerprint
from rungwise.language import LLM, Item, Prompt

if TYPE_CHECKING:
    from rungwise.benchmarks.needle.media.filler import MediaFiller

FILLER_FILE = "filler.parquet"
USABLE = Check("filler_is_usable", "The user's file can be read, and there is enough of it.")
_GENERATED_SENTENCES = 10_000  # some 140,000 tokens, after which the filler repeats
_GUESSED = (
    "The server's token counts are missing or not believable, so lengths are guessed at four "
    "bytes a token, and a prompt that the server cut would go unnoticed."
)


def name_of(evaluation: Evaluation[NeedleSettings]) -> str:
    """A name for the filler that depends on its content, not its path."""
    modality = evaluation.settings.modality
    kind = "filler" if modality == "text" else modality
    if not (source := evaluation.request.source):
        return f"generated {kind}"
    content = [content_digest(evaluation.store, Path(source)), evaluation.settings.text_column]
    content += filter(None, [evaluation.settings.encoding])
    return f"{kind} {fingerprint(content)[:12]}"


def passages_of(evaluation: Evaluation[NeedleSettings], stored: Artifact | None) -> list[str]:
    if stored:
        return list(stored.read_table(FILLER_FILE)["passage"].to_pylist())
    if source := evaluation.request.source:
        text = sources.read_text(Path(source), evaluation.settings)
        if errors := errors_in(text.findings):  # in a dry run, no check has stopped them
            raise InputError(errors[0].where, errors[0].message)
        return text.passages
    return list(islice(prose.filler(Random(0)), _GENERATED_SENTENCES))


def media_of(evaluation: Evaluation[NeedleSettings], stored: Artifact | None) -> "MediaFiller":
    from rungwise.benchmarks.needle.media.filler import MediaFiller

    if stored:
        return MediaFiller.read(stored, evaluation.settings.modality)
    source = evaluation.request.source
    return MediaFiller.make(Path(source) if source else None, evaluation.settings)


class Prompts:
    """Builds one model's prompts. A server's token counts are calibrated once per task."""

    def __init__(
        self, llm: LLM, passages: Sequence[str], *, generated: bool, may_ask: bool
    ) -> None:
        self.notes = list[str]()
        self._llm, self._passages = llm, passages
        self._generated, self._may_ask = generated, may_ask
        self._haystacks: dict[Task, Haystack] = {}

    def build(self, item: Item, prompt: Prompt) -> Prompt:
        spec = PromptSpec.of(item)
        if spec.task not in self._haystacks:
            self._haystacks[spec.task] = self._haystack_for(spec)
        haystack = self._haystacks[spec.task]
        least = int(haystack.counter.sure_share * spec.length)
        return replace(prompt, text=haystack.prompt(spec), least_input_tokens=least)

    def _haystack_for(self, spec: PromptSpec) -> Haystack:
        passages = self._chat if spec.task == "coreference" else self._passages
        if tokenizer := self._llm.backend.tokenizer():
            alike = (known for known in self._haystacks.values() if known.passages is passages)
            counter = token_counters.ExactCounter(self._llm, tokenizer)
            return next(alike, None) or Haystack(passages, counter)
        frame = typical(spec).frame
        by_rate = token_counters.calibrated(self._llm, frame, passages, may_ask=self._may_ask)
        if by_rate == token_counters.RateCounter():
            self.notes[:] = [_GUESSED]
        return Haystack(passages, by_rate)

    @cached_property
    def _chat(self) -> list[str]:
        turns = math.ceil(len(self._passages) / 3)
        return chat_of(None if self._generated else self._passages, turns)


def _identity(evaluation: Evaluation[NeedleSettings]) -> Mapping[str, Any]:
    has_source, settings = evaluation.request.source is not None, evaluation.settings
    if settings.modality != "text":
        code = code_digest(f"{__package__}.media")
        size = [max(settings.lengths), clips_needed(settings)]
        return {"media": name_of(evaluation), "size": size, "code": code}
    return {
        "text": name_of(evaluation),
        "longest": has_source and max(evaluation.settings.lengths),  # for a warning
        "code": code_digest(__name__, prose.__name__, sources.__name__, "rungwise.core.tables"),
    }


def _build(step: Step[NeedleSettings]) -> None:
    import pyarrow as pa

    if step.settings.modality != "text":
        media = media_of(step.evaluation, None)
        media.write(step.out)
        step.out.record_check(USABLE.name, media.findings)
        return
    if source := step.evaluation.request.source:
        text = sources.read_text(Path(source), step.settings)
        passages, findings = text.passages, text.findings
    else:
        passages, findings = passages_of(step.evaluation, None), []
    step.out.write_table(FILLER_FILE, pa.table({"passage": pa.array(passages, pa.string())}))
    step.out.record_check(USABLE.name, findings)
    step.out.metadata |= {
        "passages": len(passages),
        "characters": sum(map(len, passages)),
        "preview": [{"passage": passage.strip()} for passage in passages[:5]],
    }


FILLER = Stage(
    name="filler",
    description="One row is one sentence, frame or audio clip of the haystack.",
    build=_build,
    identity=_identity,
    checks=(USABLE,),
)
