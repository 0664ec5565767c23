"""A camera's training pictures, which can outgrow memory."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class PicturesOnDisk:
    """Rows of `Demonstrations.images`. Pickled for another process, this is only a path."""

    file: Path
    side_px: int

    @classmethod
    def empty(cls, file: Path, side_px: int) -> Self:
        file.write_bytes(b"")
        return cls(file, side_px)

    def append(self, pictures: bytes) -> None:
        """All come before any is read. Written through a memory map, a full disk would crash."""
        with self.file.open("ab") as file:
            file.write(pictures)

    @cached_property
    def _pictures(self) -> NDArray[np.uint8]:
        pixels = np.asarray(np.memmap(self.file, np.uint8, "r"))
        return pixels.reshape(-1, self.side_px, self.side_px, 3)

    def __getitem__(self, rows: NDArray[np.int64], /) -> NDArray[np.uint8]:
        return self._pictures.take(rows, axis=0)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.file, self.side_px)
