"""Melting Pot (Agapiou et al., arXiv 2211.13746): DeepMind's own substrates and scenarios.

games ──▶ baselines, episodes ──▶ trials

The study `melting-pot` applies the same protocol to small games, and trains its own populations.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rungwise.benchmarks.meltingpot.games import GAMES_FILE
from rungwise.benchmarks.meltingpot.settings import (
    PROFILES,
    PUBLISHED,
    MeltingPotSettings,
    PopulationSettings,
)
from rungwise.core.benchmark import Benchmark
from rungwise.core.errors import UsageError
from rungwise.core.metrics import Metric
from rungwise.core.model import Model
from rungwise.core.results import Result
from rungwise.core.scoring import trials_stage
from rungwise.core.sections import Section
from rungwise.core.settings import Settings
from rungwise.core.stage import Evaluation, FilesRead, Stage, Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.digests import content_digest
from rungwise.core.store.fingerprint import code_digest, fingerprint
from rungwise.core.trials import Scope, Trial
from rungwise.rl.meltingpot import SIMULATOR, connect

__all__ = ["BENCHMARK"]

_EPISODES_VERSION = 1  # raise it when an episode's outcome changes
_SCORE = Metric(name="score", bounds=(None, None))


class MeltingPot(Benchmark[MeltingPotSettings]):
    name = "meltingpot"
    title = "Melting Pot"
    description = "Your population of agents, in DeepMind's 49 substrates and their scenarios."
    rung_name = "substrate"
    rungs_are_ordered = False
    simulator = SIMULATOR
    settings_type = MeltingPotSettings
    data_settings = ("substrates", "scenarios", "modes", "max_steps", "env_python")
    profiles = PROFILES
    default_models = ("random",)
    metrics = (
        _SCORE,
        Metric(name="focal_return", bounds=(None, None)),
        Metric(name="background_return", bounds=(None, None)),
        Metric(name="background_equality"),
    )

    def stages(self) -> Sequence[Stage[MeltingPotSettings]]:
        return [
            Stage(
                name="games",
                description="One row is a scenario, or a substrate that is played with no bots.",
                build=_build_games,
                identity=_games_identity,
            ),
            Stage(
                name="baselines",
                description="One row is a published run of an algorithm in one of the scenarios.",
                build=_build_baselines,
                identity=_baselines_identity,
                needs=("games",),
            ),
            Stage(
                name="episodes",
                description="One row is one episode of a game, with each player's return.",
                build=_build_episodes,
                identity=lambda evaluation: {
                    **_population_identity(evaluation),
                    **evaluation.settings.model_dump(include={"episodes", "seed"}),
                    "limit": evaluation.request.limit,
                    "epoch": evaluation.request.epoch,
                },
                needs=("games",),
                files=_population_files,
            ),
            trials_stage(
                _score,
                identity=lambda evaluation: {
                    "baselines": evaluation.settings.baselines_name,
                    **evaluation.settings.model_dump(include={"episodes", "max_steps"}),
                    "code": code_digest(f"{__name__}.stages"),
                },
                needs=("games", "baselines", "episodes"),
                description="One row is one episode of a game.",
            ),
        ]

    def accepts(self, model: Model) -> bool:
        return model.spec == "random" or model.kind == "python"

    def model_settings(self, model: Model) -> type[Settings]:
        return PopulationSettings if model.kind == "python" else Settings

    def metrics_for(self, settings: MeltingPotSettings) -> Sequence[Metric]:
        return [m for m in self.metrics if m is not _SCORE or settings.baselines_in_use]

    def resolve_source(self, source: str, relative_to: Path) -> str:
        raise UsageError("meltingpot takes no --source. Choose games with --set substrates=NAME.")

    def title_of(
        self, evaluation: Evaluation[MeltingPotSettings], artifacts: Mapping[str, Artifact]
    ) -> str:
        return f"{self.title} {artifacts['games'].read_json(GAMES_FILE)['version']}.0"

    def sections(self, results: Sequence[Result]) -> Sequence[Section]:
        from rungwise.benchmarks.meltingpot import page

        return page.sections(results)


def _games_identity(evaluation: Evaluation[MeltingPotSettings]) -> dict[str, Any]:
    settings, installation = evaluation.settings, SIMULATOR.pin
    if settings.env_python:
        with connect(evaluation.store.home, settings.env_python) as simulator:
            installation = simulator.metadata["digest"]
    chosen = {key: sorted(getattr(settings, key)) for key in ("substrates", "scenarios", "modes")}
    return {"meltingpot": installation, **chosen, "code": code_digest(f"{__name__}.games")}


def _baselines_identity(evaluation: Evaluation[MeltingPotSettings]) -> dict[str, Any]:
    source = evaluation.settings.baselines_in_use
    if source and not evaluation.settings.downloads_baselines:
        source = content_digest(evaluation.store, Path(source))
    elif source and source != PUBLISHED:  # its content may change, so `--fresh` downloads it again
        source = fingerprint([source, evaluation.request.epoch])
    return {"results": source, "code": code_digest(f"{__name__}.baselines")}


def _population_identity(evaluation: Evaluation[MeltingPotSettings]) -> dict[str, Any]:
    """What decides an episode, besides the game, its seed and the files that the code reads."""
    from rungwise.benchmarks.meltingpot.populations import population_file

    model, file = evaluation.model, population_file(evaluation.model)
    return {
        "population": model.spec.rpartition(":")[2],
        "file": file and content_digest(evaluation.store, file),
        "kwargs": model.settings.get("kwargs", {}),
        "max_steps": evaluation.settings.max_steps,
        "version": _EPISODES_VERSION,
    }


def _population_files(evaluation: Evaluation[MeltingPotSettings]) -> FilesRead:
    from rungwise.benchmarks.meltingpot.populations import population_file
    from rungwise.remote.guest.reads import Reads
    from rungwise.remote.reads import UsersFiles

    file = population_file(evaluation.model)
    return UsersFiles(evaluation.store, Reads(file.absolute().parent)) if file else FilesRead()


def _build_games(step: Step[MeltingPotSettings]) -> None:
    from rungwise.benchmarks.meltingpot import stages

    stages.build_games(step)


def _build_baselines(step: Step[MeltingPotSettings]) -> None:
    from rungwise.benchmarks.meltingpot import stages

    stages.build_baselines(step)


def _build_episodes(step: Step[MeltingPotSettings]) -> None:
    from rungwise.benchmarks.meltingpot import stages

    stages.build_episodes(step, _population_identity(step.evaluation))


def _score(step: Step[MeltingPotSettings]) -> tuple[list[Trial], Scope]:
    from rungwise.benchmarks.meltingpot import stages

    return stages.score(step)


BENCHMARK = MeltingPot()
