"""Pairs the trials of two results by item."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rungwise.core.errors import UsageError
from rungwise.core.results import Result
from rungwise.core.trials import Stratum, read_details

if TYPE_CHECKING:
    import pandas as pd

CELL = ["condition", "split"]
ITEM = [*CELL, "item"]
# The detail that states an item, by which items of imported trials are recognised.
PROBLEM_LABEL = "Problem"

_LADDER = ["rung", "rung_order", "cluster"]


class NotComparableError(UsageError):
    """Two results that are not on the same items."""


@dataclass(frozen=True)
class PairedTrials:
    """The trials on items that both results answered, under the same names and rungs."""

    baseline: "pd.DataFrame"
    candidate: "pd.DataFrame"
    population: Sequence[Stratum]
    rung_name: str

    def within(self, condition: str | None, split: str | None) -> "PairedTrials":
        before, after = (
            trials[(trials[CELL].fillna("") == [condition or "", split or ""]).all(axis="columns")]
            for trials in (self.baseline, self.candidate)
        )
        return replace(self, baseline=before, candidate=after)


def pair(baseline: Result, candidate: Result) -> PairedTrials:
    """Pair two results' trials. Raises NotComparableError if they share no item."""
    before, after = baseline.trials, candidate.trials
    population = baseline.scope.population or candidate.scope.population
    rung_name = baseline.rung_name
    if baseline.imported_from or candidate.imported_from:
        population = []
        after = after.assign(item=after["item"].map(_same_items(baseline, candidate)))
        before, after = _in_shared_cells(before, after[after["item"].notna()])
        if before["rung"].isna().all():
            before, rung_name = _on_ladder_of(after, before), candidate.rung_name
        else:
            after = _on_ladder_of(before, after)
    elif _data(baseline) != _data(candidate):
        raise NotComparableError(
            f"{baseline.request} and {candidate.request} are on different data, so their items "
            "cannot be paired. Run both on the same source, profile and settings."
        )
    if _keys(before).intersection(_keys(after)).empty:
        raise NotComparableError(
            f"{baseline.request} and {candidate.request} have no item in common."
        )
    before, after = (trials[trials["status"] != "error"] for trials in (before, after))
    keys = _keys(before), _keys(after)
    return PairedTrials(
        before[keys[0].isin(keys[1])], after[keys[1].isin(keys[0])], population, rung_name
    )


def _data(result: Result) -> tuple[str, str]:
    return result.benchmark, result.scope.data_digest


def _same_items(baseline: Result, candidate: Result) -> dict[str, str]:
    """The baseline's name for each of the candidate's items.

    Items match by their problem's text or else by id. Ids are often mere row numbers, so they do
    not count where the problems differ, though one may be the other set in a prompt.
    """
    theirs, ours = problems_of(baseline), problems_of(candidate)
    times = Counter([*theirs.values(), *ours.values()])
    by_text = {text: item for item, text in theirs.items() if text and times[text] == 2}
    same = {item: by_text[text] for item, text in ours.items() if text in by_text}
    taken = set(same.values())
    for item, text in ours.items():
        free = item in theirs and item not in same and item not in taken
        if free and (text in theirs[item] or theirs[item] in text):
            same[item] = item
    return same


def problems_of(result: Result) -> dict[str, str]:
    """Each item's problem with its spacing evened out, or "" if the trials do not state it."""
    stated = (
        next((detail.text for detail in details if detail.label == PROBLEM_LABEL), "")
        for details in read_details(result.artifact("trials"))
    )
    by_item = dict(zip(result.trials["item"], stated, strict=True))
    return {item: " ".join(text.split()) for item, text in by_item.items()}


def _in_shared_cells(
    before: "pd.DataFrame", after: "pd.DataFrame"
) -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """Tools name their conditions differently: if none is shared, each one's first is taken."""
    cells = _keys(before, CELL), _keys(after, CELL)
    if before.empty or after.empty or cells[1].isin(cells[0]).any():
        return before, after
    before, after = before[cells[0].isin(cells[0][:1])], after[cells[1].isin(cells[1][:1])]
    return before.assign(condition=None, split=None), after.assign(condition=None, split=None)


def _on_ladder_of(leader: "pd.DataFrame", trials: "pd.DataFrame") -> "pd.DataFrame":
    ladder = leader[["item", *_LADDER]].drop_duplicates("item")
    return trials.drop(columns=_LADDER).merge(ladder, on="item", validate="many_to_one")


def _keys(trials: "pd.DataFrame", columns: list[str] = ITEM) -> "pd.MultiIndex":
    import pandas as pd

    return pd.MultiIndex.from_frame(trials[columns].astype("str").fillna(""))
