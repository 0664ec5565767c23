"""A problem's images: found in its row, read, and each given a marker such as `<image 1>`.

    {"question": "Which is larger, <image 1> or <image 2>?",
     "image_1": {"bytes": b"...", "path": "a.png"}, "image_2": "figures/b.jpg"}

Nothing is read outside the set's folder, and no URL is fetched.
"""

import posixpath
import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from rungwise.core.stage import FilesRead
from rungwise.core.store import Store
from rungwise.core.store.digests import content_digest
from rungwise.core.store.fingerprint import fingerprint
from rungwise.core.tables import InputTable, Row
from rungwise.language import Media
from rungwise.language.media import digest_of
from rungwise.questions.problems import Problem
from rungwise.questions.reading.cells import is_chat, is_empty, leaves, parse_cell, records
from rungwise.questions.reading.columns import Columns, is_image
from rungwise.questions.sources import HubSource, Source

MAX_IMAGE_BYTES = 64 * 2**20
_MARKER = re.compile(r"<(?:img_\d+|image[ _]?(\d*))>")
# Markdown's `![](a.png)` and LaTeX's `\includegraphics{a.png}`
_LINK = re.compile(
    r"""!\[[^\]\n]{0,200}\]\((?P<markdown>[^\s()]++)(?: "[^"\n]{0,200}")?\)"""
    r"|\\includegraphics(?:\[[^\]\n]{0,200}\])?\{(?P<latex>[^{}\n]{1,500})\}"
)
_MARKER_OR_LINK = re.compile(f"{_MARKER.pattern}|{_LINK.pattern}")
_ENCODED = re.compile(r"data:[^,]{0,99},|/9j/|iVBORw0KGgo|UklGR\S{40}|R0lGOD\S{20}")
_NO_IMAGE = ("none", "null", "nan", "n/a", "na", "-")  # as typed in the rows that have none
_MAY_NAME_A_FILE = re.compile(r"\.[a-zA-Z]{3}")
_URL = re.compile(r"\w+://")
_NUMBERED_COLUMN = re.compile(r"(?!.*base64)\D+(\d{1,3})")
_SHOWN_CHARS = 120

Reference = bytes | str  # an image's content, that content in Base64, or its name or address


