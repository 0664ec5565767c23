"""The declaration of `imitator`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rungwise.benchmarks.imitator.claims import CLAIMS
from rungwise.benchmarks.imitator.declarations import METRICS, REPLAY
from rungwise.benchmarks.imitator.identities import REGIME_OF, rollouts_identity, trials_identity
from rungwise.benchmarks.imitator.maniskill import SIMULATOR
from rungwise.benchmarks.imitator.protocol import is_official, variant_of
from rungwise.benchmarks.imitator.settings import PROFILES, ImitatorSettings
from rungwise.benchmarks.imitator.stages import DATA_STAGES, PHASES
from rungwise.benchmarks.imitator.world import Cell
from rungwise.core.metrics import Metric
from rungwise.core.model import REFERENCES, Model, ModelIdentity
from rungwise.core.request import Profile
from rungwise.core.stage import Evaluation, Stage
from rungwise.core.store.artifact import Artifact
from rungwise.policies import imitators
from rungwise.policies.outside.saved import RunSettings
from rungwise.robots import Phase, SimSuite
from rungwise.robots.benchmark import HubSourceMixin, Identity

if TYPE_CHECKING:
    from rungwise.benchmarks.imitator.world.environment import ImitatorEnv
    from rungwise.core.results import Result
    from rungwise.core.sections import Section
    from rungwise.robots.simulation import Simulation


class Imitator(HubSourceMixin[ImitatorSettings], SimSuite[ImitatorSettings]):
    name = "imitator"
    title = "The Imitator Game"
    description = "Two arms do what a video shows, in scenes that differ ever more from it."
    rung_name = "level"
    settings_type = ImitatorSettings
    simulator = SIMULATOR  # of scene=official
    phases = PHASES
    plays_on_robot = True
    data_settings = ("tasks", "scene")
    size_settings = ("seeds", "regimes", "rollouts", "control_rollouts")
    profiles = PROFILES
    metrics = METRICS
    claims = CLAIMS
    scripts = (*REFERENCES, REPLAY)
    default_models = (
        *scripts,
        *("act", "act:30", "act:45", "act-caption", "dp", "blind"),
        *imitators.TWO_STAGE_VARIANTS,
    )

    def data_stages(self) -> Sequence[Stage[ImitatorSettings]]:
        return DATA_STAGES

    def simulation(
        self, evaluation: Evaluation[ImitatorSettings], inputs: Mapping[str, Artifact]
    ) -> "Simulation[ImitatorSettings]":
        if evaluation.settings.is_official:
            from rungwise.benchmarks.imitator.official.simulation import OfficialSimulation

            return OfficialSimulation(evaluation, inputs)
        from rungwise.benchmarks.imitator.simulation import RebuiltSimulation

        return RebuiltSimulation(evaluation, inputs)

    def rollouts_identity(self, evaluation: Evaluation[ImitatorSettings], phase: Phase) -> Identity:
        return rollouts_identity(evaluation, REGIME_OF[phase.name])

    def trials_identity(self, evaluation: Evaluation[ImitatorSettings]) -> Identity:
        return trials_identity(evaluation)

    def metrics_for(self, settings: ImitatorSettings) -> Sequence[Metric]:
        return METRICS[:1] if settings.is_official else METRICS

    def has_claims_on(self, result: "Result") -> bool:
        return not is_official(result)

    def trains(self, model: Model) -> bool:
        return variant_of(model) is not None

    def pretrained_parts(self, evaluation: Evaluation[ImitatorSettings]) -> ModelIdentity:
        return imitators.identify(evaluation, imitators.ALL_VARIANTS[evaluation.model.kind])

    def run_settings(self, evaluation: Evaluation[ImitatorSettings]) -> RunSettings:
        return imitators.run_settings(evaluation, evaluation.settings.stride)

    def dataset_name(self, source: str | None, profile: Profile, settings: ImitatorSettings) -> str:
        name = super().dataset_name(source, profile, settings)
        return f"{name}-official" if settings.is_official else name

    def sections(self, results: Sequence["Result"]) -> Sequence["Section"]:
        from rungwise.benchmarks.imitator.sections import sections

        return list(sections(results))

    def task_from(self, described: Mapping[str, Any]) -> "ImitatorEnv":
        from rungwise.benchmarks.imitator.world.environment import ImitatorEnv

        cell, max_steps = Cell(**described["cell"]), int(described["max_steps"])
        return ImitatorEnv(cell, image_px=None, max_steps=max_steps)
