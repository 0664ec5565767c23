"""Melting Pot's protocol: does self-play predict returns with unfamiliar co-players?

The test is in `protocol.py`, and the games with their scenarios are in `built_in/`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from rungwise.core.claims import Cell, Claim, Difference
from rungwise.core.errors import InputError, suggest
from rungwise.core.metrics import Metric
from rungwise.core.model import REFERENCES
from rungwise.core.request import Request
from rungwise.core.results import Result
from rungwise.core.sections import Section
from rungwise.core.settings import SettingError
from rungwise.core.stage import Evaluation, FilesRead, Stage, Step
from rungwise.core.store.digests import content_digest
from rungwise.core.store.fingerprint import fingerprint
from rungwise.core.trials import Scope
from rungwise.remote.guest.reads import Reads, load_file
from rungwise.remote.reads import UsersFiles
from rungwise.rl.outcomes import Outcome
from rungwise.rl.study import Study, StudyRun, beats_random
from rungwise.rl.user_code import errors_in
from rungwise.studies.melting_pot import page
from rungwise.studies.melting_pot.settings import PROFILES, MeltingPotSettings
from rungwise.studies.melting_pot.substrate import BUILT_IN, Substrate

__all__ = ["BENCHMARK", "Substrate"]

SCALES_FILE = "scales.json"
_TRAININGS = {"selfish": "selfish players", "shared": "players who shared their reward"}
_READ_ON_IMPORT: WeakKeyDictionary[ModuleType, set[str]] = WeakKeyDictionary()


def _claims() -> Iterator[Claim]:
    """None stands for the first of a user's substrates. Zero-sum self-play always scores 0."""
    for game, model in product(("harvest", "cleanup", "lookout", None), _TRAININGS):
        yield Claim(
            name=f"self-play-overstates-{model}-{game or 'own'}",
            statement=f"In {game or 'the first substrate'}, {_TRAININGS[model]} score higher in "
            "self-play than with unfamiliar co-players.",
            published="self-play does not predict returns with unfamiliar co-players",
            test=Difference(
                higher=Cell(model=model, condition=game, metric="self_play"),
                lower=Cell(model=model, condition=game, metric="normalised_return"),
            ),
            preconditions=[beats_random(model, game, "self_play")],
            concerns=_on_built_in if game else _on_users_file,
        )
    for game in (*BUILT_IN, None):
        yield Claim(
            name=f"exploiter-beats-selfish-{game or 'own'}",
            statement=f"In {game or 'the first substrate'}, players trained with the bots "
            "score higher in the scenarios than selfish players trained in self-play.",
            test=Difference(
                higher=Cell(model="exploiter", condition=game),
                lower=Cell(model="selfish", condition=game),
            ),
            preconditions=[beats_random("selfish", game)],
            concerns=_on_built_in if game else _on_users_file,
        )


def _on_users_file(request: Request) -> bool:
    return bool(request.settings.get("file"))


def _on_built_in(request: Request) -> bool:
    return not _on_users_file(request)


