"""Gets the response to one query, with the one retry loop that all providers share."""

import json
import random
import threading
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rungwise.core.errors import ModelUnavailableError, RunStoppedError
from rungwise.language.remote.caps import Cap, Limits
from rungwise.language.remote.concurrency import Concurrency, Timing
from rungwise.language.remote.endpoint import Json, NoReplyError, Reply
from rungwise.language.remote.errors import ErrorKind, asked_wait_s, error_kind, inner_status
from rungwise.language.remote.prices import Account
from rungwise.language.remote.provider import REASONING_SETTINGS, Provider, Received
from rungwise.language.types import Query, Response, split_reasoning

FIRST_BACKOFF_S = 0.5
_MAX_BACKOFF_S = 30.0
_MAX_WAIT_S = 15 * 60
# A rate limit is temporary, so it gets more retries than other errors.
_EXTRA_TRIES_WHEN_LIMITED = 6
_MIN_TIMEOUT_S, _SECONDS_PER_TOKEN = 600, 0.1
_ERROR_CHARS = 300
_PROBE = {"X-Rungwise-Probe": "1"}  # for whoever reads the server's log
# No tokenizer produces fewer tokens per word than this, and no context window is smaller than this.
_MIN_TOKENS_PER_WORD = 0.7
_SMALLEST_WINDOW_TOKENS = 1000
_MIN_DETECTABLE_CAP = 100  # a response may well end by itself just at a lower one
_WINDOW_REASONS = ("model_length", "model_context_window_exceeded")
# These may be billed: a gateway can time out while the model finishes the response.
_BILLED_STATUSES = (200, 408, 504, 524)


class AbandonedError(Exception):
    """The run ended while this request was waiting to be sent."""


@dataclass(frozen=True)
class _Failure:
    kind: ErrorKind
    cause: str  # brief, and free of secrets
    body: str = ""
    wait_s: float | None = None
    connected: bool = True
    billed: bool = False


