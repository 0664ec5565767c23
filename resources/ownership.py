"""Which process a run belongs to, so that a killed one can be told from a slow one."""

import os
import socket

import dagster as dg
import psutil

OWNER_TAG = ".rungwise/owner"  # the UI hides tags that start with a dot


def owner_tag() -> dict[str, str]:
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
