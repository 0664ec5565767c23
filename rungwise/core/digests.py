"""Digests of users' files and folders, remembered so that large ones are read once."""

import json
import time
from collections.abc import Iterable
from pathlib import Path

from rungwise.core.errors import UsageError
from rungwise.core.files import write_whole
from rungwise.core.fingerprint import file_digest, fingerprint
from rungwise.core.store import Store

_WORTH_REMEMBERING_BYTES = 4 * 2**20
# A file changed this recently could change again within one tick of a coarse file-system clock.
_SETTLED_AFTER_S = 2.0


def content_digest(store: Store, path: Path, files: Iterable[Path] | None = None) -> str:
    """The digest of a file, or of a folder's `files` (by default all that are not hidden).

    It depends on content and on names within the folder, and not on where `path` lies.
    """
    if not path.exists():
        raise UsageError(f"{path}: no such file or folder.")
    if not path.is_dir():
        return fingerprint(_remembered_digest(store, path))
    if files is None:
        files = (
            file
            for file in path.rglob("*")
            if file.is_file() and not any(p.startswith(".") for p in file.relative_to(path).parts)
        )
    return fingerprint(
        {file.relative_to(path).as_posix(): _remembered_digest(store, file) for file in files}
    )


def _remembered_digest(store: Store, file: Path) -> str:
    status = file.stat()
    if status.st_size < _WORTH_REMEMBERING_BYTES:
        return file_digest(file)
    # Unlike the modification time, the change time cannot be set back by a copy.
    stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    memo = store.home / "digests" / f"{fingerprint(str(file.resolve()))}.json"
    try:
        known_stamp, known_digest = json.loads(memo.read_bytes())
        if known_stamp == stamp:
            return str(known_digest)
    except (FileNotFoundError, ValueError, TypeError):
        pass
    settled = time.time() - status.st_ctime > _SETTLED_AFTER_S
    digest = file_digest(file)
    if settled:
        write_whole(memo, json.dumps([stamp, digest]))
    return digest
