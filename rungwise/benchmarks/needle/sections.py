"""The report's sections: effective length, heat maps, the controls, and loss against position."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np
import pandas as pd

from rungwise.benchmarks.needle import fits
from rungwise.benchmarks.needle.losses import LOSSES_FILE, Losses
from rungwise.benchmarks.needle.scoring import ACCURACY, PRECISION, TWIN_FLOOR, WRONG_TWIN, found_at
from rungwise.benchmarks.needle.settings import unit_of
from rungwise.core.charts import nonempty_sections, results_to_analyse, with_interval
from rungwise.core.metrics import Metric, Score
from rungwise.core.results import Result
from rungwise.core.sections import Block, LinePlot, Point, Section, Series, Table
from rungwise.core.statistics import estimate, rungs_in_order

_SCORES = {"single": "found", "many": "found", "coreference": "similarity to the right reply"}


def sections(results: Sequence[Result]) -> list[Section]:
    models = [result for result in results_to_analyse(results) if "filler" in result.artifacts]
    found = {
        "Effective length": _effective_lengths(models),
        "By length and depth": _heat_maps(models),
        "Controls": _controls(models),
        "Loss against position": _losses(models),
        "Lengths as counted": _counted_lengths(models),
    }
    return nonempty_sections(found) if models else []


def _unit(result: Result) -> str:
    return unit_of(result.settings.get("modality", "text"))


def _trials_of(result: Result, task: str) -> pd.DataFrame:
    return result.trials[result.trials["condition"] == task]


def _ladder(result: Result, task: str) -> list[Score]:
    """The scores by length, up to the first length that has only errors."""
    scores = (
        s for s in result.scores if (s.condition, s.metric) == (task, ACCURACY.name) and s.rung
    )
    return list(takewhile(lambda score: score.score is not None, scores))


def _effective_lengths(models: Sequence[Result]) -> Iterator[Block]:
    rows = []
    for result, task in ((result, task) for result in models for task in _SCORES):
        if ladder := _ladder(result, task):
            threshold = result.settings["effective_at"]
            found = fits.effective_length(ladder, threshold)
            tokens, least, most = (_length(n, ladder) for n in vars(found).values())
            allowed = least if least == most else f"{least} to {most}"
            rows.append([result.model.label, task, f"{threshold:.1%}", tokens, allowed])
    if rows:
        yield Table(
            columns=["model", "task", "threshold", "effective length", "95% range"],
            rows=rows,
            caption=f"The longest length, in {_unit(models[0])}, up to which every score reaches "
            "the threshold. An interval above 85.6% needs at least 23 prompts at a length, all "
            "correct. Raise `repeats` to narrow it.",
        )


def _length(tokens: int | None, ladder: Sequence[Score]) -> str:
    if tokens is None:
        return f"under {int(ladder[0].rung or 0):,}"
    return f"{tokens:,}" + " or more" * (str(tokens) == ladder[-1].rung)


def _heat_maps(models: Sequence[Result]) -> Iterator[Block]:
    for result, task in ((result, task) for result in models for task in _SCORES):
        trials = _trials_of(result, task)
        lengths, depths = rungs_in_order(trials), sorted(set(result.settings["depths"]))
        cells = {
            depth: [_cell(trials[trials["rung"] == length], task, depth) for length in lengths]
            for depth in depths
        }
        rows = [[f"{depth}%", *row] for depth, row in cells.items() if set(row) - {None}]
        if rows:
            yield Table(
                columns=["depth", *(f"{int(length):,}" for length in lengths)],
                rows=rows,
                caption=f"{result.model.label}, {task}: {_SCORES[task]}, by length in "
                f"{_unit(result)}. A depth of 0% is the start. {len(trials):,} prompts in all.",
                shaded=True,
            )


def _cell(trials: pd.DataFrame, task: str, depth: int) -> float | str | None:
    metric = Metric(name=found_at(depth)) if task == "many" else ACCURACY
    if task != "many":
        trials = trials[trials["factors.depth"] == str(depth)]
    score = estimate(trials, metric)
    if score and score.too_long == score.n:
        return "too long"
    return score.score if score else None


def _controls(models: Sequence[Result]) -> Iterator[Block]:
    is_text = all(_unit(result) == "tokens" for result in models)
    controls = {
        f"no needle: {'gives no number' if is_text else 'says that there is none'}": (
            "no-needle",
            ACCURACY,
        ),
        "many: precision": ("many", PRECISION),
        "coreference: copies the other reply": ("coreference", WRONG_TWIN),
        "coreference: what that would score": ("coreference", TWIN_FLOOR),
    }
    scores = {
        name: [
            estimate(_trials_of(result, task), metric, result.scope.population) for result in models
        ]
        for name, (task, metric) in controls.items()
    }
    if rows := [[name, *map(with_interval, row)] for name, row in scores.items() if any(row)]:
        yield Table(
            columns=["control", *(result.model.label for result in models)],
            rows=rows,
            caption="Over all lengths, with 95% intervals.",
        )


def _losses(models: Sequence[Result]) -> Iterator[Block]:
    lines, rows = list[Series](), []
    for result in models:
        losses = Losses.model_validate(result.artifact("losses").read_json(LOSSES_FILE))
        label, positions = result.model.label, losses.positions
        for name, curves in ((label, losses.documents), (f"{label}, shuffled", losses.shuffled)):
            if not curves:
                continue
            mean = np.mean(curves, axis=0).tolist()
            law, ends = fits.power_law(positions, mean), fits.exponent_interval(positions, curves)
            lines.append(_line(name, positions, mean))
            if name == label:
                fitted = [law.at(position) for position in positions]
                lines.append(_line(f"{label}, fit", positions, fitted, muted=True))
            beta = f"{law.beta:.3f}" + (f" ({ends[0]:.3f} to {ends[1]:.3f})" if ends else "")
            rows.append([name, len(curves), law.alpha, beta, law.gamma, law.r_squared, mean[-1]])
    if rows:
        yield LinePlot(series=lines, x_label="position", y_label="mean loss so far", log_x=True)
        yield Table(
            columns=["model", "texts", "α", "β", "γ", "R²", "at the end"],
            rows=rows,
            caption="L(x) = α·x^β + γ, in nats a token, with β's 95% interval over texts. A "
            "running mean is smooth by its nature, so a high R² alone is weak evidence. With a "
            "text of your own, the gap to its shuffled sentences shows how much their order helps.",
        )


def _line(label: str, xs: Sequence[int], ys: Sequence[float], *, muted: bool = False) -> Series:
    points = [Point(x=x, y=y) for x, y in zip(xs, ys, strict=True)]
    return Series(label=label, points=points, muted=muted)


def _counted_lengths(models: Sequence[Result]) -> Iterator[Block]:
    ranges = {}
    for result in (result for result in models if "usage.input_tokens" in result.trials):
        read = result.trials[result.trials["status"] != "too_long"]
        counts = read.dropna(subset="usage.input_tokens").groupby("rung")["usage.input_tokens"]
        ranges[result.model.label] = {
            int(str(length)): f"{tokens.min():,.0f} to {tokens.max():,.0f}"
            for length, tokens in counts
        }
    if lengths := sorted({length for by_length in ranges.values() for length in by_length}):
        yield Table(
            columns=["length", *ranges],
            rows=[
                [length, *(by_length.get(length) for by_length in ranges.values())]
                for length in lengths
            ],
            caption="The input tokens of the prompts, as each model counted them.",
        )
