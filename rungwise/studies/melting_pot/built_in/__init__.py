"""The four built-in substrates. Their bots are scripts, not Melting Pot's trained ones."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from rungwise.rl import commons
from rungwise.rl.commons import APPLE, PLAYER, SIGHT, WALL, WASTE, Commons
from rungwise.rl.commons_bots import cleaner, free_rider, greedy, restrained
from rungwise.rl.games import BatchedGame, Observations
from rungwise.rl.grids import Indices
from rungwise.rl.pettingzoo_env import PettingZooEnv
from rungwise.studies.melting_pot.built_in.rock_paper_scissors import (
    RockPaperScissors,
    best_response,
    repeater,
)
from rungwise.studies.melting_pot.built_in.signalling import (
    AGENTS,
    RandomConventionSender,
    Signalling,
    adaptive_receiver,
    fixed_convention,
)
from rungwise.studies.melting_pot.substrate import Bot, Scenario, Substrate

PATIENCE_STEPS = 15


class Alternator:
    """Cleanup: cleans until it sees no waste, then eats until it sees no apple."""

    is_cleaning = np.array(True)

    def __call__(self, views: Observations, rng: Generator) -> Indices:
        sees = views.max(axis=(2, 3)) > 0
        at_river, at_orchard = views[:, WALL, SIGHT, 0] > 0, views[:, WALL, SIGHT, -1] > 0
        is_done = np.where(
            self.is_cleaning, at_river & ~sees[:, WASTE], at_orchard & ~sees[:, APPLE]
        )
        self.is_cleaning = self.is_cleaning ^ is_done
        return np.where(self.is_cleaning, cleaner(views, rng), free_rider(views, rng))


class Reciprocator:
    """Cleanup: cleans, and gives up for good once it has been left to do so alone."""

    steps_alone = np.array(0)

    def __call__(self, views: Observations, rng: Generator) -> Indices:
        has_company = views[:, PLAYER, :, : SIGHT + 1].any(axis=(1, 2))
        is_willing = self.steps_alone < PATIENCE_STEPS
        self.steps_alone = np.where(has_company & is_willing, 0, self.steps_alone + 1)
        return np.where(is_willing, cleaner(views, rng), free_rider(views, rng))


def _substrate(
    games: Callable[[int, int], BatchedGame],
    scenarios: dict[str, Scenario],
    agents: Sequence[str] = (),
) -> Substrate:
    return Substrate(
        environment=lambda: PettingZooEnv(games(1, 0), agents), games=games, scenarios=scenarios
    )


def _one_bot(*bots: Bot) -> Scenario:
    return {"player_3": bots}


def _three_bots(*bots: Bot) -> Scenario:
    return dict.fromkeys(("player_1", "player_2", "player_3"), bots)


HARVEST = _substrate(
    partial(Commons, commons.HARVEST),
    {
        "greedy-guest": _one_bot(greedy),
        "restrained-guest": _one_bot(restrained),
        "restrained-hosts": _three_bots(restrained),
    },
)
CLEANUP = _substrate(
    partial(Commons, commons.CLEANUP),
    {
        "free-riding-guest": _one_bot(free_rider),
        "reciprocating-guest": _one_bot(Reciprocator),
        "working-hosts": _three_bots(cleaner, Alternator),
    },
)
HANDS = _substrate(
    RockPaperScissors,
    {
        "countering-guest": _one_bot(best_response),
        "countering-hosts": _three_bots(best_response),
        "stubborn-hosts": _three_bots(repeater),
    },
)
LOOKOUT = _substrate(
    Signalling,
    {
        "foreign-lookout": {"lookout_0": [RandomConventionSender]},
        "note-taking-forager": {"forager_1": [adaptive_receiver]},
        "literal-hosts": {"lookout_0": [fixed_convention], "forager_1": [fixed_convention]},
    },
    AGENTS,
)
