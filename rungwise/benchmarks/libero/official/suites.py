"""LIBERO's five suites (Liu et al., 2023), with openpi's step limits and instructions."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from rungwise.benchmarks.libero.official.installation import task_files
from rungwise.benchmarks.libero.official.plan import OfficialTask
from rungwise.core.results import Result
from rungwise.core.sections import PaperTable

SuiteName = Literal["spatial", "object", "goal", "long", "90"]


class Suite(NamedTuple):
    title: str
    folder: str
    max_steps: int


SUITES: dict[SuiteName, Suite] = {
    "spatial": Suite("Spatial", "libero_spatial", 220),
    "object": Suite("Object", "libero_object", 280),
    "goal": Suite("Goal", "libero_goal", 300),
    "long": Suite("Long", "libero_10", 520),
    "90": Suite("LIBERO-90", "libero_90", 400),
}
USUAL: tuple[SuiteName, ...] = ("spatial", "object", "goal", "long")  # which papers average


def suite_tasks(home: Path, names: Sequence[SuiteName]) -> Iterator[OfficialTask]:
    for suite in (SUITES[name] for name in names):
        for file in task_files(home, suite.folder):
            yield OfficialTask(
                name=file.stem,
                instruction=instruction_of(file.stem),
                bddl=file.read_text(encoding="utf-8"),
                file=f"{suite.folder}/{file.stem}",
                max_steps=suite.max_steps,
                rung=suite.title,
            )


def instruction_of(name: str) -> str:
    """LIBERO words a task by its file's name, and not by the `:language` in the file."""
    return re.sub(r"^[A-Z_]+SCENE\d+_", "", name).replace("_", " ")


def paper_tables(results: Sequence[Result]) -> Iterator[PaperTable]:
    """A row for each method with the suites and their average, and then each suite's tasks."""
    from rungwise.core.statistics import estimate

    usual, metric = [SUITES[name].title for name in USUAL], results[0].metrics[0]
    plain = {r.model.label: r.trials[r.trials["condition"].isna()] for r in results}
    by_suite = {}
    for result in results:
        trials = plain[result.model.label]
        suites = {s.rung: s for s in result.scores if s.rung and s.condition is None}
        row = {title: suites.pop(title) for title in usual if title in suites}
        strata = [stratum for stratum in result.scope.population if stratum.rung in usual]
        averaged = trials[trials["rung"].isin(usual)]
        # A server that stops after three suites must not leave their mean as the average.
        is_scored = (averaged["status"] != "error").groupby(averaged["item"]).any()
        if len(row) == len(usual) and is_scored.all():
            average = estimate(averaged, metric, strata)
            row |= {"Average": average} if average else {}
        by_suite[result.model.label] = row | suites
    starts = " or ".join(map(str, sorted({result.settings["rollouts"] for result in results})))
    caption = f"Success on LIBERO, with 95% intervals over tasks. Start states per task: {starts}."
    yield PaperTable(caption=caption, scores=by_suite)
    for title in (suite.title for suite in SUITES.values()):
        by_task = {
            label: {
                str(name).replace("_", " "): score
                for name, episodes in trials[trials["rung"] == title].groupby("item")
                # With one task, the interval is over its episodes.
                if (
                    score := estimate(
                        episodes.assign(item=episodes["sample"], cluster=episodes["sample"]), metric
                    )
                )
            }
            for label, trials in plain.items()
        }
        if any(by_task.values()):
            caption = f"Success on each task of {title}, with 95% intervals over start states."
            yield PaperTable(caption=caption, scores=by_task, row_heading="Task")
