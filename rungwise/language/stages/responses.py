"""The stage `responses`: what a model, a reference or a file says to each prompt."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args, get_origin, get_type_hints

from rungwise.core.benchmark import Preview
from rungwise.core.errors import ModelUnavailableError
from rungwise.core.stage import Evaluation, S, Stage, Step
from rungwise.core.store.artifact import ROWS_PER_BATCH, Artifact, Draft
from rungwise.core.store.fingerprint import code_digest, fingerprint, seed_from
from rungwise.core.trials import storable
from rungwise.language.corrections import corrected_items, gold_corrections
from rungwise.language.items import ItemT
from rungwise.language.models import llm_of
from rungwise.language.recorded import RecordedResponses
from rungwise.language.stages.items import ItemPrompts, benchmark_identity, limited, with_prompts
from rungwise.language.stages.prompting import answered, preview_of
from rungwise.language.types import Response, UnsupportedMediaError

if TYPE_CHECKING:
    import pyarrow as pa

    from rungwise.language.benchmark import LanguageBenchmark

RESPONSES_FILE = "responses.parquet"
NOTES_FILE = "notes.json"
_PREVIEW_ROWS, _PREVIEW_CHARS = 5, 200
_CHARS_PER_BATCH = 2**22
_PLACE = ("item", "condition", "sample", "record")


class ResponseRow(NamedTuple):
    """One stored response, with the item, condition and sample that it answers."""

    item: str
    condition: str | None
    sample: int
    record: str
    response: Response
    train_seed: int | None = None


def stage(benchmark: "LanguageBenchmark[S, Any]", needs: Sequence[str]) -> Stage[S]:
    def identity(evaluation: Evaluation[S]) -> Mapping[str, Any]:
        if llm := llm_of(evaluation):
            model = llm.stage_identity
        else:
            model = {"model": evaluation.model.kind, "revision": evaluation.model_identity.revision}
            if evaluation.model.spec == "expert" and (golds := gold_corrections(evaluation)):
                model = {**model, "golds": fingerprint(golds)}
            model |= {k: v for k, v in evaluation.model.settings.items() if k == "encoding"}
        return {
            **benchmark_identity(benchmark, evaluation),
            "model": model,
            "limit": evaluation.request.limit,
            "draw": code_digest("rungwise.core.sampling"),
            "epoch": evaluation.request.epoch,
        }

    def build(step: Step[S]) -> None:
        evaluation, notes = step.evaluation, list[str]()
        items = benchmark.read_items(step.inputs[needs[0]], step.settings)
        everything = with_prompts(benchmark, items, step.settings)
        asked = limited(everything, evaluation.request.limit)
        rows: Iterable[ResponseRow]
        if llm := llm_of(evaluation):
            step.journal(llm.identity)
            builder = benchmark.prompt_builder(evaluation, step.inputs)
            rows = starmap(ResponseRow, answered(llm, builder, asked))
        elif evaluation.model.is_reference:
            rows = _from_reference(benchmark, evaluation, asked, everything)
        elif (trained := benchmark.trained_responses(step, asked)) is not None:
            rows = trained
        else:
            file, encoding = Path(evaluation.model.name), evaluation.model.settings.get("encoding")
            recorded = RecordedResponses(file, items, everything, encoding)
            rows, notes = _from_file(recorded, asked), recorded.notes
        with _with_advice(benchmark):
            error_causes = _write(step.out, rows)
        if llm:
            llm.record(step.out)
            cut = None if llm.stop_counts.unranked() else llm.stop_counts.note()
            notes += filter(None, [*builder.notes, cut])
        step.out.write_json(NOTES_FILE, notes)
        for cause, count in error_causes.most_common(1):
            step.resources.progress.note(f"{evaluation.model.label}: {count:,} × {cause}")

    return Stage(
        name="responses",
        description="One row is one response to one prompt, with its status and token counts.",
        build=build,
        identity=identity,
        needs=needs,
        pool="gpu",
    )


def preview(benchmark: "LanguageBenchmark[S, Any]", evaluation: Evaluation[S]) -> Preview:
    evaluation = replace(evaluation, dry_run=True)
    everything = with_prompts(benchmark, list(benchmark.items(evaluation)), evaluation.settings)
    asked = limited(everything, evaluation.request.limit)
    if not asked or not (llm := llm_of(evaluation)):
        return Preview("No model is called", asked[0][1][0].text if asked else None, 0.0)
    with _with_advice(benchmark):
        return preview_of(llm, benchmark.prompt_builder(evaluation, None), asked)


def read(artifact: Artifact) -> Iterator[ResponseRow]:
    """The rows in order. Only one batch is in memory at a time."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(artifact.path(RESPONSES_FILE)) as file:
        for group in range(file.num_row_groups):
            for cells in file.read_row_group(group, use_threads=False).to_pylist():
                item, condition, sample, record = (cells.pop(name) for name in _PLACE)
                train_seed = cells.pop("train_seed", None)
                yield ResponseRow(item, condition, sample, record, Response(**cells), train_seed)


