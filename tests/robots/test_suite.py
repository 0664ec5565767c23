"""A suite trains on its expert or a data set. A policy scores the same however it is reached."""

import sys
from functools import partial

import numpy as np
import pytest

from rungwise.benchmarks.gym import BENCHMARK as GYM
from rungwise.benchmarks.gym.settings import SAMPLE_ENV
from rungwise.core.errors import ModelUnavailableError, UsageError
from rungwise.core.metrics import Metric
from rungwise.core.resources import Resources
from rungwise.core.store import Store
from rungwise.episodes import Dataset
from rungwise.lab.lab import Lab
from rungwise.lab.serving import policy_service, trained_policy
from rungwise.robots import GymSuite, SimSettings, Task
from rungwise.robots.videos import _caption
from rungwise.training.runs import folder_of, runs_of
from support import outside
from support.outside import DECLARED, serving, statuses, stranger

ONE = {"rungs": {"only": {}}, "episodes": 3, "videos": 0}

POLICIES = """
import json, pathlib
import numpy as np

class Homing:
    def __init__(self, fails_at=None):
        self.fails_at = fails_at
        self.gain = json.loads((pathlib.Path(__file__).parent / "gain.json").read_text())
    def reset(self, seed):
        self.seed = seed
    def act(self, seen):
        action = np.clip((seen["goal_pos"] - seen["agent_pos"]) * self.gain, -1, 1)
        return action * np.nan if self.seed == self.fails_at else action

class Batched(Homing):
    inputs = ("agent_pos", "goal_pos")
    def reset_batch(self, seeds):
        self.seeds = seeds
    def act_batch(self, batch):
        assert len(batch) == len(self.seeds) and "pixels" not in batch[0]
        print("batch of", len(batch))
        return [self.act(seen) for self.seed, seen in zip(self.seeds, batch)]
"""

CAMERA = """
import gymnasium, numpy as np

class Room:
    action_space = gymnasium.spaces.Box(-1, 1, (2,))
    def reset(self, seed):
        self.steps = 0
        return {"agent_pos": np.zeros(2), "goal_pos": np.ones(2)}, {}
    def step(self, action):
        self.steps += 1
        return self.reset(0)[0], 0, False, False, {"success": False}
    def cameras(self, image_px):
        print("drawn at", image_px)
        return {"front": np.zeros((image_px, image_px, 3), np.uint8)}
"""


class Reaching(GymSuite[SimSettings]):
    name = title = description = "reaching"
    settings_type = SimSettings

    def tasks(self, settings):
        radii = {"wide": 0.3, "middling": 0.2, "tight": 0.1}
        return [
            Task(name=n, env=SAMPLE_ENV, kwargs={"radius": r}, instruction=n, rung=f"{r < 0.15}")
            for n, r in radii.items()
        ]

    def python(self, evaluation):
        return sys.executable


@pytest.fixture
def policies(tmp_path):
    (tmp_path / "policies.py").write_text(POLICIES)
    (tmp_path / "gain.json").write_text("10")
    return f"python:{tmp_path}/policies.py"


@pytest.fixture
def run(tmp_path):
    return partial(outside.run, GYM, tmp_path / "home")


def returns(result):
    return result.trials["metrics.return"].tolist()


def test_a_class_scores_as_the_expert_here_in_its_own_python_and_in_batches(run, policies, capsys):
    expected = pytest.approx(returns(run("expert", **ONE)))
    here = run(f"{policies}:Homing", **ONE)
    there = run(f"{policies}:Homing", {"python": sys.executable}, **ONE)
    assert (returns(here), returns(there)) == (expected, expected)
    assert there.model_identity.revision != here.model_identity.revision
    assert returns(run(f"{policies}:Batched", **ONE)) == expected
    assert "batch of 3" in capsys.readouterr().out


