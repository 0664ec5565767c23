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
from rungwise.resources.ownership import is_on_workers


@dataclass
class RunSettings:
    """Gives all steps of a run one plan, and so one revision of the model."""

    launchpad: Mapping[str, Any] = field(default_factory=dict)
    plan: Plan | None = None  # given by a launcher that has planned already
    fresh_epoch: int = field(default_factory=new_epoch)

    def plan_for(self, benchmark: Benchmark[Any], key: str, resources: Resources) -> Plan:
        if self.plan is None:
            sent = self.launchpad.get("request")
            stored = (
                Request.model_validate_json(sent)
                if sent
                else stored_request(resources.store, benchmark.name, key)
            )
            if stored is None or stored.key != key:
                raise UsageError(
                    f"The store has no request for the partition '{key}'. Partitions come from "
                    "`rungwise run`, the lab file and its watchers, and cannot be added by hand."
                )
            request = self._changed(benchmark, stored)
            # Kept, so that the key's other assets are materialized with the same settings.
            if request != stored:
                save_request(resources.store, request)
            self.plan = Plan(Evaluation(benchmark, request, resources))
        return self.plan

    def _changed(self, benchmark: Benchmark[Any], stored: Request) -> Request:
        changes = {
            key: self.launchpad[key] for key in ("limit", "settings") if key in self.launchpad
        }
        changes["model"] = {"settings": self.launchpad.get("model", {})}
        if self.launchpad.get("fresh"):
            changes["epoch"] = self.fresh_epoch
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
        "request": dg.Field(str, is_required=False, description="In place of the stored request."),
    }
    return dg.ResourceDefinition(
        _run_settings,
        config_schema=schema,
        required_resource_keys={"store"},
        description=f"Changes to the stored request of a {benchmark.name} partition.",
    )


def _run_settings(context: dg.InitResourceContext) -> RunSettings:
    settings = RunSettings(context.resource_config)
    if context.resource_config["fresh"] and context.instance and context.run:
        # On a cluster each step has its own of these, and all must come to the same epoch.
        record = context.instance.get_run_record_by_id(context.run.run_id)
        if record and is_on_workers(context.resources.store, context.run.run_id):
            settings.fresh_epoch = round(record.create_timestamp.timestamp() * 1000)
    return settings
