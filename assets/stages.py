"""One asset for each stage of a benchmark, with that stage's checks."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from rungwise.assets import metadata
from rungwise.assets.failures import explained_failures
from rungwise.assets.names import BENCHMARK_TAG, QUEUE_TAG, asset_key, identifier, partitions_of
from rungwise.core.benchmark import Benchmark
from rungwise.core.stage import Check, Stage
from rungwise.lab.executor import CPU, pool_of
from rungwise.lab.lab import Lab
from rungwise.lab.planner import stages_of
from rungwise.lab.regression import NO_REGRESSION, check_regression
from rungwise.resources.settings import settings_key
from rungwise.resources.shared import SHARED_KEYS, from_injected


def stage_assets(lab: Lab, benchmark: Benchmark[Any]) -> list[dg.AssetsDefinition]:
    *earlier, last = stages_of(benchmark).values()
    compared = last.name == "scores" and lab.declared.regression is not None
    return [
        *(_stage_asset(benchmark, stage) for stage in earlier),
        _stage_asset(benchmark, last, finishes=True, compared=compared),
    ]


def _stage_asset(
    benchmark: Benchmark[Any], stage: Stage[Any], *, finishes: bool = False, compared: bool = False
) -> dg.AssetsDefinition:
    key = asset_key(benchmark.name, stage.name)
    checks = [*stage.checks, NO_REGRESSION] if compared else stage.checks

    @dg.asset(
        key=key,
        deps=[asset_key(benchmark.name, need) for need in stage.needs],
        description=stage.description,
        group_name=identifier(benchmark.name),
        partitions_def=partitions_of(benchmark.name),
        check_specs=[_check_spec(benchmark, key, check) for check in checks],
        required_resource_keys={*SHARED_KEYS, settings_key(benchmark)},
        pool=pool_of(stage),
        op_tags={QUEUE_TAG: pool_of(stage) or CPU, BENCHMARK_TAG: benchmark.name},
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        settings = getattr(context.resources, settings_key(benchmark))
        with explained_failures():
            plan = settings.plan_for(
                benchmark, context.partition_key, from_injected(context.resources)
            )
            artifact = plan.materialize(stage.name)
            shown = metadata.of_artifact(artifact) | {"reused": stage.name not in plan.built}
            findings = {check.name: artifact.manifest.checks[check.name] for check in stage.checks}
            if finishes and artifact.passed:
                result = plan.finish()
                shown = metadata.of_result(result) | shown
                if compared:
                    findings[NO_REGRESSION.name] = check_regression(context.resources.lab, result)
        yield dg.MaterializeResult(
            metadata=shown,
            check_results=[metadata.check_result(*check) for check in findings.items()],
            data_version=dg.DataVersion(artifact.id),
        )

    return materialize


def _check_spec(benchmark: Benchmark[Any], key: dg.AssetKey, check: Check) -> dg.AssetCheckSpec:
    return dg.AssetCheckSpec(
        check.name,
        asset=key,
        description=check.description,
        blocking=check.blocking,
        partitions_def=partitions_of(benchmark.name),
    )
