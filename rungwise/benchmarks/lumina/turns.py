"""The stage `turns`: the episodes are played, and what the model said at each turn is stored."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from random import Random
from typing import Any

from rungwise.benchmarks.lumina.episode import Episode, reply_with
from rungwise.benchmarks.lumina.oracles import UNAIDED
from rungwise.benchmarks.lumina.settings import EpisodeSettings
from rungwise.benchmarks.lumina.tasks import (
    episodes_of,
    generate_tasks,
    limited,
    played_by_the_expert,
    read_tasks,
    worlds_of,
)
from rungwise.benchmarks.lumina.worlds.base import NotRepeatableError
from rungwise.core.benchmark import Preview
from rungwise.core.errors import UsageError
from rungwise.core.stage import Evaluation, Stage, Step
from rungwise.core.store.artifact import Artifact, Draft
from rungwise.core.store.fingerprint import code_digest, fingerprint, seed_from
from rungwise.core.trials import storable
from rungwise.language import LLM, Response
from rungwise.language.models import llm_of
from rungwise.language.types import Query

TURNS_FILE = "turns.parquet"


def replayed(episodes: Sequence[Episode], artifact: Artifact) -> Sequence[Episode]:
    """Replays the stored responses into new episodes."""
    responses, digests = defaultdict(list), {}
    for cells in artifact.read_table(TURNS_FILE).to_pylist():
        place = cells.pop("task"), cells.pop("condition")
        del cells["turn"]
        digests[place] = cells.pop("episode_digest")
        responses[place].append(Response(**cells))
    for episode in episodes:
        place = episode.task.id, episode.condition
        for response in responses[place]:
            episode.receive(response)
        if place in digests and _digest(episode) != digests[place]:
            raise NotRepeatableError(episode.world.title)
    return episodes


def preview(evaluation: Evaluation[EpisodeSettings]) -> Preview:
    settings = evaluation.settings
    tasks = generate_tasks(worlds_of(evaluation), settings)
    episodes = episodes_of(limited(tasks, evaluation.request.limit), settings)
    if not (llm := _llm(replace(evaluation, dry_run=True))):
        return Preview("No model is called", episodes[0].shown, 0.0)
    waiting = {turn.dialogue.name: turn.query for turn in llm.resume(episodes)}
    unfinished = [
        (episode, waiting[episode.name]) for episode in episodes if episode.name in waiting
    ]
    summary = f"{len(unfinished):,} of {len(episodes):,} episodes are unfinished"
    if not unfinished:
        return Preview(summary, None, 0.0)
    summary += (
        f", with at most {sum(episode.turns_left for episode, _ in unfinished):,} turns to go"
    )
    backend = llm.backend
    example = backend.show(unfinished[0][1])
    if not backend.may_be_billed:
        return Preview(summary, example, 0.0)
    if backend.cost_usd(Response(input_tokens=1, output_tokens=1)) is None:
        return Preview(summary, example)
    max_usd = sum(
        episode.turns_left * (backend.cost_usd(_largest_average_turn(episode, query)) or 0)
        for episode, query in unfinished
    )
    summary += "; the cost is for every turn being taken and reaching its cap"
    return Preview(summary, example, max_usd)


def _digest(episode: Episode) -> str:
    """Covers what the model was shown, and how each of its steps was judged."""
    return fingerprint([[storable(step.shown), step.verdict] for step in episode.steps])


def _largest_average_turn(episode: Episode, query: Query) -> Response:
    cap = query.sampling.max_tokens
    # A turn adds a reply and an observation. A token is a character at the least.
    growth = (cap + len(episode.shown)) * episode.keeps_history
    input_tokens = query.estimated_input_tokens + growth * (episode.turns_left - 1) // 2
    return Response(input_tokens=input_tokens, output_tokens=cap)


def _llm(evaluation: Evaluation[EpisodeSettings]) -> LLM | None:
    llm = llm_of(evaluation)
    ranked = evaluation.settings.actions == "ranked"
    for kind in worlds_of(evaluation).values() if ranked else ():
        if not kind.lists_legal_actions():
            raise UsageError(f"actions: `ranked` needs {kind.title} to define `legal_actions`.")
    if llm and ranked and not llm.backend.gives_likelihoods:
        raise UsageError(
            f"actions: `ranked` needs likelihoods, which only an hf: model in this process gives. "
            f"Use `written` for {evaluation.model.label}."
        )
    return llm


def _identity(evaluation: Evaluation[EpisodeSettings]) -> Mapping[str, Any]:
    """The stage's identity. Hashing the code is safe, since the journal answers unchanged turns."""
    model = llm.stage_identity if (llm := _llm(evaluation)) else {"model": evaluation.model.spec}
    return {
        "code": code_digest(__name__),
        "settings": evaluation.settings,
        "model": model,
        "limit": evaluation.request.limit,
        "epoch": evaluation.request.epoch,
    }


def _build(step: Step[EpisodeSettings]) -> None:
    evaluation = step.evaluation
    tasks = limited(
        read_tasks(step.inputs["tasks"], worlds_of(evaluation)), evaluation.request.limit
    )
    episodes = episodes_of(tasks, step.settings)
    if llm := _llm(evaluation):
        step.journal(llm.identity)
        llm.converse(episodes)
        llm.record(step.out)
    elif evaluation.model.spec == "expert":
        episodes = [played_by_the_expert(episode) for episode in episodes]
    else:
        for episode in episodes:
            # Oracles do nothing for random play, so every condition repeats the unaided episode.
            seed = seed_from(f"{episode.task.id} {UNAIDED}", evaluation.request.epoch)
            _play_at_random(episode, Random(seed))
    _write(step.out, episodes)
    ends = filter(None, (episode.interruption for episode in episodes))
    for cause, count in Counter(end.text for end in ends if end.status == "error").most_common(1):
        step.resources.progress.note(f"{evaluation.model.label}: {count:,} × {cause}")


def _play_at_random(episode: Episode, rng: Random) -> None:
    while episode.turns_left:
        episode.receive(Response(text=reply_with(rng.choice(episode.world.legal_actions()))))


def _write(out: Draft, episodes: Sequence[Episode]) -> None:
    import pyarrow as pa

    turns = [(e, turn, response) for e in episodes for turn, response in enumerate(e.responses, 1)]
    digests = {episode.name: _digest(episode) for episode in episodes}
    columns: dict[str, list[Any]] = {
        "task": [episode.task.id for episode, _, _ in turns],
        "condition": [episode.condition for episode, _, _ in turns],
        "turn": [turn for _, turn, _ in turns],
        "episode_digest": [digests[episode.name] for episode, _, _ in turns],
    }
    for field in fields(Response):
        cells = (getattr(response, field.name) for *_, response in turns)
        columns[field.name] = [storable(cell) if isinstance(cell, str) else cell for cell in cells]
    out.write_table(TURNS_FILE, pa.table(columns))
    statuses = Counter(columns["status"])
    out.partial |= statuses["error"] > 0
    out.metadata |= {"episodes": len(episodes), "turns": len(turns), **statuses}


STAGE = Stage(
    name="turns",
    description="One row is what the model said at one turn of one episode.",
    build=_build,
    identity=_identity,
    needs=("tasks",),
    pool="gpu",
)
