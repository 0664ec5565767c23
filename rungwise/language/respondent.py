"""A model with its journal: it is asked only for the responses that are not stored yet."""

from collections.abc import Container, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from time import time
from typing import Any

from rungwise.core.fingerprint import fingerprint, seed_from
from rungwise.core.journal import Journal
from rungwise.core.stage import Evaluation
from rungwise.language.exchange import (
    GENERATION_VERSION,
    Backend,
    Message,
    Query,
    Response,
    cut_at_stop,
    split_reasoning,
)
from rungwise.language.items import Prompt
from rungwise.language.settings import LanguageModelSettings

# What a query's key covers beside its messages and sampling.
_WIRE_SETTINGS = (
    "api",
    "max_tokens_name",
    "reasoning_effort",
    "reasoning_budget_tokens",
    "extra_body",
    "serve",
)


class Respondent:
    """Comes from `LanguageModels.respondent`. For dialogues, call `answer` once for each round.

    A stage that uses one calls `step.journal(respondent.identity)`, so that `gc` keeps its work.
    """

    def __init__(
        self, backend: Backend, settings: LanguageModelSettings, evaluation: Evaluation[Any]
    ) -> None:
        self.backend, self.settings = backend, settings
        self.asked = self.reused = 0
        self._evaluation = evaluation
        self._wire = {k: v for k, v in settings.hashed().items() if k in _WIRE_SETTINGS}

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Names the journal. Every benchmark and label of these weights shares it."""
        return {
            "generation": GENERATION_VERSION,
            "model": self.backend.origin,
            "revision": self.backend.identity.revision,
        }

    def queries(self, prompt: Prompt) -> list[Query]:
        """One query for each sample of `prompt`."""
        messages = self.messages(prompt)
        sampling = self.settings.over(prompt.sampling)
        drawn = vars(sampling) | {
            "temperature": float(sampling.temperature),
            "top_p": float(sampling.top_p),
        }
        request = fingerprint([messages, drawn, self._wire])
        epoch = self._evaluation.request.epoch
        return [
            Query(f"{request}-{sample}", messages, sampling, seed_from(request, sample, epoch))
            for sample in range(prompt.samples)
        ]

    def messages(self, prompt: Prompt) -> list[Message]:
        own_system, template = self.settings.system_prompt, self.settings.prompt_template
        system = prompt.system if own_system is None else own_system
        turns = [*prompt.history, Message("user", prompt.text)]
        if template:
            turns = [
                Message(role, template.replace("{prompt}", text) if role == "user" else text)
                for role, text in turns
            ]
        return [Message("system", system), *turns] if system else turns

    def missing(self, queries: Sequence[Query]) -> list[Query]:
        """The distinct queries that `answer` would put to the model."""
        return _without(queries, self._stored)

    def answer(self, queries: Sequence[Query]) -> list[Response]:
        """A response to each query, in order. Errors are not journalled, so are tried again."""
        stored, errors = self._stored, dict[str, Response]()
        missing = self.missing(queries)
        reused = [stored[query.key] for query in queries if query.key in stored]
        self._warn_of_unknown_weights(reused)
        if missing:
            label = f"{self._evaluation.model.label}: responses"
            task, total = self._evaluation.resources.progress.task, len(reused) + len(missing)
            with self._journal as journal, task(label, total, len(reused)) as step:

                def finished(query: Query, response: Response) -> None:
                    if response.status == "error":
                        errors[query.key] = response
                    else:
                        entry = {k: v for k, v in vars(response).items() if v not in (None, "", ())}
                        entry["made_at"] = round(time())
                        journal.append(query.key, entry)
                        stored[query.key] = entry
                    step(1)

                self.backend.generate(missing, finished)
        self.asked += len(missing)
        self.reused += len(reused)
        return [
            errors.get(query.key) or tidied(Response(**stored[query.key]), query.sampling.stop)
            for query in queries
        ]

    @cached_property
    def _journal(self) -> Journal:
        return self._evaluation.journal(self.identity)

    @cached_property
    def _stored(self) -> dict[str, Any]:
        return self._journal.read()

    def _warn_of_unknown_weights(self, reused: Sequence[dict[str, Any]]) -> None:
        if reused and not self.reused and (caveat := self.backend.identity.caveat):
            oldest = datetime.fromtimestamp(min(entry["made_at"] for entry in reused), UTC)
            self._evaluation.resources.progress.note(
                f"{self._evaluation.model.label}: reusing {len(reused):,} responses, the oldest "
                f"from {oldest:%Y-%m-%d}. {caveat} Use --fresh to ask again."
            )


def tidied(response: Response, stop: Sequence[str]) -> Response:
    """With reasoning set apart, and ended at a stop string that the server may have ignored."""
    if response.status not in ("ok", "cut_off"):
        return response
    reasoning, whole = split_reasoning(response.text)
    text = cut_at_stop(whole, stop)
    if text == response.text:
        return response
    status = "ok" if text != whole else response.status
    reasoning = "\n\n".join(filter(None, [response.reasoning, reasoning]))
    return replace(response, status=status, text=text.strip(), reasoning=reasoning)


def _without(queries: Sequence[Query], stored: Container[str]) -> list[Query]:
    return list({query.key: query for query in queries if query.key not in stored}.values())
