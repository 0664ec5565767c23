"""`rungwise compare`."""

from collections.abc import Sequence
from textwrap import shorten
from typing import TYPE_CHECKING, Annotated

import typer

from rungwise.cli.options import (
    DatasetOption,
    JsonOption,
    LabOption,
    ProfileOption,
    filter_results,
    open_lab,
    results_of,
)
from rungwise.cli.output import echo, echo_error, print_json, print_table
from rungwise.core.errors import RungwiseError, UsageError, suggest

if TYPE_CHECKING:
    from rungwise.core.comparison import Change, Comparison, SampleSize
    from rungwise.core.results import Result
    from rungwise.core.store import Store

_STYLES = {"no_regression": "green", "regression": "red", "incomplete": "yellow"}
_MAX_NAMED, _MAX_QUOTED = 10, 5
_QUOTE_WIDTH = 80
_NAME_HELP = "A model's label or spec, or a result's id from `rungwise results --history`."


def compare(
    baseline: Annotated[str, typer.Argument(metavar="A", help=f"The baseline. {_NAME_HELP}")],
    candidate: Annotated[
        str, typer.Argument(metavar="B", help="The candidate, named in the same way.")
    ],
    benchmark: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this benchmark.")
    ] = None,
    dataset: DatasetOption = None,
    profile: ProfileOption = None,
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Compare this metric. By default, the main one."),
    ] = None,
    margin: Annotated[
        float, typer.Option(help="The loss to tolerate, in the metric's units: 0.02 is 2 points.")
    ] = 0.0,
    detect: Annotated[
        float | None,
        typer.Option(
            metavar="GAP", help="Estimate the items or samples needed to detect this gap."
        ),
    ] = None,
    fail_on_regression: Annotated[
        bool,
        typer.Option(
            "--fail-on-regression",
            help="Exit with 1 on a regression, or if the test is incomplete.",
        ),
    ] = False,
    as_json: JsonOption = False,
    lab_file: LabOption = None,
) -> None:
    """Say whether B is better than the baseline A, item by item."""
    from rungwise.core.comparison import compare_all
    from rungwise.core.request import data_name

    lab = open_lab(lab_file)
    found = filter_results([r for r in results_of(lab, benchmark) if r.scores], dataset, profile)
    baselines, candidates = (
        _results_named(name, found, lab.store) for name in (baseline, candidate)
    )
    comparisons = compare_all(baselines, candidates, margin=margin, metric=metric, detect=detect)
    compared = {side.result_id for c in comparisons for side in (c.baseline, c.candidate)}
    for result in (*baselines, *candidates):
        if result.id not in compared:
            echo_error(
                "Not compared, because the other model has no result on the same items: "
                f"{result.request}"
            )
    if as_json:
        print_json([comparison.model_dump(mode="json") for comparison in comparisons])
    else:
        _print_decisions(comparisons)
        by_id = {result.id: result for result in baselines}
        for comparison in comparisons:
            _print_comparison(comparison, by_id[comparison.baseline.result_id])
    failures = [
        f"{data_name(c.candidate.benchmark, c.candidate.dataset)}: {c.reason}"
        for c in comparisons
        if c.verdict != "no_regression"
    ]
    # A candidate that crashed on one benchmark must not pass on the strength of the others.
    failures += [
        f"{candidate} has no result on {data_name(result.benchmark, result.dataset)}. "
        "Run it there, or limit the comparison with --benchmark or --dataset."
        for result in baselines
        if result.id not in compared
    ]
    if fail_on_regression and failures:
        raise RungwiseError(" ".join(failures))


def _results_named(name: str, current: Sequence["Result"], store: "Store") -> list["Result"]:
    from rungwise.core.model import Model
    from rungwise.core.results import result_history

    spec = Model.parse(name).spec
    found = [result for result in current if result.model.label == name]
    found = found or [result for result in current if result.model.spec in (name, spec)]
    if len(labels := {result.model.label for result in found}) > 1:
        raise UsageError(f"Several models are '{name}'. Name one: {', '.join(sorted(labels))}.")
    found = found or [
        past for now in current for past in result_history(store, now.request) if past.id == name
    ]
    if not found:
        known = {result.model.label for result in current}
        raise UsageError(f"No result is for '{name}'. {suggest(name, known)}")
    return found


def _print_decisions(comparisons: Sequence["Comparison"]) -> None:
    from rungwise.core.request import data_name

    if overall := comparisons[0].across_sets:
        echo(overall.summary, "bold")
    for comparison in comparisons if len(comparisons) > 1 else ():
        side = comparison.candidate
        echo(f"  {data_name(side.benchmark, side.dataset)}: {comparison.summary}")
    echo()


