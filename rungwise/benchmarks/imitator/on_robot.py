"""What differs when rollouts are played on a remote robot: it is told the task, and films it."""

from collections.abc import Mapping, Sequence
from typing import Any

from rungwise.benchmarks.imitator import world
from rungwise.benchmarks.imitator.settings import ImitatorSettings
from rungwise.benchmarks.imitator.stages import ROLLOUTS_OF
from rungwise.benchmarks.imitator.world.environment import ImitatorEnv
from rungwise.core.stage import Step
from rungwise.core.trials import Scope, Trial
from rungwise.remote.robot.records import filmed, on_robot


def described(cell: world.Cell, max_steps: int) -> dict[str, Any]:
    instruction = f"{world.TASKS[cell.task].caption} ({cell.key})"
    task = {"cell": vars(cell), "max_steps": max_steps}
    return {"benchmark": "imitator", "instruction": instruction, **task}


def environment_from(task: Mapping[str, Any]) -> ImitatorEnv:
    return ImitatorEnv(world.Cell(**task["cell"]), image_px=None, max_steps=int(task["max_steps"]))


def as_filmed(
    step: Step[ImitatorSettings], trials: Sequence[Trial], scope: Scope
) -> tuple[list[Trial], Scope]:
    """Unchanged, if they were played in the simulator."""
    stages = [step.inputs[name] for name in ROLLOUTS_OF.values()]
    robot = next(filter(None, (stage.manifest.identity.get("remote") for stage in stages)), None)
    if robot is None:
        return list(trials), scope
    places = [(stage, row) for stage in stages for row in range(stage.metadata["rollouts"])]
    played = [filmed(trial, *place, step.out) for trial, place in zip(trials, places, strict=True)]
    return played, on_robot(scope, robot, played)
