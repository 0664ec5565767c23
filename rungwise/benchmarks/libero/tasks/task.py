"""A benchmark's tasks: each a problem with a name, a kind and a split."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from rungwise.benchmarks.libero.tasks.bddl import dumps
from rungwise.benchmarks.libero.tasks.problem import Problem, Rectangle, Region
from rungwise.core.store.fingerprint import fingerprint

Kind = Literal["combination", "first_step", "second_step", "chain", "file"]
TABLE, CABINET, STOVE, PLATE = "main_table", "wooden_cabinet_1", "flat_stove_1", "plate_1"
CABINET_TOP, BURNER = f"{CABINET}_top_side", f"{STOVE}_cook_region"
TOP_DRAWER, MIDDLE_DRAWER = f"{CABINET}_top_region", f"{CABINET}_middle_region"
FIXTURES = {TABLE: "table", CABINET: "wooden_cabinet", STOVE: "flat_stove"}
FIXTURE_REGIONS = (
    *(Region(f"{level}_region", CABINET) for level in ("top", "middle", "bottom")),
    Region("top_side", CABINET),
    Region("cook_region", STOVE),
)
RUNGS = ("seen step", "seen chain", "held-out step", "held-out chain")


@dataclass(frozen=True)
class Task:
    name: str
    problem: Problem
    kind: Kind
    held_out: bool = False

    @property
    def split(self) -> str:
        return "unseen" if self.held_out else "seen"

    @property
    def rung(self) -> str:
        return RUNGS[2 * self.held_out + (len(self.problem.steps) > 1)]

    @cached_property
    def key(self) -> str:
        """A digest of the problem, without its name. Seeds and journal entries derive from it."""
        return fingerprint(dumps(self.problem))


def on_table(
    name: str,
    x: float,
    y: float,
    half: tuple[float, float] = (0.01, 0.01),
    yaw: tuple[float, float] | None = None,
) -> Region:
    return Region(name, TABLE, (Rectangle.around(x, y, *half),), (yaw,) if yaw else ())


def numbered(tasks: Iterable[Task]) -> Iterator[Task]:
    """Gives a name that comes again the suffix `_2`, then `_3`, as LIBERO-Gen does."""
    times: Counter[str] = Counter()
    for task in tasks:
        times[task.name] += 1
        yield (
            task if times[task.name] == 1 else replace(task, name=f"{task.name}_{times[task.name]}")
        )
