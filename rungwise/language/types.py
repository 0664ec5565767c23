"""Messages, queries and responses, the same for every provider, and the `Backend` interface."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from rungwise.core.errors import ModelUnavailableError
from rungwise.core.model import ModelIdentity
from rungwise.core.trials import Status
from rungwise.language.media import Media, MediaKind

# Raise this when the same query would get another response: a change to what goes on the wire, or
# to local decoding. Every stored response is then asked for again. A golden test guards it.
GENERATION_VERSION = 1

# Only for estimates. English runs to about four characters a token, and LaTeX to fewer than three.
_CHARS_PER_TOKEN = 3
_TOKENS_AROUND_A_MESSAGE = 8

_MEDIA_MARKER = re.compile(r"(<(?:image|audio) \d+>)")

MESSAGE_GAP = "\n\n"
# A server's output cap unless the user states one. It is what reasoning models are evaluated with.
REASONING_CAP = 32_768

# Every vendor's finish reasons, since proxies and files pass them on. Any other is an error.
_FINISH_REASONS: dict[Status, str] = {
    "ok": "stop stopped end end_turn stop_sequence eos eos_token complete completed done finished "
    "success succeeded tool_calls function_call tool_use",
    # Going on after Gemini's `continuation` would be a further billed request.
    "cut_off": "length max_tokens max_output_tokens model_length model_context_window_exceeded "
    "continuation",
    "refused": "content_filter refusal safety recitation prohibited_content blocklist spii "
    "language model_armor",
    "too_long": "",
}
_STATUSES = {
    word: status for status, words in _FINISH_REASONS.items() for word in (status, *words.split())
}


class Message(NamedTuple):
    """`<image 1>` or `<audio 2>` in `content` marks where that one of its `media` goes.

    Media without a marker go before the text.
    """

    role: Literal["system", "user", "assistant"]
    content: str
    media: Sequence[Media] = ()

    @property
    def media_by_marker(self) -> dict[str, Media]:
        counts, found = Counter[str](), {}
        for media in self.media:
            counts[media.kind] += 1
            found[f"<{media.kind} {counts[media.kind]}>"] = media
        return found

    def parts(self) -> list[str | Media]:
        """Its texts and media in order. Vendors refuse a text of white space, so there is none."""
        if not self.media:
            return [self.content]
        waiting, pieces = self.media_by_marker, _MEDIA_MARKER.split(self.content)
        mentions, text = Counter(pieces), ""
        parts: list[str | Media] = [media for mark, media in waiting.items() if not mentions[mark]]
        for piece in pieces:
            if media := waiting.pop(piece, None):
                # A marker that comes again later stays, so that the model knows what it refers to.
                parts += [text + piece * (mentions[piece] > 1), media]
                text = ""
            else:
                text += piece
        return [part for part in (*parts, text) if isinstance(part, Media) or part.strip()]


class UnsupportedMediaError(ModelUnavailableError):
    """The model cannot be given a prompt's images or audio. Nothing is scored."""

    def __init__(self, model: str, kind: MediaKind, cause: str) -> None:
        self.kind = kind
        advice = "Set model.transcriber=openai/whisper-small to give it a transcript."
        medium = "images" if kind == "image" else "audio"
        message = f"These prompts have {medium}, which {model} cannot take: {cause.rstrip('.')}."
        super().__init__(f"{message} {advice}" if kind == "audio" else message)


class DefaultCap(int):
    """An output cap that the user did not set, sized for a direct answer.

    A model that may reason, as any on a server may, gets a higher cap. Others get exactly this one.
    """


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """The sampling parameters that a benchmark asks for. A model's own settings override them."""

    max_tokens: int = DefaultCap(1024)
    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int | None = None
    stop: Sequence[str] = ()
    seed: int | None = None
    # Whether `top_p` only comes with the default temperature, and so goes if a model has its own.
    top_p_is_default: bool = False

    @classmethod
    def for_samples(
        cls,
        samples: int,
        *,
        max_tokens: int,
        temperature: float | None = None,
        top_p: float | None = None,
        top_k: int | None = None,
        stop: Sequence[str] = (),
    ) -> "Sampling":
        """Greedy for one sample, and temperature 1 with top-p 0.95 for several.

        Once a temperature is stated, the number of samples changes nothing: top-p is 1 by default.
        """
        by_default = samples > 1 and temperature is None
        return cls(
            max_tokens=max_tokens,
            temperature=float(by_default) if temperature is None else temperature,
            top_p=top_p or (0.95 if by_default else 1.0),
            top_k=top_k,
            stop=stop,
            top_p_is_default=by_default and top_p is None,
        )

    def __str__(self) -> str:
        parts = [f"temperature {self.temperature:g}"]
        parts += [f"top-p {self.top_p:g}"] * (self.top_p < 1)
        parts += [f"top-k {self.top_k}"] * (self.top_k is not None)
        return ", ".join([*parts, f"at most {self.max_tokens:,} output tokens"])


