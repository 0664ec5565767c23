"""The official scene's tables, ladders and settings. tests/integration has its episodes."""

import numpy as np
import pytest

from rungwise.benchmarks.libero.official import demonstrations
from rungwise.benchmarks.libero.official.fragility import Fragility
from rungwise.benchmarks.libero.official.identities import rollouts_identity
from rungwise.benchmarks.libero.official.perturbations import LEVELS, Perturbation, levels_of
from rungwise.benchmarks.libero.official.suites import instruction_of, paper_tables
from rungwise.benchmarks.libero.suites.combination import BENCHMARK as COMBINATION
from rungwise.benchmarks.libero.suites.libero import BENCHMARK as LIBERO
from rungwise.core.errors import UsageError
from rungwise.core.metrics import Metric
from rungwise.core.model import Model
from rungwise.core.request import Request
from rungwise.core.resources import Resources
from rungwise.core.stage import Evaluation
from rungwise.core.store import Store
from rungwise.core.trials import Trial, trials_frame, trials_table
from support.reports import stored


def fragility(rates, seed=0, tasks=10, starts=5, plain=0.9, plain_starts=5):
    """Of a made-up policy, whose success on each ladder is `rates`, or else the plain rate."""
    rng = np.random.default_rng(seed)
    conditions = [(None, plain, plain_starts)]
    conditions += [(p.condition, rates.get(p.ladder, plain), starts) for p in levels_of(["all"])]
    trials = [
        Trial(
            item=str(task),
            sample=n,
            condition=condition,
            metrics={"success": float(n < starts and rng.random() < rate)},
        )
        for condition, rate, count in conditions
        for task in range(tasks)
        for n in range(count)
    ]
    return Fragility.of(trials_frame(trials_table(trials, benchmark="", dataset="", model="")))


def test_the_one_ladder_that_breaks_a_policy_is_named():
    found = fragility({"lighting": 0.2})
    assert (found.worst, found.harmful) == ("lighting", ["lighting"])
    assert found.verdict("m").startswith("m is most fragile to lighting (−")


def test_two_ladders_that_hurt_alike_are_not_ranked():
    found = fragility({"camera": 0.3, "noise": 0.3})
    assert (found.worst, set(found.harmful)) == (None, {"camera", "noise"})
    assert "do not show which" in found.verdict("m")


def test_a_sturdy_policy_is_seldom_called_fragile():
    assert sum(bool(fragility({}, seed, plain=0.6).harmful) for seed in range(20)) <= 1


def test_one_task_proves_nothing():
    assert fragility({"camera": 0}, tasks=1).worst is None


def test_only_plain_episodes_that_were_also_perturbed_are_compared():
    assert fragility({}, plain=1, plain_starts=20).plain.value == 1


def test_a_ladder_changes_one_thing_and_keeps_its_direction_from_level_to_level():
    near, _, far = (Perturbation("placement", level) for level in LEVELS["placement"])
    assert np.hypot(*far.shift_m(3)) == pytest.approx(0.08)
    assert far.shift_m(3) == pytest.approx(4 * np.array(near.shift_m(3)))
    assert far.shift_m(3) != far.shift_m(4)
    assert far.view(3) == {"orbit_deg": 0, "tilt_deg": 0, "brightness": 1}
    assert far.worded("open it") == "open it"


def test_wordings_move_further_from_the_original():
    told = "pick up the black bowl next to the cookie box and place it on the plate"
    assert [change.worded(told) for change in levels_of(["wording"])] == [
        f"Could you please {told}?",
        "Could you please grab the black bowl next to the cookie box and set it on the plate?",
        "Could you please grab the dark bowl beside the box of biscuits and set it on the flat "
        "dish?",
    ]


def test_instructions_are_liberos_own():
    assert instruction_of("turn_on_the_stove") == "turn on the stove"
    assert instruction_of("KITCHEN_SCENE10_close_the_top_drawer") == "close the top drawer"


