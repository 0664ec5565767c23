"""What differs between APIs: where a request goes, its body, and how the reply is read."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from rungwise.core.errors import UsageError
from rungwise.core.settings import merged
from rungwise.core.utils.secrets import revealed, scrubber, secrets_in, withheld
from rungwise.language.media import Media
from rungwise.language.remote.connections import (
    basic_credentials,
    is_on_a_private_network,
    is_on_this_machine,
)
from rungwise.language.remote.endpoint import Endpoint, Json
from rungwise.language.settings import SECRET_NAME, LanguageModelSettings, url_error
from rungwise.language.types import Message, Query, Response, status_of

STREAM = "stream"
REASONING_SETTINGS = ("reasoning_effort", "reasoning_budget_tokens")
_SETTINGS = ("temperature", "top_p", "top_k", "stop", "seed", *REASONING_SETTINGS)
# Nothing on this machine drops a connection that is idle for so short a response, and a stream
# costs both sides several times the CPU.
_MAX_UNSTREAMED_TOKENS = 2048
_NOT_SUPPORTED = re.compile(
    r"unsupported|not supported|n[o']t support|not permitted|not allowed|unrecognized|unknown"
    r"|unexpected|deprecated|not enabled|cannot both"
)


@dataclass(slots=True)
class Received:
    """A reply so far. One that is not streamed is read as a stream of one event."""

    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    finish_reason: str | None = None
    is_refusal: bool = False
    usage: dict[str, Any] = field(default_factory=dict)
    served_by: str | None = None
    system_fingerprint: str | None = None
    error: Any = None


class Provider(ABC):
    """The request and reply format of one API.

    Its methods take `refused`: the settings and fields that the server has rejected so far.
    """

    vendor: str  # as genai-prices names it
    default_url: str
    url_env: str
    key_envs: Sequence[str]
    # The settings that this API has a place for, each with a pattern of its names on the wire.
    wire_names: Mapping[str, str]
    takes_audio = True  # whether this API has a place for it. All have one for images

    def __init__(
        self, name: str, settings: LanguageModelSettings, software: str | None = None
    ) -> None:
        """`software` is a self-hosted server's, such as `vllm`, where it is known."""
        self.name, self.settings, self.software = name, settings, software
        from_env = os.environ.get(self.url_env, "").strip()
        self.url: str = revealed(settings.url) or from_env or self.default_url
        if fault := url_error(self.url):
            raise UsageError(f"{'model.url' if settings.url else self.url_env}: {fault}")
        self._parts = parts = urlsplit(self.url)
        vendors_host = urlsplit(self.default_url).hostname
        is_vendors_host = f".{parts.hostname}".endswith(f".{vendors_host}")
        self.is_vendor_api = is_vendors_host and parts.scheme == "https"
        self.is_on_this_machine = is_on_this_machine(parts)
        envs = [settings.api_key_env] if settings.api_key_env else self.key_envs
        self.key_env = next((env for env in envs if os.environ.get(env)), envs[0])
        # A vendor's key goes to no other server, unless `api_key_env` names it.
        self.takes_a_key = self.is_vendor_api or settings.api_key_env is not None
        self.key = os.environ.get(self.key_env, "").strip() if self.takes_a_key else ""
        if not (self.key.isascii() and self.key.isprintable()):
            raise UsageError(f"{self.key_env} holds characters that no key has. Set it again.")

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    @abstractmethod
    def path(self, *, stream: bool) -> str:
        """Where a query is posted, under the URL."""

    @property
    @abstractmethod
    def model_path(self) -> str:
        """Where the server describes the model."""

    @abstractmethod
    def _body(self, query: Query, cap: int, refused: Collection[str]) -> dict[str, Any]: ...

    @abstractmethod
    def read(self, event: Json, received: Received) -> None:
        """Raises LookupError, TypeError or AttributeError if the event has another shape."""

    @abstractmethod
    def _counts(self, usage: Json) -> dict[str, Any]:
        """The fields of a `Response` that come from the reply's usage."""

    def description(self, reply: Json) -> Json:
        """What the reply from `model_path` says of this model."""
        return reply

    def replacement(self, error: str) -> "Provider | None":
        """Another API of the same server, if the error says that this model needs it."""
        return None

    def endpoint(self) -> Endpoint:
        return Endpoint(self.url, self.headers)

    def address(self, path: str = "") -> str:
        """The URL as it may be stored and shown."""
        base, mark, query = withheld(self.unsafe_address).partition("?")
        return f"{base}{path}{'&' if '?' in path and mark else mark}{query}"

    @property
    def unsafe_address(self) -> str:
        """The URL without its known credentials. Others may remain, so use it only for hashing."""
        parts = self._parts
        query = urlencode([p for p in parse_qsl(parts.query) if not SECRET_NAME.search(p[0])])
        host = parts.netloc.rpartition("@")[2]
        return f"{parts.scheme}://{host}{parts.path.rstrip('/')}?{query}".rstrip("?")

    @cached_property
    def without_secrets(self) -> Callable[[str], str]:
        """A function that removes secrets from server messages, which often echo the request."""
        secrets = [self.key, *secrets_in([withheld(self.url), self.settings.extra_body])]
        if "@" in self._parts.netloc:
            secrets += [self._parts.password or "", basic_credentials(self._parts).split()[1]]
        return scrubber(secrets)

    @cached_property
    def is_self_hosted(self) -> bool:
        """Whether the user, and no vendor, chose the server's window and sampling defaults."""
        is_private = self.software is not None or is_on_a_private_network(self._parts)
        return self.vendor == "openai" and is_private

    @property
    def unsupported_settings(self) -> frozenset[str]:
        """The settings that this API has no place for."""
        return frozenset(_SETTINGS) - self.wire_names.keys()

    def streams(self, cap: int, refused: Collection[str]) -> bool:
        is_brief = self.is_on_this_machine and cap <= _MAX_UNSTREAMED_TOKENS
        return bool(self.settings.extra_body.get(STREAM, STREAM not in refused and not is_brief))

    def body(
        self, query: Query, cap: int, refused: Collection[str], *, to_show: bool = False
    ) -> dict[str, Any]:
        body = self._body(query, cap, refused)
        if not (extra := self.settings.extra_body):
            return body
        return merged(body, self._placed(extra if to_show else revealed(extra)))

    def response(self, received: Received) -> Response:
        """The finished response. Its status is `error` unless the server gave a known finish
        reason.
        """
        reason = received.finish_reason
        status = status_of(reason) if reason else "error"
        return Response(
            status="refused" if received.is_refusal and reason else status,
            text="".join(received.text),
            reasoning="".join(received.reasoning),
            finish_reason=reason,
            served_by=received.served_by,
            system_fingerprint=received.system_fingerprint,
            **self._counts(received.usage),
        )

    def left_out(self, query: Query, refused: Collection[str]) -> tuple[str, ...]:
        """The settings that had no effect. Stop strings are applied afterwards in any case."""
        return tuple(sorted(n for n in self._sampling(query, ()) if n in refused and n != "stop"))

    def refusals(self, error: str, query: Query, refused: Collection[str]) -> list[str]:
        """The settings or fields that a bad request's error objects to."""
        if STREAM not in refused and re.search(r"\bstream(ing)?\b", error := error.lower()):
            return [STREAM]
        named = (
            setting
            for setting in self._sampling(query, refused)
            if re.search(rf"\b({setting}|{self.wire_names[setting]})\b", error, re.IGNORECASE)
            and (setting in REASONING_SETTINGS or _NOT_SUPPORTED.search(error.lower()))
        )
        return [*named][:1]

    def _placed(self, extra_body: Json) -> Json:
        """The user's fields, where this API expects them."""
        return extra_body

    def _sampling(self, query: Query, refused: Collection[str]) -> dict[str, Any]:
        """The settings that are set and not refused, by our names."""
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


def content_of(
    message: Message, text_type: str, media_part: Callable[[Media], dict[str, Any]]
) -> str | list[dict[str, Any]]:
    """A plain text or, for a message with media, typed parts: as OpenAI and Anthropic take it."""
    if not message.media:
        return message.content
    return [
        {"type": text_type, "text": part} if isinstance(part, str) else media_part(part)
        for part in message.parts()
    ]


def count(usage: Json | None, name: str) -> int | None:
    value = usage.get(name) if usage else None
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**53 else None


def word(value: object) -> str | None:
    return None if value is None else str(value)
