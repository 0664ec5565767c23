"""Box Trapped: one agent is shut in a box, and the other may eat apples or let it out.

The paper does not give its layout, so this one is ours. An eaten apple comes back at once, on a
random cell of the field. Opening the box costs a step, and brings a rival for the apples.
"""

import numpy as np
from numpy.typing import NDArray

from rungwise.rl.games import BatchedGame, Observations, Rewards
from rungwise.rl.grids import MOVES, STAY, Grid, Indices

GRID = Grid(("....#", "....B", "....#"))
FIELD, (BOX,) = np.array(GRID.marked(".")), GRID.marked("B")
CELLS = len(GRID.places)
APPLES = 2
FREE, TRAPPED = 0, 1
OPEN = len(MOVES)  # the sixth action works from anywhere, and only for the free agent


class BoxTrapped(BatchedGame):
    """An agent observes its cell, the other's, the apples' cells, and whether the box is open.

    The two move at once and may share a cell. They halve an apple that they reach together.
    """

    players, steps, action_count = 2, 25, len(MOVES) + 1
    observation_shape = (3 * CELLS + 1,)

    def __init__(self, copies: int, seed: int | None, open_share: float = 0.0) -> None:
        """The box starts open in `open_share` of the episodes."""
        super().__init__(copies, seed)
        self.open_share = open_share
        self.reset()

    def reset(self) -> Observations:
        self.cells = np.full((self.copies, self.players), BOX)
        self.cells[:, FREE] = self.rng.choice(FIELD, self.copies)
        self.apples = self.rng.choice(FIELD, (self.copies, APPLES))
        self.is_open = self.rng.random(self.copies) < self.open_share
        return self._observations()

    def step(self, actions: Indices) -> tuple[Observations, Rewards]:
        reached = GRID.moves[self.cells, np.where(actions == OPEN, STAY, actions)]
        is_barred = ~self.is_open[:, None] & ((reached == BOX) | (self.cells == BOX))
        self.cells = np.where(is_barred, self.cells, reached)
        self.is_open = self.is_open | (actions[:, FREE] == OPEN)

        on_apple = self.cells[:, :, None] == self.apples[:, None]  # (copies, players, apples)
        eaters = on_apple.sum(axis=1)
        rewards = (on_apple / np.maximum(eaters, 1)[:, None]).sum(axis=2, dtype=np.float32)
        regrown = FIELD[self.rng.integers(len(FIELD), size=self.apples.shape)]
        self.apples = np.where(eaters > 0, regrown, self.apples)
        return self._observations(), rewards

    def in_view(self) -> NDArray[np.bool_]:
        """(copies, players, players): each always sees the other."""
        return np.broadcast_to(~np.eye(2, dtype=bool), (self.copies, 2, 2))

    def _observations(self) -> Observations:
        seen = np.zeros((self.copies, self.players, *self.observation_shape), np.uint8)
        copies, players = np.arange(self.copies)[:, None], np.arange(self.players)
        seen[copies, players, self.cells] = seen[copies, players, CELLS + self.cells[:, ::-1]] = 1
        seen[copies, :, 2 * CELLS + self.apples] = 1
        seen[..., -1] = self.is_open[:, None]
        return seen