def test_the_average_is_of_the_four_usual_suites_without_perturbed_episodes(tmp_path):
    solved = {"Spatial": 4, "Object": 3, "Goal": 2, "Long": 1, "LIBERO-90": 0}
    trials = [
        Trial(
            item=f"{suite}_{task}",
            rung=suite,
            rung_order=order,
            sample=n,
            condition=condition,
            metrics={"success": float(n < count and not condition)},
        )
        for condition in (None, "camera 5°")
        for order, (suite, count) in enumerate(solved.items())
        for task in range(2)
        for n in range(4)
    ]
    suites, spatial, *others = paper_tables(
        [
            stored(
                Store(tmp_path),
                "m",
                trials,
                [Metric(name="success")],
                changes={"settings": {"rollouts": 4}},
            )
        ]
    )
    assert {name: score.score for name, score in suites.scores["m"].items()} == pytest.approx(
        {"Spatial": 1, "Object": 0.75, "Goal": 0.5, "Long": 0.25, "Average": 0.625, "LIBERO-90": 0}
    )
    assert suites.headings[-2:] == ["Average", "LIBERO-90"]
    assert (spatial.headings, len(others)) == (["Spatial 0", "Spatial 1"], 4)
    assert spatial.scores["m"]["Spatial 0"].low == pytest.approx(0.51, abs=0.01)  # Wilson, 4 of 4


@pytest.mark.parametrize("lost", [{"Long 0", "Long 1"}, {"Long 1"}])
def test_there_is_no_average_if_the_server_stopped_before_some_task(tmp_path, lost):
    trials = [
        Trial(item=item, rung=suite, rung_order=order, status="error")
        if item in lost
        else Trial(item=item, rung=suite, rung_order=order, metrics={"success": 1})
        for order, suite in enumerate(["Spatial", "Object", "Goal", "Long"])
        for item in (f"{suite} 0", f"{suite} 1")
    ]
    changes = {"settings": {"rollouts": 1}}
    result = stored(Store(tmp_path), "m", trials, [Metric(name="success")], changes=changes)
    assert next(paper_tables([result])).headings == ["Spatial", "Object", "Goal", "Long"]


def test_a_given_policy_is_played_again_when_it_would_get_other_prompts(tmp_path):
    def identity(count):
        model, settings = Model(label="m", spec=f"policy:{folder}"), {"demonstrations": count}
        request = Request(benchmark="libero", dataset="test", model=model, settings=settings)
        return rollouts_identity(Evaluation(LIBERO, request, Resources(Store(tmp_path / "home"))))

    (folder := tmp_path / "policy").mkdir()
    (folder / "policy.json").write_text("{}")
    assert identity(1) != identity(2)


def test_a_prompt_that_the_expert_fails_at_does_not_end_the_run(tmp_path, monkeypatch):
    def record(self, simulator, task, number):
        arrays = {"actions": np.full((1, 7), number), "state": np.zeros((2, 9))}
        return demonstrations.Recording(arrays, None) if number else None

    monkeypatch.setattr(demonstrations.Recorder, "record", record)
    monkeypatch.setattr(demonstrations, "require_known", lambda tasks: None)
    recorder = demonstrations.recorder_for(LIBERO.resolve_settings("cpu", {}))
    shown = demonstrations.prompt_on_request((tmp_path, "bpp"), recorder, "a task", 0, None)
    assert shown["actions"].tolist() == [[1] * 7]


def test_the_defaults_are_the_published_protocols():
    openpi = LIBERO.resolve_settings("cpu", {})
    assert (openpi.rollouts, openpi.render_px, openpi.max_steps) == (50, 256, None)
    assert openpi.suites == ("spatial", "object", "goal", "long")
    bpp = COMBINATION.resolve_settings("paper", {"scene": "official"})
    assert (bpp.rollouts, bpp.render_px, bpp.max_steps) == (50, 128, 550)


@pytest.mark.parametrize("typed", ["90,spatial", [90, "spatial"], ["spatial", "90", "spatial"]])
def test_suites_are_read_as_people_type_them(typed):
    assert LIBERO.resolve_settings("cpu", {"suites": typed}).suites == ("spatial", "90")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"perturbations": "all"}, "perturbations needs scene=official"),
        ({"scene": "official", "jitter_m": 0.02}, "jitter_m needs scene=rebuilt"),
        ({"scene": "official", "rollouts": 51}, "50 start states"),
    ],
)
def test_a_setting_that_the_scene_would_ignore_is_refused(settings, cause):
    with pytest.raises(UsageError, match=cause):
        COMBINATION.resolve_settings("cpu", settings)
