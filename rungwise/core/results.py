"""Results and requests as the store keeps them.

<root>/results/<benchmark>/<key>/<time>-<id>.json   a key's history; one of them is current
<root>/requests/<benchmark>/<key>.json              what the UI runs for a key
<root>/former-requests/<benchmark>/<id>.json        replaced requests whose epoch still counts
"""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from pydantic import BaseModel, ConfigDict, PrivateAttr, TypeAdapter

from rungwise.core.metrics import Metric, Score
from rungwise.core.model import Model, ModelIdentity
from rungwise.core.request import Request
from rungwise.core.settings import merged
from rungwise.core.store import Store
from rungwise.core.store.artifact import FORMAT_VERSION, Artifact, NewerFormatError
from rungwise.core.store.checksum import read_verified, with_checksum
from rungwise.core.store.fingerprint import fingerprint
from rungwise.core.trials import DETAILS_FILE, TRIALS_FILE, Detail, Scope, trials_frame
from rungwise.core.utils.files import children, write_atomically

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")

_RESULT_FILE = re.compile(r"\d{8}T\d{12}-[0-9a-f]{8}\.json")


class Result(BaseModel):
    """One finished request. It describes itself, so it opens without its benchmark's code."""

    format_version: int = FORMAT_VERSION
    request: Request
    title: str
    rung_name: str
    rungs_are_ordered: bool = True
    rungs_across_splits: list[str] = []
    settings: dict[str, Any]  # every setting of the benchmark, resolved
    model_identity: ModelIdentity
    artifacts: dict[str, str]  # the id of each stage's artifact, in order
    scope: Scope
    metrics: list[Metric]
    # By condition and split in order of first appearance; in each, rungs in order, then overall.
    scores: list[Score]
    finished_at: datetime
    environment: dict[str, str] = {}  # library versions and compute: recorded, not hashed
    imported_from: str | None = None  # the kind of log, if the trials were made elsewhere
    # Of the model's settings that can change a result, so not of its concurrency or time-out.
    model_settings_digest: str | None = None
    size_settings: list[str] = []  # as `Benchmark.size_settings`
    # The content of each path that chose the data, by which it is recognised after a move.
    path_digests: dict[str, str] = {}

    _store: Store = PrivateAttr()

    @property
    def id(self) -> str:
        return f"{self.finished_at:%Y%m%dT%H%M%S%f}-{fingerprint(self.artifacts)[:8]}"

    @property
    def benchmark(self) -> str:
        return self.request.benchmark

    @property
    def dataset(self) -> str:
        return self.request.dataset

    @property
    def model(self) -> Model:
        return self.request.model

    @property
    def headline(self) -> Score | None:
        """The first metric, overall, in the first condition and split."""
        overall = (s for s in self.scores if s.rung is None and s.metric == self.metrics[0].name)
        return next(overall, None)

    @property
    def has_errors(self) -> bool:
        """Such a result stays unranked until a later run has retried them."""
        return any(score.errors for score in self.scores)

    @property
    def scored_trials(self) -> int:
        overall = (s for s in self.scores if s.rung is None and s.metric == self.metrics[0].name)
        return sum(score.n - score.errors for score in overall)

    def is_more_complete_than(self, other: "Result") -> bool:
        """Whether `other` is the same experiment, made smaller or cut short by errors."""
        is_smaller = self.request.limit != other.request.limit or self._is_resized(other)
        return (
            bool(is_smaller or other.has_errors or other.scope.unranked)
            and other.scored_trials < self.scored_trials
            and self.is_same_experiment(other)
        )

    def is_same_experiment(self, other: "Result") -> bool:
        """The same weights with the same settings on the same data, whatever the size or epoch."""
        digest, sizes = self.model_settings_digest, {*self.size_settings, *other.size_settings}
        # A later version of Rungwise may have more settings.
        compared = (self.settings.keys() & other.settings.keys()) - sizes
        return (
            self.model.spec == other.model.spec
            and self.model_identity.revision == other.model_identity.revision
            and self._has_same_data(other)
            and all(self.settings[key] == other.settings[key] for key in compared)
            and (
                self.model.settings == other.model.settings
                or (digest is not None and digest == other.model_settings_digest)
            )
        )

    def settings_beside(self, others: Iterable["Result"]) -> dict[str, Any]:
        """Its settings, for finding those in which it differs from `others`.

        A result from an older Rungwise lacks the settings that were added since. Where the others
        have those at their defaults, they are filled in, so that they do not count as differences.
        """
        made_here = (other for other in others if not (other.imported_from or self.imported_from))
        defaults = (_without(other.settings, other.request.settings) for other in made_here)
        return merged(*defaults, self.settings)

    def _is_resized(self, other: "Result") -> bool:
        sizes = {*self.size_settings, *other.size_settings}
        return any(self.settings.get(key) != other.settings.get(key) for key in sizes)

    def _has_same_data(self, other: "Result") -> bool:
        """The digest may cover a size, such as the number of episodes. The first stage does not."""
        first, others_first = (next(iter(r.artifacts.values())) for r in (self, other))
        is_same_source = first == others_first and self._is_resized(other)
        return is_same_source or self.scope.data_digest == other.scope.data_digest

    def metric(self, name: str) -> Metric:
        return next(metric for metric in self.metrics if metric.name == name)

    def artifact(self, stage: str) -> Artifact:
        return self._store.artifact(self.artifacts[stage])

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """The trials, as `trials_frame` lays them out. Do not change the frame: it is shared."""
        return trials_frame(self.artifact("trials").read_table(TRIALS_FILE))

    def details(self) -> list[list[Detail]]:
        """What there is to see in each trial, row for row with `trials`."""
        rows = self.artifact("trials").read_table(DETAILS_FILE)["details"].to_pylist()
        return [[Detail(**detail) for detail in row] for row in rows]

    def remembered(self, kind: type[T], identity: Any, work: Callable[[Self], T]) -> T:
        """Cache `work(self)` on disk, so that adding a model does not reread the others' trials.

        `identity` must cover everything else that affects the value, including the code's digest.
        """
        name = fingerprint([self.id, self.request.key, identity])
        file, adapter = (
            self._store.home / "derived" / f"{name}.json",
            _adapter(cast(Hashable, kind)),
        )
        try:
            found: T = adapter.validate_json(read_verified(file))["value"]
        except (OSError, ValueError, KeyError):
            found = work(self.model_copy())  # a copy, whose trials are freed afterwards
            with suppress(OSError):  # a read-only home only costs time
                write_atomically(file, with_checksum(adapter.dump_json({"value": found}).decode()))
        return found

    def in_store(self, store: Store) -> Self:
        self._store = store
        return self


