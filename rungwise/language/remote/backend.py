"""A model on a server: `openai:`, `anthropic:` or `gemini:`, or one that we serve ourselves."""

import json
import re
import time
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from rungwise.core.errors import ModelUnavailableError, RungwiseError, RunStoppedError, UsageError
from rungwise.core.model import ModelIdentity
from rungwise.core.results import current_results, result_history
from rungwise.core.stage import Evaluation
from rungwise.core.utils.files import children
from rungwise.language.budget import Budget
from rungwise.language.media import MediaKind, sample_media
from rungwise.language.remote.caps import Limits
from rungwise.language.remote.client import Client
from rungwise.language.remote.identity import Report, adapted, limits_in, report_of
from rungwise.language.remote.prices import Account, Prices
from rungwise.language.remote.probes import is_greedy
from rungwise.language.remote.provider import Provider
from rungwise.language.remote.series import Series, without_series
from rungwise.language.remote.workers import ask_all
from rungwise.language.settings import LanguageModelSettings
from rungwise.language.types import (
    Backend,
    Finished,
    Message,
    Query,
    Response,
    Sampling,
    UnsupportedMediaError,
    journal_identity,
)

# Weights can be replaced under a run, so the probes are asked again after one that took this long.
RECHECK_AFTER_S = 120.0
_BASE64 = re.compile(r"(?:iVBORw0KGgo|/9j/|UklGR|SUQz)[A-Za-z0-9+/]{60,}=*")  # PNG, JPEG, WAV, MP3
_OLLAMA_CAPABILITIES = {"image": "vision", "audio": "audio"}
_NEUTRAL_SAMPLING = "neutral sampling"


