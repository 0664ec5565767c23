"""OpenAI's three APIs: chat and plain completions, which most servers speak too, and Responses."""

import re
from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import Any

from rungwise.language.media import Media
from rungwise.language.remote.endpoint import Json
from rungwise.language.remote.provider import Provider, Received, content_of, count, word
from rungwise.language.types import Query, UnsupportedMediaError

_OTHER_CAP_NAME = "the cap's name"
_NEEDS_RESPONSES = re.compile(r"v1/responses|responses api|not a chat model", re.IGNORECASE)
# What is left out, vLLM and SGLang fill in from the model's generation_config.json, and llama.cpp
# from defaults of its own. These values turn each off, as in a model that runs in this process.
_NEUTRAL = {"top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}
_NEUTRAL_FOR_LLAMA_CPP = {"top_k": 0, "min_p": 0.0, "repeat_penalty": 1.0}


class OpenAI(Provider):
    vendor = "openai"
    default_url = "https://api.openai.com/v1"
    url_env = "OPENAI_BASE_URL"
    key_envs = ("OPENAI_API_KEY",)
    wire_names: Mapping[str, str] = MappingProxyType(
        {n: n for n in ("temperature", "top_p", "top_k", "stop", "seed", "reasoning_effort")}
    )

    def path(self, *, stream: bool) -> str:
        return "/completions" if self.settings.api == "completion" else "/chat/completions"

    @property
    def model_path(self) -> str:
        return "/models"

    def description(self, reply: Json) -> Json:
        models = reply["data"]
        named = [m for m in models if m.get("id") in (self.name, f"{self.name}:latest")]
        # A server with one model, such as llama.cpp's, answers to any name.
        found: Json = named[0] if named else models[0] if len(models) == 1 else {}
        return found

    def replacement(self, error: str) -> Provider | None:
        is_ours_to_choose = self.settings.api is None and type(self) is OpenAI
        if is_ours_to_choose and _NEEDS_RESPONSES.search(error):
            return OpenAIResponses(self.name, self.settings, self.software)
        return None

    def _body(self, query: Query, cap: int, refused: Collection[str]) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self.name}
        if self.settings.api == "completion":
            body["prompt"] = query.plain_text
        else:
            body["messages"] = [
                {"role": m.role, "content": content_of(m, "text", _chat_part)}
                for m in query.messages
            ]
        body[self._cap_name(refused)] = cap
        return body | self._default_fields(cap, refused) | self._sampling(query, refused)

    def refusals(self, error: str, query: Query, refused: Collection[str]) -> list[str]:
        names_both = "max_tokens" in error and "max_completion_tokens" in error
        if names_both and "support" in error and _OTHER_CAP_NAME not in refused:
            return [_OTHER_CAP_NAME]
        ours = self._default_fields(query.sampling.max_tokens, refused).keys() - {"stream"}
        named = [name for name in ours - self._sampling(query, ()).keys() if name in error]
        return named or super().refusals(error, query, refused)

    def read(self, event: Json, received: Received) -> None:
        if usage := event.get("usage"):
            received.usage = usage
        if received.served_by is None:
            received.served_by = word(event.get("model") or None)
            received.system_fingerprint = word(event.get("system_fingerprint"))
        for choice in event.get("choices") or ():
            part = choice.get("delta") or choice.get("message") or {"content": choice.get("text")}
            if content := part.get("content"):
                received.text.append(content if isinstance(content, str) else _text_in(content))
            if thought := part.get("reasoning") or part.get("reasoning_content"):
                received.reasoning.append(str(thought))
            if refusal := part.get("refusal"):
                received.text.append(str(refusal))
                received.is_refusal = True
            if reason := choice.get("finish_reason"):
                received.finish_reason = str(reason)
            received.error = received.error or choice.get("error")

    def _counts(self, usage: Json) -> dict[str, Any]:
        cost, of_prompt = usage.get("cost"), usage.get("prompt_tokens_details")
        return {
            "input_tokens": count(usage, "prompt_tokens"),
            "input_audio_tokens": count(of_prompt, "audio_tokens") or None,
            "cache_read_tokens": count(of_prompt, "cached_tokens"),
            "cache_write_tokens": count(of_prompt, "cache_write_tokens"),
            "output_tokens": count(usage, "completion_tokens"),
            "reasoning_tokens": count(usage.get("completion_tokens_details"), "reasoning_tokens"),
            "charged_usd": float(cost) if isinstance(cost, int | float) and cost >= 0 else None,
        }

    def _default_fields(self, cap: int, refused: Collection[str]) -> dict[str, Any]:
        """Fields that nobody asked for, which are dropped in silence if the server rejects them."""
        fields: dict[str, Any] = {}
        if self.streams(cap, refused):
            fields |= {"stream": True, "stream_options": {"include_usage": True}}
        if self.is_self_hosted:
            fields |= _NEUTRAL_FOR_LLAMA_CPP if self.software == "llamacpp" else _NEUTRAL
        return {name: value for name, value in fields.items() if name not in refused}

    def _cap_name(self, refused: Collection[str]) -> str:
        # OpenAI's newer models refuse `max_tokens`, and some servers ignore the newer name.
        newer = self.is_vendor_api or _OTHER_CAP_NAME in refused
        is_chat = self.settings.api != "completion"
        usual = "max_completion_tokens" if newer and is_chat else "max_tokens"
        return self.settings.max_tokens_name or usual


