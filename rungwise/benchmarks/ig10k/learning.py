"""What a policy learns from: the robot's episodes, and features of their human videos."""

from functools import partial
from typing import Any

import numpy as np
from safetensors.numpy import save

from rungwise.benchmarks.ig10k.examples import (
    ACTION,
    EMBEDDINGS_FILE,
    LAST_ACTION,
    Examples,
    Pair,
    embeddings_in,
    vectors_of,
)
from rungwise.benchmarks.ig10k.settings import Ig10kSettings
from rungwise.core.errors import UsageError
from rungwise.core.stage import Step
from rungwise.policies.conditioners.embeddings import EmbeddingSampler, TaskEmbeddings
from rungwise.policies.imitators import VARIANTS
from rungwise.policies.normalisation import spaces_of
from rungwise.policies.outside.translation import ACTIONS, Observation
from rungwise.policies.pretrained import Features, VideoEncoder, embed_texts
from rungwise.policies.spaces import EmbeddingSpace
from rungwise.robots.training import TrainingData, demonstrations_of


def build_embeddings(step: Step[Ig10kSettings]) -> None:
    examples, encoding = Examples(step), step.settings.cue
    conditioner = VARIANTS[step.evaluation.model.spec].conditioner
    revision = step.evaluation.model_identity.facts.get("encoder", "")
    shown: dict[str, set[int]] = {}
    for pair in examples.pairs:
        shown.setdefault(pair.human_set, set()).add(pair.human_episode)
    embeddings: dict[str, Features] = {}
    if conditioner == "caption":
        captions = {name: examples.caption(name) for name in shown}
        embedded = embed_texts(encoding.text_encoder, revision, step.resources, captions.values())
        embeddings = {
            pair.embedding_key: embedded[captions[pair.human_set]][None] for pair in examples.pairs
        }
    elif conditioner == "video":
        encoder = VideoEncoder(encoding, revision, step.resources)
        with step.resources.progress.task("encoding videos", len(shown)) as advance:
            for name, episodes in ((name, sorted(each)) for name, each in shown.items()):
                source = {**examples.identity(name), "episodes": episodes}
                features = encoder.cached(step, source, partial(examples.clips, name, episodes))
                embeddings |= {
                    f"{name}/{n}": each for n, each in zip(episodes, features, strict=True)
                }
                advance(1)
    step.out.path(EMBEDDINGS_FILE).write_bytes(save(embeddings))
    step.out.metadata["cues"] = len(embeddings)


def training_data(step: Step[Ig10kSettings]) -> TrainingData:
    """Scales come from the training pairs alone, and so never from an unseen task."""
    settings, examples, variant = (
        step.settings,
        Examples(step),
        VARIANTS[step.evaluation.model.spec],
    )
    side, pairs = settings.image_px, [pair for pair in examples.pairs if pair.split == "training"]
    if not pairs:
        raise UsageError(
            "Nothing is left to train on. Select a task that is not unseen, with two episodes."
        )

    def read(pair: Pair) -> Observation:
        columns: dict[str, Any] = vectors_of(examples.open(pair.robot_set), pair.robot_episode)
        columns[ACTIONS] = columns.pop(ACTION)
        if variant.has_cameras:
            columns[settings.policy_camera] = examples.images(pair, None, (side, side))
        return columns

    data = demonstrations_of(step, map(read, pairs), [pair.human_set for pair in pairs], side)
    policy, embeddings = settings.policy(variant), None
    spaces = spaces_of(data, side, policy.horizon_steps, LAST_ACTION)
    if stored := embeddings_in(step.inputs["cues"]):
        embeddings = TaskEmbeddings(
            np.stack([stored[pair.embedding_key] for pair in pairs]), data.tasks
        )
        spaces = spaces.model_copy(update={"cue": EmbeddingSpace.of(embeddings.features)})
    step.out.metadata["episodes"] = len(pairs)
    return TrainingData(spaces, EmbeddingSampler(data, embeddings, policy, settings.batch))
