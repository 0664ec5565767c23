"""Small grid worlds as tables, for tabular learners."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1), (0, 0))  # as (rows, columns)
STAY = MOVES.index((0, 0))


@dataclass(frozen=True)
class Grid:
    """A map in which `#` is a wall. The other cells are numbered row by row."""

    rows: Sequence[str]

    @cached_property
    def places(self) -> list[tuple[int, int]]:
        return [
            (row, column)
            for row, marks in enumerate(self.rows)
            for column, mark in enumerate(marks)
            if mark != "#"
        ]

    @cached_property
    def moves(self) -> Indices:
        """(cells, moves): where each move leads. One into a wall or off the map stays put."""
        cells = {place: cell for cell, place in enumerate(self.places)}
        return np.array(
            [
                [cells.get((row + down, column + right), cell) for down, right in MOVES]
                for (row, column), cell in cells.items()
            ]
        )

    def marked(self, marks: str) -> list[int]:
        return [cell for cell, (r, c) in enumerate(self.places) if self.rows[r][c] in marks]

    def distances_to(self, cell: int) -> Indices:
        distances = np.where(np.arange(len(self.places)) == cell, 0, len(self.places))
        for _ in self.places:
            distances = np.minimum(distances, distances[self.moves].min(axis=1) + 1)
        return distances

    def as_map(self, values: Sequence[float]) -> list[list[float | None]]:
        """A value for each cell as rows of the map, with None for the walls."""
        at = dict(zip(self.places, values, strict=True))
        return [[at.get((r, c)) for c in range(len(marks))] for r, marks in enumerate(self.rows)]
