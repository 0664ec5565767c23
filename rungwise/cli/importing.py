"""`rungwise import`."""

from pathlib import Path
from typing import Annotated

import typer

from rungwise.cli.options import LabOption, open_lab
from rungwise.cli.output import say
from rungwise.core.errors import UsageError


def import_trials(
    path: Annotated[Path, typer.Argument(help="A log, a folder of logs or a spreadsheet.")],
    label: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model's name in results.")
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="NAME", help="The data's name in results.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=NAME",
            help="Where the rung is, as in rung=grade, or any field of a spreadsheet. Repeatable.",
        ),
    ] = None,
    lab_file: LabOption = None,
) -> None:
    """Import trials from lm-eval, Inspect, LeRobot or a spreadsheet of robot trials."""
    from rungwise.cli.scores import print_overview, print_result
    from rungwise.lab.importing import Choices, import_results

    columns = {}
    for text in column or ():
        field, _, name = (part.strip() for part in text.partition("="))
        if not name:
            raise UsageError(f"--column {text}: write FIELD=NAME, such as rung=grade.")
        columns[field] = name
    choices = Choices(label=label, dataset=dataset, columns=columns)
    results = import_results(open_lab(lab_file).store, path, choices)
    for result in results:
        print_result(result)
        say()
    print_overview(results)
    say("Stored. See them with `rungwise results`, `rungwise compare` and `rungwise report`.")
