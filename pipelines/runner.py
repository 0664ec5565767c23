"""Brings requests up to date, as `make` would. Dagster is imported only if there is work."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from rungwise.core.errors import RungwiseError, RunStoppedError
from rungwise.core.progress import Progress
from rungwise.core.request import Request
from rungwise.core.resources import Resources
from rungwise.core.results import Result, current_results, save_request, stored_request
from rungwise.core.stage import Evaluation
from rungwise.lab.lab import Lab
from rungwise.lab.planner import Plan
from rungwise.lab.publishing import current_report

if TYPE_CHECKING:
    from dagster import DagsterInstance

    from rungwise.pipelines.launcher import Launcher


@dataclass(frozen=True)
class Outcome:
    """How one request ended: with a result, or with an error."""

    request: Request
    result: Result | None = None
    error: RungwiseError | None = None
    reused: bool = False  # nothing had to run
    caveat: str | None = None  # why what was reused may come from other weights

    @property
    def succeeded(self) -> bool:
        return self.result is not None and not self.result.has_errors


@dataclass
class Runner:
    lab: Lab
    resources: Resources
    verbose: bool = False
    instance: "DagsterInstance | None" = None
    _cleanup: ExitStack = field(default_factory=ExitStack)

    @classmethod
    @contextmanager
    def open(
        cls,
        lab: Lab,
        progress: Progress | None = None,
        *,
        verbose: bool = False,
        instance: "DagsterInstance | None" = None,
    ) -> Iterator["Runner"]:
        with ExitStack() as cleanup:
            resources = cleanup.enter_context(lab.resources(progress))
            yield cls(lab, resources, verbose, instance, cleanup)

    def plan(self, request: Request) -> Plan:
        return Plan(Evaluation(self.lab.benchmarks[request.benchmark], request, self.resources))

    def run_all(
        self, requests: Sequence[Request], on_outcome: Callable[[Outcome], None] = lambda _: None
    ) -> list[Outcome]:
        """A failed request stops no other. An exhausted budget or account stops them all."""
        outcomes = []
        with self.lab.store.in_use():
            # All are saved first, so that an interrupted `--fresh` resumes for each of them.
            for request in requests:
                if request != stored_request(self.lab.store, request.benchmark, request.key):
                    save_request(self.lab.store, request)
            for request in requests:
                outcomes.append(self._outcome(request))
                on_outcome(outcomes[-1])
                if isinstance(outcomes[-1].error, RunStoppedError):
                    break
        return outcomes

    def publish(self) -> Path | None:
        """Refreshes claims, leaderboard and report, and gives the report's first page, if any."""
        if index := current_report(self.lab):
            return index
        if not current_results(self.lab.store):
            return None
        self._launcher.publish()
        return self.lab.report_folder / "index.html"

    def _outcome(self, request: Request) -> Outcome:
        try:
            plan = self.plan(request)
            if result := plan.reusable_result():
                caveat = plan.evaluation.model_identity.caveat
                return Outcome(request, result, reused=True, caveat=caveat)
            # A new plan: what the first one found may be partial, and is about to be replaced.
            plan = Plan(plan.evaluation)
            self._launcher.evaluate(plan)
            return Outcome(request, plan.finish())
        except RungwiseError as error:
            return Outcome(request, error=error)
        except Exception as error:
            if self.verbose:
                raise
            message = f"{type(error).__name__}: {error} (--verbose shows the traceback)"
            return Outcome(request, error=RungwiseError(message))

    @cached_property
    def _launcher(self) -> "Launcher":
        from rungwise.pipelines.instance import open_instance
        from rungwise.pipelines.launcher import Launcher

        instance = self.instance or self._cleanup.enter_context(open_instance(self.lab))
        return Launcher(self.lab, self.resources, instance, self.verbose)
