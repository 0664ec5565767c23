"""ACT and Diffusion Policy, conditioned on a video, a caption or nothing."""

from functools import partial

import numpy as np
import pytest
import torch

from rungwise.core.compute import Compute
from rungwise.core.resources import Resources
from rungwise.core.store import Store
from rungwise.policies import BatchSettings, PolicySettings
from rungwise.policies.actor import Actor, Ensemble
from rungwise.policies.conditioners.embeddings import EmbeddingSampler, TaskEmbeddings, as_prompt
from rungwise.policies.encoder_settings import EmbeddingSettings, revision_of
from rungwise.policies.imitators import PROFILES, VARIANTS, ImitationSettings
from rungwise.policies.policy import Policy
from rungwise.policies.pretrained import VideoEncoder, embed_texts
from rungwise.policies.spaces import EmbeddingSpace
from rungwise.training import TrainingSettings
from rungwise.training.loop import Job, train
from support.copying import SPACES, TINY, walks

GOALS = np.array([-0.8, 0.8])
TRANSFORMER = {"head": "cvae", "head_network": "transformer", "fuse_tokens": False}


def clips(count, seed):
    """For each goal, noisy clips of the same two frames. Only their order tells the goal."""
    forwards = np.eye(2, 6)
    both = np.repeat([forwards, forwards[::-1]], count, axis=0)
    return both + np.random.default_rng(seed).normal(0, 0.1, both.shape)


def job(updates=60, **changes):
    settings = PolicySettings(**TINY | {"conditioner": "video", "layers": 0} | changes)
    cues = TaskEmbeddings(clips(8, seed=0), np.repeat([0, 1], 8))
    spaces = SPACES.model_copy(update={"cue": EmbeddingSpace.of(cues.features)})
    sampler = EmbeddingSampler(
        walks(GOALS.repeat(30)), cues, settings, BatchSettings(prompts=8, windows=4)
    )
    training = TrainingSettings(updates=updates, learning_rate=1e-2)
    return Job(partial(Policy, spaces, settings), sampler, training, None)


@pytest.mark.parametrize(
    "changes", [{"head": "cvae"}, TRANSFORMER, {"head": "diffusion", "layers": 1}], ids=str
)
def test_each_head_learns_a_goal_that_only_the_order_of_a_new_clips_frames_shows(changes, tmp_path):
    train(job(**changes), Compute(device="cpu", precision="float32")).model.save(tmp_path)
    policy, shown, new = Policy.load(tmp_path), walks(GOALS.repeat(5), seed=1), clips(5, seed=1)
    start = shown.observation(np.arange(10), np.zeros(10, int), policy.settings)

    reached, misled = (
        Actor(policy, as_prompt(each), range(10)).plan_from(start)[:, 0, 0]
        for each in (new, new[:, ::-1])
    )

    assert np.abs(reached - GOALS.repeat(5)).mean() < 0.25
    assert np.abs(misled - GOALS.repeat(5)).mean() > 1.2


@pytest.mark.parametrize("changes", [{"head": "cvae"}, TRANSFORMER, {"layers": 1}], ids=str)
def test_every_weight_is_trained_as_distributed_training_demands(changes):
    work = job(**changes)
    policy = work.build_model()
    policy(work.next_batch(np.random.default_rng(0))).backward()
    assert [name for name, weight in policy.named_parameters() if weight.grad is None] == []


def test_the_cvae_pays_for_a_posterior_that_leaves_the_prior():
    head = job(head="cvae", latent_size=4, kl_weight=10).build_model().head
    torch.nn.init.constant_(head.posterior.bias[:4], 0.5)  # KL(N(0.5, 1), N(0, 1)) is 0.125
    errors = head.errors(torch.zeros(3, 64), torch.full((3, 4, 1), -0.25))
    torch.testing.assert_close(errors, torch.full((3, 4, 1), 0.25 + 10 * 4 * 0.125))


def test_an_ensemble_weighs_each_plan_that_covers_a_step_by_its_age():
    settings = PolicySettings(horizon_steps=4, executed_steps=2, ensemble_decay=np.log(2))
    ensemble, plans = Ensemble(settings), np.arange(12, dtype=np.float32).reshape(3, 1, 4, 1)
    taken = [ensemble.next_actions(plan).ravel() for plan in plans]
    expected = [
        [0, 1],
        [(4 + 2 / 2) / 1.5, (5 + 3 / 2) / 1.5],
        [(8 + 6 / 2) / 1.5, (9 + 7 / 2) / 1.5],
    ]
    assert np.array(taken) == pytest.approx(np.array(expected))


def test_settings_at_their_defaults_leave_stored_policies_their_fingerprints():
    added = {"cue_noise", "latent_size", "kl_weight", "ensemble_decay"}
    assert added.isdisjoint(PolicySettings().model_dump())
    assert PolicySettings(kl_weight=1).model_dump()["kl_weight"] == 1


@pytest.mark.parametrize("profile", PROFILES)
def test_each_profile_gives_every_variant_its_own_head_and_conditioner(profile):
    recipe = ImitationSettings.model_validate(PROFILES[profile])
    found = {name: recipe.policy(variant) for name, variant in VARIANTS.items()}
    assert (found["act-caption"].head, found["act-caption"].conditioner) == ("cvae", "caption")
    assert (found["dp"].head, found["dp"].conditioner) == ("diffusion", "video")


def test_real_encoders_place_like_with_like_and_keep_frames_in_order(tmp_path):
    resources, cue = Resources(Store(tmp_path)), EmbeddingSettings(frame_px=56)
    texts = ["Hang the mug on the rack.", "Put the cup on its hook.", "Fold the towel."]
    revision = revision_of(cue.text_encoder, resources)
    mug, cup, towel = embed_texts(cue.text_encoder, revision, resources, texts).values()
    assert np.linalg.norm(mug - cup) < np.linalg.norm(mug - towel)

    frames = np.full((3, 56, 56, 3), 200, np.uint8)
    frames[0, 8:24, 8:24] = frames[1, 9:25, 8:24] = frames[2, ::8] = (200, 0, 0)
    encoder = VideoEncoder(cue, revision_of(cue.video_encoder, resources), resources)
    square, moved, stripes = features = encoder(frames)
    assert np.linalg.norm(square - moved) < np.linalg.norm(square - stripes) / 2
    assert encoder(frames[::-1].copy()) == pytest.approx(features[::-1], abs=0.05)
