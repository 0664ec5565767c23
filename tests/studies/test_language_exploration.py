import re
import sys
from contextlib import suppress
from functools import cache

import gymnasium
import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from rungwise.core.claims import judge_claims
from rungwise.core.errors import UsageError
from rungwise.core.model import Model
from rungwise.lab.lab import Lab
from rungwise.rl.outcomes import runs_in
from rungwise.studies.language_exploration import BENCHMARK, captions, expert, runs, worlds
from rungwise.studies.language_exploration.agent import Agent
from rungwise.studies.language_exploration.minigrid_data import layouts_of, packed, palette
from rungwise.studies.language_exploration.modalities import ImageInput, TextInput, joined
from rungwise.studies.language_exploration.novelty import Episodic, Lifetime
from rungwise.studies.language_exploration.settings import (
    MODALITIES,
    PLAYGROUND,
    NoveltySettings,
    has_task,
)
from support.labs import evaluate_all

# Between them: every kind of thing, locks, lava, goals, time limits and walls to see through.
ENVIRONMENTS = [
    f"MiniGrid-{name}"
    for name in ("Playground-v0", "DoorKey-5x5-v0", "LavaGapS5-v0", "Empty-5x5-v0", "LockedRoom-v0")
]
layouts = cache(lambda name: layouts_of(name, 64))
bags_of_words = cache(captions.bags_of_words)
SMALL = {"evaluation_layouts": 32, "episodes": 16, "tile_px": 3}


@cache
def wandering():
    return worlds.play(layouts(PLAYGROUND), worlds.random_policy(np.random.default_rng(0)))


def camera(tile_px, noise, encoder=None):
    return ImageInput(
        palette(tile_px), noise, wandering().views[9], np.random.default_rng(0), encoder
    )


def run_inputs(stored_layouts):
    """A random mixture of each caption's words stands in for a sentence encoder."""
    mixing = np.random.default_rng(0).standard_normal((bags_of_words().shape[1], 16), np.float32)
    return runs.RunInputs(stored_layouts, sentences=bags_of_words() @ mixing)


def measured(method, environment=PLAYGROUND, max_steps=None, noise=0.0, **settings):
    stored_layouts = layouts(environment)
    stored_layouts = stored_layouts._replace(max_steps=max_steps or stored_layouts.max_steps)
    resolved = BENCHMARK.resolve_settings("cpu", SMALL | settings | {"environment": environment})
    return (
        runs.run(method, run_inputs(stored_layouts), noise, resolved, seed=100)
        .measurements[0]
        .metrics
    )


def evaluated(model, **assignments):
    (result,) = evaluate_all(
        Lab.load(),
        benchmarks=[BENCHMARK.name],
        models=[Model.parse(model)],
        profile="smoke",
        assignments={"seeds": "0", "updates": "1", "episodes": "2", **assignments},
    )
    return result


@pytest.mark.parametrize("name", ENVIRONMENTS)
@hypothesis_settings(max_examples=4)
@given(seed=st.integers(0, 63), randomness=st.sampled_from([0.2, 0.6, 1]))
def test_states_views_images_rewards_and_counts_equal_minigrids_own(name, seed, randomness):
    real, rng = gymnasium.make(name).unwrapped, np.random.default_rng(seed)
    observations, rewards, ends = [real.reset(seed=seed)[0]], [], []
    cells, handled, opened = {tuple(real.agent_pos)}, [], []
    vision = camera(4, 0)

    def act(ours, views):
        """The expert's actions reach the locks and goals that random ones seldom do."""
        assert (ours.grids[0] == packed(real.grid.encode())).all()
        assert tuple(ours.poses[0]) == (*real.agent_pos, real.agent_dir)
        assert (joined(vision.patches(views))[0] == real.get_pov_render(4)).all()
        actions = (worlds.random_policy(rng) if rng.random() < randomness else expert.act)(
            ours, views
        )
        observation, reward, terminated, truncated, _ = real.step(actions[0])
        observations.append(observation)
        rewards.append(reward)
        ends.append(terminated or truncated)
        cells.add(tuple(real.agent_pos))
        handled.append(real.carrying)
        if getattr(ahead := real.grid.get(*real.front_pos), "is_open", False):
            opened.append(ahead)
        return actions

    episode = worlds.play(layouts(name).select([seed]), act)
    assert (episode.views[:, 0] == packed(np.array([o["image"] for o in observations]))).all()
    assert episode.rewards[:, 0].tolist() == rewards
    assert (~episode.running[1:, 0]).tolist() == ends
    assert episode.final.visited.sum() == len(cells)
    assert episode.final.objects[0] == len(set(handled) - {None})
    assert episode.final.doors[0] == len(set(opened))


