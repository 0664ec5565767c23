"""The reference teams: random play, and scripts that cooperate."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rungwise.rl import commons_bots
from rungwise.rl.commons import Commons
from rungwise.rl.games import Observations
from rungwise.rl.grids import Floats, Indices
from rungwise.studies.influence import box
from rungwise.studies.influence.learner import Game

Bot = Callable[[Observations, np.random.Generator], Indices]

_DISTANCES = np.array([box.GRID.distances_to(cell) for cell in range(box.CELLS)])


def play(game: Game, uses_policy: NDArray[np.bool_] | bool, rng: np.random.Generator) -> Floats:
    """An episode's (copies, players) returns. Play is scripted where `uses_policy`, else random."""
    views, returns = game.reset(), np.zeros((game.copies, game.players))
    for _ in range(game.steps):
        scripted = _scripted_actions(game, views, rng)
        random_actions = rng.integers(game.action_count, size=returns.shape)
        views, rewards = game.step(np.where(uses_policy, scripted, random_actions))
        returns += rewards
    return returns


def _scripted_actions(game: Game, views: Observations, rng: np.random.Generator) -> Indices | int:
    if isinstance(game, Commons):
        return np.stack([bot(views[:, k], rng) for k, bot in enumerate(_bots(game))], axis=1)
    if isinstance(game, box.BoxTrapped):
        return _open_and_share(game)
    return 0  # Melting Pot's games have no script, and only `random` plays them here


def _bots(game: Commons) -> list[Bot]:
    if len(game.river):
        return [commons_bots.cleaner, commons_bots.free_rider] * (game.players // 2)
    return [commons_bots.restrained] * game.players


def _open_and_share(game: box.BoxTrapped) -> Indices:
    """Opens the box at once. Each then takes an apple, in the pairing with less walking."""
    straight, crossed = game.apples, game.apples[:, ::-1]
    walks = [_DISTANCES[game.cells, goals].sum(axis=1) for goals in (straight, crossed)]
    goals = np.where((walks[0] <= walks[1])[:, None], straight, crossed)
    actions: Indices = _DISTANCES[box.GRID.moves[game.cells], goals[..., None]].argmin(axis=2)
    actions[~game.is_open, box.FREE] = box.OPEN
    return actions
