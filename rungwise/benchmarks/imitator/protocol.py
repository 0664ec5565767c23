"""Which tasks a model trains on, and which attempts it makes in each regime."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rungwise.benchmarks.imitator import world
from rungwise.benchmarks.imitator.declarations import HELD_OUT_SUBSTITUTE, REPLAY, Regime
from rungwise.benchmarks.imitator.settings import ImitatorSettings
from rungwise.benchmarks.imitator.world import CORPORA, Cell
from rungwise.core.model import Model
from rungwise.core.sampling import spread_over_rungs
from rungwise.core.stage import Evaluation
from rungwise.core.store.fingerprint import seed_from
from rungwise.core.trials import WRONG_PROMPT
from rungwise.policies.imitators import ALL_VARIANTS, Variant

if TYPE_CHECKING:
    from rungwise.core.results import Result


def variant_of(model: Model) -> Variant | None:
    """The variant that the model's name selects, or None if it is not trained here."""
    is_named = model.spec == model.kind or model.name in map(str, CORPORA)
    return ALL_VARIANTS.get(model.kind) if is_named else None


def is_scripted(model: Model) -> bool:
    return model.is_reference or model.spec == REPLAY


def is_official(result: "Result") -> bool:
    return result.settings.get("scene") == "official"


def chosen(evaluation: Evaluation[ImitatorSettings], names: Iterable[str]) -> list[str]:
    wanted = evaluation.settings.tasks
    return [name for name in names if wanted is None or name in wanted]


def splits_of(evaluation: Evaluation[ImitatorSettings]) -> dict[str, list[str]]:
    return {"seen": chosen(evaluation, world.SEEN), "unseen": chosen(evaluation, world.UNSEEN)}


def corpus_of(evaluation: Evaluation[ImitatorSettings]) -> list[str]:
    """The training tasks. `act:30` has 30, and a model that is not trained here has none."""
    if variant_of(evaluation.model) is None:
        return []
    return chosen(evaluation, world.corpus(int(evaluation.model.name or CORPORA[0])))


def regimes_of(evaluation: Evaluation[ImitatorSettings]) -> list[Regime]:
    possible = (
        "seen",
        "zero-shot",
        *(("scratch", "fine-tuned") if variant_of(evaluation.model) else ()),
    )
    tasks = {
        each: world.SEEN if each == "seen" else world.UNSEEN for each in evaluation.settings.regimes
    }
    return [each for each, names in tasks.items() if each in possible and chosen(evaluation, names)]


@dataclass(frozen=True)
class Attempt:
    cell: Cell
    sample: int
    condition: str | None

    @property
    def seed(self) -> int:
        """The same for every model, level and condition. Demonstrations have odd seeds."""
        return 2 * seed_from("rollout", self.cell.task, self.sample)

    @property
    def shown(self) -> str:
        """The task of the video or caption. The wrong one is the other task on the same table."""
        return self.cell.rival(self.seed) if self.condition == WRONG_PROMPT else self.cell.task


def attempts_of(
    evaluation: Evaluation[ImitatorSettings], regime: Regime
) -> Iterator[list[Attempt]]:
    """The regime's attempts, grouped by task, level and condition."""
    settings, variant, is_seen = evaluation.settings, variant_of(evaluation.model), regime == "seen"
    names = chosen(evaluation, world.SEEN if is_seen else world.UNSEEN)
    cells = spread_over_rungs(
        world.cells(names), evaluation.request.limit, key=lambda c: c.task, rung=lambda c: c.level
    )

    def each(cells: Iterable[Cell], count: int, condition: str | None) -> Iterator[list[Attempt]]:
        samples = range(settings.first_start, settings.first_start + count)
        return ([Attempt(cell, sample, condition) for sample in samples] for cell in cells)

    # A model that is not trained here has no regime, only the two splits.
    condition = regime if variant and not is_seen else None
    count = settings.control_rollouts if condition == "zero-shot" else settings.rollouts
    yield from each(cells, settings.official.rollouts if settings.is_official else count, condition)
    if is_seen and not settings.is_official:  # the two controls are ours
        novel = (c for c in world.cells(names, novel=True) if Cell(c.task, c.level) in cells)
        yield from each(novel, settings.rollouts, HELD_OUT_SUBSTITUTE)
        if not is_scripted(evaluation.model) and not (variant and variant.conditioner == "none"):
            yield from each(cells, settings.control_rollouts, WRONG_PROMPT)
