"""Writing files whole or not at all, on a local disk or at an fsspec URL."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from rungwise.core.errors import UsageError


def locate(location: str | Path) -> Path:
    """A path for a local folder or a URL. A remote one offers the methods of `Path` that we use."""
    if "://" not in str(location):
        return Path(location).expanduser().resolve()
    from upath import UPath

    try:
        path = UPath(location)
        path.fs  # noqa: B018 - loads the back end, so that a missing one is reported here
    except (ImportError, ValueError) as error:
        raise UsageError(f"Cannot open the store at {location}: {error}") from None
    return Path(path.path) if path.protocol in ("file", "local") else cast(Path, path)


def is_local(path: Path) -> bool:
    return not getattr(path, "protocol", "")


def children(folder: Path) -> list[Path]:
    """What a folder holds now, in order, without unfinished files. A missing one holds nothing."""
    if not is_local(folder):
        folder.fs.invalidate_cache()  # type: ignore[attr-defined]
    try:
        found = [child for child in folder.iterdir() if not child.name.startswith(".")]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(found, key=lambda child: child.name)


@contextmanager
def writing_whole(path: Path) -> Iterator[BinaryIO]:
    """Opens `path` for writing. Readers see the old content until the new one is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not is_local(path):  # an object store shows an upload only when it ends
        with path.open("wb") as file:
            yield file
        return
    unfinished = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with unfinished.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_whole(path: Path, text: str) -> None:
    with writing_whole(path) as file:
        file.write(text.encode())


def copy_whole(source: Path, target: Path) -> None:
    with source.open("rb") as reader, writing_whole(target) as writer:
        shutil.copyfileobj(reader, writer)


def remove(path: Path) -> None:
    """Removes a file or a whole folder, if it is there."""
    if not path.is_dir():
        path.unlink(missing_ok=True)
    elif is_local(path):
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.fs.rm(path.path, recursive=True)  # type: ignore[attr-defined]
