"""Both benchmarks on the spine, at the smoke profile."""

from dataclasses import replace

import av
import numpy as np
import pytest

from rungwise.benchmarks.libero.rebuilt import demonstrations, simulation
from rungwise.benchmarks.libero.rebuilt.frames import View
from rungwise.benchmarks.libero.settings import MODELS, recipe_for
from rungwise.benchmarks.libero.suites.chain import BENCHMARK as CHAIN
from rungwise.benchmarks.libero.suites.combination import BENCHMARK as COMBINATION
from rungwise.benchmarks.libero.suites.combination import Combination
from rungwise.benchmarks.libero.world import layout
from rungwise.core.claims import judge_claims
from rungwise.core.errors import RungwiseError
from rungwise.core.model import Model
from rungwise.core.request import Request
from rungwise.core.resources import Resources
from rungwise.core.stage import Evaluation
from rungwise.core.store import Store
from rungwise.episodes import Dataset, validate
from rungwise.lab.planner import evaluate
from rungwise.lab.registry import Registry
from rungwise.policies.policy import Policy
from rungwise.remote.guest.reads import load_file
from rungwise.robots.records import read_rollouts
from rungwise.sim import Robot
from rungwise.training.runs import curves_of, folder_of, runs_of
from support.tabletop import STOVE_TASK, need_renderer, task_named


def resources_in(folder):
    return Resources(Store(folder), others=[Robot(workers=1)])


@pytest.fixture(scope="module")
def resources(tmp_path_factory):
    """Shared, so that demonstrations are made once."""
    return resources_in(tmp_path_factory.mktemp("home"))


@pytest.fixture
def source(tmp_path):
    (tmp_path / "stove.bddl").write_text(STOVE_TASK)
    return tmp_path / "stove.bddl"


def run(resources, spec, benchmark=COMBINATION, source=None, limit=None, **settings):
    request = Request(
        benchmark=benchmark.name,
        dataset=source.stem if source else benchmark.name,
        source=source and str(source),
        profile="smoke",
        model=Model.parse(spec),
        limit=limit,
        settings=settings,
    )
    return evaluate(Evaluation(benchmark, request, resources))


def test_one_package_declares_three_benchmarks():
    declared = [name for name in Registry() if "libero" in name]
    assert declared == ["libero", CHAIN.name, COMBINATION.name]
    assert Registry()["libero-chain"] is CHAIN
    assert CHAIN.accepts(Model.parse("language:no-second-steps"))
    assert not COMBINATION.accepts(Model.parse("language:no-second-steps"))


def test_the_expert_climbs_every_rung_from_the_starts_at_which_random_fails(resources):
    expert, random = (run(resources, spec, CHAIN, limit=3) for spec in ("expert", "random"))
    assert list(expert.trials["rung"]) == ["held-out chain", "seen step", "seen chain"]
    assert (expert.trials[["metrics.success", "metrics.strict_success"]] == 1).all(axis=None)
    assert (random.trials["metrics.success"] == 0).all()
    assert expert.headline.split == "unseen"
    assert "not comparable with official LIBERO" in expert.scope.stand_in
    starts = [
        [e.seed for e in read_rollouts(r.artifact("rollouts")).rollouts] for r in (expert, random)
    ]
    assert starts[0] == starts[1]

    need_renderer()
    (section,) = CHAIN.sections([expert, random])
    statement, _, gallery = section.blocks
    assert "rebuilt" in statement
    with av.open(gallery.items[0].path) as video:
        first, *_, last = (frame.to_ndarray().astype(int) for frame in video.decode(video=0))
    assert np.abs(first - last).mean() > 1


def test_more_rollouts_keep_those_that_are_done(resources, source, monkeypatch):
    played, play = [], simulation._open
    monkeypatch.setattr(
        simulation, "_open", lambda *given: played.append(given[1].seed) or play(*given)
    )
    for count in (5, 6):
        result = run(resources, "random", source=source, rollouts=count, max_steps=3)
    assert len(played) == len(set(played)) == 6
    assert list(result.trials["sample"]) == list(range(6))


def test_a_users_file_runs_and_exports_as_a_valid_lerobot_data_set(resources, source, tmp_path):
    need_renderer()
    result = run(resources, "expert", source=source, demonstrations=2)
    assert list(result.trials[["item", "rung", "metrics.success"]].iloc[0]) == [
        "stove",
        "held-out step",
        1,
    ]
    ((first, disturbed),) = demonstrations.demonstrations_in(
        result.artifact("demonstrations")
    ).values()
    assert 0.01 < np.abs(disturbed.actions - disturbed.intended).mean() < 0.1
    COMBINATION.export(result, tmp_path / "exported", resources)
    report = validate(tmp_path / "exported").report
    assert report.ok
    assert report.counts["cameras"] == 2
    assert report.counts["frames"] == len(first.actions) + len(disturbed.actions)
    assert list(Dataset(tmp_path / "exported").tasks.values()) == ["Put the bowl on the stove"]


