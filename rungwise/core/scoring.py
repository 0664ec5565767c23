"""The two stages in which every benchmark ends: its trials, and the scores that follow."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rungwise.core.corrections import Correction, corrections_for, in_protocol, with_verdicts
from rungwise.core.findings import Finding, some_of
from rungwise.core.metrics import Metric
from rungwise.core.request import Request
from rungwise.core.stage import Check, Evaluation, S, Stage, Step
from rungwise.core.store.artifact import ROWS_PER_BATCH, Artifact, Draft
from rungwise.core.store.fingerprint import code_digest, fingerprint
from rungwise.core.trials import (
    DETAILS_FILE,
    SCOPE_FILE,
    TRIALS_FILE,
    Scope,
    Trial,
    details_table,
    trial_schema,
    trials_frame,
    trials_table,
)

if TYPE_CHECKING:
    import pyarrow as pa

SCORES_FILE = "scores.json"
_PREVIEWED = 5
_CHARACTERS_PER_BATCH = 8_000_000  # of details, which are held several times over while written

WELL_FORMED = Check("trials_are_well_formed", "Each attempt is there once, with finite metrics.")
ANSWERED = Check("no_attempt_is_an_error", "Errors are retried by the next run.", blocking=False)


def trials_stage(
    score: Callable[[Step[S]], tuple[Iterable[Trial], Scope]],
    *,
    identity: Callable[[Evaluation[S]], Mapping[str, Any]],
    needs: Sequence[str],
    checks: Sequence[Check] = (),
    description: str = "One row is one scored attempt.",
) -> Stage[S]:
    """Build the `trials` stage, in which `score` turns the earlier stages into trials."""

    def build(step: Step[S]) -> None:
        trials, scope = score(step)
        request, applied = step.evaluation.request, list[Correction]()
        if corrections := corrections_for(step.evaluation.store, request):
            inputs = step.inputs.values()
            trials = with_verdicts(trials, corrections, request.model.label, inputs, applied)
        write_trials(step.out, request, trials, scope)
        if applied:  # which is known only now that the trials have been made
            scope.protocol = f"{scope.protocol} {in_protocol(applied)}"
            step.out.write_json(SCOPE_FILE, scope.model_dump())

    def with_names(evaluation: Evaluation[S]) -> Mapping[str, Any]:
        names = {"dataset": evaluation.request.dataset, "model": evaluation.model.label}
        corrections = corrections_for(evaluation.store, evaluation.request)
        corrected = {"corrections": fingerprint(corrections)} if corrections else {}
        return {**identity(evaluation), "names": names, **corrected}

    return Stage(
        name="trials",
        description=description,
        build=build,
        identity=with_names,
        needs=needs,
        checks=(WELL_FORMED, ANSWERED, *checks),
    )


def write_trials(out: Draft, request: Request, scored: Iterable[Trial], scope: Scope) -> None:
    """Write trials to a draft. Details hold whole responses, so they are streamed in batches."""
    trials: list[Trial] = []

    def details() -> Iterator["pa.Table"]:
        for batch in _batches(scored):
            trials.extend(replace(trial, details=()) for trial in batch)
            yield details_table(batch)

    out.write_tables(DETAILS_FILE, details(), details_table([]).schema)
    names = {"benchmark": request.benchmark, "dataset": request.dataset}
    tables = (trials_table(b, **names, model=request.model.label) for b in _batches(trials))
    out.write_tables(TRIALS_FILE, tables, trial_schema())
    out.write_json(SCOPE_FILE, scope.model_dump())
    statuses = Counter[str](trial.status for trial in trials)
    out.partial |= statuses["error"] > 0
    out.record_check(WELL_FORMED.name, _malformed(trials))
    out.record_check(ANSWERED.name, _unanswered(trials))
    out.metadata |= {
        "trials": len(trials),
        "items": len({trial.item for trial in trials}),
        **statuses,
        "preview": [
            {"item": t.item, "rung": t.rung, "status": t.status, **t.metrics}
            for t in trials[:_PREVIEWED]
        ],
    }


def scores_stage() -> Stage[Any]:
    """Build the `scores` stage, which the planner adds after `trials`."""

    def metrics(evaluation: Evaluation[Any]) -> list[Metric]:
        return list(evaluation.benchmark.metrics_for(evaluation.settings))

    return Stage(
        name="scores",
        description="One row is one metric on one rung, or overall, with its 95% interval.",
        build=lambda step: write_scores(step.out, step.inputs["trials"], metrics(step.evaluation)),
        identity=lambda evaluation: {
            # Where a model is said to break changes no score.
            "metrics": [m.model_copy(update={"breaks_below": None}) for m in metrics(evaluation)],
            "code": code_digest("rungwise.core.statistics"),
        },
        needs=("trials",),
    )


def write_scores(out: Draft, trials: Artifact, metrics: Sequence[Metric]) -> None:
    """Compute the scores of a trials artifact, and write them to a draft."""
    from rungwise.core.statistics import summarise

    population = Scope.model_validate(trials.read_json(SCOPE_FILE)).population
    scores = summarise(trials_frame(trials.read_table(TRIALS_FILE)), metrics, population)
    out.write_json(SCORES_FILE, [score.model_dump() for score in scores])


def _batches(trials: Iterable[Trial]) -> Iterator[list[Trial]]:
    batch, characters = list[Trial](), 0
    for trial in trials:
        batch.append(trial)
        characters += sum(len(detail.text) for detail in trial.details)
        if len(batch) == ROWS_PER_BATCH or characters >= _CHARACTERS_PER_BATCH:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _malformed(trials: Sequence[Trial]) -> Iterator[Finding]:
    attempts = Counter((t.condition, t.split, t.item, t.sample, t.train_seed) for t in trials)
    if repeated := [item for (_, _, item, _, _), count in attempts.items() if count > 1]:
        message = "The same attempt is scored twice. Give each its own item, sample or condition."
        yield Finding("error", "duplicate-trial", _name(repeated), message)
    if non_finite := [t.item for t in trials if not all(map(math.isfinite, t.metrics.values()))]:
        message = "A metric is NaN or infinite. Give a finite penalty, or the status `error`."
        yield Finding("error", "non-finite-metric", _name(non_finite), message)


def _unanswered(trials: Sequence[Trial]) -> Iterator[Finding]:
    if failed := [trial.item for trial in trials if trial.status == "error"]:
        share = f"{len(failed):,} of {len(trials):,}"
        message = f"{share} attempts ended in an error. Run again to retry."
        yield Finding("warning", "error-trials", _name(failed), message)


def _name(items: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(items))
    return f"item{'s' * (len(distinct) > 1)} {some_of(distinct)}"