def save_result(store: Store, result: Result) -> Result:
    path = f"results/{result.benchmark}/{result.request.key}/{result.id}.json"
    store.write(path, result.model_dump_json())
    return result.in_store(store)


def current_result(store: Store, request: Request) -> Result | None:
    """The key's newest result, unless an earlier one of the same experiment is fuller."""
    return current_in(store, _key_folder(store, request))


def latest_result(store: Store, request: Request) -> Result | None:
    """The key's newest result, even if it is not the current one."""
    return _last_readable(store, _key_folder(store, request))


def current_results(store: Store, benchmark: str | None = None) -> list[Result]:
    """Each key's current result."""
    found = (current_in(store, folder) for folder in key_folders(store, benchmark))
    return [result for result in found if result]


def current_in(store: Store, folder: Path) -> Result | None:
    newest = _last_readable(store, folder)
    if newest is None:
        return None
    if newest.request.stop:
        return _current_of(_history_in(store, folder))
    has_a_size = newest.request.limit or newest.size_settings
    if not (has_a_size or newest.has_errors or newest.scope.unranked):
        return newest  # nothing is fuller, so the history need not be read
    earlier = (read_result(store, file) for file in result_files(folder) if file.stem < newest.id)
    return _current_of([*filter(None, earlier), newest])


def _current_of(history: Sequence[Result]) -> Result:
    """A result that was stopped early displaces only a smaller one of the same experiment."""
    finished = [result for result in history if not result.request.stop]
    newest = (finished or history)[-1]
    same = (r for r in history if r is newest or newest.is_same_experiment(r))
    current, *later = same
    for result in later:
        if not current.is_more_complete_than(result):
            current = result
    return current


def result_history(store: Store, request: Request) -> list[Result]:
    """Every result of the request's key, oldest first."""
    return _history_in(store, _key_folder(store, request))


def damaged_results(store: Store, benchmark: str | None = None) -> list[Path]:
    """The files that would be their key's newest result if they could be read."""
    newest = (file for key in key_folders(store, benchmark) for file in result_files(key)[-1:])
    return [file for file in newest if not read_result(store, file)]


