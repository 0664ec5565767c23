"""The stage `trials`: each episode is replayed from its stored turns. It never calls a model."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rungwise.benchmarks.lumina.episode import Episode, Task
from rungwise.benchmarks.lumina.metrics import BAD_STEPS, STEP_ACCURACY, SUCCESS
from rungwise.benchmarks.lumina.settings import EpisodeSettings
from rungwise.benchmarks.lumina.tasks import Worlds, episodes_of, limited, read_tasks, worlds_of
from rungwise.benchmarks.lumina.transcripts import first_bad_turn, transcript
from rungwise.benchmarks.lumina.turns import replayed
from rungwise.benchmarks.lumina.worlds.custom import CustomWorld
from rungwise.core.scoring import trials_stage
from rungwise.core.stage import Evaluation, Step
from rungwise.core.store.fingerprint import code_digest, fingerprint
from rungwise.core.trials import Scope, Status, Stratum, Trial
from rungwise.language import LLM, unranked_reason
from rungwise.language.models import llm_of, settings_of
from rungwise.language.types import notes_on, usage_of

RANKED_LABEL = "legal actions ranked by likelihood, in place of free text"
_NOTABLE_SHARE = 0.2  # of steps


def _identity(evaluation: Evaluation[EpisodeSettings]) -> Mapping[str, Any]:
    model = settings_of(evaluation.model)
    return {
        "code": code_digest(str(__package__)),
        "settings": evaluation.settings,
        "model_settings": model.hashed(),
        "prices": [model.input_usd_per_mtok, model.output_usd_per_mtok],
        "limit": evaluation.request.limit,
    }


def _score(step: Step[EpisodeSettings]) -> tuple[Sequence[Trial], Scope]:
    settings, llm = step.settings, llm_of(step.evaluation)
    worlds = worlds_of(step.evaluation)
    tasks = read_tasks(step.inputs["tasks"], worlds)
    taken = limited(tasks, step.evaluation.request.limit)
    episodes = replayed(episodes_of(taken, settings), step.inputs["turns"])
    sizes = Counter(str(task.horizon) for task in tasks) if len(taken) < len(tasks) else {}
    scope = Scope(
        data_digest=fingerprint([(task.id, _content(task)) for task in tasks]),
        protocol=" ".join(_protocol(episodes[0], worlds, settings, llm)),
        population=[Stratum(rung=rung, items=count) for rung, count in sizes.items()],
        stand_in=RANKED_LABEL if llm and settings.actions == "ranked" else None,
        notes=list(_notes(episodes, llm)),
        unranked=unranked_reason(step.inputs["turns"]),
    )
    return [_trial(episode, settings, llm) for episode in episodes], scope


def _content(task: Task) -> list[str]:
    hidden = [task.start.solution] if isinstance(task.start, CustomWorld) else []
    return [task.start.goal(), task.start.start(), *hidden]


def _trial(episode: Episode, settings: EpisodeSettings, llm: LLM | None) -> Trial:
    task, status = episode.task, _status(episode)
    verdicts = Counter(f"{step.verdict}_steps" for step in episode.steps)
    shares = {metric.key: verdicts[metric.key] for metric in (STEP_ACCURACY, *BAD_STEPS)}
    metrics = {SUCCESS.key: float(episode.succeeded), "steps": sum(shares.values()), **shares}
    turns = len(episode.steps)
    usage: dict[str, float] = {"turns": turns, "turns_per_expert_turn": turns / (task.horizon + 1)}
    for response in episode.responses:
        for name, value in usage_of(response, llm.backend if llm else None).items():
            usage[name] = usage.get(name, 0) + value
    return Trial(
        item=task.id,
        status=status,
        metrics={} if status == "error" else metrics,
        rung=str(task.horizon),
        rung_order=task.horizon,
        condition=episode.condition,
        factors={"world": task.start.title},
        protocol=f"{settings.actions} actions",
        usage=usage,
        record=episode.name,
        details=list(transcript(episode)),
    )


def _status(episode: Episode) -> Status:
    if episode.interruption:
        # A cut-off or refusal does not matter once the episode is lost; an error can still be
        # retried.
        lost = episode.world.is_lost and episode.interruption.status != "error"
        return "ok" if lost else episode.interruption.status
    if not episode.succeeded and (turn := first_bad_turn(episode)):
        step = episode.steps[turn - 1]
        if step.verdict == "unreadable" and step.response.status == "cut_off":
            return "cut_off"
    return "ok"


def _protocol(
    first: Episode, worlds: Worlds, settings: EpisodeSettings, llm: LLM | None
) -> Iterator[str]:
    titles = ", ".join(kind.title for kind in worlds.values())
    what = f"Rungwise's re-implementation of LUMINA's worlds ({titles})"
    if isinstance(first.world, CustomWorld):
        what = f"LUMINA's protocol on {titles}"
    yield (
        f"{what}: {settings.instances} tasks "
        f"for each world and horizon from seed {settings.seed}, the same under every condition. "
        "The horizon is the number of the expert's actions before `done`. Each prompt shows "
        f"{settings.examples} of the expert's episodes under the same oracles. Step accuracy "
        "leaves out the steps taken once a task could no longer be solved."
    )
    if llm and settings.actions == "ranked":
        yield "The model wrote nothing: each turn took the legal action that it found likeliest."
    elif llm:
        sampling = llm.sampling(first.sampling)
        yield f"Each turn was a thought and an action, requested with {sampling}."
    if llm and (overrides := llm.settings.hashed()):
        yield f"The model had its own {', '.join(overrides)}."


def _notes(episodes: Sequence[Episode], llm: LLM | None) -> Iterator[str]:
    yield from notes_on([response for episode in episodes for response in episode.responses])
    verdicts = Counter(step.verdict for episode in episodes for step in episode.steps)
    judged = verdicts.total() - verdicts["unjudged"]
    if llm and verdicts["unreadable"] > _NOTABLE_SHARE * judged:
        remedy = "actions=ranked" if llm.backend.gives_likelihoods else "a higher max_tokens"
        yield (
            f"{verdicts['unreadable'] / judged:.0%} of the steps held no readable action, so the "
            f"scores mostly measure the reply format. Try {remedy}."
        )


STAGE = trials_stage(
    _score,
    identity=_identity,
    needs=("tasks", "turns"),
    description="One row is one episode: one task under one combination of oracles.",
)
