"""The one Dagster instance that the command line, the UI and schedules share."""

import os
import socket
from importlib.resources import files
from pathlib import Path

import dagster as dg
import psutil

from rungwise.core.files import remove, write_whole
from rungwise.lab.lab import Lab

OWNER_TAG = ".rungwise/owner"  # the UI hides tags that start with a dot


def instance_folder(lab: Lab) -> Path:
    return lab.home / "dagster"


def open_instance(lab: Lab) -> dg.DagsterInstance:
    folder = instance_folder(lab)
    half_made = folder / ".creating"
    # Processes that create the databases together corrupt them, and so does a kill meanwhile.
    with lab.store.lock("dagster"):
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


def owner_tag() -> dict[str, str]:
    """Names this process, so that a later one can tell whether its runs are still alive."""
    return {OWNER_TAG: _describe(os.getpid())}


def end_dead_runs(instance: dg.DagsterInstance) -> None:
    """Marks as failed the runs of this machine whose process was killed. Dagster never would."""
    unfinished = [
        dg.DagsterRunStatus.NOT_STARTED,
        dg.DagsterRunStatus.STARTED,
        dg.DagsterRunStatus.CANCELING,
    ]
    for run in instance.get_runs(dg.RunsFilter(statuses=unfinished)):
        owner = run.tags.get(OWNER_TAG, "")
        host, _, rest = owner.partition(" ")
        if host == socket.gethostname() and _describe(int(rest.split()[0])) != owner:
            instance.report_run_failed(run, "Its process was killed. Run it again to resume.")


def _describe(pid: int) -> str:
    try:
        process = psutil.Process(pid)
        # Process ids are reused, so the start time is part of the name. It is counted from boot,
        # which a change of the clock does not move.
        alive = process.status() != psutil.STATUS_ZOMBIE
        started = f"{process.create_time() - psutil.boot_time():.0f}" if alive else "ended"
    except psutil.Error:
        started = "ended"
    return f"{socket.gethostname()} {pid} {started}"
