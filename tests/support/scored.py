"""Results made from given trials, through the real store and the real scoring."""

from dataclasses import asdict
from datetime import UTC, datetime

from rungwise.core.metrics import Metric, Score
from rungwise.core.model import Model, ModelIdentity
from rungwise.core.request import Request
from rungwise.core.results import Result, save_result
from rungwise.core.scoring import SCORES_FILE, write_scores, write_trials
from rungwise.core.trials import Scope, Trial, trials_frame, trials_table

ACCURACY = Metric(name="accuracy")
ERROR_PX = Metric(name="error_px", higher_is_better=False, bounds=(0, None), unit="px")


def frame(trials):
    return trials_frame(trials_table(trials, benchmark="toy", dataset="toy", model="toy"))


def trials_of(values, metric="accuracy", rung=None, **columns):
    """One item for each value. None is an error."""
    return [
        Trial(
            item=f"{rung or 'item'}-{index}",
            rung=rung and str(rung),
            rung_order=rung,
            status="error" if value is None else "ok",
            metrics={} if value is None else {metric: float(value)},
            **columns,
        )
        for index, value in enumerate(values)
    ]


def ladder(right_by_rung, items, **columns):
    """On each rung, the first so many of `items` are right."""
    return [
        trial
        for rung, right in enumerate(right_by_rung, start=1)
        for trial in trials_of([index < right for index in range(items)], rung=rung, **columns)
    ]


def store_result(
    store, model, trials, metrics=(ACCURACY,), *, digest="toy", population=(), facts=None, **request
):
    request = Request(**{"benchmark": "toy", "dataset": "toy"} | request, model=Model.parse(model))
    scope = Scope(data_digest=digest, protocol="Given trials.", population=list(population))
    identity = {"request": request, "scope": scope, "trials": [asdict(trial) for trial in trials]}
    stored = store.cached(identity, lambda out: write_trials(out, request, trials, scope))
    assert stored.passed, stored.findings
    scores = store.cached(
        {"trials": stored.digest, "metrics": metrics},
        lambda out: write_scores(out, stored, metrics),
    )
    result = Result(
        request=request,
        title="Toy",
        rung_name="level",
        settings=request.settings,
        model_identity=ModelIdentity(facts=facts or {}),
        artifacts={"trials": stored.id, "scores": scores.id},
        scope=scope,
        metrics=list(metrics),
        scores=[Score(**score) for score in scores.read_json(SCORES_FILE)],
        finished_at=datetime.now(UTC),
    )
    return save_result(store, result)
