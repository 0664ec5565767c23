"""Chooses the games of a run from the catalog of the installed Melting Pot."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel

from rungwise.benchmarks.meltingpot.settings import MODES, SCENARIOS, MeltingPotSettings
from rungwise.core.errors import UsageError, suggest
from rungwise.core.findings import some_of
from rungwise.core.settings import SettingError

GAMES_FILE = "games.json"
HOW_TO_GET_BOTS = (
    "Run `pip install dm-meltingpot` in a virtual environment, which downloads the bots and "
    "TensorFlow, and name it with `--set env_python=FOLDER`."
)


class SubstrateSpec(BaseModel):
    """The description of a substrate that a population receives."""

    name: str
    action_count: int
    observation_shapes: dict[str, tuple[int, ...]]


class Game(BaseModel):
    """A scenario, or a substrate that the population plays alone."""

    mode: str
    substrate: SubstrateSpec
    scenario: str | None = None
    roles: list[str]  # of the focal players
    background_players: int = 0

    @property
    def name(self) -> str:
        """Used in journal keys, so it has no spaces."""
        return self.scenario or f"{self.substrate.name}/{self.mode}"


class Selection(BaseModel):
    version: int  # of Melting Pot: 1 or 2
    installation: str  # a digest of its code and its bots
    games: list[Game]
    without_bots: list[str]  # the chosen substrates' scenarios that cannot be played

    @property
    def scenarios(self) -> list[str]:
        return [game.scenario for game in self.games if game.scenario]

    @property
    def missing_bots(self) -> str:
        return f"The bots of {some_of(self.without_bots, 3)} are not installed. {HOW_TO_GET_BOTS}"


def select(
    catalog: Mapping[str, Any], metadata: Mapping[str, Any], settings: MeltingPotSettings
) -> Selection:
    substrates, scenarios = catalog["substrates"], catalog["scenarios"]
    _check_names("substrates", settings.substrates, substrates)
    _check_names("scenarios", settings.scenarios, scenarios)
    chosen = {*settings.substrates, *(scenarios[name]["substrate"] for name in settings.scenarios)}
    specs = {
        name: SubstrateSpec(name=name, **substrate)
        for name, substrate in substrates.items()
        if name in chosen or not chosen
    }
    wanted = {
        name: scenario
        for name, scenario in scenarios.items()
        if SCENARIOS in settings.modes and scenario["substrate"] in specs
        if name in settings.scenarios or not settings.scenarios
    }
    games = [
        Game(mode=SCENARIOS, scenario=name, **{**each, "substrate": specs[each["substrate"]]})
        for name, each in wanted.items()
        if each["has_bots"]
    ]
    games += [
        Game(mode=mode, substrate=spec, roles=substrates[name]["roles"])
        for mode in MODES
        if mode in settings.modes and mode != SCENARIOS
        for name, spec in specs.items()
    ]
    selection = Selection(
        version=metadata["version"],
        installation=metadata["digest"],
        games=games,
        without_bots=[name for name, scenario in wanted.items() if not scenario["has_bots"]],
    )
    if selection.without_bots and (settings.scenarios or not games):
        raise UsageError(selection.missing_bots)
    return selection


def _check_names(setting: str, names: Iterable[str], known: Mapping[str, Any]) -> None:
    for name in names:
        if name not in known:
            raise SettingError((setting,), f"Melting Pot has no '{name}'. {suggest(name, known)}")
