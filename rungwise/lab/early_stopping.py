"""`--against`: runs two models in turn on the same items, until their comparison is decided.

An interim look is a limited run that stores no result. Limited samples are nested and attempts are
journalled, so each look pays only for its new items, in any benchmark.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from rungwise.core.comparison import NotComparableError, compare, gap_text
from rungwise.core.comparison.pairing import pair
from rungwise.core.comparison.records import Decision
from rungwise.core.errors import UsageError
from rungwise.core.model import Model
from rungwise.core.request import EarlyStop, Request
from rungwise.core.resources import Resources
from rungwise.core.results import Result, save_request
from rungwise.core.stage import Evaluation
from rungwise.lab.lab import Lab
from rungwise.lab.partitions import requests_of_model
from rungwise.lab.planner import Plan, evaluate

if TYPE_CHECKING:
    from rungwise.core.statistics import Sample


@dataclass(frozen=True)
class RequestPair:
    """Two requests on one set. After `look_until_decided`, what is left to run and to store."""

    baseline: Request
    candidate: Request


class Conclusion(NamedTuple):
    candidate: Result
    decision: Decision
    sentence: str


def stop_early(
    lab: Lab, resources: Resources, requests: Sequence[Request], baseline: Model
) -> list[Request]:
    """Run the interim looks, and return each request limited to the items that were needed."""
    looked = [
        look_until_decided(lab, resources, each) for each in _request_pairs(requests, baseline)
    ]
    # The baseline goes as far as its longest comparison.
    by_length = sorted((each.baseline for each in looked), key=lambda r: r.limit or math.inf)
    longest = {_set_of(request): request for request in by_length}
    return [*longest.values(), *(each.candidate for each in looked)]


def stop_early_unattended(
    lab: Lab, resources: Resources, request: Request, baseline: Model
) -> Request:
    """`stop_early` for a watch, whose run fills one partition. Stores the baseline's result."""
    benchmark = lab.benchmarks[request.benchmark]
    if not benchmark.accepts(baseline):
        return request
    own = [p.request for p in requests_of_model(lab, benchmark, baseline) if not p.failure]
    before, after = stop_early(lab, resources, [*own, request], baseline)
    evaluate(Evaluation(benchmark, before, resources))
    return after


def conclusions(results: Sequence[Result], baseline: Model) -> Iterator[Conclusion]:
    """Yield the conclusion of each comparison with `baseline`."""
    own = {_set_of(r.request): r for r in results if r.model.label == baseline.label}
    for result in results:
        if (before := own.get(_set_of(result.request))) and before is not result:
            yield Conclusion(result, *_conclude(before, result))


def _request_pairs(requests: Sequence[Request], baseline: Model) -> list[RequestPair]:
    """Each other model's request, with the baseline's on the same set."""
    own = {_set_of(r): r for r in requests if r.model.label == baseline.label}
    others = [request for request in requests if request.model.label != baseline.label]
    if not others:
        raise UsageError(f"There is nothing to compare with {baseline.label}. Give --model too.")
    for request in others:
        if _set_of(request) not in own:
            raise UsageError(f"{request}: {baseline.label} does not run on this set.")
    return [RequestPair(own[_set_of(request)], request) for request in others]


def look_until_decided(lab: Lab, resources: Resources, request_pair: RequestPair) -> RequestPair:
    """The requests, cut short at the first look that decides, or else as they were.

    A baseline whose result is up to date is not run again, and its request stays whole.
    """
    from rungwise.core.comparison import stopping

    if lab.has_cluster:
        raise UsageError(
            "Stopping early takes turns between two models on one machine, and this lab has an "
            "`executor`. Use a lab file without one, with the same `store`."
        )
    sides = {"baseline": request_pair.baseline, "candidate": request_pair.candidate}

    def plan(side: str, limit: int | None) -> Plan:
        request = sides[side].model_copy(update={"limit": limit})
        return Plan(Evaluation(lab.benchmarks[request.benchmark], request, resources))

    with lab.store.in_use():
        for request in sides.values():  # so that an interrupted `--fresh` resumes
            save_request(lab.store, request)
        stored = {side: plan(side, sides[side].limit).reusable_result() for side in sides}
        results = {side: result for side, result in stored.items() if result}
        if not (due := [side for side in sides if side not in results]):
            return request_pair
        is_swapping = sum(_must_be_loaded(sides[side].model) for side in due) > 1
        most, seen = min(r.limit or math.inf for r in sides.values()), 0
        growth = stopping.GROWTH_WHEN_LOADING if is_swapping else stopping.GROWTH
        for size in stopping.look_sizes(growth):
            if size >= most:
                break
            due.reverse()  # whichever model is loaded goes first
            results |= {side: _look(plan(side, size)) for side in due}
            looked, items = results[due[0]], results[due[0]].trials["item"].nunique()
            most = min(most, _size_of_set(looked) or most)
            is_whole = items < size or items <= seen or size >= most
            if is_whole or any(result.scope.unranked for result in results.values()):
                break
            seen = items
            samples = _samples(results["baseline"], results["candidate"])
            if samples is None:
                continue
            if stopping.decide(*samples, is_last=False) != "cannot_tell":
                return _stopped(request_pair, due, size)
            scores = " against ".join(s.metric.format(s.value) for s in reversed(samples))
            resources.progress.note(f"{request_pair.candidate}: {scores} after {size:,} items.")
    return request_pair


