"""The stage `tasks`: the generator's tasks and a user's files, checked and stored as BDDL."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rungwise.benchmarks.libero.declarations import NO_LEAK, TASKS_ARE_VALID
from rungwise.benchmarks.libero.environment import LiberoTask
from rungwise.benchmarks.libero.selection import Selection, select
from rungwise.benchmarks.libero.settings import LiberoSettings
from rungwise.benchmarks.libero.tasks import bddl
from rungwise.benchmarks.libero.tasks.problem import Problem
from rungwise.benchmarks.libero.tasks.task import Task
from rungwise.benchmarks.libero.world.layout import NoRoomError
from rungwise.benchmarks.libero.world.rules import faults_at_start
from rungwise.benchmarks.libero.world.scenes import unsupported_parts
from rungwise.core.errors import InputError
from rungwise.core.findings import Finding, Severity
from rungwise.core.stage import Evaluation, Step
from rungwise.core.store.artifact import Artifact
from rungwise.sim.environment import TabletopEnv

INDEX_FILE = "tasks.json"
_read: dict[str, list[Task]] = {}


def read_source(
    path: Path, jitter_m: float, unsupported: Severity | None
) -> tuple[dict[str, Problem], list[Finding]]:
    """The problems by name, and what is wrong. A valid file may still be beyond our models.

    With None for `unsupported`, the files are only parsed: the official scene has every model.
    """
    problems, findings = {}, []
    if not (files := bddl.task_files(path)):
        findings.append(Finding("error", "no-tasks", str(path), "it holds no .bddl file."))
    for file in files:
        try:
            problem = bddl.read_problem(file)
        except InputError as error:
            findings.append(Finding("error", "malformed", error.where, error.cause))
            continue
        name = (file.relative_to(path) if path.is_dir() else Path(file.name)).with_suffix("")
        problems[name.as_posix()] = problem
        if unsupported is None:
            continue
        limits = [
            Finding(unsupported, "cannot-simulate", f"{file}, {problem.places[subject]}", cause)
            for subject, cause in unsupported_parts(problem)
        ]
        findings += limits or _start_findings(file, LiberoTask(problem, jitter_m))
    return problems, findings


def build_tasks(generated: Sequence[Task], step: Step[LiberoSettings]) -> None:
    source, out = step.evaluation.request.source, step.out
    unsupported: Severity | None = "error" if step.settings.scene == "rebuilt" else None
    problems, findings = (
        read_source(Path(source), step.settings.jitter_m, unsupported) if source else ({}, [])
    )
    trained_on = {task.problem.content for task in generated if not task.held_out}
    from_source = [
        Task(name, p, "file", p.content not in trained_on) for name, p in problems.items()
    ]
    index = []
    for task in (*generated, *from_source):
        file = f"{'source' if task.kind == 'file' else task.split}/{task.name}.bddl"
        out.path(file).write_text(bddl.dumps(task.problem), encoding="utf-8", newline="\n")
        index.append({"name": task.name, "kind": task.kind, "split": task.split, "file": file})
    out.write_json(INDEX_FILE, index)
    out.record_check(TASKS_ARE_VALID.name, findings)
    out.record_check(
        NO_LEAK.name,
        [
            Finding("error", "leak", task.name, "a training task has the same start and goal.")
            for task in generated
            if task.held_out and task.problem.content in trained_on
        ],
    )
    out.metadata |= {
        "generated": len(generated),
        "from_source": len(from_source),
        "preview": index[-5:],
    }


def tasks_in(stored: Artifact) -> list[Task]:
    if stored.digest not in _read:  # every later stage asks, and parsing them all takes a while
        _read[stored.digest] = [
            Task(
                row["name"],
                bddl.read_problem(stored.path(row["file"])),
                row["kind"],
                row["split"] == "unseen",
            )
            for row in stored.read_json(INDEX_FILE)
        ]
    return _read[stored.digest]


def selection_of(stored: Artifact, evaluation: Evaluation[LiberoSettings]) -> Selection:
    tasks = tasks_in(stored)
    generated = [task for task in tasks if task.kind != "file"]
    return select(generated, tasks[len(generated) :], evaluation)


def _start_findings(file: Path, task: LiberoTask) -> Iterator[Finding]:
    env = TabletopEnv(task, image_px=None)
    try:
        env.reset(seed=0)
    except NoRoomError as error:
        yield Finding("error", "no-room", str(file), str(error))
        return
    for code, atom, cause in faults_at_start(task.problem, env.world, task.jitter_m):
        yield Finding("error", code, f"{file}, {task.problem.places[atom]}", cause)
