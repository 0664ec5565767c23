"""Finds the files that `--source` means: tables of strokes, or the authors' zarr recordings.

It only looks at names and first bytes, and imports nothing heavy.
"""

import gzip
import re
import zlib
from pathlib import Path

from rungwise.core.errors import UsageError
from rungwise.core.resources import Resources
from rungwise.core.store.digests import content_digest
from rungwise.core.utils.hub import Hub
from rungwise.episodes.formats import format_of
from rungwise.episodes.settings import HUB_PREFIX

PAPER_TEST_SET = "eval_handmade.zarr.zip"  # in the authors' data set, austinpatel/drawanything_sim

_SUFFIXES = (".ndjson", ".jsonl", ".json", ".csv", ".tsv")
_HEAD_BYTES = 2**16
_AS_KEY = rb'"\s*(strokes|drawing)\s*"\s*:\s*"?\['
_AS_COLUMN = rb'(^|[,;\t])"? *(strokes|drawing) *"?([,;\t]|$)[\s\S]*?\[\s*[\[{]'


def source_digest(source: str, resources: Resources) -> str:
    """Changes whenever the source's content does. It downloads nothing."""
    if source.startswith(HUB_PREFIX):
        return _pinned(source, resources.hub)[1]
    path = Path(source)
    # zarr's headers are hidden files, which a folder's digest would leave out.
    inside = (file for buffer in _buffers(path) for file in (buffer, *buffer.rglob("*")))
    files = stroke_files(path) or filter(Path.is_file, inside)
    return content_digest(resources.store, path, files)


def recordings_of(source: str, hub: Hub) -> list[Path]:
    """The source's zarr buffers, downloaded if need be. There are none if it holds strokes."""
    if source.startswith(HUB_PREFIX):
        return [_download_test_set(source, hub)]
    return local_recordings(Path(source))


def local_recordings(path: Path) -> list[Path]:
    return [] if stroke_files(path) else _buffers(path)


def _buffers(path: Path) -> list[Path]:
    """The zarr buffer, or those in a folder. If the paper's test set is there, only that."""
    if format_of(path) == "zarr":
        return [path]
    found = sorted([*path.glob("[!.]*.zarr"), *path.glob("[!.]*.zarr.zip")])
    # The authors' instructions unzip each buffer next to its archive.
    found = [file for file in found if file.suffix == ".zarr" or file.with_suffix("") not in found]
    return [file for file in found if PAPER_TEST_SET in (file.name, f"{file.name}.zip")] or found


def _pinned(source: str, hub: Hub) -> tuple[str, str]:
    """The repository and the commit that `hf:ORG/NAME[@REVISION]` means."""
    repository, _, revision = source.removeprefix(HUB_PREFIX).partition("@")
    return repository, hub.pin(repository, revision or None, "dataset")


def _download_test_set(source: str, hub: Hub) -> Path:
    """Only the test set is fetched, and not the training sets next to it."""
    file = hub.download(*_pinned(source, hub), [PAPER_TEST_SET], "dataset") / PAPER_TEST_SET
    if not file.exists():
        raise UsageError(
            f"{source} has no {PAPER_TEST_SET}. To score another of its files, download that "
            "file and give its path to --source."
        )
    return file


def stroke_files(path: Path) -> list[Path]:
    """The file, or those directly in the folder, that seem to hold drawings."""
    files = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    return [file for file in files if file.is_file() and _holds_strokes(file)]


def _holds_strokes(file: Path) -> bool:
    name = file.name.lower()
    if not name.removesuffix(".gz").endswith(_SUFFIXES):
        return False
    try:
        with gzip.open(file) if name.endswith(".gz") else file.open("rb") as stream:
            head = stream.read(_HEAD_BYTES).replace(b"\0", b"")  # so that UTF-16 reads as ASCII
    except (OSError, EOFError, zlib.error):
        return False
    pattern = _AS_KEY if "json" in name else _AS_COLUMN
    lines = head.lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\r", b"\n")
    return bool(re.search(pattern, lines, re.I | re.M))
