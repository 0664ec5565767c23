"""One copy of any of our games as a PettingZoo parallel environment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

from rungwise.rl.games import BatchedGame

ByAgent = dict[str, Any]


class PettingZooEnv(ParallelEnv):  # type: ignore[misc]
    """`PettingZooEnv(Commons(HARVEST, copies=1, seed=0))`. Observations must lie from 0 to 1."""

    render_mode = None

    def __init__(self, game: BatchedGame, agents: Sequence[str] = ()) -> None:
        if game.copies != 1:
            raise ValueError(f"An environment is one copy of a game, not {game.copies}.")
        self.game, self.steps_left = game, 0
        self.metadata = {"name": type(game).__name__.lower(), "render_modes": []}
        self.possible_agents = list(agents) or [f"player_{n}" for n in range(game.players)]
        self.agents: list[str] = []
        shape, dtype = game.observation_shape, game.reset().dtype
        self.observation_spaces = {name: Box(0, 1, shape, dtype) for name in self.possible_agents}
        self.action_spaces = {name: Discrete(game.action_count) for name in self.possible_agents}

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None:
            self.game.rng = np.random.default_rng(seed)
        self.agents, self.steps_left = list(self.possible_agents), self.game.steps
        observations = dict(zip(self.agents, self.game.reset()[0], strict=True))
        return observations, {name: {} for name in self.agents}

    def step(
        self, actions: Mapping[str, int]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not (agents := self.agents):
            raise RuntimeError("No episode is running: call reset().")
        observations, rewards = self.game.step(np.array([[actions[name] for name in agents]]))
        self.steps_left -= 1
        if not self.steps_left:
            self.agents = []
        return (
            dict(zip(agents, observations[0], strict=True)),
            dict(zip(agents, rewards[0].tolist(), strict=True)),
            dict.fromkeys(agents, False),
            dict.fromkeys(agents, not self.steps_left),
            {name: {} for name in agents},
        )
