"""Which perturbation costs a policy most, by paired differences from its plain episodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rungwise.benchmarks.libero.official.perturbations import DESCRIPTIONS, LEVELS, levels_of
from rungwise.core.metrics import Metric
from rungwise.core.results import Result
from rungwise.core.sections import Block, LinePlot, Point, Section, Series, Table
from rungwise.core.statistics import Contrast, Sample, contrast, holm, sample_of

if TYPE_CHECKING:
    import pandas as pd

_SUCCESS = Metric(name="success")
_EPISODE = ["item", "sample", "train_seed"]
_ALPHA = 0.025  # one-sided, to agree with the 95% intervals


@dataclass(frozen=True)
class Fragility:
    plain: Sample
    levels: Mapping[str, Mapping[str, Sample]]  # by ladder and level
    pooled: Mapping[str, Sample]  # by ladder, over its levels

    @classmethod
    def of(cls, trials: "pd.DataFrame") -> "Fragility | None":
        """Computed from the episodes that ran without an error, unperturbed and at every level."""
        played = [p for p in levels_of(["all"]) if (trials["condition"] == p.condition).any()]
        trials = trials.fillna({"condition": "", "train_seed": -1})
        conditions = ["", *(perturbation.condition for perturbation in played)]
        trials = trials[trials["condition"].isin(conditions) & (trials["status"] != "error")]
        trials = trials[trials.groupby(_EPISODE)["condition"].transform("size") == len(conditions)]
        if not played or trials.empty:
            return None

        def sample(*conditions: str) -> Sample:
            chosen = trials[trials["condition"].isin(conditions)].assign(condition=None)
            found = sample_of(chosen, _SUCCESS)
            assert found is not None
            return found

        ladders = {p.ladder: [q for q in played if q.ladder == p.ladder] for p in played}
        return cls(
            sample(""),
            {
                name: {p.level: sample(p.condition) for p in levels}
                for name, levels in ladders.items()
            },
            {name: sample(*(p.condition for p in levels)) for name, levels in ladders.items()},
        )

    def change(self, ladder: str) -> Contrast:
        """Success on the ladder, minus success in the same episodes without perturbation."""
        return contrast([(1, self.pooled[ladder]), (-1, self.plain)])

    @property
    def harmful(self) -> list[str]:
        """The ladders with a significant drop after Holm's correction, the largest first."""
        changes = {ladder: self.change(ladder) for ladder in self.pooled}
        adjusted = holm([change.p_below(0) for change in changes.values()])
        found = [ladder for ladder, p in zip(changes, adjusted, strict=True) if p < _ALPHA]
        return sorted(found, key=lambda ladder: changes[ladder].effect)

    @property
    def worst(self) -> str | None:
        """The ladder whose drop is significant, and significantly larger than each other one."""
        for ladder in self.harmful[:1]:
            others = [sample for name, sample in self.pooled.items() if name != ladder]
            if all(contrast([(1, self.pooled[ladder]), (-1, each)]).high < 0 for each in others):
                return ladder
        return None

    def verdict(self, model: str) -> str:
        if not self.plain.value:
            return f"{model} solves none of the plain episodes, so it has nothing to lose."
        if not (harmful := self.harmful):
            return f"{model} shows no significant drop under any perturbation."
        drops = [f"{ladder} ({self._points(ladder)})" for ladder in harmful]
        if self.worst is None:
            return (
                f"{model} is fragile to {', '.join(drops)}. The data do not show "
                "which perturbation costs it most."
            )
        rest = f" It is also fragile to {', '.join(drops[1:])}." if drops[1:] else ""
        return f"{model} is {'most ' * (len(self.pooled) > 1)}fragile to {drops[0]}.{rest}"

    def _points(self, ladder: str) -> str:
        change = self.change(ladder)
        effect, low, high = (_signed(x) for x in (change.effect, change.low, change.high))
        return f"{effect} points, {low} to {high}"

    def rows(self, model: str) -> Iterator[list[str]]:
        for ladder, levels in self.levels.items():
            rates = [_SUCCESS.format(each.value) for each in (self.plain, *levels.values())]
            yield [model, ladder, ", ".join(levels), *rates, self._points(ladder)]

    def plot(self, model: str) -> LinePlot:
        def series(ladder: str) -> Series:
            samples = [self.plain, *self.levels[ladder].values()]
            names = ["plain", *(f"level {n}" for n in range(1, len(samples)))]
            points = [Point(x=x, y=each.value) for x, each in zip(names, samples, strict=True)]
            return Series(label=ladder, points=points)

        return LinePlot(
            series=[series(ladder) for ladder in self.levels],
            x_label="perturbation",
            y_label="success",
            caption=model,
            percent=True,
        )


def fragility_section(results: Sequence[Result]) -> Iterator[Section]:
    found = {r.model.label: fragility for r in results if (fragility := Fragility.of(r.trials))}
    if not found:
        return
    ladders = [
        name for name in LEVELS if any(name in fragility.levels for fragility in found.values())
    ]
    table = Table(
        columns=["model", "ladder", "levels", "plain", "level 1", "level 2", "level 3", "change"],
        rows=[row for model, fragility in found.items() for row in fragility.rows(model)],
        caption=(
            "Success from the same start states. The change is the mean over a ladder's levels, "
            "with its 95% interval over tasks. Ladders are compared at these levels, which are "
            "Rungwise's choice. "
            + " ".join(f"{name.capitalize()}: {DESCRIPTIONS[name]}." for name in ladders)
        ),
    )
    blocks: list[Block] = [fragility.verdict(model) for model, fragility in found.items()]
    blocks += [table, *(fragility.plot(model) for model, fragility in found.items())]
    yield Section(title="What breaks each policy", blocks=blocks)


def _signed(share: float) -> str:
    return f"{round(100 * share):+d}".replace("-", "−").replace("+0", "0")
