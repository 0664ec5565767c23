"""Does novelty in language explore more than novelty in pixels? The bonuses are in `novelty.py`."""

from collections.abc import Sequence
from itertools import product

from rungwise.core.metrics import Metric
from rungwise.core.model import REFERENCES, Model
from rungwise.core.results import Result
from rungwise.core.sections import Block, Section
from rungwise.core.stage import Stage, Step
from rungwise.rl.outcomes import Outcome, curve_plot
from rungwise.rl.study import RUN_FILE, Study, StudyRun
from rungwise.studies.language_exploration import stages
from rungwise.studies.language_exploration.claims import claim_metrics, claims
from rungwise.studies.language_exploration.settings import (
    BONUSES,
    MODALITIES,
    PROFILES,
    VISUAL_MODALITIES,
    ExplorationSettings,
    modality_of,
)

__all__ = ["BENCHMARK"]

_CONDITIONS = ("clean", "noisy")
_PLOTTED = ("success", "cells", "objects")
_CAVEAT = (
    "This is a smaller analogue of the paper's experiments, and its noise favours captions by "
    "design: only a bonus on images is affected by it."
)


class LanguageExploration(Study[ExplorationSettings]):
    name = "language-exploration"
    title = "Language-shaped exploration"
    description = "Explore MiniGrid for novelty, measured on images or on their captions."
    version = 2
    settings_type = ExplorationSettings
    data_settings = ("conditions",)
    # An encoder counts by its revision, which the `encodings` stage holds.
    selection_settings = frozenset({"seeds", "conditions", "text_encoder", "image_encoder"})
    profiles = PROFILES
    default_models = (*map("-".join, product(BONUSES, MODALITIES)), "no-bonus", *REFERENCES)
    metrics = (
        Metric(name="cells", bounds=(1, None)),
        Metric(name="objects", bounds=(0, None)),
        Metric(name="doors", bounds=(0, None)),
        Metric(name="success"),
        Metric(name="success_in_training"),
        Metric(name="steps", higher_is_better=False, bounds=(1, None)),
    )
    claims = tuple(claims())

    def metrics_for(self, settings: ExplorationSettings) -> Sequence[Metric]:
        """The first ranks the methods, so those that the claims are judged on come first."""
        judged = claim_metrics(settings.environment)
        return sorted(self.metrics, key=lambda metric: metric.name not in judged)

    def accepts(self, model: Model) -> bool:
        return super().accepts(model) or modality_of(model.spec) == "images"

    def conditions(self, settings: ExplorationSettings) -> Sequence[str]:
        return [condition for condition in _CONDITIONS if condition in settings.conditions]

    def shared_stages(self) -> Sequence[Stage[ExplorationSettings]]:
        return stages.shared_stages(self.version)

    def learn(self, run: StudyRun[ExplorationSettings]) -> Outcome:
        """Noise reaches only the methods that see images, so the rest learn once for both."""
        from rungwise.studies.language_exploration import runs

        sees_noise = run.condition == "noisy" and modality_of(run.method) in VISUAL_MODALITIES
        noise = run.settings.noise if sees_noise else 0.0

        def build(step: Step[ExplorationSettings]) -> None:
            step.resources.compute.limit_threads()
            outcome = runs.run(run.method, stages.run_inputs(step), noise, run.settings, run.seed)
            step.out.write_json(RUN_FILE, outcome.model_dump())

        identity = {
            **self.run_identity(run.step.evaluation),
            "shared": [run.step.inputs[stage.name].digest for stage in self.shared_stages()],
            "noise": noise,
            "seed": run.seed,
        }
        return Outcome.model_validate(run.step.part(identity, build).read_json(RUN_FILE))

    def protocol(self, settings: ExplorationSettings) -> str:
        return (
            "A smaller analogue of the paper's 3D experiments. PPO learns for "
            f"{settings.updates * settings.episodes:,} episodes of {settings.environment}, and "
            f"is scored on one episode in each of {settings.evaluation_layouts:,} more layouts. "
            "The noise favours captions by design: it is added to the images that a bonus sees, "
            "while the captioner and the policy read MiniGrid's symbolic view. A method that "
            "sees no images therefore has the same runs in both conditions."
        )

    def stand_in(self, settings: ExplorationSettings) -> str:
        return "MiniGrid with template captions, in place of the paper's 3D worlds"

    def dataset_name(self, source: str | None, profile: str, settings: ExplorationSettings) -> str:
        return settings.environment

    def sections(self, results: Sequence[Result]) -> Sequence[Section]:
        sections = []
        for bonus in BONUSES:
            with_bonus = [result for result in results if result.model.spec.startswith(bonus)]
            # The expert's line would flatten all the others.
            shown = with_bonus + [r for r in results if r.model.spec in ("no-bonus", "random")]
            plots = [
                curve_plot(shown, curve, "training episodes", condition)
                for curve, condition in product(_PLOTTED, _CONDITIONS)
            ]
            if with_bonus:
                blocks: list[Block] = [_CAVEAT, *(plot for plot in plots if plot.series)]
                sections.append(Section(title=f"Learning with {bonus} novelty", blocks=blocks))
        return sections


BENCHMARK = LanguageExploration()
