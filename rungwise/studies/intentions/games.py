"""The two games as tables. A player's state is its cell and the key that it holds."""

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from rungwise.rl.grids import MOVES, STAY, Floats, Grid, Indices

GOALS = 2
RIGHT_GOAL, WRONG_GOAL, BUMP = 1.0, -1.0, -0.1

# 0 and 1 are the goals. a and b are their keys, m opens both, and S is a start.
_GRID = ("0SSS1", "SSSSS", "SSSSS", "SSSSS", "SSSSS")
_MAPS = {
    "grid": (_GRID, _GRID),
    "keys": (
        ("0.a.", "..S.", "..Sm", "..S.", "1.b."),
        ("0a..", "....", ".S..", "....", "1b.."),
    ),
}
_OPENS: Mapping[str, str] = {"": "", "a": "0", "b": "1", "m": "01"}


class Game(NamedTuple):
    next_state: Indices  # (states, moves)
    rewards: Floats  # (goals, states, moves)
    goal_at: Indices  # (states,): the goal that a state is at, which ends the episode, or -1
    starts: Indices
    has_master_key: Indices  # (states,): 0 or 1


def games(name: str) -> tuple[Game, Game]:
    """Alice's game and Bob's."""
    alice, bob = (_game(Grid(rows)) for rows in _MAPS[name])
    return alice, bob


def _game(grid: Grid) -> Game:
    marks = [grid.rows[row][column] for row, column in grid.places]
    keys = [key for key in _OPENS if not key or key in marks]
    states = {state: index for index, state in enumerate(product(keys, range(len(marks))))}
    next_state = np.empty((len(states), len(MOVES)), np.int64)
    for ((key, cell), state), move in product(states.items(), range(len(MOVES))):
        target = grid.moves[cell, move]
        mark = marks[target]
        is_locked = len(keys) > 1 and mark in "01" and mark not in _OPENS[key]
        held = key or (mark if mark in keys else "")  # only the first key is kept
        next_state[state, move] = state if is_locked else states[held, target]

    goal_at = np.array([int(marks[cell]) if marks[cell] in "01" else -1 for _, cell in states])
    bumps = (next_state == np.arange(len(states))[:, None]) & (np.arange(len(MOVES)) != STAY)
    arrived = goal_at[next_state]
    rewards = [
        np.select([arrived == goal, arrived >= 0, bumps], [RIGHT_GOAL, WRONG_GOAL, BUMP])
        for goal in range(GOALS)
    ]
    has_master_key = np.array([int(key == "m") for key, _ in states])
    return Game(next_state, np.array(rewards), goal_at, np.array(grid.marked("S")), has_master_key)
