"""Builds the stages: games, baselines, episodes and trials."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
import pyarrow as pa

from rungwise.benchmarks.meltingpot import baselines
from rungwise.benchmarks.meltingpot.episodes import play
from rungwise.benchmarks.meltingpot.games import GAMES_FILE, Game, Selection, select
from rungwise.benchmarks.meltingpot.populations import Population
from rungwise.benchmarks.meltingpot.settings import PUBLISHED, MeltingPotSettings
from rungwise.core.errors import InputError, UsageError
from rungwise.core.findings import some_of
from rungwise.core.settings import SettingError
from rungwise.core.stage import Step
from rungwise.core.store.fingerprint import fingerprint, seed_from
from rungwise.core.trials import Scope, Stratum, Trial
from rungwise.core.utils.secrets import withheld
from rungwise.remote.reads import UsersFiles
from rungwise.remote.simulators import download
from rungwise.rl.games import equality
from rungwise.rl.meltingpot import REPLY_TIMEOUT_S, connect

EPISODES_FILE = "episodes.json"
MeltingPotStep = Step[MeltingPotSettings]


def build_games(step: MeltingPotStep) -> None:
    with connect(step.evaluation.store.home, step.settings.env_python) as simulator:
        catalog = simulator.ask({"do": "catalog"}, REPLY_TIMEOUT_S)
        selection = select(catalog, simulator.metadata, step.settings)
    step.out.write_json(GAMES_FILE, selection.model_dump())
    step.out.metadata |= {
        "games": len(selection.games),
        "scenarios": len(selection.scenarios),
        "scenarios_without_bots": len(selection.without_bots),
    }


def build_baselines(step: MeltingPotStep) -> None:
    if not (source := step.settings.baselines_in_use):
        return
    selection = _selection(step)
    if selection.version == 1:
        raise SettingError(
            ("baselines",),
            "those are results of Melting Pot 2.0, and this is 1.0. Its games and bots differ, "
            "even where their names are the same, so the two are never compared.",
        )
    if not selection.scenarios:
        raise UsageError(f"The baselines are for scenarios. {selection.missing_bots}")
    runs = baselines.of_scenarios(_read_baselines(step, source), selection.scenarios)
    if runs.empty:
        raise SettingError(("baselines",), " ".join(_unscored_notes(selection.scenarios)))
    step.out.write_table(baselines.BASELINES_FILE, pa.Table.from_pandas(runs))
    step.out.metadata |= {"runs": len(runs), "scenarios": runs.scenario.nunique()}


def _read_baselines(step: MeltingPotStep, source: str) -> pd.DataFrame:
    if not step.settings.downloads_baselines:
        return baselines.read_runs(Path(source))
    url, file = baselines.PUBLISHED_URL if source == PUBLISHED else source, step.workspace / "table"
    download(url, file, "Without a network, name a copy with --set baselines=FILE.")
    try:
        return baselines.read_runs(file)
    except InputError as error:
        raise InputError(error.where.replace(str(file), withheld(url)), error.cause) from None


def build_episodes(step: MeltingPotStep, population_identity: Mapping[str, Any]) -> None:
    settings, selection = step.settings, _selection(step)
    substrates = sorted({game.substrate.name for game in selection.games})
    rounds = [(episode, name) for episode in range(settings.episodes) for name in substrates]
    kept = set(rounds[: step.evaluation.request.limit])
    jobs = {
        f"{game.name}/{settings.seed}/{episode}": (game, episode)
        for game in selection.games
        for episode in range(settings.episodes)
        if (episode, game.substrate.name) in kept
    }

    def work(missing: list[tuple[Game, int]]) -> Iterator[dict[str, Any]]:
        if not missing:
            return
        population = Population(step.evaluation.model)
        with connect(step.evaluation.store.home, settings.env_python) as simulator:
            for game, episode in missing:
                seed = seed_from(game.name, settings.seed, episode)
                returns = play(simulator, game, population, seed, settings.max_steps)
                if isinstance(step.files, UsersFiles):
                    step.files.add(population.reads.folder, population.reads.stamps)
                yield {"game": game.name, "episode": episode, **returns}

    identity = {**population_identity, "meltingpot": selection.installation}
    played = step.attempts(identity, jobs, work, step.evaluation.model.label)
    step.out.write_json(EPISODES_FILE, [played[key] for key in jobs])
    step.out.metadata |= {"episodes": len(jobs), "steps": sum(played[k]["steps"] for k in jobs)}


def score(step: MeltingPotStep) -> tuple[list[Trial], Scope]:
    """Averages as the authors do: scenarios within a substrate, and then substrates.

    An item is one episode of each scenario of a substrate. The scenarios are fixed and only the
    episodes are random, so items with one episode number form a cluster for the intervals.
    """
    selection, published = _selection(step), step.inputs["baselines"]
    runs, ranges = None, {}
    if baselines.BASELINES_FILE in published:
        runs = published.read_table(baselines.BASELINES_FILE).to_pandas()
        ranges = baselines.ranges(runs)
    games = {game.name: (number, game) for number, game in enumerate(selection.games)}
    trials = []
    for played in step.inputs["episodes"].read_json(EPISODES_FILE):
        number, game = games[played["game"]]
        metrics = {"focal_return": fmean(played["focal"]), "steps": played["steps"]}
        if game.scenario in ranges:
            metrics["score"] = baselines.normalised(metrics["focal_return"], *ranges[game.name])
        if background := played["background"]:
            metrics["background_return"] = fmean(background)
        if len(background) > 1:  # one bot is always equal to itself
            metrics["background_equality"] = float(equality(background))
        trials.append(
            Trial(
                item=f"{game.substrate.name}/{played['episode']}",
                sample=number,
                cluster=f"episode {played['episode']}",
                rung=game.substrate.name,
                condition=game.mode,
                factors={"scenario": game.scenario} if game.scenario else {},
                metrics=metrics,
            )
        )

    scope = _scope(step.settings, selection, published.digest)
    if step.evaluation.request.limit:  # substrates count equally, however many episodes each got
        cells = dict.fromkeys((game.mode, game.substrate.name) for game in selection.games)
        episodes = step.settings.episodes
        scope.population = [Stratum(condition=m, rung=name, items=episodes) for m, name in cells]
    if runs is not None:
        scenarios = dict.fromkeys(trial.factors["scenario"] for trial in trials if trial.factors)
        scope.notes += _baseline_notes(runs, list(scenarios))
    return trials, scope


def _baseline_notes(runs: pd.DataFrame, played: Sequence[str]) -> Iterator[str]:
    runs = baselines.of_scenarios(runs, played)
    ranges = baselines.ranges(runs)
    if ranges:
        overall = baselines.scores(runs)[1].items()
        listed = ", ".join(f"{algorithm} {value:.2f}" for algorithm, value in overall)
        yield f"On the same scenarios, the baselines score: {listed}."
    if tied := [name for name, ends in ranges.items() if baselines.is_tie(*ends)]:
        yield (
            f"All published runs have the same return in {some_of(tied, 3)}. As in the authors' "
            "notebook, any population that reaches it scores 1 there, even a random one."
        )
    yield from _unscored_notes([name for name in played if name not in ranges])


def _unscored_notes(scenarios: Sequence[str]) -> Iterator[str]:
    if absent := [name for name in scenarios if name != baselines.CHANGED_SCENARIO]:
        yield f"There is no score for {some_of(absent, 3)}, which the results file lacks."
    if baselines.CHANGED_SCENARIO in scenarios:
        yield (
            f"There is no score for {baselines.CHANGED_SCENARIO}: its published runs were "
            "measured with another bot, which Melting Pot 2.4 replaced."
        )


def _scope(settings: MeltingPotSettings, selection: Selection, baselines_digest: str) -> Scope:
    protocol = (
        f"Melting Pot {selection.version}.0, run by DeepMind's own code: "
        f"{len(selection.scenarios)} scenarios, and {settings.episodes:,} episodes of each game. "
        "In each episode the focal seats are filled from the population, with replacement. "
        "Returns are per player. Intervals are over episodes."
    )
    notes = []
    if settings.baselines_in_use:
        protocol += (
            " In each scenario the score is 0 at the worst run and 1 at the best in "
            f"{settings.baselines_name}. Scenarios are averaged by substrate, and then substrates."
        )
    elif selection.scenarios and selection.version == 2 and not settings.max_steps:
        notes.append("For normalised scores beside the baselines, add --set baselines=published.")
    if left_out := len(selection.without_bots):
        total = left_out + len(selection.scenarios)
        notes.append(f"{left_out} of {total} scenarios were not played. {selection.missing_bots}")
    if not settings.baselines_in_use and len({game.substrate.name for game in selection.games}) > 1:
        notes.append("Each substrate has its own scale of points, so compare models by substrate.")
    names = [game.name for game in selection.games]
    cut_off = f"Episodes were cut off at {settings.max_steps} steps. Remove max_steps for a rank."
    return Scope(
        data_digest=fingerprint(
            [selection.installation, names, settings.max_steps, baselines_digest]
        ),
        protocol=protocol,
        notes=notes,
        unranked=cut_off if settings.max_steps else None,
    )


def _selection(step: MeltingPotStep) -> Selection:
    return Selection.model_validate(step.inputs["games"].read_json(GAMES_FILE))
