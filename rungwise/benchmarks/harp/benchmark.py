"""The declaration of `harp`: mathematics problems on a ladder of levels, HARP's or your own."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

from rungwise.benchmarks.harp import asking, ingest
from rungwise.benchmarks.harp.asking import ProblemItem
from rungwise.benchmarks.harp.audit import Audit
from rungwise.benchmarks.harp.claims import CLAIMS
from rungwise.benchmarks.harp.dataset import (
    NAMED_SOURCES,
    SAMPLE,
    SAMPLE_LABEL,
    Dataset,
    inspect_source,
)
from rungwise.benchmarks.harp.marking import mark
from rungwise.benchmarks.harp.metrics import ACCURACY, CUT_OFF, NO_ANSWER, sampling_metrics
from rungwise.benchmarks.harp.settings import HarpSettings
from rungwise.core.artifact import Artifact
from rungwise.core.errors import InputError
from rungwise.core.findings import CheckReport, Finding
from rungwise.core.metrics import Metric
from rungwise.core.model import Model
from rungwise.core.request import Profile
from rungwise.core.results import Result
from rungwise.core.sections import Section
from rungwise.core.settings import validated
from rungwise.core.stage import Evaluation, Stage
from rungwise.core.store import Store
from rungwise.language import Attempt, LanguageBenchmark, Outcome, Prompt

_SUFFIXES = {
    ".jsonl",
    ".ndjson",
    ".json",
    ".csv",
    ".tsv",
    ".txt",
    ".parquet",
    ".zip",
    ".gz",
    ".xlsx",
}
_PROFILES: Mapping[Profile, Mapping[str, Any]] = {
    "smoke": {"max_tokens": 128},
    "cpu": {"max_tokens": 1024},
}
_LOCAL_MODEL_LIMITS = {"smoke": 12, "cpu": 60}


class Harp(LanguageBenchmark[HarpSettings, ProblemItem]):
    name = "harp"
    title = "HARP"
    description = (
        "Mathematics problems by level of difficulty: HARP's US contest problems, or your own."
    )
    rung_name = "level"
    settings_type = HarpSettings
    profiles = _PROFILES
    metrics = (ACCURACY, CUT_OFF, NO_ANSWER)
    claims = CLAIMS
    named_sources = NAMED_SOURCES
    recognises_loosely = True
    shows_math = True

    def metrics_for(self, settings: HarpSettings) -> Sequence[Metric]:
        return [*self.metrics, *sampling_metrics(settings.samples)]

    def dataset_name(self, source: str | None, profile: Profile, settings: HarpSettings) -> str:
        return super().dataset_name(ingest.source_or_default(source, profile), profile, settings)

    def default_limit(self, source: str | None, profile: Profile, model: Model) -> int | None:
        """On two cores, a local model would take days over all of HARP."""
        built_in = source is None or source in NAMED_SOURCES
        return _LOCAL_MODEL_LIMITS.get(profile) if built_in and model.kind == "hf" else None

    def item_stages(self) -> Sequence[Stage[HarpSettings]]:
        return ingest.PROBLEMS, ingest.AUDIT

    def items(self, evaluation: Evaluation[HarpSettings]) -> Sequence[ProblemItem]:
        return asking.items_of(ingest.unchecked_dataset(evaluation), evaluation.settings)

    def read_items(self, artifact: Artifact, settings: HarpSettings) -> Sequence[ProblemItem]:
        return asking.items_of(Dataset.read(artifact), settings)

    def prompts(self, item: ProblemItem, settings: HarpSettings) -> Sequence[Prompt]:
        return asking.prompts_for(item, settings)

    def score(self, attempt: Attempt[ProblemItem]) -> Outcome:
        return mark([attempt])[0]

    def score_samples(self, attempts: Sequence[Attempt[ProblemItem]]) -> Sequence[Outcome]:
        return mark(attempts)

    def expert_reply(self, item: ProblemItem, prompt: Prompt) -> str:
        return asking.worked_reply(item.problem, asking.condition_of(prompt))

    def random_reply(
        self, item: ProblemItem, prompt: Prompt, items: Sequence[ProblemItem], rng: Random
    ) -> str:
        """Any letter, or the answer to any other problem."""
        if asking.condition_of(prompt).asks_for_letter:
            return f"Answer: {rng.choice(list(item.problem.lettered_options))}"
        others = [drawn for drawn in rng.sample(items, min(2, len(items))) if drawn is not item]
        return f"Answer: {others[0].answer if others else rng.randrange(1000)}"

    def protocol(self, evaluation: Evaluation[HarpSettings]) -> str:
        return asking.describe_protocol(evaluation.settings)

    def stand_in(self, evaluation: Evaluation[HarpSettings]) -> str | None:
        return SAMPLE_LABEL if ingest.source_of(evaluation) == SAMPLE else None

    def recognises(self, path: Path) -> bool:
        return path.is_file() and path.suffix.lower() in _SUFFIXES

    def check(self, path: Path, options: Mapping[str, Any]) -> CheckReport:
        settings = validated(HarpSettings, options)
        try:
            dataset, findings = inspect_source(path, settings.columns)
            other = settings.overlap_with
            audit = Audit.of(
                dataset.problems, ingest.second_file(other, settings, Store()) if other else None
            )
        except InputError as error:
            fault = Finding("error", "unreadable", error.where, error.cause)
            return CheckReport("problems", findings=[fault])
        findings += [*audit.solution_findings(), *audit.repeat_findings()]
        return CheckReport("problems", dataset.counts, findings)

    def sections(self, results: Sequence[Result]) -> Sequence[Section]:
        from rungwise.benchmarks.harp.analyses import sections

        return sections(results)
