"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rungwise.core.results import Result
    from rungwise.lab.lab import Lab

LabOption = Annotated[
    Path | None,
    typer.Option("--lab", metavar="FILE", help="The lab file, if not ./rungwise.yaml."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable."),
]
BenchmarkArgument = Annotated[
    str | None, typer.Argument(metavar="[NAME]", help="A benchmark. By default, all.")
]


def open_lab(path: Path | None) -> "Lab":
    from rungwise.lab.lab import Lab

    return Lab.load(path)


def results_of(lab: "Lab", benchmark: str | None) -> list["Result"]:
    """The current results. A name that is neither in the store nor a benchmark is refused."""
    from rungwise.core.results import current_results

    found = current_results(lab.store, benchmark)
    if benchmark and not found:
        lab.benchmarks.named(benchmark)
    return found