def _conclude(baseline: Result, candidate: Result) -> tuple[Decision, str]:
    """The decision, which is that of the early stop or of a last look, and its sentence."""
    from rungwise.core.comparison.stopping import decide

    before, after = baseline.model.label, candidate.model.label
    comparison, samples = compare(baseline, candidate), _samples(baseline, candidate)
    if samples is None or comparison.other_items is None:
        return "cannot_tell", comparison.summary
    is_stopped = any(
        result.request.stop and result.request.stop.against == other
        for result, other in ((candidate, before), (baseline, after))
    )
    decision = comparison.decision if is_stopped else decide(*samples, is_last=True)
    opening = f"{after} is {decision} than {before}"
    if decision == "cannot_tell":
        opening = f"Cannot tell whether {after} is better than {before}"
    metric, items = comparison.metrics[0], f"{comparison.shared_items:,}"
    whole = max(_size_of_set(result) or 0 for result in (baseline, candidate))
    when = f"Stopped after {items}{f' of {whole:,}' * bool(whole)}" if is_stopped else f"On {items}"
    gap = gap_text(comparison.other_items, metric)
    sentence = f"{opening}: {metric.name} {gap}. {when} items."
    if decision != comparison.decision:
        sentence += (
            " The test was repeated as items came in, so a decision needs more than this 95% "
            "interval."
        )
    return decision, sentence


def _look(plan: Plan) -> Result:
    if "trials" not in plan.stages:
        name = plan.evaluation.benchmark.name
        raise UsageError(f"{name} scores nothing, so there is nothing to compare.")
    for name in plan.stages:
        plan.materialize(name)
    return plan.result()


def _stopped(request_pair: RequestPair, due: Sequence[str], size: int) -> RequestPair:
    def cut(request: Request, other: Request) -> Request:
        stop = EarlyStop(against=other.model.label, limit=request.limit)
        return request.model_copy(update={"limit": size, "stop": stop})

    baseline, candidate = request_pair.baseline, request_pair.candidate
    return RequestPair(
        cut(baseline, candidate) if "baseline" in due else baseline,
        cut(candidate, baseline) if "candidate" in due else candidate,
    )


def _samples(baseline: Result, candidate: Result) -> "tuple[Sample, Sample] | None":
    """The headline scores on the shared items. None with errors, which may not fall by chance."""
    from rungwise.core.statistics import sample_of

    headline = candidate.headline
    if headline is None or baseline.has_errors or candidate.has_errors:
        return None
    paired = pair(baseline, candidate).within(headline.condition, headline.split)
    metric = candidate.metric(headline.metric)
    before = sample_of(paired.baseline, metric, paired.population)
    after = sample_of(paired.candidate, metric, paired.population)
    if before is None or after is None:
        raise NotComparableError(
            f"{baseline.request} has no score for {metric.name} where {candidate.request} has one."
        )
    return before, after


def _size_of_set(result: Result) -> int | None:
    """In the headline's condition and split, where a limited result says so."""
    from rungwise.core.statistics import strata_of

    if (score := result.headline) is None:
        return None
    strata = strata_of(result.scope.population, score.condition, score.split)
    return sum(stratum.items for stratum in strata) or None


def _must_be_loaded(model: Model) -> bool:
    return model.kind in ("hf", "lerobot") or bool(model.settings.get("serve"))


def _set_of(request: Request) -> tuple[str, ...]:
    return request.benchmark, request.dataset, request.profile
