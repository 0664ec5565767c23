"""The cache of a model's responses: their keys, their journal, and which of them may be reused.

A query is answered by its own stored response, by one that finished under a lower output cap, or by
one in the journal that release 0.1 kept for this model.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from time import time
from typing import Any, Self

from rungwise.core.stage import Evaluation
from rungwise.core.store.fingerprint import fingerprint
from rungwise.core.store.journal import Journal, JournalIndex
from rungwise.core.utils.secrets import without_secrets
from rungwise.language.stop_reasons import is_repeating
from rungwise.language.types import (
    Backend,
    Message,
    Query,
    Response,
    Sampling,
    cut_at_stop,
    split_reasoning,
    status_of,
)

_USUAL_CAP = Sampling().max_tokens
# Keeping short samples and redrawing long ones would bias towards short ones. So samples from a
# lower cap are reused only if it cut off hardly any.
_TOLERATED_SHARE_CUT = 0.02
_CAP = "cap-"  # starts the key of an entry that says only that this output cap has been used
_UNKNOWN_WINDOW = "@unknown"


def request_key(
    query: Query, sampling: Sampling, request_settings: Mapping[str, Any], backend: Backend
) -> str:
    """The key that all samples of a prompt share."""
    drawn = vars(sampling) | {
        "temperature": float(sampling.temperature),
        "top_p": float(sampling.top_p),
    }
    del drawn["top_p_is_default"]
    parts = [
        [_hashed(message) for message in query.messages],
        drawn,
        request_settings,
        *backend.key_parts(sampling),
    ]
    return fingerprint([*parts, query.continuations] if query.continuations else parts)


def _hashed(message: Message) -> list[Any]:
    """A message without media is hashed as its role and its text, as in release 0.1."""
    return [message.role, message.content, *((m.digest, m.is_frame) for m in message.media)]


class StoredResponses:
    """One journal. Use it as a context manager to `keep` new responses.

    A response that a server's window rejected or cut off is stored with the size of that window.
    If the server lists none, it is used only while the server is down.
    """

    def __init__(self, journal: Journal, backend: Backend) -> None:
        self._journal, self._index, self._backend = journal, JournalIndex(journal), backend
        window = backend.reported_context_tokens
        self._window = f"@{window}" if window else _UNKNOWN_WINDOW * backend.window_may_change
        self._trusts_window = self._window != _UNKNOWN_WINDOW or not backend.is_available
        self.caps = {int(key.removeprefix(_CAP)) for key in self._index if key.startswith(_CAP)}

    def __bool__(self) -> bool:
        return bool(self._index)

    def get(self, key: str, stop: Sequence[str]) -> Response | None:
        keys = (key, key + self._window) if self._window and self._trusts_window else (key,)
        for stored_key in keys:
            for entry in self._index.entries(stored_key):
                if self._is_valid(response := Response(**entry), has_window=stored_key != key):
                    return normalised(response, stop)
        return None

    def keep(self, key: str, response: Response) -> bool:
        """Store a response, and return whether it was kept. Errors are not, so are retried."""
        if response.status == "error":
            return False
        entry = {
            k: v for k, v in vars(response).items() if v not in (None, "", ()) and v is not False
        }
        if not _depends_on_window(response):
            self._index.append(key, entry)
            return True
        if key + self._window not in self._index:
            self._index.append(key + self._window, entry)
        return self._trusts_window

    def note_cap(self, tokens: int) -> None:
        """Record an output cap, so that a run with a higher one can find these responses."""
        if tokens not in self.caps:
            self.caps.add(tokens)
            self._index.append(f"{_CAP}{tokens}", {})

    def __enter__(self) -> Self:
        self._journal.__enter__()
        return self

    def __exit__(self, *raised: Any) -> None:
        self._journal.__exit__(*raised)

    def _is_valid(self, response: Response, *, has_window: bool) -> bool:
        """Whether a stored response is usable. Release 0.1 stored some server errors."""
        if not self._backend.is_server:
            return True
        if response.status == "too_long":
            fits_window = has_window or not self._window or not self._backend.is_available
            return fits_window and not response.text.startswith("HTTP 5")
        return not _is_unfinished(response) and "reasoning_effort" not in response.refused_settings


class ResponseCache:
    """Finds and stores a model's responses. Use it as a context manager to `keep` new ones."""

    def __init__(
        self,
        evaluation: Evaluation[Any],
        identity: Mapping[str, Any],
        request_settings: Mapping[str, Any],
        backend: Backend,
    ) -> None:
        self._request_settings, self._backend = request_settings, backend
        self._current = StoredResponses(evaluation.journal(identity), backend)
        self._sources, self._unconfirmed = [self._current], list[StoredResponses]()
        self.earlier_journals: list[str] = []  # the names of those that responses come from
        if (earlier := backend.earlier_journal) and earlier != identity:
            journal = evaluation.journal(earlier)
            self._earlier_name = journal.folder.name
            self._unconfirmed += filter(None, [StoredResponses(journal, backend)])
        self._reuses_shorter_samples = True
        self._unstored: dict[str, Response] = {}

    @property
    def has_unstored(self) -> bool:
        """Whether the next run would ask for some of these responses again."""
        return bool(self._unstored)

    def prepare_for(self, queries: Sequence[Query]) -> None:
        """Decides, from these queries, which kinds of older response may be reused."""
        for earlier in self._unconfirmed:
            wanted = (query for query in queries if not self.get(query))
            found = [(q, r) for q in wanted if (r := self._find(earlier, q, any_sample=True))]
            verdict = self._backend.confirms(found) if found else None
            if verdict is not None:
                self._unconfirmed = []
            if verdict:
                self._sources.append(earlier)
                self.earlier_journals.append(self._earlier_name)
        statuses = [
            response.status
            for stored in filter(None, self._sources)
            for query in queries
            if query.sampling.temperature
            for response in self._under_lower_caps(stored, query)
        ]
        if statuses.count("cut_off") > _TOLERATED_SHARE_CUT * len(statuses):
            self._reuses_shorter_samples = False

    def get(self, query: Query) -> Response | None:
        for stored in self._sources:
            if stored and (response := self._find(stored, query)):
                return response
        return None

    def unstored(self, query: Query) -> Response | None:
        """What this run got for `query`, if that is not stored."""
        return self._unstored.get(query.key)

    def keep(self, query: Query, response: Response) -> Response:
        """Stores the response, and returns it as a later run would read it."""
        response = replace(response, made_at=None if response.status == "error" else round(time()))
        is_kept = self._current.keep(query.key, response)
        response = normalised(response, query.sampling.stop)
        if is_kept:
            self._current.note_cap(query.sampling.max_tokens)
        else:
            self._unstored[query.key] = response
        return response

    def __enter__(self) -> Self:
        self._current.__enter__()
        return self

    def __exit__(self, *raised: Any) -> None:
        self._current.__exit__(*raised)

    def _find(
        self, stored: StoredResponses, query: Query, *, any_sample: bool = False
    ) -> Response | None:
        if response := stored.get(query.key, query.sampling.stop):
            return response
        if query.sampling.temperature and not (self._reuses_shorter_samples or any_sample):
            return None
        # Whether a prompt is too long depends on the cap, so it is asked again if it can be.
        usable = ("ok", "refused") if self._backend.is_available else ("ok", "refused", "too_long")
        return next((r for r in self._under_lower_caps(stored, query) if r.status in usable), None)

    def _under_lower_caps(self, stored: StoredResponses, query: Query) -> Iterator[Response]:
        sampling, number = query.sampling, query.key.partition("-")[2]
        for cap in sorted(
            {*stored.caps, query.default_cap or _USUAL_CAP, _USUAL_CAP}, reverse=True
        ):
            if cap < sampling.max_tokens:
                lower = replace(sampling, max_tokens=cap)
                request = request_key(query, lower, self._request_settings, self._backend)
                if response := stored.get(f"{request}-{number}", sampling.stop):
                    yield response


def normalised(response: Response, stop: Sequence[str]) -> Response:
    """With reasoning set apart, and ended at a stop string that the server may have ignored."""
    if response.status not in ("ok", "cut_off"):
        # Its text is a server's message, which release 0.1 stored with any token that it echoed.
        return replace(response, text=without_secrets(response.text))
    reasoning, whole = split_reasoning(response.text)
    text = cut_at_stop(whole, stop)
    if text == response.text:
        return response
    status = "ok" if text != whole else response.status
    reasoning = "\n\n".join(filter(None, [response.reasoning, reasoning]))
    return replace(response, status=status, text=text.strip(), reasoning=reasoning)


def _is_unfinished(response: Response) -> bool:
    reason = response.finish_reason
    return response.status == "ok" and (not reason or status_of(reason) != "ok")


def _depends_on_window(response: Response) -> bool:
    return response.status == "too_long" or (response.hit_window and not is_repeating(response))
