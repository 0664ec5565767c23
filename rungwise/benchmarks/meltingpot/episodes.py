"""Plays one episode, with members of the population in the focal seats."""

import operator
from contextlib import suppress
from typing import Any

import numpy as np

from rungwise.benchmarks.meltingpot.games import Game, SubstrateSpec
from rungwise.benchmarks.meltingpot.populations import Policy, Population, StepType, TimeStep
from rungwise.benchmarks.meltingpot.settings import UNIVERSALISATION
from rungwise.core.store.fingerprint import seed_from
from rungwise.remote.link import Link, Message
from rungwise.rl.meltingpot import REPLY_TIMEOUT_S


def play(
    simulator: Link, game: Game, population: Population, seed: int, max_steps: int | None
) -> dict[str, Any]:
    """Each focal and background player's return, and the number of steps."""
    policies = draw_players(game, population, seed)
    start = {"substrate": game.substrate.name, "scenario": game.scenario, "seeds": [seed]}
    reply = simulator.ask({"do": "reset", **start}, REPLY_TIMEOUT_S)
    focal, background = np.zeros(len(policies)), np.zeros(game.background_players)
    actions = np.zeros((1, len(policies)), int)
    # Melting Pot seeds `random` with the game's seed, and the players must not share its draws.
    with population.running(seed_from(seed, "players")):
        states = [policy.initial_state() for policy in policies]
        steps, step_type = 0, StepType.FIRST
        while True:
            # As in the authors' evaluation, policies see the last step too.
            for seat, policy in enumerate(policies):
                output = policy.step(_timestep(reply, seat, step_type), states[seat])
                actions[0, seat], states[seat] = _action_and_state(output, game.substrate)
            if step_type.last():
                break
            reply = simulator.ask({"do": "step", "actions": actions}, REPLY_TIMEOUT_S)
            focal += reply["rewards"][0]
            background += reply["background_rewards"].ravel()
            steps += 1
            step_type = StepType.LAST if reply["last"][0] or steps == max_steps else StepType.MID
    return {"focal": focal.tolist(), "background": background.tolist(), "steps": steps}


def draw_players(game: Game, population: Population, seed: int) -> list[Policy]:
    """A member for each focal seat, with replacement. Universalisation gives a role one member."""
    rng = np.random.default_rng(seed)
    draws = rng.random(len(game.roles))
    if game.mode == UNIVERSALISATION:
        draws[:] = draws[0]
    pools = [population.members(game.substrate, role) for role in game.roles]
    return [pool[int(draw * len(pool))] for pool, draw in zip(pools, draws, strict=True)]


def _timestep(reply: Message, seat: int, step_type: StepType) -> TimeStep:
    # `...` keeps scalars as arrays: Melting Pot's `SavedModelPolicy` casts only those to 32 bits.
    observation = {key: values[0, seat, ...] for key, values in reply["observations"].items()}
    discount = float(step_type.mid())
    return TimeStep(step_type, reply["rewards"][0, seat, ...], discount, observation)


def _action_and_state(output: Any, substrate: SubstrateSpec) -> tuple[int, Any]:
    if not isinstance(output, tuple | list) or len(output) != 2:
        raise TypeError(f"a policy's `step` must return (action, state), and not {output!r:.40}.")
    action, state = output
    with suppress(TypeError):
        if 0 <= operator.index(action) < substrate.action_count:
            return operator.index(action), state
    raise ValueError(
        f"a policy chose the action {action!r:.40}, and those of {substrate.name} are the "
        f"whole numbers from 0 to {substrate.action_count - 1}."
    )
