"""VQ-BeT, XSkill and UniSkill: a frozen part that is trained first, and the policy around it."""

from functools import partial

import numpy as np
import pytest
import torch

from rungwise.core.compute import Compute
from rungwise.policies import BatchSettings, Scale, Spaces
from rungwise.policies.actor import Actor
from rungwise.policies.conditioners.embeddings import EmbeddingSampler, TaskEmbeddings, as_prompt
from rungwise.policies.data import Demonstrations
from rungwise.policies.heads.vq_bet import VqBetHead
from rungwise.policies.imitators import (
    PROFILES,
    TWO_STAGE_PROFILES,
    TWO_STAGE_VARIANTS,
    TwoStageSettings,
)
from rungwise.policies.policy import Policy
from rungwise.policies.pretraining import with_pretrained_part
from rungwise.policies.settings import SkillSettings, VqBetSettings
from rungwise.policies.skill_models import UniSkill, sinkhorn, time_contrastive_loss
from rungwise.policies.spaces import EmbeddingSpace
from rungwise.training import TrainingSettings
from rungwise.training.loop import Job, train
from support.copying import TINY

CPU = Compute(device="cpu", precision="float32")
DIRECTIONS, STEPS, RED, BLUE = np.array([-1, 1]), 5, (250, 0, 0), (0, 0, 250)
SKILLS = TINY | {"conditioner": "video", "attention": "dot-product", "head": "regression"}
SKILLS |= {"skill_width": 16, "skill_size": 8, "prototypes": 8, "video_frames": STEPS}
SKILLS |= {"videos_in_a_batch": 2, "robot_clip_steps": 1, "layer_norm": True}
POLICIES = {
    "vq-bet": VqBetSettings(**TINY, conditioner="none", codes=4, code_size=8, offset_weight=1),
    "xskill": SkillSettings(**SKILLS),
    "uniskill": SkillSettings(**SKILLS, skill_model="uniskill", head_trains_on="predicted-skill"),
}


def videos(colour, count, seed):
    """In each direction, `count` videos of a bar that slides from the middle."""
    frames = np.random.default_rng(seed).integers(90, 110, (2 * count, STEPS, 48, 48, 3), np.uint8)
    for video, direction in zip(frames, DIRECTIONS.repeat(count), strict=True):
        for step, frame in enumerate(video):
            left = 20 + 5 * step * direction
            frame[:, left : left + 8] = colour
    return frames


def human_videos(count, seed):
    return videos(RED, count, seed).reshape(2 * count, STEPS, -1)


def demonstrations(count, seed):
    """The robot is a blue bar. Its first frame does not tell which way it will go."""
    actions = 0.8 * DIRECTIONS.repeat(count * STEPS)[:, None].astype(np.float32)
    frames = videos(BLUE, count, seed).reshape(-1, 48, 48, 3)
    tasks = np.repeat([0, 1], count)
    return Demonstrations({"camera": frames}, {}, actions, np.full(2 * count, STEPS), tasks)


def first_frames(settings, count):
    episodes = np.arange(2 * count)
    return demonstrations(count, seed=3).observation(episodes, 0 * episodes, settings)


def second_stage(settings, updates, first_stage_updates):
    embeddings = None
    if settings.conditioner == "video":
        embeddings = TaskEmbeddings(human_videos(4, seed=0), np.repeat([0, 1], 4))
    spaces = Spaces(
        images={"camera": (48, 48)},
        action=Scale(centre=(0,), spread=(1,)),
        cue=embeddings and EmbeddingSpace.of(embeddings.features),
    )
    batch = BatchSettings(prompts=8, windows=4)
    sampler = EmbeddingSampler(demonstrations(4, seed=1), embeddings, settings, batch)
    training = TrainingSettings(updates=updates, learning_rate=1e-2)
    job = Job(partial(Policy, spaces, settings), sampler, training, None)
    pretraining = TrainingSettings(updates=first_stage_updates, learning_rate=3e-3)
    return with_pretrained_part(job, pretraining, CPU)


def saved_and_loaded(job, folder):
    train(job, CPU).model.save(folder)
    return Policy.load(folder)


@pytest.mark.parametrize("name", ["xskill", "uniskill"])
def test_a_skill_policy_goes_the_way_that_a_new_video_of_another_body_shows(name, tmp_path):
    policy = saved_and_loaded(second_stage(POLICIES[name], 120, 30), tmp_path)
    shown, start = human_videos(3, seed=2), first_frames(policy.settings, 3)

    followed, misled = (
        Actor(policy, as_prompt(each), range(6)).plan_from(start)[:, 0, 0]
        for each in (shown, shown[::-1])
    )

    assert followed == pytest.approx(0.8 * DIRECTIONS.repeat(3), abs=0.3)
    assert misled == pytest.approx(-0.8 * DIRECTIONS.repeat(3), abs=0.3)


