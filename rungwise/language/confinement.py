"""Keeps a data set from having files outside its own folder sent to a model."""

import os
from pathlib import Path


def is_inside(path: Path, folder: Path) -> bool:
    """Whether `path` is still inside `folder` once `..` and links are followed.

    In Hugging Face's cache every file of a snapshot is a link to the repository's `blobs`, so
    those count as inside it.
    """
    folder, target = folder.resolve(), Path(os.path.realpath(path))
    blobs = [parent.with_name("blobs") for parent in folder.parents if parent.name == "snapshots"]
    is_listed = Path(os.path.realpath(path.parent)).is_relative_to(folder)
    return target.is_relative_to(folder) or (is_listed and target.parent in blobs)
