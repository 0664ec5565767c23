"""Constrained RLHF: hold each reward where it stops helping. The methods are in `objectives.py`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rungwise.core.metrics import Metric
from rungwise.core.model import REFERENCES
from rungwise.core.results import Result
from rungwise.core.sections import Section
from rungwise.core.stage import Evaluation, Stage
from rungwise.rl.outcomes import Outcome
from rungwise.rl.study import Study, StudyRun
from rungwise.studies.constrained_rlhf import page
from rungwise.studies.constrained_rlhf.claims import claims
from rungwise.studies.constrained_rlhf.settings import (
    PROFILES,
    REWARDS,
    VERSION,
    ConstrainedRLHFSettings,
)
from rungwise.studies.constrained_rlhf.stages import shared_stages
from rungwise.studies.constrained_rlhf.tuning_results import ProxyPoint, TunedWeights

__all__ = ["BENCHMARK"]


class ConstrainedRLHF(Study[ConstrainedRLHFSettings]):
    name = "constrained-rlhf"
    title = "Constrained RLHF"
    description = "Tune a language model on two rewards, and hold each where it stops helping."
    version = VERSION
    settings_type = ConstrainedRLHFSettings
    data_settings = ("language_model",)
    profiles = PROFILES
    default_models = (
        *page.COMPARED,
        *page.LONG,
        "xi-ppo-low",
        "xi-ppo-high",
        *page.UNPENALISED,
        "pretrained",
        *REFERENCES,
    )
    metrics = (
        *(Metric(name=name) for name in ("score", "lexical", "diversity", *REWARDS)),
        *(Metric(name=f"peak_{name}") for name in ("score", *REWARDS)),
        Metric(name="violation", higher_is_better=False, bounds=(None, None)),
    )
    claims = tuple(claims())

    def shared_stages(self) -> Sequence[Stage[ConstrainedRLHFSettings]]:
        return shared_stages()

    def stages(self) -> Sequence[Stage[ConstrainedRLHFSettings]]:
        return [replace(s, pool="gpu") if s.name == "runs" else s for s in super().stages()]

    def run_identity(self, evaluation: Evaluation[ConstrainedRLHFSettings]) -> Mapping[str, Any]:
        """Leaves out the language model's path: the stage `pretrained` hashes its content."""
        identity = super().run_identity(evaluation)
        return {**identity, "settings": identity["settings"] | {"language_model": None}}

    def learn(self, run: StudyRun[ConstrainedRLHFSettings]) -> Outcome:
        from rungwise.studies.constrained_rlhf import preparation, runs

        task, inputs = preparation.load_task(run.step), run.step.inputs
        point, tuned = (
            ProxyPoint.read(inputs["proxy_point"]),
            TunedWeights.read(inputs["tuned_weights"]),
        )
        return runs.run(run.method, task, point.thresholds, tuned.best, run.settings, run.seed)

    def protocol(self, settings: ConstrainedRLHFSettings) -> str:
        return (
            "A smaller analogue of the paper's experiment. A language model replies to generated "
            f"dialogues, and learns for {settings.training.updates:,} updates from two rewards: "
            "word overlap with a reference reply, and a classifier's match of its intent. The "
            "held-out score is the geometric mean of lexical quality and diversity, on "
            f"{settings.dialogues.test:,} test dialogues. Thresholds, weights and peaks are chosen "
            "on validation dialogues. All seeds share one pretrained model, proxy point and tuned "
            "control, which the intervals do not cover: `preparation_seed` draws them again."
        )

    def stand_in(self, settings: ConstrainedRLHFSettings) -> str:
        if settings.language_model:
            return "generated dialogues in place of DailyDialog"
        return "a tiny language model and generated dialogues in place of GPT-2 and DailyDialog"

    def dataset_name(
        self, source: str | None, profile: str, settings: ConstrainedRLHFSettings
    ) -> str:
        name = settings.language_model
        return Path(name.removeprefix("hf:")).name if name else "tiny-model"

    def sections(self, results: Sequence[Result]) -> Sequence[Section]:
        return page.sections(results)


BENCHMARK = ConstrainedRLHF()
