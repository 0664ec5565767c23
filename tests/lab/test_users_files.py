"""What a plug-in or an environment reads or imports is part of its fingerprint."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from rungwise.benchmarks.gym import BENCHMARK as GYM
from rungwise.core.errors import InputError
from rungwise.core.stage import Evaluation
from rungwise.lab.lab import Lab
from rungwise.lab.planner import Plan
from rungwise.lab.registry import Registry
from rungwise.lab.requests import Selection, requests_for
from support.labs import evaluate_all
from support.outside import run, serving

QUIZ = """
import functools, importlib, json
from pathlib import Path
from rungwise.language import Item, LanguageBenchmark

HERE = Path(__file__).parent
{top}

class Quiz(LanguageBenchmark):
    name = title = description = "quiz"

    def items(self, evaluation):
        return [Item(id="1", text="Say yes.", answer="yes")]

    def score(self, attempt):
        with open(HERE / "log.txt", "a") as log:
            log.write("scored")
        return attempt.text in {accepted}

BENCHMARK = Quiz()
"""
READ = 'json.loads((HERE / "accepted.json").read_text())'
WAYS_TO_READ = {
    "each time": ("", READ),
    "from the working folder": ("", 'json.loads(Path("accepted.json").read_text())'),
    "on import": (f"ACCEPTED = {READ}", "ACCEPTED"),
    "once": (f"accepted = functools.cache(lambda: {READ})", "accepted()"),
    "by a module beside it": ("import helper", "helper.ACCEPTED"),
    "by a module that it names": ("", 'importlib.import_module("helper").ACCEPTED'),
    "in a folder's listing": ("", '[file.name for file in (HERE / "accepted").iterdir()]'),
}


def accept(folder, word):
    (folder / "accepted.json").write_text(json.dumps([word]))
    (folder / "helper.py").write_text(f"ACCEPTED = [{word!r}]")
    shutil.rmtree(folder / "accepted", ignore_errors=True)
    (folder / "accepted" / word).mkdir(parents=True)


def test_a_plug_in_is_scored_again_when_a_file_that_it_looks_for_appears(bench):
    accepted = f'({READ} if (HERE / "accepted.json").exists() else ["yes"])'
    lab = plugin(bench.folder, QUIZ.format(top="", accepted=accepted))
    assert (scores(lab), reasons(lab)) == ([1, 1], [])
    accept(bench.folder, "no")
    assert scores(lab) == [0, 0]


def plugin(folder, source):
    (folder / "quiz.py").write_text(source)
    (folder / "rungwise.yaml").write_text("plugins: [quiz.py]\nbenchmarks: [quiz]")
    return Lab.load()


def scores(lab, labels=("first", "second")):
    models = [lab.model(f"{label}=expert") for label in labels]
    return [result.headline.score for result in evaluate_all(lab, models=models)]


def reasons(lab):
    (request,) = requests_for(lab, Selection(models=[lab.model("first=expert")]))
    with lab.resources() as resources:
        statuses = Plan(Evaluation(lab.benchmarks["quiz"], request, resources)).statuses()
    return [status.reason for status in statuses if status.reason]


@pytest.mark.parametrize("way", WAYS_TO_READ)
def test_a_plug_in_is_scored_again_when_a_file_that_it_reads_changes(bench, way):
    top, accepted = WAYS_TO_READ[way]
    accept(bench.folder, "yes")
    lab = plugin(bench.folder, QUIZ.format(top=top, accepted=accepted))
    assert scores(lab) == [1, 1]
    (bench.folder / "notes.txt").write_text("It reads none of this, nor its own log.")
    assert reasons(lab) == []
    accept(bench.folder, "no")
    assert "changed" in reasons(lab)[0]
    assert scores(lab) == [0, 0]


def test_a_copy_of_a_lab_goes_by_its_own_files(bench, tmp_path_factory, monkeypatch):
    accept(bench.folder, "yes")
    scores(plugin(bench.folder, QUIZ.format(top="", accepted=READ)))
    copy = Path(shutil.copytree(bench.folder, tmp_path_factory.mktemp("copy") / "lab"))
    monkeypatch.chdir(copy)
    assert reasons(Lab.load()) == []
    accept(copy, "no")
    assert scores(Lab.load()) == [0, 0]


SLOW = """
from pathlib import Path
from rungwise.core.benchmark import Benchmark
from rungwise.core.metrics import Metric
from rungwise.core.scoring import trials_stage
from rungwise.core.settings import Settings
from rungwise.core.stage import Stage
from rungwise.core.trials import Scope, Trial

def play(step):
    def work(jobs):
        with open("played.log", "a") as log:
            log.write("x" * len(jobs))
        return [{"height": float(Path("height.txt").read_text())} for _ in jobs]
    step.out.write_json("played", step.attempts({}, {"a": 1}, work, "playing"))

