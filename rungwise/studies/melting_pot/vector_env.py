"""Vector environments: several episodes of a substrate, stepped side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from gymnasium.spaces import Space
from numpy.random import Generator
from numpy.typing import NDArray

from rungwise.rl.games import BatchedGame, Rewards
from rungwise.studies.melting_pot.substrate import PolicyFn, Substrate

ActiveMask = NDArray[np.bool_]  # (episodes, seats)
BySeat = Sequence[Any]  # for each seat, an observation or an action for each episode


@dataclass(frozen=True)
class Seat:
    agent: str
    role: str
    observation_space: Space[Any]
    action_space: Space[Any]


class Masked:
    """A seat's observations, with the `action_mask` that came in each one's `infos`."""

    masks: NDArray[np.bool_]  # (episodes, actions)


class _MaskedList(list[Any], Masked):
    pass


class _MaskedArray(np.ndarray[Any, Any], Masked):
    pass


def seats_of(substrate: Substrate) -> list[Seat]:
    """Also checks the substrate's scenarios and roles against its environment."""
    environment = substrate.environment()
    if hasattr(environment, "agent_iter") or not hasattr(environment, "possible_agents"):
        raise TypeError("`environment` must make a PettingZoo ParallelEnv with `possible_agents`.")
    agents = environment.possible_agents
    seats = [
        Seat(a, substrate.role_of(a), environment.observation_space(a), environment.action_space(a))
        for a in agents
    ]
    environment.close()
    for name, scenario in substrate.scenarios.items():
        if not set(scenario) < set(agents):
            raise ValueError(
                f"The scenario '{name}' seats bots as {list(scenario)}. "
                f"They must be some of {agents}, and leave one focal."
            )
    for seat in seats:
        first = next(other for other in seats if other.role == seat.role)
        if (seat.observation_space, seat.action_space) != (
            first.observation_space,
            first.action_space,
        ):
            raise ValueError(
                f"{first.agent} and {seat.agent} share a role, and their spaces differ. "
                "Give them different `roles`."
            )
    return seats


class VectorEnv(Protocol):
    def reset(self) -> tuple[BySeat, ActiveMask]: ...

    def step(self, actions: BySeat) -> tuple[BySeat, Rewards, ActiveMask]: ...

    def close(self) -> None: ...


def make_vector_env(
    substrate: Substrate, seats: Sequence[Seat], count: int, rng: Generator
) -> VectorEnv:
    if substrate.games:
        return GameVectorEnv(substrate.games(count, int(rng.integers(2**31))))
    return PettingZooVectorEnv([substrate.environment() for _ in range(count)], seats, rng)


def play(
    envs: VectorEnv, policies: Sequence[PolicyFn], max_steps: int, rng: Generator
) -> tuple[Rewards, ActiveMask]:
    """One episode in each copy: the rewards, and who acted, as (steps, episodes, seats)."""
    observations, active = envs.reset()
    rewards: list[Rewards] = []
    acted = []
    while active.any() and len(rewards) < max_steps:
        acted.append(active)
        actions = [policy(obs, rng) for policy, obs in zip(policies, observations, strict=True)]
        observations, step_rewards, active = envs.step(actions)
        rewards.append(step_rewards)
    return np.stack(rewards), np.stack(acted)


class PettingZooVectorEnv:
    """PettingZoo environments. Agents may join late or leave early, and episode lengths may vary.

    The policy of an absent agent gets its last observation, and its action is ignored.
    """

    def __init__(self, environments: Sequence[Any], seats: Sequence[Seat], rng: Generator) -> None:
        self.environments, self.rng = environments, rng
        self.agents = [seat.agent for seat in seats]
        for seat in seats:
            seat.observation_space.seed(0)
        self.placeholders = {seat.agent: seat.observation_space.sample() for seat in seats}

    def reset(self) -> tuple[BySeat, ActiveMask]:
        starts = [each.reset(seed=int(self.rng.integers(2**31))) for each in self.environments]
        self.obs = [self.placeholders | obs for obs, _ in starts]
        self.infos = [infos for _, infos in starts]
        return self._observations(), self._active()

    def step(self, actions: BySeat) -> tuple[BySeat, Rewards, ActiveMask]:
        by_agent = dict(zip(self.agents, actions, strict=True))
        rewards = np.zeros((len(self.environments), len(self.agents)), np.float32)
        for copy, environment in enumerate(self.environments):
            if present := environment.agents:
                env_actions = {agent: by_agent[agent][copy] for agent in present}
                obs, step_rewards, _, _, self.infos[copy] = environment.step(env_actions)
                self.obs[copy] |= obs
                rewards[copy] = [step_rewards.get(agent, 0) for agent in self.agents]
        if not np.isfinite(rewards).all():
            raise ValueError("The environment gave a reward that is NaN or infinite.")
        return self._observations(), rewards, self._active()

    def close(self) -> None:
        for environment in self.environments:
            environment.close()

    def _observations(self) -> BySeat:
        return [self._observations_of(agent) for agent in self.agents]

    def _observations_of(self, agent: str) -> Any:
        each = [obs[agent] for obs in self.obs]
        is_nested = isinstance(each[0], dict | tuple)
        masks = [infos.get(agent, {}).get("action_mask") for infos in self.infos]
        if (some := next((mask for mask in masks if mask is not None), None)) is None:
            return each if is_nested else np.array(each)
        masked = _MaskedList(each) if is_nested else np.array(each).view(_MaskedArray)
        masked.masks = np.array([np.ones_like(some) if m is None else m for m in masks], bool)
        return masked

    def _active(self) -> ActiveMask:
        return np.array([[a in each.agents for a in self.agents] for each in self.environments])


class GameVectorEnv:
    """The built-in games, whose rules step every copy at once."""

    def __init__(self, games: BatchedGame) -> None:
        self.games = games

    def reset(self) -> tuple[BySeat, ActiveMask]:
        self.steps_left = self.games.steps
        return list(self.games.reset().swapaxes(0, 1)), self._active()

    def step(self, actions: BySeat) -> tuple[BySeat, Rewards, ActiveMask]:
        observations, rewards = self.games.step(np.stack(actions, axis=1))
        self.steps_left -= 1
        return list(observations.swapaxes(0, 1)), rewards, self._active()

    def close(self) -> None:
        pass

    def _active(self) -> ActiveMask:
        return np.full((self.games.copies, self.games.players), self.steps_left > 0)
