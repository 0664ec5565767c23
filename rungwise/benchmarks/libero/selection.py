"""Which tasks a model trains on, and which it is evaluated on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rungwise.benchmarks.libero.settings import MODELS, LiberoSettings
from rungwise.benchmarks.libero.tasks.task import Task
from rungwise.core.sampling import spread_over_rungs
from rungwise.core.stage import Evaluation
from rungwise.core.store.fingerprint import fingerprint

_SMOKE_TRAINING_TASKS = 4


@dataclass(frozen=True)
class Selection:
    training: list[Task]  # none for a reference or an outside policy
    whole: list[Task]  # what is evaluated without a limit
    evaluated: list[Task]

    @property
    def demonstrated(self) -> list[Task]:
        """An evaluated task's demonstrations are its prompts."""
        return list({task.key: task for task in (*self.evaluated, *self.training)}.values())


def training_set(tasks: Sequence[Task], name: str = "") -> list[Task]:
    """The published training tasks, or the subset that a model's spec names after its colon."""
    training = [task for task in tasks if not task.held_out]
    match name:
        case "no-second-steps":
            return [task for task in training if task.kind != "second_step"]
        case "strict":  # four held-out chains are otherwise trained on in reverse
            goals = {frozenset(t.problem.goal) for t in tasks if t.held_out}
            return [task for task in training if frozenset(task.problem.goal) not in goals]
        case "three-tasks":
            return _sample(training, 3)
    return training


def select(
    generated: Sequence[Task], from_source: Sequence[Task], evaluation: Evaluation[LiberoSettings]
) -> Selection:
    model, request = evaluation.model, evaluation.request
    is_trained, seen_tasks = model.kind in MODELS, evaluation.settings.seen_tasks
    training = training_set(generated, model.name if is_trained else "")
    # A model with a smaller training set has not seen every file that the whole set holds.
    trained_on = {task.problem.content for task in training}
    files = [replace(task, held_out=task.problem.content not in trained_on) for task in from_source]
    if request.profile == "smoke" and is_trained:
        training = _sample(training, _SMOKE_TRAINING_TASKS)
    seen = _sample(training, None if seen_tasks == "all" else seen_tasks)
    published = [*(task for task in generated if task.held_out), *seen]
    whole = sorted(files or published, key=lambda task: not task.held_out)
    return Selection(training if is_trained else [], whole, _sample(whole, request.limit))


def another_goal(task: Task, among: Sequence[Task]) -> Task | None:
    """A task that shares no atom with this one's goal, from the same start if there is one."""
    others = [other for other in among if not set(other.problem.steps) & set(task.problem.steps)]
    return min(
        others,
        key=lambda other: (
            other.problem.init != task.problem.init,
            fingerprint([task.key, other.key]),
        ),
        default=None,
    )


def _sample(tasks: Sequence[Task], count: int | None) -> list[Task]:
    return spread_over_rungs(tasks, count, key=lambda task: task.name, rung=lambda task: task.rung)
