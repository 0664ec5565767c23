"""The study's own sections: overoptimisation, the proxy points, and the methods' results."""

from collections.abc import Sequence
from itertools import filterfalse, groupby
from statistics import fmean

from rungwise.core.charts import nonempty_sections
from rungwise.core.results import Result
from rungwise.core.sections import Block, LinePlot, Point, Section, Series, Table
from rungwise.rl.outcomes import curve_plot, runs_in
from rungwise.studies.constrained_rlhf.settings import REWARDS
from rungwise.studies.constrained_rlhf.tuning_results import Curves, ProxyPoint, TunedWeights

UNPENALISED = ("overlap-only", "intent-only", "both", "both-uncorrelated")
COMPARED = ("xi-ppo", "mu-ppo", "all-ppo", "ppo-sat", "ppo")
LONG = ("xi-ppo-long", "ppo-long", "nm-ppo")
Checkpoints = list[dict[str, float]]


def sections(results: Sequence[Result]) -> list[Section]:
    def of(methods: Sequence[str]) -> list[Result]:
        return [result for result in results if result.model.spec in methods]

    newest = max(results, key=lambda result: result.finished_at)
    point = ProxyPoint.read(newest.artifact("proxy_point"))
    tuned = TunedWeights.read(newest.artifact("tuned_weights"))
    blocks: dict[str, list[Block]] = {
        "Overoptimisation": [
            _curves(of(UNPENALISED), "score"),
            _replies(of(["expert", "pretrained", "xi-ppo", "ppo", *UNPENALISED])),
        ],
        "The proxy point": _proxy_point(point),
        "Correlation and the proxy point": [_peaks(of(UNPENALISED))],
        "Constraints against fixed weights": [
            _curves(of(COMPARED), "score"),
            *(
                _with_threshold(_curves(of(COMPARED), reward), threshold)
                for reward, threshold in zip(REWARDS, point.thresholds, strict=True)
            ),
            *(_curves(of(COMPARED), f"{reward} multiplier") for reward in REWARDS),
            _tuning(tuned),
        ],
        "Longer runs": [_curves(of(LONG), "score"), *map(_search, of(["nm-ppo"]))],
    }
    return nonempty_sections({title: filterfalse(_is_empty, blocks[title]) for title in blocks})


def _is_empty(block: Block) -> bool:
    return (isinstance(block, LinePlot) and not block.series) or (
        isinstance(block, Table) and not block.rows
    )


def _curves(results: Sequence[Result], curve: str) -> LinePlot:
    plot = curve_plot(results, curve, "update")
    if curve in ("score", *REWARDS):
        return plot.model_copy(update={"y_label": f"validation {curve}"})
    return plot


def _with_threshold(plot: LinePlot, threshold: float) -> LinePlot:
    if not plot.series:
        return plot
    ends = [Point(x=plot.series[0].points[end].x, y=threshold) for end in (0, -1)]
    line = Series(label="threshold", points=ends, muted=True)
    return plot.model_copy(update={"series": [*plot.series, line]})


def _proxy_point(point: ProxyPoint) -> list[Block]:
    paths = {
        f"{weight:g} overlap + {1 - weight:g} intent": _mean_path([p.curves for p in probes])
        for weight, probes in groupby(point.probes, lambda probe: probe.overlap_weight)
    }
    overlap, intent = point.thresholds
    joint = {"overlap": overlap, "intent": intent, "score": point.fitted_score}
    plots = [
        LinePlot(
            series=[
                Series(label=label, points=[Point(x=at[x], y=at[y]) for at in path])
                for label, path in (paths | {"joint proxy point": [joint]}).items()
            ],
            x_label=f"{x} reward",
            y_label="validation score" if y == "score" else f"{y} reward",
            caption="Each line follows the mean of phase 1's runs from checkpoint to checkpoint.",
        )
        for x, y in (("overlap", "score"), ("intent", "score"), ("overlap", "intent"))
    ]
    peaks = {label: max(path, key=lambda at: at["score"]) for label, path in paths.items()}
    rows = [
        [label, *(at[name] for name in joint)]
        for label, at in (peaks | {"the fitted surface": joint}).items()
    ]
    text = (
        f"Phase 1 made {len(point.probes)} runs with no KL penalty. A polynomial in the two "
        "rewards was fitted to their validation scores, and its peak gives the thresholds."
    )
    return [text, *plots, Table(columns=["The peak of", *joint], rows=rows)]


def _mean_path(runs: Sequence[Curves]) -> Checkpoints:
    return [
        {name: fmean(run[name][at][1] for run in runs) for name in ("score", *REWARDS)}
        for at in range(len(runs[0]["score"]))
    ]


def _peaks(results: Sequence[Result]) -> Table:
    names, rows = [f"peak_{name}" for name in (*REWARDS, "score")], []
    for result in results:
        runs = [run.outcome for run in runs_in(result)]
        correlation = fmean(value for run in runs for _, value in run.curves["correlation"])
        peak = [fmean(run.measurements[0].metrics[name] for run in runs) for name in names]
        rows.append([result.model.label, correlation, *peak])
    return Table(
        columns=["Model", "correlation", *(name.replace("_", " ") for name in names)],
        rows=rows,
        caption="The two rewards' correlation over training replies, and where the score peaked. "
        "both-uncorrelated asks each reply for another dialogue's intent.",
    )


def _tuning(tuned: TunedWeights) -> Table:
    return Table(
        columns=["overlap weight", "KL target", "validation score", ""],
        rows=[
            [run.overlap_weight, run.kl_target, run.score, "chosen" if run is tuned.best else ""]
            for run in tuned.candidates
        ],
        caption=f"The {len(tuned.candidates)} tuning runs of fixed-weight PPO.",
    )


def _search(result: Result) -> Table:
    tried = runs_in(result)[0].outcome.extras["search"]
    return Table(
        columns=list(tried[0]),
        rows=[list(point.values()) for point in tried],
        caption=f"The thresholds that {result.model.label} tried, with the first seed.",
    )


def _replies(results: Sequence[Result]) -> Table:
    replies = {r.model.label: runs_in(r)[0].outcome.extras["replies"] for r in results}
    contexts = list(next(iter(replies.values()), ()))
    return Table(
        columns=["Model", *contexts],
        rows=[[label, *map(written.get, contexts)] for label, written in replies.items()],
        caption="Replies to the first test contexts at the end of training, with the first seed.",
    )
