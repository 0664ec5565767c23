"""The paper's analyses, as sections of the report."""

from collections.abc import Sequence

from rungwise.core.results import Result
from rungwise.core.sections import Section


def sections(results: Sequence[Result]) -> list[Section]:
    return []
