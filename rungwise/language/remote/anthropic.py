"""Anthropic's Messages API."""

from collections.abc import Collection
from functools import partial
from types import MappingProxyType
from typing import Any

from rungwise.language.media import Media
from rungwise.language.remote.endpoint import Json
from rungwise.language.remote.provider import Provider, Received, content_of, count, word
from rungwise.language.types import Query

# This version refuses temperature, top_p and top_k.
API_VERSION = "2026-10-21"
# The API refuses a larger image, although it scales down those that it accepts.
_MAX_IMAGE_BYTES = 5 * 2**20 * 3 // 4  # 5 MiB in Base64
_MAX_SIDE, _MANY_IMAGES, _MAX_SIDE_OF_MANY = 8000, 20, 2000


class Anthropic(Provider):
    vendor = "anthropic"
    default_url = "https://api.anthropic.com"
    url_env = "ANTHROPIC_BASE_URL"
    key_envs = ("ANTHROPIC_API_KEY",)
    takes_audio = False
    wire_names = MappingProxyType(
        {
            "stop": "stop_sequences",
            "reasoning_effort": "effort|adaptive",
            "reasoning_budget_tokens": "budget_tokens|thinking",
        }
    )

    @property
    def headers(self) -> dict[str, str]:
        return super().headers | {"anthropic-version": API_VERSION}

    def path(self, *, stream: bool) -> str:
        return "/v1/messages"

    @property
    def model_path(self) -> str:
        return f"/v1/models/{self.name}"

    def _body(self, query: Query, cap: int, refused: Collection[str]) -> dict[str, Any]:
        wanted = self._sampling(query, refused)
        max_side = _MAX_SIDE_OF_MANY if len(query.media) > _MANY_IMAGES else _MAX_SIDE
        body: dict[str, Any] = {
            "model": self.name,
            "max_tokens": cap,
            "messages": [
                {"role": m.role, "content": content_of(m, "text", partial(_image_block, max_side))}
                for m in query.messages
                if m.role != "system"
            ],
        }
        if self.streams(cap, refused):
            body["stream"] = True
        if query.messages[0].role == "system":
            body["system"] = query.messages[0].content
        # The API refuses a stop string of white space alone. Responses are cut at it afterwards.
        if stop := [text for text in wanted.get("stop", ()) if text.strip()]:
            body["stop_sequences"] = stop
        if effort := wanted.get("reasoning_effort"):
            body |= {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
        if (budget := wanted.get("reasoning_budget_tokens")) is not None:
            special = {0: {"type": "disabled"}, -1: {"type": "adaptive"}}
            body["thinking"] = special.get(budget, {"type": "enabled", "budget_tokens": budget})
        return body

    def read(self, event: Json, received: Received) -> None:
        message = event.get("message") or event
        delta = event.get("delta") or {}
        for part in (*message.get("content", ()), event.get("content_block") or {}, delta):
            if text := part.get("text"):
                received.text.append(str(text))
            if thought := part.get("thinking"):
                received.reasoning.append(str(thought))
        # The last event's counts are totals, and it may leave out those that the first gave.
        received.usage |= {k: n for k, n in (message.get("usage") or {}).items() if n is not None}
        received.served_by = received.served_by or word(message.get("model"))
        if reason := message.get("stop_reason") or delta.get("stop_reason"):
            received.finish_reason = str(reason)

    def _counts(self, usage: Json) -> dict[str, Any]:
        uncached = count(usage, "input_tokens")
        read = count(usage, "cache_read_input_tokens")
        written = count(usage, "cache_creation_input_tokens")
        return {
            "input_tokens": None if uncached is None else uncached + (read or 0) + (written or 0),
            "cache_read_tokens": read,
            "cache_write_tokens": written,
            "output_tokens": count(usage, "output_tokens"),
            "reasoning_tokens": count(usage.get("output_tokens_details"), "thinking_tokens"),
        }


def _image_block(max_side: int, image: Media) -> dict[str, Any]:
    mime_type, data = image.scaled_to_fit(max_side, _MAX_IMAGE_BYTES).encoded()
    return {"type": "image", "source": {"type": "base64", "media_type": mime_type, "data": data}}
