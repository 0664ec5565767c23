"""Small Harvest and Cleanup, the two social dilemmas of Hughes et al. (arXiv 1803.08884).

An apple pays 1 to whoever steps on it. In Harvest apples regrow only beside other apples, so a
patch that is eaten bare is gone. In Cleanup they grow only while the river is clean, and cleaning
pays nothing. Unlike the originals, players do not turn, and have no beam to punish each other with.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rungwise.core.utils.compiled import compiled
from rungwise.rl.games import BatchedGame, Observations, Rewards
from rungwise.rl.grids import MOVES, Floats, Indices

APPLE, PLAYER, WALL, WASTE = LAYERS = range(4)  # of a board, and of a view of it
CLEAN = len(MOVES)  # Cleanup's sixth action clears the waste within one cell of the player
SIGHT = 2  # cells, each way
VIEW = 2 * SIGHT + 1

Board = NDArray[np.uint8]  # (layers, rows, columns)


@dataclass(frozen=True)
class Rules:
    """On the map apples grow at `A`, `~` is river, and players start on any of the `P`."""

    rows: tuple[str, ...]
    # An apple's chance to grow in a step, by the apples in the eight cells around: 0, 1, 2, more.
    growth: tuple[float, float, float, float]
    waste_chance: float = 0.0  # that a step pollutes one cell of the river, clean or not
    barren_at: float = 1.0  # growth falls linearly to zero at this polluted share of the river
    players: int = 4
    steps: int = 100


HARVEST = Rules(
    rows=(
        "AAA.P.AAA",
        "AAA...AAA",
        "..P.P.P..",
        "..P.P.P..",
        "AAA...AAA",
        "AAA.P.AAA",
    ),
    growth=(0.0, 0.01, 0.04, 0.1),
)
CLEANUP = Rules(
    rows=(
        "~.P..AA",
        "~..P.AA",
        "~.P..AA",
        "~..P.AA",
        "~.P..AA",
        "~..P.AA",
    ),
    growth=(0.1, 0.1, 0.1, 0.1),
    waste_chance=0.25,
    barren_at=0.6,
)


class Commons(BatchedGame):
    """A player observes the (layers, 5, 5) cells around it, as 0 or 1, without itself.

    Harvest starts with every apple. Cleanup starts with none, and the whole river polluted.
    """

    observation_shape = (len(LAYERS), VIEW, VIEW)

    def __init__(self, rules: Rules, copies: int, seed: int | None) -> None:
        super().__init__(copies, seed)
        marks = np.pad([list(row) for row in rules.rows], SIGHT, constant_values="#")
        self.orchard, self.river, self.starts = (np.argwhere(marks == mark) for mark in "A~P")
        if not 1 <= rules.players <= len(self.starts):
            raise ValueError(f"The map has room for {len(self.starts)}, not {rules.players}.")
        self.rules, self.players, self.steps = rules, rules.players, rules.steps
        self.action_count = len(MOVES) + bool(len(self.river))
        self.first_board = np.zeros((len(LAYERS), *marks.shape), np.uint8)
        self.first_board[WALL], self.first_board[WASTE] = marks == "#", marks == "~"
        self.first_board[APPLE] = (marks == "A") & (not len(self.river))
        self.reset()

    def reset(self) -> Observations:
        order = self.rng.random((self.copies, len(self.starts))).argsort()
        self.places = self.starts[order[:, : self.players]]  # (copies, players, 2)
        self.boards = np.repeat(self.first_board[None], self.copies, axis=0)
        rows, columns = self.places.transpose(2, 0, 1)
        self.boards[np.arange(self.copies)[:, None], PLAYER, rows, columns] = 1
        return _views(self.boards, self.places)

    def step(self, actions: Indices) -> tuple[Observations, Rewards]:
        # Compiled code checks no bounds.
        if actions.shape != (self.copies, self.players):
            raise ValueError(f"Expected {(self.copies, self.players)} actions: {actions.shape}.")
        if actions.min() < 0 or actions.max() >= self.action_count:
            raise ValueError(f"Actions run from 0 to {self.action_count - 1}.")
        rules, draw = self.rules, self.rng.random
        rewards = _act(self.boards, self.places, actions, draw(actions.shape).argsort())
        polluted_shares = _pollute(
            self.boards, self.river, rules.waste_chance, draw((self.copies, 2))
        )
        fertility = 1 - polluted_shares / rules.barren_at
        draws = draw((self.copies, len(self.orchard)))
        _grow(self.boards, self.orchard, rules.growth, fertility, draws)
        return _views(self.boards, self.places), rewards

    def in_view(self) -> NDArray[np.bool_]:
        """(copies, players, players): who sees whom now. It is mutual, and nobody sees itself."""
        apart = np.abs(self.places[:, :, None] - self.places[:, None]).max(axis=-1)
        return np.asarray((apart > 0) & (apart <= SIGHT))


@compiled
def apples_around(board: Board, row: int, column: int) -> int:
    """In the eight cells around one, as far as the board or the view goes."""
    count = 0
    for r in range(max(row - 1, 0), min(row + 2, board.shape[1])):
        for c in range(max(column - 1, 0), min(column + 2, board.shape[2])):
            count += board[APPLE, r, c] > 0 and (r != row or c != column)
    return count


@compiled
def _act(boards: Board, places: Indices, actions: Indices, turns: Indices) -> Rewards:
    """Players move one at a time, in a fresh order, and never onto each other."""
    rewards = np.zeros(actions.shape, np.float32)
    for copy, board in enumerate(boards):
        for player in turns[copy]:
            row, column = places[copy, player]
            if actions[copy, player] == CLEAN:
                board[WASTE, row - 1 : row + 2, column - 1 : column + 2] = 0
                continue
            down, right = MOVES[actions[copy, player]]
            r, c = row + down, column + right
            if not (board[WALL, r, c] or board[PLAYER, r, c]):
                rewards[copy, player] = board[APPLE, r, c]
                board[PLAYER, row, column], board[PLAYER, r, c], board[APPLE, r, c] = 0, 1, 0
                places[copy, player, 0], places[copy, player, 1] = r, c
    return rewards


@compiled
def _pollute(boards: Board, river: Indices, chance: float, draws: Floats) -> Floats:
    """Returns the share of each river that is then polluted."""
    shares = np.zeros(len(boards))
    for copy, board in enumerate(boards):
        polluted = int(draws[copy, 0] * len(river)) if draws[copy, 1] < chance else -1
        for cell in range(len(river)):
            row, column = river[cell]
            board[WASTE, row, column] |= cell == polluted
            shares[copy] += board[WASTE, row, column] / len(river)
    return shares


@compiled
def _grow(
    boards: Board, orchard: Indices, growth: tuple[float, ...], fertility: Floats, draws: Floats
) -> None:
    grows = np.zeros(len(orchard), np.bool_)
    for copy, board in enumerate(boards):
        for cell in range(len(orchard)):
            row, column = orchard[cell]
            chance = growth[min(apples_around(board, row, column), len(growth) - 1)]
            is_free = not board[PLAYER, row, column]
            grows[cell] = is_free and draws[copy, cell] < chance * fertility[copy]
        # Only now, so that a new apple seeds no other in the same step.
        for cell in range(len(orchard)):
            board[APPLE, orchard[cell, 0], orchard[cell, 1]] |= grows[cell]


@compiled
def _views(boards: Board, places: Indices) -> Observations:
    copies, players, _ = places.shape
    views = np.empty((copies, players, boards.shape[1], VIEW, VIEW), np.uint8)
    for copy in range(copies):
        for player in range(players):
            top, left = places[copy, player, 0] - SIGHT, places[copy, player, 1] - SIGHT
            for layer in range(boards.shape[1]):
                for r in range(VIEW):
                    for c in range(VIEW):
                        views[copy, player, layer, r, c] = boards[copy, layer, top + r, left + c]
            views[copy, player, PLAYER, SIGHT, SIGHT] = 0
    return views
