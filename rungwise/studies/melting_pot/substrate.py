"""A substrate is a PettingZoo parallel environment, with its scenarios of background bots."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.random import Generator
    from pettingzoo import ParallelEnv

    from rungwise.rl.games import BatchedGame

BUILT_IN = ("harvest", "cleanup", "hands", "lookout")
SELF_PLAY, UNIVERSALISATION = "self-play", "universalisation"

# Takes one player's observation in each of several episodes, and returns an action for each.
PolicyFn = Callable[[Any, "Generator"], Any]
# A bot with memory is a class. Each seat gets a new instance when the episodes start.
Bot = PolicyFn | type
# The bots that may take each background seat, by the agent's name. The other seats are focal.
Scenario = Mapping[str, Sequence[Bot]]


@dataclass(frozen=True, kw_only=True)
class Substrate:
    environment: Callable[[], "ParallelEnv"]
    scenarios: Mapping[str, Scenario]
    # By agent. Unless it is given here, the role of `forager_2` is `forager`.
    roles: Mapping[str, str] = field(default_factory=dict)
    # Optional and faster: makes a batched version of the game from a number of copies and a seed.
    games: Callable[[int, int], "BatchedGame"] | None = None

    def __post_init__(self) -> None:
        if not callable(self.environment):
            raise TypeError("`environment` must be a function that returns the environment.")
        if not self.scenarios or {SELF_PLAY, UNIVERSALISATION} & set(self.scenarios):
            raise ValueError(
                f"Give at least one scenario. None may be named {SELF_PLAY} or {UNIVERSALISATION}."
            )
        for name, scenario in self.scenarios.items():
            pools = scenario.values()
            if not pools or not all(
                isinstance(p, Sequence) and p and all(map(callable, p)) for p in pools
            ):
                raise ValueError(
                    f"The scenario '{name}' must give some agents a list of bots each."
                )

    def role_of(self, agent: str) -> str:
        return self.roles.get(agent, re.sub(r"_?\d+$", "", str(agent)))

    def bots_for(self, role: str) -> list[Bot]:
        """The bots that play the role in any scenario."""
        seats = (seat for scenario in self.scenarios.values() for seat in scenario.items())
        bots = (bot for agent, pool in seats if self.role_of(agent) == role for bot in pool)
        return list(dict.fromkeys(bots))


def mode_of(scenario: Scenario, players: int) -> str:
    focal = players - len(scenario)
    return "even" if focal == len(scenario) else "resident" if focal > len(scenario) else "visitor"