def _print_comparison(comparison: "Comparison", baseline: "Result") -> None:
    from rungwise.core.request import data_name
    from rungwise.core.trials import WRONG_PROMPT
    from rungwise.report.formatting import humanize, pluralize, setting_value

    before, after = comparison.baseline, comparison.candidate
    places = dict.fromkeys(data_name(side.benchmark, side.dataset) for side in (after, before))
    echo(f"{after.model} against {before.model} · {' against '.join(places)}", "bold")
    for stand_in in dict.fromkeys(filter(None, (before.stand_in, after.stand_in))):
        echo(f"Stand-in: {stand_in}", "yellow")
    shared = pluralize(comparison.shared_items, "shared item")
    echo(f"On {shared}, of {before.items:,} in A and {after.items:,} in B.")
    # Every rung of the first metric. Of the others, and of the control, only the overall row.
    headline = comparison.metrics[0].name
    shown = [
        change
        for change in comparison.changes
        if not change.rung or (change.metric == headline and change.condition != WRONG_PROMPT)
    ]
    columns = ["", "metric", "items", "A", "B", "B − A", "95% interval", ""]
    print_table(columns, (_row(comparison, change) for change in shown), left=2)
    _print_noise(comparison)
    _print_power_analysis(comparison)
    _print_flips(comparison, baseline)
    if comparison.settings:
        echo("Settings that differ:")
    for name, values in comparison.settings.items():
        echo(f"  {name}: " + " → ".join(f"{setting_value(value):.60}" for value in values))
    verdict = humanize(comparison.verdict).capitalize()
    echo(f"{verdict}. {comparison.reason}", _STYLES[comparison.verdict])
    echo()


def _print_noise(comparison: "Comparison") -> None:
    from rungwise.core.comparison import gap_text

    if comparison.other_items is None:
        return
    metric, same = comparison.metrics[0], comparison.same_items
    echo(
        f"For new items of this kind (as in the table): {gap_text(comparison.other_items, metric)}."
    )
    unknown = "unknown; it needs a mean metric and two or more samples per item"
    echo(f"For a rerun of these same items: {gap_text(same, metric) if same else unknown}.")


def _print_power_analysis(comparison: "Comparison") -> None:
    if (found := comparison.detect) is None:
        return
    size = comparison.metrics[0].format_gap(found.gap)
    echo(f"To detect a gap of {size}, with {found.power:.0%} power:")
    no_items = "unknown: it needs more training seeds, or more than one item to estimate from"
    items = _sample_size_text(found.more_items) if found.more_items else no_items
    echo(f"  with more items: {items}")
    if found.same_items:
        too_varied = "no number is enough, as the items differ too much"
        samples = _sample_size_text(found.more_samples) if found.more_samples else too_varied
        echo(f"  with more samples: {samples}")
        echo(f"  for these same items only: {_sample_size_text(found.same_items)}")


def _sample_size_text(design: "SampleSize") -> str:
    from rungwise.report.formatting import dollars, pluralize

    size = f"{pluralize(design.items, 'item')} × {pluralize(design.samples, 'sample')}"
    if design.cost_usd:
        return f"{size}, about {dollars(design.cost_usd)} more for both models"
    if design.output_tokens:
        return f"{size}, about {design.output_tokens:,.0f} more output tokens from both models"
    return size


def _print_flips(comparison: "Comparison", baseline: "Result") -> None:
    """Print the items that got worse or better. Problems are quoted, since ids may be digests."""
    from rungwise.core.comparison import problems_of
    from rungwise.report.formatting import pluralize

    problems = {
        item: text
        for item, text in (problems_of(baseline).items() if comparison.flips else ())
        if text
    }
    max_shown = _MAX_QUOTED if problems else _MAX_NAMED
    for word, improved in (("Worse", False), ("Better", True)):
        flips = reversed(comparison.flips) if improved else comparison.flips
        items = list(dict.fromkeys(flip.item for flip in flips if flip.improved == improved))
        quotes = (shorten(problems.get(item, ""), _QUOTE_WIDTH, placeholder="…") for item in items)
        named = [f"{item}  {next(quotes)}".rstrip() for item in items[:max_shown]]
        named += ["… (--json lists all)"] * (len(items) > max_shown)
        listed = "".join(f"\n  {text}" for text in named) if problems else f" {', '.join(named)}"
        if items:
            echo(f"{word} on {pluralize(len(items), 'item')}:{listed}")


def _row(comparison: "Comparison", change: "Change") -> list[object]:
    show = comparison.metric(change.metric).format
    low = "−∞" if change.low is None else show(change.low, signed=True)
    high = "+∞" if change.high is None else show(change.high, signed=True)
    return [
        change.place(comparison.rung_name),
        change.metric,
        f"{change.items:,}",
        show(change.baseline),
        show(change.candidate),
        show(change.difference, signed=True),
        f"{low} to {high}",
        "regressed" * change.regressed,
    ]
