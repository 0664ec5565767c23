"""Fast checks that let valid data skip Great Expectations, which takes two CPU seconds to import.

A fast check can only pass a rule. Any rule that it does not pass, or does not know, goes to Great
Expectations, which decides and names the rows. Tests compare the two on random tables.
"""

from collections.abc import Callable, Collection, Mapping
from inspect import signature
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame


def certainly_passes(frame: "DataFrame", expectation: str, arguments: Mapping[str, Any]) -> bool:
    """True if the table certainly meets the expectation, and False if it may fail."""
    fast_check = _FAST_CHECKS.get(expectation)
    if fast_check is None or not arguments.keys() <= signature(fast_check).parameters.keys():
        return False
    try:
        return bool(fast_check(frame, **arguments))
    except (KeyError, TypeError, ValueError):  # a column is missing, or has values of another type
        return False


def _not_null(frame: "DataFrame", column: str) -> Any:
    return frame[column].notna().all()


def _unique(frame: "DataFrame", column: str) -> Any:
    return frame[column].dropna().is_unique


def _in_set(frame: "DataFrame", column: str, value_set: Collection[object]) -> Any:
    return frame[column].dropna().isin(value_set).all()


def _between(
    frame: "DataFrame", column: str, min_value: float | None = None, max_value: float | None = None
) -> Any:
    values = frame[column].dropna()
    return (
        values.dtype.kind in "iuf"
        and (min_value is None or (values >= min_value).all())
        and (max_value is None or (values <= max_value).all())
    )


def _no_match(frame: "DataFrame", column: str, regex: str) -> Any:
    return not frame[column].dropna().astype(str).str.contains(regex).any()


def _equal(
    frame: "DataFrame",
    column_A: str,  # noqa: N803 - Great Expectations' names
    column_B: str,  # noqa: N803
    ignore_row_if: str = "both_values_are_missing",
) -> Any:
    how = {"both_values_are_missing": "all", "either_value_is_missing": "any"}[ignore_row_if]
    pairs = frame.dropna(subset=[column_A, column_B], how=how)
    return (pairs[column_A] == pairs[column_B]).all(skipna=False)


_FAST_CHECKS: dict[str, Callable[..., Any]] = {
    "expect_column_values_to_not_be_null": _not_null,
    "expect_column_values_to_be_unique": _unique,
    "expect_column_values_to_be_in_set": _in_set,
    "expect_column_values_to_be_between": _between,
    "expect_column_values_to_not_match_regex": _no_match,
    "expect_column_pair_values_to_be_equal": _equal,
}