def test_a_class_is_played_again_only_when_a_file_that_it_read_changes(run, policies, tmp_path):
    first, again = (run(f"{policies}:Homing", **ONE) for _ in range(2))
    (tmp_path / "gain.json").write_text("-10")
    changed = run(f"{policies}:Homing", **ONE)
    assert (first.headline.score, again.id, changed.headline.score) == (1, first.id, 0)


def test_an_action_that_is_not_finite_costs_only_its_own_episode_of_a_batch(run, policies):
    result = run(f"{policies}:Batched", {"kwargs": {"fails_at": 1001}}, **ONE)
    assert statuses(result) == ["ok", "error", "ok"]
    assert result.scope.notes[-1] == "1 error: The policy gave an action that is not finite."


def test_a_class_that_cannot_run_says_why(run, policies):
    with pytest.raises(ModelUnavailableError, match="has no class Absent"):
        run(f"{policies}:Absent", **ONE)
    with pytest.raises(UsageError, match=r"absent\.py: no such file"):
        run("python:absent.py:Policy", **ONE)
    with pytest.raises(UsageError, match=r"write python:FILE\.py:NAME"):
        run(policies, **ONE)


def test_images_are_drawn_only_for_a_policy_that_reads_them(run, policies, tmp_path, capsys):
    (tmp_path / "room.py").write_text(CAMERA)
    room = {"env": f"{tmp_path}/room.py:Room", "videos": 0, "max_steps": 4, "episodes": 1}
    run(f"{policies}:Batched", **room)
    assert capsys.readouterr().out.count("drawn") == 1  # to learn which observations there are
    with stranger(lambda _: np.zeros((4, 2))) as policy:
        run(policy.address, DECLARED | {"image_px": 32, "sends_reset": True}, **room)
    assert capsys.readouterr().out.count("drawn at 32") == 3  # and the check, and one chunk
    assert (policy.seen[1]["reset"], policy.seen[1]["seed"]) == (True, 1000)


def test_our_own_limit_on_steps_is_reported(run, tmp_path):
    (tmp_path / "room.py").write_text(CAMERA)
    result = run("random", env=f"{tmp_path}/room.py:Room", videos=0, episodes=1)
    assert "1 of 1 episodes were stopped after 1,000 steps" in result.scope.notes[0]


def test_tasks_with_their_own_instructions_are_no_ladder_and_start_independently(run):
    tasks = run("random", rungs={name: {"instruction": name} for name in "ab"}, videos=0)
    variants = run("random", videos=0)
    assert (tasks.rungs_are_ordered, tasks.trials["cluster"].nunique()) == (False, 4)
    assert (variants.rungs_are_ordered, variants.trials["cluster"].nunique()) == (True, 2)


def test_a_policy_learns_from_the_expert(run):
    small = {"observations": ["agent_pos", "goal_pos"], "demonstrations": 20, "episodes": 10}
    training = {"training": {"updates": 120}, "batch": {"prompts": 8, "windows": 8}}
    assert (
        run("act", **ONE | small, **training, act={"width": 32}).headline.score > 0.5
    )  # random: under 0.2


@pytest.mark.parametrize("spec", ["bpp", "dp"])
def test_trained_exported_or_served_a_policy_scores_the_same(run, tmp_path, spec):
    here, lab = run(spec, **ONE), Lab(home=tmp_path / "home")
    expected = pytest.approx(returns(here), rel=1e-4)
    folder = folder_of(lab.store, runs_of(here.artifact("policy"))[0])
    assert returns(run(f"policy:{folder}", **ONE)) == expected

    GYM.export(here, tmp_path / "set", Resources(lab.store))
    assert len(Dataset(tmp_path / "set").episodes) == 2
    source = {"request": {"source": str(tmp_path / "set")}}
    inputs = {"inputs": {f"observation.{key}": key for key in ("agent_pos", "goal_pos")}}
    states = {"observations": [*inputs["inputs"], "observation.images.pixels"]}
    learned = run(spec, inputs, **ONE, **source, **states)
    with lab.resources() as resources:
        service = policy_service(trained_policy(lab, learned, resources, 0))
    with serving(service) as address:
        served = run(address, inputs, **ONE, **source, **states)
    assert returns(served) == pytest.approx(returns(learned), rel=1e-4)


