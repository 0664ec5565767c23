"""The stages that make data: the unseen prompts, training tasks and their demonstrations."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from rungwise.benchmarks.drawanything import tables
from rungwise.benchmarks.drawanything.declarations import (
    DEMONSTRATIONS_ARE_VALID,
    DRAWINGS_ARE_VALID,
    NO_LEAK,
    PAPER_STEPS,
    rung_of,
)
from rungwise.benchmarks.drawanything.drawings.demonstrator import demonstrations_of
from rungwise.benchmarks.drawanything.drawings.procedural import Drawing, procedural_drawings
from rungwise.benchmarks.drawanything.drawings.recordings import (
    RecordedDemonstration,
    drawing_of,
    read_recordings,
)
from rungwise.benchmarks.drawanything.drawings.sources import recordings_of
from rungwise.benchmarks.drawanything.drawings.strokes import read_drawings
from rungwise.benchmarks.drawanything.models import config_for
from rungwise.benchmarks.drawanything.settings import DrawAnythingSettings
from rungwise.benchmarks.drawanything.simulator.trajectory import Trajectory
from rungwise.core.findings import Finding, errors_in
from rungwise.core.sampling import spread_over_rungs
from rungwise.core.stage import Step
from rungwise.core.store.artifact import Draft
from rungwise.core.store.fingerprint import fingerprint

PROMPTS_PER_TASK = 5
WRONG_PROMPTS_FILE = "wrong-prompts.parquet"
POPULATION_FILE = "population.json"
STEP_LIMITS_FILE = "step-limits.json"  # only if a drawing needs more than `max_steps`


def build_tasks(step: Step[DrawAnythingSettings]) -> None:
    data = config_for(step.evaluation).data
    family = "train" if data.parts == (1, 6) else "train{}to{}".format(*data.parts)
    drawings = procedural_drawings(family, data.tasks, data.parts)
    step.out.write_table(tables.DRAWINGS_FILE, tables.drawings_table(drawings))
    unseen = tables.read_drawings_table(step.inputs["prompts"]).values()
    step.out.record_check(NO_LEAK.name, leaks(unseen, drawings))
    step.out.metadata |= {
        "tasks": len(drawings),
        **Counter(f"{part.kind}s" for d in drawings for part in d.parts),
    }


def build_demonstrations(step: Step[DrawAnythingSettings]) -> None:
    drawings = list(tables.read_drawings_table(step.inputs["tasks"]).values())
    _demonstrate(step, drawings, config_for(step.evaluation).data.demonstrations)


def build_prompts(step: Step[DrawAnythingSettings]) -> None:
    settings, source, out = step.settings, step.evaluation.request.source, step.out
    recorded: dict[str, list[RecordedDemonstration]] = {}
    findings: Sequence[Finding] = ()
    if source is None:
        all_drawings = procedural_drawings(settings.held_out, settings.unseen_tasks)
    elif files := recordings_of(source, step.resources.hub):
        recorded, findings = read_recordings(files)
        all_drawings = [drawing_of(task, of_task[0].episode) for task, of_task in recorded.items()]
    else:
        reading = read_drawings(Path(source), settings.max_steps, settings.encoding)
        all_drawings, findings = reading.drawings, reading.report.findings
    out.record_check(DRAWINGS_ARE_VALID.name, findings)
    if errors_in(findings) or not all_drawings:
        out.record_check(DEMONSTRATIONS_ARE_VALID.name, ())
        return
    drawings = spread_over_rungs(
        all_drawings,
        step.evaluation.request.limit,
        key=lambda d: d.name,
        rung=lambda d: rung_of(len(d.parts)),
    )
    out.write_table(tables.DRAWINGS_FILE, tables.drawings_table(drawings))
    content = [(drawing.name, fingerprint(drawing.parts_json())) for drawing in all_drawings]
    content += [
        (task, fingerprint([each.episode.angle, each.episode.actions.tobytes().hex()]))
        for task, recordings in recorded.items()
        for each in recordings
    ]
    out.write_json(
        POPULATION_FILE,
        {
            "digest": fingerprint(content),
            "tasks": Counter(rung_of(len(drawing.parts)) for drawing in all_drawings),
        },
    )
    if recorded:
        _write_recordings(out, {drawing.name: recorded[drawing.name] for drawing in drawings})
    else:
        longest = _demonstrate(step, drawings, PROMPTS_PER_TASK)
        limits = {name: n * 3 // 2 for name, n in longest.items() if n > settings.max_steps}
        # The paper's limit suits its own drawings. A lower one is the user's choice.
        if limits and source and settings.max_steps >= PAPER_STEPS:
            out.write_json(STEP_LIMITS_FILE, limits)
    wrong = [demonstrations_of(_wrong_drawing(drawing), 1)[0][0] for drawing in drawings]
    out.write_table(
        WRONG_PROMPTS_FILE, tables.episodes_table(wrong, task=[d.name for d in drawings])
    )


def _write_recordings(out: Draft, by_task: Mapping[str, Sequence[RecordedDemonstration]]) -> None:
    targets = {
        task: [recording.target() for recording in of_task] for task, of_task in by_task.items()
    }
    out.write_table(tables.TARGETS_FILE, tables.targets_table(targets))
    _write_episodes(
        out, {task: [each.episode for each in of_task] for task, of_task in by_task.items()}
    )
    faults = [
        fault
        for task, of_task in by_task.items()
        for recording, target in zip(of_task, targets[task], strict=True)
        for fault in recording.replay_faults(target)
    ]
    out.record_check(DEMONSTRATIONS_ARE_VALID.name, faults)


def _write_episodes(out: Draft, by_task: Mapping[str, Sequence[Trajectory]]) -> None:
    tasks = [task for task, of_task in by_task.items() for _ in of_task]
    episodes = [episode for of_task in by_task.values() for episode in of_task]
    out.write_table(tables.EPISODES_FILE, tables.episodes_table(episodes, task=tasks))
    steps = sum(len(episode.actions) for episode in episodes)
    out.metadata |= {"tasks": len(by_task), "demonstrations": len(episodes), "steps": steps}


def leaks(unseen: Iterable[Drawing], training: Iterable[Drawing]) -> Iterator[Finding]:
    trained_on = {drawing.parts_json(): drawing.name for drawing in training}
    for drawing in unseen:
        if twin := trained_on.get(drawing.parts_json()):
            yield Finding("error", "leak", drawing.name, f"it is the training drawing {twin}.")


def _wrong_drawing(drawing: Drawing) -> Drawing:
    """A different drawing of as many parts, which depends on no other task."""
    parts = min(len(drawing.parts), 6)
    return procedural_drawings(f"not-{drawing.name}", 1, (parts, parts))[0]


def _demonstrate(
    step: Step[DrawAnythingSettings], drawings: Sequence[Drawing], count: int
) -> dict[str, int]:
    """Writes scripted demonstrations, and returns the length of each drawing's longest."""
    made: dict[str, list[tuple[Trajectory, float]]] = {}
    with step.resources.progress.task("demonstrating", len(drawings)) as advance:
        for drawing in drawings:
            made[drawing.name] = demonstrations_of(drawing, count)
            advance(1)
    _write_episodes(
        step.out, {name: [each for each, _ in of_task] for name, of_task in made.items()}
    )
    step.out.record_check(DEMONSTRATIONS_ARE_VALID.name, tables.demonstration_faults(made))
    return {
        name: max(len(episode.actions) for episode, _ in of_task) for name, of_task in made.items()
    }
