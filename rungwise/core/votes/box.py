"""The SQLite file of ballots and their answers.

A ballot is written before anyone sees it, so an answer still counts after the server has been
killed and started again. An answer is on the disk before it is acknowledged.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime

from rungwise.core.errors import RungwiseError
from rungwise.core.store import Store
from rungwise.core.votes.records import Ballot, Verdict, Vote

_SCHEMA = """
CREATE TABLE IF NOT EXISTS ballots (id TEXT PRIMARY KEY, ballot TEXT NOT NULL);
-- A skip has no verdict.
CREATE TABLE IF NOT EXISTS answers (
    id TEXT PRIMARY KEY REFERENCES ballots, verdict TEXT, cast_at TEXT NOT NULL
);
"""
_BUSY_TIMEOUT_S = 60


class BallotBox:
    """Any number of threads and processes may use one. Reading creates nothing."""

    def __init__(self, store: Store) -> None:
        # SQLite needs a local disk, which the store may not be.
        self.path = store.home / "arena" / "votes.sqlite"

    def issue(self, ballot: Ballot) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._opened() as database:
            row = (ballot.id, ballot.model_dump_json())
            database.execute("INSERT INTO ballots VALUES (?, ?)", row)

    def ballot(self, ballot_id: str) -> Ballot | None:
        rows = self._select("SELECT ballot FROM ballots WHERE id = ?", ballot_id)
        return Ballot.model_validate_json(rows[0][0]) if rows else None

    def cast(self, ballot: Ballot, verdict: Verdict | None) -> bool:
        """Records a verdict, or a skip. False if the ballot has its answer already, which stays."""
        row = (ballot.id, verdict and verdict.model_dump_json(), datetime.now(UTC).isoformat())
        with self._opened() as database:
            return (
                database.execute("INSERT OR IGNORE INTO answers VALUES (?, ?, ?)", row).rowcount > 0
            )

    def count(self) -> int:
        """The number of votes, which only grows."""
        rows = self._select("SELECT count(verdict) FROM answers")
        return int(rows[0][0]) if rows else 0

    def votes(self) -> list[Vote]:
        """Oldest first."""
        return [
            Vote(
                ballot=Ballot.model_validate_json(ballot),
                verdict=Verdict.model_validate_json(verdict),
                cast_at=datetime.fromisoformat(cast_at),
            )
            for ballot, verdict, cast_at in self._select(
                "SELECT ballot, verdict, cast_at FROM answers JOIN ballots USING (id) "
                "WHERE verdict IS NOT NULL ORDER BY answers.rowid"
            )
        ]

    def skipped(self) -> list[Ballot]:
        query = "SELECT ballot FROM answers JOIN ballots USING (id) WHERE verdict IS NULL"
        return [Ballot.model_validate_json(ballot) for (ballot,) in self._select(query)]

    def _select(self, query: str, *values: str) -> list[tuple[str, ...]]:
        if not self.path.exists():
            return []
        with self._opened() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=_BUSY_TIMEOUT_S)) as database, database:
                database.executescript(f"PRAGMA synchronous = FULL; {_SCHEMA}")
                yield database
        except sqlite3.Error as error:
            raise RungwiseError(
                f"{self.path}: the votes cannot be read or written ({error})."
            ) from None
