"""The stage `tasks`: instances generated from seeds, and the episodes that are played on them."""

from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import TYPE_CHECKING, Any, cast

from rungwise.benchmarks.lumina.episode import Episode, Task, messages_of
from rungwise.benchmarks.lumina.oracles import UNAIDED
from rungwise.benchmarks.lumina.settings import EXAMPLE_HORIZONS, EpisodeSettings
from rungwise.benchmarks.lumina.worlds import World
from rungwise.core.errors import UsageError
from rungwise.core.findings import Finding
from rungwise.core.sampling import coarse_to_fine, spread_over_rungs
from rungwise.core.stage import Check, Evaluation, Stage, Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.fingerprint import code_digest, seed_from
from rungwise.language import Message, Response

if TYPE_CHECKING:
    from rungwise.benchmarks.lumina.benchmark import LuminaBenchmark

Worlds = Mapping[str, type[World]]

_MAX_DRAWS = 2000  # for one new task
TASKS_FILE = "tasks.json"
SOLVABLE = Check(
    "tasks_match_their_horizon",
    "The expert solves each task, through the parser, in as many actions as its horizon says.",
)
_DECIDE_THE_TASKS = {"worlds", "horizons", "instances", "seed", "target_length", "branching"}


def worlds_of(evaluation: Evaluation[EpisodeSettings]) -> Worlds:
    return cast("LuminaBenchmark", evaluation.benchmark).worlds(evaluation.settings)


def generate_tasks(worlds: Worlds, settings: EpisodeSettings) -> list[Task]:
    """Generate distinct tasks, none of which is also an example."""
    tasks = []
    for world, kind in worlds.items():
        taken = {example.start for example in example_tasks(world, kind, settings)}
        for horizon in settings.horizons:
            rng = Random(seed_from(settings.seed, world, horizon))
            for index in range(settings.instances):
                draws = (kind.generate(rng, horizon, settings) for _ in range(_MAX_DRAWS))
                if not (start := next((draw for draw in draws if draw not in taken), None)):
                    raise UsageError(
                        f"instances: {kind.title} has only {index} different tasks at horizon "
                        f"{horizon}, besides the examples. Ask for fewer, or vary them more."
                    )
                taken.add(start)
                tasks.append(Task(f"{world}-{horizon}-{index}", world, horizon, start))
    return tasks


def example_tasks(world: str, kind: type[World], settings: EpisodeSettings) -> list[Task]:
    rng = Random(seed_from(settings.seed, world, "examples"))
    return [
        Task("example", world, horizon, kind.generate(rng, horizon, settings))
        for horizon in EXAMPLE_HORIZONS
    ]


def limited(tasks: Sequence[Task], limit: int | None) -> list[Task]:
    """A limited sample, spread over both horizons and worlds."""
    horizons = sorted({task.horizon for task in tasks})
    worlds = list(dict.fromkeys(task.world for task in tasks))

    def cell(task: Task) -> str:
        rung = horizons.index(task.horizon)
        return f"{(worlds.index(task.world) - rung) % len(worlds)} {rung:03}"

    # By name, the first cells are one for each horizon, with the worlds taking turns.
    cells = sorted(set(map(cell, tasks)))
    order = [*coarse_to_fine(cells[: len(horizons)]), *cells[len(horizons) :]]
    return spread_over_rungs(tasks, limit, key=lambda task: task.id, rung=cell, first_round=order)


def episodes_of(tasks: Sequence[Task], settings: EpisodeSettings) -> list[Episode]:
    """Each task under each condition, not yet begun."""
    examples: dict[tuple[str, str], list[Message]] = {
        (world, condition): _example_messages(
            example_tasks(world, kind, settings), condition, settings
        )
        for world, kind in {task.world: type(task.start) for task in tasks}.items()
        for condition in settings.conditions
    }
    return [
        Episode(task, condition, settings, examples[task.world, condition])
        for condition in settings.conditions
        for task in tasks
    ]


def played_by_the_expert(episode: Episode) -> Episode:
    while episode.turns_left:
        episode.receive(Response(text=episode.expert_reply()))
    return episode


def read_tasks(artifact: Artifact, worlds: Worlds) -> list[Task]:
    return [
        Task(**row | {"start": worlds[row["world"]].from_json(row["start"])})
        for row in artifact.read_json(TASKS_FILE)
    ]


def _example_messages(
    tasks: Sequence[Task], condition: str, settings: EpisodeSettings
) -> list[Message]:
    """The examples are played as real episodes, so they have exactly the same format."""
    tasks = tasks[: settings.examples]
    played = [played_by_the_expert(Episode(task, condition, settings)) for task in tasks]
    if failed := [episode.task for episode in played if not episode.succeeded]:
        raise UsageError(
            f"examples: the expert fails {failed[0].start.title}'s example at horizon "
            f"{failed[0].horizon}. Make that horizon solvable, or set examples=0."
        )
    return [
        message for episode in played for step in episode.steps for message in messages_of(step)
    ]


def _identity(evaluation: Evaluation[EpisodeSettings]) -> Mapping[str, Any]:
    return {
        "settings": evaluation.settings.model_dump(mode="json", include=_DECIDE_THE_TASKS),
        "code": code_digest("rungwise.benchmarks.lumina.worlds", __name__),
    }


def _build(step: Step[EpisodeSettings]) -> None:
    tasks = generate_tasks(worlds_of(step.evaluation), step.settings)
    rows = [task._asdict() | {"start": task.start.to_json()} for task in tasks]
    step.out.write_json(TASKS_FILE, rows)
    step.out.record_check(SOLVABLE.name, unsolvable(tasks, step.settings))
    step.out.metadata |= {
        "tasks": len(tasks),
        "preview": [
            {"id": task.id, "task": f"{task.start.goal()} {task.start.start()}"}
            for task in limited(tasks, 5)
        ],
    }


def unsolvable(tasks: Sequence[Task], settings: EpisodeSettings) -> Iterator[Finding]:
    for task in tasks:
        episode = played_by_the_expert(Episode(task, UNAIDED, settings))
        if not episode.succeeded or len(episode.steps) != task.horizon + 1:
            outcome = "succeeds" if episode.succeeded else "fails"
            message = (
                f"The expert {outcome} after {len(episode.steps)} turns. It should succeed in "
                f"{task.horizon + 1}: the horizon, and then done()."
            )
            yield Finding("error", "wrong-horizon", f"task {task.id}", message)


STAGE = Stage(
    name="tasks",
    description="One row is one generated task, with its world and its horizon.",
    build=_build,
    identity=_identity,
    checks=(SOLVABLE,),
)
