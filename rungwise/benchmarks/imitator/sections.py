"""The Imitator Game's part of the report: the regimes side by side, videos, tasks and curves."""

from collections.abc import Iterator, Sequence
from itertools import product

from rungwise.benchmarks.imitator import world
from rungwise.benchmarks.imitator.declarations import HELD_OUT_SUBSTITUTE
from rungwise.benchmarks.imitator.identities import POLICY_OF
from rungwise.benchmarks.imitator.protocol import is_official, variant_of
from rungwise.core.charts import series, with_interval
from rungwise.core.metrics import Score
from rungwise.core.results import Result
from rungwise.core.sections import LinePlot, Section, Table
from rungwise.core.trials import WRONG_PROMPT
from rungwise.robots.videos import rollouts_section, training_section

# By column: the conditions that it may show, and the split.
_COLUMNS: dict[str, tuple[tuple[str | None, ...], str]] = {
    "seen": ((None,), "seen"),
    "wrong video or caption": ((WRONG_PROMPT,), "seen"),
    "held-out substitutes": ((HELD_OUT_SUBSTITUTE,), "seen"),
    "zero-shot": (("zero-shot", None), "unseen"),
    "scratch": (("scratch",), "unseen"),
    "fine-tuned": (("fine-tuned",), "unseen"),
}
_PUBLISHED = {
    f"{model} in the paper": dict(zip(_COLUMNS, figures, strict=True))
    for model, figures in {
        "ACT": ["81%", "31%", None, "2%", "76%", "84%"],
        "DP": ["67%", "3%", None, "7%", "13%", "54%"],
        "VQ-BeT": ["52%", None, None, "13%", "35%", "23%"],
        "XSkill": ["79%", "31%", None, "10%", "35%", "73%"],
        "UniSkill": ["75%", None, None, "7%", "27%", "59%"],
    }.items()
}
_CAPTIONS = {"success": "Success", "progress": "The share of sub-goals reached"}
_REBUILT = (
    "The scenes, their success rules and the scripted demonstrations are Rungwise's own, so these "
    "scores are not comparable with the paper's. Held-out substitutes exist at L2 and L3 only."
)
_OFFICIAL = (
    "These are the authors' tasks. The column zero-shot holds their unseen tasks, and is zero-shot "
    "only for a policy that was not trained on them."
)


def sections(results: Sequence[Result]) -> Iterator[Section]:
    trained = [result for result in results if variant_of(result.model)]
    if is_official(results[0]):
        blocks: list[str | Table] = [
            _OFFICIAL,
            _regimes(results, "success", ["seen", "zero-shot"], "Success."),
        ]
    else:
        blocks = [_REBUILT, *_rebuilt_tables(results)]
    yield Section(title="Regimes", blocks=[*blocks, *map(_ladders, trained)])
    yield Section(title="By task", blocks=[_by_task(results)])
    reference = "Recorded video" if results[0].request.source else "Simulated hand"
    yield from rollouts_section(results, reference=reference)
    captions = {
        POLICY_OF["seen"]: "Training on the corpus.",
        POLICY_OF["scratch"]: "Training from scratch on a few demonstrations of the unseen tasks.",
        POLICY_OF["fine-tuned"]: "Fine-tuning on the same few demonstrations.",
    }
    yield from training_section(results, captions)


def _scores(result: Result, metric: str, column: str) -> dict[str | None, Score]:
    conditions, split = _COLUMNS[column]
    of_split = (s for s in result.scores if (s.metric, s.split) == (metric, split))
    return {score.rung: score for score in of_split if score.condition in conditions}


def _rebuilt_tables(results: Sequence[Result]) -> Iterator[Table]:
    for (metric, caption), split in product(_CAPTIONS.items(), ("seen", "unseen")):
        columns = [column for column, (_, its_split) in _COLUMNS.items() if its_split == split]
        yield _regimes(results, metric, columns, f"{caption}, on the {split} tasks.")


def _regimes(results: Sequence[Result], metric: str, columns: Sequence[str], caption: str) -> Table:
    def cell(result: Result, column: str) -> str | None:
        score = _scores(result, metric, column).get(None)
        return with_interval(score, result.metric(metric)) if score else None

    rows = [[r.model.label, *(cell(r, column) for column in columns)] for r in results]
    if metric == "success":
        rows += [[name, *map(figures.get, columns)] for name, figures in _PUBLISHED.items()]
    return Table(columns=["model", *columns], rows=rows, caption=caption)


def _ladders(result: Result) -> LinePlot:
    lines = [
        series(
            column, ((rung, s) for rung, s in _scores(result, "success", column).items() if rung)
        )
        for column in _COLUMNS
    ]
    caption = f"{result.model.label}: success by level in each regime."
    return LinePlot(
        series=[line for line in lines if line.points],
        x_label="level",
        y_label="success",
        percent=True,
        caption=caption,
    )


def _by_task(results: Sequence[Result]) -> Table:
    columns = {}
    for result in (result for result in results if "metrics.success" in result.trials):
        trials, best = result.trials, ("fine-tuned",) if variant_of(result.model) else ()
        kept = trials[trials["condition"].isna() | trials["condition"].isin(best)]
        columns[result.model.label] = (
            kept.groupby("factors.task")["metrics.success"].mean().dropna()
        )
    rows = [
        [task, *(float(rates[task]) if task in rates else None for rates in columns.values())]
        for task in (*world.SEEN, *world.UNSEEN)
        if any(task in rates for rates in columns.values())
    ]
    caption = "Success over the four levels: the seen tasks, then the unseen after any fine-tuning."
    return Table(columns=["task", *columns], rows=rows, shaded=True, caption=caption)
