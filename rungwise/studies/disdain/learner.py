"""Skill learning with a bonus for disagreement (Strouse et al., ICLR 2022, arXiv 2107.14226).

A skill z is rewarded when discriminators can tell it from the cell s in which its episode ends:

    r_skill = log q̄(z | s) + log Z        r_bonus = H(q̄(· | s)) − mean_i H(q_i(· | s))

A discriminator knows nothing of a new cell, so r_skill punishes going there. The ensemble's
members disagree in just those cells, and r_bonus makes up for it.
"""

from typing import NamedTuple

import numpy as np

from rungwise.core.utils.compiled import compiled
from rungwise.rl.grids import Floats, Indices
from rungwise.rl.tabular import softmax

START = 0
SKILL, BONUS = 0, 1


class Tables(NamedTuple):
    values: Floats  # (skills, cells, moves, 2): of r_skill and of the bonus
    logits: Floats  # (cells, members, skills): the discriminators
    end_counts: Floats  # (cells,): how many episodes have ended in each


class Config(NamedTuple):
    moves: Indices  # (cells, moves)
    steps: int
    rate: float  # for one episode's gradient
    value_rate: float  # 0 for a reference, whose policy is fixed
    bonus_weight: float
    counts: bool  # whether the bonus is for rare cells, and not for disagreement
    epsilon: float
    discount: float
    trace_decay: float


def new_tables(skills: int, moves: Indices, members: int, rng: np.random.Generator) -> Tables:
    logits = rng.random((len(moves), members, skills))
    logits[START] = 0
    return Tables(rng.random((skills, *moves.shape, 2)), logits, np.zeros(len(moves)))


@compiled
def learn(tables: Tables, config: Config, episodes: int, rng: np.random.Generator) -> float:
    """Plays and learns. Returns the effective number of skills: exp of the mean r_skill."""
    values, logits, end_counts = tables
    _, members, skills = logits.shape
    cells, actions = np.zeros(config.steps + 1, np.int64), np.zeros(config.steps, np.int64)
    greedy, probabilities = np.zeros_like(actions), np.empty((members, skills))
    total = 0.0
    for _ in range(episodes):
        skill = int(rng.random() * skills)
        for step in range(config.steps):
            actions[step] = greedy[step] = _best(values, skill, cells[step], config.bonus_weight)
            if rng.random() < config.epsilon:
                actions[step] = int(rng.random() * config.moves.shape[1])
            cells[step + 1] = config.moves[cells[step], actions[step]]
        end = cells[-1]
        end_counts[end] += 1

        skill_reward, bonus = rewards(logits[end], skill, probabilities)
        if config.counts:
            bonus = 1 / np.sqrt(end_counts[end])
        total += skill_reward

        # λ-returns, which bootstrap from the action that is greedy for both rewards together.
        for kind, target in ((SKILL, max(skill_reward, 0.0)), (BONUS, bonus)):
            for step in range(config.steps - 1, -1, -1):
                cell, action = cells[step], actions[step]
                estimate = values[skill, cell, greedy[step], kind]
                error = target - values[skill, cell, action, kind]
                values[skill, cell, action, kind] += config.value_rate * error
                target = config.discount * (estimate + config.trace_decay * (target - estimate))

        if end != START:  # so that doing nothing is never a skill
            for member in range(members):
                for other in range(skills):
                    error = (other == skill) - probabilities[member, other]
                    logits[end, member, other] += config.rate / members * error
    return float(np.exp(total / episodes))


@compiled
def rewards(logits: Floats, skill: int, probabilities: Floats) -> tuple[float, float]:
    """r_skill and r_bonus in nats, from a cell's (members, skills) logits.

    It also fills `probabilities`.
    """
    members, skills = logits.shape
    bonus, skill_probability = 0.0, 0.0
    for member in range(members):
        bonus -= softmax(logits[member], probabilities[member]) / members
        skill_probability += probabilities[member, skill] / members
    if members == 1:
        return float(np.log(skill_probability * skills)), 0.0
    for other in range(skills):
        mean = 0.0
        for member in range(members):
            mean += probabilities[member, other] / members
        bonus -= mean * np.log(mean)
    return float(np.log(skill_probability * skills)), bonus


@compiled
def _best(values: Floats, skill: int, cell: int, bonus_weight: float) -> int:
    best, highest = 0, -np.inf
    for move in range(values.shape[2]):
        value = values[skill, cell, move, SKILL] + bonus_weight * values[skill, cell, move, BONUS]
        if value > highest:
            best, highest = move, value
    return best


def final_cells(tables: Tables, config: Config) -> Indices:
    """Where each skill ends when it acts greedily."""
    policy = (tables.values @ (1, config.bonus_weight)).argmax(axis=-1)
    cells = np.full(len(policy), START)
    for _ in range(config.steps):
        cells = config.moves[cells, policy[np.arange(len(policy)), cells]]
    return cells
