"""The cache identity of each stage. `stages.py` has the stages themselves."""

from rungwise.benchmarks.imitator import world
from rungwise.benchmarks.imitator.declarations import REGIMES, VERSIONS, Regime
from rungwise.benchmarks.imitator.protocol import (
    attempts_of,
    chosen,
    corpus_of,
    is_scripted,
    regimes_of,
    variant_of,
)
from rungwise.benchmarks.imitator.settings import ImitatorSettings
from rungwise.benchmarks.imitator.videos import videos_of
from rungwise.core.errors import UsageError
from rungwise.core.stage import Evaluation
from rungwise.core.store.fingerprint import fingerprint
from rungwise.policies import imitators
from rungwise.policies.outside import is_outside
from rungwise.robots.benchmark import Identity, given_identity
from rungwise.sim import Robot

POLICY_OF: dict[Regime, str] = {
    "seen": "policy",
    "zero-shot": "policy",
    "scratch": "scratch_policy",
    "fine-tuned": "fine_tuned_policy",
}
REGIME_OF = {f"{regime.replace('-', '_')}_rollouts": regime for regime in REGIMES}  # by phase


def corpus_counts(evaluation: Evaluation[ImitatorSettings]) -> dict[str, int]:
    """How many demonstrations of each task, at each level."""
    seen, other = evaluation.settings.demonstrations, evaluation.settings.other_demonstrations
    return {task: seen if task in world.SEEN else other for task in corpus_of(evaluation)}


def shot_counts(evaluation: Evaluation[ImitatorSettings]) -> dict[str, int]:
    is_needed = {"scratch", "fine-tuned"} & set(regimes_of(evaluation))
    return dict.fromkeys(
        chosen(evaluation, world.UNSEEN) if is_needed else (), evaluation.settings.few_shots
    )


def tasks_shown(evaluation: Evaluation[ImitatorSettings]) -> list[str]:
    """The tasks whose video or caption the model is shown."""
    has_no_videos = evaluation.settings.is_official and not evaluation.request.source
    if is_scripted(evaluation.model) or has_no_videos:
        return []
    groups = (
        group for regime in regimes_of(evaluation) for group in attempts_of(evaluation, regime)
    )
    shown = {attempt.shown for group in groups for attempt in group}
    return sorted({*corpus_of(evaluation), *shot_counts(evaluation), *shown})


def scene_identity(evaluation: Evaluation[ImitatorSettings]) -> Identity:
    """The versions of the rebuilt scene and of its simulator."""
    return {"world": world.identity(), "robot": evaluation.resources.get(Robot).identity}


def official_identity(evaluation: Evaluation[ImitatorSettings]) -> Identity:
    """Also refuses what cannot run in the official scene, before any stage is built."""
    if not (is_outside(model := evaluation.model) or model.spec == "random"):
        raise UsageError(
            f"{model.label} exists only in the rebuilt scene. With scene=official, --model is "
            "`random` or your own policy, such as ws://HOST:PORT."
        )
    if evaluation.resources.get(Robot).address:
        raise UsageError("scene=official runs in ManiSkill, and takes no robot.address.")
    return evaluation.settings.official.identity(evaluation.store)


def demonstration_identity(evaluation: Evaluation[ImitatorSettings]) -> Identity:
    recording = evaluation.settings.model_dump(include={"action_noise", "image_px", "stride"})
    scene = official_identity if evaluation.settings.is_official else scene_identity
    return {**scene(evaluation), **recording, "version": VERSIONS["demonstrations"]}


def episode_identity(evaluation: Evaluation[ImitatorSettings]) -> Identity:
    """What decides a rollout, besides the weights, the video or caption, and the attempt itself."""
    agent: Identity = {"spec": evaluation.model.spec}
    if variant := variant_of(evaluation.model):
        agent = imitators.acting_settings(evaluation.settings, variant)
    elif given := given_identity(evaluation):
        agent = {"outside": given, "cues": embeddings_identity(evaluation)}
        # Version 0.1 omitted the default number of frames, and its stored runs must stay valid.
        is_set = "frames" in evaluation.request.settings.get("cue", {})
        if is_set or evaluation.settings.is_official:
            agent = {**agent, "frames": evaluation.settings.cue.frames}
    limit = {"max_steps": evaluation.settings.max_steps, "version": VERSIONS["rollouts"]}
    if evaluation.settings.is_official:
        return {**official_identity(evaluation), **agent, **limit}
    remote = evaluation.resources.get(Robot).remote_identity(evaluation.store)
    return {**scene_identity(evaluation), **agent, **limit, **remote}


def rollouts_identity(evaluation: Evaluation[ImitatorSettings], regime: Regime) -> Identity:
    if regime not in regimes_of(evaluation):
        return {}
    groups = attempts_of(evaluation, regime)
    attempts = [(each.cell.key, each.seed, each.condition) for group in groups for each in group]
    plan = {"attempts": fingerprint(attempts), "epoch": evaluation.request.epoch}
    if evaluation.settings.is_official:
        plan["videos"] = evaluation.settings.official.videos
    return {**episode_identity(evaluation), **plan}


def trials_identity(evaluation: Evaluation[ImitatorSettings]) -> Identity:
    clips = videos_of(evaluation)
    return {
        "profile": evaluation.request.profile,
        "limit": evaluation.request.limit,
        "tasks": evaluation.settings.tasks,
        "videos": fingerprint([clips.identity(task) for task in chosen(evaluation, world.SEEN)]),
    }


def embeddings_identity(evaluation: Evaluation[ImitatorSettings]) -> Identity:
    clips, variant = videos_of(evaluation), variant_of(evaluation.model)
    return {
        **(imitators.embedding_identity(evaluation, variant) if variant else {}),
        **evaluation.settings.model_dump(include={"clips", "test_clips"}),
        "videos": fingerprint([clips.identity(task) for task in tasks_shown(evaluation)]),
        "captions": fingerprint([world.TASKS[task].caption for task in tasks_shown(evaluation)]),
    }
