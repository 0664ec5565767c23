"""What follows from all current results together: the claims' verdicts and the report."""

from pathlib import Path
from typing import Any

from rungwise.core.benchmark import Benchmark
from rungwise.core.claims import ClaimVerdict, judge_claims
from rungwise.core.files import write_whole
from rungwise.core.fingerprint import code_digest, fingerprint
from rungwise.core.results import comparable_groups, current_results
from rungwise.core.store import Store
from rungwise.lab.lab import Lab
from rungwise.lab.regression import check_overdue_regressions


def verdicts_of(store: Store, benchmark: Benchmark[Any]) -> list[ClaimVerdict]:
    """The benchmark's claims on its current results. Only groups that changed are judged again."""
    state = f"claims/{benchmark.name}"
    known = store.read_state(state) or {}
    judged = {}
    ours = (r for r in current_results(store, benchmark.name) if r.scores and not r.imported_from)
    for group in comparable_groups(ours) if benchmark.claims else ():
        key = fingerprint([[result.id for result in group], _code_of(benchmark)])
        judged[key] = known.get(key) or [
            verdict.model_dump(mode="json") for verdict in judge_claims(benchmark.claims, group)
        ]
    if judged != known:
        store.write_state(state, judged)
    return [ClaimVerdict.model_validate(verdict) for group in judged.values() for verdict in group]


def reported_benchmarks(lab: Lab) -> dict[str, Benchmark[Any]]:
    """The benchmarks that have results and whose code is here."""
    names = {result.benchmark for result in current_results(lab.store)}
    return lab.benchmarks.working(names)[0]


def report_stamp(lab: Lab) -> str:
    """Changes whenever the report would."""
    regression = lab.declared.regression
    return fingerprint(
        {
            "results": [result.id for result in current_results(lab.store)],
            "state": [lab.store.read_state(name) for name in ("skipped", "regressions", "drift")],
            "baseline": regression and [regression.baseline, regression.margin],
            "benchmarks": [_code_of(benchmark) for benchmark in reported_benchmarks(lab).values()],
            "code": code_digest("rungwise.report"),
        }
    )


def current_report(lab: Lab) -> Path | None:
    """The report's first page, if the report is up to date."""
    index, stamp = lab.report_folder / "index.html", _stamp_file(lab)
    built = index.exists() and stamp.exists()
    return index if built and stamp.read_text() == report_stamp(lab) else None


def publish_report(lab: Lab, *, again: bool = False) -> Path:
    """Brings the lab's own report up to date, and gives its first page."""
    with lab.store.machine_locks.exclusive("report"):
        if not again and (index := current_report(lab)):
            return index
        check_overdue_regressions(lab)
        # Taken first: a result that lands during the build must leave the report stale.
        stamp = report_stamp(lab)
        index = write_report(lab, lab.report_folder)
        write_whole(_stamp_file(lab), stamp)
        return index


def write_report(lab: Lab, folder: Path) -> Path:
    from rungwise.report.site import build_site

    benchmarks = reported_benchmarks(lab)
    verdicts = [v for benchmark in benchmarks.values() for v in verdicts_of(lab.store, benchmark)]
    return build_site(lab.store, benchmarks, verdicts, folder)


def _stamp_file(lab: Lab) -> Path:
    return lab.home / "report.stamp"


def _code_of(benchmark: Benchmark[Any]) -> str:
    module = type(benchmark).__module__
    ours = module.startswith("rungwise.benchmarks.")
    declaration = ".".join(module.split(".")[:3]) if ours else module
    return code_digest(declaration, "rungwise.core.claims", "rungwise.core.statistics")