def key_folders(store: Store, benchmark: str | None = None) -> list[Path]:
    benchmarks = children(store.root / "results")
    return [key for b in benchmarks if benchmark in (None, b.name) for key in children(b)]


def result_files(folder: Path) -> list[Path]:
    """A key's results, oldest first, without any file that someone else put there."""
    return [file for file in children(folder) if _RESULT_FILE.fullmatch(file.name)]


def read_result(store: Store, file: Path) -> Result | None:
    """None if the file is damaged or gone."""
    try:
        result = Result.model_validate_json(read_verified(file))
    except (FileNotFoundError, ValueError):
        return None
    if result.format_version > FORMAT_VERSION:
        raise NewerFormatError(file, result.format_version)
    return result.in_store(store)


def comparable_groups(results: Iterable[Result]) -> list[list[Result]]:
    """Results that may share a ranking: the same benchmark, dataset, data and profile."""
    groups: dict[tuple[str, ...], list[Result]] = {}
    for result in results:
        key = (result.benchmark, result.dataset, result.request.profile, result.scope.data_digest)
        groups.setdefault(key, []).append(result)
    return [groups[key] for key in sorted(groups)]


def save_request(store: Store, request: Request) -> None:
    """Store the request for its key. A smaller limit does not replace the current result's."""
    request = request.resumed
    path = f"requests/{request.benchmark}/{request.key}.json"
    current = current_result(store, request) if request.limit else None
    if current and (current.request.limit or math.inf) > (request.limit or 0):
        whole = request.model_copy(update={"limit": current.request.limit})
        if current.request.model_copy(update={"epoch": request.epoch}) == whole:
            request = whole
    if _read_request(store.root / path) == request:
        return
    stored = stored_request(store, request.benchmark, request.key)
    if stored and stored.epoch and stored.model != request.model:
        # If its epoch were forgotten, that model's discarded responses would come back.
        former = f"former-requests/{stored.benchmark}/{fingerprint(stored)}.json"
        store.write(former, stored.model_dump_json())
    store.write(path, request.model_dump_json())


def stored_request(store: Store, benchmark: str, key: str) -> Request | None:
    if request := _read_request(store.root / "requests" / benchmark / f"{key}.json"):
        return request
    # Without its epoch, the key would go back to the responses from before a `--fresh`.
    result = _last_readable(store, store.root / "results" / benchmark / key)
    return result.request.resumed if result and not result.imported_from else None


def stored_requests(store: Store, benchmark: str | None = None) -> list[Request]:
    """Those of one benchmark, or of all."""
    files = _request_files(store.root / "requests", benchmark)
    return list(filter(None, (stored_request(store, f.parent.name, f.stem) for f in files)))


def former_requests(store: Store, benchmark: str | None = None) -> list[Request]:
    """Requests with a raised epoch, whose label has since been given to another model."""
    files = _request_files(store.root / "former-requests", benchmark)
    return list(filter(None, map(_read_request, files)))


def _without(settings: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """`settings` without the keys of `given`, at any depth."""
    return {
        key: _without(value, given[key]) if key in given else value
        for key, value in settings.items()
        if key not in given or (isinstance(value, Mapping) and isinstance(given[key], Mapping))
    }


@cache
def _adapter(kind: Any) -> TypeAdapter[dict[str, Any]]:
    return TypeAdapter(dict[str, kind], config=ConfigDict(ser_json_inf_nan="constants"))


def _key_folder(store: Store, request: Request) -> Path:
    return store.root / "results" / request.benchmark / request.key


def _history_in(store: Store, folder: Path) -> list[Result]:
    return [result for file in result_files(folder) if (result := read_result(store, file))]


def _last_readable(store: Store, folder: Path) -> Result | None:
    newest_first = (read_result(store, file) for file in reversed(result_files(folder)))
    return next(filter(None, newest_first), None)


def _request_files(root: Path, benchmark: str | None) -> list[Path]:
    folders = [root / benchmark] if benchmark else children(root)
    return [file for folder in folders for file in children(folder) if file.suffix == ".json"]


def _read_request(file: Path) -> Request | None:
    try:
        return Request.model_validate_json(read_verified(file))
    except (FileNotFoundError, ValueError):
        return None
