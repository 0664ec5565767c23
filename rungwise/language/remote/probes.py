"""Detects whether a server's weights have changed, by repeating a few earlier queries.

A probe is a greedy query with the opening words and the answer of its response. Servers are
not quite deterministic, so a probe counts against the weights only where three new responses agree
with each other and not with the stored one, and more than a quarter of the probes must. Two are
enough on a server that repeats all the others word for word.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import takewhile
from typing import Any, Literal, NamedTuple, Self

from rungwise.core.errors import ModelUnavailableError
from rungwise.core.store.fingerprint import fingerprint
from rungwise.language.media import sample_media
from rungwise.language.types import Message, Query, Response, Sampling

FIRST_PROBES, MAX_PROBES = 6, 16  # the rest are asked only if the first leave doubt
MAX_PROMPT_CHARS = 20_000
_DRAWS = 3
_TOLERATED_SHARE = 0.25
_ENOUGH_IF_DETERMINISTIC = 2
_OPENING_WORDS, _MIN_AGREED_WORDS = 24, 4
_WORD, _NUMBER = re.compile(r"\w{1,12}|\S"), re.compile(r"\d+")
_CHOICE, _CHOICE_CHARS = re.compile(r"\b(?:[A-HJ]|(?i:yes|no|true|false))\b"), 40  # at the end
# A longer response drifts by itself, and ends on another number, often enough to count for half.
_SHORT_CHARS = 600
# Of a response that is longer than this, only the opening is asked for again.
_LONG_CHARS, _OPENING_TOKENS = 4000, 128
_END_CHARS = 1000

Ask = Callable[[Sequence[Query]], list[Response]]
Verdict = Literal["same", "changed", "unclear"]


class Summary(NamedTuple):
    opening: Sequence[str]  # ends in "" if that is the whole response
    answer: str | None  # its last number, and the option's letter or the yes or no that it ends on
    served_by: str | None
    digest: str | None = None

    @classmethod
    def of(cls, response: Response) -> Self:
        text = f"{response.reasoning[:_END_CHARS]} {response.text[:_END_CHARS]}"
        words = _WORD.findall(text.replace("<think>", "").replace("</think>", ""))
        is_whole = response.status != "cut_off"
        end = response.text[-_END_CHARS:] * is_whole
        answer = " ".join(_NUMBER.findall(end)[-1:] + _CHOICE.findall(end[-_CHOICE_CHARS:])[-1:])
        opening = [*words, *[""] * is_whole][:_OPENING_WORDS]
        digest = fingerprint([response.reasoning, response.text])
        return cls(opening, answer or None, response.served_by, digest)


@dataclass(frozen=True)
class Probe:
    query: Query
    gist: Summary  # of the stored response
    is_short: bool
    is_greedy: bool  # False if the model refuses a temperature, so that its wording varies

    @classmethod
    def of(cls, query: Query, response: Response, least_cap: int) -> Self:
        gist, chars = Summary.of(response), len(response.reasoning) + len(response.text)
        is_greedy = "temperature" not in response.refused_settings
        hides_reasoning = bool(response.reasoning_tokens) and not response.reasoning
        cap = 2 * response.output_tokens + 1024 if response.output_tokens else None
        if chars > _LONG_CHARS and is_greedy and not hides_reasoning:
            gist, cap = gist._replace(answer=None, digest=None), _OPENING_TOKENS
        if cap and (cap := cap + least_cap) < query.sampling.max_tokens:
            query = replace(query, sampling=replace(query.sampling, max_tokens=cap))
        return cls(query, gist, chars <= _SHORT_CHARS, is_greedy)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        query = stored["query"] | {
            "messages": [
                Message(role, text, [sample_media(kind) for kind in kinds])
                for role, text, *kinds in stored["query"]["messages"]
            ],
            "sampling": Sampling(**stored["query"]["sampling"]),
        }
        return cls(
            Query(**query), Summary(*stored["gist"]), stored["is_short"], stored["is_greedy"]
        )

    def to_json(self) -> dict[str, Any]:
        """A probe's media are always the samples, so only their kinds are stored."""
        messages = [[m.role, m.content, *(x.kind for x in m.media)] for m in self.query.messages]
        return asdict(self) | {"query": asdict(self.query) | {"messages": messages}}

    def evidence(self, draws: Sequence[Summary]) -> float | None:
        """Evidence from 0 to 1 that the weights have changed. None if the draws cannot tell."""
        agreed = _shared_words(draws) * self.is_greedy
        kept = max(_shared_words([self.gist, draw]) for draw in draws)
        if kept < agreed:
            return 1
        answers = {draw.answer for draw in draws}
        if self.gist.answer and len(answers) == 1 and answers != {None}:
            return 0 if self.gist.answer in answers else 1 if self.is_short else 0.5
        is_all_of_it = agreed == len(self.gist.opening) and any(self.gist.opening)
        return 0 if agreed >= _MIN_AGREED_WORDS or is_all_of_it else None


