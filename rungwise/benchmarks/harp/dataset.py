"""From a source (a path, an official split or the sample) to a checked set of problems."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from rungwise.benchmarks.harp.official import (
    SPLITS,
    download,
    split_named_like,
    split_with_content_of,
)
from rungwise.benchmarks.harp.problems import Problem, ordered_levels
from rungwise.benchmarks.harp.reading import ProblemFile, problems_in, read_problems
from rungwise.benchmarks.harp.sample import sample_rows
from rungwise.benchmarks.harp.suite import run_suite
from rungwise.core.artifact import Artifact, Draft
from rungwise.core.digests import content_digest
from rungwise.core.findings import Finding
from rungwise.core.fingerprint import code_digest
from rungwise.core.store import Store
from rungwise.core.tables import Row, Table

SAMPLE = "sample"
SAMPLE_LABEL = "a generated sample, not HARP"
NAMED_SOURCES = (SAMPLE, *SPLITS)

_TABLES = ("problems", "examples")
_ORIGIN_FILE = "origin.json"


@dataclass(frozen=True)
class Dataset:
    problems: Sequence[Problem]
    examples: Sequence[Problem] = ()  # for few-shot prompts, if they come from another file
    official: str | None = None  # the split that it is, byte for byte
    is_sample: bool = False
    keyed_by_option: bool = False  # made to be asked with its options

    @property
    def scored_problems(self) -> list[Problem]:
        """Those with an answer, less the six on calculus that only HARP's raw split has."""
        return [
            problem
            for problem in self.problems
            if problem.answer and not (self.official and problem.subject == "calculus")
        ]

    @property
    def origin(self) -> str:
        if self.official:
            return f"HARP's {SPLITS[self.official].file}, verified by its hash"
        return SAMPLE_LABEL if self.is_sample else "your own file"

    @property
    def counts(self) -> dict[str, int]:
        optional = {
            "levels": len(ordered_levels(self.problems)),
            "solutions": sum(len(problem.solutions) for problem in self.problems),
            "with_options": sum(bool(problem.options) for problem in self.problems),
            "proofs": sum(problem.is_proof for problem in self.problems),
        }
        return {"problems": len(self.problems)} | {name: n for name, n in optional.items() if n}

    def write(self, out: Draft) -> None:
        import pyarrow as pa

        names = [field.name for field in fields(Problem)]
        for table in _TABLES:
            columns = {name: [getattr(p, name) for p in getattr(self, table)] for name in names}
            out.write_table(f"{table}.parquet", pa.table(columns))
        out.write_json(_ORIGIN_FILE, {k: v for k, v in vars(self).items() if k not in _TABLES})

    @classmethod
    def read(cls, artifact: Artifact) -> "Dataset":
        tables = {
            table: [
                Problem(**row | {name: tuple(row[name]) for name in ("solutions", "options")})
                for row in artifact.read_table(f"{table}.parquet").to_pylist()
            ]
            for table in _TABLES
        }
        return cls(**tables | artifact.read_json(_ORIGIN_FILE))


def locate(source: str, store: Store) -> Path | None:
    """The source's file, downloaded if it is an official split. The sample has none."""
    if source in SPLITS:
        return download(SPLITS[source], store.local_folder("downloads", "harp"))
    return None if source == SAMPLE else Path(source).expanduser()


def source_digest(source: str, store: Store) -> str:
    """Identifies the source's content without downloading or parsing it."""
    if source == SAMPLE:
        return code_digest("rungwise.benchmarks.harp.sample")
    if source in SPLITS:
        return SPLITS[source].blob_id
    return content_digest(store, Path(source).expanduser())


def read_source(path: Path | None, columns: Mapping[str, str] | None = None) -> ProblemFile:
    """The problems in a file, or in the sample, unchecked."""
    if path is not None:
        return read_problems(path, columns)
    records = sample_rows()
    rows = [Row(Path(SAMPLE), f"row {record['number']}", record) for record in records]
    return problems_in(Table(Path(SAMPLE), tuple(records[0]), rows))


def describe(path: Path | None, file: ProblemFile) -> Dataset:
    official = split_with_content_of(path) if path else None
    return Dataset(
        file.problems,
        official=official.name if official else None,
        is_sample=path is None,
        keyed_by_option=file.keyed_by_option or official == SPLITS["harp-mcq"],
    )


def inspect_source(
    path: Path | None, columns: Mapping[str, str] | None = None
) -> tuple[Dataset, list[Finding]]:
    """Reads the problems and runs the suite on them."""
    file = read_source(path, columns)
    dataset = describe(path, file)
    claimed = split_named_like(file.path)
    findings = run_suite(file, SPLITS.get(dataset.official or "", claimed))
    if dataset.official:
        # Nobody can mend a file whose hash is pinned; a problem that cannot be asked is left out.
        findings = [
            f if f.code == "published-counts" else replace(f, severity="warning") for f in findings
        ]
    if claimed and not dataset.official and all(f.code != "published-counts" for f in findings):
        message = (
            f"it is not HARP's {claimed.file} byte for byte, so the paper's figures will not be "
            "shown beside yours. Pass the zip as published."
        )
        findings.append(Finding("warning", "not-official", str(path), message))
    return dataset, findings
