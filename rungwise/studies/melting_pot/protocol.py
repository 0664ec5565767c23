"""Melting Pot's test (Agapiou et al., arXiv 2211.13746): focal players among background bots.

Each episode, every focal seat is filled by a member of the population who has that role, and every
background seat by a bot from its pool. Nobody learns.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator
from pydantic import BaseModel

from rungwise.rl.games import Rewards, equality
from rungwise.rl.grids import Floats
from rungwise.studies.melting_pot.settings import MeltingPotSettings
from rungwise.studies.melting_pot.spaces import SpaceAdapter
from rungwise.studies.melting_pot.substrate import SELF_PLAY, Bot, PolicyFn, Scenario, Substrate
from rungwise.studies.melting_pot.vector_env import (
    ActiveMask,
    VectorEnv,
    make_vector_env,
    play,
    seats_of,
)

Population = Mapping[str, Sequence[Bot]]  # by role
SCALE_BATCHES = 4  # the range's error affects every score, so it is measured on more episodes


class ReturnRange(BaseModel):
    """The worst and best mean return of any scripted population in a scenario's focal seats."""

    worst: float
    best: float
    best_script: int  # in `Evaluator.scripts`

    def normalised(self, focal_return: float) -> float | None:
        """None where every script earns the same, as in a zero-sum game's self-play."""
        if np.isclose(self.best, self.worst, atol=1e-6):
            return None
        return (focal_return - self.worst) / (self.best - self.worst)


class Evaluator:
    """Plays a substrate's scenarios. Self-play is the scenario with no background."""

    def __init__(self, substrate: Substrate, settings: MeltingPotSettings, rng: Generator) -> None:
        self.substrate, self.settings, self.rng = substrate, settings, rng
        self.seats = seats_of(substrate)
        self.adapters = {
            seat.role: SpaceAdapter(seat, settings.action_levels) for seat in self.seats
        }
        self.scenarios: dict[str, Scenario] = {SELF_PLAY: {}, **substrate.scenarios}

    def focal_roles(self, scenario: Scenario) -> dict[int, str]:
        """The role of each focal seat, by the seat's index."""
        return {n: seat.role for n, seat in enumerate(self.seats) if seat.agent not in scenario}

    def vector_env(self, count: int) -> "closing[VectorEnv]":
        return closing(make_vector_env(self.substrate, self.seats, count, self.rng))

    def play(
        self, envs: VectorEnv, scenario: Scenario, focal: Mapping[int, PolicyFn]
    ) -> tuple[Rewards, ActiveMask]:
        policies = [
            focal[n] if n in focal else SampledPolicy(scenario[seat.agent], self._seed())
            for n, seat in enumerate(self.seats)
        ]
        return play(envs, policies, self.settings.max_steps, self.rng)

    def returns(self, scenario: Scenario, focal: Mapping[int, PolicyFn]) -> Floats:
        """The (episodes, seats) returns of a batch of test episodes."""
        with self.vector_env(self.settings.test_episodes) as envs:
            return np.asarray(self.play(envs, scenario, focal)[0].sum(axis=0, dtype=float))

    def test(self, scenario: Scenario, population: Population) -> dict[str, float]:
        focal = self.focal_roles(scenario)
        drawn = {
            seat: SampledPolicy(population[role], self._seed()) for seat, role in focal.items()
        }
        returns = self.returns(scenario, drawn)
        measured = {"focal_return": returns[:, list(focal)].mean()}
        background = np.delete(returns, list(focal), axis=1)
        if scenario:
            measured["background_return"] = background.mean()
        if len(scenario) > 1:  # one bot is always equal to itself
            measured["background_equality"] = equality(background).mean()
        return measured

    def universalised(self, population: Population) -> float:
        """The mean return when all who have a role are copies of one member."""
        seed, roles = self._seed(), self.focal_roles({})
        copies = {seat: SampledPolicy(population[role], seed) for seat, role in roles.items()}
        return float(self.returns({}, copies).mean())

    def scripts(self, scenario: Scenario) -> list[Population]:
        """Every way to give each focal role to one of its bots or to random play (listed first)."""
        roles = list(dict.fromkeys(self.focal_roles(scenario).values()))
        options = ([self.adapters[r].random_policy, *self.substrate.bots_for(r)] for r in roles)
        return [
            {role: [bot] for role, bot in zip(roles, bots, strict=True)}
            for bots in product(*options)
        ]

    def scale(self, scenario: Scenario) -> ReturnRange:
        means = [
            np.mean([self.test(scenario, script)["focal_return"] for _ in range(SCALE_BATCHES)])
            for script in self.scripts(scenario)
        ]
        return ReturnRange(worst=min(means), best=max(means), best_script=int(np.argmax(means)))

    def _seed(self) -> int:
        return int(self.rng.integers(2**63))


class SampledPolicy:
    """Draws a policy from a pool for each episode. The same pool and seed give the same draws."""

    def __init__(self, pool: Sequence[Bot], seed: int) -> None:
        self.policies: list[PolicyFn] = [bot() if isinstance(bot, type) else bot for bot in pool]
        self.seed = seed
        self.drawn: list[int] = []

    def __call__(self, observations: Any, rng: Generator) -> Any:
        count = len(observations)
        # Every policy acts in every episode, so that the rows of one with memory stay aligned.
        proposals = [policy(observations, rng) for policy in self.policies]
        for policy, actions in zip(self.policies, proposals, strict=True):
            if not hasattr(actions, "__len__") or len(actions) != count:
                name = getattr(policy, "__name__", type(policy).__name__)
                raise ValueError(f"The bot {name} must return an action for each observation.")
        if len(proposals) == 1:
            return proposals[0]
        if not self.drawn:
            draw = np.random.default_rng(self.seed)
            self.drawn = draw.integers(len(proposals), size=count).tolist()
        return [proposals[member][episode] for episode, member in enumerate(self.drawn)]