def score(step):
    height = step.inputs["played"].read_json("played")["a"]["height"]
    return [Trial(item="a", metrics={"m": height * FACTOR})], Scope(data_digest="", protocol="")

class Slow(Benchmark):
    name = title = description = "quiz"
    settings_type, metrics = Settings, [Metric(name="m")]
    accepts = lambda self, model: True
    stages = lambda self: [
        Stage(name="played", description="", build=play, identity=lambda _: {"version": 1}),
        trials_stage(score, identity=lambda _: {}, needs=["played"]),
    ]

BENCHMARK = Slow()
"""


def test_a_plug_ins_attempts_follow_its_data_and_its_scores_follow_its_code(bench):
    def score(height, factor):
        (bench.folder / "height.txt").write_text(height)
        (found,) = scores(plugin(bench.folder, SLOW.replace("FACTOR", factor)), ["first"])
        return found, len((bench.folder / "played.log").read_text())

    runs = [("0.5", "1"), ("0.5", "0.5"), ("1", "0.5"), ("0.5", "1")]
    assert [score(*each) for each in runs] == [(0.5, 1), (0.25, 1), (0.5, 2), (0.5, 2)]


def test_two_plug_ins_may_not_have_different_helpers_of_one_name(tmp_path):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        accept(tmp_path / name, name)
        source = QUIZ.format(top="import helper", accepted="()").replace('"quiz"', f'"{name}"')
        (tmp_path / name / "quiz.py").write_text(source)
    with pytest.raises(InputError, match=r"another plug-in imports .*one/helper\.py"):
        list(Registry([tmp_path / "one/quiz.py", tmp_path / "two/quiz.py"]))


WORLD = """
import json
from pathlib import Path
import gymnasium, numpy as np
import physics

HERE = Path(__file__).parent
MODEL = HERE / "arm.xml"  # as if a compiled library read it

class World:
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, seed=None):
        self.seed, self.reward = seed, json.loads((HERE / "scene.json").read_text())
        return np.zeros(1), {}

    def step(self, action):
        with open(HERE / "played.log", "a") as log:
            log.write("x")
        late = json.loads((HERE / "late.json").read_text()) if self.seed == 1001 else 0
        return np.zeros(1), self.reward * physics.GAIN + late, True, False, {}
"""


@pytest.fixture
def world(tmp_path):
    files = {"world.py": WORLD, "physics.py": "GAIN = 1", "scene.json": "1", "late.json": "0"}
    files |= {"arm.xml": '<include file="hand.xml"/>', "hand.xml": "<mujoco/>"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return {"env": f"{tmp_path / 'world.py'}:World", "episodes": 2, "videos": 0}


@pytest.mark.parametrize("python", [None, sys.executable])
def test_an_environment_is_played_again_when_a_file_that_it_reads_changes(tmp_path, world, python):
    def after(name, text):
        (tmp_path / name).write_text(text)
        (tmp_path / "played.log").write_text("")
        result = run(GYM, tmp_path / "home", "random", **world, env_python=python)
        return result.trials["metrics.return"].tolist(), len((tmp_path / "played.log").read_text())

    assert after("notes.txt", "a") == ([1, 1], 2)
    assert after("notes.txt", "b") == ([1, 1], 0)
    assert after("scene.json", "2.0") == ([2, 2], 2)
    if python is None:
        assert after("physics.py", "GAIN = 10") == ([20, 20], 2)
        assert after("late.json", "0.5") == ([20, 20.5], 1)
        assert after("hand.xml", "<mujoco></mujoco>") == ([20, 20.5], 2)


def test_a_served_environment_tells_its_clients_of_an_edit(tmp_path, world):
    with serving(GYM.service(GYM.resolve_settings("smoke", world))) as address:
        before = run(GYM, tmp_path / "home", "random", env=address, videos=0)
        (tmp_path / "scene.json").write_text("3.0")
        after = run(GYM, tmp_path / "home", "random", env=address, videos=0)
    assert [r.trials["metrics.return"].tolist() for r in (before, after)] == [[1, 1], [3, 3]]


SAFETENSORS_POLICY = """
from pathlib import Path
from safetensors.numpy import load_file

class Policy:
    def __init__(self, name="best"):
        self.gain = load_file(Path(__file__).parent / f"{name}.safetensors")["gain"]

    def reset(self, seed):
        pass

    def act(self, seen):
        return ((seen["goal_pos"] - seen["agent_pos"]) * self.gain).clip(-1, 1)
"""


def test_a_policy_is_played_again_when_weights_that_compiled_code_loaded_change(tmp_path):
    (tmp_path / "policy.py").write_text(SAFETENSORS_POLICY)
    spec, settings = f"python:{tmp_path}/policy.py:Policy", {"rungs": {"only": {}}, "videos": 0}
    for gain, success in ((10.0, 1), (-10.0, 0)):
        save_file({"gain": np.array([gain])}, tmp_path / "best.safetensors")
        assert run(GYM, tmp_path / "home", spec, **settings).headline.score == success