class OpenAIResponses(OpenAI):
    takes_audio = False
    wire_names = MappingProxyType(
        {"temperature": "temperature", "top_p": "top_p", "reasoning_effort": r"reasoning\.effort"}
    )

    def path(self, *, stream: bool) -> str:
        return "/responses"

    def _body(self, query: Query, cap: int, refused: Collection[str]) -> dict[str, Any]:
        # This API may have been chosen only now, after the server refused the other.
        if any(media.kind == "audio" for media in query.media):
            raise UnsupportedMediaError(self.name, "audio", "its API has no audio input")
        messages = [
            {"role": m.role, "content": content_of(m, "input_text", _responses_part)}
            for m in query.messages
        ]
        body = {"model": self.name, "input": messages, "max_output_tokens": cap}
        wanted = self._sampling(query, refused)
        if effort := wanted.pop("reasoning_effort", None):
            wanted["reasoning"] = {"effort": effort}
        return body | self._default_fields(cap, refused) | wanted

    def read(self, event: Json, received: Received) -> None:
        """Read only the last event of a stream, which repeats the whole response."""
        if event.get("type") == "error":
            received.error = dict(event)
        whole = event.get("response") or event
        if whole.get("status") not in ("completed", "incomplete", "failed"):
            return
        received.error, received.usage = whole.get("error"), whole.get("usage") or {}
        received.served_by = word(whole.get("model"))
        received.finish_reason = (whole.get("incomplete_details") or {}).get("reason")
        received.finish_reason = str(received.finish_reason or whole["status"])
        for item in whole["output"]:
            parts = item.get("content") or item.get("summary") or []
            if item["type"] == "reasoning":
                received.reasoning += [part["text"] for part in parts]
            elif item["type"] == "message":
                received.text += [part.get("text") or part.get("refusal", "") for part in parts]
                received.is_refusal |= any(part["type"] == "refusal" for part in parts)

    def _counts(self, usage: Json) -> dict[str, Any]:
        of_input = usage.get("input_tokens_details")
        return super()._counts(usage) | {
            "input_tokens": count(usage, "input_tokens"),
            "cache_read_tokens": count(of_input, "cached_tokens"),
            "cache_write_tokens": count(of_input, "cache_write_tokens"),
            "output_tokens": count(usage, "output_tokens"),
            "reasoning_tokens": count(usage.get("output_tokens_details"), "reasoning_tokens"),
        }

    def _default_fields(self, cap: int, refused: Collection[str]) -> dict[str, Any]:
        # By default this API keeps what it was sent, which chat completions do not.
        fields = super()._default_fields(cap, refused) | {"store": False}
        return {k: v for k, v in fields.items() if k != "stream_options" and k not in refused}


def _chat_part(media: Media) -> dict[str, Any]:
    mime_type, data = media.encoded()
    if media.kind == "image":
        return {"type": "image_url", "image_url": {"url": f"data:{mime_type};base64,{data}"}}
    audio = {"data": data, "format": mime_type.removeprefix("audio/")}
    return {"type": "input_audio", "input_audio": audio}


def _responses_part(image: Media) -> dict[str, Any]:
    mime_type, data = image.encoded()
    return {"type": "input_image", "image_url": f"data:{mime_type};base64,{data}", "detail": "auto"}


def _text_in(parts: list[Json]) -> str:
    return "".join(part["text"] for part in parts if part.get("type") == "text")
