"""Many queries at once to one model, with a thread for each request in flight."""

import threading
from collections import deque
from collections.abc import Sequence

from rungwise.core.errors import ModelUnavailableError
from rungwise.language.remote.client import AbandonedError, Client
from rungwise.language.types import Finished, Query, Response

_ERRORS_IN_A_ROW = 20


def ask_all(client: Client, queries: Sequence[Query], finished: Finished) -> None:
    """Calls `finished` for each response, one call at a time."""
    _Workers(client, queries, finished).run()


class _Workers:
    """Worker threads for requests.

    After a failure they finish the requests in flight, which are paid for. After Ctrl-C they do
    not, which is why they are daemon threads and not an executor's.
    """

    def __init__(self, client: Client, queries: Sequence[Query], finished: Finished) -> None:
        self._client, self._waiting, self._finished = client, deque(queries), finished
        self._lock, self._changed = threading.Lock(), threading.Event()
        self._stopping = threading.Event()
        self._failures: list[BaseException] = []
        self._count = self._errors_in_a_row = 0
        self._has_returned = False

    def run(self) -> None:
        try:
            while True:
                self._changed.clear()
                while query := self._first_query_of_a_new_worker():
                    threading.Thread(target=self._work, args=(query,), daemon=True).start()
                with self._lock:
                    if not self._count and not self._has_room():
                        break
                self._changed.wait()
        finally:
            self._stopping.set()
            with self._lock:
                self._has_returned = True
            self._client.endpoint.close()
        if self._failures:
            raise self._failures[0]

    def _first_query_of_a_new_worker(self) -> Query | None:
        with self._lock:
            if not self._has_room():
                return None
            self._count += 1
            return self._waiting.popleft()

    def _has_room(self) -> bool:
        is_wanted = bool(self._waiting) and not self._stopping.is_set()
        return is_wanted and self._count < self._client.concurrency.limit

    def _work(self, query: Query | None) -> None:
        try:
            while query:
                answered_before = self._client.answered
                response = self._client.ask(query, self._stopping)
                with self._lock:
                    query = self._next_after(query, response, answered_before)
        except BaseException as failure:
            with self._lock:
                if not isinstance(failure, AbandonedError):
                    self._failures.append(failure)
                self._stopping.set()
                self._count -= 1
        self._changed.set()

    def _next_after(self, query: Query, response: Response, answered_before: int) -> Query | None:
        """The worker's next query, or None if it should exit."""
        following = None if self._has_returned else self._finished(query, response)
        if following:  # a dialogue goes on at once, while the server still has its prefix
            self._waiting.appendleft(following)
        # Errors end late, after their retries, so they bunch together even among many answers.
        none_answered = self._client.answered == answered_before
        self._errors_in_a_row = self._errors_in_a_row + 1 if none_answered else 0
        if self._waiting and self._errors_in_a_row >= _ERRORS_IN_A_ROW:
            raise ModelUnavailableError(
                f"{self._client.who} failed {self._errors_in_a_row} requests in a row: "
                f"{response.text}"
            )
        self._count -= 1
        if not self._has_room():
            return None
        self._count += 1
        following = self._waiting.popleft()
        if self._has_room():
            self._changed.set()
        return following
