"""A language model behind a cache: only prompts without a stored response are sent to it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from rungwise.core.errors import UsageError
from rungwise.core.stage import Evaluation
from rungwise.core.store.artifact import Artifact, Draft
from rungwise.core.store.fingerprint import fingerprint, seed_from
from rungwise.language.dialogue import Dialogue
from rungwise.language.items import Prompt
from rungwise.language.local.transcriber import Transcriber
from rungwise.language.response_cache import ResponseCache, request_key
from rungwise.language.settings import LanguageModelSettings
from rungwise.language.stop_reasons import StopCounts
from rungwise.language.types import (
    MESSAGE_GAP,
    REASONING_CAP,
    Backend,
    DefaultCap,
    Finished,
    Message,
    Query,
    Response,
    Sampling,
    journal_identity,
)

_UNRANKED_FILE, _TRANSCRIPTS_FILE = "unranked.json", "transcripts.json"
# Marks each problem of a few-shot prompt in plain text, so that the next one's start can be seen.
_PROBLEM_MARK = "Problem:"
_NOT_ASKED = Response(
    status="error",
    text="Not asked, since most responses were being cut off. Raise model.max_tokens, or the "
    "server's context window.",
)


def unranked_reason(responses: Artifact) -> str | None:
    """Why these responses reflect an output cap or a context window, not the model, if they do."""
    return str(responses.read_json(_UNRANKED_FILE)) if _UNRANKED_FILE in responses else None


def transcribed_prompts(responses: Artifact) -> dict[str, str]:
    """By request key, the text that the model got for each prompt whose audio was transcribed."""
    return dict(responses.read_json(_TRANSCRIPTS_FILE)) if _TRANSCRIPTS_FILE in responses else {}


class OpenTurn(NamedTuple):
    dialogue: Dialogue
    number: int  # from 0
    query: Query


class _MostlyCutOffError(Exception):
    """Stops the run early. Requests in flight still finish."""


class LLM:
    """A language model with a response cache. Get one from `LanguageModels.llm`.

    A stage that uses one calls `step.journal(llm.identity)`, so that `gc` keeps its work,
    and `record` when it is done.
    """

    def __init__(
        self,
        backend: Backend,
        settings: LanguageModelSettings,
        evaluation: Evaluation[Any],
        transcriber: Transcriber | None = None,
    ) -> None:
        self._transcriber = transcriber
        self._transcripts: dict[str, str] = {}  # the last user turn as sent, by the request's key
        self.backend, self.settings = backend, settings
        self.asked = self.reused = 0
        self._evaluation, self._label = evaluation, evaluation.model.label
        self._counted: set[str] = set()  # the prompts in `_early_stop_counts`
        self._has_stopped = False

    @cached_property
    def identity(self) -> dict[str, Any]:
        """The identity of the journal, which every benchmark and label of these weights shares."""
        return journal_identity(self.backend.origin, self.backend.identity.revision)

    @property
    def stage_identity(self) -> dict[str, Any]:
        """What a stage of responses must include in its identity about the model."""
        window = self.backend.reported_context_tokens
        identity = {**self.identity, "settings": self.settings.hashed()}
        identity |= {"default_cap": REASONING_CAP} if self._may_raise_caps else {}
        identity |= {"transcriber": self._transcriber.identity} if self._transcriber else {}
        return identity | ({"context_tokens": window} if window else {})

    @cached_property
    def stop_counts(self) -> StopCounts:
        """How the scored attempts ended. `converse` adds its own turns."""
        return StopCounts(self.backend.has_the_models_window)

    def sampling(self, wanted: Sampling) -> Sampling:
        """The benchmark's `wanted` sampling, with this model's settings applied."""
        sampling = self.settings.over(wanted)
        if self._may_raise_caps and isinstance(sampling.max_tokens, DefaultCap):
            thinking = self.settings.reasoning_budget_tokens or 0
            cap = max(REASONING_CAP, thinking + sampling.max_tokens)
            return replace(sampling, max_tokens=cap)
        return sampling

    def queries(self, prompt: Prompt) -> list[Query]:
        """One query for each sample of `prompt`."""
        query = self._query(prompt)
        if prompt.samples > 1 and (cause := self._why_greedy(query.sampling)):
            raise UsageError(
                f"samples is {prompt.samples} and {cause}, so all samples of a problem would "
                "be alike. Raise it, or take one sample."
            )
        return [self._numbered(query, n, self._seed(query.key, n)) for n in range(prompt.samples)]

    def messages(self, prompt: Prompt) -> list[Message]:
        model_system, template = self.settings.system_prompt, self._template(prompt)
        system = prompt.system if model_system is None else model_system
        turns = [*prompt.history, Message("user", prompt.text, prompt.media)]
        if template:
            turns = [
                Message(role, template.replace("{prompt}", text) if role == "user" else text, media)
                for role, text, media in turns
            ]
        return [Message("system", system), *turns] if system else turns

    def missing(self, queries: Sequence[Query]) -> list[Query]:
        """The distinct queries that `answer` would put to the model."""
        self._cache.prepare_for(queries)
        return list({query.key: query for query in queries if not self._cache.get(query)}.values())

    def answer(self, queries: Sequence[Query]) -> list[Response]:
        """A response to each query, in order. Errors are not journalled, so are tried again."""
        return list(self._respond(queries, self.backend.generate, may_stop=False))

    def attempt(self, queries: Sequence[Query]) -> Iterator[Response]:
        """Like `answer`, for scored attempts: streams responses, and stops if most are cut off."""
        return self._respond(queries, self.backend.generate, may_stop=self.settings.stop_early)

    def surprisal(self, texts: Sequence[str]) -> list[Response]:
        """For each text, the `logprobs` of all its tokens but the first, with no chat template."""
        self._require_likelihoods()
        queries = [
            Query(f"{fingerprint(text)}-logprobs", [Message("user", text)], Sampling(), seed=0)
            for text in texts
        ]
        return list(self._respond(queries, self.backend.measure, may_stop=False))

    def converse(self, dialogues: Sequence[Dialogue]) -> None:
        """Runs the dialogues concurrently until each has ended. Every turn is stored."""
        waiting = {turn.query.key: turn for turn in self.resume(dialogues)}
        if not waiting:
            return
        label, task = f"{self._label}: episodes", self._evaluation.resources.progress.task
        with self._cache, task(label, len(dialogues), len(dialogues) - len(waiting)) as step:

            def finished(query: Query, response: Response) -> Query | None:
                dialogue, number, _ = waiting.pop(query.key)
                self.asked += 1
                self._receive(dialogue, query, self._cache.keep(query, response))
                has_failed = response.status == "error"
                turn = None if has_failed else self._replay_stored(dialogue, number + 1)
                if turn:
                    waiting[turn.query.key] = turn
                else:
                    step(1)
                self._stop_if_cut_off(len(waiting), self.settings.stop_early)
                return turn.query if turn else None

            queries = [turn.query for turn in waiting.values()]
            self._ask(self.backend.generate, queries, finished, self.settings.stop_early)
        for turn in waiting.values():
            turn.dialogue.receive(_NOT_ASKED)

    def resume(self, dialogues: Sequence[Dialogue]) -> list[OpenTurn]:
        """Replays stored responses into new dialogues. Returns the next turn of unfinished ones."""
        first = [self._next_query(dialogue, 0) for dialogue in dialogues]
        self._cache.prepare_for([query for query in first if query])
        return [turn for dialogue in dialogues if (turn := self._replay_stored(dialogue, 0))]

    def record(self, out: Draft) -> None:
        """Writes the counts, transcripts and any reason not to rank into a stage's artifact."""
        out.metadata |= {"asked": self.asked, "reused": self.reused}
        out.journals += self._cache.earlier_journals
        if self._transcriber and self._transcripts:
            out.journals.append(self._transcriber.journal.folder.name)
            out.write_json(_TRANSCRIPTS_FILE, self._transcripts)
        out.partial |= self._cache.has_unstored
        early_reason = self._early_stop_counts.unranked() if self._has_stopped else None
        if reason := self.stop_counts.unranked() or early_reason:
            reason += " The run stopped early." * self._has_stopped
            out.write_json(_UNRANKED_FILE, reason)

    def _replay_stored(self, dialogue: Dialogue, number: int) -> OpenTurn | None:
        while query := self._next_query(dialogue, number):
            if not (response := self._cache.get(query)):
                return OpenTurn(dialogue, number, query)
            self.reused += 1
            self._receive(dialogue, query, response)
            number += 1
        return None

    def _next_query(self, dialogue: Dialogue, number: int) -> Query | None:
        if not (turn := dialogue.next_turn()):
            return None
        query = self._query(replace(turn.prompt, is_turn=True))
        if turn.choices:
            self._require_likelihoods()
            _require_text(query)
        key = f"{query.key}-{fingerprint([dialogue.name, number, turn.choices])}"
        seed = self._seed(key, 0)
        return replace(query, key=key, seed=seed, dialogue=dialogue.name, choices=turn.choices)

    def _receive(self, dialogue: Dialogue, query: Query, response: Response) -> None:
        self.stop_counts.add(response, query.sampling.max_tokens)
        self._early_stop_counts.add(response, query.sampling.max_tokens)
        dialogue.receive(response)

    def _respond(
        self,
        queries: Sequence[Query],
        ask: Callable[[Sequence[Query], Finished], None],
        *,
        may_stop: bool,
    ) -> Iterator[Response]:
        self._cache.prepare_for(queries)
        missing, reused = dict[str, Query](), 0
        for query in queries:
            if response := self._cache.get(query):
                reused += 1
                self._count(query, response, may_stop)
            else:
                missing[query.key] = query
        self.reused += reused
        if missing:
            task, total = self._evaluation.resources.progress.task, reused + len(missing)
            with self._cache, task(f"{self._label}: responses", total, reused) as step:

                def finished(query: Query, response: Response) -> None:
                    self._count(query, self._cache.keep(query, response), may_stop)
                    self.asked += 1
                    del missing[query.key]
                    step(1)
                    self._stop_if_cut_off(len(missing), may_stop)

                self._ask(ask, list(missing.values()), finished, may_stop)
        return (
            self._cache.get(query) or self._cache.unstored(query) or _NOT_ASKED for query in queries
        )

    def _ask(
        self,
        ask: Callable[[Sequence[Query], Finished], None],
        queries: Sequence[Query],
        finished: Finished,
        may_stop: bool,
    ) -> None:
        try:
            self._stop_if_cut_off(len(queries), may_stop)
            ask(queries, finished)
        except _MostlyCutOffError:
            self._has_stopped = True

    def _count(self, query: Query, response: Response, may_stop: bool) -> None:
        """Count only a prompt's first response, so that one hard problem cannot stop the run."""
        if may_stop and (request := query.key.partition("-")[0]) not in self._counted:
            self._counted.add(request)
            self._early_stop_counts.add(response, query.sampling.max_tokens)

    def _stop_if_cut_off(self, left: int, may_stop: bool) -> None:
        # A model in this process would lose the batch that it is writing.
        too_few = 0 if self.backend.is_server else 2 * self.settings.batch_size
        if may_stop and left > too_few and self._early_stop_counts.is_surely_cut_off:
            raise _MostlyCutOffError

    def _query(self, prompt: Prompt) -> Query:
        """Build a prompt's query. Its key lacks the suffix of a sample or a turn."""
        if prompt.continuations:
            self._require_likelihoods()
        sampling, wanted_cap = self.sampling(prompt.sampling), prompt.sampling.max_tokens
        if self._needs_a_stop(prompt):
            lead = (self._template(prompt) or "").partition("{prompt}")[0].strip()
            sampling = replace(sampling, stop=(MESSAGE_GAP + lead,))
        was_raised = self.settings.max_tokens is None and sampling.max_tokens != wanted_cap
        messages = self.messages(prompt)
        query = Query(
            "",
            [self._as_sent(message) for message in messages],
            sampling,
            seed=0,
            continuations=prompt.continuations,
            default_cap=int(wanted_cap) if was_raised else None,
        )
        if prompt.continuations:
            _require_text(query)
        key = request_key(query, sampling, self._request_settings, self.backend)
        if query.messages[-1] != messages[-1]:
            self._transcripts[key] = query.messages[-1].content
        return replace(query, key=key)

    def _as_sent(self, message: Message) -> Message:
        """The message with any audio transcribed. The model must support its other media."""
        if not message.media:
            return message
        if self._transcriber:
            text, images = message.content, [m for m in message.media if m.kind == "image"]
            for marker, media in reversed(message.media_by_marker.items()):
                if media.kind == "audio":
                    transcript = self._transcriber.transcribe(media)
                    text = text if marker in text else f"{marker}{MESSAGE_GAP}{text}"
                    text = text.replace(marker, f"<transcript>\n{transcript}\n</transcript>", 1)
            message = Message(message.role, text, images) if text != message.content else message
        for kind in {media.kind for media in message.media}:
            self.backend.require_media(kind)
        return message

    @staticmethod
    def _numbered(query: Query, sample: int, seed: int) -> Query:
        return replace(query, key=f"{query.key}-{sample}", seed=seed)

    def _why_greedy(self, sampling: Sampling) -> str | None:
        extra = self.settings.extra_body
        for name, greedy in (("temperature", 0), ("top_k", 1)):
            if extra.get(name, getattr(sampling, name)) == greedy:
                is_model_setting = getattr(self.settings, name) is not None
                place = "model.extra_body." if name in extra else "model." * is_model_setting
                return f"{place}{name} is {greedy}"
        return None

    def _needs_a_stop(self, prompt: Prompt) -> bool:
        """Whether a stop string is needed, as a model continues plain-text examples."""
        has_one = prompt.sampling.stop or self.settings.stop is not None
        if has_one or not prompt.history or prompt.is_turn or prompt.continuations:
            return False
        return self.settings.api == "completion" or self.backend.lacks_chat_template

    def _template(self, prompt: Prompt) -> str | None:
        template = self.settings.prompt_template
        has_a_lead = template and template.partition("{prompt}")[0].strip()
        if has_a_lead or not self._needs_a_stop(prompt):
            return template
        return f"{_PROBLEM_MARK} {template or '{prompt}'}"

    def _seed(self, request: str, sample: int) -> int:
        return seed_from(request, sample, self._evaluation.request.epoch)

    def _require_likelihoods(self) -> None:
        if not self.backend.gives_likelihoods:
            raise UsageError(
                f"{self._label} is on a server, and likelihoods come only from an hf: model that "
                "runs in this process."
            )

    @cached_property
    def _may_raise_caps(self) -> bool:
        is_stated = self.settings.max_tokens or self._evaluation.request.settings.get("max_tokens")
        return self.backend.may_reason and not is_stated

    @cached_property
    def _request_settings(self) -> dict[str, Any]:
        return self.settings.request_settings()

    @cached_property
    def _early_stop_counts(self) -> StopCounts:
        return StopCounts(self.backend.has_the_models_window)

    @cached_property
    def _cache(self) -> ResponseCache:
        return ResponseCache(self._evaluation, self.identity, self._request_settings, self.backend)


def _require_text(query: Query) -> None:
    if query.media:
        raise UsageError(
            "Options are ranked by likelihood only after a prompt of text, and these prompts have "
            "images. Let the model write its answer."
        )
