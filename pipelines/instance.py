"""The one Dagster instance that the command line, the UI and schedules share."""

from importlib.resources import files
from pathlib import Path

import dagster as dg

from rungwise.core.files import remove, write_whole
from rungwise.lab.lab import Lab
from rungwise.resources.ownership import end_dead_runs


def instance_folder(lab: Lab) -> Path:
    return lab.home / "dagster"


def open_instance(lab: Lab) -> dg.DagsterInstance:
    folder = instance_folder(lab)
    half_made = folder / ".creating"
    # Processes that create the databases together corrupt them, and so does a kill meanwhile.
    with lab.store.machine_locks.exclusive("dagster"):
        if not (folder / "dagster.yaml").exists():
            packaged = files("rungwise.pipelines") / "dagster.yaml"
            write_whole(folder / "dagster.yaml", packaged.read_text(encoding="utf-8"))
            half_made.touch()
        elif half_made.exists():
            remove(folder / "history")
            remove(folder / "schedules")
        instance = dg.DagsterInstance.from_config(str(folder))
        end_dead_runs(instance)
        instance.all_asset_keys()  # the event log is created on first use
        instance.all_instigator_state()
        half_made.unlink(missing_ok=True)
    return instance
