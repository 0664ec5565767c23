"""Our errors as Dagster failures."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from rungwise.core.errors import RungwiseError


@contextmanager
def explained_failures() -> Iterator[None]:
    """Puts the message, and not a traceback, at the top of the failed step in the UI."""
    try:
        yield
    except RungwiseError as error:
        raise dg.Failure(str(error), allow_retries=False) from error
