"""The mutual information between Alice's behaviour and her goal, computed exactly."""

import numpy as np
from scipy.special import rel_entr

from rungwise.rl.grids import Floats
from rungwise.studies.intentions.games import GOALS, Game


def occupancy(game: Game, policy: Floats, max_steps: int) -> Floats:
    """p(state, goal) over all the steps that Alice takes."""
    distribution, visits = np.zeros((2, len(game.next_state), GOALS))
    distribution[game.starts] = 1
    for _ in range(max_steps):
        visits += distribution
        flow, distribution = distribution[..., None] * policy, np.zeros_like(distribution)
        np.add.at(distribution, game.next_state, flow.swapaxes(1, 2))
        distribution[game.goal_at >= 0] = 0
    return np.asarray(visits / visits.sum())


def state_information(joint: Floats) -> float:
    """I(state; goal) in bits, from p(state, goal)."""
    independent = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
    return float(rel_entr(joint, independent).sum() / np.log(2))


def action_information(joint: Floats, policy: Floats) -> float:
    """I(action; goal | state) in bits, which is I(state, action; goal) − I(state; goal)."""
    with_actions = (joint[..., None] * policy).swapaxes(1, 2).reshape(-1, GOALS)
    return state_information(with_actions) - state_information(joint)
