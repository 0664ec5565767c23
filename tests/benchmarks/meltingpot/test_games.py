"""Choosing games and players. tests/integration/test_meltingpot.py plays the real games."""

from types import SimpleNamespace

import pytest

from rungwise.benchmarks.meltingpot import BENCHMARK, stages
from rungwise.benchmarks.meltingpot.episodes import draw_players
from rungwise.benchmarks.meltingpot.games import select
from rungwise.benchmarks.meltingpot.populations import Population
from rungwise.core.errors import RungwiseError, UsageError
from rungwise.core.model import Model
from support import outside

SUBSTRATE = {"roles": ["cook"] * 4, "action_count": 8, "observation_shapes": {"RGB": [8, 8, 3]}}
SCENARIO = {"substrate": "soup", "roles": ["cook"], "background_players": 3}
CATALOG = {
    "substrates": {"soup": SUBSTRATE, "stew": SUBSTRATE},
    "scenarios": {
        "soup_0": SCENARIO | {"has_bots": True},
        "soup_1": SCENARIO | {"has_bots": False},
    },
}


def selected(version=2, **settings):
    metadata = {"version": version, "digest": "digest"}
    return select(CATALOG, metadata, BENCHMARK.resolve_settings("cpu", settings))


def population(tmp_path, code):
    (tmp_path / "mine.py").write_text(code)
    return Population(Model.parse(f"python:{tmp_path}/mine.py:Mine"))


def test_scenarios_without_bots_are_left_out_unless_they_are_named():
    assert [game.name for game in selected().games] == [
        "soup_0",
        "soup/self-play",
        "stew/self-play",
    ]
    assert selected().without_bots == ["soup_1"]
    assert [game.name for game in selected(scenarios="soup_0").games] == [
        "soup_0",
        "soup/self-play",
    ]
    with pytest.raises(UsageError, match="bots of soup_1 are not installed"):
        selected(scenarios="soup_0,soup_1")
    with pytest.raises(UsageError, match="Did you mean 'stew'"):
        selected(substrates="stews")


def test_version_1_is_never_normalised_by_the_results_of_version_2():
    games = SimpleNamespace(read_json=lambda name: selected(version=1).model_dump())
    settings = BENCHMARK.resolve_settings("cpu", {"baselines": "results.feather"})
    with pytest.raises(UsageError, match="never compared"):
        stages.build_baselines(SimpleNamespace(settings=settings, inputs={"games": games}))


def test_seats_are_drawn_one_by_one_and_in_universalisation_together(tmp_path):
    code = "class Named(str): initial_state = step = None\n"
    code += "class Mine:\n def policies(self, s, role): return {n: Named(n) for n in 'abc'}"
    mine = population(tmp_path, code)
    apart, together = selected(modes="self-play,universalisation", substrates="soup").games
    assert len({"".join(draw_players(apart, mine, seed)) for seed in range(50)}) > 25
    drawn = {"".join(draw_players(together, mine, seed)) for seed in range(50)}
    assert drawn == {"aaaa", "bbbb", "cccc"}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("class Mine: pass", r"mine\.py: .*no class Mine with `policies"),
        ("class Mine:\n def policies(self, s, role): return 1 / 0", r"mine\.py, line 2: Zero"),
        ("class Mine:\n def policies(self, s, role): return []", "no policy for 'cook' in soup"),
        ("class Mine:\n def policies(self, s, role): return self", "must return a list"),
        ("class Mine:\n def policies(self, s, role): return [self]", "no method `initial_state`"),
    ],
)
def test_a_fault_in_a_population_is_named(tmp_path, code, message):
    with pytest.raises(RungwiseError, match=message):
        draw_players(selected().games[0], population(tmp_path, code), seed=0)


def test_a_run_before_the_setup_names_the_command(tmp_path):
    with pytest.raises(UsageError, match="rungwise setup meltingpot"):
        outside.run(BENCHMARK, tmp_path, "random")
