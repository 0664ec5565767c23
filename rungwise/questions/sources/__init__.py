"""Where a set of questions comes from: a file, a folder, a Hub data set, or the sample."""

import glob
import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from rungwise.core.errors import InputError
from rungwise.core.store import Store
from rungwise.core.store.digests import content_digest
from rungwise.core.store.fingerprint import code_digest
from rungwise.core.tables import InputTable, Row, limits, read_table, table_files
from rungwise.core.utils.hub import Hub
from rungwise.language.confinement import is_inside
from rungwise.questions.settings import ReadingSettings
from rungwise.questions.sources.sample import sample_rows
from rungwise.questions.sources.splits import CARD, EVALUATION_SPLITS, Split, choose_split

SAMPLE = "sample"
HUB_PREFIX = "hf:"


class Source(ABC):
    @property
    def has_splits(self) -> bool:
        return False

    @property
    @abstractmethod
    def name(self) -> str:
        """The name to show in reports. Never a path, since reports are shared."""

    @property
    def origin(self) -> str | None:
        """Which split and revision is read, if there are several."""
        return None

    @abstractmethod
    def digest(self) -> str:
        """Identifies the content without downloading or parsing it."""

    @abstractmethod
    def read(self, expected: Iterable[str], header: Sequence[str] | None) -> InputTable:
        """Reads the rows. The arguments are those of `read_table`."""

    def folder_of(self, row: Row) -> PurePosixPath:
        """The folder of the file that holds `row`, relative to the set's folder."""
        return PurePosixPath()

    def files(self, names: Collection[str]) -> dict[str, Path]:
        """The paths of those `names` that are files inside the set's folder."""
        return {}


class SampleSource(Source):
    @property
    def name(self) -> str:
        return SAMPLE

    def digest(self) -> str:
        return code_digest("rungwise.questions.sources.sample")

    def read(self, expected: Iterable[str], header: Sequence[str] | None) -> InputTable:
        records = sample_rows()
        rows = [Row(Path(SAMPLE), f"row {record['number']}", record) for record in records]
        return InputTable(Path(SAMPLE), tuple(records[0]), rows)


@dataclass(frozen=True)
class _LocalSource(Source):
    path: Path
    settings: ReadingSettings
    store: Store

    @property
    def name(self) -> str:
        return self.path.name

    def files(self, names: Collection[str]) -> dict[str, Path]:
        folder = self.path if self.path.is_dir() else self.path.parent
        # `os.path` says False where `Path` raises, as for a name that is too long.
        found = {name: folder / name for name in names if os.path.isfile(folder / name)}  # noqa: PTH113
        return {name: path for name, path in found.items() if is_inside(path, folder)}


class FileSource(_LocalSource):
    """One file, or a folder that `save_to_disk` wrote."""

    @property
    def origin(self) -> str | None:
        return self._split and f"the {self._split} split of {self.name}"

    @property
    def has_splits(self) -> bool:
        return (self.path / "dataset_dict.json").is_file()

    def digest(self) -> str:
        rows = content_digest(self.store, self.path, table_files(self.path, self._split))
        return rows + (content_digest(self.store, self._labels) if self._labels.is_file() else "")

    def read(self, expected: Iterable[str], header: Sequence[str] | None) -> InputTable:
        table = _read(self.path, expected, header, self.settings, self._split)
        if self.settings.config or (self.settings.split and not self.has_splits):
            note = "It is one table, and was read whole: `config` and `split` do not apply to it."
            table = replace(table, notes=[*table.notes, note])
        if not self._labels.is_file() or "label" in table.columns:
            return table
        labels = read_table(self._labels, header=["label"]).rows
        if len(labels) != len(table.rows):
            cause = (
                f"it has {len(labels):,} labels for the {len(table.rows):,} rows of {self.name}."
            )
            raise InputError(self._labels, cause)
        pairs = zip(table.rows, labels, strict=True)
        rows = [replace(row, values={**row.values, **label.values}) for row, label in pairs]
        return replace(table, columns=(*table.columns, "label"), rows=rows)

    @property
    def _labels(self) -> Path:
        """The file of labels that PIQA and Social IQa publish beside the questions."""
        return self.path.with_name(f"{self.path.stem}-labels.lst")

    @property
    def _split(self) -> str | None:
        if not self.has_splits:
            return None
        usual = (name for name in EVALUATION_SPLITS if (self.path / name).is_dir())
        return self.settings.split or next(usual, None)


