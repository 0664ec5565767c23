"""`hf:` models: loaded with transformers when the first response is missing."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rungwise.core.errors import ModelUnavailableError, UsageError
from rungwise.core.model import ModelIdentity
from rungwise.core.resources import Resources
from rungwise.core.trials import storable
from rungwise.language.exchange import Backend, Finished, Query, Response
from rungwise.language.local.weights import Weights
from rungwise.language.settings import LanguageModelSettings
from rungwise.language.slot import Slot


@dataclass
class _Loaded:
    model: Any
    tokenizer: Any


class LocalBackend(Backend):
    def __init__(
        self, weights: Weights, settings: LanguageModelSettings, resources: Resources, slot: Slot
    ) -> None:
        self._weights, self._settings = weights, settings
        self._compute, self._progress, self._slot = resources.compute, resources.progress, slot
        for_servers = [
            *(n for n in ("url", "reasoning_budget_tokens") if getattr(settings, n) is not None),
            *(f"extra_body.{key}" for key in settings.extra_body if key != "chat_template_kwargs"),
        ]
        if for_servers:
            raise UsageError(
                f"model.{for_servers[0]} is for servers, and hf:{weights.name} runs in this "
                "process. Leave it out, or use openai:NAME."
            )

    @property
    def identity(self) -> ModelIdentity:
        return self._weights.identity

    @property
    def origin(self) -> str:
        return self._weights.origin

    def show(self, query: Query) -> str:
        return f"{self._render(self._tokenizer(), query)}\n\n[{query.sampling}]"

    def generate(self, queries: Sequence[Query], finished: Finished) -> None:
        name = (self.origin, self.identity.revision, self._compute)
        with self._slot.holding(name, self._loading) as loaded:
            import torch

            from rungwise.language.local.decoding import decode
            from rungwise.language.local.drafts import Draft, Writer

            window = getattr(loaded.model.config.get_text_config(), "max_position_embeddings", None)
            drafts = []
            for query in queries:
                prompt = self._encode(loaded.tokenizer, query)
                room = window - len(prompt) if window else query.sampling.max_tokens
                if room > 0:
                    drafts.append(Draft(query, prompt, min(room, query.sampling.max_tokens)))
                else:
                    cause = f"The prompt has {len(prompt):,} tokens; the model takes {window:,}."
                    finished(query, Response(status="too_long", text=cause))
            writer = Writer(loaded.model, loaded.tokenizer, finished)
            try:
                decode(loaded.model, writer, drafts, self._settings.batch_size)
            except FloatingPointError:
                raise ModelUnavailableError(
                    f"{self._weights.name} gives NaN. Its training may have diverged; or try "
                    "compute.precision float32."
                ) from None
            except torch.OutOfMemoryError:
                raise ModelUnavailableError(
                    f"{self._weights.name} ran out of memory. Lower the model's batch_size, which "
                    f"is {self._settings.batch_size}; finished responses are kept."
                ) from None

    def _chats(self, tokenizer: Any) -> bool:
        if self._settings.api == "chat" and not tokenizer.chat_template:
            raise ModelUnavailableError(
                f"{self._weights.name} has no chat template. Set the model's api to `completion`."
            )
        return self._settings.api != "completion" and bool(tokenizer.chat_template)

    def _render(self, tokenizer: Any, query: Query) -> str:
        if not self._chats(tokenizer):
            return query.plain_text
        options = dict(self._settings.extra_body.get("chat_template_kwargs", {}))
        if self._settings.reasoning_effort:
            options["reasoning_effort"] = self._settings.reasoning_effort
        messages = [message._asdict() for message in query.messages]
        with self._explaining("apply the chat template of"):
            text: str = tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, **options
            )
        return text

    def _encode(self, tokenizer: Any, query: Query) -> list[int]:
        # A chat template writes its own start token.
        text = storable(self._render(tokenizer, query))
        return list(tokenizer.encode(text, add_special_tokens=not self._chats(tokenizer)))

    def _tokenizer(self) -> Any:
        folder = self._weights.fetch(tokenizer_only=True)
        from transformers import AutoTokenizer, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        with self._explaining("load the tokenizer of"):
            return AutoTokenizer.from_pretrained(
                folder, trust_remote_code=self._settings.trust_remote_code
            )

    @contextmanager
    def _loading(self) -> Iterator[_Loaded]:
        self._progress.note(f"Loading {self._weights.name}")
        folder = self._weights.fetch()
        loaded = _Loaded(None, self._tokenizer())
        import torch
        from transformers import AutoModelForCausalLM

        from rungwise.language.local.batch import Batch
        from rungwise.language.local.cpu import tune

        device, dtype = self._compute.torch_device(), self._compute.torch_dtype()
        with self._explaining("load"):
            loaded.model, report = AutoModelForCausalLM.from_pretrained(
                folder,
                dtype=dtype,
                use_safetensors=None if self._settings.allow_pickle else True,
                trust_remote_code=self._settings.trust_remote_code,
                output_loading_info=True,
            )
            # transformers would fill the gaps with random numbers.
            if missing := sorted(report["missing_keys"]):
                raise ValueError(f"its files lack {len(missing)} weights, such as {missing[0]}.")
            loaded.model.to(device).eval()
        self._weights.confirm_unchanged()
        if device.type == "cpu" and Batch.suits(loaded.model):
            tune(loaded.model)
        try:
            yield loaded
        finally:
            loaded.model = None
            gc.collect()
            torch.cuda.empty_cache()

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # transformers, safetensors and Jinja share no narrower class
            cause = str(error).strip().partition("\n")[0]
            if "trust_remote_code" in str(error):
                cause = "it comes with its own code. If you trust that, set trust_remote_code."
            raise ModelUnavailableError(f"Cannot {action} {self._weights.name}: {cause}") from None
