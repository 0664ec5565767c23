"""How many items or samples would show a given gap, and what they would cost."""

import math
from statistics import NormalDist
from typing import TYPE_CHECKING

from rungwise.core.comparison.noise import DifferenceNoise
from rungwise.core.comparison.records import PowerAnalysis, SampleSize
from rungwise.core.statistics.variance import Z

if TYPE_CHECKING:
    import pandas as pd

    from rungwise.core.comparison.pairing import PairedTrials

POWER = 0.8


def power_analysis(paired: "PairedTrials", noise: DifferenceNoise, gap: float) -> PowerAnalysis:
    """Estimate the items or samples needed to detect `gap`, from the variance seen so far."""
    sides = paired.baseline, paired.candidate
    items = paired.baseline["item"].nunique()
    samples = min(round(_samples_of_each(trials)) for trials in sides)
    components = noise.difference.components
    allowed = (gap / (Z + NormalDist().inv_cdf(POWER))) ** 2
    # Neither more items nor more samples make training runs agree.
    allowed_by_items = allowed - max(components.seed_variance - components.shared_variance, 0.0)

    def design(items: float, samples: float) -> SampleSize:
        items, samples = math.ceil(items), math.ceil(samples)
        return SampleSize(
            items=items,
            samples=samples,
            cost_usd=_extra_usage(paired, "cost_usd", items * samples),
            output_tokens=_extra_usage(paired, "output_tokens", items * samples),
        )

    found = PowerAnalysis(gap=gap, power=POWER)
    if allowed_by_items > 0 and math.isfinite(components.variance) and components.dof >= 1:
        variance = components.variance
        correction = 2 * items / (components.dof + 1)  # for Student's t
        if noise.difference.flips:
            # At least the gap's share of items must flip, and an exact test needs a few more.
            variance, correction = max(variance, gap * (1 - gap) / items), 2 / gap
        found.more_items = design(items * variance / allowed_by_items + correction, samples)
    if noise.rerun:
        one_sample = noise.rerun.variance * samples
        found.same_items = design(items, max(one_sample / allowed + 2 / items, 2))
        # Taken one standard error high: near the limit, a lucky pilot would promise too much.
        total = components.variance * (1 + math.sqrt(2 / max(components.dof, 1)))
        between_items = max(total - noise.rerun.variance, 0.0)
        if between_items < allowed_by_items:
            found.more_samples = design(items, one_sample / (allowed_by_items - between_items))
    return found


def _samples_of_each(trials: "pd.DataFrame") -> float:
    return len(trials) / len(trials[["item", "train_seed"]].drop_duplicates())


def _extra_usage(paired: "PairedTrials", usage: str, wanted: int) -> float | None:
    """What both models would still use for `wanted` trials a seed. None if that is unknown."""
    total = 0.0
    for trials in (paired.baseline, paired.candidate):
        used = trials.get(f"usage.{usage}")
        if used is None or used.isna().all():
            return None
        total += used.mean() * max(
            wanted * trials["train_seed"].nunique(dropna=False) - len(trials), 0
        )
    return total
