"""Starts Dagster runs in this process, on resources that they all share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from rungwise.assets.graph import published_keys
from rungwise.assets.names import identifier, partitions_of
from rungwise.core.errors import RungwiseError
from rungwise.core.resources import Resources
from rungwise.lab.lab import Lab
from rungwise.lab.planner import Plan
from rungwise.lab.publishing import reported_benchmarks
from rungwise.pipelines import jobs
from rungwise.resources.ownership import owner_tag
from rungwise.resources.settings import RunSettings, settings_key
from rungwise.resources.shared import as_injected

# With this tag, the UI lists a run on its job's page.
_CODE_LOCATION = {".dagster/repository": "__repository__@rungwise"}


@dataclass(frozen=True)
class Launcher:
    lab: Lab
    resources: Resources
    instance: dg.DagsterInstance
    verbose: bool = False

    def evaluate(self, plan: Plan) -> None:
        """Runs the benchmark's job for one partition. The plan tells of a failed check."""
        request = plan.evaluation.request
        self.instance.add_dynamic_partitions(
            str(partitions_of(request.benchmark).name), [request.key]
        )
        self._run(
            identifier(request.benchmark),
            replacements={settings_key(plan.evaluation.benchmark): RunSettings(plan=plan)},
            partition=request.key,
            tags={"model": request.model.label, "dataset": request.dataset},
        )

    def publish(self) -> None:
        self._run(jobs.PUBLISH, assets=published_keys(reported_benchmarks(self.lab).values()))

    def _run(
        self,
        job: str,
        *,
        replacements: Mapping[str, object] = {},
        partition: str | None = None,
        assets: Sequence[dg.AssetKey] | None = None,
        tags: Mapping[str, str] = {},
    ) -> None:
        # The definitions include the job that watchers start, which in turn launches runs.
        from rungwise.pipelines.build import build_definitions

        definitions = build_definitions(self.lab, {**as_injected(self.resources), **replacements})
        log_level = "DEBUG" if self.verbose else "CRITICAL"
        config: dict[str, Any] = {"loggers": {"console": {"config": {"log_level": log_level}}}}
        try:
            definitions.resolve_job_def(job).execute_in_process(
                config,
                instance=self.instance,
                partition_key=partition,
                asset_selection=assets,
                tags={**tags, **owner_tag(), **_CODE_LOCATION},
            )
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        except dg.Failure as failure:
            cause = failure.__cause__
            raise cause if isinstance(cause, RungwiseError) else failure from None
        except dg.DagsterError as error:
            if type(error).__name__ != "DagsterAssetCheckFailedError":  # which has no public name
                raise
