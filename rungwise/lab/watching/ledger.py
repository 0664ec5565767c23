"""What became of each watched model, and how many were started today."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from rungwise.core.fingerprint import fingerprint
from rungwise.core.model import Model
from rungwise.core.store import Store
from rungwise.lab.watching.sighting import Sighting

# A model that fails may only have met a bad day, so it is tried on this many before it is left.
DAYS_TO_TRY = 3


@dataclass(frozen=True)
class Ledger:
    store: Store
    today: str

    @classmethod
    def now(cls, store: Store) -> "Ledger":
        return cls(store, f"{datetime.now(UTC):%Y-%m-%d}")

    @staticmethod
    def entry_for(sighting: Sighting, benchmarks: Sequence[str]) -> str:
        return fingerprint([sighting.model, sighting.version, sorted(benchmarks)])

    def is_done(self, entry: str) -> bool:
        return bool((self.store.read_state(f"watched/{entry}") or {}).get("done"))

    def is_due(self, entry: str) -> bool:
        """Whether it is unfinished, has tries left, and was not started today."""
        failures = (self.store.read_state(f"watched/{entry}") or {}).get("failures", 0)
        started = entry in (self.store.read_state(f"started/{self.today}") or {})
        return not self.is_done(entry) and failures < DAYS_TO_TRY and not started

    def start(self, entry: str, label: str, daily_models: int) -> bool:
        """Takes one of today's places, if any is left."""
        with self.store.editing_state(f"started/{self.today}") as started:
            if len(started) < daily_models:
                started[entry] = label
            return entry in started

    def record_done(self, entry: str, model: Model) -> None:
        with self.store.editing_state(f"watched/{entry}") as record:
            record["done"] = True
        with self.store.editing_state("skipped") as skipped:
            skipped.pop(model.label, None)

    def record_failure(self, entry: str, model: Model, reason: str) -> None:
        with self.store.editing_state(f"watched/{entry}") as record:
            record["failures"] = record.get("failures", 0) + 1
        self.record_skip(model, reason)

    def record_skip(self, model: Model, reason: str) -> None:
        """Puts the model and the reason on the report."""
        with self.store.editing_state("skipped") as skipped:
            if skipped.get(model.label, {}).get("reason") != reason:
                at = datetime.now(UTC).isoformat(timespec="seconds")
                skipped[model.label] = {"spec": model.spec, "reason": reason, "at": at}