def is_greedy(query: Query) -> bool:
    return query.sampling.temperature == 0 and not query.is_only_counted


def suits_a_probe(query: Query) -> bool:
    has_only_samples = all(media == sample_media(media.kind) for media in query.media)
    return is_greedy(query) and prompt_chars(query) <= MAX_PROMPT_CHARS and has_only_samples


def prompt_chars(query: Query) -> int:
    return sum(len(message.content) for message in query.messages)


def short_probes(queries: Iterable[Query], count: int) -> list[Query]:
    """Greedy and short forms of queries that do not suit a probe as they are."""
    found: dict[str, Query] = {}
    for query in queries:
        if len(found) >= count:
            break
        messages = query.messages
        if query.media or prompt_chars(query) > MAX_PROMPT_CHARS:
            text = messages[-1].content
            ends = text[:_END_CHARS] + text[_END_CHARS:][-_END_CHARS:]
            # Some audio models refuse a prompt that has no audio.
            kinds = sorted({media.kind for media in query.media})
            messages = [Message("user", ends, [sample_media(kind) for kind in kinds])]
        sampling = replace(query.sampling, temperature=0.0, top_p=1.0, top_k=None)
        form = replace(query, key=f"probe-{query.key}", messages=messages, sampling=sampling)
        if is_greedy(form):
            found.setdefault(messages[-1].content, form)
    return list(found.values())


def verdict_of(probes: Sequence[Probe], ask: Ask, *, trusts_names: bool) -> Verdict:
    """`trusts_names` is for a vendor, whose replies name the version that wrote them."""
    if trusts_names and (named := [probe for probe in probes if probe.gist.served_by]):
        (response,) = _answers(named[:1], ask).values() or [Response()]
        return "same" if response.served_by == named[0].gist.served_by else "changed"
    evidence = _evidence(probes[:FIRST_PROBES], ask)
    if len(set(evidence)) > 1:
        evidence += _evidence(probes[FIRST_PROBES:], ask)
    informative = [weight for weight in evidence if weight is not None]
    if not informative or len(informative) < len(evidence) / 2:
        return "unclear"
    if sum(informative) > _TOLERATED_SHARE * len(informative):
        return "changed"
    others = [probe for probe, weight in zip(probes, evidence, strict=False) if not weight]
    are_enough = len(evidence) - len(others) >= _ENOUGH_IF_DETERMINISTIC
    return "changed" if are_enough and _are_repeated_exactly(others, ask) else "same"


def _are_repeated_exactly(probes: Sequence[Probe], ask: Ask) -> bool:
    stored = {probe.query.key: probe.gist.digest for probe in probes}
    return all(stored.values()) and all(
        stored == {key: Summary.of(r).digest for key, r in _answers(probes, ask).items()}
        for _ in range(_DRAWS)
    )


def _shared_words(summaries: Sequence[Summary]) -> int:
    columns = zip(*(gist.opening for gist in summaries), strict=False)
    return len(list(takewhile(lambda words: len(set(words)) == 1, columns)))


def _evidence(probes: Sequence[Probe], ask: Ask) -> list[float | None]:
    draws: dict[str, list[Summary]] = {probe.query.key: [] for probe in probes}
    doubted = list(probes)
    for _ in range(_DRAWS):
        answers = _answers(doubted, ask) if doubted else {}
        for key, response in answers.items():
            draws[key].append(Summary.of(response))
        doubted = [p for p in doubted if p.query.key in answers and p.evidence(draws[p.query.key])]
    return [_weight(probe, draws[probe.query.key]) for probe in probes]


def _weight(probe: Probe, draws: Sequence[Summary]) -> float | None:
    names = {draw.served_by for draw in draws}
    if probe.gist.served_by and all(names) and names and probe.gist.served_by not in names:
        return 1
    return probe.evidence(draws) if draws else None


def _answers(probes: Sequence[Probe], ask: Ask) -> dict[str, Response]:
    responses = ask([probe.query for probe in probes])
    if all(response.status == "error" for response in responses):
        raise ModelUnavailableError(
            f"Cannot confirm which weights the server has, as it fails: {responses[0].text}"
        )
    answers = zip(probes, responses, strict=True)
    return {p.query.key: r for p, r in answers if r.status not in ("error", "too_long")}
