"""The user's own filler: a text file, a folder of them, or a table with a column of text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from rungwise.benchmarks.needle.settings import NeedleSettings
from rungwise.core.errors import InputError
from rungwise.core.findings import CheckReport, Finding
from rungwise.core.tables import column_name, read_table
from rungwise.core.tables.content import (
    TABLE_SUFFIXES,
    decode,
    detect_encoding,
    encoding_notes,
    read_content,
)
from rungwise.core.trials import storable
from rungwise.language.confinement import is_inside

MAX_CHARS = 64 * 2**20  # some 16 million tokens
_MIN_CHARS = 200
_CHARS_PER_TOKEN = 4  # only for a warning
_PROSE_SUFFIXES = {".txt", ".text", ".md", ".markdown", ".rst"}
_FORMATTED_SUFFIXES = {".pdf", ".doc", ".docx", ".odt", ".rtf", ".epub", ".xlsx"}
_MEDIA_SUFFIXES = {
    **dict.fromkeys((".mp4", ".mov", ".mkv", ".webm", ".avi"), "video"),
    **dict.fromkeys((".wav", ".mp3", ".flac", ".ogg", ".opus", ".m4a"), "audio"),
}
_TEXT_COLUMNS = ["text", "content", "document", "body", "passage", "article", "context"]
_TOO_LONG = f"it is over the limit of {MAX_CHARS:,} characters. Give a part of it."

# After a sentence, but not an initial or a title such as Mr.; and before a blank line.
_BOUNDARY = re.compile(
    r"(?<=[.!?…])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)(?<!Mrs\.)(?=\s)|(?<=[.!?][\"'”’)])(?=\s)"
    r"|(?<=[。！？])|(?<=\S)(?=\n\n)"
)
_AT_MOST_400_CHARS = re.compile(r".{0,399}\S(?=\s|\Z)|.{1,400}", re.DOTALL)
_LIKE_A_TABLE = re.compile(
    r"\A\s*(?:\{|\[\s*\{)|\S\t.*\n.*\S\t"
    r'|(?:^|[,;|\t])[ "]*(?:problem|question|prompt|input|answer)\w*"? *(?:[,;|\t]|\r?$)',
    re.IGNORECASE | re.MULTILINE,
)


@dataclass
class TextFiller:
    documents: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def passages(self) -> list[str]:
        """Sentences, or pieces of long ones, each with the white space that comes before it."""
        sentences = (s for text in self.documents for s in _BOUNDARY.split(f"\n\n{text}"))
        return [piece for sentence in sentences for piece in _AT_MOST_400_CHARS.findall(sentence)]

    @property
    def report(self) -> CheckReport:
        counts = {"documents": len(self.documents), "characters": sum(map(len, self.documents))}
        return CheckReport("text", counts, self.findings)


def is_prose(path: Path) -> bool:
    """Guess whether a path is prose. A .txt file may also be a table for another benchmark."""
    if path.is_dir():
        files = list(islice(_files_in(path), 200))
        return bool(files) and all(file.suffix.lower() in _PROSE_SUFFIXES for file in files)
    if path.suffix.lower() != ".txt":
        return path.suffix.lower() in _PROSE_SUFFIXES
    with path.open("rb") as file:
        start = file.read(4096).replace(b"\0", b"").decode("ascii", "ignore")
    return bool(start.strip()) and not _LIKE_A_TABLE.search(start)


def read_text(path: Path, settings: NeedleSettings) -> TextFiller:
    text, chars = TextFiller(), 0
    for file in files_of(path, text.findings):
        try:
            found, notes = _documents_in(file, settings)
        except InputError as error:
            if file == path:
                raise
            message = f"{error.cause} It is left out."
            text.findings.append(Finding("warning", "unreadable", error.where, message))
            continue
        if (chars := chars + sum(len(document) for _, document in found)) > MAX_CHARS:
            raise InputError(path, _TOO_LONG)
        text.findings += (Finding("warning", "encoding", str(file), note) for note in notes)
        for where, document in found:
            text.documents += filter(None, [_normalised(document)])
            text.findings += _prompt_collisions(where, document)
    text.findings += _length_findings(path, sum(map(len, text.documents)), max(settings.lengths))
    return text


def files_of(source: Path, findings: list[Finding]) -> Iterator[Path]:
    """The file itself, or a folder's files by name.

    What they hold is sent to a vendor, so a link that leads out of the folder is not followed.
    """
    for file in sorted(_files_in(source)) if source.is_dir() else [source]:
        if file == source or is_inside(file, source):
            yield file
        else:
            message = "it is a link to a file outside the folder. It is left out."
            findings.append(Finding("warning", "outside-link", str(file), message))


def _files_in(folder: Path) -> Iterator[Path]:
    for file in folder.rglob("*"):
        if file.is_file() and not any(p.startswith(".") for p in file.relative_to(folder).parts):
            yield file


def _documents_in(
    file: Path, settings: NeedleSettings
) -> tuple[list[tuple[str, str]], Sequence[str]]:
    """Each with its place, and what the user should know of the file's encoding."""
    if file.suffix.lower() in _FORMATTED_SUFFIXES:
        raise InputError(file, "this is a formatted document. Save it as plain text.")
    if kind := _MEDIA_SUFFIXES.get(file.suffix.lower()):
        raise InputError(file, f"this is {kind}, and not text. Use it with --set modality={kind}.")
    data, suffix = read_content(file)
    if suffix in TABLE_SUFFIXES:
        names = [column_name(settings.text_column)] if settings.text_column else _TEXT_COLUMNS
        table = read_table(file, expected=names, encoding=settings.encoding)
        if not (found := table.map_columns({"text": names}, optional=["text"])):
            raise InputError(
                file,
                f"it has no column '{names[0]}'. Set text_column to one of: "
                f"{', '.join(table.columns[:20])}.",
            )
        documents = [(f"{file}, {row.place}", row.text(found["text"]) or "") for row in table.rows]
        return documents, table.notes
    encoding = settings.encoding or detect_encoding(data)
    if "\0" in (text := decode(data, file, encoding)):
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(file, "it holds a NUL byte, which no text does.", place=f"line {line}")
    return [(str(file), text)], encoding_notes(text, encoding)


def _normalised(document: str) -> str:
    """With Unicode and white space normalised."""
    lines = unicodedata.normalize("NFC", storable(document)).replace("\xa0", " ").split("\n")
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in lines)).strip()


def _prompt_collisions(where: str, document: str) -> Iterator[Finding]:
    if clash := re.search(r"magic number|</context>", document, re.IGNORECASE):
        line = document.count("\n", 0, clash.start()) + 1
        message = f"it says '{clash[0]}', as the prompt does, which may mislead the model."
        yield Finding("warning", "like-the-prompt", f"{where}, line {line}", message)


def _length_findings(path: Path, chars: int, longest_tokens: int) -> Iterator[Finding]:
    if chars < _MIN_CHARS:
        message = f"it has {chars} characters of text, and filler needs at least {_MIN_CHARS}."
        yield Finding("error", "too-little-text", str(path), message)
    elif (times := longest_tokens * _CHARS_PER_TOKEN / chars) > 1:
        message = (
            f"it will be repeated to fill {longest_tokens:,} tokens, about {times:,.1f} times "
            "over. A needle stands out more in text that repeats."
        )
        yield Finding("warning", "repeated-text", str(path), message)
