"""LIBERO-Gen's tasks in the official scene, with their authors' start states and protocol."""

from rungwise.benchmarks.libero.ingestion import selection_of
from rungwise.benchmarks.libero.official.plan import BPP, OfficialTask, Plan
from rungwise.benchmarks.libero.official.suites import instruction_of
from rungwise.benchmarks.libero.selection import another_goal
from rungwise.benchmarks.libero.settings import LiberoSettings
from rungwise.benchmarks.libero.tasks import bddl
from rungwise.benchmarks.libero.tasks.task import RUNGS, Task
from rungwise.core.stage import Evaluation
from rungwise.core.store.artifact import Artifact
from rungwise.robots.agents import is_script

# The authors' folder for each kind of task, by whether it is held out.
_VIEWS = {
    ("combination", False): "libero_spatial_selected_combinations_inverse_view",
    ("combination", True): "libero_spatial_selected_combinations_view",
    ("first_step", False): "libero_goal_chain_firststep_view",
    ("second_step", False): "libero_goal_chain_secondstep_view",
    ("chain", False): "libero_goal_chain_selected_inverse_view",
    ("chain", True): "libero_goal_chain_selected_view",
}


def plan_for(evaluation: Evaluation[LiberoSettings], tasks: Artifact) -> Plan:
    selection, max_steps = selection_of(tasks, evaluation), evaluation.settings.max_steps
    training, whole, evaluated = (
        [official_task(task, max_steps) for task in group]
        for group in (selection.training, selection.whole, selection.evaluated)
    )
    # A user's policy has unknown training tasks, so any evaluated task can be its control.
    others = [] if is_script(evaluation) else selection.training or selection.evaluated
    wrong_prompts = {
        task.name: official_task(wrong, max_steps)
        for task in selection.evaluated
        if task.held_out and (wrong := another_goal(task, others))
    }
    return Plan(BPP, RUNGS, training, whole, evaluated, wrong_prompts)


def official_task(task: Task, max_steps: int) -> OfficialTask:
    """The authors word a task by its file's name. A user's file is worded by its `:language`."""
    view = _VIEWS.get((task.kind, task.held_out))
    return OfficialTask(
        name=task.name,
        instruction=instruction_of(task.name) if view else task.problem.language,
        bddl=bddl.dumps(task.problem),
        file=view and f"{view}/{task.name}",
        max_steps=max_steps,
        rung=task.rung,
        split=task.split,
    )
