"""Spending limits. A request's greatest possible cost is set aside before it is sent."""

import threading
from datetime import UTC, datetime

from rungwise.core.errors import RunStoppedError
from rungwise.core.store import Store

_RESUME = "Finished responses are kept, and the next run goes on from them."


class Budget:
    """A limit for this run, and one for the day (UTC) over all runs that share the store."""

    def __init__(self, run_usd: float | None, daily_usd: float | None) -> None:
        self.run_usd, self.daily_usd = run_usd, daily_usd
        self.spent_usd = 0.0
        self._held: list[float] = []
        self._settled = threading.Condition()

    @property
    def is_limited(self) -> bool:
        return self.run_usd is not None or self.daily_usd is not None

    def hold(self, store: Store, most_usd: float) -> str:
        """Sets `most_usd` aside, waiting while others' holds are in the way. Gives the day."""
        with self._settled:
            while True:
                day = f"{datetime.now(UTC):%Y-%m-%d}"
                if not (obstacle := self._try_to_hold(store, day, most_usd)):
                    self._held.append(most_usd)
                    return day
                if not self._held:
                    raise RunStoppedError(
                        f"{obstacle}, and the next request could cost ${most_usd:.4f}. {_RESUME}"
                    )
                self._settled.wait()

    def settle(self, store: Store, day: str, held_usd: float, cost_usd: float) -> None:
        with self._settled:
            self._held.remove(held_usd)
            self.spent_usd += cost_usd
            self._settled.notify_all()
            if self.daily_usd is not None and cost_usd != held_usd:
                with store.lock("spending"):
                    _write_spent(store, day, _spent(store, day) + cost_usd - held_usd)

    def _try_to_hold(self, store: Store, day: str, most_usd: float) -> str | None:
        if not most_usd:
            return None
        if self.run_usd is not None and self.spent_usd + sum(self._held) + most_usd > self.run_usd:
            return f"${self.spent_usd:.4f} of this run's budget of ${self.run_usd:g} is spent"
        if self.daily_usd is not None:
            # The store's figure includes holds, so rival runs see them. Those of a killed run
            # stay, as they should: its requests in flight were billed.
            with store.lock("spending"):
                spent = _spent(store, day)
                if spent + most_usd > self.daily_usd:
                    return f"${spent:.4f} of today's budget of ${self.daily_usd:g} is spent"
                _write_spent(store, day, spent + most_usd)
        return None


def _spent(store: Store, day: str) -> float:
    return float(store.read_state(f"spending/{day}") or 0)


def _write_spent(store: Store, day: str, spent_usd: float) -> None:
    store.write_state(f"spending/{day}", max(spent_usd, 0))
