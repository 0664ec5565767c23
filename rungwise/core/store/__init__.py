"""The store: immutable artifacts, each under the fingerprint of what made it.

    <root>/format.json
    <root>/artifacts/<fingerprint>/<build>/manifest.json, and the files that it lists
    <root>/journals/, requests/, results/ and state/: see `journal` and `results`

The root is a folder or an fsspec URL. Drafts, downloads and unfinished training stay on this
machine, under the home.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from rungwise.core.errors import RungwiseError, UsageError
from rungwise.core.store.artifact import (
    FORMAT_VERSION,
    MANIFEST,
    Artifact,
    DamagedError,
    Draft,
    Manifest,
    NewerFormatError,
    StoredFile,
)
from rungwise.core.store.checksum import has_checksum, read_verified, with_checksum
from rungwise.core.store.fingerprint import as_json, file_digest, fingerprint
from rungwise.core.store.locks import ClusterLocks, Locks, MachineLocks
from rungwise.core.utils.files import (
    MARK,
    children,
    copy_atomically,
    is_local,
    locate,
    marked,
    remove,
    write_atomically,
)

IN_USE = "in-use"
DRAFT_PREFIX = "rungwise-draft-"
_HEX = "[0-9a-f]"
# Names that only a store has, by which one is known even when every file in it is damaged.
_OWN_NAMES = (
    f"artifacts/{_HEX * 24}/{_HEX * 8}/{MANIFEST}",
    # Six hex digits alone could be a date, so a request's name must also hold its profile.
    *(f"requests/*/*_{profile}_*_{_HEX * 6}.json" for profile in ("smoke", "cpu", "paper")),
)

# Whether a stored artifact is still valid, judged by what was only known after it was built.
Accept = Callable[[Manifest], bool]


def default_home(beside: Path = Path()) -> Path:
    return Path(os.environ.get("RUNGWISE_HOME") or beside / ".rungwise").expanduser().resolve()


class Store:
    """A content-addressed store of artifacts, journals and results.

    Opening a store writes nothing. `cluster` gives the locks that all its machines share.
    """

    def __init__(
        self,
        home: str | Path | None = None,
        url: str | None = None,
        cluster: Callable[[], ClusterLocks] | None = None,
    ) -> None:
        self.home = Path(home).resolve() if home else default_home()
        self.root = locate(url) if url else self.home / "store"
        # With the store where possible, so that two homes that share it exclude each other.
        with_store = is_local(self.root) and not cluster
        self.machine_locks = MachineLocks((self.root if with_store else self.home) / "locks")
        self._cluster = cluster
        try:
            self._check_format()
        except RungwiseError:
            raise
        except Exception as error:  # each back end has errors of its own, as for a missing key
            raise RungwiseError(f"Cannot open the store at {self.root}: {error}") from error

    @property
    def locks(self) -> Locks:
        return self._cluster() if self._cluster else self.machine_locks

    def find(
        self, identity: Mapping[str, Any], *, partial: bool = False, accept: Accept = lambda _: True
    ) -> Artifact | None:
        """The complete, undamaged artifact for `identity`, or if allowed the last partial one."""
        builds = children(self.root / "artifacts" / fingerprint(identity))
        found = [artifact for build in builds if (artifact := self._open(build))]
        found.sort(key=lambda a: (not a.manifest.partial, a.manifest.created_at), reverse=True)
        wanted = (a for a in found if (partial or not a.manifest.partial) and accept(a.manifest))
        return next(filter(self._is_complete, wanted), None)

    def artifact(self, artifact_id: str) -> Artifact:
        folder = self.root / "artifacts" / artifact_id
        if artifact := self._open(folder):
            return artifact
        raise DamagedError(f"{folder} is damaged or missing. `rungwise run` builds it again.")

    def cached(
        self,
        identity: Mapping[str, Any],
        build: Callable[[Draft], None],
        accept: Accept = lambda _: True,
    ) -> Artifact:
        """Return the artifact for `identity`, building it if needed. Concurrent callers wait."""
        with self.in_use(), self.lock(fingerprint(identity)):
            if artifact := self.find(identity, accept=accept):
                return artifact
            with self.draft_folder() as folder:
                draft = Draft(Path(folder))
                build(draft)
                return self._publish(identity, draft)

    def read_state(self, name: str) -> Any:
        """A small JSON value that may change, such as what a watcher has seen. None if absent."""
        try:
            return json.loads(read_verified(self.root / "state" / f"{name}.json"))
        except (FileNotFoundError, ValueError):
            return None

    def write_state(self, name: str, value: Any) -> None:
        self.write(f"state/{name}.json", json.dumps(value, indent=1))

    @contextmanager
    def editing_state(self, name: str) -> Iterator[dict[str, Any]]:
        """A mapping to change in place, which no other process edits meanwhile."""
        with self.lock(f"state-{fingerprint(name)}"):
            before = self.read_state(name) or {}
            state = as_json(before)
            yield state
            if state != before:
                self.write_state(name, state)

    def write(self, relative_path: str, text: str) -> None:
        """Writes JSON with a checksum. The format is checked each time, as processes live long."""
        if not self._check_format():
            self._refuse_to_replace_foreign_files()
            write_atomically(self.root / "format.json", json.dumps({"version": FORMAT_VERSION}))
        write_atomically(self.root / relative_path, with_checksum(text))

    def local_folder(self, *names: str) -> Path:
        """A folder on this machine, such as `downloads`, made if need be."""
        folder = self.home.joinpath(*names)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def draft_folder(self) -> AbstractContextManager[str]:
        """A temporary folder in the home. `gc` removes one that a killed run left behind."""
        return tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=self.local_folder("drafts"))

    def lock(self, name: str) -> AbstractContextManager[object]:
        """Excludes other processes, of this machine or of its cluster. It dies with its holder."""
        return self.locks.exclusive(name)

    def in_use(self) -> AbstractContextManager[None]:
        """Keeps `rungwise gc` away from work that no result refers to yet."""
        return self.locks.shared(IN_USE)

    def _is_complete(self, artifact: Artifact) -> bool:
        parts = (self._open(self.root / "artifacts" / part) for part in artifact.manifest.parts)
        if artifact.is_intact() and all(part and self._is_complete(part) for part in parts):
            return True
        if not is_local(self.root):  # or a machine with a valid copy would never build it again
            remove(marked(artifact.folder) / MANIFEST)
        return False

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
            reads=draft.reads,
            created_at=datetime.now(UTC),
            environment=draft.environment,
        )
        folder = marked(self.root / "artifacts" / manifest.id)
        for name, path in files.items():
            if is_local(folder) and self.root.is_relative_to(self.home):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, folder / name)  # a link or a mount may lead to another disk
            else:
                copy_atomically(path, folder / name)
        # Until the manifest is there, the folder is no artifact.
        self.write(f"artifacts/{manifest.id}/{MANIFEST}", manifest.model_dump_json(indent=1))
        remove(folder / MARK)
        if not draft.partial:
            remove(self.home / "work" / manifest.fingerprint)
        return self.artifact(manifest.id)

    def _open(self, folder: Path) -> Artifact | None:
        try:
            manifest = Manifest.model_validate_json(read_verified(folder / MANIFEST))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None
        if manifest.format_version > FORMAT_VERSION:
            raise NewerFormatError(folder / MANIFEST, manifest.format_version)
        local = folder if is_local(folder) else self.home / "copies" / manifest.id
        return Artifact(manifest, folder, local)

    def _refuse_to_replace_foreign_files(self) -> None:
        """Refuse a folder in which `format.json` or `state/` belongs to the user."""
        states = (file for file in children(self.root / "state") if file.suffix == ".json")
        files = [file for file in (self.root / "format.json", *states) if file.is_file()]
        if not files:
            return
        named = (file for name in _OWN_NAMES for file in self.root.glob(name))
        patterns = ("requests/*/*.json", "results/*/*/*.json", "artifacts/*/*/*.json", "state/*")
        records = (file for name in patterns for file in self.root.glob(name))
        is_store = any(named) or any(map(has_checksum, records))
        # Another process may have stamped it just now.
        if not is_store and not self._check_format():
            raise UsageError(
                f"{files[0]} was not written by Rungwise, or is damaged. If it is yours, give "
                "`store` a folder of its own. If not, delete it."
            )

    def _check_format(self) -> bool:
        """Refuses a newer store, and says whether this one has its stamp."""
        try:
            version = int(json.loads((self.root / "format.json").read_bytes())["version"])
        except FileNotFoundError:
            return False
        except (ValueError, KeyError, TypeError):
            # The stamp is damaged, but each manifest has the version too, and refuses if newer.
            for folder in children(self.root / "artifacts"):
                for build in children(folder):
                    self._open(build)
            return False
        if version > FORMAT_VERSION:
            raise NewerFormatError(f"The store at {self.root}", version)
        return True