def test_worlds_that_are_stepped_together_end_as_they_would_alone():
    starts = layouts("MiniGrid-DoorKey-5x5-v0").select(slice(6))
    together = worlds.play(starts, expert.act)
    assert len(set(together.running.sum(axis=0))) > 1
    for world in range(6):
        alone = worlds.play(starts.select([world]), expert.act)
        assert (alone.views[:, 0] == together.views[: len(alone.views), world]).all()
        assert alone.rewards.sum() == together.rewards[:, world].sum()


@pytest.mark.parametrize(
    ("things", "text"),
    [
        ({}, "You carry nothing. You see nothing."),
        ({(3, 5): (2, 5, 0), (0, 0): (8, 1, 0)}, "You carry nothing. You see the goal."),
        ({(2, 6): (6, 2, 0), (3, 4): (7, 0, 0)}, "You carry nothing. You see a blue ball."),
        (
            {(3, 6): (5, 0, 0), (3, 5): (4, 4, 2), (2, 6): (6, 2, 0)},
            "You carry a red key. You face a locked yellow door.",
        ),
    ],
)
def test_a_caption_names_what_is_carried_and_the_nearest_thing(things, text):
    encoded = np.tile([1, 0, 0], (7, 7, 1))
    for place, thing in things.items():
        encoded[place] = thing
    assert captions.TEXTS[captions.describe(packed(encoded)[None])[0]] == text


def test_no_two_captions_have_the_same_words():
    assert len(np.unique(bags_of_words(), axis=0)) == len(captions.TEXTS)


def test_scrambled_captions_keep_their_frequencies_and_lose_their_meaning():
    views = wandering().views
    scramble = captions.Scrambler.like(views, np.random.default_rng(0))
    true = captions.describe(views).ravel()
    scrambled = scramble(np.unique(views.reshape(-1, 7, 7), axis=0))
    shares, scrambled_shares = (
        np.bincount(each, minlength=len(captions.TEXTS)) / len(each) for each in (true, scrambled)
    )
    assert np.abs(shares - scrambled_shares).sum() / 2 < 0.15
    assert (scramble(views).ravel() == true).mean() == pytest.approx(shares @ shares, abs=0.03)
    assert (scramble(views[5]) == scramble(views)[5]).all()


def test_noise_is_new_in_every_image_and_has_the_share_that_was_set():
    views = wandering().views[0]
    clean, noisy = (camera(4, noise) for noise in (0, 0.25))
    noise_bytes = noisy.patches(views) - 0.75 * clean.patches(views)
    assert (noise_bytes.min(), noise_bytes.mean(), noise_bytes.max()) == pytest.approx(
        (0, 32, 64), abs=1
    )
    assert (noisy.patches(views) != noisy.patches(views)).mean() > 0.9


def test_the_episodic_bonus_matches_a_hand_calculation():
    settings = NoveltySettings(neighbours=2, kernel_epsilon=1, pseudo_count=0.5)
    bonus = Episodic(TextInput(captions.describe, None), settings)
    rewards = bonus.rewards(torch.tensor([0.0, 2, 0, 3])[:, None, None], torch.ones(3, 1) > 0)
    # The nearest squared distances are (4), (0, 4) and (1, 9), whose mean is 3.6.
    kernels = [3.6 / 7.6, 1 + 3.6 / 7.6, 3.6 / 4.6 + 3.6 / 12.6]
    assert rewards[:, 0].tolist() == pytest.approx(1 / (np.sqrt(kernels) + 0.5))


