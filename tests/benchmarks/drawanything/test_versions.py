"""Golden values for the stages whose version is raised by hand.

If one fails, the results have changed: raise that version in stages.py, then update the value.
"""

import pytest

from rungwise.benchmarks.drawanything import BENCHMARK
from rungwise.benchmarks.drawanything.drawings.demonstrator import demonstrations_of
from rungwise.benchmarks.drawanything.drawings.procedural import procedural_drawings
from rungwise.benchmarks.drawanything.episodes import Attempt, BoardEnvs, stored_prompts
from rungwise.benchmarks.drawanything.learning import training_job
from rungwise.benchmarks.drawanything.models import MODELS, config_for
from rungwise.benchmarks.drawanything.stages import VERSIONS
from rungwise.core.model import Model
from rungwise.policies.outside import OutsideSettings
from rungwise.policies.outside.serving import LocalPolicy, Served
from rungwise.robots.agents import PolicyAgent
from rungwise.robots.records import Rollout
from rungwise.robots.rollout import rollout
from support.golden import with_fixed_weights
from support.recordings import evaluation

DRAWINGS = procedural_drawings("train", 6)
# The mean of a short rollout's actions, with fixed weights. Training is pinned in tests/release.
GOLDEN = {
    "bpp": [300.5, 282.25, 0.56],
    "bpp-aligned": [294.62, 276.62, 0.65],
    "goal-image": [305.4, 281.71, 0.5],
    "icrt": [311.35, 285.39, 0.46],
}


@pytest.fixture(scope="module")
def by_task():
    return [[episode for episode, _ in demonstrations_of(drawing, 2)] for drawing in DRAWINGS]


def test_generation_is_as_its_version_says(by_task):
    total = sum(episode.actions.sum() for task in by_task for episode in task)
    assert (VERSIONS["generation"], total) == (2, pytest.approx(485_158, abs=1))


@pytest.mark.parametrize("spec", MODELS)
def test_rollouts_are_as_their_version_says(by_task, spec, tmp_path):
    config = config_for(run := evaluation(BENCHMARK, tmp_path, model=spec))
    policy = with_fixed_weights(training_job(Model.parse(spec), config, by_task).build_model).eval()

    def mean_action(prompt):
        attempt = Attempt(DRAWINGS[5], "seen", None, 0, prompt, by_task[5][0])
        agent = PolicyAgent(
            run, OutsideSettings(), lambda: LocalPolicy(Served(policy), stored_prompts)
        )
        (outcome,) = rollout(BoardEnvs(12, stop_together=True).open([attempt.episode]), agent)
        actions = Rollout.of(attempt.episode, None, outcome).actions
        return pytest.approx(actions.mean(axis=0).tolist(), abs=0.1)

    found = mean_action(by_task[5][0])
    assert VERSIONS["rollouts"] == 2
    assert [name for name, golden in GOLDEN.items() if golden == found] == [spec]
    assert GOLDEN[spec] != mean_action(by_task[0][0]), "the prompt is not read"
