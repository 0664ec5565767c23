"""Which of Melting Pot's games are played, and for how long."""

from pathlib import Path
from typing import Any, Literal, get_args
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, PositiveInt

from rungwise.core.request import Profile
from rungwise.core.settings import Settings, UserPath

Mode = Literal["scenarios", "self-play", "universalisation"]
MODES: tuple[Mode, ...] = get_args(Mode)
SCENARIOS, SELF_PLAY, UNIVERSALISATION = MODES
PUBLISHED = "published"


class MeltingPotSettings(Settings):
    substrates: tuple[str, ...] = ()
    """Such as `clean_up`. By default all, or those of the `scenarios` that you name."""
    scenarios: tuple[str, ...] = ()
    """Such as `clean_up_0`. By default all of the substrates' that have their bots installed."""
    modes: tuple[Mode, ...] = Field((SCENARIOS, SELF_PLAY), min_length=1)
    """Whom the population plays with: a scenario's bots, itself, or copies of one member."""
    episodes: PositiveInt = 4
    """Of each scenario, and of each substrate in the other modes."""
    max_steps: PositiveInt | None = None
    """Cuts episodes short, for a quick look. The result is then neither normalised nor ranked."""
    seed: NonNegativeInt = 0
    """Decides each episode's game, its bots, and which members of the population play."""
    baselines: UserPath = None
    """Melting Pot's results file, by which returns are normalised: a path, URL or `published`."""
    env_python: UserPath = None
    """A Python or virtual environment that has Melting Pot with its bots, in place of ours."""

    @property
    def baselines_in_use(self) -> str | None:
        """None unless whole episodes of scenarios are played, as they were for the baselines."""
        return self.baselines if SCENARIOS in self.modes and not self.max_steps else None

    @property
    def downloads_baselines(self) -> bool:
        return self.baselines == PUBLISHED or "://" in (self.baselines or "")

    @property
    def baselines_name(self) -> str:
        """The results file, as the protocol and the page name it."""
        if self.baselines == PUBLISHED:
            return "DeepMind's published results, version 2.3.0"
        source = self.baselines or ""
        path = urlsplit(source).path if self.downloads_baselines else source  # a query may be a key
        return f"the user's copy of the published results, {Path(path).name}"


class PopulationSettings(Settings):
    kwargs: dict[str, Any] = {}
    """The arguments of the population's class."""


PROFILES: dict[Profile, dict[str, Any]] = {
    "smoke": {"substrates": ["collaborative_cooking__cramped"], "episodes": 2, "max_steps": 20},
    "paper": {"modes": MODES, "episodes": 100, "baselines": PUBLISHED},
}