@contextmanager
def _with_advice(benchmark: "LanguageBenchmark[Any, Any]") -> Iterator[None]:
    try:
        yield
    except UnsupportedMediaError as error:
        if error.kind == "image" and benchmark.advice_without_images:
            raise ModelUnavailableError(f"{error} {benchmark.advice_without_images}") from None
        raise


def _from_reference(
    benchmark: "LanguageBenchmark[S, ItemT]",
    evaluation: Evaluation[S],
    asked: ItemPrompts[ItemT],
    everything: ItemPrompts[ItemT],
) -> Iterator[ResponseRow]:
    items = [item for item, _ in everything]
    corrected = {
        id_: new for id_, (new, _) in corrected_items(benchmark, evaluation, items).items()
    }
    for item, prompts in asked:
        for prompt in prompts:
            for sample in range(prompt.samples):
                if evaluation.model.spec == "expert":
                    text = benchmark.expert_reply(corrected.get(item.id, item), prompt)
                else:
                    seed = seed_from(item.id, prompt.condition, sample, evaluation.request.epoch)
                    text = benchmark.random_reply(item, prompt, items, random.Random(seed))
                yield ResponseRow(item.id, prompt.condition, sample, "", Response(text=text))


def _from_file(recorded: RecordedResponses, asked: ItemPrompts[ItemT]) -> Iterator[ResponseRow]:
    for item, prompts in asked:
        for prompt in prompts:
            for sample, (place, response) in enumerate(recorded.to(item, prompt)):
                yield ResponseRow(item.id, prompt.condition, sample, place, response)


def _write(out: Draft, rows: Iterable[ResponseRow]) -> Counter[str]:
    """Keeps only a few rows in memory. Returns how often each error occurred."""
    import pyarrow as pa

    schema, preview, times = _schema(), list[dict[str, Any]](), set[float]()
    totals, error_causes = Counter[str](responses=0), Counter[str]()

    def counted(row: ResponseRow) -> dict[str, Any]:
        response, cells = row.response, _cells(row)
        totals["responses"] += 1
        totals[response.status] += 1
        totals["input_tokens"] += response.input_tokens or 0
        totals["output_tokens"] += response.output_tokens or 0
        if response.status == "error":
            error_causes[response.text] += 1
        if response.made_at:
            times.add(response.made_at)
        if len(preview) < _PREVIEW_ROWS:
            text = cells["text"][:_PREVIEW_CHARS]
            preview.append({"item": cells["item"], "status": response.status, "text": text})
        return cells

    tables = (pa.Table.from_pylist(list(map(counted, batch)), schema) for batch in _batches(rows))
    out.write_tables(RESPONSES_FILE, tables, schema)
    out.partial |= totals["error"] > 0
    if times:
        out.metadata["oldest_response"] = f"{datetime.fromtimestamp(min(times), UTC):%Y-%m-%d}"
    out.metadata |= {"responses": 0, **+totals, "preview": preview}
    return error_causes


def _batches(rows: Iterable[ResponseRow]) -> Iterator[list[ResponseRow]]:
    batch, chars = list[ResponseRow](), 0
    for row in rows:
        batch.append(row)
        chars += len(row.response.text) + len(row.response.reasoning)
        if len(batch) == ROWS_PER_BATCH or chars > _CHARS_PER_BATCH:
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch


def _cells(row: ResponseRow) -> dict[str, Any]:
    cells = {**row._asdict(), **vars(row.response)}
    return {name: storable(cell) if isinstance(cell, str) else cell for name, cell in cells.items()}


def _schema() -> "pa.Schema":
    """A column for each field of a row and of its response. Other types are stored as text."""
    import pyarrow as pa

    def column(hint: Any) -> pa.DataType:
        kind = next(iter(get_args(hint)), hint)
        cell = {int: pa.int64(), float: pa.float64(), bool: pa.bool_()}.get(kind, pa.string())
        return pa.list_(cell) if get_origin(hint) is Sequence else cell

    hints = get_type_hints(ResponseRow) | get_type_hints(Response)
    return pa.schema({name: column(hint) for name, hint in hints.items() if hint is not Response})
