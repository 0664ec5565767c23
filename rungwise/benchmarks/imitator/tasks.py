"""The stage `tasks`: the declared tasks as a table, and proof that what is held out is new."""

from collections.abc import Iterator

import pyarrow as pa

from rungwise.benchmarks.imitator import world
from rungwise.benchmarks.imitator.declarations import SUBSTITUTES_ARE_NEW, UNSEEN_IS_UNSEEN
from rungwise.benchmarks.imitator.settings import ImitatorSettings
from rungwise.benchmarks.imitator.world import CORPORA
from rungwise.core.findings import Finding
from rungwise.core.stage import Step


def build_tasks(step: Step[ImitatorSettings]) -> None:
    rows = [
        {
            "task": task.name,
            "human": task.human,
            "caption": task.caption,
            "skills": " ".join(task.skills),
            "smallest_corpus": next((n for n in CORPORA if task.name in world.corpus(n)), None),
        }
        for task in world.TASKS.values()
    ]
    step.out.write_table("tasks.parquet", pa.Table.from_pylist(rows))
    step.out.record_check(UNSEEN_IS_UNSEEN.name, _leaked_tasks())
    step.out.record_check(SUBSTITUTES_ARE_NEW.name, _leaked_substitutes())
    sequences = len({row["skills"] for row in rows})
    step.out.metadata |= {"tasks": len(rows), "skill_sequences": sequences, "preview": rows[:5]}


def _leaked_tasks() -> Iterator[Finding]:
    """Compares the skills and objects of tasks, so that renaming one does not hide a leak."""

    def act(name: str) -> list[tuple[str, ...]]:
        task = world.TASKS[name]
        placements = task.placements("L0")
        return [
            (step.skill, *(placements[role].name for role in step.roles)) for step in task.steps
        ]

    for unseen in world.UNSEEN:
        for name in (name for name in world.corpus(CORPORA[-1]) if act(name) == act(unseen)):
            cause = f"{name}, which is trained on, does the same with the same objects."
            yield Finding("error", "unseen-in-corpus", unseen, cause)


def _leaked_substitutes() -> Iterator[Finding]:
    trained_on = {
        placement.name: cell
        for cell in world.cells(world.TASKS)
        for placement in world.TASKS[cell.task].placements(cell.level).values()
    }
    for cell in world.cells(world.SEEN, novel=True):
        task = world.TASKS[cell.task]
        for role in task.substitutes(cell.level, novel=True):
            if (name := task.placements(cell.level, novel=True)[role].name) in trained_on:
                cause = f"the {name} is also in {trained_on[name].key}, which is trained on."
                yield Finding("error", "substitute-in-training", cell.key, cause)
