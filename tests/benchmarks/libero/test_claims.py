"""The claims, judged on made-up trials."""

import pytest

from rungwise.benchmarks.libero.declarations import METRICS
from rungwise.benchmarks.libero.suites.chain import BENCHMARK as CHAIN
from rungwise.benchmarks.libero.suites.combination import BENCHMARK as COMBINATION
from rungwise.core.claims import judge_claims
from rungwise.core.model import Model
from rungwise.core.store import Store
from support.scored import store_result, trials_of

SOUND = {"bpp": 80, "language": 60, "goal-image": 95, "blind": 30}


def verdicts(tmp_path, benchmark, percents, with_wrong_prompt=0):
    def trials(percent, **cell):
        return trials_of([item < percent for item in range(100)], "success", **cell)

    results = []
    for spec, percent in percents.items():
        assert benchmark.accepts(Model.parse(spec))
        rows = trials(percent, split="seen" if "three" in spec else "unseen")
        rows += trials(with_wrong_prompt, split="unseen", condition="wrong-prompt")
        results.append(store_result(Store(tmp_path), spec, rows, METRICS[:1]))
    return {each.claim: each.verdict for each in judge_claims(benchmark.claims, results)}


def test_combinations_claims_follow_the_scores(tmp_path):
    assert verdicts(
        tmp_path, COMBINATION, SOUND | {"bpp:three-tasks": 70, "language:three-tasks": 80}
    ) == {
        "bpp-beats-language": "holds",
        "bpp-beats-goal-image": "contradicted",
        "language-suffices-for-three-tasks": "holds",
    }


@pytest.mark.parametrize(("language", "verdict"), [(10, "holds"), (60, "contradicted")])
def test_the_lead_without_second_steps_is_set_against_the_lead_with_them(
    tmp_path, language, verdict
):
    ablated = {"bpp:no-second-steps": 60, "language:no-second-steps": language}
    assert verdicts(tmp_path, CHAIN, SOUND | ablated)["lead-grows-without-second-steps"] == verdict


@pytest.mark.parametrize(("blind", "with_wrong_prompt"), [(80, 0), (30, 80)])
def test_a_bpp_that_needs_no_cameras_or_no_prompt_earns_no_verdict(
    tmp_path, blind, with_wrong_prompt
):
    found = verdicts(tmp_path, CHAIN, SOUND | {"blind": blind}, with_wrong_prompt)
    assert set(found.values()) == {"not_run"}
