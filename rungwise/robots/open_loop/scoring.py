"""Compares predictions with the recording, and plots how the error grows with the horizon."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rungwise.core.results import Result
from rungwise.core.sections import LinePlot, Point, Section, Series
from rungwise.core.stage import Step
from rungwise.core.trials import Detail, Scope, Trial
from rungwise.policies.outside import is_outside
from rungwise.robots.open_loop import HOLD_STILL
from rungwise.robots.open_loop.held_out import HeldOut
from rungwise.robots.open_loop.predictions import FailedPrediction, Prediction, Predictions
from rungwise.robots.rollout import error_notes

CURVES_FILE = "curves.json"


def score(
    step: Step[Any], held_out: HeldOut, predictions: Predictions
) -> tuple[Sequence[Trial], Scope]:
    trials, causes, totals, counts, trace = [], [], [], [], None
    for each in predictions:
        scored = held_out.trials(each.episode)
        blanks = [replace(s.trial, train_seed=each.seed, protocol="open-loop") for s in scored]
        if isinstance(each, FailedPrediction):
            details = [Detail(label="Error", text=each.error)]
            trials += [replace(trial, status="error", details=details) for trial in blanks]
            causes.append(each.error)
            continue
        recorded = each.recorded.astype(float)
        inside, errors = ~np.isnan(recorded[..., 0]), np.abs(each.predicted - recorded)
        still = each.last[:, None] if held_out.are_targets else 0
        by_joint, if_still = (e[inside].mean(axis=0) for e in (errors, np.abs(still - recorded)))
        for trial, (_, joints, std) in zip(blanks, scored, strict=True):
            error = float(by_joint[joints].mean())
            metrics = {"error": error, "hold_still_error": float(if_still[joints].mean())}
            metrics |= {"scaled_error": error / std} if std else {}
            trials.append(replace(trial, metrics=metrics))
        if blanks[0].condition is None:  # controls stay out of the plots
            mean = np.concatenate([errors[..., s.joints] for s in scored], axis=2).mean(axis=2)
            totals.append(np.where(inside, mean, 0).sum(axis=0))
            counts.append(inside.sum(axis=0))
            trace = trace or _trace(each, held_out.joint_names)
    if trace:
        total, count = np.sum(totals, axis=0), np.sum(counts, axis=0)
        by_step = (total[count > 0] / count[count > 0]).tolist()
        step.out.write_json(CURVES_FILE, {"error_by_step": by_step, "trace": trace})
    scope = held_out.scope()
    notes = ["Open-loop error does not tell whether a policy completes the task.", *scope.notes]
    if is_outside(step.evaluation.model) and not held_out.is_known_unseen:
        notes.append("Its training data is unknown, and may include the held-out episodes.")
    notes += [*step.out.metadata.pop("notes", ()), *error_notes(causes)]
    return trials, scope.model_copy(update={"notes": notes})


def _trace(each: Prediction, joint_names: Sequence[str]) -> dict[str, object]:
    """The joint that moves most, as recorded and as predicted half a horizon earlier."""
    recorded = each.recorded
    joint = int(np.nanstd(recorded[:, 0], axis=0).argmax())
    ahead = min(recorded.shape[1] // 2, int((~np.isnan(recorded[0, :, joint])).sum()) - 1)
    inside = ~np.isnan(recorded[:, ahead, joint])
    return {
        "episode": each.episode,
        "joint": joint_names[joint] if joint_names else f"joint {joint}",
        "steps_ahead": ahead + 1,
        "frames": (each.frames[inside] + ahead).tolist(),
        "recorded": recorded[inside, ahead, joint].tolist(),
        "predicted": each.predicted[inside, ahead, joint].tolist(),
    }


def horizon_section(results: Sequence[Result]) -> Iterator[Section]:
    stages = [(result.model, result.artifact("trials")) for result in results]
    curves = [(model, s.read_json(CURVES_FILE)) for model, s in stages if CURVES_FILE in s]
    curves = [(model, curve) for model, curve in curves if curve["trace"]]
    if not curves:
        return
    growth = LinePlot(
        series=[
            Series(
                label=model.label,
                points=[Point(x=step, y=y) for step, y in enumerate(curve["error_by_step"], 1)],
                muted=model.spec == HOLD_STILL,
            )
            for model, curve in curves
        ],
        x_label="steps ahead",
        y_label="mean absolute error",
        caption="Over all scored joints and held-out frames.",
    )
    shown = curves[0][1]["trace"]
    lines = [("recorded", shown["recorded"], True)] + [
        (model.label, curve["trace"]["predicted"], False)
        for model, curve in curves
        if curve["trace"]["recorded"] == shown["recorded"] and not model.is_reference
    ]
    trace = LinePlot(
        series=[
            Series(
                label=label,
                points=[Point(x=x, y=y) for x, y in zip(shown["frames"], values, strict=True)],
                muted=muted,
            )
            for label, values, muted in lines
        ],
        x_label="frame",
        y_label=shown["joint"],
        caption=(
            "The joint that moves most in the first held-out episode, as predicted "
            f"{shown['steps_ahead']} steps ahead."
        ),
    )
    yield Section(title="Error by steps ahead", blocks=[growth, trace])
