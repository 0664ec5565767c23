"""DeepMind's Melting Pot, in the environment that `rungwise setup meltingpot` built."""

import os
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rungwise.benchmarks.meltingpot import BENCHMARK
from rungwise.core.errors import InputError, UsageError
from rungwise.rl.meltingpot import connect
from rungwise.studies.influence.commons import MeltingPotCommons
from support import outside

MANUAL = Path(__file__).parents[2] / "docs/benchmarks/meltingpot.md"
KITCHEN = "collaborative_cooking__cramped"
IDLE_PARTNER = f"{KITCHEN}_2"  # its bot does nothing, and so needs no saved model
RECORDER = """
import json, random
from pathlib import Path

class Recorder:
    def policies(self, substrate, role):
        self.action = int(Path(__file__).with_name("action.txt").read_text())
        return [self]

    def initial_state(self):
        return None

    def step(self, timestep, state):
        seen = {key: int(value.sum()) for key, value in timestep.observation.items()}
        with Path(__file__).with_name("seen.log").open("a") as log:
            print(json.dumps([timestep.first(), seen]), file=log)
        return random.randint(0, self.action), None
"""


@pytest.fixture
def home(tmp_path):
    if not (simulators := os.environ.get("RUNGWISE_SIMULATORS")):
        pytest.skip("`make integration` sets up the simulator")
    (home := tmp_path / "home").mkdir()
    (home / "simulators").symlink_to(simulators)
    return home


@pytest.fixture
def run(home):
    return partial(outside.run, BENCHMARK, home)


def test_the_manuals_population_is_scored_beside_downloaded_baselines(run, tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    (tmp_path / "walkers.py").write_text(code)
    runs = {"mapla": ["random", "acb", "exploiter_acb"], "focal_per_capita_return": [-2, 4, 6.0]}
    table = pd.DataFrame(runs).assign(scenario=IDLE_PARTNER, substrate=KITCHEN, training_run=0)
    table.to_feather(tmp_path / "results.feather")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("localhost", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://localhost:{server.server_port}/results.feather"
        whole = {"max_steps": None, "episodes": 1, "modes": "scenarios", "baselines": url}
        result = run(f"python:{tmp_path}/walkers.py:Walkers", label="walkers", **whole)
        server.shutdown()

    assert result.trials["metrics.steps"].tolist() == [1000]
    assert result.trials["metrics.focal_return"].tolist() == [0]  # walking cooks nothing
    assert (result.title, result.headline.score) == ("Melting Pot 2.0", 0.25)
    assert "2 of 3 scenarios were not played" in result.scope.notes[0]
    scores = BENCHMARK.sections([result])[0].blocks[1]
    assert scores.columns[1:3] == ["walkers", "exploiter (published)"]
    assert scores.rows[0] == ["overall", 0.25, 1, 0.75, 0.75, 0]  # `acb` is also prosocial


def test_players_are_seeded_never_see_the_map_and_rerun_when_their_files_change(run, tmp_path):
    (tmp_path / "recorder.py").write_text(RECORDER)
    play = partial(run, f"python:{tmp_path}/recorder.py:Recorder", modes="self-play", episodes=1)

    def seen_in(**settings):
        (log := tmp_path / "seen.log").write_text("")
        assert play(substrates="coins", **settings).scope.unranked  # cut off at 20 steps
        return log.read_text().splitlines()

    (tmp_path / "action.txt").write_text("4")
    first = seen_in()
    assert len(first) == 2 * 21  # with the last step
    assert [line.startswith("[true") for line in first[:3]] == [True, True, False]
    assert set(re.findall(r'"(.*?)"', first[0])) == {"COLLECTIVE_REWARD", "RGB"}
    second = seen_in(episodes=2)  # the first episode is stored
    assert len(second) == len(first)
    assert second != first
    (tmp_path / "action.txt").write_text("4\n")
    assert seen_in() == first
    (tmp_path / "action.txt").write_text("700")
    with pytest.raises(InputError, match=r"recorder\.py: .* from 0 to 6"):
        seen_in()


def test_a_scenario_without_its_bots_says_how_to_get_them(run):
    with pytest.raises(UsageError, match=r"bots of clean_up_0 are not installed.*env_python"):
        run("random", scenarios="clean_up_0")


@pytest.mark.parametrize("name", ["harvest", "cleanup"])
def test_the_influence_study_knows_who_is_in_view(home, name):
    """When one player turns, the views of those who see it change."""
    with connect(home) as simulator:
        game, rng = MeltingPotCommons(simulator, name, copies=1, seed=0), np.random.default_rng(0)
        views, pairs = game.reset(), 0
        for _ in range(30):
            assert views.shape == (1, game.players, *game.observation_shape)
            before, in_view = views, game.in_view()[0]
            actions = np.zeros((1, game.players), int)
            actions[0, mover := rng.integers(game.players)] = rng.choice([5, 6])  # it turns
            views, _ = game.step(actions)
            changed = (views != before).any(axis=2)[0]
            assert changed[in_view[:, mover]].all()
            if name == "harvest":  # where nothing else moves while every apple is there
                assert changed.sum() == 1 + in_view[:, mover].sum()
            pairs += in_view[:, mover].sum()
        assert 0 < pairs < 30 * (game.players - 1)
        game.step(np.full((1, game.players), game.action_count - 1))
