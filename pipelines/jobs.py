"""The asset jobs: one for each benchmark, one that publishes, and one that checks the sources."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import dagster as dg

from rungwise.assets.graph import published_keys, stage_keys
from rungwise.assets.names import SOURCES, identifier
from rungwise.core.benchmark import Benchmark

if TYPE_CHECKING:
    from dagster._core.definitions.unresolved_asset_job_definition import (
        UnresolvedAssetJobDefinition as AssetJob,
    )

PUBLISH = "publish"
CHECK_SOURCES = "check_sources"


def benchmark_job(benchmark: Benchmark[Any]) -> "AssetJob":
    return dg.define_asset_job(
        identifier(benchmark.name), stage_keys(benchmark), description=benchmark.description
    )


def publish_job(benchmarks: Iterable[Benchmark[Any]]) -> "AssetJob":
    description = "Judges the claims, and refreshes the leaderboard and the report."
    return _on_this_machine(PUBLISH, published_keys(benchmarks), description)


def check_sources_job() -> "AssetJob":
    description = "Reads and validates every source again, and reports drift."
    return _on_this_machine(CHECK_SOURCES, [SOURCES], description)


def _on_this_machine(name: str, assets: list[dg.AssetKey], description: str) -> "AssetJob":
    """Even with a cluster: the report is a folder of the machine that asks for it."""
    return dg.define_asset_job(
        name, assets, description=description, executor_def=dg.in_process_executor
    )
