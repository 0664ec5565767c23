"""How many requests to have in flight: as many as the server works on, and a few more.

A request that is served quickly while N are in flight shows that there is room for N, so the limit
rises above N. When none is quick for a whole round, requests are only queueing, and it falls. A
rate limit or an overload lowers it at once.
"""

import math
import threading
from typing import NamedTuple

FIRST_LIMIT = 16  # also the least to which slow replies lower it, since they may have other causes
_MAX_IN_FLIGHT = 512
_FILES_FOR_OTHER_USES = 64
# Before any reply has been slow. A vendor counts rejected requests, so there the steps are smaller.
_LEAP_ON_OWN_SERVER, _LEAP = 16, 4
_STEP, _STEP_AFTER_REJECTION, _DECAY = 1.5, 1.1, 0.75
_ROUNDS_TO_HOLD = 8  # after a rejection
# A prompt reply starts within this multiple of the best wait, plus a share of its own duration.
_WAIT_FACTOR, _SHARE_OF_DURATION = 1.5, 0.1
# A server that batches writes each response more slowly, and all of them together much faster.
_PACE_FACTOR, _UNSTREAMED_PACE_FACTOR = 3, 1.9
_TOKENS_FOR_A_PACE, _SECONDS_FOR_A_PACE = 32, 0.25


class Timing(NamedTuple):
    waited_s: float  # for the first byte
    streamed_s: float
    output_tokens: int
    was_streamed: bool


class Ticket(NamedTuple):
    load: int  # requests in flight, this one included
    limit: int


class Concurrency:
    """An adaptive limit on requests in flight. With `fixed`, it falls only on rejections."""

    def __init__(self, fixed: int | None, *, is_own_server: bool) -> None:
        self._is_fixed = fixed is not None
        self._most = fixed or _max_connections()
        self.limit = fixed or FIRST_LIMIT
        self._growth: float = _LEAP_ON_OWN_SERVER if is_own_server else _LEAP
        self._room = threading.Condition()
        self._in_flight = self._served = self._slow_in_a_row = self._held_until = 0
        self._best_wait_s = self._best_pace_s = math.inf

    def enter(self) -> Ticket:
        with self._room:
            while self._in_flight >= self.limit:
                self._room.wait()
            self._in_flight += 1
            return Ticket(self._in_flight, self.limit)

    def leave(self, ticket: Ticket, timing: Timing | None, *, rejected: bool) -> None:
        """Record the end of a request. `timing` is None if it was not served."""
        with self._room:
            self._in_flight -= 1
            if rejected:
                # The requests still in flight are those that the server accepted.
                self.limit = min(self.limit, max(self._in_flight, ticket.limit // 2, 1))
                self._growth = _STEP_AFTER_REJECTION
                self._held_until = self._served + _ROUNDS_TO_HOLD * self.limit
            elif timing:
                self._adapt(ticket, timing)
            self._room.notify(max(self.limit - self._in_flight, 0))

    def _adapt(self, ticket: Ticket, timing: Timing) -> None:
        self._served += 1
        is_prompt = self._is_prompt(ticket, timing)
        if is_prompt or self._is_fixed or self.limit < FIRST_LIMIT:
            self._slow_in_a_row = 0
            if self._served >= max(self._held_until, min(self.limit, FIRST_LIMIT)):
                shown = math.ceil(ticket.load * self._growth)
                self.limit = min(max(self.limit, shown), self._most)
            return
        self._growth = min(self._growth, _STEP)
        self._slow_in_a_row += 1
        if self._slow_in_a_row >= self.limit:
            self._slow_in_a_row, self.limit = 0, max(FIRST_LIMIT, int(self.limit * _DECAY))

    def _is_prompt(self, ticket: Ticket, timing: Timing) -> bool:
        writing_s = timing.streamed_s if timing.was_streamed else timing.waited_s
        has_pace = timing.output_tokens >= _TOKENS_FOR_A_PACE and writing_s >= _SECONDS_FOR_A_PACE
        pace_s = writing_s / timing.output_tokens if has_pace else math.inf
        if ticket.load <= FIRST_LIMIT:
            self._best_wait_s = min(self._best_wait_s, timing.waited_s)
            self._best_pace_s = min(self._best_pace_s, pace_s)
        allowed_s = _WAIT_FACTOR * self._best_wait_s + _SHARE_OF_DURATION * timing.streamed_s
        starts_soon = timing.waited_s <= allowed_s
        if timing.was_streamed:
            return starts_soon and (not has_pace or pace_s <= _PACE_FACTOR * self._best_pace_s)
        # The wait includes the writing, and twice the best pace could be one turn in a queue.
        return starts_soon or (has_pace and pace_s <= _UNSTREAMED_PACE_FACTOR * self._best_pace_s)


def _max_connections() -> int:
    try:
        import resource
    except ImportError:  # Windows, which has no such limit on sockets
        return _MAX_IN_FLIGHT
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return (
        _MAX_IN_FLIGHT
        if files < 0
        else max(FIRST_LIMIT, min(_MAX_IN_FLIGHT, files - _FILES_FOR_OTHER_USES))
    )
