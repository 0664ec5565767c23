"""Independent agents learn by PPO from the reward r + β c, where c is their influence."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from rungwise.rl.commons import Commons
from rungwise.rl.ppo import PPO, RolloutBatch, generalized_advantages
from rungwise.studies.influence.box import BoxTrapped
from rungwise.studies.influence.commons import MeltingPotCommons
from rungwise.studies.influence.settings import TrainingSettings
from rungwise.studies.influence.teams import ACTION, Rollouts, Team

Game = BoxTrapped | Commons | MeltingPotCommons


def learn(team: Team, game: Game, training: TrainingSettings, beta: float) -> Iterator[Rollouts]:
    """Trains the team, and yields each batch of episodes after its update."""
    ppo = PPO(team.parameters(), training.ppo)
    ends = (torch.arange(game.steps) == game.steps - 1).view(-1, 1, 1, 1)
    for update in range(training.updates):
        progress = update / training.updates
        episodes = play(team, game)
        inputs = team.inputs(episodes)
        with torch.no_grad():
            log_probs, _, values, _ = team.evaluate_actions(inputs)
            rewards = episodes.rewards[..., None].expand_as(values).clone()  # for each head
            # Agents first learn to play, and only then is there behaviour to influence.
            if weight := beta * min(1, progress / training.ramp):
                rewards[..., -1] += weight * team.influence(episodes)

        rewards, values = (
            torch.unflatten(tensor, 0, (game.steps, -1)) for tensor in (rewards, values)
        )
        values = torch.cat([values, torch.zeros_like(values[:1])])
        advantages, returns = generalized_advantages(rewards, values, ends, training.ppo)
        # Normalised per agent and head, or a large β in one would swamp the others' advantages.
        std, mean = torch.std_mean(advantages, dim=(0, 1))
        advantages = (advantages - mean) / (std + 1e-8)
        batch = RolloutBatch(inputs, log_probs, advantages.flatten(0, 1), returns.flatten(0, 1))
        ppo.update(batch, team.evaluate_actions, progress)
        yield episodes


def play(team: Team, game: Game, uses_policy: NDArray[np.bool_] | bool = True) -> Rollouts:
    """One episode in each copy. Players that are false in `uses_policy` act at random."""
    shape, views, steps = (game.copies, game.players), game.reset(), []
    policy_mask = torch.tensor(uses_policy).expand(shape).T[..., None]
    said = torch.zeros(*shape, len(team.one_hot))
    with torch.inference_mode():
        for step in range(game.steps):
            time = torch.full((*shape, 1), step / game.steps)
            observations = torch.cat([torch.from_numpy(views).flatten(2).float(), time], dim=2)
            in_view = torch.tensor(game.in_view())
            heard, choices = team.choose(observations, said, policy_mask)
            views, rewards = game.step(choices[..., ACTION].contiguous().numpy())
            steps.append((observations, heard, choices, in_view, torch.from_numpy(rewards)))
            said = team.one_hot[choices[..., -1]]
    return Rollouts(game.copies, *map(torch.cat, zip(*steps, strict=True)))