class ServerBackend(Backend):
    """A model on a server. Without a revision or digest, its `identity` sends a few probes."""

    is_server = True
    _trusts_names = False

    def __init__(self, settings: LanguageModelSettings, evaluation: Evaluation[Any]) -> None:
        self._settings, self._evaluation = settings, evaluation
        self._resources, self._label = evaluation.resources, evaluation.model.label
        self._unavailable: RungwiseError | None = None
        self._checked_at = time.monotonic()
        self._tested_media: set[MediaKind] = set()

    @property
    @abstractmethod
    def _report(self) -> Report: ...

    @abstractmethod
    def _connected(self) -> AbstractContextManager[Client]: ...

    @cached_property
    def identity(self) -> ModelIdentity:
        stated, self._unavailable = self._report.identity, self._report.unavailable
        if not self._series:
            return stated
        if not self._unavailable and not self._evaluation.dry_run:
            try:
                self._confirm(self._series)
            except (ModelUnavailableError, RunStoppedError) as error:
                self._unavailable = error
        if self._unavailable:
            return self._as_last_evaluated()
        return stated.model_copy(update={"revision": self._revision(self._series.name)})

    @property
    def is_available(self) -> bool:
        return bool(self.identity) and not self._unavailable

    @property
    def earlier_journal(self) -> dict[str, Any]:
        """The journal identity that release 0.1 used: no series, and the whole URL."""
        return journal_identity(self._earlier_origin, without_series(self.identity.revision))

    def confirms(self, earlier: Sequence[tuple[Query, Response]]) -> bool | None:
        series, revision = self._series, self.identity.revision
        if not series or revision == without_series(revision):
            return True
        if (
            self._keeps_labels_apart
            and not series.includes_earlier
            and self._earlier_journal_has_another_label()
        ):
            return False
        if self._evaluation.dry_run:
            return True
        if not self.is_available:
            return series.includes_earlier and revision == self._revision(series.name)
        informative = [
            (query, response)
            for query, response in earlier
            if response.status in ("ok", "cut_off") and (self._trusts_names or is_greedy(query))
        ]
        return series.includes(informative) if informative else None

    def generate(self, queries: Sequence[Query], finished: Finished) -> None:
        if not self.is_available and self._unavailable:
            raise self._unavailable
        kinds = {media.kind for query in queries for media in query.media}
        for kind in sorted(kinds - self._tested_media):
            self._test_media(kind)
        # Keys are hashes, so the first responses are a fair sample, for probes and for stopping.
        queries = sorted(queries, key=lambda query: query.key)
        if not (series := self._series):
            with self._connected() as client:
                ask_all(client, queries, finished)
            return

        def offered(query: Query, response: Response) -> Query | None:
            series.offer(query, response)
            return finished(query, response)

        series.prepare_for(queries)
        try:
            with self._connected() as client:
                client.has_lost_the_server = False
                ask_all(client, queries, offered)
        finally:
            series.save()
        if client.has_lost_the_server or time.monotonic() - self._checked_at > RECHECK_AFTER_S:
            self._require_the_same_weights(series)

    def require_media(self, kind: MediaKind) -> None:
        if self._settings.api == "completion":
            raise UnsupportedMediaError(self._label, kind, "model.api=completion sends only text")

    def _test_media(self, kind: MediaKind) -> None:
        """Asks one short question with and without a sample, since some servers drop media
        silently, and the others each word their refusal differently."""
        question = f"Describe this {kind} in three words."
        sampling = Sampling(max_tokens=16 + max(self._settings.reasoning_budget_tokens or 0, 0))
        text_only, with_sample = self._ask_probes(
            [
                Query(str(len(media)), [Message("user", question, media)], sampling, seed=0)
                for media in ([], [sample_media(kind)])
            ]
        )
        if with_sample.status == "error" and text_only.status != "error":
            raise UnsupportedMediaError(self._label, kind, f"its server answers {with_sample.text}")
        if with_sample.input_tokens and with_sample == text_only:
            cause = "its server gives the same reply and token count with one as without"
            raise UnsupportedMediaError(self._label, kind, cause)
        self._tested_media.add(kind)

    @property
    def _earlier_origin(self) -> str:
        return self.origin

    @property
    def _keeps_labels_apart(self) -> bool:
        """Whether each label gets its own cache, as on a self-hosted server.

        There, checkpoints are served under one name in turn, and a few probes cannot tell a
        fine-tune from its base. Only a new label shows the change.
        """
        return True

    @cached_property
    def _series(self) -> Series | None:
        if self._report.is_proof:
            return None
        owner = [self.origin, self._report.identity.revision, self._settings.request_settings()]
        owner += [self._label] * self._keeps_labels_apart
        return Series(
            self._resources.store,
            owner,
            self._ask_probes,
            trusts_names=self._trusts_names,
            least_cap=max(self._settings.reasoning_budget_tokens or 0, 0),
        )

    def _revision(self, series_name: str) -> str:
        return "+".join(filter(None, [self._report.identity.revision, series_name]))

    def _earlier_journal_has_another_label(self) -> bool:
        """Whether only other labels have results from the journal that release 0.1 kept."""
        store, earlier = self._resources.store, without_series(self.identity.revision)
        labels = {
            result.model.label
            for current in current_results(store)
            if current.model.spec == self._evaluation.model.spec
            for result in result_history(store, current.request)
            if result.model_identity.revision == earlier
        }
        return bool(labels) and self._label not in labels

    def _confirm(self, series: Series) -> None:
        def has_responses(name: str) -> bool:
            journal = self._evaluation.journal(journal_identity(self.origin, self._revision(name)))
            return bool(children(journal.folder))

        if (verdict := series.verdict()) != "same":
            series.end()
            cause = "Its replies vary too much to tell whether the weights are the same"
            if verdict == "changed":
                cause = (
                    "The server's replies differ from the stored ones, so its weights have changed"
                )
            self._resources.progress.note(
                f"{self._label}: {cause}. Stored responses are not reused. A declared "
                "model.revision replaces this check."
            )
        series.end_if_unprobed(has_responses)
        self._checked_at = time.monotonic()

    def _require_the_same_weights(self, series: Series) -> None:
        try:
            verdict = series.verdict()
        except (ModelUnavailableError, RunStoppedError):
            return  # the next run asks the probes before it reuses anything
        self._checked_at = time.monotonic()
        if verdict == "changed":
            series.end()
            self._unavailable = ModelUnavailableError(
                f"The weights of {self.origin} changed during the run, so its responses are of two "
                "models and are not used. Run again."
            )
            raise self._unavailable

    def _as_last_evaluated(self) -> ModelIdentity:
        """The identity in this label's last result, so that its responses can be regraded."""
        stated, model = self._report.identity, self._evaluation.model
        results = [
            result
            for result in current_results(self._resources.store)
            if (result.model.label, result.model.spec) == (model.label, model.spec)
            and result.model_identity.facts.get("endpoint") == stated.facts.get("endpoint")
        ]
        if not results:
            return stated.model_copy(update={"revision": "unknown"})
        last = max(results, key=lambda result: result.finished_at).model_identity
        caveat = (
            f"The server could not be asked, so these are the weights that {model.label} last had."
        )
        return stated.model_copy(update={"revision": last.revision, "caveat": caveat})

    def _ask_probes(self, queries: Sequence[Query]) -> list[Response]:
        responses: dict[str, Response] = {}
        if queries:
            with self._connected() as client:
                probes = [replace(query, is_probe=True) for query in queries]
                ask_all(
                    client, probes, lambda query, response: responses.update({query.key: response})
                )
        return [responses[query.key] for query in queries]


