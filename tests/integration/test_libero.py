"""`libero`, and LIBERO-Gen with scene=official, in the simulator that `rungwise setup` built."""

import os
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from rungwise.benchmarks.libero.chain import chain_tasks
from rungwise.benchmarks.libero.combination import combination_tasks
from rungwise.benchmarks.libero.declarations import REPLAYS
from rungwise.benchmarks.libero.official.demonstrations import Recorder
from rungwise.benchmarks.libero.official.episodes import OfficialEnv, Simulator, Start
from rungwise.benchmarks.libero.official.installation import SIMULATOR
from rungwise.benchmarks.libero.official.libero_gen import official_task
from rungwise.benchmarks.libero.official.suites import SUITES, suite_tasks
from rungwise.benchmarks.libero.suites.combination import BENCHMARK as COMBINATION
from rungwise.benchmarks.libero.suites.libero import BENCHMARK as LIBERO
from rungwise.benchmarks.libero.tasks import bddl
from rungwise.core.errors import UsageError
from rungwise.robots.interface import Episode
from rungwise.robots.records import read_rollouts
from support.libero_files import write_demonstrations
from support.outside import run, stranger
from support.tabletop import need_renderer

ONE_TASK = {"request": {"limit": 1}, "videos": False}
TASK = "pick_up_the_black_bowl_on_the_ramekin_and_place_it_on_the_plate"  # Spatial's, at limit 1


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    if not (simulators := os.environ.get("RUNGWISE_SIMULATORS")):
        pytest.skip("`make integration` sets up the simulator")
    need_renderer()
    home = tmp_path_factory.mktemp("home")
    (home / "simulators").symlink_to(simulators)
    return home


@pytest.fixture
def suites(home):
    folder = SIMULATOR.assets_folder(home) / "suites"
    if not (folder / "libero_spatial_selected_combinations_view").is_dir():
        pytest.skip("LIBERO-Gen's files are not installed")
    return folder


def by_condition(result, column):
    return dict(zip(result.trials["condition"].fillna("plain"), result.trials[column], strict=True))


def test_a_server_gets_openpis_messages_and_each_ladder_changes_only_its_own_part(home):
    ladders = {"perturbations": ["camera", "lighting", "wording"], "render_px": 256}
    with stranger(lambda message: np.tile([0, 0, -1, 0, 0, 0, -1.0], (10, 1))) as server:
        result = run(
            LIBERO, home, server.address, suites="spatial", max_steps=6, **ladders, **ONE_TASK
        )
    episodes = server.seen[-20:]  # each of the ten is asked at its steps 0 and 5
    (plain, *changed), later = episodes[::2], episodes[1]
    assert {key: np.shape(value) for key, value in plain.items()} == {
        "observation/image": (224, 224, 3),
        "observation/wrist_image": (224, 224, 3),
        "observation/state": (8,),
        "prompt": (),
    }
    assert plain["prompt"] == TASK.replace("_", " ")
    assert plain["observation/state"][2] - later["observation/state"][2] > 0.03
    # As in openpi's data, the dark cabinet stands on the right of an upright image.
    left, right = (plain["observation/image"][100:170, side].mean() for side in np.s_[:40, -40:])
    assert right < 0.6 * left
    differing = [{k for k in plain if not np.array_equal(plain[k], each[k])} for each in changed]
    images = {"observation/image", "observation/wrist_image"}
    assert differing == [{"observation/image"}] * 3 + [images] * 3 + [{"prompt"}] * 3
    assert result.trials["usage.steps"].tolist() == [6] * 10
    for fact in ("mujoco 3.3.0", "openpi", "10 idle steps", "256 px"):
        assert fact in result.scope.protocol


def test_a_replay_breaks_when_things_move_and_is_only_made_late_by_a_delay(home):
    ladders = {"perturbations": ["placement", "delay", "noise"]}
    result = run(LIBERO, home, "replay", suites="spatial", **ladders, **ONE_TASK)
    success, steps = (by_condition(result, name) for name in ("metrics.success", "usage.steps"))
    assert (success["plain"], success["delay 400 ms"], success["placement 8 cm"]) == (1, 1, 0)
    assert steps["plain"] == pytest.approx(87, abs=5), "raise VERSIONS['expert']"
    assert steps["delay 400 ms"] == pytest.approx(steps["plain"] + 8, abs=2)
    assert steps["noise 0.4"] != steps["plain"]
    assert result.scope.unranked


