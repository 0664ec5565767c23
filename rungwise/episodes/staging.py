"""A folder that is written whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rungwise.core.errors import RungwiseError, UsageError


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A folder to fill, which appears at `target` only once it is complete."""
    target = target.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UsageError(f"{target} is already there. Give a new or empty folder.")
    unfinished = target.with_name(f".{target.name[:100]}-{uuid.uuid4().hex[:8]}")
    try:
        unfinished.mkdir(parents=True)
        yield unfinished
        if target.exists():  # it may be someone's working directory, so it must stay
            for child in unfinished.iterdir():
                shutil.move(child, target)
        else:
            unfinished.rename(target)
    except OSError as error:
        raise RungwiseError(f"Cannot write {target}: {error.strerror or error}.") from None
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