@pytest.mark.parametrize("modality", ["pixels", "captions", "sentences"])
def test_the_lifetime_bonus_fades_for_what_has_been_seen(modality):
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    encoded = rng.random((len(captions.TEXTS), 8), np.float32) if modality == "sentences" else None
    modality = camera(3, 0) if modality == "pixels" else TextInput(captions.describe, encoded)
    bonus, taken = Lifetime(modality, NoveltySettings(learning_rate=3e-3)), torch.ones(4, 4) > 0
    seen, new = wandering().views[:5, :4], wandering().views[-5:, 4:8]
    paid = [bonus(seen, None, taken).mean() for _ in range(60)]
    assert paid[-1] < min(paid[0], bonus(new, None, taken).mean()) / 10


def test_the_expert_explores_far_more_than_random_and_reaches_goals():
    best, least = measured("expert"), measured("random")
    assert all(best[name] > 5 * least[name] for name in ("cells", "objects", "doors"))
    assert "success" not in best
    for name in ("DoorKey-8x8-v0", "LavaGapS5-v0", "MultiRoom-N4-S5-v1"):
        assert measured("expert", f"MiniGrid-{name}")["success"] == 1


def test_with_no_bonus_the_agent_learns_a_task():
    task = {"environment": "MiniGrid-Empty-5x5-v0", "max_steps": 20}
    assert measured("random", **task)["success"] < 0.3
    learned = measured("no-bonus", updates=30, episodes=64, **task)
    assert learned["success"] > 0.9 > learned["success_in_training"] > 0.3


@pytest.mark.filterwarnings("ignore:.*is out of date")
def test_every_environment_but_playground_has_a_goal():
    goals = {}
    for name in (name for name in gymnasium.registry if re.match("MiniGrid-(?!WFC)", name)):
        with suppress(UsageError):
            goals[name] = bool((worlds.KIND[layouts_of(name, 1).grids] == worlds.GOAL).any())
    assert len(goals) > 20
    assert goals == {name: has_task(name) for name in goals}


@pytest.mark.parametrize(
    ("assignments", "headline", "judged"),
    [
        ({}, "cells", {"cells", "objects"}),
        ({"environment": "MiniGrid-Empty-5x5-v0"}, "success_in_training", {"success"}),
    ],
)
def test_a_task_is_judged_by_its_goal_and_not_by_wandering(bench, assignments, headline, judged):
    result = evaluated("random", **assignments)
    verdicts = judge_claims(BENCHMARK.claims, [result])
    assert result.headline.metric == headline
    assert {verdict.claim.rpartition("-")[2] for verdict in verdicts} == judged


@pytest.mark.parametrize("modality", MODALITIES)
def test_an_episodic_bonus_alone_teaches_the_agent_to_cover_ground(modality):
    learned = measured(f"episodic-{modality}", max_steps=25, updates=20)
    assert learned["cells"] > 1.6 * measured("random", max_steps=25)["cells"]


@pytest.mark.parametrize("modality", MODALITIES)
def test_a_lifetime_bonus_alone_teaches_the_agent_to_seek_what_it_has_not_seen(modality):
    """The predictor learns from random play and is then held still, to be one yardstick."""
    torch.manual_seed(0)
    rng, starts = np.random.default_rng(0), layouts(PLAYGROUND)._replace(max_steps=20)
    settings = BENCHMARK.resolve_settings("cpu", SMALL | {"novelty": {"learning_rate": 5e-3}})
    bonus = runs._bonus(f"lifetime-{modality}", run_inputs(starts), starts, 0, settings, rng)
    sampled, taken = worlds.play(starts, worlds.random_policy(rng)).views, torch.ones(20, 64) > 0
    for worlds_seen in rng.integers(64, size=(40, 4)):
        bonus(sampled[:, worlds_seen], None, taken[:, :4])
    bonus.learn, agent = lambda loss: None, Agent(bonus, settings)
    before = bonus(worlds.play(starts, agent.act).views, None, taken).mean()
    episodes = 64 if modality == "scrambled" else 16  # a hash gives little to generalise from
    for update in range(25):
        select = starts.select(rng.integers(64, size=episodes))
        agent.learn(worlds.play(select, agent.act), update / 25)
    assert bonus(worlds.play(starts, agent.act).views, None, taken).mean() > 1.2 * before


