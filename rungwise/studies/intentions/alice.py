"""Alice learns to share or hide her goal (Strouse et al., NeurIPS 2018, arXiv 1808.02093).

She maximises return + β × information, in bits, in one of two forms:

    I(action; goal | state)    β KL(π(· | s, g) ‖ mean_g' π(· | s, g')) is added to each reward,
                               and its gradient is also added, for every goal's policy
    I(state; goal)             β log p(s | g) / p(s) is added to each reward, from visit counts

The paper's state form has a further importance-weighted term, for the gradient of the ratio itself.
That gradient is zero on average, as the probabilities sum to one, so it is left out here.
"""

from typing import NamedTuple

import numpy as np

from rungwise.core.utils.compiled import compiled
from rungwise.rl.grids import Floats, Indices
from rungwise.rl.tabular import adam_ascent, add_policy_gradient, draw, softmax
from rungwise.studies.intentions.games import GOALS, Game


class Schedule(NamedTuple):
    steps: int
    learning_rate: float
    discount: float
    first_entropy_weight: float
    last_entropy_weight: float
    max_steps: int


@compiled
def entropy_weight(schedule: Schedule, steps_done: int) -> float:
    decay = schedule.last_entropy_weight / schedule.first_entropy_weight
    return float(schedule.first_entropy_weight * decay ** (steps_done / schedule.steps))


@compiled
def learn(
    game: Game, schedule: Schedule, action_beta: float, state_beta: float, rng: np.random.Generator
) -> Floats:
    """Returns Alice's policy: (states, goals, moves)."""
    states, moves = game.next_state.shape
    weights = rng.normal(0.0, 0.1, states * GOALS * (moves + 1))
    gradient, moments = np.zeros_like(weights), np.zeros((2, len(weights)))
    # For each state and goal, the moves' logits and then the baseline.
    table, grads = weights.reshape(states, GOALS, -1), gradient.reshape(states, GOALS, -1)
    policy, visits = np.empty((states, GOALS, moves)), np.ones((states, GOALS))
    path, actions = np.empty((2, schedule.max_steps), np.int64)
    done = update = 0
    while done < schedule.steps:
        goal = int(rng.random() * GOALS)
        state, length = game.starts[int(rng.random() * len(game.starts))], 0
        while length < schedule.max_steps and game.goal_at[state] < 0:
            for other in range(GOALS):
                softmax(table[state, other, :moves], policy[state, other])
            path[length], actions[length] = state, draw(policy[state, goal], rng)
            visits[state, goal] += 1
            state, length = game.next_state[state, actions[length]], length + 1

        return_to_go, weight = 0.0, entropy_weight(schedule, done)
        totals = visits.sum(axis=0)
        for step in range(length - 1, -1, -1):
            state, action = path[step], actions[step]
            reward = game.rewards[goal, state, action]
            reward += action_beta * action_bits(policy[state], goal, action_beta, grads[state])
            reward += state_beta * state_bits(visits[state], totals, goal)
            return_to_go = reward + schedule.discount * return_to_go
            advantage = return_to_go - table[state, goal, moves]
            add_policy_gradient(grads[state, goal], policy[state, goal], action, advantage, weight)
            grads[state, goal, moves] += advantage
        done, update = done + length, update + 1
        adam_ascent(weights, gradient, moments, update, schedule.learning_rate)

    for state in range(states):
        for goal in range(GOALS):
            softmax(table[state, goal, :moves], policy[state, goal])
    return policy


@compiled
def action_bits(policies: Floats, goal: int, beta: float, grads: Floats) -> float:
    """KL(π_goal ‖ their mean) in one state. Adds β times its gradient in the logits to `grads`."""
    goal_policy, mean = policies[goal], policies.sum(axis=0) / GOALS
    log_ratio = np.log2((goal_policy + 1e-30) / (mean + 1e-30))
    for other in range(GOALS):
        d_policy = (other == goal) * log_ratio - goal_policy / ((mean + 1e-30) * GOALS * np.log(2))
        centre = np.sum(policies[other] * d_policy)
        for move in range(len(goal_policy)):
            grads[other, move] += beta * policies[other, move] * (d_policy[move] - centre)
    return float(np.sum(goal_policy * log_ratio))


@compiled
def state_bits(visits: Floats, totals: Floats, goal: int) -> float:
    """log p(s | g) / p(s), from one state's visits by goal and all states' totals by goal."""
    return float(np.log2(visits[goal] / totals[goal] * totals.sum() / visits.sum()))


@compiled
def play(
    game: Game, policy: Floats, goal: int, alice_history: Indices, rng: np.random.Generator
) -> tuple[int, int]:
    """Records each (state, move) pair as one number. Returns her steps and last state."""
    state, length = game.starts[int(rng.random() * len(game.starts))], 0
    while length < len(alice_history) and game.goal_at[state] < 0:
        move = draw(policy[state, goal], rng)
        alice_history[length] = state * policy.shape[2] + move
        state, length = game.next_state[state, move], length + 1
    return length, state
