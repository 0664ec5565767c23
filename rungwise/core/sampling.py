"""Which items a limited run takes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from rungwise.core.fingerprint import fingerprint

T = TypeVar("T")


def spread_over_rungs(
    items: Sequence[T],
    limit: int | None,
    *,
    key: Callable[[T], str],
    rung: Callable[[T], Hashable],
) -> list[T]:
    """`limit` items in their given order, shared evenly among the rungs.

    Within a rung the draw is random, and depends on the items' keys alone. Samples are nested: a
    higher limit keeps every item of a lower one.
    """
    if limit is None or limit >= len(items):
        return list(items)
    taken_from: defaultdict[Hashable, int] = defaultdict(int)
    turns = []
    for index in sorted(range(len(items)), key=lambda index: fingerprint(key(items[index]))):
        its_rung = rung(items[index])
        turns.append((taken_from[its_rung], str(its_rung), index))
        taken_from[its_rung] += 1
    return [items[index] for index in sorted(index for *_, index in sorted(turns)[:limit])]
