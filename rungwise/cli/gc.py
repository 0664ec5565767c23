"""`rungwise gc`."""

from typing import Annotated

import typer

from rungwise.cli.options import LabOption, open_lab
from rungwise.cli.output import say


def gc(
    keep_last: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Also drop all but the last N results of each key."),
    ] = None,
    unfinished: Annotated[
        bool, typer.Option("--unfinished", help="Also drop what interrupted runs would resume.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    lab_file: LabOption = None,
) -> None:
    """Free the space of what no result needs."""
    from rich.filesize import decimal

    from rungwise.lab.garbage import collect_garbage

    store = open_lab(lab_file).store
    garbage = collect_garbage(store, keep_last=keep_last, unfinished=unfinished, dry_run=dry_run)
    for kind in dict.fromkeys(item.kind for item in garbage):
        sizes = [item.size_bytes for item in garbage if item.kind == kind]
        say(f"  {kind}: {len(sizes):,} ({decimal(sum(sizes))})")
    total = decimal(sum(item.size_bytes for item in garbage))
    say(f"{'Would free' if dry_run else 'Freed'} {total}.")
