"""The stage `trials`: stored responses, scored. It never calls a model."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any, Generic, Literal, SupportsFloat

from rungwise.core.comparison import PROBLEM_LABEL
from rungwise.core.corrections import as_detail, in_protocol
from rungwise.core.errors import RungwiseError
from rungwise.core.scoring import trials_stage
from rungwise.core.stage import Evaluation, S, Stage, Step
from rungwise.core.store.fingerprint import fingerprint
from rungwise.core.trials import Detail, Scope, Stratum, Trial
from rungwise.language.corrections import corrected_items
from rungwise.language.items import Attempt, Item, ItemT, Outcome, Prompt
from rungwise.language.llm import transcribed_prompts, unranked_reason
from rungwise.language.media import Media
from rungwise.language.models import llm_of, settings_of
from rungwise.language.stages import responses
from rungwise.language.stages.items import ItemPrompts, benchmark_identity, limited, with_prompts
from rungwise.language.stages.prompting import both_ends
from rungwise.language.types import Message, Response, notes_on, usage_of

if TYPE_CHECKING:
    from rungwise.language.benchmark import LanguageBenchmark

_ROLE_LABELS = {"system": "System prompt", "user": "Earlier prompt", "assistant": "Earlier reply"}


def stage(
    benchmark: "LanguageBenchmark[S, Any]", items_stage: str, judging_stages: Sequence[str]
) -> Stage[S]:
    def identity(evaluation: Evaluation[S]) -> Mapping[str, Any]:
        settings = settings_of(evaluation.model)
        return {
            **benchmark_identity(benchmark, evaluation),
            **benchmark.scoring_identity(evaluation),
            "model_settings": settings.hashed(),
            "prices": [settings.input_usd_per_mtok, settings.output_usd_per_mtok],
            "limit": evaluation.request.limit,
        }

    def score(step: Step[S]) -> tuple[Iterator[Trial], Scope]:
        scoring = _Scoring(benchmark, step, items_stage)
        return scoring.trials(), scoring.scope()

    return trials_stage(score, identity=identity, needs=(items_stage, "responses", *judging_stages))


class _Scoring(Generic[S, ItemT]):
    def __init__(
        self, benchmark: "LanguageBenchmark[S, ItemT]", step: Step[S], items_stage: str
    ) -> None:
        self.benchmark, self.step = benchmark, step
        self.items = benchmark.read_items(step.inputs[items_stage], step.settings)
        self.everything = with_prompts(benchmark, self.items, step.settings)
        self.asked = limited(self.everything, step.evaluation.request.limit)
        self.corrected = corrected_items(benchmark, step.evaluation, self.items)
        self.llm = llm_of(step.evaluation)
        self.scorer = benchmark.scorer(step.evaluation, step.inputs)
        self.transcribed = transcribed_prompts(step.inputs["responses"])
        self.rung_order = _rung_order(self.items)
        metrics = benchmark.metrics_for(step.settings)
        self.first_metric = metrics[0].key
        self.floors = {
            metric.key: metric.bounds[0]
            for metric in metrics
            if metric.higher_is_better and metric.bounds[0] is not None and not metric.per
        }

    def trials(self) -> Iterator[Trial]:
        """A prompt's samples are together in the file, so only those are in memory at a time."""
        asked = {(item.id, p.condition): (item, p) for item, prompts in self.asked for p in prompts}
        rows = responses.read(self.step.inputs["responses"])
        scored = set[str]()
        with self.step.resources.progress.task("Scoring", len(self.asked)) as advance:
            for _, samples in groupby(rows, lambda row: (row.item, row.condition, row.train_seed)):
                first, *others = samples
                if pair := asked.get((first.item, first.condition)):
                    yield from self._of_prompt(*pair, [first, *others])
                    advance(first.item not in scored)
                    scored.add(first.item)

    def scope(self) -> Scope:
        evaluation = self.step.evaluation
        items = map(self._as_corrected, self.items)
        content = [(item.id, item.text, item.answer, _rung(item), item.data) for item in items]
        notes = self.step.inputs["responses"].read_json(responses.NOTES_FILE)
        protocol = [
            self.benchmark.protocol(evaluation),
            self.scorer.protocol,
            *self._sampling_sentences(),
        ]
        protocol.append(in_protocol([correction for _, correction in self.corrected.values()]))
        return Scope(
            data_digest=fingerprint(sorted(content, key=lambda row: row[0])),
            protocol=" ".join(filter(None, protocol)),
            population=_population(self.everything) if self.asked != self.everything else [],
            stand_in=self.benchmark.stand_in(evaluation),
            notes=[*notes, *notes_on(self._versions()), *self.scorer.notes],
            unranked=self.scorer.unranked or unranked_reason(self.step.inputs["responses"]),
        )

    def _as_corrected(self, item: ItemT) -> ItemT:
        return self.corrected[item.id][0] if item.id in self.corrected else item

    def _versions(self) -> list[Response]:
        """The responses with only what `notes_on` reads, and none of their long texts."""
        columns = ["served_by", "refused_settings"]
        table = self.step.inputs["responses"].read_table(responses.RESPONSES_FILE, columns)
        distinct = {str(cells): cells for cells in table.to_pylist()}
        return [Response(**cells) for cells in distinct.values()]

    def _of_prompt(
        self, item: ItemT, prompt: Prompt, rows: Sequence[responses.ResponseRow]
    ) -> Iterator[Trial]:
        item = self._as_corrected(item)
        answered = [row for row in rows if row.response.status != "error"]
        attempts = [Attempt(item, prompt, row.sample, row.response) for row in answered]
        scores = self.scorer.score_samples(attempts) if attempts else []
        outcomes = {
            row.sample: self._as_outcome(score, item)
            for row, score in zip(answered, scores, strict=True)
        }
        shown = list(self._prompt_details(item, prompt))
        if transcribed := self.transcribed.get(rows[0].record.partition("-")[0]):
            shown.append(Detail(label="With the transcript", text=both_ends(transcribed)))
        for row in rows:
            outcome = outcomes.get(row.sample, Outcome({}))
            floors = self.floors if row.response.status != "ok" else {}
            yield Trial(
                item=item.id,
                status="error" if outcome.error else row.response.status,
                metrics={k: float(floors.get(k, value)) for k, value in outcome.metrics.items()},
                rung=_rung(item),
                rung_order=self.rung_order.get(_rung(item)),
                cluster=item.cluster,
                condition=prompt.condition,
                split=item.split,
                factors={k: str(v) for k, v in {**item.factors, **prompt.factors}.items()},
                protocol=prompt.protocol,
                sample=row.sample,
                train_seed=row.train_seed,
                answer=outcome.answer,
                usage=usage_of(row.response, self.llm.backend if self.llm else None),
                record=row.record,
                details=[
                    *shown,
                    *self._response_details(row.response),
                    *(outcome.details or [self._detail("Right answer", item.answer)]),
                    *([as_detail(self.corrected[item.id][1])] if item.id in self.corrected else []),
                    *([Detail(label="Cause", text=outcome.error)] if outcome.error else []),
                ],
            )

    def _as_outcome(self, score: object, item: Item) -> Outcome:
        if isinstance(score, Outcome):
            return score
        if not isinstance(score, SupportsFloat):
            raise RungwiseError(
                f"{self.benchmark.name}: `score` gave {score!r:.60} for item {item.id}. "
                "It must give True, False, a number or an Outcome."
            )
        return Outcome({self.first_metric: float(score)})

    def _prompt_details(self, item: Item, prompt: Prompt) -> Iterator[Detail]:
        plain = [*prompt.history, Message("user", prompt.text, prompt.media)]
        *earlier, last = self.llm.messages(prompt) if self.llm else plain
        yield self._detail(PROBLEM_LABEL, both_ends(item.text))
        yield from self._images(last)
        for message in earlier:
            yield self._detail(_ROLE_LABELS[message.role], both_ends(message.content))
            yield from self._images(message)
        if last.content != item.text:
            yield self._detail("Prompt", both_ends(last.content))

    def _images(self, message: Message) -> Iterator[Detail]:
        for marker, media in message.media_by_marker.items():
            if media.kind == "image":
                label = marker.strip("<>").capitalize()
                yield Detail(label=label, text=self._stored(media), kind="image")

    def _stored(self, image: Media) -> str:
        """The image's file name. It is stored here unless an earlier stage has a copy."""
        name = image.file_name
        is_stored = any(name in artifact for artifact in self.step.inputs.values())
        if not is_stored and not (path := self.step.out.path(name)).exists():
            path.write_bytes(image.read())
        return name

    def _response_details(self, response: Response) -> Iterator[Detail]:
        if response.reasoning:
            yield self._detail("Reasoning", response.reasoning)
        if response.status in ("error", "too_long"):
            yield Detail(label="Cause", text=response.text)
        else:
            yield self._detail("Response", response.text)

    def _detail(self, label: str, text: str) -> Detail:
        kind: Literal["math", "text"] = "math" if self.benchmark.shows_math else "text"
        return Detail(label=label, text=text, kind=kind)

    def _sampling_sentences(self) -> Iterator[str]:
        if self.step.evaluation.model.kind == "responses":
            yield "The responses were made elsewhere, with prompts and sampling that are not known."
        if self.llm and self.asked:
            settings = self.llm.settings
            wanted = {str(p.sampling): p.sampling for _, prompts in self.asked for p in prompts}
            ways = dict.fromkeys(str(self.llm.sampling(s)) for s in wanted.values())
            yield f"Responses were requested with {'; or '.join(ways)}."
            if overrides := settings.hashed():
                yield f"The model had its own {', '.join(overrides)}."


def _rung(item: Item) -> str | None:
    return None if item.rung is None else str(item.rung)


def _rung_order(items: Sequence[Item]) -> dict[str | None, int]:
    given = {str(item.rung): item.rung_order for item in items if item.rung is not None}
    try:
        rungs = sorted(given, key=float)
    except ValueError:
        rungs = list(given)
    return {
        rung: index if (order := given[rung]) is None else order for index, rung in enumerate(rungs)
    }


def _population(everything: ItemPrompts[ItemT]) -> list[Stratum]:
    counts = Counter(
        (_rung(item), item.split, prompt.condition)
        for item, prompts in everything
        for prompt in prompts
    )
    return [
        Stratum(rung=rung, split=split, condition=condition, items=count)
        for (rung, split, condition), count in counts.items()
    ]
