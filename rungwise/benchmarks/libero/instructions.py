"""Instructions as vectors, from a frozen pretrained text encoder."""

from collections.abc import Iterable

from rungwise.benchmarks.libero.settings import LiberoSettings
from rungwise.core.stage import Evaluation
from rungwise.policies.pretrained import Features, embed_texts


def embed(evaluation: Evaluation[LiberoSettings], texts: Iterable[str]) -> dict[str, Features]:
    commit = evaluation.model_identity.facts["text_encoder"]
    return embed_texts(evaluation.settings.text_encoder, commit, evaluation.resources, texts)
