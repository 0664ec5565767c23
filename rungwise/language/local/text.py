"""What a model's files say of text: its tokenizer, its chat template and its context length."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from rungwise.core.errors import ModelUnavailableError
from rungwise.core.trials import storable
from rungwise.language.exchange import MESSAGE_GAP, Query
from rungwise.language.local.weights import Weights
from rungwise.language.settings import LanguageModelSettings


class Encoder:
    """Turns queries into the model's tokens. It never loads the weights."""

    def __init__(self, weights: Weights, settings: LanguageModelSettings) -> None:
        self._weights, self._settings = weights, settings

    @cached_property
    def tokenizer(self) -> Any:
        return self._load("AutoTokenizer", "load the tokenizer of")

    @cached_property
    def context_tokens(self) -> int | None:
        config = self._load("AutoConfig", "load").get_text_config()
        return getattr(config, "max_position_embeddings", None)

    def render(self, query: Query) -> str:
        if not self._chats:
            return query.plain_text
        options = dict(self._settings.extra_body.get("chat_template_kwargs", {}))
        if self._settings.reasoning_effort:
            options["reasoning_effort"] = self._settings.reasoning_effort
        messages = [message._asdict() for message in query.messages]
        with explaining(f"apply the chat template of {self._weights.name}"):
            text: str = self.tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, **options
            )
        return text

    def prompt(self, query: Query) -> list[int]:
        # A chat template writes its own start token.
        return self._encode(self.render(query), with_start=not self._chats)

    def reply(self, text: str) -> list[int]:
        """The tokens with which the model would write `text` after a prompt."""
        return self._encode(text if self._chats else MESSAGE_GAP + text, with_start=False)

    def plain(self, text: str) -> list[int]:
        return self._encode(text, with_start=True)

    def _encode(self, text: str, *, with_start: bool) -> list[int]:
        return list(self.tokenizer.encode(storable(text), add_special_tokens=with_start))

    @property
    def _chats(self) -> bool:
        if self._settings.api == "chat" and not self.tokenizer.chat_template:
            raise ModelUnavailableError(
                f"{self._weights.name} has no chat template. Set the model's api to `completion`."
            )
        return self._settings.api != "completion" and bool(self.tokenizer.chat_template)

    def _load(self, kind: str, action: str) -> Any:
        folder = self._weights.fetch(tokenizer_only=True)
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        with explaining(f"{action} {self._weights.name}"):
            return getattr(transformers, kind).from_pretrained(
                folder, trust_remote_code=self._settings.trust_remote_code
            )


@contextmanager
def explaining(action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # transformers, safetensors and Jinja share no narrower class
        cause = str(error).strip().partition("\n")[0]
        if "trust_remote_code" in str(error):
            cause = "it comes with its own code. If you trust that, set trust_remote_code."
        raise ModelUnavailableError(f"Cannot {action}: {cause}") from None
