"""A language model's own settings, which override what a benchmark asks for."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from os import environ
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from rungwise.core.errors import ModelUnavailableError
from rungwise.core.settings import Settings
from rungwise.core.utils.secrets import is_variable, restored, withheld
from rungwise.language.types import Sampling

SECRET_NAME = re.compile(r"key|token|secret|password|auth|sig|code", re.IGNORECASE)
# Narrower, since flags and request fields such as `--max-tokens` are no secrets.
_SECRET_SETTING = re.compile(
    r"(^|[-_])((api|access|secret)[-_]?key|(-|(hf|hub|api|access|auth|session)[-_])token"
    r"|password|secret|authorization)$",
    re.I,
)
_FLAG_OR_VARIABLE = re.compile(r"(?<![\w-])(?:-[\w-]+|[\w-]+(?==))")

# Settings that cannot change a response. The URL counts too, through `Backend.origin`.
_NOT_HASHED = {
    "url",
    "api_key_env",
    "revision",
    "concurrency",
    "retries",
    "timeout_s",
    "batch_size",
    "input_usd_per_mtok",
    "output_usd_per_mtok",
    "serve_timeout_s",
    "allow_pickle",
    "trust_remote_code",
    "billion_parameters",
    "stop_early",
}
_SAMPLING = ("max_tokens", "temperature", "top_p", "top_k", "stop", "seed")
# What a response's key covers beside its messages and sampling.
_ON_THE_WIRE = (
    "api",
    "max_tokens_name",
    "reasoning_effort",
    "reasoning_budget_tokens",
    "extra_body",
    "serve",
)


class LanguageModelSettings(Settings):
    url: str | None = None
    """The server's address, such as `http://localhost:8000/v1`. By default `OPENAI_BASE_URL`."""
    api_key_env: str | None = None
    """The environment variable that holds the key. By default the vendor's usual one, which is
    sent only to that vendor's own address."""
    revision: str | None = None
    """A Hub branch, tag or commit. For a server, any word that you change when the weights
    change; without one, a few probes check the weights before responses are reused."""
    billion_parameters: PositiveFloat | None = None
    """The model's size, for claims about size. By default what its name says, as in Qwen3-8B."""
    api: Literal["chat", "completion", "responses"] | None = None
    """`completion` sends plain text, and `responses` is OpenAI's Responses API. By default chat,
    unless a local model has no template or the server says that the model needs `responses`."""
    context_tokens: PositiveInt | None = None
    """The model's full context window, where its server does not say. Prompts beyond it count as
    the model's failures, and not as the server's."""

    system_prompt: str | None = None
    """Replaces the benchmark's system prompt. Empty sends none."""
    prompt_template: str | None = None
    """Wraps each user turn, which stands for `{prompt}`. Other braces are left alone."""
    max_tokens: PositiveInt | None = None
    """The most tokens in one response, reasoning included. By default 32,768 on a server, fitted to
    its window, and for a local model that reasons. Other local models get the benchmark's."""
    stop_early: bool = True
    """Stop a run in which most responses are being cut off. It is unranked in either case."""
    max_tokens_name: Literal["max_tokens", "max_completion_tokens"] | None = None
    """What an OpenAI-compatible server calls that cap. By default the name that it accepts."""
    temperature: NonNegativeFloat | None = None
    """0 is greedy."""
    top_p: float | None = Field(None, gt=0, le=1)
    """Sample from the likeliest tokens that together have this probability."""
    top_k: PositiveInt | None = None
    """Sample from this many of the likeliest tokens."""
    seed: int | None = None
    """Each sample's seed is derived from it. Servers get a seed only if this is set."""
    stop: tuple[str, ...] | None = None
    """Strings that end a response."""
    reasoning_effort: str | None = None
    """Such as `low` or `high`; the levels vary by model."""
    reasoning_budget_tokens: int | None = Field(None, ge=-1)
    """Tokens for thinking, for `anthropic:` and `gemini:`. 0 is off; -1 lets the model choose."""
    extra_body: dict[str, Any] = Field(default_factory=dict)
    """Merged into each request. A local model takes `chat_template_kwargs` and
    `mm_processor_kwargs` from it. Write a secret as `${NAME}`, for an environment variable."""
    transcriber: str | None = Field(None, min_length=1, exclude_if=lambda name: name is None)
    """A Whisper model on the Hub or in a folder, such as `openai/whisper-small`. It runs here, and
    the model gets its transcript in place of any audio."""

    concurrency: int | None = Field(None, ge=1, le=1024)
    """Requests in flight at once. By default it adapts to the server, up to 512."""
    retries: NonNegativeInt = 4
    """Further tries after a server fault. What still fails is retried by the next run."""
    timeout_s: PositiveFloat | None = None
    """How long one request may take, not counting the server's queue. By default ten minutes, and
    a second for every ten tokens of the cap."""
    input_usd_per_mtok: NonNegativeFloat | None = None
    """The price of a million input tokens. By default the vendor's list price, if it is known."""
    output_usd_per_mtok: NonNegativeFloat | None = None
    """The price of a million output tokens."""

    batch_size: PositiveInt = 32
    """Responses that a local model writes at once."""
    allow_pickle: bool = False
    """Load weights that are not safetensors. Such files can run code."""
    trust_remote_code: bool = False
    """Run the Python code that comes with a model."""
    serve: str | None = None
    """A command that serves the model in OpenAI's format, with `{path}` and `{port}` in it."""
    serve_timeout_s: PositiveFloat = 600
    """How long that server may take to become healthy."""

    encoding: str | None = None
    """For `responses:FILE`: the encoding of a file that is not Unicode, such as cp1250."""

    @model_validator(mode="before")
    @classmethod
    def _without_secrets(cls, settings: Any) -> Any:
        return withheld(settings)

    @field_validator("*", mode="before")
    @classmethod
    def _lists_as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        """A stop string may hold commas, so one text is one string."""
        if info.field_name == "serve" and isinstance(value, list):
            return shlex.join(map(str, value))
        return [value] if info.field_name == "stop" and isinstance(value, str) else value

    @field_validator("stop")
    @classmethod
    def _without_empty_strings(cls, stop: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return stop and tuple(filter(None, stop))

    @field_validator("url")
    @classmethod
    def _holds_no_secret(cls, url: str | None) -> str | None:
        if url is None or "${" in url:
            return url
        if fault := url_error(url):
            raise ValueError(fault)
        parts = urlsplit(url)
        names = (pair.partition("=")[0] for pair in parts.query.split("&"))
        if "@" in parts.netloc or any(map(SECRET_NAME.search, names)):
            raise ValueError(
                "settings are stored with results, so a URL may not hold a password or key. "
                "Use api_key_env, or put the whole URL in OPENAI_BASE_URL."
            )
        return url

    @field_validator("api_key_env")
    @classmethod
    def _names_a_variable(cls, name: str | None) -> str | None:
        # Many keys, such as those that start with `hf_` or `AIza`, would pass for a name.
        if name is not None and not (name.isidentifier() and (name.isupper() or name in environ)):
            raise ValueError(
                "give the name of an environment variable, such as MY_KEY, and not the key itself."
            )
        return name

    @field_validator("prompt_template")
    @classmethod
    def _has_a_place_for_the_prompt(cls, template: str | None) -> str | None:
        if template is not None and "{prompt}" not in template:
            raise ValueError("it must contain {prompt}.")
        return template

    @field_validator("serve")
    @classmethod
    def _has_a_place_for_the_port(cls, command: str | None) -> str | None:
        with suppress(ModelUnavailableError):  # a stored command was checked when it was given
            if command is not None and "{port}" not in "".join(shlex.split(restored(command))):
                raise ValueError("it must contain {port}, as in `vllm serve {path} --port {port}`.")
        return command

    @field_validator("serve", "extra_body")
    @classmethod
    def _names_no_secret(cls, value: Any) -> Any:
        for name in _FLAG_OR_VARIABLE.findall(value) if isinstance(value, str) else _keys(value):
            if _SECRET_SETTING.search(name):
                raise ValueError(
                    f"settings are stored with results, so {name} may not be among them. Put keys "
                    "in the environment, which a served command inherits, and use api_key_env or, "
                    "in extra_body, ${NAME}."
                )
        return value

    @model_validator(mode="after")
    def _agree(self) -> "LanguageModelSettings":
        if (self.input_usd_per_mtok is None) != (self.output_usd_per_mtok is None):
            raise ValueError("give both input_usd_per_mtok and output_usd_per_mtok, or neither.")
        if self.url and self.serve:
            raise ValueError("give url for a running server or serve to start one, not both.")
        return self

    def hashed(self) -> dict[str, Any]:
        """The settings that can change a response."""
        return self.model_dump(mode="json", exclude=_NOT_HASHED, exclude_defaults=True)

    def request_settings(self) -> dict[str, Any]:
        """The settings that a response's key covers. They may hold secrets, so only hash them."""
        return {
            k: restored(v) if k in ("extra_body", "serve") else v
            for k, v in self.hashed().items()
            if k in _ON_THE_WIRE
        }

    def over(self, sampling: Sampling) -> Sampling:
        if self.temperature is not None and sampling.top_p_is_default:
            sampling = replace(sampling, top_p=1.0, top_p_is_default=False)
        overrides = {k: value for k in _SAMPLING if (value := getattr(self, k)) is not None}
        return replace(sampling, **overrides) if overrides else sampling


def _keys(value: Any) -> Iterator[str]:
    """Those of a JSON value, at every depth, but for those that only name a variable."""
    if isinstance(value, dict):
        yield from (str(key) for key, part in value.items() if not is_variable(part))
        value = list(value.values())
    for part in value if isinstance(value, list) else ():
        yield from _keys(part)


def url_error(url: str) -> str | None:
    """What is wrong with a server's address, without repeating it: it may hold a password."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return None
    except ValueError:
        pass
    return "write an address such as http://localhost:8000/v1."
