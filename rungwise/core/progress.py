"""How long work says how far it is, without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    """Silent. The command line draws bars in its place, and Dagster runs write log lines."""

    @contextmanager
    def task(self, label: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
        """Gives a function to call, from any thread, with each further count of finished units."""
        yield lambda count: None

    def note(self, message: str) -> None:
        """Something that a person watching should know."""
