"""Attempts that depend on another process, and so may end in an error instead of an outcome."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from rungwise.core.stage import S, Step
from rungwise.remote.link import AttemptError

Job = TypeVar("Job")
ERROR = "error"
_CAUSES_NAMED = 3


def attempted(
    step: Step[S],
    identity: Mapping[str, Any],
    jobs: Mapping[str, Job],
    work: Callable[[Job], dict[str, Any]],
    label: str,
    on_error: Callable[[], None] = lambda: None,  # such as stopping a robot
) -> dict[str, Any]:
    """Each job's outcome by its key, or `{ERROR: cause}`. Only errors are worked on again."""
    with step.journal(identity) as journal:
        entries = journal.read(jobs)
        with step.resources.progress.task(label, len(jobs), len(entries)) as advance:
            for key in [key for key in jobs if key not in entries]:
                try:
                    entries[key] = work(jobs[key])
                except AttemptError as error:
                    on_error()
                    entries[key], step.out.partial = {ERROR: str(error)}, True
                else:
                    journal.append(key, entries[key])
                advance(1)
    return entries


def error_notes(causes: Iterable[str]) -> list[str]:
    """The commonest causes, for `Scope.notes`."""
    commonest = Counter(causes).most_common(_CAUSES_NAMED)
    return [f"{count} {'error' if count == 1 else 'errors'}: {cause}" for cause, count in commonest]
