"""The default stage `items`, and the selection of the items that are asked."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from rungwise.core.errors import RungwiseError
from rungwise.core.findings import Finding, some_of
from rungwise.core.sampling import spread_over_rungs
from rungwise.core.stage import Check, Evaluation, S, Stage, Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.digests import by_content
from rungwise.core.store.fingerprint import fingerprint
from rungwise.language.items import Item, ItemT, Prompt

if TYPE_CHECKING:
    from rungwise.language.benchmark import LanguageBenchmark

ITEMS_FILE = "items.json"
VALID = Check("items_are_valid", "There are items, and each has some text and an id of its own.")

ItemPrompts = list[tuple[ItemT, Sequence[Prompt]]]


def stage(benchmark: "LanguageBenchmark[S, Any]") -> Stage[S]:
    def identity(evaluation: Evaluation[S]) -> Mapping[str, Any]:
        # Hash the items themselves, since `items` may read files that nothing else covers.
        return {"items": fingerprint(_rows(list(benchmark.items(evaluation))))}

    def build(step: Step[S]) -> None:
        items = list(benchmark.items(step.evaluation))
        rows = _rows(items)
        step.out.write_json(ITEMS_FILE, rows)
        step.out.record_check(VALID.name, _findings(benchmark.name, items))
        step.out.metadata |= {
            "items": len(items),
            "preview": [{k: row[k] for k in ("id", "rung", "text", "answer")} for row in rows[:5]],
        }

    return Stage(
        name="items",
        description="One row is one question, with its rung and its answer.",
        build=build,
        identity=identity,
        checks=(VALID,),
    )


def read(artifact: Artifact) -> list[Item]:
    return [Item(**row) for row in artifact.read_json(ITEMS_FILE)]


def benchmark_identity(
    benchmark: "LanguageBenchmark[S, Any]", evaluation: Evaluation[S]
) -> dict[str, Any]:
    return {
        "code": benchmark.source_digest,
        "settings": by_content(evaluation.store, evaluation.settings),
    }


def with_prompts(
    benchmark: "LanguageBenchmark[S, ItemT]", items: Sequence[ItemT], settings: S
) -> ItemPrompts[ItemT]:
    """The items that can be asked under `settings`, each with its prompts."""
    asked = [(item, prompts) for item in items if (prompts := benchmark.prompts(item, settings))]
    for item, prompts in asked:
        if len({prompt.condition for prompt in prompts}) < len(prompts):
            raise RungwiseError(
                f"{benchmark.name}: item {item.id} has two prompts under one condition. "
                "Give each its own."
            )
    return asked


def limited(asked: ItemPrompts[ItemT], limit: int | None) -> ItemPrompts[ItemT]:
    return spread_over_rungs(
        asked, limit, key=lambda pair: str(pair[0].id), rung=lambda pair: pair[0].rung
    )


def _rows(items: Sequence[Item]) -> list[dict[str, Any]]:
    # Numbers are the natural thing to give for an id or an answer.
    return [asdict(item) | {"id": str(item.id), "answer": str(item.answer)} for item in items]


def _findings(benchmark: str, items: Sequence[Item]) -> Iterator[Finding]:
    if not items:
        yield Finding("error", "no-items", benchmark, "`items` gave none.")
    repeated = [id_ for id_, count in Counter(str(item.id) for item in items).items() if count > 1]
    empty = [str(item.id) for item in items if not item.text.strip()]
    subclassed = [str(item.id) for item in items if type(item) is not Item]
    for code, ids, message in [
        ("item-subclass", subclassed, "Give a plain `Item`, with further fields in its `data`."),
        ("duplicate-key", repeated, "Two items have this id. Give each its own."),
        ("empty-item", empty, "The text is empty."),
    ]:
        if ids:
            yield Finding("error", code, f"{benchmark}, item {some_of(ids)}", message)
