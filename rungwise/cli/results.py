"""`rungwise results`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rungwise.cli.options import (
    BenchmarkArgument,
    DatasetOption,
    JsonOption,
    LabOption,
    ModelsOption,
    ProfileOption,
    filter_results,
    open_lab,
    results_of,
)
from rungwise.cli.output import echo, echo_error, print_csv, print_json, print_table
from rungwise.core.errors import UsageError

if TYPE_CHECKING:
    from rungwise.core.results import Result
    from rungwise.lab.lab import Lab

SCORE_COLUMNS = (
    *("benchmark", "dataset", "profile", "model", "condition", "split", "rung", "metric"),
    *("n", "errors", "score", "low", "high"),
)
_MAPS = ("factors", "metrics", "usage")


def results(
    name: BenchmarkArgument = None,
    model: ModelsOption = None,
    dataset: DatasetOption = None,
    profile: ProfileOption = None,
    history: Annotated[bool, typer.Option("--history", help="Include earlier results.")] = False,
    trials: Annotated[bool, typer.Option("--trials", help="Show one row per trial.")] = False,
    with_text: Annotated[
        bool,
        typer.Option(
            "--with-text", help="With --trials: include prompts, responses and gold answers."
        ),
    ] = False,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    latex: Annotated[
        bool, typer.Option("--latex", help="Print booktabs tables, and the protocols.")
    ] = False,
    protocol: Annotated[
        bool, typer.Option("--protocol", help="Print a paragraph on how each result was measured.")
    ] = False,
    lab_file: LabOption = None,
) -> None:
    """Show scores by rung, with their 95% intervals."""
    from rungwise.core.results import damaged_results, result_history

    if as_json + as_csv + latex + protocol > 1 or ((latex or protocol) and (trials or history)):
        raise UsageError(
            "Choose one of --json, --csv, --latex and --protocol. "
            "--trials and --history work only with --json, --csv or the default table."
        )
    if with_text and not trials:
        raise UsageError("--with-text goes with --trials.")
    lab = open_lab(lab_file)
    baseline = lab.declared.regression.baseline if lab.declared.regression else None
    found = filter_results(results_of(lab, name), dataset, profile, model or ())
    for file in damaged_results(lab.store, name):
        echo_error(f"Warning: {file} is damaged, and left out. `rungwise run` makes it again.")
    if history:
        found = [past for result in found for past in result_history(lab.store, result.request)]
    if not found:
        command = f"rungwise run {name or 'NAME'}"
        echo_error(f"There are no results{f' for {name}' if name else ''} yet. Run `{command}`.")

    if as_json:
        print_json(_trial_rows(found, with_text) if trials else _score_rows(found))
    elif as_csv and trials:
        print_csv([_flat(row) for row in _trial_rows(found, with_text)])
    elif as_csv:
        print_csv(_score_rows(found), SCORE_COLUMNS)
    elif latex or protocol:
        _print_for_a_paper(lab, found, latex, baseline)
    elif trials:
        _print_trials(found, with_text)
    elif history:
        _print_history(found)
    else:
        _print_scores(found, baseline)


def _score_rows(found: Sequence["Result"]) -> list[dict[str, Any]]:
    from rungwise.report.leaderboard import limit_mark

    limited = {result.id: limit_mark(result) is not None for result in found}
    return [
        {
            "benchmark": result.benchmark,
            "dataset": result.dataset,
            "profile": result.request.profile,
            "model": result.model.label,
            **score.model_dump(),
            "stand_in": result.scope.stand_in,
            "imported_from": result.imported_from,
            "result": result.id,
            "finished_at": result.finished_at.isoformat(timespec="seconds"),
            "unranked": result.scope.unranked,
            "stopped_against": result.request.stop and result.request.stop.against,
            "limited": limited[result.id],
        }
        for result in found
        for score in result.scores
    ]


def _trial_rows(found: Sequence["Result"], with_text: bool) -> list[dict[str, Any]]:
    from rungwise.core.texts import texts_of
    from rungwise.core.trials import TRIALS_FILE

    rows = []
    for result in (result for result in found if "trials" in result.artifacts):
        texts = texts_of(result)
        for row in result.artifact("trials").read_table(TRIALS_FILE).to_pylist():
            origin = {"profile": result.request.profile, "result": result.id}
            text = next(texts)._asdict() if with_text else {}
            rows.append(origin | row | {name: dict(row[name]) for name in _MAPS} | text)
    return rows


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    spread = {f"{name}.{key}": value for name in _MAPS for key, value in row[name].items()}
    return {name: value for name, value in row.items() if name not in _MAPS} | spread


def _print_scores(found: Sequence["Result"], baseline: str | None) -> None:
    from rungwise.cli.scores import print_overview, print_result

    printed = set[str]()
    for result in found:
        print_result(result, printed)
        echo()
    print_overview(found, baseline)


def _print_trials(found: Sequence["Result"], with_text: bool) -> None:
    for result in found:
        rows = [_flat(row) for row in _trial_rows([result], with_text)]
        shown = ("item", "rung", "condition", "split", "sample", "train_seed", "status", "answer")
        texts = ("prompt", "response", "gold")
        columns = [name for name in (*shown, *texts) if any(row.get(name) for row in rows)]
        left = len(columns)
        columns += dict.fromkeys(key for row in rows for key in row if key.startswith("metrics."))
        echo(str(result.request), "bold")
        cells = ([_short(row.get(column)) for column in columns] for row in rows)
        print_table([column.removeprefix("metrics.") for column in columns], cells, left=left)


def _short(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return "" if value is None else " ".join(str(value).split())[:60]


def _print_history(found: Sequence["Result"]) -> None:
    from rungwise.core.charts import with_interval
    from rungwise.report.leaderboard import short_marks

    rows = [
        (
            result.request,
            f"{result.finished_at:%Y-%m-%d %H:%M}",
            result.id,
            (score := result.headline) and score.n,
            score and with_interval(score, result.metric(score.metric)),
            ", ".join([*["stand-in"] * bool(result.scope.stand_in), *short_marks(result)]),
        )
        for result in found
    ]
    print_table(["evaluation", "finished (UTC)", "result", "n", "overall", ""], rows, left=3)


def _print_for_a_paper(
    lab: "Lab", found: Sequence["Result"], latex: bool, baseline: str | None
) -> None:
    from rungwise.lab.publishing import reported_benchmarks
    from rungwise.report.paper import (
        latex_lab_tables,
        latex_protocols,
        latex_table,
        protocol_paragraph,
    )

    if latex:
        lab_table = latex_lab_tables(found, baseline) if len(found) > 1 else ""
        tables = latex_table(found, reported_benchmarks(lab, found))
        echo("\n\n".join(filter(None, [lab_table, tables, latex_protocols(found)])))
    else:
        echo("\n\n".join(protocol_paragraph(result) for result in found if result.scores))
