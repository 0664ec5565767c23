"""`hf:` models: loaded with transformers when the first response is missing."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rungwise.core.errors import ModelUnavailableError, UsageError
from rungwise.core.model import ModelIdentity
from rungwise.core.resources import Resources
from rungwise.language.exchange import Backend, Finished, Query
from rungwise.language.local.text import Encoder, explaining
from rungwise.language.local.weights import Weights
from rungwise.language.settings import LanguageModelSettings
from rungwise.language.slot import Slot

if TYPE_CHECKING:
    from rungwise.language.local.session import Session


@dataclass
class _Loaded:
    model: Any = None


class LocalBackend(Backend):
    gives_likelihoods = True

    def __init__(
        self, weights: Weights, settings: LanguageModelSettings, resources: Resources, slot: Slot
    ) -> None:
        self._weights, self._settings = weights, settings
        self._encoder = Encoder(weights, settings)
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
        how = f"the likeliest of: {'; '.join(query.choices)}" if query.choices else query.sampling
        return f"{self._encoder.render(query)}\n\n[{how}]"

    def tokenizer(self) -> Any:
        return self._encoder.tokenizer

    def prompt_tokens(self, query: Query) -> int:
        return len(self._encoder.prompt(query))

    def context_tokens(self) -> int | None:
        return self._encoder.context_tokens

    def generate(self, queries: Sequence[Query], finished: Finished) -> None:
        with self._session(finished) as session:
            session.answer(queries)

    def measure(self, queries: Sequence[Query], finished: Finished) -> None:
        with self._session(finished) as session:
            session.measure(queries)

    @contextmanager
    def _session(self, finished: Finished) -> Iterator["Session"]:
        name = (self.origin, self.identity.revision, self._compute)
        with self._slot.holding(name, self._loading) as loaded:
            import torch

            from rungwise.language.local.session import Session

            try:
                yield Session(loaded.model, self._encoder, self._settings.batch_size, finished)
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

    @contextmanager
    def _loading(self) -> Iterator[_Loaded]:
        self._progress.note(f"Loading {self._weights.name}")
        folder = self._weights.fetch()
        self.tokenizer()  # it fails sooner than the weights, and silences transformers
        loaded = _Loaded()
        import torch
        from transformers import AutoModelForCausalLM

        from rungwise.language.local.batch import Batch
        from rungwise.language.local.cpu import tune

        device, dtype = self._compute.torch_device(), self._compute.torch_dtype()
        with explaining(f"load {self._weights.name}"):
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
