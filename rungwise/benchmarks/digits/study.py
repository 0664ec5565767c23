"""The training study: one seed gives every tokenizer the same initial weights and the same sums."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rungwise.benchmarks.digits.problems import Sum
from rungwise.benchmarks.digits.prompting import sum_of
from rungwise.benchmarks.digits.settings import DigitsSettings, TinySettings, Tokenizer
from rungwise.benchmarks.digits.tiny import Adder, Batch, Vocabulary
from rungwise.core.findings import Finding
from rungwise.core.stage import Step
from rungwise.core.store.fingerprint import fingerprint
from rungwise.language import Item, Response
from rungwise.language.stages import items
from rungwise.language.stages.items import ItemPrompts
from rungwise.language.stages.responses import ResponseRow
from rungwise.training import loop
from rungwise.training.runs import folder_of, runs_of, train_each_seed

_ANSWERS_PER_BATCH = 1024


@dataclass(frozen=True)
class TrainingSums:
    """Generates training sums, with uniform lengths and digits. Held-out sums are dropped."""

    study: TinySettings
    held_out: frozenset[Sum]

    def draw(self, rng: np.random.Generator) -> list[Sum]:
        lengths = rng.integers(1, self.study.digits[1], (self.study.batch, 2), endpoint=True)
        return self.admitted(rng.integers(10 ** (lengths - 1), 10**lengths).tolist())

    def admitted(self, drawn: Iterable[Sequence[int]]) -> list[Sum]:
        return [Sum(a, b) for a, b in drawn if self.held_out.isdisjoint([(a, b), (b, a)])]

    def batch(self, vocabulary: Vocabulary, rng: np.random.Generator) -> Batch:
        return vocabulary.batch(self.draw(rng))


def job_for(
    tokenizer: Tokenizer, sums: TrainingSums, seed: int, checkpoint: Path | None
) -> loop.Job[Adder]:
    return loop.Job(
        partial(Adder, tokenizer, sums.study),
        partial(sums.batch, Vocabulary(tokenizer, sums.study.group_digits)),
        sums.study.training,
        checkpoint,
        seed,
        label=f"training {tokenizer}, seed {seed}",
    )


def train(
    step: Step[DigitsSettings], tokenizer: Tokenizer, identity: dict[str, Any]
) -> list[Finding]:
    """Trains each seed. Returns the tested sums that could have been trained on."""
    tested = frozenset(sum_of(item.id) for item in items.read(step.inputs["items"]))
    sums = TrainingSums(step.settings.study, held_out=tested)
    identity = {**identity, "held_out": fingerprint(tested)}
    train_each_seed(step, identity, step.settings.seeds, partial(job_for, tokenizer, sums))
    return list(leaks(sums, tested))


def leaks(sums: TrainingSums, tested: frozenset[Sum]) -> Iterator[Finding]:
    """Checks that the training filter rejects each tested sum, in both orders."""
    for first, second in sums.admitted([*tested, *(problem[::-1] for problem in tested)]):
        yield Finding("error", "leak", f"{first}+{second}", "it is tested, and may be trained on.")


def answers(
    step: Step[DigitsSettings], tokenizer: Tokenizer, asked: ItemPrompts[Item]
) -> Iterator[ResponseRow]:
    step.resources.compute.limit_threads()
    ids = [item.id for item, _ in asked]
    for seed, run in runs_of(step.inputs["transformers"]).items():
        adder = Adder(tokenizer, step.settings.study)
        adder.load(folder_of(step.evaluation.store, run))
        for start in range(0, len(ids), _ANSWERS_PER_BATCH):
            some = ids[start : start + _ANSWERS_PER_BATCH]
            for id_, text in zip(some, adder.answer(list(map(sum_of, some))), strict=True):
                yield ResponseRow(id_, None, 0, run, Response(text=text), seed)
