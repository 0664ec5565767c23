"""Separates the responses of different weights that one server has served under one name.

A series is the responses of one set of weights. It has a journal of its own, and probes in the
store's state. When the probes get other replies, the next series begins.
"""

from collections.abc import Callable, Sequence
from typing import Any

from rungwise.core.store import Store
from rungwise.core.store.fingerprint import fingerprint
from rungwise.language.remote.probes import (
    FIRST_PROBES,
    MAX_PROBES,
    Ask,
    Probe,
    Verdict,
    prompt_chars,
    short_probes,
    suits_a_probe,
    verdict_of,
)
from rungwise.language.types import Query, Response

_MIN_PROBES = 3
_PREFIX = "probed-"


def without_series(revision: str | None) -> str | None:
    parts = (revision or "").split("+")
    return "+".join(part for part in parts if not part.startswith(_PREFIX)) or None


class Series:
    """The latest series. `owner` identifies the model and its request settings."""

    def __init__(
        self, store: Store, owner: Any, ask: Ask, *, trusts_names: bool, least_cap: int
    ) -> None:
        self._store, self._owner, self._ask = store, fingerprint(owner), ask
        self._trusts_names, self._least_cap = trusts_names, least_cap
        self._state_name = f"probes/{self._owner}"
        self.includes_earlier = False  # whether the responses that 0.1 stored are of its weights
        self._load()

    @property
    def name(self) -> str:
        return f"{_PREFIX}{fingerprint([self._owner, self._number])[:8]}"

    def verdict(self) -> Verdict:
        """Whether the server still has this series' weights."""
        if not self._probes:
            return "same"
        return verdict_of(self._probes, self._ask, trusts_names=self._trusts_names)

    def end(self) -> None:
        """Begins the next series, unless another run has just done so."""
        with self._store.editing_state(self._state_name) as state:
            if state.get("number", 0) == self._number:
                state.update(number=self._number + 1, probes=[], includes_earlier=False)
        self._load()

    def end_if_unprobed(self, has_responses: Callable[[str], bool]) -> None:
        """Responses whose probes are lost cannot be verified, so a new series begins."""
        while not self._probes and has_responses(self.name):
            self.end()

    def prepare_for(self, queries: Sequence[Query]) -> None:
        """Send dedicated probes if these queries will not provide enough."""
        if len(self._probes) >= _MIN_PROBES:
            return
        unsuited = [query for query in queries if not suits_a_probe(query)]
        if len(self._probes) + len(queries) - len(unsuited) < _MIN_PROBES:
            known = {probe.query.key for probe in self._probes}
            asked = [q for q in short_probes(unsuited, FIRST_PROBES) if q.key not in known]
            for query, response in zip(asked, self._ask(asked), strict=True):
                self.offer(query, response)
            self.save()

    def offer(self, query: Query, response: Response) -> None:
        """Keeps the query as a probe, if more probes are needed."""
        is_wanted = len(self._probes) < MAX_PROBES and response.status in ("ok", "cut_off")
        # A prompt sent only to count tokens is a weak probe, but better than none.
        if is_wanted and (suits_a_probe(query) or (query.is_only_counted and not self._probes)):
            self._probes.append(Probe.of(query, response, self._least_cap))
            if len(self._probes) in (1, FIRST_PROBES):  # in case the run is killed
                self.save()

    def includes(self, earlier: Sequence[tuple[Query, Response]]) -> bool:
        """Whether these responses, which were stored without probes, are of the same weights."""
        shortest = sorted(earlier, key=lambda pair: prompt_chars(pair[0]) // 4000)[:MAX_PROBES]
        probes = [Probe.of(query, response, self._least_cap) for query, response in shortest]
        if verdict_of(probes, self._ask, trusts_names=self._trusts_names) != "same":
            return False
        self.includes_earlier = True
        for query, response in shortest:
            self.offer(query, response)
        self.prepare_for([query for query, _ in shortest if not suits_a_probe(query)])
        self.save()
        return True

    def save(self) -> None:
        with self._store.editing_state(self._state_name) as state:
            if state.setdefault("number", 0) == self._number:
                probes = {probe.query.key: probe.to_json() for probe in self._probes}
                if len(probes) > len(state.get("probes", ())):
                    state["probes"] = list(probes.values())
                state["includes_earlier"] = state.get("includes_earlier") or self.includes_earlier

    def _load(self) -> None:
        state = self._store.read_state(self._state_name) or {}
        self._number: int = state.get("number", 0)
        self._probes = [Probe.from_json(probe) for probe in state.get("probes", ())]
        self.includes_earlier = state.get("includes_earlier", False)
