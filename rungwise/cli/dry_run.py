"""What `rungwise run --dry-run` prints."""

from collections.abc import Sequence
from dataclasses import replace

from rungwise.cli.output import echo, echo_error
from rungwise.core.benchmark import Preview
from rungwise.core.errors import RungwiseError
from rungwise.lab.planner import Plan
from rungwise.report.formatting import pluralize


def print_plans(plans: Sequence[Plan]) -> int:
    """Print each plan and return the exit status. A request that fails does not stop the rest."""
    status, costs = 0, []
    for plan in plans:
        try:
            if preview := _print_plan(Plan(replace(plan.evaluation, dry_run=True))):
                costs.append(preview.cost_usd)
        except RungwiseError as error:
            echo_error(f"Error: {plan.evaluation.request}: {error}")
            status = max(status, error.exit_status)
        echo()
    known = [cost for cost in costs if cost is not None]
    if known:
        unknown = len(costs) - len(known)
        rest = f", plus {pluralize(unknown, 'evaluation')} of unknown price" if unknown else ""
        total = f"${sum(known):,.4f}" if any(known) else "$0"
        echo(f"Estimated cost: {total}{rest}.")
    elif costs:
        echo("Estimated cost: unknown.")
    return status


def _print_plan(plan: Plan) -> Preview | None:
    echo(str(plan.evaluation.request), "bold")
    statuses = plan.statuses()
    width = max(len(status.name) for status in statuses)
    for status in statuses:
        state = f"would run: {status.reason}" if status.reason else "up to date"
        echo(f"  {status.name:<{width}}  {state}")
    if preview := plan.evaluation.benchmark.preview(plan.evaluation):
        echo(f"  {preview.summary}")
        if preview.example:
            echo("  One request, exactly as it is sent:")
            echo(preview.example)
    return preview
