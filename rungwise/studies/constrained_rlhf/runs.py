"""One run: a method's objective, its training, and its replies to the test dialogues."""

import random
from collections.abc import Sequence
from typing import Any

import torch

from rungwise.rl.outcomes import Measurement, Outcome
from rungwise.studies.constrained_rlhf import objectives
from rungwise.studies.constrained_rlhf.dialogues import vocabulary, words_in
from rungwise.studies.constrained_rlhf.learner import Learner
from rungwise.studies.constrained_rlhf.search import search
from rungwise.studies.constrained_rlhf.settings import REWARDS, ConstrainedRLHFSettings
from rungwise.studies.constrained_rlhf.task import DialogueTask
from rungwise.studies.constrained_rlhf.tuning_results import Candidate

_REPLIES_SHOWN = 3


def run(
    method: str,
    task: DialogueTask,
    thresholds: Sequence[float],
    tuned: Candidate,
    settings: ConstrainedRLHFSettings,
    seed: int,
) -> Outcome:
    if method in ("expert", "random", "pretrained"):
        replies = _untrained_replies(method, task, seed)
        return Outcome(
            measurements=[Measurement(metrics=task.measure(replies, "test"))],
            extras={"replies": _shown(task, replies)},
        )

    is_long = method == "nm-ppo" or method.endswith("-long")
    updates = settings.training.updates * (settings.longer if is_long else 1)
    learner = Learner(task, seed, updates, shuffle_intents=method == "both-uncorrelated")
    extras: dict[str, Any] = {}
    objective = None
    if method == "nm-ppo":
        extras["search"] = search(learner, settings.multipliers, settings.search)
    else:
        objective = objective_of(method.removesuffix("-long"), thresholds, tuned, settings)
        learner.train(objective)

    replies = task.replies(learner.policy, "test", seed)
    metrics = task.measure(replies, "test")
    if isinstance(objective, objectives.Lagrangian):
        metrics["violation"] = objective.violation(torch.tensor([metrics[r] for r in REWARDS]))
    learner.policy.load_state_dict(learner.peak_weights)
    at_peak = task.measure(task.replies(learner.policy, "test", seed), "test")
    metrics |= {f"peak_{name}": at_peak[name] for name in ("score", *REWARDS)}
    return Outcome(
        measurements=[Measurement(metrics=metrics)],
        curves=learner.curves,
        extras=extras | {"replies": _shown(task, replies)},
    )


def objective_of(
    method: str, thresholds: Sequence[float], tuned: Candidate, settings: ConstrainedRLHFSettings
) -> objectives.Objective:
    fixed = (tuned.overlap_weight, tuned.kl_target, settings.kl_control)
    match method:
        case "overlap-only":
            return objectives.FixedWeights(1)
        case "intent-only":
            return objectives.FixedWeights(0)
        case "both" | "both-uncorrelated":
            return objectives.FixedWeights(settings.both_overlap_weight)
        case "ppo":
            return objectives.KLPenalised(*fixed)
        case "ppo-sat":
            return objectives.SatisficingPPO(*fixed, thresholds)
        case "mu-ppo":
            return objectives.MuPPO(thresholds, settings.multipliers)
        case "all-ppo":
            return objectives.AllPPO(thresholds, settings.multipliers)
    direction = {"xi-ppo": 0, "xi-ppo-low": -1, "xi-ppo-high": 1}[method]
    moved = [threshold * (1 + direction * settings.threshold_error) for threshold in thresholds]
    return objectives.XiPPO(moved, settings.multipliers)


def _untrained_replies(method: str, task: DialogueTask, seed: int) -> list[str]:
    if method == "pretrained":
        return task.replies(task.pretrained, "test", seed)
    references = [dialogue.reply for dialogue in task.splits["test"]]
    if method == "expert":
        return references
    rng, words = random.Random(seed), vocabulary(task.splits["train"])
    return [" ".join(rng.choices(words, k=len(words_in(reference)))) for reference in references]


def _shown(task: DialogueTask, replies: Sequence[str]) -> dict[str, str]:
    dialogues = task.splits["test"][:_REPLIES_SHOWN]
    return {dialogue.context: reply for dialogue, reply in zip(dialogues, replies, strict=False)}
