"""Ollama's native API, which is used whenever the server turns out to be Ollama.

Its OpenAI-compatible API drops the oldest messages of a prompt that does not fit, shifts the
context in the middle of a reply, and says nothing of either. Only this one can turn both off.
"""

from base64 import b64encode
from collections.abc import Collection
from dataclasses import replace
from types import MappingProxyType
from typing import Any
from urllib.parse import urlsplit

from rungwise.core.settings import merged
from rungwise.language.remote.endpoint import Endpoint, Json
from rungwise.language.remote.openai import OpenAI
from rungwise.language.remote.provider import Received, count, word
from rungwise.language.types import Message, Query, Response

# Its defaults and a model's Modelfile fill in whatever is left out, such as a top_k of 40.
_NEUTRAL = {
    "top_k": 0,
    "min_p": 0.0,
    "typical_p": 1.0,
    "repeat_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
}
_OPTIONS = {*_NEUTRAL, "num_ctx", "temperature", "top_p", "seed", "stop"}
# Ollama ends a stream without a last event once a token has come more than 30 times in a row.
_REPEATS_AT_ABORT = 30


class Ollama(OpenAI):
    wire_names = MappingProxyType({**OpenAI.wire_names, "reasoning_effort": "think|thinking"})

    def endpoint(self) -> Endpoint:
        parts = urlsplit(self.url)
        root = parts._replace(path=parts.path.rstrip("/").removesuffix("/v1"))
        return Endpoint(root.geturl(), self.headers)

    def address(self, path: str = "") -> str:
        return super().address(path).replace("/v1/api/", "/api/")

    def path(self, *, stream: bool) -> str:
        return "/api/generate" if self.settings.api == "completion" else "/api/chat"

    @property
    def model_path(self) -> str:
        return "/api/tags"

    def description(self, reply: Json) -> Json:
        named = (m for m in reply["models"] if m["name"] in (self.name, f"{self.name}:latest"))
        return next(named, {})

    def _body(self, query: Query, cap: int, refused: Collection[str]) -> dict[str, Any]:
        options = self._sampling(query, refused)
        body: dict[str, Any] = {"model": self.name, "truncate": False, "shift": False}
        if self.settings.api == "completion":
            body |= {"prompt": query.plain_text, "raw": True}
        else:
            body["messages"] = [_message(message) for message in query.messages]
        if effort := options.pop("reasoning_effort", None):
            body["think"] = False if effort == "none" else effort
        return body | {"stream": True, "options": _NEUTRAL | options | {"num_predict": cap}}

    def _default_fields(self, cap: int, refused: Collection[str]) -> dict[str, Any]:
        return {}

    def _placed(self, extra_body: Json) -> Json:
        options = {name: value for name, value in extra_body.items() if name in _OPTIONS}
        others = {name: value for name, value in extra_body.items() if name not in _OPTIONS}
        return merged({"options": options}, others)

    def read(self, event: Json, received: Received) -> None:
        part = event.get("message") or event
        if text := part.get("content") or part.get("response"):
            received.text.append(str(text))
        if thought := part.get("thinking"):
            received.reasoning.append(str(thought))
        received.served_by = word(event.get("model"))
        if event.get("done"):
            received.finish_reason, received.usage = word(event.get("done_reason")), dict(event)

    def response(self, received: Received) -> Response:
        response = super().response(received)
        last = (received.text or received.reasoning)[-_REPEATS_AT_ABORT:]
        looped = len(last) == _REPEATS_AT_ABORT and len({token.strip() for token in last}) == 1
        if looped and not received.finish_reason and not received.error:
            return replace(response, status="cut_off", finish_reason="repetition")
        return response

    def _counts(self, usage: Json) -> dict[str, Any]:
        return {
            "input_tokens": count(usage, "prompt_eval_count"),
            "output_tokens": count(usage, "eval_count"),
        }


def _message(message: Message) -> dict[str, Any]:
    """`[img]` marks each image's place. Audio goes among them, and is recognised only as WAV."""
    parts = message.parts()
    text = "".join(part if isinstance(part, str) else "[img]" for part in parts)
    media = [b64encode(part.read()).decode() for part in parts if not isinstance(part, str)]
    return {"role": message.role, "content": text} | ({"images": media} if media else {})
