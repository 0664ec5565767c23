"""The stage `responses`: what a model, a reference or a file says to each prompt."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rungwise.core.artifact import Artifact, Draft
from rungwise.core.benchmark import Preview
from rungwise.core.fingerprint import seed_from
from rungwise.core.stage import Evaluation, S, Stage, Step
from rungwise.core.trials import storable
from rungwise.language.exchange import Response
from rungwise.language.items import ItemT
from rungwise.language.models import KINDS, LanguageModels
from rungwise.language.recorded import RecordedResponses
from rungwise.language.respondent import Respondent
from rungwise.language.stages.items import Asked, limited, own_identity, with_prompts

if TYPE_CHECKING:
    from rungwise.language.benchmark import LanguageBenchmark

RESPONSES_FILE = "responses.parquet"
NOTES_FILE = "notes.json"
_PREVIEW_CHARS = 200


class Row(NamedTuple):
    item: str
    condition: str | None
    sample: int
    record: str
    response: Response


def stage(benchmark: "LanguageBenchmark[S, Any]", needs: Sequence[str]) -> Stage[S]:
    def identity(evaluation: Evaluation[S]) -> Mapping[str, Any]:
        if respondent := respondent_of(evaluation):
            model = {**respondent.identity, "settings": respondent.settings.hashed()}
        else:
            model = {"model": evaluation.model.kind, "revision": evaluation.model_identity.revision}
        return {
            **own_identity(benchmark, evaluation),
            "model": model,
            "limit": evaluation.request.limit,
            "epoch": evaluation.request.epoch,
        }

    def build(step: Step[S]) -> None:
        evaluation, notes = step.evaluation, list[str]()
        items = benchmark.read_items(step.inputs[needs[0]], step.settings)
        everything = with_prompts(benchmark, items, step.settings)
        asked = limited(everything, evaluation.request.limit)
        if respondent := respondent_of(evaluation):
            step.journal(respondent.identity)
            rows = _from_model(respondent, asked)
            repeated = (p for _, prompts in asked for p in prompts if p.samples > 1)
            if any(respondent.settings.over(p.sampling).temperature == 0 for p in repeated):
                notes.append("Samples were drawn at temperature 0, so they are near copies.")
            step.out.metadata |= {"asked": respondent.asked, "reused": respondent.reused}
        elif evaluation.model.is_reference:
            rows = list(_from_reference(benchmark, evaluation, asked, everything))
        else:
            recorded = RecordedResponses(Path(evaluation.model.name), items, everything)
            rows, notes = list(_from_file(recorded, asked)), recorded.notes
        step.out.write_json(NOTES_FILE, notes)
        _write(step.out, rows)
        for cause, count in _error_causes(rows).most_common(1):
            step.resources.progress.note(f"{evaluation.model.label}: {count:,} × {cause}")

    return Stage(
        name="responses",
        description="One row is one response to one prompt, with its status and token counts.",
        build=build,
        identity=identity,
        needs=needs,
    )


def respondent_of(evaluation: Evaluation[Any]) -> Respondent | None:
    """None for a reference or a file of responses."""
    if evaluation.model.kind not in KINDS:
        return None
    return evaluation.resources.get(LanguageModels).respondent(evaluation)


def preview(benchmark: "LanguageBenchmark[S, Any]", evaluation: Evaluation[S]) -> Preview:
    everything = with_prompts(benchmark, list(benchmark.items(evaluation)), evaluation.settings)
    prompts = [p for _, prompts in limited(everything, evaluation.request.limit) for p in prompts]
    if not prompts or not (respondent := respondent_of(evaluation)):
        return Preview("No model is called", prompts[0].text if prompts else None, 0.0)
    queries = [query for prompt in prompts for query in respondent.queries(prompt)]
    missing = respondent.missing(queries)
    summary = f"{len(missing):,} of {len(queries):,} responses are missing"
    example = respondent.backend.show((missing or queries)[0])
    if not missing or not respondent.backend.may_be_billed:
        return Preview(summary, example, 0.0)
    fullest = [
        Response(input_tokens=query.estimated_input_tokens, output_tokens=query.sampling.max_tokens)
        for query in missing
    ]
    if respondent.backend.cost_usd(fullest[0]) is None:
        return Preview(summary, example)
    most_usd = sum(respondent.backend.cost_usd(response) or 0 for response in fullest)
    return Preview(f"{summary}; the cost is for every one reaching its cap", example, most_usd)


def read(artifact: Artifact) -> Iterator[Row]:
    for cells in artifact.read_table(RESPONSES_FILE).to_pylist():
        item, condition, sample, record = (cells.pop(name) for name in Row._fields[:-1])
        yield Row(item, condition, sample, record, Response(**cells))


def _from_model(respondent: Respondent, asked: Asked[ItemT]) -> list[Row]:
    places = [
        (item.id, prompt.condition, sample, query)
        for item, prompts in asked
        for prompt in prompts
        for sample, query in enumerate(respondent.queries(prompt))
    ]
    answers = respondent.answer([query for *_, query in places])
    return [
        Row(item, condition, sample, query.key, response)
        for (item, condition, sample, query), response in zip(places, answers, strict=True)
    ]


def _from_reference(
    benchmark: "LanguageBenchmark[S, ItemT]",
    evaluation: Evaluation[S],
    asked: Asked[ItemT],
    everything: Asked[ItemT],
) -> Iterator[Row]:
    items = [item for item, _ in everything]
    for item, prompts in asked:
        for prompt in prompts:
            for sample in range(prompt.samples):
                if evaluation.model.spec == "expert":
                    text = benchmark.expert_reply(item, prompt)
                else:
                    seed = seed_from(item.id, prompt.condition, sample, evaluation.request.epoch)
                    text = benchmark.random_reply(item, prompt, items, random.Random(seed))
                yield Row(item.id, prompt.condition, sample, "", Response(text=text))


def _from_file(recorded: RecordedResponses, asked: Asked[ItemT]) -> Iterator[Row]:
    for item, prompts in asked:
        for prompt in prompts:
            for sample, (place, response) in enumerate(recorded.to(item, prompt)):
                yield Row(item.id, prompt.condition, sample, place, response)


def _error_causes(rows: Sequence[Row]) -> Counter[str]:
    return Counter(row.response.text for row in rows if row.response.status == "error")


def _write(out: Draft, rows: Sequence[Row]) -> None:
    import pyarrow as pa

    columns = {name: [getattr(row, name) for row in rows] for name in Row._fields[:-1]}
    for field in fields(Response):
        cells = (getattr(row.response, field.name) for row in rows)
        columns[field.name] = [storable(cell) if isinstance(cell, str) else cell for cell in cells]
    out.write_table(RESPONSES_FILE, pa.table(columns))
    statuses = Counter(columns["status"])
    out.partial |= statuses["error"] > 0
    if times := list(filter(None, columns["made_at"])):
        out.metadata["oldest_response"] = f"{datetime.fromtimestamp(min(times), UTC):%Y-%m-%d}"
    out.metadata |= {
        "responses": len(rows),
        **statuses,
        **{
            name: total
            for name in ("input_tokens", "output_tokens")
            if (total := sum(filter(None, columns[name])))
        },
        "preview": [
            {"item": row.item, "status": row.response.status, "text": text[:_PREVIEW_CHARS]}
            for row, text in zip(rows[:5], columns["text"], strict=False)
        ],
    }
