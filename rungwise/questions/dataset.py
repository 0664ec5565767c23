"""A checked set of problems, as the stage `problems` stores it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

from rungwise.core.store.artifact import Artifact, Draft
from rungwise.language import Media
from rungwise.questions.problems import Problem, ordered_levels
from rungwise.questions.settings import ScorerName

_TABLES = ("problems", "examples")
_FIELDS = dict.fromkeys(field.name for field in fields(Problem))
_ORIGIN_FILE = "origin.json"


@dataclass(frozen=True)
class Dataset:
    problems: Sequence[Problem]
    examples: Sequence[Problem] = ()  # for few-shot prompts, if they come from another file
    official: str | None = None  # the name of the official split, if the file's hash matches one
    is_sample: bool = False
    keyed_by_option: bool = False  # whether it is a multiple-choice set
    scorer: ScorerName = "math"  # the default scorer for problems without options
    origin: str | None = None  # which split of which commit, for a source that has those
    set_aside: Sequence[Sequence[str]] = ()  # each row's place, the start of its text, and why
    notes: Sequence[str] = ()  # about how the file was read
    rungs: Mapping[str, str] | None = None  # by id, where a setting replaces the levels
    rung_rule: str | None = None  # a sentence that says how `rungs` was made

    def rung_of(self, problem: Problem) -> str | None:
        return problem.level if self.rungs is None else self.rungs.get(problem.id)

    @property
    def counts(self) -> dict[str, int]:
        optional = {
            "levels": len(ordered_levels(self.problems)),
            "solutions": sum(len(problem.solutions) for problem in self.problems),
            "with_options": sum(bool(problem.options) for problem in self.problems),
            "with_images": sum(bool(problem.images) for problem in self.problems),
            "proofs": sum(problem.is_proof for problem in self.problems),
            "set_aside": len(self.set_aside),
        }
        return {"problems": len(self.problems)} | {name: n for name, n in optional.items() if n}

    def write(self, out: Draft) -> None:
        import pyarrow as pa

        for table in _TABLES:
            columns = {name: [getattr(p, name) for p in getattr(self, table)] for name in _FIELDS}
            columns["images"] = [
                [_write_image(out, i) for i in images] for images in columns["images"]
            ]
            out.write_table(f"{table}.parquet", pa.table(columns))
        out.write_json(_ORIGIN_FILE, {k: v for k, v in vars(self).items() if k not in _TABLES})

    @classmethod
    def read(cls, artifact: Artifact) -> "Dataset":
        """Reads the artifact.

        The last one is cached, since a run's stages and report all read it.
        """
        key = (artifact.folder, artifact.digest)
        if (dataset := _last_read.get(key)) is None:
            _last_read.clear()
            dataset = _last_read[key] = cls._parse(artifact)
        return dataset

    @classmethod
    def _parse(cls, artifact: Artifact) -> "Dataset":
        tables = {
            table: [
                _problem(row, artifact)
                for row in artifact.read_table(f"{table}.parquet").to_pylist()
            ]
            for table in _TABLES
        }
        return cls(**tables | artifact.read_json(_ORIGIN_FILE))


_last_read: dict[object, Dataset] = {}


def _write_image(out: Draft, image: Media) -> dict[str, Any]:
    """Stores an image once, however many problems use it, and returns its entry for the row."""
    if not (path := out.path(image.file_name)).exists():
        path.write_bytes(image.read())
    described = {name: getattr(image, name) for name in ("mime_type", "digest", "pixels")}
    return described | {"file": image.file_name}


def _problem(row: dict[str, Any], artifact: Artifact) -> Problem:
    images = tuple(
        Media(read=partial(_read_file, artifact, image.pop("file")), **image)
        for image in row.pop("images", ())
    )
    return Problem(
        **{name: _frozen(cell) for name, cell in row.items() if name in _FIELDS}, images=images
    )


def _read_file(artifact: Artifact, name: str) -> bytes:
    return artifact.path(name).read_bytes()


def _frozen(cell: Any) -> Any:
    return tuple(map(_frozen, cell)) if isinstance(cell, list) else cell