def test_an_object_without_a_model_stops_a_run_with_its_place(resources, source):
    source.write_text(STOVE_TASK.replace("akita_black_bowl", "moka_pot"))
    with pytest.raises(RungwiseError, match="line 9, column 13: there is no model of 'moka_pot'"):
        run(resources, "expert", source=source)


def test_a_held_out_task_among_the_training_ones_stops_a_run(tmp_path):
    class Leaky(Combination):
        @staticmethod
        def generate():
            task = task_named("turn_on_the_stove")
            return [task, replace(task, name="again", held_out=True)]

    with pytest.raises(RungwiseError, match="a training task has the same start and goal"):
        run(resources_in(tmp_path), "expert", Leaky())


def test_a_demonstration_that_does_not_replay_stops_a_run(tmp_path, source, monkeypatch):
    stored = demonstrations.Trajectory.from_json
    monkeypatch.setattr(
        demonstrations.Trajectory,
        "from_json",
        lambda entry: stored(entry | {"seed": entry["seed"] + 1}),
    )
    with pytest.raises(RungwiseError, match="does not succeed when it is replayed"):
        run(resources_in(tmp_path / "home"), "expert", source=source)


@pytest.mark.parametrize(
    ("stated", "cause"), [("init", "does not hold once"), ("goal", "holds before the robot")]
)
def test_a_start_that_is_not_as_stated_stops_a_run(tmp_path, monkeypatch, stated, cause):
    arrange = layout.arrange

    def wrongly(problem, world, jitter_m, rng):
        if stated == "goal":
            (goal,) = problem.goal
            kept = (atom for atom in problem.init if atom.subject != goal.subject)
            return arrange(replace(problem, init=(*kept, goal)), world, 0, rng)
        return arrange(problem, world, 0.1, rng)

    monkeypatch.setattr(layout, "arrange", wrongly)
    with pytest.raises(RungwiseError, match=cause):
        run(resources_in(tmp_path), "expert", limit=1, jitter_m=0, max_steps=5)


@pytest.mark.parametrize(
    ("spec", "cameras", "vectors", "conditioner"),
    [
        ("bpp", 2, ["state"], "prompt"),
        ("blind", 0, ["state"], "prompt"),
        ("goal-image", 2, ["state"], "goal-image"),
        ("language", 2, ["state", "instruction"], "none"),
    ],
)
def test_each_policy_sees_what_it_should_and_its_prompt_changes_what_it_does(
    resources, spec, cameras, vectors, conditioner
):
    need_renderer()
    training = {"updates": 12, "learning_rate": 0.02}
    result = run(resources, spec, limit=1, seen_tasks=0, max_steps=130, training=training)
    (trained,) = runs_of(result.artifact("policy")).values()
    policy = Policy.load(folder_of(resources.store, trained))
    assert (len(policy.spaces.images), list(policy.spaces.vectors)) == (cameras, vectors)
    assert policy.settings.conditioner == conditioner
    (curve,) = curves_of(result.artifact("policy")).values()
    assert curve[-1].loss < 0.8 * curve[0].loss
    assert list(result.trials["condition"].fillna("")) == ["", "wrong-prompt"]
    right, wrong = read_rollouts(result.artifact("rollouts")).rollouts
    assert right.seed == wrong.seed
    assert not np.array_equal(right.actions, wrong.actions)
    assert {verdict.verdict for verdict in judge_claims(COMBINATION.claims, [result])} == {
        "not_run"
    }


def test_a_second_model_draws_nothing_again(resources, monkeypatch):
    need_renderer()
    settings = {"limit": 1, "seen_tasks": 0, "max_steps": 130}
    run(resources, "bpp", **settings)
    monkeypatch.setattr(View, "replay", lambda *_: pytest.fail("a demonstration was replayed"))
    assert len(run(resources, "goal-image", **settings).trials) == 2


@pytest.mark.parametrize("profile", ["cpu", "paper"])
def test_the_larger_profiles_have_valid_settings_for_every_model(resources, profile):
    for spec in MODELS:
        request = Request(
            benchmark=CHAIN.name, dataset="", profile=profile, model=Model.parse(spec)
        )
        recipe = recipe_for(Evaluation(CHAIN, request, resources))
        # The paper cuts a prompt into chunks of one second, which is 20 steps.
        assert recipe.stride * recipe.policy.chunk_steps == {"cpu": 16, "paper": 20}[profile]


def test_a_plug_in_file_can_extend_a_benchmark(resources, source, tmp_path):
    (tmp_path / "few.py").write_text(
        "from rungwise.benchmarks.libero.suites.combination import Combination\n"
        "class Few(Combination):\n"
        "    name, claims = 'few', ()\n"
        "BENCHMARK = Few()\n"
    )
    plug_in, _ = load_file(tmp_path / "few.py")

    result = run(resources, "expert", plug_in.BENCHMARK, source)

    assert set(result.trials["status"]) == {"ok"}
