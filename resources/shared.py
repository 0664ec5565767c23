"""The resources that all benchmarks share: lab, store, hub, compute, robot, models, progress."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from rungwise.core.progress import ProgressInLines
from rungwise.core.resources import Resources
from rungwise.core.settings import Settings, validated
from rungwise.core.store import Store
from rungwise.lab.lab import Lab
from rungwise.language import LanguageModels
from rungwise.resources.config import config_fields
from rungwise.resources.ownership import is_on_workers, owner_tag

SHARED_KEYS = frozenset({"lab", "store", "hub", "compute", "robot", "language_models", "progress"})


def shared_resources(lab: Lab) -> dict[str, dg.ResourceDefinition]:
    """Each starts from the lab file. The Launchpad can change the hub, compute, robot, budget."""
    budget = lab.declared.budget

    def store(context: dg.InitResourceContext) -> Store:
        # Every run needs the store, so this is where each says whose it is.
        if context.instance and context.run and not is_on_workers(lab.store, context.run.run_id):
            context.instance.add_run_tags(context.run.run_id, owner_tag(lab.store))
        return lab.store

    def language_models(context: dg.InitResourceContext) -> Iterator[LanguageModels]:
        budget_usd = context.resource_config.get("budget_usd", budget.run_usd)
        name = context.resource_config.get("budget_name")
        with LanguageModels(budget_usd, budget.daily_usd, budget_name=name) as models:
            yield models

    def progress(context: dg.InitResourceContext) -> ProgressInLines:
        log = context.log or dg.get_dagster_logger()
        return ProgressInLines(lambda line: log.info("%s", line))

    return {
        "lab": dg.ResourceDefinition(lambda _: lab, description="What the lab file declares."),
        "store": dg.ResourceDefinition(
            store, description="Artifacts, journals and results, by fingerprint."
        ),
        "hub": _configurable(lab.declared.hub, "Where pretrained models and data sets come from."),
        "compute": _configurable(lab.declared.compute, "Device, precision and threads."),
        "robot": _configurable(lab.declared.robot, "The simulator, or a remote robot."),
        "language_models": dg.ResourceDefinition(
            language_models,
            config_schema={
                "budget_usd": dg.Field(float, is_required=False),
                "budget_name": dg.Field(
                    str, is_required=False, description="Runs that give one name share the budget."
                ),
            },
            description="Local, served and hosted language models, within the run's budget.",
        ),
        # Assets pass data through the store. Dagster's default would pickle to disk.
        "io_manager": dg.mem_io_manager,
        "progress": dg.ResourceDefinition(progress, description="Long work reports to the log."),
    }


def as_injected(resources: Resources) -> dict[str, object]:
    """Replacements by which several runs share a launcher's models, budget and progress bars."""
    return {"language_models": resources.get(LanguageModels), "progress": resources.progress}


def from_injected(injected: Any) -> Resources:
    """`context.resources` as the library takes them."""
    return Resources(
        injected.store,
        injected.hub,
        injected.compute,
        injected.progress,
        [injected.language_models, injected.robot],
    )


def _configurable(declared: Settings, description: str) -> dg.ResourceDefinition:
    return dg.ResourceDefinition(
        lambda context: validated(type(declared), context.resource_config),
        config_schema=config_fields(type(declared), declared.model_dump()),
        description=description,
    )
