"""The report's folder: pages that are replaced atomically, and reusable bundles of files.

    <folder>/<page>.html               opens with a mark that holds its own name
    <folder>/files/<kind>-<digest>/    a bundle, with a list of the files that were written to it

New bundles are written before the pages that need them, and old ones are removed last, so a reader
always sees a complete site. Only files with our mark, or in our lists, are replaced or removed.
"""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from rungwise.core.errors import UsageError
from rungwise.core.store.fingerprint import file_digest, fingerprint
from rungwise.core.trials import storable
from rungwise.core.utils.files import children, remove, write_atomically
from rungwise.report.path_shortener import PathShortener

INDEX = "index.html"
_BUNDLES = "files"
_LISTING = "contents.json"
_READ_BACK = (".json", ".txt")
_STAGING = ".rungwise-unfinished"


class _Listing(BaseModel):
    bundle: str
    sizes_bytes: dict[str, int]
    reusable: bool
    digests: dict[str, str] = {}  # of the files whose content goes into pages


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder if need be, and waits until no other build is writing to it.

    The lock is on the folder itself, so no lock file is left behind or sent with the report.
    """
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Name a folder for the report.")
    folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":  # which cannot lock a folder, but deletes a lock file on release
        with FileLock(folder / ".rungwise.lock"):
            yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


class SiteFolder:
    """One build of the site. Hold `locked` on its folder, so that builds do not overlap."""

    def __init__(self, root: Path, without_paths: PathShortener) -> None:
        self.root, self.without_paths = root, without_paths
        self._needed: set[str] = set()
        self._refuse_foreign(INDEX)

    def has(self, kind: str, identity: Any) -> bool:
        return _is_reusable(self.root / _BUNDLES / _name(kind, identity))

    def bundle(self, kind: str, identity: Any, build: Callable[[Path], bool]) -> str:
        """Return the address of the bundle for `identity`, building it unless it is complete.

        `build` fills an empty folder, and returns False if the next build should try again.
        """
        name = _name(kind, identity)
        target = self.root / _BUNDLES / name
        if not _is_reusable(target):
            staging = self.root / f"{_STAGING}-{name}"
            remove(staging)
            staging.mkdir(parents=True)
            try:
                _install(staging, target, reusable=build(staging))
            finally:
                remove(staging)
        self._needed.add(name)
        return f"{_BUNDLES}/{name}"

    def publish(self, pages: Mapping[str, str]) -> None:
        """Swaps in `pages`, the index last, then removes what only earlier builds needed."""
        for name in pages:
            self._refuse_foreign(name)
        for name in sorted(pages, key=lambda name: name == INDEX):
            path, text = self.root / name, _mark(name) + storable(pages[name])
            if not path.exists() or path.read_bytes() != text.encode():
                write_atomically(path, text)
        for staging in self.root.glob(f"{_STAGING}*"):  # of builds that were killed
            remove(staging)
        for path in children(self.root):
            if path.name not in pages and _is_our_page(path):
                path.unlink()
        for path in children(self.root / _BUNDLES):
            if path.name not in self._needed and (listing := _listing(path)):
                for name in [*listing.sizes_bytes, _LISTING]:
                    (path / Path(name).name).unlink(missing_ok=True)
                with suppress(OSError):  # someone keeps a file of their own in it
                    path.rmdir()

    def _refuse_foreign(self, name: str) -> None:
        path = self.root / name
        if path.exists() and not _is_our_page(path):
            raise UsageError(
                f"{path} was not written by Rungwise, and the report would replace it. "
                "Move it, or name another folder."
            )


def _name(kind: str, identity: Any) -> str:
    return f"{kind}-{fingerprint(identity)}"


def _mark(page: str) -> str:
    return f"<!doctype html>\n<!-- Rungwise wrote {page}, and replaces it. -->\n"


def _is_our_page(path: Path) -> bool:
    if path.suffix != ".html" or not path.is_file():
        return False
    mark = _mark(path.name).encode(errors="replace")
    with path.open("rb") as file:
        return file.read(len(mark)) == mark


def _listing(bundle: Path) -> _Listing | None:
    try:
        listing = _Listing.model_validate_json((bundle / _LISTING).read_bytes())
    except (OSError, ValidationError):
        return None
    return listing if listing.bundle == bundle.name else None


def _is_reusable(bundle: Path) -> bool:
    if not (listing := _listing(bundle)) or not listing.reusable:
        return False
    try:
        sizes = {name: (bundle / name).stat().st_size for name in listing.sizes_bytes}
        digests = {name: file_digest(bundle / name) for name in listing.digests}
        return (sizes, digests) == (listing.sizes_bytes, listing.digests)
    except OSError:
        return False


def _install(staging: Path, target: Path, *, reusable: bool) -> None:
    sizes = {file.name: file.stat().st_size for file in staging.iterdir()}
    digests = {name: file_digest(staging / name) for name in sizes if name.endswith(_READ_BACK)}
    listing = _Listing(bundle=target.name, sizes_bytes=sizes, reusable=reusable, digests=digests)
    (staging / _LISTING).write_text(listing.model_dump_json(), encoding="utf-8")
    if not target.exists():
        target.parent.mkdir(exist_ok=True)
        staging.rename(target)
        return
    earlier = _listing(target)
    for name in [*sizes, _LISTING]:
        (staging / name).replace(target / name)
    for name in earlier.sizes_bytes.keys() - sizes.keys() if earlier else ():
        (target / Path(name).name).unlink(missing_ok=True)
