"""What differs between vendors: where a request goes, its body, and how a reply is read."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from typing import Any

from rungwise.core.errors import UsageError
from rungwise.core.settings import merged
from rungwise.language.exchange import Query, Response
from rungwise.language.settings import LanguageModelSettings, url_fault

Json = Mapping[str, Any]


class Fault(Enum):
    """What an error from a server calls for."""

    TOO_LONG = auto()  # a verdict on the attempt
    REFUSED = auto()  # likewise
    BAD_REQUEST = auto()  # an error that trying again at once will not mend
    PASSING = auto()  # one that it may
    RATE_LIMIT = auto()
    UNAVAILABLE = auto()  # a wrong key or name: no request will succeed
    NO_MONEY = auto()


_TOO_LONG = re.compile(
    r"context_length_exceeded|maximum context length|exceed_context_size|prompt is too long"
    r"|exceeds the maximum number of tokens|longer than the maximum model length"
    r"|exceeds? (the )?(model's )?context (window|limit|length)"
)
_REFUSED = re.compile(r"invalid_prompt|content_filter|content_policy_violation|was flagged")
_NO_MONEY = re.compile(r"insufficient_quota|enforced_spend_limit_reached|credit balance is too low")
_WRONG_KEY = re.compile(r"api_key_invalid|api key not valid|invalid_api_key")
_NOT_SUPPORTED = re.compile(
    r"unsupported|not supported|n[o']t support|not permitted|not allowed|unrecognized|unknown"
    r"|unexpected|deprecated|not enabled|cannot both"
)


class Dialect(ABC):
    vendor: str  # as genai-prices names it
    default_url: str
    url_env: str
    key_envs: Sequence[str]
    # The settings that a model may refuse and still be evaluated, each with its names on the wire.
    refusable: Mapping[str, str]

    def __init__(self, name: str, settings: LanguageModelSettings) -> None:
        self.name, self.settings = name, settings
        self.url = settings.url or os.environ.get(self.url_env, "").strip() or self.default_url
        if fault := url_fault(self.url):
            raise UsageError(f"{self.url_env}: {fault}")
        envs = [settings.api_key_env] if settings.api_key_env else self.key_envs
        self.key_env = next((env for env in envs if os.environ.get(env)), envs[0])
        self.key = os.environ.get(self.key_env, "").strip()
        if not (self.key.isascii() and self.key.isprintable()):
            raise UsageError(f"{self.key_env} holds characters that no key has. Set it again.")

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    @property
    @abstractmethod
    def path(self) -> str:
        """Where a query is posted, under the URL."""

    @property
    @abstractmethod
    def model_path(self) -> str:
        """Where the server describes the model."""

    @abstractmethod
    def _body(self, query: Query, refused: Collection[str]) -> dict[str, Any]: ...

    @abstractmethod
    def read(self, reply: Json) -> Response:
        """Raises LookupError, TypeError or AttributeError if the reply has another shape."""

    def description(self, reply: Json) -> Json:
        """What the reply from `model_path` says of this model."""
        return reply

    def body(self, query: Query, refused: Collection[str] = ()) -> dict[str, Any]:
        body = self._body(query, refused)
        return merged(body, self.settings.extra_body) if self.settings.extra_body else body

    def left_out(self, query: Query, refused: Collection[str]) -> tuple[str, ...]:
        """The settings of `query` that the body lacks."""
        return tuple(sorted(self._sampling(query, ()).keys() & refused))

    def refusal(self, error: str, query: Query, refused: Collection[str]) -> str | None:
        """The setting that a bad request's error objects to, if one can do without it."""
        if not _NOT_SUPPORTED.search(error := error.lower()):
            return None
        named = (
            setting
            for setting in self._sampling(query, refused)
            if re.search(rf"\b({setting}|{self.refusable[setting].lower()})\b", error)
        )
        return next(named, None)

    def fault(self, status: int, error: str) -> Fault:
        error = error.lower()
        if status == 402 or _NO_MONEY.search(error):
            return Fault.NO_MONEY
        if status == 429:
            return Fault.RATE_LIMIT
        if _TOO_LONG.search(error):
            return Fault.TOO_LONG
        if status in (400, 403) and _REFUSED.search(error):
            return Fault.REFUSED
        if status in (401, 403, 404, 405) or 300 <= status < 400 or _WRONG_KEY.search(error):
            return Fault.UNAVAILABLE
        return Fault.PASSING if status in (408, 409) or status >= 500 else Fault.BAD_REQUEST

    def wait_s(self, error: str) -> float | None:
        """How long to wait, where that is in the body of an error and not in a header."""
        return None

    def _sampling(self, query: Query, refused: Collection[str]) -> dict[str, Any]:
        """The refusable settings that are set and not refused, by our names."""
        sampling = query.sampling
        wanted = {
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "top_k": sampling.top_k,
            "stop": list(sampling.stop) or None,
            "seed": None if sampling.seed is None else query.seed,
            "reasoning_effort": self.settings.reasoning_effort,
            "reasoning_budget_tokens": self.settings.reasoning_budget_tokens,
        }
        return {k: value for k, value in wanted.items() if value is not None and k not in refused}

    @property
    def never_taken(self) -> frozenset[str]:
        """The settings that this API has no place for."""
        return frozenset(_ALL_SETTINGS - self.refusable.keys())


_ALL_SETTINGS = {
    "temperature",
    "top_p",
    "top_k",
    "stop",
    "seed",
    "reasoning_effort",
    "reasoning_budget_tokens",
}


def count(usage: Json | None, name: str) -> int | None:
    value = usage.get(name) if usage else None
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**53 else None


def word(value: object) -> str | None:
    return None if value is None else str(value)
