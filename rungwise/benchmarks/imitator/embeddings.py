"""The stage `cues`: a frozen encoder's features of each task's videos, or of its caption.

For a skill policy, which has an encoder of its own, it holds the videos' frames.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from safetensors.numpy import load_file, save

from rungwise.benchmarks.imitator import world
from rungwise.benchmarks.imitator.declarations import VIDEOS_ARE_VALID
from rungwise.benchmarks.imitator.identities import tasks_shown
from rungwise.benchmarks.imitator.protocol import variant_of
from rungwise.benchmarks.imitator.settings import ImitatorSettings
from rungwise.benchmarks.imitator.videos import Frames, videos_of
from rungwise.core.findings import errors_in
from rungwise.core.stage import Step
from rungwise.core.store.artifact import Artifact
from rungwise.policies.pretrained import Features, VideoEncoder, embed_texts

TRAINING_FILE, TEST_FILE = "training.safetensors", "test.safetensors"


def build_embeddings(step: Step[ImitatorSettings]) -> None:
    evaluation, settings = step.evaluation, step.settings
    variant, tasks = variant_of(evaluation.model), tasks_shown(evaluation)
    findings = videos_of(evaluation).prepare(tasks)
    step.out.record_check(VIDEOS_ARE_VALID.name, findings)
    training: dict[str, Features] = {}
    test: dict[str, Features] = {}
    if variant and variant.conditioner == "caption":
        captions = {task: world.TASKS[task].caption for task in tasks}
        revision = evaluation.model_identity.facts["encoder"]
        texts = embed_texts(settings.cue.text_encoder, revision, step.resources, captions.values())
        training = test = {task: texts[caption][None, None] for task, caption in captions.items()}
    elif variant and variant.conditioner == "video" and not errors_in(findings):
        tested = [task for task in tasks if task in (*world.SEEN, *world.UNSEEN)]
        encoder = VideoEncoder(
            settings.embedding_settings(variant),
            evaluation.model_identity.facts["encoder"],
            step.resources,
        )
        numbers = range(settings.clips + settings.test_clips)
        training = _encoded(step, encoder, tasks, numbers[: settings.clips])
        test = _encoded(step, encoder, tested, numbers[settings.clips :])
    step.out.path(TRAINING_FILE).write_bytes(save(training))
    step.out.path(TEST_FILE).write_bytes(save(test))
    step.out.metadata |= {"tasks": len(training), "cues": sum(map(len, training.values()))}


def embeddings_in(artifact: Artifact, file: str) -> dict[str, Features]:
    """Each task's (videos or captions, tokens, size). Empty for an unconditioned policy."""
    return load_file(artifact.path(file))


def _encoded(
    step: Step[ImitatorSettings], encoder: VideoEncoder, tasks: Sequence[str], numbers: range
) -> dict[str, Features]:
    videos, sizes, features = videos_of(step.evaluation), encoder.settings, {}

    def frames_of(task: str) -> Iterator[Frames]:
        return (videos.frames(task, number, sizes.frames, sizes.frame_px) for number in numbers)

    with step.resources.progress.task("encoding videos", len(tasks)) as advance:
        for task in tasks:
            source = {**videos.identity(task), "numbers": list(numbers)}
            features[task] = np.asarray(encoder.cached(step, source, partial(frames_of, task)))
            advance(1)
    return features
