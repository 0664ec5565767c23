"""The store: immutable artifacts, each under the fingerprint of what made it.

    <root>/format.json
    <root>/artifacts/<fingerprint>/<build>/manifest.json, and the files that it lists
    <root>/journals/, requests/, results/ and state/: see `journal` and `results`

The root is a folder or an fsspec URL. Drafts, downloads and unfinished training stay on this
machine, under the home.
"""

import json
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import ValidationError

from rungwise.core.artifact import (
    FORMAT_VERSION,
    MANIFEST,
    Artifact,
    DamagedError,
    Draft,
    Manifest,
    StoredFile,
)
from rungwise.core.errors import RungwiseError
from rungwise.core.files import children, copy_whole, is_local, locate, remove, write_whole
from rungwise.core.fingerprint import as_json, file_digest, fingerprint


def default_home(beside: Path = Path()) -> Path:
    return Path(os.environ.get("RUNGWISE_HOME") or beside / ".rungwise").expanduser().resolve()


class Store:
    """Opening a store writes nothing."""

    def __init__(self, home: str | Path | None = None, url: str | None = None) -> None:
        self.home = Path(home).resolve() if home else default_home()
        self.root = locate(url) if url else self.home / "store"
        # With the store where possible, so that two homes that share it exclude each other.
        self.locks = (self.root if is_local(self.root) else self.home) / "locks"
        self._refuse_newer_format()

    def find(self, identity: Mapping[str, Any], *, partial: bool = False) -> Artifact | None:
        """The complete, undamaged artifact for `identity`, or if allowed the last partial one."""
        builds = children(self.root / "artifacts" / fingerprint(identity))
        found = [artifact for build in builds if (artifact := self._open(build))]
        found.sort(key=lambda a: (not a.manifest.partial, a.manifest.created_at), reverse=True)
        usable = (a for a in found if (partial or not a.manifest.partial) and a.is_intact())
        return next(usable, None)

    def artifact(self, artifact_id: str) -> Artifact:
        folder = self.root / "artifacts" / artifact_id
        if artifact := self._open(folder):
            return artifact
        raise DamagedError(f"{folder} is damaged or missing. `rungwise run` builds it again.")

    def cached(self, identity: Mapping[str, Any], build: Callable[[Draft], None]) -> Artifact:
        """The artifact for `identity`, built only if it is missing. Rivals wait and reuse it."""
        with self.in_use(), self.lock(fingerprint(identity)):
            if artifact := self.find(identity):
                return artifact
            with tempfile.TemporaryDirectory(dir=self.local_folder("drafts")) as folder:
                draft = Draft(Path(folder))
                build(draft)
                return self._publish(identity, draft)

    def read_state(self, name: str) -> Any:
        """A small JSON value that may change, such as what a watcher has seen. None if absent."""
        try:
            return json.loads((self.root / "state" / f"{name}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def write_state(self, name: str, value: Any) -> None:
        self.write(f"state/{name}.json", json.dumps(value, indent=1))

    @contextmanager
    def editing_state(self, name: str) -> Iterator[dict[str, Any]]:
        """A mapping to change in place, which no other process of this machine edits meanwhile."""
        with self.lock(f"state-{fingerprint(name)}"):
            before = self.read_state(name) or {}
            state = as_json(before)
            yield state
            if state != before:
                self.write_state(name, state)

    def write(self, relative_path: str, text: str) -> None:
        self._stamp_format()
        write_whole(self.root / relative_path, text)

    def local_folder(self, *names: str) -> Path:
        """A folder on this machine, such as `downloads`, made if need be."""
        folder = self.home.joinpath(*names)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def lock(self, name: str) -> FileLock:
        """Excludes other processes of this machine. The system frees it if its holder dies."""
        return FileLock(self.locks / f"{name}.lock")

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keeps `rungwise gc` away from work that no result refers to yet."""
        claim = self.lock(f"in-use/{uuid.uuid4().hex}")
        with self.lock("gc"):
            claim.acquire()
        try:
            yield
        finally:
            claim.release()
            Path(claim.lock_file).unlink(missing_ok=True)

    def _publish(self, identity: Mapping[str, Any], draft: Draft) -> Artifact:
        files = {
            path.relative_to(draft.folder).as_posix(): path
            for path in sorted(draft.folder.rglob("*"))
            if path.is_file()
        }
        manifest = Manifest(
            fingerprint=fingerprint(identity),
            identity=as_json(identity),
            files={
                name: StoredFile(sha256=file_digest(path), size_bytes=path.stat().st_size)
                for name, path in files.items()
            },
            partial=draft.partial,
            checks=draft.checks,
            metadata=draft.metadata,
            uses=draft.uses,
            journals=draft.journals,
            created_at=datetime.now(UTC),
        )
        folder = self.root / "artifacts" / manifest.id
        for name, path in files.items():
            if is_local(folder) and self.root.is_relative_to(self.home):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                path.replace(folder / name)
            else:
                copy_whole(path, folder / name)
        # Until the manifest is there, the folder is no artifact.
        self.write(f"artifacts/{manifest.id}/{MANIFEST}", manifest.model_dump_json(indent=1))
        if not draft.partial:
            remove(self.home / "work" / manifest.fingerprint)
        return self.artifact(manifest.id)

    def _open(self, folder: Path) -> Artifact | None:
        try:
            manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return None
        local = folder if is_local(folder) else self.home / "copies" / manifest.id
        return Artifact(manifest, folder, local)

    def _stamp_format(self) -> None:
        if not (self.root / "format.json").exists():
            write_whole(self.root / "format.json", json.dumps({"version": FORMAT_VERSION}))

    def _refuse_newer_format(self) -> None:
        stamp = self.root / "format.json"
        try:
            version = int(json.loads(stamp.read_bytes())["version"])
        except FileNotFoundError:
            return
        except (ValueError, KeyError, TypeError):
            raise DamagedError(
                f"{stamp} is damaged. If this version of Rungwise wrote the store, delete that "
                "one file."
            ) from None
        if version > FORMAT_VERSION:
            raise RungwiseError(
                f"The store at {self.root} has format {version}, and this Rungwise reads up to "
                f"{FORMAT_VERSION}. Nothing was changed; upgrade Rungwise to open it."
            )
