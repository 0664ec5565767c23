"""Multi-turn tasks played with and without oracles: on any world, and on the paper's three."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

from rungwise.benchmarks.lumina import scoring, tasks, turns
from rungwise.benchmarks.lumina.claims import CLAIMS
from rungwise.benchmarks.lumina.metrics import BAD_STEPS, STEP_ACCURACY, SUCCESS
from rungwise.benchmarks.lumina.settings import (
    LUMINA_PROFILES,
    PROFILES,
    EpisodeSettings,
    LuminaSettings,
)
from rungwise.benchmarks.lumina.worlds import WORLDS
from rungwise.benchmarks.lumina.worlds.custom import Environment, world_type
from rungwise.core.benchmark import Benchmark, Preview
from rungwise.core.errors import UsageError
from rungwise.core.model import Model, ModelIdentity
from rungwise.core.request import Profile
from rungwise.core.results import Result
from rungwise.core.sections import Section
from rungwise.core.settings import Settings
from rungwise.core.stage import Evaluation, Stage
from rungwise.language import LanguageModelSettings
from rungwise.language.models import KINDS, llm_of

_LOCAL_MODEL_LIMITS = {"smoke": 3, "cpu": 24}


class LuminaBenchmark(Benchmark[EpisodeSettings]):
    """A multi-turn benchmark with oracles.

    For a task of your own, subclass it with a `name`, a `title` and an `environment`.
    """

    environment: type[Environment]
    description = (
        "Multi-turn tasks by horizon. Oracles plan, track the state or prune the history for the "
        "model, and the one that helps most names the skill that it lacks."
    )
    rung_name = "horizon"
    settings_type = EpisodeSettings
    data_settings: Sequence[str] = ("horizons", "instances", "seed")
    profiles = PROFILES
    metrics = (SUCCESS, STEP_ACCURACY, *BAD_STEPS)
    claims = CLAIMS
    default_models = ("expert", "random")

    def worlds(self, settings: EpisodeSettings) -> tasks.Worlds:
        environment = getattr(self, "environment", None)
        if not (isinstance(environment, type) and issubclass(environment, Environment)):
            raise UsageError(f"{self.name}: `environment` must be a subclass of `Environment`.")
        return {self.name: world_type(environment)}

    def stages(self) -> Sequence[Stage[EpisodeSettings]]:
        return tasks.STAGE, turns.STAGE, scoring.STAGE

    def accepts(self, model: Model) -> bool:
        return model.is_reference or (model.kind in KINDS and bool(model.name))

    def model_settings(self, model: Model) -> type[Settings]:
        return LanguageModelSettings

    def identify(self, evaluation: Evaluation[EpisodeSettings]) -> ModelIdentity:
        llm = llm_of(evaluation)
        return llm.backend.identity if llm else ModelIdentity()

    def resolve_source(self, source: str, relative_to: Path) -> str:
        raise UsageError(
            f"{self.name} generates its tasks, and takes no source. For others, set `seed`."
        )

    def default_limit(self, source: str | None, profile: Profile, model: Model) -> int | None:
        return _LOCAL_MODEL_LIMITS.get(profile) if model.kind == "hf" else None

    def preview(self, evaluation: Evaluation[EpisodeSettings]) -> Preview:
        return turns.preview(evaluation)

    def sections(self, results: Sequence[Result]) -> Sequence[Section]:
        from rungwise.benchmarks.lumina.sections import sections

        return list(sections(results))


class Lumina(LuminaBenchmark):
    name = "lumina"
    title = "LUMINA"
    settings_type = LuminaSettings
    data_settings = ("worlds", *LuminaBenchmark.data_settings, "target_length", "branching")
    profiles = LUMINA_PROFILES

    def worlds(self, settings: EpisodeSettings) -> tasks.Worlds:
        return {name: WORLDS[name] for name in cast(LuminaSettings, settings).worlds}