def test_a_python_class_meets_the_same_starts_with_any_number_of_workers(home, tmp_path):
    (tmp_path / "echo.py").write_text(
        "class Echo:\n"
        "    inputs = ('robot0_eef_pos',)\n"
        "    def reset(self, seed): pass\n"
        "    def act(self, seen):\n"
        "        return [*seen['robot0_eef_pos'], 0, 0, 0, 1]\n"
    )

    def actions(workers):
        own = {"suites": "spatial", "rollouts": 3, "max_steps": 2, "videos": False}
        asked = {"robot": {"workers": workers}, "request": {"limit": 1, "epoch": workers}}
        result = run(LIBERO, home, f"python:{tmp_path / 'echo.py'}:Echo", **own, **asked)
        return [each.actions.tolist() for each in read_rollouts(result.artifact("rollouts"))[0]]

    first, second, third = actions(1)
    assert first != second != third
    assert actions(2) == [first, second, third]


def test_runs_with_other_image_sizes_share_no_ranking(home):
    sizes = {"suites": "spatial", "max_steps": 1, **ONE_TASK}
    small, large = (run(LIBERO, home, "random", render_px=px, **sizes) for px in (32, 64))
    assert small.scope.data_digest != large.scope.data_digest


def test_the_expert_says_which_suites_it_lacks(home):
    with pytest.raises(UsageError, match="covers the suites spatial and goal"):
        run(LIBERO, home, "expert", suites="object", **ONE_TASK)


def test_the_suites_have_130_tasks_with_names_of_their_own(home):
    assert len({task.name for task in suite_tasks(home, list(SUITES))}) == 130


def test_our_generated_tasks_are_the_authors(suites):
    """The held-out tasks, and the training tasks too where their suites are installed."""
    for task in (*combination_tasks(), *chain_tasks()):
        file = suites / f"{official_task(task, 1).file}.bddl"
        if task.held_out or file.parent.is_dir():
            assert bddl.read_problem(file).content == task.problem.content, task.name


def test_a_policy_learns_from_the_expert_and_the_scenes_share_no_ranking(home, suites):
    sizes = {"max_steps": 8, "stride": 20, "seen_tasks": 0, "request": {"limit": 1}}
    official = run(COMBINATION, home, "bpp", scene="official", wrong_prompts=1, **sizes)
    assert official.artifact("demonstrations").manifest.metadata["episodes"] == 5
    assert list(by_condition(official, "status").items()) == [
        ("plain", "ok"),
        ("wrong-prompt", "ok"),
    ]
    assert not official.artifact("demonstrations").manifest.checks[REPLAYS.name]
    assert "scripted demonstrations" in official.scope.stand_in
    assert "videos/0.mp4" in official.artifact("trials")
    rebuilt = run(COMBINATION, home, "random", **sizes)
    assert rebuilt.scope.data_digest != official.scope.data_digest


def test_a_demonstration_that_is_solved_at_its_start_or_does_not_replay_is_found(home):
    class ForgetsToMove(Simulator):
        resets = 0

        def reset(self, start, seed):
            self.resets += 1
            return super().reset(start, seed)

        def step(self, action):
            return super().step(action * (self.resets == 1))

    def faults(simulator_type, task):
        with closing(simulator_type(SIMULATOR.python(home), "openpi")) as simulator:
            env = OfficialEnv(Episode(Start(task, None), 0), simulator, 16)
            (outcome,) = Recorder(1000, 16, 16, 0, is_draft=True)([env], None)
        assert outcome["arrays"]
        return list(outcome["faults"])

    task = next(task for task in suite_tasks(home, ["spatial"]) if task.name == TASK)
    assert faults(ForgetsToMove, task) == ["replay-fails"]
    on_plate = task.bddl.replace(
        "(On akita_black_bowl_1 glazed_rim_porcelain_ramekin_1)", "(On akita_black_bowl_1 plate_1)"
    )
    assert faults(Simulator, replace(task, bddl=on_plate)) == ["solved-at-start"]


def test_checks_of_simulated_demonstrations_do_not_pass_on_files(home, suites, tmp_path):
    for task in combination_tasks():
        write_demonstrations(tmp_path / f"{task.name}_demo.hdf5", count=1)
    sizes = {"max_steps": 1, "seen_tasks": 0, "wrong_prompts": 0, **ONE_TASK}
    files = {"scene": "official", "demonstration_files": str(tmp_path)}
    result = run(COMBINATION, home, "bpp", **files, **sizes)
    assert [each.code for each in result.artifact("demonstrations").findings] == ["not-checked"] * 3


def test_liberos_own_files_take_the_experts_place(home, tmp_path):
    write_demonstrations(tmp_path / f"{TASK}_demo.hdf5", count=3, steps=30)
    own = {"demonstration_files": str(tmp_path), "demonstrations": 2, "max_steps": 4}
    result = run(LIBERO, home, "bpp", suites="spatial", **own, **ONE_TASK)
    assert result.artifact("demonstrations").manifest.metadata["steps"] == 2 * 29
    assert result.trials["status"].tolist() == ["ok"]
    assert "scripted" not in result.scope.stand_in
