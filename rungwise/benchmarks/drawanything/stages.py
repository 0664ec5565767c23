"""The identity of each stage: prompts → tasks → demonstrations → policy → rollouts → trials."""

from collections.abc import Mapping
from typing import Any

from rungwise.benchmarks.drawanything.drawings.sources import source_digest
from rungwise.benchmarks.drawanything.models import ALIGNED, config_for
from rungwise.benchmarks.drawanything.settings import DrawAnythingSettings
from rungwise.core.stage import Evaluation
from rungwise.core.store.fingerprint import code_digest
from rungwise.policies import ACTING_SETTINGS
from rungwise.training.runs import compute_identity

# Raise one when its results change. tests/benchmarks/drawanything/test_versions.py then fails.
VERSIONS = {"generation": 2, "training": 2, "rollouts": 2}


def training_identity(evaluation: Evaluation[DrawAnythingSettings]) -> dict[str, Any]:
    return {
        "recipe": config_for(evaluation).model_dump(
            mode="json", exclude={"policy": ACTING_SETTINGS}
        ),
        "aligned": evaluation.model.spec == ALIGNED,
        "backbone_revision": evaluation.model_identity.revision,
        **compute_identity(evaluation),
        "version": VERSIONS["training"],
    }


def generated(identity: Mapping[str, Any]) -> dict[str, Any]:
    return {**identity, "version": VERSIONS["generation"]}


def prompts_identity(evaluation: Evaluation[DrawAnythingSettings]) -> dict[str, Any]:
    request, settings = evaluation.request, evaluation.settings
    drawings: dict[str, Any]
    if request.source is None:
        drawings = {"held_out": settings.held_out, "tasks": settings.unseen_tasks}
    else:
        drawings = {
            "source": source_digest(request.source, evaluation.resources),
            "reader": code_digest(
                f"{__package__}.drawings.strokes", f"{__package__}.drawings.recordings"
            ),
            "max_steps": settings.max_steps,
            **settings.model_dump(include={"encoding"}, exclude_none=True),
        }
    return generated({**drawings, "limit": request.limit})
