"""Ends requests that take too long, however slowly their bytes trickle in.

Time in a server's queue does not count. Until a request has its first byte, its clock starts again
whenever the server finishes one that may have been ahead of it.
"""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

_TICK_S = 0.05


@dataclass(eq=False, slots=True)
class Clock:
    connection: socket.socket
    timeout_s: float
    due: float
    finished_before: int  # how many requests had finished when this one was sent
    finished_seen: int
    is_queued: bool = True
    has_expired: bool = False


class Deadlines:
    """One thread enforces the deadlines of a server's requests, and exits when there are none."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._clocks: set[Clock] = set()
        self._is_watching = False
        self._finished = self._max_at_once = 0
        self._last_finish = 0.0

    @contextmanager
    def timing(self, connection: socket.socket, timeout_s: float) -> Iterator[Clock]:
        due = time.monotonic() + timeout_s
        with self._lock:
            clock = Clock(connection, timeout_s, due, self._finished, self._finished)
            self._clocks.add(clock)
            self._max_at_once = max(self._max_at_once, len(self._clocks))
            if not self._is_watching:
                self._is_watching = True
                threading.Thread(target=self._watch, daemon=True).start()
        try:
            yield clock
        finally:
            with self._lock:
                self._clocks.remove(clock)

    def note_first_byte(self, clock: Clock) -> None:
        with self._lock:
            self._restart_if_queued(clock)
            clock.is_queued = False

    def note_finish(self) -> None:
        with self._lock:
            self._finished += 1
            self._last_finish = time.monotonic()

    def _restart_if_queued(self, clock: Clock) -> None:
        may_be_behind = clock.finished_seen - clock.finished_before < 2 * self._max_at_once
        if clock.is_queued and may_be_behind and clock.finished_seen < self._finished:
            clock.finished_seen, clock.due = self._finished, self._last_finish + clock.timeout_s

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK_S)
            with self._lock:
                if not self._clocks:
                    self._is_watching = False
                    return
                now = time.monotonic()
                for clock in self._clocks:
                    self._restart_if_queued(clock)
                    if now > clock.due:
                        clock.has_expired = True
                        # Use the raw socket, since the TLS layer is not thread-safe.
                        with suppress(OSError):
                            socket.socket.shutdown(clock.connection, socket.SHUT_RDWR)
