"""Melting Pot 2.0's published results, and the scores that its authors compute from them.

    scenario     substrate  mapla  training_run  focal_per_capita_return
    clean_up_0   clean_up   acb    0             136.6

`mapla` is the learning algorithm. The method is that of the authors' `evaluation_results.ipynb`.
"""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from rungwise.core.errors import InputError
from rungwise.core.tables import column_name, read_table

BASELINES_FILE = "baselines.parquet"
PUBLISHED_URL = "https://storage.googleapis.com/dm-meltingpot/meltingpot-results-2.3.0.feather"
RETURN = "focal_per_capita_return"
# Melting Pot 2.4 gave this scenario another bot than the one its baselines were measured with.
CHANGED_SCENARIO = "clean_up_20"
_COLUMNS = ["scenario", "substrate", "mapla", "training_run", RETURN]
_TIE = 1e-8  # the authors' guard against an empty range


def read_runs(file: Path) -> pd.DataFrame:
    """The runs that set each scenario's scale, from the authors' Feather file or any table."""
    table = read_table(file, expected=_COLUMNS)
    if missing := [column for column in _COLUMNS if column not in table.columns]:
        raise InputError(file, f"it lacks Melting Pot's columns {', '.join(missing)}.")
    runs = {}
    for row in table.rows:
        if (focal_return := row.number(RETURN)) is None:  # the authors skip such a run too
            continue
        scenario, substrate, algorithm = names = [row.text(column) for column in _COLUMNS[:3]]
        if None in names:
            raise row.error(f"'{_COLUMNS[names.index(None)]}' is empty.")
        algorithm, training_run = column_name(str(algorithm)), row.integer("training_run") or 0
        if (key := (scenario, algorithm, training_run)) in runs:
            raise row.error(f"run {training_run} of {algorithm} in {scenario} is listed twice.")
        runs[key] = scenario, substrate, algorithm, training_run, focal_return
    if not runs:
        raise InputError(file, f"the column {RETURN} is empty.")
    frame = pd.DataFrame(list(runs.values()), columns=_COLUMNS)
    return _with_best_exploiter(_with_prosocial_cooks(frame))


def _with_prosocial_cooks(runs: pd.DataFrame) -> pd.DataFrame:
    """The cooking games have a shared reward, so their plain runs count as prosocial runs too."""
    cooks = runs[
        runs.substrate.str.startswith("collaborative_cooking") & runs.mapla.isin(["acb", "opre"])
    ]
    both = pd.concat([runs, cooks.assign(mapla=cooks.mapla + "_prosocial")], ignore_index=True)
    return both.drop_duplicates(["scenario", "mapla", "training_run"])


def _with_best_exploiter(runs: pd.DataFrame) -> pd.DataFrame:
    """Of the algorithms trained in a scenario itself, keeps the one with the best run."""
    is_exploiter = runs.mapla.str.startswith("exploiter_")
    exploiters = runs[is_exploiter].sort_values([RETURN, "mapla"], ascending=[False, True])
    best = exploiters[exploiters.mapla == exploiters.groupby("scenario").mapla.transform("first")]
    return pd.concat([runs[~is_exploiter], best.assign(mapla="exploiter")], ignore_index=True)


def ranges(runs: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """Each scenario's worst and best run of any algorithm, random play included."""
    return {str(name): (each.min(), each.max()) for name, each in runs.groupby("scenario")[RETURN]}


def is_tie(worst: float, best: float) -> bool:
    return best - worst < _TIE


def normalised(focal_return: float, worst: float, best: float) -> float:
    """0 at the worst run and 1 at the best. Where all runs tie, the authors give each of them 1."""
    if is_tie(worst, best):
        return float(focal_return > worst - _TIE)
    return (focal_return - worst) / (best - worst)


def scores(runs: pd.DataFrame) -> tuple[pd.DataFrame, "pd.Series[float]"]:
    """Each algorithm's score by substrate, and overall with the best first.

    Scenarios are averaged within a substrate, then substrates, then training runs. As with the
    authors, a scenario or a substrate that a run lacks counts as 0 in those averages.
    """
    scales = ranges(runs)
    each = [normalised(r, *scales[s]) for r, s in zip(runs[RETURN], runs.scenario, strict=True)]
    totals = runs.assign(score=each).groupby(["substrate", "mapla", "training_run"]).score.sum()
    by_run = totals.div(runs.groupby("substrate").scenario.nunique(), level="substrate")
    overall = by_run.groupby(["mapla", "training_run"]).sum() / runs.substrate.nunique()
    by_substrate = by_run.groupby(["substrate", "mapla"]).mean().unstack("mapla")
    return by_substrate, overall.groupby("mapla").mean().sort_values(ascending=False, kind="stable")


def of_scenarios(runs: pd.DataFrame, scenarios: Collection[str]) -> pd.DataFrame:
    """The runs that can be compared with a user's episodes of `scenarios`."""
    return runs[runs.scenario.isin(set(scenarios) - {CHANGED_SCENARIO})].reset_index(drop=True)
