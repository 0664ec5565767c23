"""Bob, who cannot see the goal, learns to read it from a frozen Alice.

A one-unit GRU reads her (state, move) pairs, one before each move of his. Its output and his own
state feed a ReLU layer with a policy head and a value head. He learns by REINFORCE after every
episode, which is a hundred times faster with the gradient written out than through torch.
"""

from typing import NamedTuple

import numpy as np

from rungwise.core.utils.compiled import compiled
from rungwise.rl.grids import Floats, Indices
from rungwise.rl.tabular import adam_ascent, add_policy_gradient, draw, softmax
from rungwise.studies.intentions import alice
from rungwise.studies.intentions.games import GOALS, Game

RESET, UPDATE, CANDIDATE = range(3)


class Network(NamedTuple):
    flat: Floats  # all the weights; the other fields are views of it
    input_weights: Floats  # (Alice's pairs, 3): the GRU's input weights, which hold its biases too
    recurrent_weights: Floats  # (3,)
    state_weights: Floats  # (Bob's states, hidden)
    belief_weights: Floats  # (hidden,)
    heads: Floats  # (moves + 1, hidden): the logits, then the value


class EpisodeBuffer(NamedTuple):
    """Buffers for one episode and for what its gradient needs. The first axis is the step."""

    alice_history: Indices
    states: Indices
    moves: Indices
    beliefs: Floats  # the GRU's output; one longer, as it starts at 0
    gates: Floats
    hidden: Floats
    outputs: Floats
    policies: Floats


class ObserverTask(NamedTuple):
    alice_game: Game
    alice_policy: Floats
    game: Game
    knows_goal: bool  # for `expert`: the true goal replaces the GRU's output


def zero_network(task: ObserverTask, units: int) -> Network:
    states, moves = task.game.next_state.shape
    shapes = [
        (task.alice_game.next_state.size, 3),
        (3,),
        (states, units),
        (units,),
        (moves + 1, units),
    ]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    flat = np.zeros(ends[-1])
    return Network(flat, *map(np.reshape, np.split(flat, ends[:-1]), shapes))


def new_episode_buffer(steps: int, units: int, moves: int) -> EpisodeBuffer:
    alice_history, states, taken = np.zeros((3, steps), np.int64)
    floats = (np.zeros((steps, size)) for size in (3, units, moves + 1, moves))
    return EpisodeBuffer(alice_history, states, taken, np.zeros(steps + 1), *floats)


@compiled
def play(
    net: Network, task: ObserverTask, goal: int, episode: EpisodeBuffer, rng: np.random.Generator
) -> tuple[int, int, int, int]:
    """Returns Alice's steps and last state, then Bob's."""
    game, beliefs = task.game, episode.beliefs
    alice_steps, alice_end = alice.play(
        task.alice_game, task.alice_policy, goal, episode.alice_history, rng
    )
    state, step = game.starts[int(rng.random() * len(game.starts))], 0
    while step < len(episode.alice_history) and game.goal_at[state] < 0:
        belief = beliefs[step]
        if task.knows_goal:
            belief = 2.0 * goal - 1
        elif step < alice_steps:
            inputs, gates = net.input_weights[episode.alice_history[step]], episode.gates[step]
            for gate in (RESET, UPDATE):
                gates[gate] = 1 / (1 + np.exp(-inputs[gate] - net.recurrent_weights[gate] * belief))
            from_memory = net.recurrent_weights[CANDIDATE] * gates[RESET] * belief
            gates[CANDIDATE] = np.tanh(inputs[CANDIDATE] + from_memory)
            belief += (1 - gates[UPDATE]) * (gates[CANDIDATE] - belief)
        beliefs[step + 1] = belief
        hidden, outputs = episode.hidden[step], episode.outputs[step]
        for unit in range(len(hidden)):
            hidden[unit] = max(
                net.state_weights[state, unit] + belief * net.belief_weights[unit], 0.0
            )
        np.dot(net.heads, hidden, outputs)
        softmax(outputs[:-1], episode.policies[step])
        episode.states[step], episode.moves[step] = state, draw(episode.policies[step], rng)
        state, step = game.next_state[state, episode.moves[step]], step + 1
    return alice_steps, alice_end, step, state


@compiled
def add_gradient(
    net: Network,
    grads: Network,
    episode: EpisodeBuffer,
    returns: Floats,
    alice_steps: int,
    entropy_weight: float,
) -> None:
    """Backpropagates Σ advantage × log π + weight × entropy − ½ (return − value)² through time."""
    d_output, d_hidden = np.empty(len(net.heads)), np.empty(len(net.belief_weights))
    d_belief = 0.0
    for step in range(len(returns) - 1, -1, -1):
        advantage, hidden = returns[step] - episode.outputs[step, -1], episode.hidden[step]
        d_output[:-1], d_output[-1] = 0.0, advantage
        policy, move = episode.policies[step], episode.moves[step]
        add_policy_gradient(d_output, policy, move, advantage, entropy_weight)
        np.dot(d_output, net.heads, d_hidden)
        for output in range(len(d_output)):
            for unit in range(len(hidden)):
                grads.heads[output, unit] += d_output[output] * hidden[unit]
        for unit in range(len(hidden)):
            grad = d_hidden[unit] * (hidden[unit] > 0)
            grads.state_weights[episode.states[step], unit] += grad
            grads.belief_weights[unit] += grad * episode.beliefs[step + 1]
            d_belief += grad * net.belief_weights[unit]
        if step < alice_steps:
            before, (reset, update, candidate) = episode.beliefs[step], episode.gates[step]
            d_candidate = d_belief * (1 - update) * (1 - candidate**2)
            d_update = d_belief * (before - candidate) * update * (1 - update)
            d_reset = d_candidate * net.recurrent_weights[CANDIDATE] * before * reset * (1 - reset)
            d_belief *= update
            for gate, grad in enumerate((d_reset, d_update, d_candidate)):
                gating = reset if gate == CANDIDATE else 1.0
                grads.input_weights[episode.alice_history[step], gate] += grad
                grads.recurrent_weights[gate] += grad * gating * before
                d_belief += grad * gating * net.recurrent_weights[gate]


@compiled
def returns_of(
    game: Game, goal: int, episode: EpisodeBuffer, steps: int, discount: float
) -> Floats:
    returns, return_to_go = np.empty(steps), 0.0
    for step in range(steps - 1, -1, -1):
        return_to_go = (
            game.rewards[goal, episode.states[step], episode.moves[step]] + discount * return_to_go
        )
        returns[step] = return_to_go
    return returns


@compiled
def learn(
    net: Network,
    grads: Network,
    task: ObserverTask,
    schedule: alice.Schedule,
    episode: EpisodeBuffer,
    curve: Floats,
    rng: np.random.Generator,
) -> None:
    """Adds each episode's return, and a count, to its row of the (buckets, 2) `curve`."""
    moments, done, update = np.zeros((2, len(net.flat))), 0, 0
    while done < schedule.steps:
        goal = int(rng.random() * GOALS)
        alice_steps, _, steps, _ = play(net, task, goal, episode, rng)
        returns = returns_of(task.game, goal, episode, steps, schedule.discount)
        weight = alice.entropy_weight(schedule, done)
        add_gradient(net, grads, episode, returns, 0 if task.knows_goal else alice_steps, weight)
        bucket = done * len(curve) // schedule.steps
        curve[bucket, 0] += returns[0]
        curve[bucket, 1] += 1
        done, update = done + steps, update + 1
        adam_ascent(net.flat, grads.flat, moments, update, schedule.learning_rate)
