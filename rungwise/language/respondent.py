"""A model with its journal: it is asked only for the responses that are not stored yet."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from time import time
from typing import Any, NamedTuple

from rungwise.core.errors import UsageError
from rungwise.core.fingerprint import fingerprint, seed_from
from rungwise.core.journal import Journal
from rungwise.core.stage import Evaluation
from rungwise.language.dialogue import Dialogue
from rungwise.language.exchange import (
    GENERATION_VERSION,
    Backend,
    Finished,
    Message,
    Query,
    Response,
    Sampling,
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


class OpenTurn(NamedTuple):
    dialogue: Dialogue
    number: int  # from 0
    query: Query


class Respondent:
    """Comes from `LanguageModels.respondent`.

    A stage that uses one calls `step.journal(respondent.identity)`, so that `gc` keeps its work.
    """

    def __init__(
        self, backend: Backend, settings: LanguageModelSettings, evaluation: Evaluation[Any]
    ) -> None:
        self.backend, self.settings = backend, settings
        self.asked = self.reused = 0
        self._evaluation, self._label = evaluation, evaluation.model.label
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
        messages, sampling, request = self._request(prompt)
        return [
            Query(f"{request}-{sample}", messages, sampling, self._seed(request, sample))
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
        return self._respond(queries, self.backend.generate)

    def surprisal(self, texts: Sequence[str]) -> list[Response]:
        """For each text, the `logprobs` of all its tokens but the first, with no chat template."""
        self._require_likelihoods()
        queries = [
            Query(f"{fingerprint(text)}-logprobs", [Message("user", text)], Sampling(), seed=0)
            for text in texts
        ]
        return self._respond(queries, self.backend.measure)

    def converse(self, dialogues: Sequence[Dialogue]) -> None:
        """Plays them out, many at once and each at its own pace. Every turn is journalled."""
        open_ = {query.key: (dialogue, n, query) for dialogue, n, query in self.resume(dialogues)}
        if not open_:
            return
        label, task = f"{self._label}: episodes", self._evaluation.resources.progress.task
        with self._journal, task(label, len(dialogues), len(dialogues) - len(open_)) as step:

            def finished(query: Query, response: Response) -> Query | None:
                dialogue, number, _ = open_.pop(query.key)
                self.asked += 1
                dialogue.hear(self._kept(query, response))
                if response.status != "error" and (turn := self._catch_up(dialogue, number + 1)):
                    open_[turn.query.key] = turn
                    return turn.query
                step(1)
                return None

            self.backend.generate([query for *_, query in open_.values()], finished)

    def resume(self, dialogues: Sequence[Dialogue]) -> list[OpenTurn]:
        """Lets new dialogues hear their stored responses. Gives the turns at which some stop."""
        heard = list[dict[str, Any]]()
        reused_before = self.reused
        turns = [self._catch_up(dialogue, 0, heard) for dialogue in dialogues]
        if not reused_before:
            self._warn_of_unknown_weights(heard)
        return [turn for turn in turns if turn]

    def _catch_up(
        self, dialogue: Dialogue, number: int, heard: list[dict[str, Any]] | None = None
    ) -> OpenTurn | None:
        while turn := dialogue.next_turn():
            if turn.choices:
                self._require_likelihoods()
            messages, sampling, request = self._request(turn.prompt)
            key = f"{request}-{fingerprint([dialogue.name, number, turn.choices])}"
            query = Query(key, messages, sampling, self._seed(key, 0), dialogue.name, turn.choices)
            if key not in self._stored:
                return OpenTurn(dialogue, number, query)
            dialogue.hear(self._response_to(query))
            if heard is not None:
                heard.append(self._stored[key])
            self.reused += 1
            number += 1
        return None

    def _respond(
        self, queries: Sequence[Query], ask: Callable[[Sequence[Query], Finished], None]
    ) -> list[Response]:
        missing, new = self.missing(queries), dict[str, Response]()
        reused = [self._stored[query.key] for query in queries if query.key in self._stored]
        if not self.reused:
            self._warn_of_unknown_weights(reused)
        if missing:
            task, total = self._evaluation.resources.progress.task, len(reused) + len(missing)
            with self._journal, task(f"{self._label}: responses", total, len(reused)) as step:

                def finished(query: Query, response: Response) -> None:
                    new[query.key] = self._kept(query, response)
                    step(1)

                ask(missing, finished)
        self.asked += len(missing)
        self.reused += len(reused)
        return [new.get(query.key) or self._response_to(query) for query in queries]

    def _request(self, prompt: Prompt) -> tuple[list[Message], Sampling, str]:
        messages = self.messages(prompt)
        sampling = self.settings.over(prompt.sampling)
        drawn = vars(sampling) | {
            "temperature": float(sampling.temperature),
            "top_p": float(sampling.top_p),
        }
        return messages, sampling, fingerprint([messages, drawn, self._wire])

    def _seed(self, request: str, sample: int) -> int:
        return seed_from(request, sample, self._evaluation.request.epoch)

    def _kept(self, query: Query, response: Response) -> Response:
        """Journals a response, and gives it as a later run would read it."""
        if response.status == "error":
            return response
        entry = {k: v for k, v in vars(response).items() if v not in (None, "", ())}
        entry["made_at"] = round(time())
        self._journal.append(query.key, entry)
        self._stored[query.key] = entry
        return self._response_to(query)

    def _response_to(self, query: Query) -> Response:
        return tidied(Response(**self._stored[query.key]), query.sampling.stop)

    def _require_likelihoods(self) -> None:
        if not self.backend.gives_likelihoods:
            raise UsageError(
                f"{self._label} is on a server, and likelihoods come only from an hf: model that "
                "runs in this process."
            )

    @cached_property
    def _journal(self) -> Journal:
        return self._evaluation.journal(self.identity)

    @cached_property
    def _stored(self) -> dict[str, Any]:
        return self._journal.read()

    def _warn_of_unknown_weights(self, reused: Sequence[dict[str, Any]]) -> None:
        if reused and (caveat := self.backend.identity.caveat):
            oldest = datetime.fromtimestamp(min(entry["made_at"] for entry in reused), UTC)
            self._evaluation.resources.progress.note(
                f"{self._label}: reusing {len(reused):,} responses, the oldest "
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
