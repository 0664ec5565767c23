"""A benchmark's settings for one run: profile < lab file < `--set` or the Launchpad."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from rungwise.core.benchmark import Benchmark
from rungwise.core.errors import UsageError
from rungwise.core.request import Request
from rungwise.core.resources import Resources
from rungwise.core.results import save_request, stored_request
from rungwise.core.settings import merged, validated
from rungwise.core.stage import Evaluation
from rungwise.lab.planner import Plan
from rungwise.lab.requests import new_epoch
from rungwise.resources.config import config_fields


@dataclass
class RunSettings:
    """Gives all steps of a run one plan, and so one revision of the model."""

    launchpad: Mapping[str, Any] = field(default_factory=dict)
    plan: Plan | None = None  # given by a launcher that has planned already

    def plan_for(self, benchmark: Benchmark[Any], key: str, resources: Resources) -> Plan:
        if self.plan is None:
            stored = stored_request(resources.store, benchmark.name, key)
            if stored is None:
                raise UsageError(
                    f"The store has no request for the partition '{key}'. Partitions come from "
                    "`rungwise run`, the lab file and its watchers, and cannot be added by hand."
                )
            request = self._changed(benchmark, stored)
            # Kept, so that the key's other assets are materialized with the same settings.
            save_request(resources.store, request)
            self.plan = Plan(Evaluation(benchmark, request, resources))
        return self.plan

    def _changed(self, benchmark: Benchmark[Any], stored: Request) -> Request:
        changes = {
            key: self.launchpad[key] for key in ("limit", "settings") if key in self.launchpad
        }
        changes["model"] = {"settings": self.launchpad.get("model", {})}
        if self.launchpad.get("fresh"):
            changes["epoch"] = new_epoch()
        request = validated(Request, merged(stored.model_dump(), changes))
        benchmark.resolve_settings(request.profile, request.settings)
        validated(benchmark.model_settings(request.model), request.model.settings, under=("model",))
        return request


def settings_key(benchmark: Benchmark[Any]) -> str:
    return f"{benchmark.name.replace('-', '_')}_settings"


def settings_resource(benchmark: Benchmark[Any]) -> dg.ResourceDefinition:
    schema = {
        "settings": dg.Field(config_fields(benchmark.settings_type), default_value={}),
        "model": dg.Field(dict, default_value={}, description="The model's settings."),
        "limit": dg.Field(dg.Noneable(int), is_required=False, description="null runs all items."),
        "fresh": dg.Field(bool, default_value=False, description="Ask the model again."),
    }
    return dg.ResourceDefinition(
        lambda context: RunSettings(context.resource_config),
        config_schema=schema,
        description=f"Changes to the stored request of a {benchmark.name} partition.",
    )
