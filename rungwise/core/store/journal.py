"""Finished attempts, written one by one so that a killed run loses only what was in flight.

A journal is a folder of segments, each with one writer. A line is `KEY CRC32 JSON`; a torn or
damaged line fails its checksum and is skipped, so that its attempt is made again.
"""

import json
import re
import threading
import time
import uuid
import zlib
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from types import TracebackType
from typing import Any, BinaryIO, Self

from rungwise.core.utils.files import atomic_writer, children, is_local, read_each

# An object store cannot append, so there lines are gathered into a segment this often.
REMOTE_FLUSH_S = 2.0
_SEGMENT = re.compile(r"\d{20}-[0-9a-f]{8}\.log")

# Where an entry's JSON is: a file, an offset and a length. From a remote store, the JSON itself.
EntryLocation = tuple[str, int, int] | bytes


class Journal:
    """An append-only log of attempts. Open it as a context manager to write; thread-safe."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        self._segment: BinaryIO | None = None
        self._unsent: list[bytes] = []
        self._sender: threading.Timer | None = None

    def read(
        self, keys: Container[str] | None = None, accept: Callable[[Any], bool] | None = None
    ) -> dict[str, Any]:
        """The entries under `keys`, or all. For a repeated key, the oldest that `accept` takes."""
        entries: dict[str, Any] = {}
        for key, body, _ in self.lines():
            if key not in entries and (keys is None or key in keys):
                entry = json.loads(body)
                if accept is None or accept(entry):
                    entries[key] = entry
        return entries

    def append(self, key: str, entry: Mapping[str, Any]) -> EntryLocation:
        """Records `entry` under `key`, a word without spaces such as a fingerprint."""
        body = json.dumps(entry, separators=(",", ":")).encode()
        line = b"%s %s %s\n" % (key.encode(), _checksum(key, body), body)
        with self._lock:
            if is_local(self.folder):
                if self._segment is None:
                    self.folder.mkdir(parents=True, exist_ok=True)
                    self._segment = self._new_segment().open("ab")
                self._segment.write(line)
                self._segment.flush()
                return self._segment.name, self._segment.tell() - len(body) - 1, len(body)
            self._unsent.append(line)
            if self._sender is None:
                self._sender = threading.Timer(REMOTE_FLUSH_S, self._flush_later)
                self._sender.daemon = True
                self._sender.start()
            return body

    def segments(self) -> list[Path]:
        """Its files, oldest first."""
        return [file for file in children(self.folder) if _SEGMENT.fullmatch(file.name)]

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with self._lock:
            segment, self._segment = self._segment, None
            if segment:
                segment.close()
            self._send()

    def lines(self) -> Iterator[tuple[str, bytes, EntryLocation]]:
        """The key, the JSON and the place of each undamaged line, oldest first."""
        segments, is_here = self.segments(), is_local(self.folder)
        opened = (s.open("rb") for s in segments) if is_here else map(BytesIO, read_each(segments))
        for name, segment in zip(map(str, segments), opened, strict=True):
            with segment as file:
                end = 0
                for line in file:
                    start, end = end, end + len(line)
                    word, _, rest = line.rstrip(b"\n").partition(b" ")
                    checksum, _, body = rest.partition(b" ")
                    if checksum == _checksum(key := word.decode(errors="replace"), body):
                        offset = start + len(word) + len(checksum) + 2
                        yield key, body, (name, offset, len(body)) if is_here else body

    def _new_segment(self) -> Path:
        return self.folder / f"{time.time_ns():020d}-{uuid.uuid4().hex[:8]}.log"

    def _flush_later(self) -> None:
        # What cannot be sent now waits for the next try. The last, on leaving, raises.
        with self._lock, suppress(Exception):
            self._send()

    def _send(self) -> None:
        if self._sender:
            self._sender.cancel()
            self._sender = None
        if self._unsent:
            with atomic_writer(self._new_segment()) as file:
                file.writelines(self._unsent)
            self._unsent = []


class JournalIndex:
    """A journal's entries by key, which stay on disk until they are wanted."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._places: dict[str, tuple[EntryLocation, ...]] = {}
        for key, _, place in journal.lines():
            self._places[key] = (*self._places.get(key, ()), place)

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def entries(self, key: str) -> Iterator[Any]:
        """The entries under `key`, oldest first."""
        for place in self._places.get(key, ()):
            if isinstance(place, bytes):
                yield json.loads(place)
                continue
            name, offset, length = place
            with open(name, "rb", buffering=0) as file:  # noqa: PTH123 - a Path costs as much again
                file.seek(offset)
                body = file.read(length)
            yield json.loads(body)

    def append(self, key: str, entry: Mapping[str, Any]) -> None:
        self._places[key] = (*self._places.get(key, ()), self._journal.append(key, entry))


def _checksum(key: str, body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(body, zlib.crc32(key.encode()))