@dataclass(frozen=True, slots=True)
class Query:
    """One sample of one prompt, with the model's settings applied."""

    key: str  # the cache key of its response
    messages: Sequence[Message]
    sampling: Sampling
    seed: int  # differs between samples and epochs
    dialogue: str = ""  # the name of the dialogue of which it is a turn
    choices: Sequence[str] = ()  # replies to rank by likelihood, in place of writing one
    continuations: Sequence[str] = ()  # texts whose log-probabilities are wanted, and no reply
    # The benchmark's own cap, if it was raised for a server. It may be lowered again to fit.
    default_cap: int | None = None
    is_only_counted: bool = False  # sent for the server's count of its tokens, not for a reply
    is_probe: bool = False  # sent to test the server, and never scored

    @property
    def plain_text(self) -> str:
        """The messages as one text, for a model that only continues text."""
        return MESSAGE_GAP.join(message.content for message in self.messages)

    @property
    def media(self) -> list[Media]:
        """In the order in which the model gets them."""
        with_media = (message for message in self.messages if message.media)
        return [part for m in with_media for part in m.parts() if isinstance(part, Media)]

    @property
    def estimated_input_tokens(self) -> int:
        return self.estimated_text_tokens + sum(media.estimated_tokens for media in self.media)

    def largest_response(self, output_tokens: int, image_tokens: int | None) -> "Response":
        """Token counts from which to price the most that this query could cost.

        `image_tokens` is the most that the model bills for an image, if that is unusually high.
        """
        audio = sum(media.estimated_tokens for media in self.media if media.kind == "audio")
        images = sum(image_tokens or m.estimated_tokens for m in self.media if m.kind == "image")
        return Response(
            input_tokens=self.estimated_text_tokens + images + audio,
            input_audio_tokens=audio or None,
            output_tokens=output_tokens,
        )

    @property
    def estimated_text_tokens(self) -> int:
        sizes = (len(message.content.encode(errors="replace")) for message in self.messages)
        return sum(size // _CHARS_PER_TOKEN + _TOKENS_AROUND_A_MESSAGE for size in sizes)


@dataclass(frozen=True, kw_only=True)
class Response:
    """The result of a query. A count that the model did not report is None, never 0."""

    status: Status = "ok"
    text: str = ""  # for `too_long` and `error`, the cause
    reasoning: str = ""
    finish_reason: str | None = None  # in the vendor's own word
    input_tokens: int | None = None  # cached ones included
    input_audio_tokens: int | None = None  # among the input tokens, and often dearer
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None  # reasoning included
    reasoning_tokens: int | None = None
    charged_usd: float | None = None  # only where the server says what it charged
    served_by: str | None = None  # the model version that the server named
    system_fingerprint: str | None = None
    refused_settings: Sequence[str] = ()  # asked for, and left out because the model refuses them
    max_tokens: int | None = None  # the cap that was sent, for a response that a server cut off
    hit_window: bool = False  # whether the server's window cut it off, and not the query's cap
    made_at: float | None = None  # Unix time
    # Natural logarithms: one for each choice, or for each token but the first of a measured text.
    logprobs: Sequence[float] = ()


# Receives a response. In a dialogue it returns the next turn, which the backend also answers.
Finished = Callable[[Query, Response], Query | None]


class Backend(ABC):
    """A local model or a server. Creating one neither loads nor starts anything."""

    is_server = False
    may_be_billed = False
    gives_likelihoods = False  # whether it takes `choices`, and can `measure`
    billed_image_tokens: int | None = None  # see `Query.largest_response`

    @property
    @abstractmethod
    def identity(self) -> ModelIdentity: ...

    @property
    @abstractmethod
    def origin(self) -> str:
        """Identifies the model, together with its revision. Never a path or a secret."""

    @abstractmethod
    def show(self, query: Query) -> str:
        """The query exactly as the model would get it."""

    @abstractmethod
    def generate(self, queries: Sequence[Query], finished: Finished) -> None:
        """Calls `finished`, from any thread, as each response is complete."""

    @abstractmethod
    def require_media(self, kind: MediaKind) -> None:
        """Raises `UnsupportedMediaError` if it is known, without a request, not to take `kind`."""

    def key_parts(self, sampling: Sampling) -> list[str]:
        """Extra parts of a cache key, which keep responses that 0.1 got wrong from being reused."""
        return []

    @property
    def is_available(self) -> bool:
        """False for a server that is down, whose stored responses can still be regraded."""
        return True

    @property
    def earlier_journal(self) -> dict[str, Any] | None:
        """The identity of the journal in which 0.1 stored this model's responses, if it differs."""
        return None

    def confirms(self, earlier: Sequence[tuple[Query, Response]]) -> bool | None:
        """Whether responses from `earlier_journal` came from these weights. None if unknown."""
        return True

    @property
    def has_the_models_window(self) -> bool:
        """False if the server may have a shorter context window than the model supports."""
        return True

    @property
    def window_may_change(self) -> bool:
        """Whether restarting the server can change the context window."""
        return False

    @property
    def may_reason(self) -> bool:
        """Whether its default output cap must leave room for reasoning."""
        return self.is_server

    @property
    def lacks_chat_template(self) -> bool:
        """Whether it gets `Query.plain_text` although `api` is not set, as a base model does."""
        return False

    def cost_usd(self, response: Response) -> float | None:
        """None where the price is unknown."""
        return None

    def measure(self, queries: Sequence[Query], finished: Finished) -> None:
        """As `generate`, but a response holds the `logprobs` of the query's own plain text."""
        raise NotImplementedError

    def tokenizer(self) -> Any | None:
        """The model's tokenizer from transformers, if its files are at hand."""
        return None

    def prompt_tokens(self, query: Query) -> int | None:
        """The exact length, with the chat template. None without a tokenizer."""
        return None

    def context_tokens(self) -> int | None:
        """The most tokens that prompt and response can have together, if that is known."""
        return self.reported_context_tokens

    @property
    def reported_context_tokens(self) -> int | None:
        """A server's own figure, which a restart can change while the weights stay the same."""
        reported = self.identity.facts.get("context_tokens")
        return reported if isinstance(reported, int) else None


def journal_identity(origin: str, revision: str | None) -> dict[str, Any]:
    return {"generation": GENERATION_VERSION, "model": origin, "revision": revision}


def status_of(finish_reason: str | None) -> Status:
    """An unknown finish reason is an error. A file of responses may give none."""
    return _STATUSES.get(finish_reason.lower(), "error") if finish_reason else "ok"


def notes_on(responses: Iterable[Response]) -> Iterator[str]:
    """Notes for the result: settings that were dropped, and mixed model versions."""
    kinds = {(response.served_by, tuple(response.refused_settings)) for response in responses}
    if refused := sorted({name for _, names in kinds for name in names}):
        yield f"The model refuses these settings, so they were left out: {', '.join(refused)}."
    versions = sorted({version for version, _ in kinds if version})
    if len(versions) > 1:
        yield f"The responses come from more than one model: {', '.join(versions[:5])}."


def usage_of(response: Response, backend: Backend | None) -> dict[str, float]:
    """A trial's `usage`. A cost that the server reports is used before any list price."""
    cost_usd = backend.cost_usd(response) if backend else None
    usage = {
        "input_tokens": response.input_tokens,
        "output_tokens": response.output_tokens,
        "reasoning_tokens": response.reasoning_tokens,
        "cost_usd": cost_usd if response.charged_usd is None else response.charged_usd,
    }
    return {name: value for name, value in usage.items() if value is not None}


def cut_at_stop(text: str, stop: Sequence[str]) -> str:
    return text[: min((text.index(s) for s in stop if s in text), default=len(text))]


def split_reasoning(text: str) -> tuple[str, str]:
    """The reasoning that a model left in its text as `<think>`, and the rest.

    Some chat templates open the block themselves. One that is never closed leaves no answer.
    """
    closed, _, rest = text.rpartition("</think>")
    answer, _, unclosed = rest.partition("<think>")
    return (closed.replace("<think>", "") + unclosed).strip(), answer