class MeltingPot(Study[MeltingPotSettings]):
    name = "melting-pot"
    title = "Melting Pot's protocol"
    description = "Populations learn in self-play, and are tested with unfamiliar co-players."
    version = 1
    settings_type = MeltingPotSettings
    data_settings = ("file", "substrates")
    selection_settings = frozenset({"seeds", "substrates"})
    profiles = PROFILES
    default_models = (*_TRAININGS, "exploiter", *REFERENCES)
    metrics = (
        *(
            Metric(name=name, bounds=(None, None))
            for name in (
                *("normalised_return", "resident", "visitor", "self_play", "universalisation"),
                *("focal_return", "self_play_return", "background_return"),
            )
        ),
        Metric(name="background_equality"),
    )
    claims = tuple(_claims())

    def conditions(self, settings: MeltingPotSettings) -> Sequence[str]:
        known = list(substrates_in(settings.file) if settings.file else BUILT_IN)
        for name in settings.substrates:
            if name not in known:
                hint = f"{suggest(name, known)} DeepMind's own are in the benchmark `meltingpot`."
                raise SettingError(("substrates",), f"there is no '{name}'. {hint}")
        return [name for name in known if name in (settings.substrates or known)]

    def stages(self) -> Sequence[Stage[MeltingPotSettings]]:
        return [replace(s, files=_files_read) if s.name == "runs" else s for s in super().stages()]

    def run_identity(self, evaluation: Evaluation[MeltingPotSettings]) -> Mapping[str, Any]:
        identity = super().run_identity(evaluation)
        return {**identity, "settings": identity["settings"] | _file_by_content(evaluation)}

    def learn(self, run: StudyRun[MeltingPotSettings]) -> Outcome:
        from rungwise.studies.melting_pot import protocol, runs

        if run.method not in REFERENCES:
            run.step.resources.compute.limit_threads()
        settings = run.settings
        substrate = substrates_in(settings.file)[str(run.condition)]

        def measure_scales(step: Step[MeltingPotSettings]) -> None:
            scales = runs.scales_of(substrate, settings)
            step.out.write_json(SCALES_FILE, {name: s.model_dump() for name, s in scales.items()})

        identity = {
            "scales": [self.name, self.version, run.condition],
            **settings.model_dump(include={"test_episodes", "max_steps", "action_levels"}),
            **_file_by_content(run.step.evaluation),
        }
        with errors_in(settings.file):
            stored = run.step.part(identity, measure_scales).read_json(SCALES_FILE)
            scales = {name: protocol.ReturnRange(**scale) for name, scale in stored.items()}
            return runs.run(run.method, substrate, scales, settings, run.seed)

    def protocol(self, settings: MeltingPotSettings) -> str:
        return (
            "A smaller analogue of Melting Pot: its protocol, without its substrates or its bots, "
            "so these are not Melting Pot scores. Independent PPO learners train for "
            f"{settings.updates:,} updates of {settings.episodes:,} episodes, and then play "
            f"{settings.test_episodes:,} episodes of each scenario without learning. Only the "
            "exploiter was trained with the background bots. In each scenario the focal players' "
            "return is scaled so that the worst script in their seats scores 0, and the best 1."
        )

    def stand_in(self, settings: MeltingPotSettings) -> str:
        games = "your own games and bots" if settings.file else "small games and scripted bots"
        return f"{games}, not Melting Pot's"

    def dataset_name(self, source: str | None, profile: str, settings: MeltingPotSettings) -> str:
        return Path(settings.file).stem if settings.file else "small-substrates"

    def sections(self, results: Sequence[Result]) -> Sequence[Section]:
        return page.sections(results)

    def _scope(self, evaluation: Evaluation[MeltingPotSettings]) -> Scope:
        """Scores from before and after an edit of the file share no ranking."""
        scope = super()._scope(evaluation)
        digest = fingerprint([scope.data_digest, _file_by_content(evaluation)])
        return scope.model_copy(update={"data_digest": digest})


def substrates_in(file: str | None) -> dict[str, Substrate]:
    """The substrates of a user's file, or the built-in ones, by the names of their variables."""
    if not file:
        from rungwise.studies.melting_pot import built_in

        variables = vars(built_in)
    else:
        variables = vars(_load(file)[0])
    found = {name.lower(): it for name, it in variables.items() if isinstance(it, Substrate)}
    if file and not found:
        raise InputError(file, "it declares no substrate. Write `NAME = Substrate(...)`.")
    return found


def _load(file: str) -> tuple[ModuleType, Reads]:
    if not (file.endswith(".py") and Path(file).is_file()):
        raise SettingError(("file",), f"there is no Python file '{file}'.")
    with errors_in(file):
        module, reads = load_file(Path(file))
    _READ_ON_IMPORT.setdefault(module, set(reads.stamps))
    return module, reads


def _files_read(evaluation: Evaluation[MeltingPotSettings]) -> FilesRead:
    """Tracks what the user's games and bots read as they are played, such as a bot's weights."""
    if not evaluation.settings.file:
        return FilesRead()
    _, reads = _load(evaluation.settings.file)
    return UsersFiles(evaluation.store, reads, reads)


def _file_by_content(evaluation: Evaluation[MeltingPotSettings]) -> dict[str, str | None]:
    """The digest of the user's file, and of the files that it reads when it is imported."""
    if not (file := evaluation.settings.file):
        return {"file": None}
    module, reads = _load(file)
    digest, files = (
        content_digest(evaluation.store, Path(file)),
        UsersFiles(evaluation.store, reads),
    )
    helpers = _READ_ON_IMPORT[module] - {Path(file).name}
    others = {key: each for key, each in files.digests().items() if key in helpers}
    return {"file": fingerprint([digest, others]) if others else digest}


BENCHMARK = MeltingPot()
