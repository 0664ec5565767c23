"""`rungwise check`."""

from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from rungwise.cli.options import JsonOption, LabOption, SetOption, open_lab
from rungwise.cli.output import echo, print_json
from rungwise.core.errors import InputError, UsageError
from rungwise.core.findings import CheckReport, Finding, errors_in

if TYPE_CHECKING:
    from rungwise.lab.registry import Registry

_CHILDREN_TRIED = 20


def check(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A file, a folder, or hf:ORG/NAME.")],
    benchmark: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="Check it as this benchmark's data.")
    ] = None,
    assignments: SetOption = None,
    as_json: JsonOption = False,
    lab_file: LabOption = None,
) -> None:
    """Validate a data set, without running anything."""
    from rungwise.core.settings import merged
    from rungwise.lab.assignments import nested, parse_assignments

    lab = open_lab(lab_file)
    registry, options = lab.benchmarks, nested(parse_assignments(assignments or ()))
    if not path.exists():
        if not path.as_posix().startswith("hf:"):
            raise UsageError(f"{path}: no such file or folder.")
        options = merged({"hub": lab.declared.hub.model_dump()}, options)
    try:
        if benchmark:
            report = registry.named(benchmark).check(path, options)
        elif reader := registry.reader_of(path):
            report = reader.check(path, options)
        else:
            raise InputError(
                path, f"no benchmark recognises this kind of data. {_hint(registry, path)}"
            )
    except InputError as error:
        finding = Finding("error", "unreadable", error.where, error.cause)
        report = CheckReport("unknown", findings=[finding])
    if as_json:
        print_json(report.to_json())
    else:
        _print_report(path, report)
    raise typer.Exit(0 if report.ok else 1)


def _hint(registry: "Registry", path: Path) -> str:
    """Suggest a parent or child folder, since a path is often one level off."""
    from rungwise.core.utils.files import children

    near = [path.parent, *children(path)[:_CHILDREN_TRIED]] if path.is_dir() else []
    if known := next((p for p in near if p.is_dir() and registry.reader_of(p)), None):
        return f"Did you mean {known}?"
    return "Name one with --as."


def _print_report(path: Path, report: CheckReport) -> None:
    from rungwise.report.formatting import pluralize

    counts = ", ".join(f"{name}: {count:,}" for name, count in report.counts.items())
    kind = "" if report.kind == "unknown" else f", read as {report.kind}"
    echo(f"{path}{kind}{f' ({counts})' if counts else ''}", "bold")
    for name, text in report.read_as.items():
        if "\n" in text:
            echo(f"{name.capitalize()}:", "dim")
            echo(indent(text, "  | ", lambda _: True))
        else:
            echo(f"{name.capitalize()}: {text}")
    for finding in sorted(report.findings, key=lambda finding: finding.severity):
        style = "red" if finding.severity == "error" else "yellow"
        echo(f"{finding.severity} [{finding.code}] {finding}", style)
    errors = len(errors_in(report.findings))
    tally = f"{pluralize(errors, 'error')}, {pluralize(len(report.findings) - errors, 'warning')}"
    echo(f"{'Passed' if report.ok else 'Failed'}: {tally}.")
