import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax
from scipy.stats import entropy

from rungwise.core.errors import RungwiseError
from rungwise.rl.grids import Grid
from rungwise.studies.disdain import BENCHMARK, learner, runs
from rungwise.studies.disdain.settings import WORLDS, DisdainSettings

QUICK = DisdainSettings(updates=25_000, learning_rate=0.16)


def skills(method, settings=QUICK):
    return runs.run(method, settings, seed=100).measurements[0].metrics["skills"]


def test_the_worlds_are_the_published_sizes():
    small, large = (Grid(rows) for rows, _, _ in WORLDS.values())
    assert (len(small.places), len(large.places)) == (24, 104)
    assert (small.distances_to(learner.START) <= 8).sum() == 23


@given(arrays(float, (3, 5), elements=st.floats(-8, 8)))
def test_the_rewards_are_the_papers(logits):
    probabilities = softmax(logits, axis=1)
    mean = probabilities.mean(axis=0)
    expected = np.log(5 * mean[2]), entropy(mean) - entropy(probabilities, axis=1).mean()
    assert learner.rewards(logits, 2, np.empty((3, 5))) == pytest.approx(expected, abs=1e-9)


def test_the_references_mark_the_floor_and_the_ceiling():
    assert skills("random") == pytest.approx(1, abs=0.05)
    assert 20 < skills("expert") < 22  # 24 skills share 22 cells


def test_every_method_learns_and_a_bonus_learns_more():
    controls = [skills("no-bonus"), skills("ensemble")]
    assert min(controls) > 6
    assert min(skills("disdain"), skills("counts")) > max(controls) + 3


@pytest.mark.parametrize("profile", ["cpu", "paper"])
def test_the_large_world_trains_long_enough_for_the_bonus_to_tell(profile):
    settings = BENCHMARK.resolve_settings(profile, {"world": "large"})
    assert settings.learning_rate * settings.updates > 100_000
    assert BENCHMARK.resolve_settings(profile, {"world": "large", "updates": 7}).updates == 7


def test_tables_that_overflow_are_not_scored():
    with pytest.raises(RungwiseError, match="Learning diverged"):
        skills("disdain", DisdainSettings(updates=2000, learning_rate=1000))


def test_a_run_is_as_its_version_says():
    smoke = BENCHMARK.resolve_settings("smoke", {"world": "large", "skills": 8, "updates": 200})
    assert (BENCHMARK.version, skills("no-bonus", smoke)) == (1, pytest.approx(6.8284, rel=1e-3))