def test_noise_reaches_only_the_methods_that_see_images(bench, monkeypatch):
    made, run = [], runs.run
    monkeypatch.setattr(runs, "run", lambda *given: made.append(given[::2]) or run(*given))
    evaluated("lifetime-pixels")
    result = evaluated("lifetime-sentences")
    assert made == [
        ("lifetime-pixels", 0, 0),
        ("lifetime-pixels", 0.25, 0),
        ("lifetime-sentences", 0, 0),
    ]
    assert runs_in(result, "clean")[0].outcome == runs_in(result, "noisy")[0].outcome
    (section,) = BENCHMARK.sections([result])
    caveat, *plots = section.blocks
    assert "favours captions by design" in caveat
    assert [plot.y_label for plot in plots] == [
        "cells, clean",
        "cells, noisy",
        "objects, clean",
        "objects, noisy",
    ]


def test_an_image_encoder_in_a_folder_shapes_both_bonuses_and_counts_by_its_weights(bench):
    config = transformers.ViTConfig(
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        patch_size=14,
    )
    folder, outcomes = bench.folder / "encoder", []
    settings = {"image_encoder": str(folder), "conditions": "clean", "updates": "2"}
    for seed in (0, 1):
        torch.manual_seed(seed)
        transformers.ViTModel(config).save_pretrained(folder)
        (folder / "preprocessor_config.json").write_text('{"image_mean": [0], "image_std": [1]}')
        results = [evaluated(f"{bonus}-images", **settings) for bonus in ("episodic", "lifetime")]
        outcomes.append([runs_in(result, "clean")[0].outcome for result in results])
    assert all(first != second for first, second in zip(*outcomes, strict=True))


def test_each_view_gets_its_own_images_features_and_none_is_encoded_twice():
    views, shown = wandering().views[:, :3], []

    def encode(images):
        shown.extend(images)
        return images.reshape(len(images), -1).astype(np.float32)

    vision = camera(4, 0, encode)
    vision(views[:50])
    assert (
        vision(views).features.numpy() == joined(vision.patches(views)).reshape(101, 3, -1)
    ).all()
    assert len(shown) == len(np.unique(shown, axis=0))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("MiniGrid-Playgrund-v0", "Did you mean 'MiniGrid-Playground-v0'"),
        ("CartPole-v1", "MiniGrid has no"),
        ("MiniGrid-Dynamic-Obstacles-5x5-v0", "rules of its own"),
        ("BabyAI-GoToLocal-v0", "rules of its own"),
    ],
)
def test_an_environment_that_cannot_be_stepped_is_refused(name, cause):
    with pytest.raises(UsageError, match=cause):
        layouts_of(name, 1)


def test_an_environment_that_lacks_a_package_says_which(monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio.v2", None)
    with pytest.raises(UsageError, match=r"does not load: .*minigrid\[wfc\]"):
        layouts_of("MiniGrid-WFC-MazeSimple-v0", 1)


def test_a_run_is_as_its_version_says():
    methods = ("episodic-pixels", "episodic-scrambled", "lifetime-pixels", "lifetime-sentences")
    cells = [measured(m, max_steps=20, noise=0.25, updates=2, episodes=4)["cells"] for m in methods]
    assert (BENCHMARK.version, cells) == (2, pytest.approx([3.125, 2.875, 2.75, 3.5], rel=1e-3))
