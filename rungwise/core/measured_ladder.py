"""Measured ladders: rungs by how often other models solved each problem.

    <root>/ladders/<name>.json   never changed, so that later models get the same rungs

docs/guides/questions.md describes the setting `rungs`, and perf/measured_rungs.py measures what it
gives.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from statistics import fmean
from typing import Self, TypeVar

from pydantic import BaseModel

from rungwise.core.comparison import problems_of
from rungwise.core.errors import UsageError
from rungwise.core.model import Model
from rungwise.core.results import Result
from rungwise.core.store import Store
from rungwise.core.store.checksum import read_verified
from rungwise.core.store.fingerprint import fingerprint

K = TypeVar("K")

MEASURED = "measured"
RUNGS = 5
_NAME = re.compile(rf"{MEASURED}:([0-9a-f]{{6}})")


class MeasuredLadder(BaseModel):
    """A frozen assignment of a data set's problems to rungs of measured difficulty."""

    dataset: str
    models: dict[str, str]  # the spec of each label whose results were used
    rungs: dict[str, int]  # by `problem_key`; 1 is the easiest
    made_at: datetime

    @classmethod
    def measure(cls, dataset: str, results: Sequence[Result]) -> Self:
        """Measure a ladder from complete results on one set, by their headline metric."""
        solved = defaultdict[str, list[float]](list)
        for result in results:
            for key, rate in _solve_rates(result).items():
                solved[key].append(rate)
        rates = {key: fmean(each) for key, each in solved.items()}
        return cls(
            dataset=dataset,
            models={result.model.label: result.model.spec for result in results},
            rungs=rungs_by_solve_rate(rates, len(results)),
            made_at=datetime.now(UTC),
        )

    @classmethod
    def read(cls, store: Store, name: str) -> Self:
        try:
            if match := _NAME.fullmatch(name):
                file = store.root / "ladders" / f"{match[1]}.json"
                return cls.model_validate_json(read_verified(file))
        except (FileNotFoundError, ValueError):
            pass
        raise UsageError(
            f"rungs: the store has no ladder '{name}'. `rungwise run --set rungs={MEASURED}` finds "
            "or makes one."
        )

    def save(self, store: Store) -> str:
        """Store the ladder and return its content-based name, such as `measured:3fa9c1`."""
        digits = fingerprint(self.model_dump(exclude={"made_at"}))[:6]
        if not (store.root / (path := f"ladders/{digits}.json")).exists():
            store.write(path, self.model_dump_json())
        return f"{MEASURED}:{digits}"

    def was_measured_with(self, model: Model) -> bool:
        return model.label in self.models or model.spec in self.models.values()


def problem_key(text: str) -> str:
    """Identify a problem by its text, since its id may be a row number in a file that is edited."""
    return fingerprint(" ".join(text.split()))


def rungs_by_solve_rate(rates: Mapping[K, float], models: int) -> dict[K, int]:
    """Group problems into at most five rungs. The easiest and hardest rungs are the largest.

    A limited run takes as many problems from each rung. Here each rung has the same total standard
    deviation, which makes that Neyman's allocation: the one with the least error.
    """

    def deviation(rate: float) -> float:
        chance = (rate * models + 1) / (models + 2)  # that a further model solves it
        return math.sqrt(chance * (1 - chance))

    weights = defaultdict[float, float](float)
    for rate in rates.values():
        weights[-round(rate, 9)] += deviation(rate)
    rung_of = equal_parts(weights, RUNGS)
    return {key: rung_of[-round(rate, 9)] for key, rate in rates.items()}


def equal_parts(weights: Mapping[float, float], count: int) -> dict[float, int]:
    """Numbers the values from 1, in at most `count` runs of about equal weight."""
    total, below = sum(weights.values()), 0.0
    parts, numbers = {}, dict[int, int]()
    for value, weight in sorted(weights.items()):
        part = int(count * (below + weight / 2) / total)
        parts[value] = numbers.setdefault(part, len(numbers) + 1)
        below += weight
    return parts


def _solve_rates(result: Result) -> dict[str, float]:
    trials, headline, problems = result.trials, result.headline, problems_of(result)
    trials = trials[trials["condition"].fillna("") == ((headline and headline.condition) or "")]
    means = trials.groupby("item")[f"metrics.{result.metrics[0].key}"].mean().dropna()
    return {problem_key(problems[str(item)]): float(rate) for item, rate in means.items()}
