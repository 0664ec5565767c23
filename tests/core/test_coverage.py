"""How often intervals cover the truth, in a few seeded runs. A script in perf/ makes many."""

import numpy as np

from support.simulations import EXPERIMENTS, alarm

RUNS = 100


def test_95_percent_intervals_cover_about_95_percent():
    coverage = {
        name: np.mean([experiment.covers(np.random.default_rng(run)) for run in range(RUNS)])
        for name, experiment in EXPERIMENTS.items()
    }
    # 88% is three standard errors below 95%.
    assert {name: share for name, share in coverage.items() if share < 0.88} == {}
    assert 0.94 < np.mean(list(coverage.values())) < 0.975


def test_the_regression_check_is_quiet_on_equal_models_and_fires_on_a_worse_one():
    random = np.random.default_rng(0)
    assert np.mean([alarm(random, 100) for _ in range(100)]) <= 0.07
    assert np.mean([alarm(random, 100, kept=0.8) for _ in range(20)]) >= 0.9
