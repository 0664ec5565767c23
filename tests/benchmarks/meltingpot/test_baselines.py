import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rungwise.benchmarks.meltingpot import baselines
from rungwise.core.errors import InputError

COLUMNS = ["scenario", "substrate", "mapla", "training_run", baselines.RETURN]
RUNS = [
    ("a_0", "a", "random", 0, 0.0),
    ("a_0", "a", "acb", 0, 4.0),
    ("a_0", "a", "acb", 1, 6.0),
    ("a_0", "a", "exploiter_acb", 0, -50.0),
    ("a_0", "a", "exploiter_opre", 0, 10.0),
    ("a_1", "a", "random", 0, 2.0),
    ("a_1", "a", "acb", 0, 1.0),
    ("a_1", "a", "acb", 1, 3.0),
    ("b_0", "b", "random", 0, 7.0),
    ("b_0", "b", "acb", 0, 7.0),
    ("b_0", "b", "acb", 1, 7.0),
]


def read(tmp_path, frame):
    frame.to_feather(tmp_path / "results.feather")
    return baselines.read_runs(tmp_path / "results.feather")


def test_scores_match_a_hand_calculation(tmp_path):
    runs = read(tmp_path, pd.DataFrame(RUNS, columns=COLUMNS))
    assert baselines.ranges(runs) == {"a_0": (0, 10), "a_1": (1, 3), "b_0": (7, 7)}
    by_substrate, overall = baselines.scores(runs)
    assert by_substrate.loc["a"].to_dict() == {"acb": 0.5, "exploiter": 0.5, "random": 0.25}
    assert list(overall.items()) == [("acb", 0.75), ("random", 0.625), ("exploiter", 0.25)]


def test_scores_are_those_of_the_authors_notebook(shared_data):
    """The expected values come from running its cells on the same file."""
    runs = baselines.read_runs(shared_data("meltingpot/meltingpot-results-2.1.1.feather"))
    by_substrate, overall = baselines.scores(runs)
    expected = {"exploiter": 0.88318, "acb": 0.54965, "vmpo": 0.5205, "opre": 0.45363}
    expected |= {"acb_prosocial": 0.35177, "opre_prosocial": 0.28323, "random": 0.03225}
    assert overall.to_dict() == pytest.approx(expected, abs=1e-5)
    assert by_substrate.loc["clean_up", "acb_prosocial"] == pytest.approx(0.6313, abs=1e-4)


@given(st.integers(-99, 99), st.integers(-99, 99), st.integers(0, 99), st.integers(1, 9))
def test_a_score_does_not_depend_on_the_games_units(value, worst, span, unit):
    scaled = (unit * each + 5 for each in (value, worst, worst + span))
    assert baselines.normalised(*scaled) == pytest.approx(
        baselines.normalised(value, worst, worst + span)
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: frame.drop(columns="mapla"), "lacks Melting Pot's columns mapla"),
        (lambda frame: frame.assign(**{baselines.RETURN: "high"}), "row 1: .* is 'high'"),
        (lambda frame: frame.replace(10.0, float("inf")), "row 5: .* Write a plain number"),
        (lambda frame: frame.replace("acb", None), "row 2: 'mapla' is empty"),
        (lambda frame: frame.assign(training_run=0), "row 3: run 0 of acb in a_0 is listed twice"),
    ],
)
def test_another_table_is_refused_with_the_cause(tmp_path, change, cause):
    with pytest.raises(InputError, match=f"results.feather.*{cause}"):
        read(tmp_path, change(pd.DataFrame(RUNS, columns=COLUMNS)))


def test_a_copy_that_was_saved_again_gives_the_same_scale(tmp_path):
    frame = pd.DataFrame(RUNS, columns=COLUMNS)
    expected = read(tmp_path, frame)
    frame.to_csv(tmp_path / "results.csv", sep=";", decimal=",")
    frame.set_index(COLUMNS[:4]).to_parquet(tmp_path / "results.parquet")
    assert baselines.read_runs(tmp_path / "results.csv").equals(expected)
    assert baselines.read_runs(tmp_path / "results.parquet").equals(expected)
    assert read(tmp_path, frame.astype({"mapla": "category"})).equals(expected)
    assert read(tmp_path, frame.replace("exploiter_opre", "Exploiter OPRE")).equals(expected)
