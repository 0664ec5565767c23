"""Schedules: asking hosted models again, and checking sources for drift."""

from collections.abc import Iterator

import dagster as dg

from rungwise.assets.names import identifier
from rungwise.lab.lab import Lab
from rungwise.lab.requests import fitting_benchmarks
from rungwise.lab.schema import Schedule
from rungwise.lab.watching import Ledger
from rungwise.pipelines import jobs
from rungwise.pipelines.unattended import evaluate_unattended, run_request

RUNNING = dg.DefaultScheduleStatus.RUNNING


def build_schedules(lab: Lab) -> list[dg.ScheduleDefinition]:
    declared = lab.declared.schedules.items()
    return [
        *(_reevaluation(lab, name, schedule) for name, schedule in declared if schedule.reevaluate),
        *(_source_check(name, schedule) for name, schedule in declared if schedule.check_sources),
    ]


def _reevaluation(lab: Lab, name: str, schedule: Schedule) -> dg.ScheduleDefinition:
    def fresh_runs(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest]:
        for target in schedule.reevaluate:
            watch = lab.declared.watch.get(target)
            # What a watch has not evaluated yet is the watcher's to start, within its budget.
            models = Ledger.now(lab.store).evaluated_by(target) if watch else [lab.models[target]]
            for model in models:
                if benchmarks := fitting_benchmarks(
                    lab, model, watch.benchmarks if watch else None
                ):
                    yield run_request(model, benchmarks, fresh=True)

    return dg.ScheduleDefinition(
        name=f"{identifier(name)}_reevaluate",
        description=f"Asks {', '.join(schedule.reevaluate)} again, and adds to their history.",
        job=evaluate_unattended,
        execution_fn=fresh_runs,
        cron_schedule=schedule.cron,
        execution_timezone=schedule.timezone,
        default_status=RUNNING,
    )


def _source_check(name: str, schedule: Schedule) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name=f"{identifier(name)}_check_sources",
        description="Reads and validates every source again, and reports drift.",
        job_name=jobs.CHECK_SOURCES,
        cron_schedule=schedule.cron,
        execution_timezone=schedule.timezone,
        default_status=RUNNING,
    )
