"""`rungwise doctor`."""

from dataclasses import asdict

import typer

from rungwise.cli.options import JsonOption, LabOption
from rungwise.cli.output import print_json, print_table


def doctor(as_json: JsonOption = False, lab_file: LabOption = None) -> None:
    """Say what works on this machine, and what is missing."""
    from rungwise.lab.diagnosis import diagnose

    diagnoses = list(diagnose(lab_file))
    if as_json:
        print_json([asdict(diagnosis) for diagnosis in diagnoses])
    else:
        rows = ((found.subject, found.state, found.detail) for found in diagnoses)
        print_table(["what", "state", "detail"], rows, left=3)
    raise typer.Exit(int(any(found.state == "broken" for found in diagnoses)))
