"""Whole runs against a scripted simulator, in which a player earns the number of its action."""

import sys
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

from rungwise.benchmarks.meltingpot import BENCHMARK, baselines, stages
from rungwise.core.errors import InputError, UsageError
from support import outside

SCENARIOS = {"clean_up_0": "clean_up", "clean_up_20": "clean_up", "coins_0": "coins"}
POPULATION = """
from pathlib import Path
from safetensors.numpy import load_file

HERE = Path(__file__).parent
{top}

class Mine:
    def __init__(self, folder=None):
        self.folder = folder

    def policies(self, substrate, role):
        self.action = {action}
        return [self]

    def initial_state(self):
        return None

    def step(self, timestep, state):
        {step}
"""


class Simulator:
    def __init__(self):
        self.metadata, self.episodes = {"version": 2, "digest": "scripted"}, 0

    def ask(self, message, timeout_s):
        if message["do"] == "catalog":
            game = {"roles": ["default"], "action_count": 9, "observation_shapes": {}}
            scenario = {"roles": ["default"], "background_players": 1, "has_bots": True}
            return {
                "substrates": dict.fromkeys(SCENARIOS.values(), game),
                "scenarios": {name: scenario | {"substrate": s} for name, s in SCENARIOS.items()},
            }
        self.episodes += message["do"] == "reset"
        return {
            "observations": {"READY_TO_SHOOT": np.ones((1, 1))},
            "rewards": message.get("actions", np.zeros((1, 1))).astype(float),
            "background_rewards": np.zeros((1, 1)),
            "last": [message["do"] == "step"],
        }


@pytest.fixture
def simulator(monkeypatch):
    scripted = Simulator()
    monkeypatch.setattr(stages, "connect", lambda *_: nullcontext(scripted))
    return scripted


@pytest.fixture
def run(simulator, tmp_path):
    whole = {"substrates": [], "modes": "scenarios", "max_steps": None}
    return partial(outside.run, BENCHMARK, tmp_path / "home", **whole)


def population(file, action="3", top="", step="return self.action, None"):
    file.write_text(POPULATION.format(action=action, top=top, step=step))
    return f"python:{file}:Mine"


def results_file(folder, **best_by_scenario):
    rows = [
        (name, SCENARIOS[name], algorithm, 0, value)
        for name, best in best_by_scenario.items()
        for algorithm, value in (("random", 0), ("acb", best))
    ]
    columns = ["scenario", "substrate", "mapla", "training_run", baselines.RETURN]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "results.csv")
    return str(folder / "results.csv")


@pytest.mark.parametrize(
    "path",
    [
        'HERE / "agents" / f"{role}.weights"',
        'f"{HERE}/.checkpoints/{role}.weights"',
        "max(Path(self.folder).iterdir())",
    ],
)
def test_weights_that_compiled_code_loads_are_tracked(run, simulator, tmp_path, path):
    spec = population(tmp_path / "mine.py", f'int(load_file({path})["action"][0])')
    folder = tmp_path / ("agents" if "agents" in path else ".checkpoints")
    folder.mkdir()
    settings = {"kwargs": {"folder": str(folder)}} if "self" in path else {}
    for action in (3, 4):
        save_file({"action": np.array([action])}, folder / "default.weights")
        assert run(spec, settings).headline.score == action
    played = simulator.episodes
    assert run(spec, settings).headline.score == 4
    assert simulator.episodes == played


def test_a_package_that_another_model_imported_first_is_tracked(run, tmp_path, monkeypatch):
    for folder in ("library", "project"):
        (tmp_path / folder).mkdir()
    monkeypatch.syspath_prepend(tmp_path / "library")
    specs = [
        population(
            tmp_path / f"project/{name}.py", "lab_agents.ACTION", f"import lab_agents # {name}"
        )
        for name in "ab"
    ]
    for action in ("3", "4 "):
        (tmp_path / "library/lab_agents.py").write_text(f"ACTION = {action}")
        assert [run(spec).headline.score for spec in specs] == [int(action)] * 2
        del sys.modules["lab_agents"]  # as in a new process


def test_a_policy_gets_the_timesteps_of_the_authors_evaluation(run, tmp_path):
    record = """seen = timestep.observation["READY_TO_SHOOT"], timestep.reward
        with open(HERE / "seen.log", "a") as log:
            print(timestep.step_type.name, *(type(each).__name__ for each in seen), file=log)
        return 2, None"""
    result = run(population(tmp_path / "mine.py", step=record), scenarios="coins_0", episodes=1)
    seen = (tmp_path / "seen.log").read_text().splitlines()
    assert seen == ["FIRST ndarray ndarray", "LAST ndarray ndarray"]
    assert result.trials[["metrics.focal_return", "metrics.steps"]].values.tolist() == [[2, 1]]


@pytest.mark.parametrize(
    ("returned", "message"),
    [("3", r"must return \(action, state\)"), ("2.0, None", "whole numbers from 0 to 8")],
)
def test_a_wrong_return_value_is_named(run, tmp_path, returned, message):
    with pytest.raises(InputError, match=rf"mine\.py: .*{message}"):
        run(population(tmp_path / "mine.py", step=f"return {returned}"))


def test_a_scenario_whose_bot_was_replaced_gets_no_score(run, tmp_path):
    file = results_file(tmp_path, clean_up_0=6, clean_up_20=1, coins_0=12)
    result = run(population(tmp_path / "mine.py"), baselines=file)
    assert result.headline.score == (3 / 6 + 3 / 12) / 2
    assert "no score for clean_up_20: its published runs" in result.scope.notes[-1]
    with pytest.raises(UsageError, match="another bot"):
        run("random", baselines=file, scenarios="clean_up_20")


def test_a_limited_run_is_compared_on_the_scenarios_that_it_played(run, tmp_path):
    spec, file = population(tmp_path / "mine.py"), results_file(tmp_path, clean_up_0=6, coins_0=0)
    one = run(spec, label="one", baselines=file, request={"limit": 1})
    assert one.scope.notes[0].endswith("acb 1.00, random 0.00.")
    assert BENCHMARK.sections([one])[0].blocks[1].rows[0] == ["overall", 0.5, 1, 0]

    # Two episodes of clean_up and one of coins, where all published runs tie.
    three = run(spec, label="three", baselines=file, request={"limit": 3})
    assert three.headline.score == 0.75
    assert "same return in coins_0" in three.scope.notes[1]
    assert BENCHMARK.sections([one, three])[0].blocks[1].rows[0] == ["overall", None, 0.75, 1, 0.5]


def test_downloaded_baselines_are_refreshed_and_their_key_is_not_shown(run, tmp_path, monkeypatch):
    def download(url, file, advice):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes((tmp_path / "results.csv").read_bytes())

    monkeypatch.setattr(stages, "download", download)
    spec, url = population(tmp_path / "mine.py"), "http://localhost/results.csv?token=hunter2"
    for epoch, best in enumerate((6, 12)):
        results_file(tmp_path, coins_0=best)
        result = run(spec, baselines=url, request={"epoch": epoch})
        assert result.headline.score == 3 / best
    assert "hunter2" not in result.scope.protocol
