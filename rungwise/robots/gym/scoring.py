"""A suite's rollouts as trials."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rungwise.core.results import Result
from rungwise.core.sections import Section, Table
from rungwise.core.stage import Step
from rungwise.core.store.fingerprint import fingerprint
from rungwise.core.trials import Scope, Stratum, Trial
from rungwise.remote.guest.environment import USUAL_STEPS
from rungwise.robots.gym.envs import described_in
from rungwise.robots.records import Rollout

Row = Mapping[str, Any]

_NO_SUCCESS = (
    "The environment does not say which episodes succeed. Set success_return to define it."
)


def score(
    step: Step[Any], rollouts: Sequence[Rollout], rungs: Mapping[str, str | None]
) -> tuple[list[Trial], Scope]:
    """`rungs` has each task's rung. A task without one is a rung by itself."""
    settings, described = step.settings, described_in(step.inputs["environment"])
    rung_of = {task["name"]: rungs.get(task["name"]) or task["name"] for task in described["tasks"]}
    order = list(dict.fromkeys(rung_of.values()))
    # Variants of one task may start alike from one seed. Tasks with their own instructions do not,
    # and are no ladder unless the suite puts them on rungs.
    has_rungs = any(rungs.values())
    are_variants = not has_rungs and not _differ_in_instruction(rollouts)
    step.out.metadata |= {} if has_rungs or are_variants else {"rungs_are_ordered": False}
    trials = [
        rollout.trial(
            metrics,
            instruction=rollout.instruction,
            item=f"{rollout.task}, seed {rollout.seed}",
            cluster=f"seed {rollout.seed}" if are_variants else None,
            rung=rung_of[rollout.task],
            rung_order=order.index(rung_of[rollout.task]),
            factors={"task": rollout.task} if has_rungs else {},
        )
        for rollout, metrics in _judged(rollouts, described["tasks"], settings.success_return)
    ]
    measured = settings.model_dump(
        include={"episodes", "first_seed", "max_steps", "success_return"}
    )
    sizes = Counter(rung_of.values())
    strata = [Stratum(rung=rung, items=count * settings.episodes) for rung, count in sizes.items()]
    is_whole = len({trial.item for trial in trials}) == len(rung_of) * settings.episodes
    return trials, Scope(
        data_digest=fingerprint([step.inputs["environment"].digest, measured]),
        protocol=_protocol(step, described, are_variants=are_variants),
        population=[] if is_whole else strata,
        notes=list(_notes(step, rollouts, trials)),
    )


def versions_section(result: Result) -> Iterator[Section]:
    if versions := result.artifact("environment").manifest.identity["versions"]:
        caption = "A file is given by the digest of its content."
        table = Table(columns=["package", "version"], rows=list(versions.items()), caption=caption)
        yield Section(title="Simulator", blocks=[table])


def _judged(
    rollouts: Sequence[Rollout], tasks: Sequence[Row], success_return: float | None
) -> Iterator[tuple[Rollout, dict[str, float]]]:
    """Some environments report success only when it comes. Their other episodes failed."""
    env_of = {task["name"]: task["env"] for task in tasks}
    reporting = {env_of[rollout.task] for rollout in rollouts if "success" in rollout.metrics}
    for rollout in rollouts:
        metrics = dict(rollout.metrics)
        if not rollout.error and env_of[rollout.task] in reporting:
            metrics = {"success": 0.0, **metrics}
        if success_return is not None and "return" in metrics:
            metrics["success"] = float(metrics["return"] >= success_return)
        yield rollout, metrics


def _differ_in_instruction(rollouts: Sequence[Rollout]) -> bool:
    """Whether each task keeps to one instruction, and not all to the same."""
    pairs = {(rollout.task, rollout.instruction) for rollout in rollouts if not rollout.error}
    return len(dict(pairs)) == len(pairs) and len({text for _, text in pairs}) > 1


def _notes(step: Step[Any], rollouts: Sequence[Rollout], trials: Sequence[Trial]) -> Iterator[str]:
    finished = [trial for trial in trials if trial.status == "ok"]
    if step.settings.rank_by == "success" and any("success" not in t.metrics for t in finished):
        yield _NO_SUCCESS
    if cut := sum(rollout.info.get("is_cut", False) for rollout in rollouts):
        yield (
            f"{cut} of {len(rollouts)} episodes were stopped after {USUAL_STEPS:,} steps, as the "
            "environment has no limit of its own. Set max_steps to choose one."
        )
    has_videos = any(name.endswith(".mp4") for name in step.inputs["rollouts"].manifest.files)
    if step.settings.videos and finished and not has_videos:
        yield "There are no videos: the environment gave no image."


def _protocol(step: Step[Any], described: Row, *, are_variants: bool) -> str:
    settings, tasks = step.settings, described["tasks"]
    environments = ", ".join(dict.fromkeys(task["env"] for task in tasks))
    usual = f"the environment's own limit, or else {USUAL_STEPS:,} steps"
    limit = f"{settings.max_steps} steps" if settings.max_steps else usual
    last_seed = settings.first_seed + settings.episodes - 1
    text = f"{step.evaluation.benchmark.title}: {len(tasks)} task{'s' * (len(tasks) > 1)} of "
    text += f"{environments}, reset with the seeds {settings.first_seed} to {last_seed}"
    text += f", for at most {limit}."
    if are_variants and len(tasks) > 1:
        text += " Episodes with one seed may start alike, so intervals count them as one cluster."
    if "robot" in described:
        return text
    rule = "is the environment's own verdict at any step, or else its registered reward threshold"
    if settings.success_return is not None:
        rule = f"is a return of {settings.success_return:g} or more"
    versions = ", ".join(f"{name} {version}" for name, version in described["versions"].items())
    return f"{text} Success {rule}. Versions: {versions}."
