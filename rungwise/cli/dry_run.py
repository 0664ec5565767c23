"""What `rungwise run --dry-run` prints."""

from collections.abc import Sequence

from rungwise.cli.output import say
from rungwise.lab.planner import Plan


def print_plans(plans: Sequence[Plan]) -> None:
    costs: list[float | None] = []
    for plan in plans:
        say(str(plan.evaluation.request), "bold")
        statuses = plan.statuses()
        width = max(len(status.name) for status in statuses)
        for status in statuses:
            state = f"would run: {status.reason}" if status.reason else "up to date"
            say(f"  {status.name:<{width}}  {state}")
        if preview := plan.evaluation.benchmark.preview(plan.evaluation):
            say(f"  {preview.summary}")
            if preview.example:
                say("  One request, exactly as it is sent:")
                say(preview.example)
            costs.append(preview.cost_usd)
        say()
    if costs:
        known = [cost for cost in costs if cost is not None]
        unknown = len(costs) - len(known)
        rest = f", besides {unknown} evaluations whose price is unknown" if unknown else ""
        say(f"Estimated cost: ${sum(known):,.4f}{rest}." if known else "Estimated cost: unknown.")