class Client:
    """Sends queries to one server, and remembers which settings it refuses. Thread-safe."""

    def __init__(self, provider: Provider, limits: Limits, account: Account | None) -> None:
        self.provider, self._limits, self._account = provider, limits, account
        self._settings, self._listed_window = provider.settings, limits.window_tokens
        self.who = f"{provider.name} at {provider.address()}"
        self.concurrency = Concurrency(
            self._settings.concurrency, is_own_server=provider.is_self_hosted
        )
        self.endpoint = provider.endpoint()
        self.answered = 0
        self.has_lost_the_server = False  # as when it is restarted, perhaps with other weights
        self._refused = provider.unsupported_settings
        self._not_before = 0.0

    def ask(self, query: Query, stopping: threading.Event) -> Response:
        tries, cap = 0, self._limits.first_cap(query)
        while True:
            while (wait_s := self._not_before - time.monotonic()) > 0:
                _sleep(wait_s, stopping)
            answered_before, provider = self.answered, self.provider
            refused = self._refused | provider.unsupported_settings
            outcome = self._try(provider, query, cap, refused, stopping)
            if isinstance(outcome, Response):
                self.answered += 1
                if query.sampling.stop and "stop" not in refused and _stopped_in_thought(outcome):
                    self._refused |= {"stop"}  # they are applied to the answer afterwards
                    continue
                left_out = provider.left_out(query, refused) if refused else ()
                return replace(outcome, refused_settings=left_out) if left_out else outcome
            if lower := self._lower_cap(query, cap, outcome):
                cap = lower
                continue
            if self._adapts(provider, query, refused, outcome):
                continue
            if verdict := self._verdict(outcome, cap):
                self.answered += verdict.status != "error"
                return verdict
            if tries >= self._max_tries(outcome):
                if outcome.connected:
                    return Response(status="error", text=outcome.cause)
                raise unreachable(self.who, outcome.cause)
            self._back_off(tries, outcome, stopping)
            # While other requests succeed, a rate limit does not count as a failed try.
            if outcome.kind is not ErrorKind.RATE_LIMIT or self.answered == answered_before:
                tries += 1

    def _try(
        self,
        provider: Provider,
        query: Query,
        cap: Cap,
        refused: frozenset[str],
        stopping: threading.Event,
    ) -> Response | _Failure:
        """One request, within the limits on concurrency and spending."""
        ticket, hold = self.concurrency.enter(), None
        outcome: Response | _Failure | None = None
        timing = None
        try:
            hold = self._account.hold(query, cap) if self._account else None
            if stopping.is_set():
                raise AbandonedError
            outcome, timing = self._send(provider, query, hold.cap if hold else cap, refused)
        finally:
            response = outcome if isinstance(outcome, Response) else None
            failure = outcome if isinstance(outcome, _Failure) else None
            rejected = failure is not None and failure.kind in (
                ErrorKind.RATE_LIMIT,
                ErrorKind.OVERLOADED,
            )
            self.concurrency.leave(ticket, timing, rejected=rejected)
            if self._account and hold:
                billed = failure.billed if failure else response is not None
                self._account.settle(query, hold, response, billed=billed)
        if hold and hold.shortage:
            is_cut = failure.kind is ErrorKind.CUT_OFF if failure else _is_cut_off(response)
            if is_cut:
                raise hold.shortage
        return outcome

    def _send(
        self, provider: Provider, query: Query, cap: Cap, refused: frozenset[str]
    ) -> tuple[Response | _Failure, Timing | None]:
        received = Received()
        read = partial(_read, provider, received)
        path = provider.path(stream=provider.streams(cap.tokens, refused))
        body = provider.body(query, cap.tokens, refused)
        timeout_s = self._settings.timeout_s or _MIN_TIMEOUT_S + cap.tokens * _SECONDS_PER_TOKEN
        try:
            reply = self.endpoint.request(
                path, body, timeout_s, read, _PROBE if query.is_probe else None
            )
        except NoReplyError as error:
            self.has_lost_the_server |= not error.timed_out
            kind = ErrorKind.OVERLOADED if error.timed_out else ErrorKind.TRANSIENT
            cause = provider.without_secrets(str(error))
            return _Failure(kind, cause, connected=error.connected, billed=error.connected), None
        if reply.status == 200 and reply.body:
            read(reply.json())
        try:
            response = provider.response(received)
        except (TypeError, AttributeError):
            response = Response(status="error")
        if reply.status != 200 or received.error or _is_server_error(response):
            return self._failure(reply, received), None
        timing = Timing(
            reply.waited_s, reply.streamed_s, response.output_tokens or 0, not reply.body
        )
        return _with_limits(response, query, cap), timing

    def _failure(self, reply: Reply, received: Received) -> _Failure:
        status, body = reply.status, reply.body.decode(errors="replace")
        error: Any = received.error or reply.json().get("error") or reply.json()
        if status == 200:
            status, body = inner_status(received.error), json.dumps(received.error)
            if not received.error and (received.text or received.finish_reason or not reply.body):
                reason = received.finish_reason
                error = f"the reply ended with {reason!r}" if reason else "the reply is unfinished"
                error += " and no text" * (bool(reason) and not received.text)
        message = (
            (error.get("message") or error.get("detail")) if isinstance(error, dict) else error
        )
        text = self.provider.without_secrets(str(message or reply.body.decode(errors="replace")))
        cause = f"HTTP {reply.status}: {' '.join(text.split())[:_ERROR_CHARS] or 'an empty reply'}"
        kind = error_kind(status, body)
        was_turned_away = bool(received.error) and not (received.text or received.reasoning)
        billed = kind is ErrorKind.CUT_OFF or (
            reply.status in _BILLED_STATUSES and not was_turned_away
        )
        return _Failure(kind, cause, body, asked_wait_s(reply.headers, body), billed=billed)

    def _lower_cap(self, query: Query, cap: Cap, failure: _Failure) -> Cap | None:
        if failure.kind is ErrorKind.CAP_TOO_HIGH:
            return self._limits.after_too_high(query, cap, failure.cause)
        if failure.kind is not ErrorKind.TOO_LONG:
            return None
        window = self._listed_window
        if query.default_cap is None and window and cap.tokens >= window:
            raise ModelUnavailableError(
                f"{self.provider.name} takes {window:,} tokens in all, and the output cap alone is "
                f"{cap.tokens:,}. Lower the model's max_tokens, or lengthen the server's window."
            )
        return self._limits.after_too_long(query, cap, failure.body)

    def _adapts(
        self, provider: Provider, query: Query, refused: frozenset[str], failure: _Failure
    ) -> bool:
        """Drops a rejected setting or switches API, if that is harmless. Returns whether it did."""
        if failure.kind not in (ErrorKind.BAD_REQUEST, ErrorKind.UNAVAILABLE):
            return False
        if replacement := provider.replacement(failure.body):
            self.provider = replacement
            return True
        if failure.kind is ErrorKind.UNAVAILABLE:
            return False
        names = provider.refusals(failure.cause, query, refused) or [
            # OpenAI names a setting only in `param` if its value is wrong.
            name
            for name in provider.refusals(failure.body, query, refused)
            if name in REASONING_SETTINGS
        ]
        for name in names:
            stated = getattr(self._settings, name, None)
            is_about_value = "value" in failure.cause.lower() and name != "stop"
            if name in REASONING_SETTINGS or (stated is not None and is_about_value):
                raise ModelUnavailableError(
                    f"{self.who} does not take model.{name}={stated} ({failure.cause}). Change the "
                    "setting, or leave it out."
                )
        self._refused |= set(names)
        return bool(names)

    def _verdict(self, failure: _Failure, cap: Cap) -> Response | None:
        """The final response after this failure. None if the request is worth another try."""
        match failure.kind:
            case ErrorKind.TOO_LONG:
                return Response(status="too_long", text=failure.cause)
            case ErrorKind.CUT_OFF:
                return Response(status="cut_off", finish_reason="length", max_tokens=cap.tokens)
            case ErrorKind.REFUSED:
                return Response(status="refused", text=failure.cause)
            case ErrorKind.BAD_REQUEST | ErrorKind.CAP_TOO_HIGH:
                return Response(status="error", text=failure.cause)
            case ErrorKind.UNAVAILABLE:
                raise ModelUnavailableError(
                    f"{self.who} answers {failure.cause.rstrip('.')}. {key_advice(self.provider)}"
                )
            case ErrorKind.OUT_OF_CREDIT:
                raise RunStoppedError(
                    f"The account for {self.who} is out of credit or quota ({failure.cause}). "
                    "Finished responses are kept, and the next run goes on from them."
                )
        return None

    def _max_tries(self, failure: _Failure) -> int:
        retries = self._settings.retries
        # A server that has replied before may be restarting. Otherwise the address is wrong.
        if not failure.connected and not self.answered:
            return min(retries, 1)
        return retries + _EXTRA_TRIES_WHEN_LIMITED * (failure.kind is ErrorKind.RATE_LIMIT)

    def _back_off(self, tries: int, failure: _Failure, stopping: threading.Event) -> None:
        if failure.wait_s is None:
            ceiling_s = min(FIRST_BACKOFF_S * 2 ** min(tries, 10), _MAX_BACKOFF_S)
            _sleep(ceiling_s * random.uniform(0.5, 1), stopping)
        elif failure.wait_s > _MAX_WAIT_S:
            raise ModelUnavailableError(
                f"{self.who} asks for a wait of {failure.wait_s / 60:,.0f} minutes "
                f"({failure.cause}). Run again then."
            )
        else:  # the limit is the account's, so every request waits
            self._not_before = max(self._not_before, time.monotonic() + failure.wait_s)