class FolderSource(_LocalSource):
    """A folder of tables, laid out as a Hub data set is."""

    @property
    def origin(self) -> str | None:
        return f"{self._split} of {self.name}"

    @property
    def has_splits(self) -> bool:
        return True

    def digest(self) -> str:
        return content_digest(self.store, self.path, [self.path / n for n in self._split.files])

    def read(self, expected: Iterable[str], header: Sequence[str] | None) -> InputTable:
        return _joined(self.path, self.path, self._split, expected, header, self.settings)

    def folder_of(self, row: Row) -> PurePosixPath:
        return _folder_in(self._split, row)

    @cached_property
    def _split(self) -> Split:
        files = (file for file in self.path.rglob("*") if file.is_file())
        sizes = {file.relative_to(self.path).as_posix(): file.stat().st_size for file in files}
        return choose_split(str(self.path), sizes, self.path / CARD, self.settings)


@dataclass(frozen=True)
class HubSource(Source):
    """`hf:ORG/NAME[@REVISION]`. Only the card, one split and its images are downloaded."""

    spec: str
    settings: ReadingSettings
    hub: Hub

    @property
    def name(self) -> str:
        return self.spec.partition("@")[0]

    @property
    def origin(self) -> str | None:
        return f"{self._split} of {self._repository} at commit {self._commit}"

    @property
    def has_splits(self) -> bool:
        return True

    def digest(self) -> str:
        return self._commit

    def read(self, expected: Iterable[str], header: Sequence[str] | None) -> InputTable:
        folder = self._download(self._split.files)
        return _joined(Path(self.name), folder, self._split, expected, header, self.settings)

    def folder_of(self, row: Row) -> PurePosixPath:
        return _folder_in(self._split, row)

    def files(self, names: Collection[str]) -> dict[str, Path]:
        if not (present := [name for name in names if name in self._sizes]):
            return {}
        folder = self._download(present)
        return {name: folder / name for name in present}

    @property
    def _repository(self) -> str:
        return self.name.removeprefix(HUB_PREFIX)

    @cached_property
    def _commit(self) -> str:
        return self.hub.pin(self._repository, self.spec.partition("@")[2] or None, "dataset")

    @cached_property
    def _sizes(self) -> Mapping[str, int]:
        return self.hub.file_sizes(self._repository, self._commit, "dataset")

    @cached_property
    def _split(self) -> Split:
        card = self._download([CARD]) / CARD if CARD in self._sizes else None
        return choose_split(self.name, self._sizes, card, self.settings)

    def _download(self, files: Sequence[str]) -> Path:
        patterns = [glob.escape(name) for name in files]
        return self.hub.download(self._repository, self._commit, patterns, "dataset")


def is_saved_dataset(path: Path) -> bool:
    return any((path / name).is_file() for name in ("dataset_dict.json", "state.json"))


def _read(
    path: Path,
    expected: Iterable[str],
    header: Sequence[str] | None,
    settings: ReadingSettings,
    split: str | None = None,
) -> InputTable:
    encoding, sheet = settings.encoding, settings.sheet
    return read_table(
        path, expected=expected, header=header, encoding=encoding, sheet=sheet, split=split
    )


def _folder_in(split: Split, row: Row) -> PurePosixPath:
    return PurePosixPath(next(n for n in split.files if row.place.startswith(f"{n}, "))).parent


def _joined(
    whole: Path,
    folder: Path,
    split: Split,
    expected: Iterable[str],
    header: Sequence[str] | None,
    settings: ReadingSettings,
) -> InputTable:
    """A split's files as one table, in which a row's place names its file."""
    expected, rows = list(expected), list[Row]()
    columns: dict[str, None] = {}
    notes: list[str] = []
    for name in split.files:
        table = _read(folder / name, expected, header, settings)
        rows += [Row(whole, f"{name}, {row.place}", row.values) for row in table.rows]
        columns |= dict.fromkeys(table.columns)
        notes += [f"{name}: {note}" for note in table.notes]
        if len(rows) > limits.MAX_ROWS:
            raise InputError(whole, limits.TOO_MANY_ROWS)
    return replace(table, path=whole, columns=tuple(columns), rows=rows, notes=notes)
