"""The report's tables: the user's populations beside the published baselines."""

from collections.abc import Sequence

import pandas as pd

from rungwise.benchmarks.meltingpot import baselines
from rungwise.benchmarks.meltingpot.settings import SCENARIOS, MeltingPotSettings
from rungwise.core.results import Result
from rungwise.core.sections import Section, Table


def sections(results: Sequence[Result]) -> list[Section]:
    results = [result for result in results if "factors.scenario" in result.trials]
    if not results:
        return []
    returns = pd.DataFrame({result.model.label: _returns(result) for result in results})
    caption = "The mean return of a focal player, in the game's own points."
    runs = _published_runs(results[0], list(returns.index))
    if runs.empty:
        return [Section(title="Scenarios", blocks=[_table("Scenario", returns, caption)])]

    by_substrate, overall = baselines.scores(runs)
    published = pd.concat([overall.to_frame("overall").T, by_substrate])
    scores = pd.DataFrame(
        {result.model.label: _scores(result) for result in results}, published.index
    )
    # With `--limit` a model may lack substrates, and its mean would be over other scenarios.
    scores.loc["overall", scores.isna().any().to_numpy()] = None
    their_returns = runs.pivot_table(baselines.RETURN, "scenario", "mapla")[overall.index]
    source = MeltingPotSettings(baselines=results[0].settings["baselines"]).baselines_name
    text = (
        f"The columns marked “published” come from {source}, and were not run here. They are "
        "averaged over the same scenarios as yours. As in the authors' notebook, a scenario that a "
        "baseline was not run in counts as 0. The exploiter was trained in each scenario itself."
    )
    score_table = _table(
        "Substrate",
        scores.join(published.add_suffix(" (published)")),
        "In each scenario, 0 is the worst published run and 1 the best. Yours may fall outside.",
    )
    returns = returns.join(their_returns.add_suffix(" (published)"))
    return [
        Section(title="Beside the published baselines", blocks=[text, score_table]),
        Section(title="Scenarios", blocks=[_table("Scenario", returns, caption)]),
    ]


def _published_runs(result: Result, scenarios: Sequence[str]) -> pd.DataFrame:
    stored = result.artifact("baselines")
    if baselines.BASELINES_FILE not in stored:
        return pd.DataFrame()
    runs = stored.read_table(baselines.BASELINES_FILE).to_pandas()
    return baselines.of_scenarios(runs, scenarios)


def _returns(result: Result) -> "pd.Series[float]":
    return result.trials.groupby("factors.scenario", sort=False)["metrics.focal_return"].mean()


def _scores(result: Result) -> dict[str, float | None]:
    scores = (s for s in result.scores if s.metric == "score" and s.condition == SCENARIOS)
    return {score.rung or "overall": score.score for score in scores}


def _table(first_column: str, frame: pd.DataFrame, caption: str) -> Table:
    rows = [
        [str(name), *(None if pd.isna(value) else float(value) for value in values)]
        for name, *values in frame.itertuples()
    ]
    return Table(columns=[first_column, *frame.columns], rows=rows, caption=caption)
