from types import SimpleNamespace

import pytest

from rungwise.benchmarks.libero import learning
from rungwise.benchmarks.libero.rebuilt.identities import training_identity
from rungwise.benchmarks.libero.settings import recipe_for
from rungwise.benchmarks.libero.suites.chain import BENCHMARK as CHAIN
from rungwise.benchmarks.libero.suites.libero import BENCHMARK as LIBERO
from rungwise.core.model import Model
from rungwise.core.request import Request
from rungwise.core.resources import Resources
from rungwise.core.stage import Evaluation
from rungwise.core.store import Store
from rungwise.robots import training
from rungwise.sim import Robot


@pytest.fixture
def evaluation(tmp_path):
    def make(spec, benchmark=CHAIN, profile="cpu", **settings):
        asked = {"model": Model(label="m", spec=spec), "profile": profile, "settings": settings}
        request = Request(benchmark=benchmark.name, dataset="test", **asked)
        return Evaluation(benchmark, request, Resources(Store(tmp_path), others=[Robot()]))

    return make


@pytest.mark.parametrize(
    ("spec", "changes", "rate"),
    [
        ("language", {}, 1.25e-3),
        ("language:no-second-steps", {}, 1.25e-3),
        ("goal-image", {"training": {"updates": 9}}, 1.25e-3),
        ("language", {"training": {"learning_rate": 2.5e-3}}, 2.5e-3),
        ("bpp", {}, 2.5e-3),
        ("language", {"scene": "official"}, 2.5e-3),
        ("language", {"benchmark": LIBERO}, 2.5e-3),
        ("language", {"profile": "smoke"}, 2.5e-3),
        ("language", {"profile": "paper"}, 5e-5),
    ],
)
def test_only_the_tuned_baselines_have_their_own_rate(evaluation, spec, changes, rate):
    assert recipe_for(evaluation(spec, **changes)).training.learning_rate == rate


def test_the_tuned_rate_is_trained_with_and_names_the_same_policy_as_when_typed(
    evaluation, monkeypatch, tmp_path
):
    tuned, typed = (evaluation("goal-image", training=t) for t in ({}, {"learning_rate": 0.00125}))
    assert training_identity(tuned) == training_identity(typed)

    jobs = []
    monkeypatch.setattr(learning, "_data", lambda *_: (None, None))
    monkeypatch.setattr(training, "train_each_seed", lambda *a: jobs.append(a[-1](0, tmp_path)))
    learning.train(SimpleNamespace(evaluation=tuned, settings=tuned.settings), {}, list)
    assert jobs[0].settings == typed.settings.training
