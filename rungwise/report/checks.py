"""The data checks behind a group of results, as their artifacts' manifests record them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from rungwise.core.benchmark import Benchmark
from rungwise.core.findings import Finding, errors_in
from rungwise.core.results import Result
from rungwise.core.store.artifact import DamagedError


@dataclass
class CheckSummary:
    """One check, over every result whose artifacts it was run on."""

    stage: str
    name: str
    description: str
    # With the models concerned, or with none where that is all of them.
    findings: dict[Finding, list[str]] = field(default_factory=dict)

    @property
    def status(self) -> Literal["failed", "warning", "passed"]:
        return "failed" if errors_in(self.findings) else "warning" if self.findings else "passed"


@dataclass
class Provenance:
    """What the manifests of a group's artifacts say."""

    checks: list[CheckSummary]
    # By model label, then stage: the numbers and short texts of its metadata.
    facts: dict[str, dict[str, dict[str, Any]]]
    damaged: dict[str, str]  # by model label


def collect_provenance(results: Sequence[Result], benchmark: Benchmark[Any] | None) -> Provenance:
    """Collect the checks and metadata from the manifests of the results' artifacts."""
    stages = benchmark.stages() if benchmark else ()
    described = {(s.name, check.name): check.description for s in stages for check in s.checks}
    checks: dict[tuple[str, str], CheckSummary] = {}
    provenance = Provenance([], {}, {})
    for result in results:
        label = result.model.label
        facts = provenance.facts[label] = {}
        for stage in result.artifacts:
            try:
                manifest = result.artifact(stage).manifest
            except DamagedError as error:
                provenance.damaged[label] = str(error)
                continue
            facts[stage] = {
                key: value
                for key, value in manifest.metadata.items()
                if isinstance(value, str | int | float)
            }
            for name, findings in manifest.checks.items():
                if not (findings or manifest.files):  # an empty stage had nothing to check
                    continue
                fresh = CheckSummary(stage, name, described.get((stage, name), ""))
                outcome = checks.setdefault((stage, name), fresh)
                for finding in dict.fromkeys(findings):
                    outcome.findings.setdefault(finding, []).append(label)
    for outcome in checks.values():
        for models in outcome.findings.values():
            if len(models) == len(results):
                models.clear()
    provenance.checks = list(checks.values())
    return provenance
