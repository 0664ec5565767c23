from itertools import product

import numpy as np
import pytest
import torch

from rungwise.core.compute import Compute
from rungwise.core.errors import UsageError
from rungwise.core.settings import validated
from rungwise.lab.registry import Registry
from rungwise.policies import BatchSettings, PolicySettings
from rungwise.policies.actor import Actor
from rungwise.policies.data import Sampler
from rungwise.policies.heads.diffusion import DiffusionHead
from rungwise.policies.policy import Policy
from rungwise.training.loop import train
from support.copying import SPACES, TINY, job, walks

CPU = Compute(device="cpu", precision="float32")
ICRT = {"conditioner": "in-context", "head": "regression"}


def untrained(**changes):
    """With every weight random, since some start at zero and would hide a fault."""
    torch.manual_seed(0)
    policy = Policy(SPACES, PolicySettings(**TINY | changes)).eval()
    for weight in policy.parameters():
        torch.nn.init.normal_(weight, std=0.08)
    return policy


def first_plans(policy, shown, prompts, episodes):
    actor = Actor(policy, shown.prompt(np.array(prompts), policy.settings), episodes)
    steps = np.zeros(len(episodes), int)
    return actor.plan_from(shown.observation(np.array(episodes), steps, policy.settings))


@pytest.mark.parametrize("changes", [{}, {"conditioner": "goal-image"}, ICRT], ids=str)
def test_each_conditioner_learns_to_reach_a_new_goal_that_only_its_prompt_shows(changes):
    policy = train(job(updates=120, **changes), CPU).model
    goals = np.linspace(-0.83, 0.83, 10)
    shown, each = walks(goals, seed=1), list(range(10))

    reached = first_plans(policy, shown, each, each)[:, 0, 0]
    misled = first_plans(policy, shown, each[::-1], each)[:, 0, 0]

    assert np.abs(reached - goals).mean() < 0.15
    assert np.abs(misled - goals).mean() > 0.6


def ablations():
    parts = ["images", "proprioception", "actions"]
    for part, pooling in product(parts, ["all", "observation", "none"]):
        yield {"prompt_parts": [part], "pooling": pooling}
        yield {"prompt_parts": [other for other in parts if other != part], "pooling": pooling}


@pytest.mark.parametrize("changes", list(ablations()), ids=str)
def test_a_part_left_out_of_the_prompt_has_no_effect_and_the_others_do(changes):
    policy, shown = untrained(**changes), walks(np.array([0.5]))
    before = policy.read(shown.prompt(np.array([0]), policy.settings)).tokens
    for part, values in {
        "images": shown.images["observation.camera"],
        "proprioception": shown.vectors["observation.state"],
        "actions": shown.actions,
    }.items():
        values += 3
        after = policy.read(shown.prompt(np.array([0]), policy.settings)).tokens
        assert torch.equal(before, after) == (part not in changes["prompt_parts"]), part
        before = after


@pytest.mark.parametrize(
    "changes",
    [
        *ablations(),
        ICRT,
        {"conditioner": "none"},
        {"conditioner": "goal-image", "layers": 0},
        {"fuse_tokens": False, "head_network": "unet", "head_widths": (8, 16)},
    ],
    ids=str,
)
def test_every_weight_is_trained_as_distributed_training_demands(changes):
    work = job(**changes)
    policy = work.build_model()
    policy(work.next_batch(np.random.default_rng(0))).backward()
    assert [
        name
        for name, weight in policy.named_parameters()
        if weight.requires_grad and weight.grad is None
    ] == []


@pytest.mark.parametrize("changes", [{}, {"pooling": "none"}, ICRT], ids=str)
def test_an_episode_acts_the_same_whatever_shares_its_batch(changes):
    policy, shown = untrained(**changes), walks(np.linspace(-1, 1, 8))
    shortest, longest = int(shown.lengths.argmin()), int(shown.lengths.argmax())

    alone = first_plans(policy, shown, [shortest], [shortest])
    together = first_plans(policy, shown, [shortest, longest], [shortest, longest])

    assert together[:1] == pytest.approx(alone, abs=1e-5)