def test_vq_bet_takes_either_of_two_demonstrated_ways_and_never_their_mean(tmp_path):
    policy = saved_and_loaded(second_stage(POLICIES["vq-bet"], 40, 60), tmp_path)
    start = first_frames(policy.settings, 20)
    start = {"camera": start["camera"][:1].expand_as(start["camera"])}
    later = demonstrations(3, seed=3).observation(np.arange(6), np.full(6, 3), policy.settings)

    undecided = Actor(policy, None, range(40)).plan_from(start)[:, 0, 0]
    decided = Actor(policy, None, range(6)).plan_from(later)[:, 0, 0]

    assert np.abs(undecided).min() > 0.4
    assert 0.15 < (undecided > 0).mean() < 0.85
    assert decided == pytest.approx(0.8 * DIRECTIONS.repeat(3), abs=0.2)


@pytest.mark.parametrize("name", POLICIES)
def test_the_second_stage_trains_every_weight_but_those_of_the_first(name):
    job = second_stage(POLICIES[name], 2, 2)
    before, policy = job.build_model().frozen_part.state_dict(), train(job, CPU).model.train()
    torch.testing.assert_close(policy.frozen_part.state_dict(), before, rtol=0, atol=0)

    policy(job.next_batch(np.random.default_rng(0))).backward()
    without_gradient = {weight for weight in policy.parameters() if weight.grad is None}
    assert without_gradient == set(policy.frozen_part.parameters())


def test_uniskills_predictor_needs_the_clips_own_skill():
    settings = POLICIES["uniskill"]
    batch = torch.from_numpy(np.stack([videos(BLUE, 1, seed=0), videos(RED, 1, seed=1)]))
    job = Job(partial(UniSkill, settings), lambda _: batch, TrainingSettings(updates=80), None)
    model = train(job, CPU).model
    frames = torch.from_numpy(videos(BLUE, 1, seed=2))
    first, last = ((frames[:, step].permute(0, 3, 1, 2) - 128.0) / 64 for step in (0, 1))
    skills = model.encode_clips(frames[:, 0], frames[:, 1])

    own, swapped = (
        (model.predict(first, each) - last).square() for each in (skills, skills.flip(0))
    )

    assert own.mean() < swapped.mean() / 2


def test_vq_bets_loss_on_codes_is_focal_and_weighs_the_first_code_ten_times():
    head = VqBetHead(VqBetSettings(**TINY, codes=4, offset_weight=2), 8, 1)
    for weight in [*head.logits.parameters(), *head.tokenizer.decoder.parameters()]:
        torch.nn.init.zeros_(weight)
    focal = (1 - 1 / 4) ** 2 * np.log(4)  # of a uniform guess
    errors = head.errors(torch.zeros(3, 8), torch.full((3, 4, 1), 0.25))
    torch.testing.assert_close(errors, torch.full((3, 4, 1), 0.25 + (5 + 0.5) * focal / 2))


def test_sinkhorn_spreads_clips_over_prototypes_that_none_of_them_prefers():
    scores = torch.tensor([[0.9, 0.1], [0.9, 0.2], [0.9, 0.7], [0.9, 0.8]])
    shares = sinkhorn(scores)
    assert shares.sum(dim=1).tolist() == pytest.approx([1] * 4)
    assert shares.argmax(dim=1).tolist() == [0, 0, 1, 1]


def test_the_time_contrastive_loss_rewards_smooth_change_and_not_standing_still():
    angles = torch.arange(8) * 0.7
    smooth = torch.stack([angles.cos(), angles.sin()], dim=-1)[None]
    assert time_contrastive_loss(smooth) < 0.1
    assert time_contrastive_loss(torch.ones(1, 8, 2)).item() == pytest.approx(np.log(5))


@pytest.mark.parametrize("profile", PROFILES)
def test_each_profile_gives_each_model_its_own_method(profile):
    settings = TwoStageSettings.model_validate(PROFILES[profile] | TWO_STAGE_PROFILES[profile])
    vq_bet, xskill, uniskill = map(settings.policy, TWO_STAGE_VARIANTS.values())
    assert (vq_bet.head, xskill.skill_model, uniskill.skill_model) == ("vq", "xskill", "uniskill")
