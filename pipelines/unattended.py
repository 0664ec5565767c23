"""The job that watchers and schedules start: one model on all the benchmarks that fit it.

Each benchmark has partitions of its own, so no asset job can span them. This job launches theirs
in turn, as `rungwise run` does; they then share one loaded or served model, and one budget.
"""

from collections.abc import Sequence

import dagster as dg

from rungwise.assets.failures import explained_failures
from rungwise.core.errors import InputError, RunStoppedError
from rungwise.core.model import Model
from rungwise.lab.planner import FailedCheckError
from rungwise.lab.requests import Selection, requests_for
from rungwise.lab.watching import Ledger
from rungwise.pipelines.instance import owner_tag
from rungwise.pipelines.runner import Runner

UNATTENDED_TAG = "rungwise/unattended"  # dagster.yaml lets one such run go at a time
_NOT_THE_MODELS_FAULT = (RunStoppedError, FailedCheckError, InputError)


class Assignment(dg.Config):
    model: str  # a `Model` as JSON
    benchmarks: list[str]
    fresh: bool = False
    ledger_entry: str | None = None  # set by a watcher


@dg.op(required_resource_keys={"lab", "progress"})
def evaluate_model(context: dg.OpExecutionContext, config: Assignment) -> None:
    lab, model = context.resources.lab, Model.model_validate_json(config.model)
    context.instance.add_run_tags(context.run_id, owner_tag())
    selection = Selection(config.benchmarks, [model], fresh=config.fresh)
    with (
        explained_failures(),
        Runner.open(lab, context.resources.progress, instance=context.instance) as runner,
    ):
        outcomes = runner.run_all(requests_for(lab, selection))
    failed = [outcome for outcome in outcomes if not outcome.succeeded]
    reasons = [str(outcome.error or "Some attempts ended in errors.") for outcome in failed]
    reason = " ".join(dict.fromkeys(reasons))

    ledger = Ledger.now(lab.store)
    if config.ledger_entry and not failed:
        ledger.record_done(config.ledger_entry, model)
    elif config.ledger_entry and not any(
        isinstance(o.error, _NOT_THE_MODELS_FAULT) for o in failed
    ):
        ledger.record_failure(config.ledger_entry, model, reason)
    if failed:
        raise dg.Failure(f"{model.label}: {reason}", allow_retries=False)


@dg.job(tags={UNATTENDED_TAG: "true"})
def evaluate_unattended() -> None:
    """Evaluates one model on the lab's benchmarks. Watchers and schedules start it."""
    evaluate_model()


def run_request(
    model: Model, benchmarks: Sequence[str], *, fresh: bool = False, ledger_entry: str | None = None
) -> dg.RunRequest:
    assignment = Assignment(
        model=model.model_dump_json(),
        benchmarks=list(benchmarks),
        fresh=fresh,
        ledger_entry=ledger_entry,
    )
    return dg.RunRequest(
        run_config=dg.RunConfig(ops={evaluate_model.name: assignment}), tags={"model": model.label}
    )