def test_icrt_step_by_step_sees_what_it_saw_in_training_and_never_the_future():
    policy = untrained(**ICRT)
    batch = job(**ICRT).next_batch(np.random.default_rng(0))
    memory = policy.read(batch.prompt)
    whole = policy.encode_step(memory, batch.observation, batch.actions).condition.features

    for window in range(batch.actions.shape[1]):
        now = slice(window, window + 1)
        live, condition, frame = policy.encode_step(
            memory, {key: value[:, now] for key, value in batch.observation.items()}
        )
        torch.testing.assert_close(condition.features, whole[:, now], atol=1e-4, rtol=1e-4)
        memory = policy.conditioner.remember(memory, live, frame.inward(batch.actions[:, now]))


@pytest.mark.parametrize("predicts", ["actions", "noise"])
def test_sampling_with_a_perfect_denoiser_returns_the_actions(predicts):
    settings = PolicySettings(**TINY, predicts=predicts, noise_levels=50, sampling_steps=16)
    head, actions = DiffusionHead(settings, 1, 1), torch.linspace(-0.9, 0.9, 4).view(1, 4, 1)

    def denoiser(condition, noisy, level):
        if predicts == "actions":
            return actions
        return (noisy - head.signal[level] * actions) / head.noise[level]

    head.network.forward = denoiser
    torch.testing.assert_close(
        head.sample(torch.zeros(1, 1), torch.randn(1, 4, 1)), actions, atol=1e-3, rtol=0
    )


def test_a_saved_policy_acts_as_before(tmp_path):
    policy, shown = untrained(), walks(np.array([0.5]))
    policy.save(tmp_path)
    assert (
        first_plans(Policy.load(tmp_path), shown, [0], [0]) == first_plans(policy, shown, [0], [0])
    ).all()


def test_windows_share_their_prompts_task_and_never_cross_into_another_episode():
    sampler = Sampler(
        walks(np.linspace(-1, 1, 9).repeat(3)), PolicySettings(**TINY), BatchSettings()
    )
    batch = sampler(np.random.default_rng(0))
    assert (batch.actions == batch.prompt.actions[:, :1, :1]).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"executed_steps": 20}, r"executed_steps \(20\) exceeds horizon_steps \(16\)"),
        ({"head_widths": 0}, "greater than 0, not 0"),
        ({"head_network": "unet", "head_widths": 12}, r"multiples of 8, not \(12,\)"),
        ({"head_network": "unet", "head": "regression"}, "head diffusion, not regression"),
        ({"conditioner": "goal-image", "prompt_parts": "actions"}, "needs images"),
    ],
)
def test_impossible_settings_are_refused_with_their_cause(changes, cause):
    with pytest.raises(UsageError, match=cause):
        validated(PolicySettings, changes)


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("libero-chain", {"image_px": 72}, "multiples of 16, not 72"),
        ("imitator", {"image_px": 72}, "multiples of 16, not 72"),
        ("episodes", {"image_px": 72, "policy": {"image_net": "pyramid"}}, "multiples of 16"),
        ("drawanything", {"policy": {"conditioner": "video"}}, "has no video or caption"),
        ("ig10k", {"act": {"horizon_steps": 12}}, "is 12, and plans are scored over 16"),
    ],
)
def test_a_policy_that_does_not_fit_its_benchmark_is_refused_before_any_work(name, changes, cause):
    with pytest.raises(UsageError, match=cause):
        Registry()[name].resolve_settings("cpu", changes)


@pytest.mark.parametrize("changes", [{}, {"conditioner": "goal-image"}, ICRT], ids=str)
def test_actions_stay_finite_on_an_observation_far_outside_the_training_range(changes):
    policy, shown = untrained(layers=6, **changes), walks(np.array([0.5]))
    shown.vectors["observation.state"][:] = 1e5

    assert np.isfinite(first_plans(policy, shown, [0], [0])).all()