def test_a_suite_in_another_python_gives_the_same_trials_for_any_number_of_workers(tmp_path):
    one, two = (
        outside.run(Reaching(), tmp_path / str(n), "act", robot={"workers": n}, videos=0)
        for n in (1, 2)
    )
    assert returns(two) == pytest.approx(returns(one), rel=1e-6)
    assert one.trials["rung"].tolist() == ["False"] * 4 + ["True"] * 2
    assert all(Reaching().replays(one, Resources(Store(tmp_path / "1"))))


def test_a_cause_of_errors_is_told_once_and_before_the_next_episode(run, monkeypatch):
    def reply(seen):
        if len(policy.seen) > 1:
            lines.append("asked")
            raise MemoryError
        return [0, 0]

    lines = []
    monkeypatch.setattr(
        "rungwise.core.utils.progress.Progress.note", lambda _, line: lines.append(line)
    )
    with stranger(reply) as policy:
        run(policy.address, DECLARED, **ONE)
    assert [line[:10] for line in lines] == ["asked", "An attempt", "asked", "asked"]


def test_any_trial_can_be_watched_and_failures_come_first(run, policies, tmp_path, bench):
    rungs = {"easy": {"kwargs": {"radius": 9}}, "hard": {"kwargs": {"radius": 0}}}
    run(f"{policies}:Homing", {"kwargs": {"fails_at": 1000}}, rungs=rungs, videos=0)
    bench.monkeypatch.setenv("RUNGWISE_HOME", str(tmp_path / "home"))
    ran = bench.rungwise("export", "gym", "clips", "--videos", 9)
    assert "videos of 2 trials" in ran.out, ran.err
    names = sorted(file.name for file in (bench.folder / "clips").iterdir())
    assert names == ["001_hard-seed-1001_0.mp4", "002_easy-seed-1001_0.mp4"]


def test_the_notes_say_what_a_policy_was_sent_also_when_no_episode_is_played_again(run):
    own = DECLARED | {"steps_per_chunk": 2}
    with stranger(lambda _: np.zeros((4, 2))) as policy:
        first = run(policy.address, own, **ONE)
        asked = len(policy.seen)
        fewer = run(policy.address, own, **ONE | {"episodes": 2})
    assert (len(policy.seen), policy.seen[0]["pixels"].shape) == (asked, (96, 96, 3))
    (note,) = first.scope.notes
    assert note.endswith("images at 96×96 px. At most 2 actions of each chunk were executed.")
    assert fewer.scope.notes == [note]


def test_a_limit_takes_a_task_from_each_rung_in_turn(tmp_path):
    class Here(Reaching):
        def python(self, evaluation):
            return None

    result = outside.run(Here(), tmp_path, "random", request={"limit": 2}, videos=0)
    assert result.trials["item"].tolist() == ["wide, seed 1000", "tight, seed 1000"]


def test_a_seed_is_played_again_when_another_demonstration_prompts_it(run):
    one = ONE | {"episodes": 2}
    second, first = (run("bpp", **one, first_seed=seed) for seed in (1000, 1001))
    assert returns(second)[1] != returns(first)[0]  # both are of seed 1001


@pytest.mark.parametrize(
    ("item", "metric", "value", "caption"),
    [
        ("SCENE1_open_the_drawer", "success", 0, "open the drawer, failure"),
        ("Drawer/L1", "success", 1, "Drawer/L1, open the drawer, success"),
        ("open_the_drawer", "progress", 0.5, "open the drawer, progress: 50.0%"),
    ],
)
def test_a_videos_caption_names_its_task_once(item, metric, value, caption):
    trial = {"item": item, f"metrics.{metric}": value}
    assert _caption(trial, "open the drawer", Metric(name=metric)) == caption
