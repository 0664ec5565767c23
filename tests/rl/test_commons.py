from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pettingzoo.test import parallel_api_test, parallel_seed_test

from rungwise.rl.commons import APPLE, CLEAN, CLEANUP, HARVEST, PLAYER, WALL, Commons, Rules
from rungwise.rl.commons_bots import cleaner, free_rider, greedy, restrained
from rungwise.rl.games import equality
from rungwise.rl.grids import MOVES, STAY
from rungwise.rl.pettingzoo_env import PettingZooEnv

RIGHT = MOVES.index((0, 1))


def returns_of(rules, *bots):
    games, rng = Commons(rules, copies=64, seed=0), np.random.default_rng(0)
    views, returns = games.reset(), 0
    for _ in range(games.steps):
        actions = [bot(views[:, seat].copy(), rng) for seat, bot in enumerate(bots)]
        views, rewards = games.step(np.stack(actions, axis=1))
        returns += rewards
    return returns.mean(axis=0)


def test_harvest_pays_restraint_together_and_greed_alone():
    together = returns_of(HARVEST, *[restrained] * 4)
    assert together.sum() > 2 * returns_of(HARVEST, *[greedy] * 4).sum()
    betrayed = returns_of(HARVEST, greedy, *[restrained] * 3)
    assert betrayed[0] > 1.1 * together[0]
    assert betrayed.sum() < together.sum()


def test_cleanup_pays_cleaning_together_and_shirking_alone():
    together = returns_of(CLEANUP, cleaner, cleaner, free_rider, free_rider)
    assert together.sum() > 50
    assert not returns_of(CLEANUP, *[free_rider] * 4).any()
    betrayed = returns_of(CLEANUP, cleaner, *[free_rider] * 3)
    assert betrayed[1] > together[1] + 10
    assert betrayed.sum() < 0.9 * together.sum()


def test_an_apple_pays_once_and_regrows_only_beside_another():
    games = Commons(Rules(("PAA..A",), growth=(0.0, 1.0, 1.0, 1.0), players=1), 1, seed=0)
    paid = [games.step(np.array([[RIGHT]]))[1].item() for _ in range(6)]
    assert paid == [1, 1, 0, 0, 1, 0]
    assert not games.boards[:, APPLE].any()
    games.reset()
    for move in (RIGHT, MOVES.index((0, -1))):
        views, _ = games.step(np.array([[move]]))
    assert views[0, 0, APPLE, 2].tolist() == [0, 0, 0, 1, 1]
    assert views[0, 0, WALL, 2].tolist() == [1, 1, 0, 0, 0]


def test_nothing_grows_until_the_river_is_cleaned():
    games = Commons(Rules(("~PA",), growth=(1.0,) * 4, players=1), 1, seed=0)
    assert not games.step(np.array([[STAY]]))[0][0, 0, APPLE].any()
    assert games.step(np.array([[CLEAN]]))[0][0, 0, APPLE].sum() == 1


@pytest.mark.parametrize("rules", [HARVEST, CLEANUP], ids=["harvest", "cleanup"])
def test_players_never_share_a_cell_and_see_those_said_to_be_in_view(rules):
    games, rng = Commons(rules, copies=16, seed=0), np.random.default_rng(0)
    for _ in range(games.steps):
        views, _ = games.step(rng.integers(games.action_count, size=(16, 4)))
        assert (games.boards[:, PLAYER].sum(axis=(1, 2)) == 4).all()
        assert (views[:, :, PLAYER].sum(axis=(2, 3)) == games.in_view().sum(axis=2)).all()


def test_what_compiled_rules_cannot_check_is_refused_first():
    games = Commons(HARVEST, copies=1, seed=0)
    with pytest.raises(ValueError, match="from 0 to 4"):
        games.step(np.full((1, 4), CLEAN))
    with pytest.raises(ValueError, match=r"Expected \(1, 4\)"):
        games.step(np.zeros((2, 4), int))
    with pytest.raises(ValueError, match="room for 8"):
        Commons(replace(HARVEST, players=9), copies=1, seed=0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rules", [HARVEST, CLEANUP], ids=["harvest", "cleanup"])
def test_each_game_is_a_pettingzoo_environment(rules):
    parallel_api_test(PettingZooEnv(Commons(rules, copies=1, seed=0)), num_cycles=150)
    parallel_seed_test(lambda: PettingZooEnv(Commons(rules, copies=1, seed=None)))


def test_equality_matches_hand_calculations():
    returns = [[2, 2, 2, 2], [8, 0, 0, 0], [8, -5, 0, 0], [1, 2, 3, 4], [0, 0, 0, 0]]
    assert equality(returns).tolist() == [1, 0.25, 0.25, 0.75, 1]


@given(st.lists(st.integers(0, 100), min_size=2, max_size=8))
def test_equality_ignores_scale_and_order_and_falls_when_the_richest_gains(returns):
    assert equality([3 * each for each in reversed(returns)]) == pytest.approx(equality(returns))
    *rest, richest = sorted(returns)
    assert equality([*rest, richest + 1]) <= equality(returns) + 1e-12
