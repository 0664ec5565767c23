"""Resolves `rungs=measured` to a stored ladder that was made without the models being run."""

from collections.abc import Mapping, Sequence
from typing import Any

from rungwise.core.benchmark import Benchmark
from rungwise.core.errors import UsageError
from rungwise.core.measured_ladder import MEASURED, MeasuredLadder
from rungwise.core.model import Model
from rungwise.core.request import Profile, Request
from rungwise.core.results import Result, current_results, stored_requests
from rungwise.core.store import Store

MIN_MODELS = 2
_NEW = f"{MEASURED}:new"


def with_ladder_named(
    store: Store,
    benchmark: Benchmark[Any],
    source: str | None,
    profile: Profile,
    overrides: Mapping[str, Any],
    judged: Sequence[Model],
) -> dict[str, Any]:
    """`overrides`, in which `measured` has become the oldest such ladder in use, or a new one."""
    wanted = overrides.get("rungs")
    if not _is_measured(wanted):
        return dict(overrides)

    def name_of_set(settings: Mapping[str, Any]) -> str:
        return benchmark.dataset_name(
            source, profile, benchmark.resolve_settings(profile, settings)
        )

    def is_on_the_set(request: Request) -> bool:
        try:
            is_here = (request.source, request.profile) == (source, profile)
            return is_here and name_of_set(request.settings) == dataset
        except UsageError:  # stored by a version with other settings
            return False

    dataset = name_of_set(overrides)
    if wanted not in (MEASURED, _NEW):
        for model in filter(MeasuredLadder.read(store, str(wanted)).was_measured_with, judged):
            raise UsageError(
                f"rungs: {model.label}'s own results helped to make {wanted}, so its rungs would "
                f"be circular. rungs={MEASURED} takes a ladder without it."
            )
        return dict(overrides)

    requests = filter(is_on_the_set, stored_requests(store, benchmark.name))
    names = {request.settings.get("rungs") for request in requests} if wanted == MEASURED else ()
    in_use = {name: MeasuredLadder.read(store, str(name)) for name in names if _is_measured(name)}
    if fair := [name for name in in_use if not any(map(in_use[name].was_measured_with, judged))]:
        return {**overrides, "rungs": min(fair, key=lambda name: in_use[name].made_at)}

    results = [r for r in current_results(store, benchmark.name) if is_on_the_set(r.request)]
    others = {r.model.label: r for r in results if _can_measure(r, judged)}
    if len(others) < MIN_MODELS:
        raise UsageError(
            f"rungs: measuring them needs complete results on {dataset} from {MIN_MODELS} or "
            f"more models besides those being run, and there are {len(others)}. Run some first, "
            "without rungs or --limit."
        )
    return {
        **overrides,
        "rungs": MeasuredLadder.measure(dataset, list(others.values())).save(store),
    }


def _is_measured(rungs: object) -> bool:
    return isinstance(rungs, str) and rungs.partition(":")[0] == MEASURED


def _can_measure(result: Result, judged: Sequence[Model]) -> bool:
    model, scope = result.model, result.scope
    is_complete = result.headline and not (result.has_errors or scope.unranked or scope.population)
    is_judged = any(model.label == m.label or model.spec == m.spec for m in judged)
    return bool(is_complete) and not (is_judged or model.is_reference or result.imported_from)