class ImageReader:
    def __init__(
        self, source: Source, table: InputTable, columns: Columns, *, enabled: bool
    ) -> None:
        self._source, self._columns, self._enabled = source, columns, enabled
        self._has_numbered_columns = any(map(_NUMBERED_COLUMN.match, columns.all("image")))
        rows = table.rows if enabled else ()
        paths = (path for r in rows for name in self._names_in(r) for path in self._paths(name, r))
        self.file_names = list(dict.fromkeys(paths))
        self._files = source.files(self.file_names) if self.file_names else {}
        self._read: dict[Path, Media] = {}

    def digests_in(self, row: Row) -> list[str]:
        """Digests that identify the row's images, even if they cannot be read."""
        references = self._references(row).values()
        return [digest_of(r) if isinstance(r, bytes) else fingerprint(r) for r in references]

    def added_to(self, problem: Problem, row: Row) -> Problem:
        """The problem with its images, or with the reason why one cannot be sent."""
        references = self._references(row)
        texts = [*(text for _, text in problem.chat), problem.text, *problem.options]
        # In a problem with code, a link to an image is likely to be a part of the code.
        pattern = _MARKER if any("`" in text for text in texts) else _MARKER_OR_LINK
        markers = [marker for text in texts for marker in pattern.finditer(text)]
        if self._are_images(problem.options, row):
            reason = "the options are images. Give each a column, and write <image 1> in its place."
            return replace(problem, missing_image=reason)
        if not references and not markers:
            return problem
        links = {marker[0]: _target(marker) for marker in markers if _LINK.match(marker[0])}
        if set(references.values()) <= set(links.values()):  # no column adds an image
            references = dict(enumerate(links.values(), 1))
        try:
            if not self._enabled:
                raise ValueError("the problem has an image, and images=false is set")
            numbers = _numbers_of(markers, references)
            # Beside marked images, one without a marker may belong to the solution.
            is_shared = self._has_numbered_columns or any(map(_MARKER.search, problem.solutions))
            used = sorted(set(numbers)) if markers and is_shared else list(references)
            images = tuple(self._image(references[number], row) for number in used)
        except ValueError as error:
            return replace(problem, missing_image=f"{error}.", text=problem.text or "<image 1>")
        unmarked = "".join(f"<image {n}>" for n, key in enumerate(used, 1) if key not in numbers)
        new = (f"<image {used.index(number) + 1}>" for number in numbers)
        renumbered = partial(pattern.sub, lambda _: next(new))
        chat = tuple((role, renumbered(text)) for role, text in problem.chat)
        text = renumbered(problem.text)
        return replace(
            problem,
            images=images,
            chat=chat,
            text=f"{unmarked}\n{text}".strip() if unmarked else text,
            options=tuple(map(renumbered, problem.options)),
        )

    def _names_in(self, row: Row) -> list[str]:
        """Every name in the row that may be an image file's."""
        names = [str(each) for each in self._references(row).values() if _is_name(each)]
        for field in ("problem", "context", "options"):
            cells = (row.get(name) for name in self._columns.all(field))
            for text in (leaf for cell in cells for leaf in leaves(cell) if isinstance(leaf, str)):
                names += map(_target, _LINK.finditer(text))
                if field == "options" and _MAY_NAME_A_FILE.search(text):
                    names += (
                        x for x in leaves(parse_cell(text)) if isinstance(x, str) and is_image(x)
                    )
        return [name for name in names if _is_name(name)]

    def _are_images(self, options: Sequence[str], row: Row) -> bool:
        """Whether options are images, as opposed to texts that look like file names."""
        if not options or not all(map(is_image, options)):
            return False
        return any(not _is_name(x) or _is_url(x) or self._file(x, row) for x in options)

    def _file(self, name: str, row: Row) -> Path | None:
        return next((self._files[p] for p in self._paths(name, row) if p in self._files), None)

    def _references(self, row: Row) -> dict[int, Reference]:
        """The row's images by marker number, from the column's name or else the position."""
        columns = self._columns.all("image")
        found = {name: list(_in_cell(row.get(name))) for name in columns}
        found[""] = list(_in_chat(row.get(self._columns.one("problem"))))
        if not (found := {name: images for name, images in found.items() if images}):
            return {}
        numbers = {
            int(m[1]): images for n, images in found.items() if (m := _NUMBERED_COLUMN.match(n))
        }
        if len(numbers) == len(found) and all(len(images) == 1 for images in numbers.values()):
            return {n + (0 in numbers): images[0] for n, images in sorted(numbers.items())}
        # Beside a column that holds the images, as in MathVista, another only names them again.
        embedded = [images for images in found.values() if not all(map(_is_name, images))]
        named = [images for images in found.values() if not all(map(_is_url, images))]
        chosen = embedded or named or found.values()
        return dict(enumerate((each for images in chosen for each in images), 1))

    def _paths(self, name: str, row: Row) -> list[str]:
        """Where `name` may be within the set's folder, the likeliest place first."""
        if _is_url(name) or "\0" in name:
            return []
        name, folder = name.replace("\\", "/"), self._source.folder_of(row)
        places = [folder / name, name, folder / "images" / name, f"images/{name}"]
        return list(dict.fromkeys(posixpath.normpath(str(place)) for place in places))

    def _image(self, reference: Reference, row: Row) -> Media:
        if isinstance(reference, bytes) or not _is_name(reference):
            try:
                return Media.image(_decoded(reference))
            except ValueError as error:
                raise ValueError(f"the problem's image cannot be read: {error}") from None
        shown = repr(reference[:_SHOWN_CHARS])
        if _is_url(reference):
            raise ValueError(
                f"the image {shown} is a URL, and Rungwise does not download URLs. Save it beside "
                "the file, and give its path"
            )
        if not (path := self._file(reference, row)):
            raise ValueError(f"the image {shown} is not a file inside the set's folder")
        try:
            self._read[path] = self._read.get(path) or _from_file(path)
        except (ValueError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise ValueError(f"the image {shown} cannot be read: {cause}") from None
        return self._read[path]


class ImageFiles(FilesRead):
    """The image files that a set names. Its problems are read again when one of them changes.

    Keys are relative to the set's folder, so a copy of the set is checked against its own images.
    """

    def __init__(self, sources: Mapping[str, Source | None], store: Store) -> None:
        self._sources, self._store = sources, store
        self._digests: dict[str, str] = {}

    def add(self, names: Mapping[str, Sequence[str]]) -> None:
        """Records the digests of image files. `names` is keyed by the role of their source."""
        self._digests |= self._current(
            f"{role}/{n}" for role, files in names.items() for n in files
        )

    def digests(self) -> dict[str, str]:
        return self._digests

    def changed(self, digests: Mapping[str, str]) -> list[str]:
        current = self._current(digests)
        return [key for key, digest in digests.items() if current.get(key) != digest]

    def _current(self, keys: Iterable[str]) -> dict[str, str]:
        current = {}
        for key in keys:
            role, _, name = key.partition("/")
            # A Hub data set's commit covers its images.
            if (source := self._sources.get(role)) and not isinstance(source, HubSource):
                path = source.files([name]).get(name)
                current[key] = _digest(self._store, path) if path else "missing"
        return current


def _digest(store: Store, path: Path) -> str:
    try:
        status = path.stat()
        is_too_large = status.st_size > MAX_IMAGE_BYTES
        return fingerprint(status.st_size) if is_too_large else content_digest(store, path)
    except OSError:
        return "unreadable"


def _from_file(path: Path) -> Media:
    if path.stat().st_size > MAX_IMAGE_BYTES:
        raise ValueError(f"it is over the limit of {MAX_IMAGE_BYTES // 2**20} MiB")
    # The content is dropped, and read again to be stored, so that a set need not fit in memory.
    return replace(Media.image(path.read_bytes()), read=partial(_read_again, path))


def _read_again(path: Path) -> bytes:
    return Media.image(path.read_bytes()).read()


def _numbers_of(markers: Sequence[re.Match[str]], images: Mapping[int, Reference]) -> list[int]:
    """The image that each marker stands for."""
    if all(marker[1] for marker in markers):
        numbers = [int(marker[1]) for marker in markers]
        numbers = [number + (0 in numbers) for number in numbers]
    else:
        # LLaVA's `<image>` is the next image, and OlympiadBench's `<img_221>` the next new one.
        names = [n if marker[0] == "<image>" else marker[0] for n, marker in enumerate(markers)]
        order = dict(zip(dict.fromkeys(names), images, strict=False))
        numbers = [order.get(name, -1) for name in names]
    for marker, number in zip(markers, numbers, strict=True):
        if number not in images:
            raise ValueError(f"the problem refers to {marker[0]}, and its row has no such image")
    return numbers


def _target(link: re.Match[str]) -> str:
    return unquote(link["markdown"]) if link["markdown"] else link["latex"].strip()


def _in_cell(value: Any) -> Iterator[Reference]:
    value = parse_cell(value)
    if isinstance(value, list):
        for each in value:
            yield from _in_cell(each)
    elif isinstance(value, dict):  # Hugging Face's struct, or the part of a chat message
        fields = (value.get(key) for key in ("bytes", "path", "image_url", "image", "url"))
        yield from _in_cell(next(filter(None, fields), None))
    elif isinstance(value, bytes) and value:
        yield value
    elif isinstance(value, str) and not is_empty(value) and value.strip().lower() not in _NO_IMAGE:
        yield value.strip()


def _in_chat(value: Any) -> Iterator[Reference]:
    if isinstance(value, str) and value.startswith("[{"):
        value = parse_cell(value)
    for message in records(value) if is_chat(value) else ():
        yield from _in_cell(records(message.get("content")))


def _is_name(reference: Reference) -> bool:
    return isinstance(reference, str) and not _ENCODED.match(reference)


def _is_url(reference: Reference) -> bool:
    return isinstance(reference, str) and bool(_URL.match(reference))


def _decoded(reference: Reference) -> bytes:
    if isinstance(reference, bytes):
        return reference
    return b64decode(reference.rpartition(",")[2] + "==")
