"""The stages between the sums and the responses: how the model splits numbers, and its training."""

from collections.abc import Mapping
from typing import Any

from rungwise.benchmarks.digits import splits
from rungwise.benchmarks.digits.prompting import TRAINING
from rungwise.benchmarks.digits.settings import DigitsSettings, Tokenizer
from rungwise.core.errors import UsageError
from rungwise.core.model import Model
from rungwise.core.stage import Check, Evaluation, Stage, Step
from rungwise.core.store.fingerprint import code_digest
from rungwise.language.models import llm_of
from rungwise.language.tokens import UncountedError
from rungwise.training.runs import compute_identity, record_runs

# Raise this when training gives other weights. tests/benchmarks/digits/test_study.py tells when.
TRAINING_VERSION = 1
NO_LEAK = Check("no_held_out_sum_is_trained_on", "Not even with its addends swapped.")


def tokenizer_of(model: Model) -> Tokenizer | None:
    """None for any model but the tiny transformers."""
    return next((tokenizer for tokenizer in Tokenizer if tokenizer == model.spec), None)


def training_identity(evaluation: Evaluation[DigitsSettings]) -> dict[str, Any]:
    return {
        "tokenizer": evaluation.model.spec,
        "study": evaluation.settings.study.model_dump(mode="json"),
        **compute_identity(evaluation),
        "version": TRAINING_VERSION,
    }


def _splits_identity(evaluation: Evaluation[DigitsSettings]) -> Mapping[str, Any]:
    llm = llm_of(evaluation)
    return {
        "model": llm.identity if llm else evaluation.model.kind,
        "group_digits": evaluation.settings.study.group_digits,
        "code": code_digest(splits.__name__, f"{__package__}.conditions"),
    }


def _build_splits(step: Step[DigitsSettings]) -> None:
    found = splits.Splits()
    if tokenizer := tokenizer_of(step.evaluation.model):
        found = splits.of_tiny(tokenizer, step.settings.study.group_digits)
    elif llm := llm_of(step.evaluation):
        step.journal(llm.identity)
        try:
            found = splits.of_language_model(llm)
        except UncountedError:  # the sums can be asked without it, and the next run tries again
            step.out.partial = True
    step.out.write_json(splits.SPLITS_FILE, found.model_dump())
    step.out.metadata["summary"] = found.summary


def _transformers_identity(evaluation: Evaluation[DigitsSettings]) -> Mapping[str, Any]:
    if not tokenizer_of(evaluation.model):
        return {}
    if evaluation.request.source != TRAINING:
        raise UsageError(
            f"{evaluation.model.spec} adds only the short sums of `--source {TRAINING}`, and not "
            f"those of `{evaluation.request.source}`."
        )
    return {**training_identity(evaluation), "seeds": evaluation.settings.seeds}


def _build_transformers(step: Step[DigitsSettings]) -> None:
    if tokenizer := tokenizer_of(step.evaluation.model):
        from rungwise.benchmarks.digits.study import train

        leaks = train(step, tokenizer, training_identity(step.evaluation))
        step.out.record_check(NO_LEAK.name, leaks)
    else:
        step.out.record_check(NO_LEAK.name, ())
        record_runs(step.out, {})


SPLITS = Stage(
    name="splits",
    description="How the model's tokenizer cuts one sum, written in each of the ways.",
    build=_build_splits,
    identity=_splits_identity,
)
TRANSFORMERS = Stage(
    name="transformers",
    description="The weights and the loss curve of each training seed, for a tiny transformer.",
    build=_build_transformers,
    identity=_transformers_identity,
    needs=("items",),
    checks=(NO_LEAK,),
    pool="gpu",
)
