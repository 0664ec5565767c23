"""The stages that train: on the corpus, on the few shots from scratch, and on them afterwards."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rungwise.benchmarks.imitator import world
from rungwise.benchmarks.imitator.declarations import VERSIONS
from rungwise.benchmarks.imitator.demonstrations import LABELS, episodes_of, parts_of, rows_of
from rungwise.benchmarks.imitator.embeddings import TRAINING_FILE, embeddings_in
from rungwise.benchmarks.imitator.observations import CAMERAS, STATE
from rungwise.benchmarks.imitator.protocol import variant_of
from rungwise.benchmarks.imitator.settings import ImitatorSettings
from rungwise.core.errors import UsageError
from rungwise.core.stage import Step
from rungwise.core.store.artifact import Artifact
from rungwise.policies.backbone import backbone_for
from rungwise.policies.conditioners.embeddings import EmbeddingSampler, TaskEmbeddings
from rungwise.policies.data import Demonstrations
from rungwise.policies.imitators import Variant, network_identity
from rungwise.policies.normalisation import input_scale
from rungwise.policies.outside.translation import ACTIONS
from rungwise.policies.policy import Policy
from rungwise.policies.pretraining import with_pretrained_part
from rungwise.policies.spaces import EmbeddingSpace, Scale, Spaces
from rungwise.robots.training import demonstrations_of
from rungwise.training import TrainingSettings
from rungwise.training.loop import Job
from rungwise.training.runs import folder_of, runs_of, train_each_seed

SCALES_FILE = "scales.json"


def build_scales(step: Step[ImitatorSettings]) -> None:
    """Computes the normalisation from the smallest corpus, so that all regimes share it."""
    parts = parts_of(step.resources.store, step.inputs["demonstrations"])
    tasks = [task for task in parts if task in world.corpus(world.CORPORA[0])]
    if not tasks:
        raise UsageError(f"`tasks` leaves nothing to train on. Add one such as {world.SEEN[0]}.")
    episodes = [e for task in tasks for e in episodes_of(parts[task], ["looks", STATE, LABELS])]
    size = rows_of(episodes[0], LABELS).shape[1]
    embeddings, side = embeddings_in(step.inputs["cues"], TRAINING_FILE), step.settings.image_px
    trained_on = [embeddings[task] for task in tasks] if embeddings else []
    spaces = Spaces(
        images=dict.fromkeys(CAMERAS if _variant(step).has_cameras else (), (side, side)),
        vectors={STATE: input_scale(np.concatenate([rows_of(e, STATE) for e in episodes]))},
        action=Scale(centre=(0,) * size, spread=(1,) * size),  # the controller's own range
        cue=EmbeddingSpace.of(np.concatenate(trained_on)) if trained_on else None,
    )
    step.out.write_json(SCALES_FILE, {"tasks": tasks, "spaces": spaces.model_dump()})


def build_policy(step: Step[ImitatorSettings], training: TrainingSettings) -> None:
    """Trains on the stage's demonstrations or few shots, from its `policy` if it has one."""
    stage = "few_shots" if "few_shots" in step.inputs else "demonstrations"
    pretrained = runs_of(step.inputs["policy"]) if "policy" in step.inputs else None
    settings, store, variant = step.settings, step.resources.store, _variant(step)
    spaces = Spaces.model_validate(step.inputs["scales"].read_json(SCALES_FILE)["spaces"])
    parts, policy = parts_of(store, step.inputs[stage]), settings.policy(variant)
    embeddings = None
    if stored := embeddings_in(step.inputs["cues"], TRAINING_FILE):
        numbers = np.repeat(np.arange(len(parts)), [len(stored[task]) for task in parts])
        embeddings = TaskEmbeddings(np.concatenate([stored[task] for task in parts]), numbers)
    load = cache(partial(_demonstrations, step, parts, spaces))  # once for all seeds, if any trains

    def job_for(seed: int, checkpoint: Path) -> Job[Policy]:
        backbone = backbone_for(step.evaluation, policy)
        build: Callable[[], Policy] = partial(Policy, spaces, policy, backbone)
        if pretrained:
            build = partial(Policy.load, folder_of(store, pretrained[seed]))
        sampler = EmbeddingSampler(load(), embeddings, policy, settings.batch)
        doing = "fine-tuning" if pretrained else "training"
        label = f"{doing} {step.evaluation.model.label} on {len(parts)} tasks, seed {seed}"
        job = Job(build, sampler, training, checkpoint, seed, label=label)
        pretraining = None if pretrained else settings.pretraining
        return with_pretrained_part(
            job, pretraining, step.resources.compute, step.resources.progress
        )

    # Nothing here names the corpus, so the corpora share one policy from scratch.
    identity = {
        **network_identity(step.evaluation, variant),
        "training": training,
        "data": [step.inputs[stage].digest, step.inputs["scales"].digest],
        "cues": embeddings and hashlib.sha256(embeddings.features.tobytes()).hexdigest(),
        "version": VERSIONS["training"],
    }
    train_each_seed(step, identity, settings.seeds, job_for, starts=pretrained)


def _demonstrations(
    step: Step[ImitatorSettings], parts: Mapping[str, Artifact], spaces: Spaces
) -> Demonstrations:
    side = step.settings.image_px

    def arrays(episode: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
        frames = {key: np.frombuffer(episode[key], np.uint8) for key in spaces.images}
        images = {key: pixels.reshape(-1, side, side, 3) for key, pixels in frames.items()}
        return {**images, STATE: rows_of(episode, STATE), ACTIONS: rows_of(episode, LABELS)}

    columns = ["looks", STATE, LABELS, *spaces.images]
    episodes = (arrays(each) for part in parts.values() for each in episodes_of(part, columns))
    tasks = [n for n, part in enumerate(parts.values()) for _ in range(part.metadata["episodes"])]
    return demonstrations_of(step, episodes, tasks, side)


def _variant(step: Step[ImitatorSettings]) -> Variant:
    variant = variant_of(step.evaluation.model)
    assert variant
    return variant
