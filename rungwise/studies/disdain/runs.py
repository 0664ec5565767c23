"""One run: a method's tables and config, its learning curve, and where its skills end."""

from itertools import cycle

import numpy as np

from rungwise.rl.divergence import stop_if_diverged
from rungwise.rl.grids import Grid
from rungwise.rl.outcomes import Measurement, Outcome
from rungwise.studies.disdain import learner
from rungwise.studies.disdain.settings import WORLDS, DisdainSettings

CURVE_POINTS = 50


def run(method: str, settings: DisdainSettings, seed: int) -> Outcome:
    rng = np.random.default_rng(seed)
    rows, skills, steps = WORLDS[settings.world]
    grid, skills, steps = Grid(rows), settings.skills or skills, settings.episode_steps or steps
    members = settings.ensemble if method in ("disdain", "ensemble") else 1
    weights = {"disdain": settings.disagreement_weight, "counts": settings.count_weight}
    rate = settings.learning_rate / settings.episodes
    tables = learner.new_tables(skills, grid.moves, members, rng)
    config = learner.Config(
        moves=grid.moves,
        steps=steps,
        rate=rate,
        value_rate=0.0 if method in ("expert", "random") else 2 * rate,  # the 2 of a squared error
        bonus_weight=weights.get(method, 0.0),
        counts=method == "counts",
        epsilon=1.0 if method == "random" else settings.epsilon,
        discount=settings.discount,
        trace_decay=settings.trace_decay,
    )
    if method == "expert":
        _script_distinct_skills(tables, grid, steps)

    curve, done = [], 0
    for updates in np.unique(np.linspace(0, settings.updates, CURVE_POINTS + 1, dtype=int))[1:]:
        episodes = int(updates - done) * settings.episodes
        curve.append((float(updates), learner.learn(tables, config, episodes, rng)))
        stop_if_diverged(tables.values)
        done = updates
    metrics, extras = {"skills": curve[-1][1]}, {}
    if method != "random":
        ends = learner.final_cells(tables, config)
        metrics["end_cells"] = len(set(ends))
        extras["skills_ending"] = grid.as_map(
            np.bincount(ends, minlength=len(grid.places)).tolist()
        )
    return Outcome(
        measurements=[Measurement(metrics=metrics)],
        curves={"effective skills": curve},
        extras=extras,
    )


def _script_distinct_skills(tables: learner.Tables, grid: Grid, steps: int) -> None:
    """For `expert`: each skill walks straight to its own cell, while there are enough cells."""
    distances = grid.distances_to(learner.START)
    reachable = np.flatnonzero((distances > 0) & (distances <= steps))
    for values, goal in zip(tables.values, cycle(reachable.tolist())):
        values[..., learner.SKILL] = -grid.distances_to(goal)[grid.moves]
