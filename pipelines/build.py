"""Assembles a lab's Dagster definitions."""

import warnings
from collections.abc import Mapping

import dagster as dg

from rungwise.assets.graph import build_assets
from rungwise.lab.lab import Lab
from rungwise.pipelines import jobs
from rungwise.pipelines.instance import require_cluster_libraries
from rungwise.pipelines.schedules import build_schedules
from rungwise.pipelines.sensors import build_sensors
from rungwise.pipelines.unattended import evaluate_unattended
from rungwise.resources.settings import settings_key, settings_resource
from rungwise.resources.shared import shared_resources


def build_definitions(lab: Lab, replacements: Mapping[str, object] = {}) -> dg.Definitions:
    """`replacements` take the place of the resources with the same keys."""
    # Checks that know their partition are a preview feature, and the graph depends on them.
    warnings.filterwarnings("ignore", category=dg.PreviewWarning)
    benchmarks, faults = lab.benchmarks.working()
    for fault in faults:
        warnings.warn(str(fault), stacklevel=1)
    return dg.Definitions(
        assets=build_assets(lab, list(benchmarks.values())),
        jobs=[
            *map(jobs.benchmark_job, benchmarks.values()),
            jobs.publish_job(benchmarks.values()),
            jobs.check_sources_job(),
            evaluate_unattended,
        ],
        resources={
            **shared_resources(lab),
            **{settings_key(b): settings_resource(b) for b in benchmarks.values()},
            **replacements,
        },
        sensors=build_sensors(lab),
        schedules=build_schedules(lab),
        executor=_executor(lab),
    )


def _executor(lab: Lab) -> dg.ExecutorDefinition:
    if (declared := lab.declared.executor) is None:
        # A process for each step would spend seconds importing, and load each model again.
        return dg.in_process_executor
    require_cluster_libraries()
    from rungwise.pipelines.cluster.executor import cluster_executor

    return cluster_executor(lab, declared)