def unreachable(who: str, cause: str) -> ModelUnavailableError:
    return ModelUnavailableError(f"Cannot reach {who}: {cause}. Is the server running?")


def key_advice(provider: Provider) -> str:
    if provider.takes_a_key:
        return f"Check the model's name, its URL and the key in {provider.key_env}."
    return (
        f"Check the model's name and its URL. No key was sent, since {provider.key_env} goes only "
        "to its vendor: if this server needs one, name its variable in the model's api_key_env."
    )


def _read(provider: Provider, received: Received, event: Json) -> None:
    try:
        if error := event.get("error"):
            received.error = error
        else:
            provider.read(event, received)
    except (LookupError, TypeError, AttributeError):
        received.error = "the reply is not in this API's format"


def _with_limits(response: Response, query: Query, cap: Cap) -> Response:
    """The response, marked with any limit that it ran into."""
    read = response.input_tokens or 0
    # Some servers cut a long prompt to their window and answer all the same.
    if read >= _SMALLEST_WINDOW_TOKENS:
        words = len(query.plain_text.split())
        if read < words * _MIN_TOKENS_PER_WORD:
            cause = f"The server read {read:,} tokens of a prompt of {words:,} words."
            return replace(response, status="too_long", text=cause)
    # Some say that the model finished, when it was the cap that ended the text.
    if response.status == "ok" and response.output_tokens == cap.tokens >= _MIN_DETECTABLE_CAP:
        is_full = len(response.reasoning) + len(response.text) >= cap.tokens
        response = replace(response, status="cut_off") if is_full else response
    if response.status != "cut_off":
        return response
    written = response.output_tokens or 0
    ended_early = written < 0.95 * cap.tokens and read + written >= _SMALLEST_WINDOW_TOKENS // 2
    hit_window = cap.lowered_by == "window" or response.finish_reason in _WINDOW_REASONS
    return replace(response, max_tokens=cap.tokens, hit_window=hit_window or ended_early)


def _is_server_error(response: Response) -> bool:
    """Whether an empty response is a server error. A silent model still writes its end token."""
    is_empty = response.output_tokens == 0 and not (response.text or response.reasoning)
    return response.status == "error" or (response.status == "ok" and is_empty)


def _is_cut_off(response: Response | None) -> bool:
    return response is not None and response.status == "cut_off"


def _stopped_in_thought(response: Response) -> bool:
    """Whether a stop string ended the reasoning, as it can in vLLM and llama.cpp."""
    reasoning, answer = split_reasoning(response.text)
    return response.status == "ok" and bool(reasoning or response.reasoning) and not answer.strip()


def _sleep(duration_s: float, stopping: threading.Event) -> None:
    if stopping.wait(duration_s):
        raise AbandonedError