class RemoteBackend(ServerBackend):
    """A server that is already running."""

    may_be_billed = True

    def __init__(self, provider: Provider, evaluation: Evaluation[Any], budget: Budget) -> None:
        if provider.settings.api not in (None, "chat") and provider.vendor != "openai":
            raise UsageError(f"model.api: only openai: models take `{provider.settings.api}`.")
        super().__init__(provider.settings, evaluation)
        self._provider, self._budget, self._prices = provider, budget, Prices(provider)
        self._trusts_names = provider.is_vendor_api
        self.billed_image_tokens = self._prices.image_tokens

    @property
    def origin(self) -> str:
        return f"{self._provider.name} at {self._provider.address()} ({self._provider.vendor})"

    @property
    def window_may_change(self) -> bool:
        return not self._provider.is_vendor_api

    @property
    def has_the_models_window(self) -> bool:
        facts = self._report.identity.facts
        window, stated = facts.get("context_tokens"), self._settings.context_tokens
        full = stated or facts.get("trained_context_tokens")
        return not self._adapted.is_self_hosted or bool(full and (window or stated or 0) >= full)

    def require_media(self, kind: MediaKind) -> None:
        super().require_media(kind)
        if kind == "audio" and not self._adapted.takes_audio:
            raise UnsupportedMediaError(self._label, kind, "its API has no audio input")
        listed = self._report.identity.facts.get("capabilities")
        if listed and _OLLAMA_CAPABILITIES[kind] not in str(listed):
            cause = f"Ollama lists its capabilities as {listed}"
            raise UnsupportedMediaError(self._label, kind, cause)

    def key_parts(self, sampling: Sampling) -> list[str]:
        return sampling_parts(sampling) if self._adapted.software else []

    def show(self, query: Query) -> str:
        return shown(self._adapted, limits_in(self._report.identity.facts, self._settings), query)

    def cost_usd(self, response: Response) -> float | None:
        return self._prices.cost_usd(response)

    @property
    def _earlier_origin(self) -> str:
        return self.origin.replace(self._provider.address(), self._provider.unsafe_address)

    @property
    def _keeps_labels_apart(self) -> bool:
        return self._adapted.is_self_hosted or self._provider.is_on_this_machine

    @cached_property
    def _report(self) -> Report:
        return report_of(self._provider, self._resources.store)

    @cached_property
    def _adapted(self) -> Provider:
        return adapted(self._provider, self._report.identity.facts)

    @cached_property
    def _client(self) -> Client:
        self._require_a_price()
        limits = limits_in(self._report.identity.facts, self._settings)
        return Client(
            self._adapted, limits, Account(self._prices, self._budget, self._resources.store)
        )

    @contextmanager
    def _connected(self) -> Iterator[Client]:
        yield self._client

    def _require_a_price(self) -> None:
        one_token = Response(input_tokens=1, output_tokens=1)
        if not self._budget.is_limited or self.cost_usd(one_token) is not None:
            return
        name = self._provider.name
        advice = "Set the model's input_usd_per_mtok and output_usd_per_mtok (0 if it is free)."
        if not self._provider.is_on_this_machine:
            raise ModelUnavailableError(
                f"The price of {name} is unknown, so no budget can be kept. {advice}"
            )
        self._resources.progress.note(
            f"The budget does not count {name}, which has no known price. {advice}"
        )


def sampling_parts(sampling: Sampling) -> list[str]:
    """Extra cache-key parts: release 0.1 let a self-hosted server add its own top-k and min-p."""
    return [_NEUTRAL_SAMPLING] if sampling.temperature else []


def shown(provider: Provider, limits: Limits, query: Query) -> str:
    cap, refused = limits.first_cap(query).tokens, provider.unsupported_settings
    address = provider.address(provider.path(stream=provider.streams(cap, refused)))
    body = provider.body(query, cap, refused, to_show=True)
    text = json.dumps(body, indent=2, ensure_ascii=False)
    if query.media:
        text = _BASE64.sub(lambda data: f"[{len(data[0]) * 3 // 4:,} bytes]", text)
    return f"POST {address}\n{text}"
