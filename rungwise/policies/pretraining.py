"""The first of two training stages: VQ-BeT's action tokenizer, or a skill model.

The part is trained by itself on the policy's data, and stays frozen while the policy is trained.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rungwise.core.compute import Compute
from rungwise.core.utils.progress import Progress
from rungwise.policies.conditioners.embeddings import EmbeddingSampler, TaskEmbeddings
from rungwise.policies.conditioners.skills import SKILLS, as_videos
from rungwise.policies.data import Demonstrations
from rungwise.policies.heads.vq_bet import ActionTokenizer
from rungwise.policies.policy import Policy
from rungwise.policies.settings import SkillSettings, VqBetSettings
from rungwise.policies.skill_models import SKILL_MODELS, SkillModel
from rungwise.training import TrainingSettings
from rungwise.training.loop import Job, train

_CHUNKS_IN_A_BATCH = 256
_PIXELS_AT_ONCE = 2**20  # when skills are computed for a whole data set


def with_pretrained_part(
    job: Job[Policy],
    pretraining: TrainingSettings | None,
    compute: Compute,
    progress: Progress | None = None,
) -> Job[Policy]:
    """Runs the first stage, and returns the job of the second. Other policies' jobs are unchanged.

    `pretraining` is None in fine-tuning, where the job's policy has a trained part already.
    """
    sampler = job.next_batch
    assert isinstance(sampler, EmbeddingSampler)
    settings, data = sampler.policy, sampler.data
    if not isinstance(settings, VqBetSettings | SkillSettings):
        return job

    if pretraining:
        build: Callable[[], nn.Module]
        batches: Callable[[np.random.Generator], Tensor]
        if isinstance(settings, VqBetSettings):
            build = partial(ActionTokenizer, settings, data.actions.shape[1])
            batches = ActionChunks(data, job.build_model())
        else:
            assert sampler.embeddings
            build = partial(SKILL_MODELS[settings.skill_model], settings)
            batches = Videos(data, sampler.embeddings, settings)
        checkpoint = job.checkpoint and job.checkpoint.with_stem("pretraining")
        label = f"{job.label}, first stage"
        first_stage = Job(build, batches, pretraining, checkpoint, job.seed, label=label)
        weights = train(first_stage, compute, progress).model.cpu().state_dict()
        job = replace(job, build_model=partial(_with_weights, job.build_model, weights))

    if isinstance(model := job.build_model().frozen_part, SkillModel):
        job = replace(job, next_batch=_with_skills(sampler, model.to(compute.torch_device())))
    return job


@dataclass(frozen=True)
class ActionChunks:
    """Draws (n, horizon, action) chunks, in the units that the action head works in."""

    data: Demonstrations
    policy: Policy

    def __call__(self, rng: np.random.Generator) -> Tensor:
        data, policy = self.data, self.policy
        rows = rng.integers(len(data.actions), size=_CHUNKS_IN_A_BATCH)
        episodes = np.searchsorted(data.starts, rows, side="right") - 1
        steps = rows - data.starts[episodes]
        vectors = {key: torch.from_numpy(column[rows]) for key, column in data.vectors.items()}
        chunks = data.next_actions(episodes, steps, policy.settings.horizon_steps)
        return policy.frame_at(vectors).inward(chunks)


@dataclass(frozen=True)
class Videos:
    """Draws (2, videos, frames, side, side, 3): the robot's videos, and as many of people's.

    The robot's are whole episodes through its first camera, at a random moment of each stretch.
    """

    data: Demonstrations
    embeddings: TaskEmbeddings
    settings: SkillSettings

    def __call__(self, rng: np.random.Generator) -> Tensor:
        count, frames = self.settings.videos_in_a_batch, self.settings.video_frames
        episodes = rng.integers(len(self.data.lengths), size=(count, 1))
        moments = (np.arange(frames) + rng.random((count, frames))) / frames
        rows = self.data.starts[episodes] + (moments * self.data.lengths[episodes]).astype(int)
        robot = torch.from_numpy(next(iter(self.data.images.values()))[rows])
        chosen = self.embeddings.features[rng.integers(len(self.embeddings.features), size=count)]
        human = as_videos(torch.from_numpy(chosen), self.settings)
        if robot.shape != human.shape:
            resized = functional.interpolate(
                robot.flatten(0, 1).permute(0, 3, 1, 2),
                self.settings.skill_px,
                mode="bilinear",
                antialias=True,
            )
            robot = resized.permute(0, 2, 3, 1).reshape(human.shape)
        return torch.stack([robot, human])


def _with_weights(build: Callable[[], Policy], weights: Mapping[str, Tensor]) -> Policy:
    policy = build()
    assert policy.frozen_part is not None
    policy.frozen_part.load_state_dict(weights)
    return policy


@torch.inference_mode()
def _with_skills(sampler: EmbeddingSampler, model: SkillModel) -> EmbeddingSampler:
    """Computes every skill once: those along each video, and the robot's at each of its steps."""
    data, embeddings, settings = sampler.data, sampler.embeddings, model.settings
    assert embeddings
    device, camera = next(model.parameters()).device, next(iter(data.images.values()))
    model.eval()

    rows = np.arange(len(data.actions))
    starts, lengths = (np.repeat(each, data.lengths) for each in (data.starts, data.lengths))
    others = (rows + settings.robot_clip_steps).clip(starts, starts + lengths - 1)
    clips, at_once = (
        np.sort([rows, others], axis=0),
        max(_PIXELS_AT_ONCE // settings.skill_px**2, 1),
    )
    robot = [
        model.encode_clips(*torch.from_numpy(camera[clips[:, row : row + at_once]]).to(device))
        for row in range(0, len(rows), at_once)
    ]
    videos = as_videos(torch.from_numpy(embeddings.features), settings)
    human = [model.encode_videos(video[None].to(device)) for video in videos]

    robot_skills, human_skills = (torch.cat(each).cpu().numpy() for each in (robot, human))
    data = replace(data, vectors={**data.vectors, SKILLS: robot_skills})
    return EmbeddingSampler(
        data, TaskEmbeddings(human_skills, embeddings.tasks, SKILLS), settings, sampler.batch
    )
