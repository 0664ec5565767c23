"""`rungwise why`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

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
from rungwise.cli.output import echo, print_json, print_table

if TYPE_CHECKING:
    from rungwise.core.results import Result
    from rungwise.report.causes import CauseTable
    from rungwise.report.suspect_golds import SuspectGold

_SUSPECTS_SHOWN = 10


def why(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model's label.")],
    benchmark: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this benchmark.")
    ] = None,
    dataset: DatasetOption = None,
    profile: ProfileOption = None,
    as_json: JsonOption = False,
    lab_file: LabOption = None,
) -> None:
    """Count a model's failed trials by cause and rung."""
    from rungwise.core.results import comparable_groups
    from rungwise.report.causes import cause_table, causes_of, count_causes
    from rungwise.report.path_shortener import PathShortener
    from rungwise.report.suspect_golds import suspect_golds
    from rungwise.report.urls import trials_link, trials_url

    lab = open_lab(lab_file)
    scored = [result for result in results_of(lab, benchmark) if result.headline]
    own = filter_results(scored, dataset, profile, [model])
    label = PathShortener(results_of(lab, None), lab.store.home)(model)

    def links(result: "Result") -> Callable[..., str]:
        page = (lab.report_folder / trials_url(result)).as_uri()
        return lambda **filters: trials_link(page, model=label, **filters)

    records = []
    for group in comparable_groups(scored):
        for result in (result for result in own if any(result is other for other in group)):
            table = cause_table(result, count_causes(result, causes_of(result)))
            if as_json:
                records.append(_record(result, table, suspect_golds(group)))
            else:
                _print_causes(result, table, links(result))
                _print_suspects(suspect_golds(group))
                echo()
    if as_json:
        print_json(records)


def _record(
    result: "Result", table: "CauseTable", suspects: Sequence["SuspectGold"]
) -> dict[str, Any]:
    return {
        "benchmark": result.benchmark,
        "dataset": result.dataset,
        "profile": result.request.profile,
        "model": result.model.label,
        "stand_in": result.scope.stand_in,
        "causes": [
            {"cause": cause, "rung": score.rung, "trials": count, "of": score.n}
            for cause, counts in table.rows.items()
            for score, count in zip(table.columns, counts, strict=True)
            if count
        ],
        "suspect_golds": [suspect.model_dump() for suspect in suspects],
    }


def _print_causes(result: "Result", table: "CauseTable", link: Callable[..., str]) -> None:
    from rungwise.core.ladder import rung_phrase
    from rungwise.report.causes import has_failures
    from rungwise.report.formatting import pluralize
    from rungwise.report.leaderboard import ScoreView

    overall = table.columns[-1]
    echo(f"{result.request} · {ScoreView.of(overall)}", "bold")
    if result.scope.stand_in:
        echo(f"Stand-in: {result.scope.stand_in}", "yellow")
    if not has_failures(result.metrics[0]):
        echo("This metric is not a pass rate, so there are no failures to count.")
        return
    errors = f" {overall.errors:,} more ended in errors." * bool(overall.errors)
    echo(f"{table.failed:,} of {pluralize(overall.n, 'trial')} failed.{errors}")
    if not table.rows:
        return
    rungs = [rung_phrase(result.rung_name, s.rung) if s.rung else "overall" for s in table.columns]
    rows = [[cause, *(f"{n:,}" for n in counts)] for cause, counts in table.rows.items()]
    print_table(["cause", *rungs], [*rows, ["(all trials)", *(f"{s.n:,}" for s in table.columns)]])
    echo("Their trials, in the report:")
    for cause in table.rows:
        echo(f"  {link(cause=cause, condition=overall.condition, split=overall.split)}", "dim")


def _print_suspects(suspects: Sequence["SuspectGold"]) -> None:
    from rungwise.report.formatting import pluralize

    if not suspects:
        return
    echo(f"{pluralize(len(suspects), 'suspect gold')}, where most models agree on another answer:")
    rows = [
        [s.item, f"{s.gold or '–':.40}", f"{s.answer:.40}", f"{len(s.models)} of {s.answered}"]
        for s in suspects[:_SUSPECTS_SHOWN]
    ]
    print_table(["item", "gold", "their answer", "models"], rows, left=3)
    if len(suspects) > _SUSPECTS_SHOWN:
        echo("--json lists all.", "dim")
    echo("To correct one: rungwise correct ITEM --gold ANSWER --reason WHY", "dim")
