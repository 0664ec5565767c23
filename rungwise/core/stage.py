"""A stage is one box of a benchmark's data flow: one cached artifact, and one Dagster asset."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from rungwise.core.model import Model, ModelIdentity
from rungwise.core.request import Request
from rungwise.core.resources import Resources
from rungwise.core.settings import Settings
from rungwise.core.store import Store
from rungwise.core.store.artifact import Artifact, Draft
from rungwise.core.store.fingerprint import fingerprint
from rungwise.core.store.journal import Journal
from rungwise.core.utils.files import marked

if TYPE_CHECKING:
    from rungwise.core.benchmark import Benchmark

S = TypeVar("S", bound=Settings)
Job = TypeVar("Job")


@dataclass
class Evaluation(Generic[S]):
    """A request with all that is needed to carry it out."""

    benchmark: "Benchmark[S]"
    request: Request
    resources: Resources
    dry_run: bool = False  # if so, nothing may be asked of a model, not even to recognise it

    @cached_property
    def settings(self) -> S:
        return self.benchmark.resolve_settings(self.request.profile, self.request.settings)

    @cached_property
    def model_identity(self) -> ModelIdentity:
        """Looked up once, and only when asked for: data is checked before any model is touched."""
        return self.benchmark.identify(self)

    @property
    def model(self) -> Model:
        return self.request.model

    @property
    def store(self) -> Store:
        return self.resources.store

    def journal(self, identity: Mapping[str, Any]) -> Journal:
        """The attempts of whatever `identity` names, such as a model's revision, in this epoch."""
        name = fingerprint({"identity": identity, "epoch": self.request.epoch})
        return Journal(self.store.root / "journals" / name)


@dataclass(frozen=True)
class Failure:
    """An attempt that could not be finished, through no fault of the model's."""

    cause: str


class FilesRead:
    """Tracks the files that a user's code reads, so that an edit invalidates what it built.

    This base class tracks nothing: built-in stages name their files in their identities.
    """

    def observing(self) -> AbstractContextManager[None]:
        return nullcontext()

    def digests(self) -> dict[str, str]:
        """The digests of the files read so far."""
        return {}

    def digests_for_slow_work(self) -> dict[str, str]:
        """The digests that cached attempts and parts depend on. Scoring code is not among them."""
        return {}

    def changed(self, digests: Mapping[str, str]) -> list[str]:
        """The files among `digests` that now have other content."""
        return []


@dataclass(frozen=True)
class Step(Generic[S]):
    """One stage being built for one evaluation."""

    evaluation: Evaluation[S]
    inputs: Mapping[str, Artifact]  # by the names in `Stage.needs`; all passed their checks
    out: Draft
    fingerprint: str
    files: FilesRead = field(default_factory=FilesRead)

    @property
    def settings(self) -> S:
        return self.evaluation.settings

    @property
    def resources(self) -> Resources:
        return self.evaluation.resources

    @property
    def workspace(self) -> Path:
        """A local folder for checkpoints. It survives a killed run, and is removed on success."""
        return marked(self.evaluation.store.home / "work" / self.fingerprint)

    def journal(self, identity: Mapping[str, Any]) -> Journal:
        """`Evaluation.journal`, recorded as something that this artifact needs."""
        journal = self.evaluation.journal(identity)
        self.out.journals.append(journal.folder.name)
        return journal

    def attempts(
        self,
        identity: Mapping[str, Any],
        jobs: Mapping[str, Job],
        work: Callable[[list[Job]], Iterable[dict[str, Any] | Failure]],
        label: str,
    ) -> dict[str, Any]:
        """Run jobs resumably, and return each job's outcome by its key.

        `work` gets the jobs that no run has finished, in order. A `Failure` is not journalled, so
        the next run tries that job again.
        """
        with self.journal(identity) as journal:
            entries = self._finished(identity, journal, jobs)
            missing, suffixes = [key for key in jobs if key not in entries], set[str]()
            with self.resources.progress.task(label, len(jobs), len(entries)) as advance:
                for key, entry in zip(missing, work([jobs[k] for k in missing]), strict=True):
                    entries[key] = entry
                    if isinstance(entry, Failure):
                        self.out.partial = True
                    else:
                        journal.append(key + self._files_suffix(identity, suffixes), entry)
                    advance(1)
        return entries

    def part(self, identity: Mapping[str, Any], build: Callable[["Step[S]"], None]) -> Artifact:
        """A piece that is cached by itself, such as one seed's training.

        `identity` must hold all that decides the piece, the digests of its inputs included. Store
        the returned artifact's `id`; later stages open it with `Store.artifact`.
        """

        def build_part(out: Draft) -> None:
            build(replace(self, out=out, fingerprint=fingerprint(identity)))
            out.reads |= self.files.digests_for_slow_work()

        part = self.evaluation.store.cached(
            identity, build_part, lambda manifest: not self.files.changed(manifest.reads)
        )
        self.out.uses.append(part.id)
        self.out.reads |= part.manifest.reads
        self.out.partial |= part.manifest.partial
        return part

    def _finished(
        self, identity: Mapping[str, Any], journal: Journal, keys: Collection[str]
    ) -> dict[str, Any]:
        """The journalled attempts that are still valid: those whose user files are unchanged."""
        entries = journal.read(keys)
        if read_before := self.evaluation.journal({"files read by": identity}).read():
            self.journal({"files read by": identity})
        for suffix, digests in read_before.items():
            if not self.files.changed(digests):
                found = journal.read({key + suffix for key in keys if key not in entries})
                entries |= {key.removesuffix(suffix): entry for key, entry in found.items()}
                self.out.reads |= digests if found else {}
        return entries

    def _files_suffix(self, identity: Mapping[str, Any], known: set[str]) -> str:
        digests = self.files.digests_for_slow_work()
        suffix = f"@{fingerprint(digests)}" if digests else ""
        if suffix and suffix not in known:
            known.add(suffix)
            with self.journal({"files read by": identity}) as index:
                index.append(suffix, digests)
        return suffix


@dataclass(frozen=True)
class Check:
    """A data check, shown as a Dagster asset check. Its stage calls `Draft.record_check`."""

    name: str  # an identifier that states the promise, such as `problems_are_valid`
    description: str
    blocking: bool = True  # False for one that only ever warns


@dataclass(frozen=True, kw_only=True)
class Stage(Generic[S]):
    """One step of a benchmark: a function that builds an artifact, and its cache identity."""

    name: str  # a noun, such as `problems`
    description: str  # what one row is
    build: Callable[[Step[S]], None]
    # All that decides the content, besides the inputs: settings, digests of users' files, the
    # model's revision, the epoch, and a `version` raised by hand or a `code_digest`. Never a path
    # or a device. Equal identities share one artifact. It runs in every plan, so it must be quick.
    identity: Callable[[Evaluation[S]], Mapping[str, Any]]
    needs: Sequence[str] = ()
    # Those of `needs` that count in its identity only if they hold files.
    optional_needs: Sequence[str] = ()
    checks: Sequence[Check] = ()
    # For a stage that runs a user's code, such as an environment. A plug-in's is observed anyway.
    files: Callable[[Evaluation[S]], FilesRead] | None = None
    pool: str | None = None  # on a cluster, its queue and Dagster pool: see `lab.executor`


@dataclass(frozen=True)
class LazyFunction:
    """A stage function that is imported only when called, so that planning stays fast."""

    module: str
    function: str

    def __call__(self, *arguments: Any) -> Any:
        return getattr(import_module(self.module), self.function)(*arguments)


later = LazyFunction
