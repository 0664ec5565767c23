"""Builds the shared stages. Nothing here reads a test dialogue's reply, or uses a reported seed."""

from collections.abc import Mapping
from itertools import combinations, product
from typing import Any

import numpy as np
import torch
from numpy.polynomial.legendre import legvander2d

from rungwise.core.findings import Finding, some_of
from rungwise.core.stage import Step
from rungwise.language.local.weights import Weights
from rungwise.rl.grids import Floats
from rungwise.studies.constrained_rlhf.dialogues import (
    HELD_OUT,
    Dialogue,
    Splits,
    generate,
    vocabulary,
)
from rungwise.studies.constrained_rlhf.learner import Learner
from rungwise.studies.constrained_rlhf.models.base import LanguageModel, pretrain
from rungwise.studies.constrained_rlhf.models.hub import HubModel
from rungwise.studies.constrained_rlhf.models.small import SmallModel
from rungwise.studies.constrained_rlhf.objectives import FixedWeights, KLPenalised, Objective
from rungwise.studies.constrained_rlhf.settings import REWARDS, VERSION, ConstrainedRLHFSettings
from rungwise.studies.constrained_rlhf.task import DialogueTask
from rungwise.studies.constrained_rlhf.tuning_results import (
    Candidate,
    Curves,
    ProbeRun,
    ProxyPoint,
    TunedWeights,
)

_DIALOGUES_FILE, _CURVES_FILE = "dialogues.json", "curves.json"
PreparationStep = Step[ConstrainedRLHFSettings]
# A polynomial is trusted where it has this many points within this share of each reward's range.
_NEIGHBOURS, _REACH = 4, 0.1
_RIDGE = 1e-3  # runs follow a few thin paths, which leave many coefficients free


def write_dialogues(step: PreparationStep) -> None:
    splits = generate(step.settings.dialogues.model_dump())
    step.out.write_json(_DIALOGUES_FILE, splits)
    step.out.record_check(HELD_OUT.name, leaks(splits))
    step.out.metadata |= {split: len(dialogues) for split, dialogues in splits.items()}
    step.out.metadata["preview"] = [dialogue._asdict() for dialogue in splits["train"][:5]]


def leaks(splits: Splits) -> list[Finding]:
    contexts = {split: {dialogue.context for dialogue in splits[split]} for split in splits}
    return [
        Finding("error", "shared-context", some_of(both), f"in both {first} and {second}.")
        for first, second in combinations(splits, 2)
        if (both := sorted(contexts[first] & contexts[second]))
    ]


def write_pretrained(step: PreparationStep, weights: Weights | None) -> None:
    """Trains the model in `weights`, or else a tiny new one."""
    training, name = _splits(step)["train"], step.settings.language_model
    torch.manual_seed(step.settings.preparation_seed)
    model: LanguageModel
    if name and weights:
        model = HubModel(weights.fetch(), name)
        weights.confirm_unchanged()
    else:
        model = SmallModel(vocabulary(training))
    pretrain(model.to(step.resources.compute.torch_device()), training, step.settings.pretraining)
    model.save(step.out.folder)
    step.out.metadata["parameters"] = sum(each.numel() for each in model.parameters())


def find_proxy_point(step: PreparationStep) -> None:
    """Phase 1: overoptimise, and see at which rewards the validation score was highest."""
    settings, task, probes = step.settings.probing, load_task(step), []
    setups = list(product(settings.overlap_weights, range(settings.repeats)))
    with step.resources.progress.task("proxy point", len(setups)) as advance:
        for weight, repeat in setups:
            curves = _run(step, task, FixedWeights(weight), repeat, {"weight": weight})
            probes.append(ProbeRun(overlap_weight=weight, curves=curves))
            advance(1)
    scores, *rewards = (
        np.array([value for probe in probes for _, value in probe.curves[name]])
        for name in ("score", *REWARDS)
    )
    (overlap, intent), score = peak_of(np.column_stack(rewards), scores, settings.degree)
    point = ProxyPoint(thresholds=(overlap, intent), fitted_score=score, probes=probes)
    point.write(step.out)
    step.out.metadata |= dict(zip(REWARDS, point.thresholds, strict=True))


def peak_of(rewards: Floats, scores: Floats, degree: int) -> tuple[Floats, float]:
    """The row of `rewards`, (points, 2), at which the fitted score is highest, and that score."""
    unit = (rewards - rewards.min(axis=0)) / np.ptp(rewards, axis=0).clip(min=1e-9)
    powers = np.add.outer(range(degree + 1), range(degree + 1)).ravel()
    terms = legvander2d(2 * unit[:, 0] - 1, 2 * unit[:, 1] - 1, (degree, degree))
    terms = terms[:, powers <= degree]
    gram = terms.T @ terms + _RIDGE * np.eye(terms.shape[1])
    fitted = terms @ np.linalg.solve(gram, terms.T @ scores)

    neighbours = (np.abs(unit[:, None] - unit).max(axis=-1) <= _REACH).sum(axis=1)
    is_trusted = neighbours >= min(_NEIGHBOURS, neighbours.max())
    best = np.where(is_trusted, fitted, -np.inf).argmax()
    return rewards[best], float(fitted[best])


def tune_weights(step: PreparationStep) -> None:
    settings, control = step.settings.tuning, step.settings.kl_control
    task, candidates = load_task(step), []
    setups = list(product(settings.overlap_weights, settings.kl_targets))
    with step.resources.progress.task("tuned weights", len(setups)) as advance:
        for weight, target in setups:
            identity = {"weight": weight, "kl_target": target, **control.model_dump()}
            curves = _run(step, task, KLPenalised(weight, target, control), 0, identity)
            score = curves["score"][-1][1]
            candidates.append(Candidate(overlap_weight=weight, kl_target=target, score=score))
            advance(1)
    tuned = TunedWeights(candidates=candidates)
    tuned.write(step.out)
    step.out.metadata |= tuned.best.model_dump()


def load_task(step: PreparationStep) -> DialogueTask:
    stored, name = step.inputs["pretrained"], step.settings.language_model
    for file in stored.manifest.files:
        stored.path(file)  # fetches it from a remote store, and verifies it
    model = HubModel(stored.local_folder, name) if name else SmallModel.load(stored.local_folder)
    model.to(step.resources.compute.torch_device())
    return DialogueTask(_splits(step), model, step.settings.training)


def _splits(step: PreparationStep) -> Splits:
    stored = step.inputs["dialogues"].read_json(_DIALOGUES_FILE)
    return {split: [Dialogue(*row) for row in rows] for split, rows in stored.items()}


def _run(
    step: PreparationStep,
    task: DialogueTask,
    objective: Objective,
    repeat: int,
    identity: Mapping[str, Any],
) -> Curves:
    """Cached by itself, since with a large model it takes long. `identity` is the objective's."""
    seed = step.settings.preparation_seed + repeat

    def build(part: PreparationStep) -> None:
        learner = Learner(task, seed, task.settings.updates)
        learner.train(objective)
        part.out.write_json(_CURVES_FILE, learner.curves)

    shared = {
        "inputs": {name: artifact.digest for name, artifact in step.inputs.items()},
        "training": task.settings.model_dump(),
        "version": VERSION,
    }
    curves: Curves = step.part({**shared, **identity, "seed": seed}, build).read_json(_CURVES_FILE)
    return curves
