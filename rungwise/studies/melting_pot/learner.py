"""Independent PPO learners with no memory: each takes the other players as part of its world."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn

from rungwise.rl.games import Rewards
from rungwise.rl.grids import Indices
from rungwise.rl.networks import ActorCritic, log_probs_and_entropies
from rungwise.rl.ppo import PPO, ActionEvaluation, RolloutBatch, generalized_advantages
from rungwise.studies.melting_pot.settings import MeltingPotSettings
from rungwise.studies.melting_pot.spaces import SpaceAdapter
from rungwise.studies.melting_pot.substrate import PolicyFn
from rungwise.studies.melting_pot.vector_env import ActiveMask

# Plays a batch of episodes with the given policies, by seat index, and with bots in other seats.
RolloutFn = Callable[[Mapping[int, PolicyFn]], tuple[Rewards, ActiveMask]]


class Learner:
    def __init__(self, adapter: SpaceAdapter, settings: MeltingPotSettings) -> None:
        self.adapter = adapter
        self.network = ActorCritic(len(adapter.scales), adapter.valid_choices.size, settings.width)
        self.ppo = PPO(self.network.parameters(), settings.ppo)
        self.mean_square_reward, self.updates = 0.0, 0
        # Views of the actor's weights. On batches this small, torch's overhead is most of a step.
        layers = [each for each in self.network.body if isinstance(each, nn.Linear)]
        self.actor = [
            (each.weight.detach().numpy().T, each.bias.detach().numpy())
            for each in (*layers, self.network.actor)
        ]

    def __call__(self, observations: Any, rng: Generator) -> Any:
        return Recorder(self)(observations, rng)

    def choose(self, features: NDArray[Any], allowed: NDArray[np.bool_], rng: Generator) -> Indices:
        *hidden, (last_weights, last_biases) = self.actor
        for weights, biases in hidden:
            features = np.maximum(features @ weights + biases, 0)
        logits = (features @ last_weights + last_biases).reshape(allowed.shape)
        noisy = np.where(allowed, logits + rng.gumbel(size=logits.shape), -np.inf)
        return np.asarray(noisy.argmax(axis=-1))

    def evaluate_actions(self, inputs: Mapping[str, Tensor]) -> ActionEvaluation:
        logits, values = self.network(inputs["features"])
        logits = logits.view(inputs["allowed"].shape).where(inputs["allowed"], -1e9)
        log_probs, entropies = log_probs_and_entropies(logits, inputs["choices"])
        return ActionEvaluation(log_probs.sum(dim=-1), entropies.sum(dim=-1), values)

    def learn(
        self, recorders: Sequence["Recorder"], rewards: Rewards, acted: ActiveMask, progress: float
    ) -> None:
        """`rewards` and `acted` are (steps, episodes, recorders)."""
        if not acted.any():
            return
        inputs = {
            name: torch.from_numpy(
                np.stack([each.recorded[name] for each in recorders], axis=2)[acted]
            )
            for name in recorders[0].recorded
        }
        with torch.no_grad():
            before_update = self.evaluate_actions(inputs)
        is_step = torch.from_numpy(acted)
        values = torch.zeros(len(acted) + 1, *acted.shape[1:])
        values[:-1][is_step] = before_update.values
        ends = torch.cat([~is_step[1:], torch.ones_like(is_step[:1])])
        advantages, returns = generalized_advantages(
            self._scaled(rewards), values, ends, self.ppo.settings
        )
        batch = RolloutBatch(inputs, before_update.log_probs, advantages[is_step], returns[is_step])
        self.ppo.update(batch, self.evaluate_actions, progress)

    def _scaled(self, rewards: Rewards) -> Tensor:
        """Normalises rewards, so that one set of settings serves every substrate."""
        self.updates += 1
        gap = float(np.square(rewards).mean()) - self.mean_square_reward
        self.mean_square_reward += gap / self.updates
        return torch.tensor(rewards) / (4 * math.sqrt(self.mean_square_reward) + 1e-4)


@dataclass
class Recorder:
    """Acts for a learner in one seat, and records its observations and actions."""

    learner: Learner
    recorded: dict[str, list[NDArray[Any]]] = field(default_factory=lambda: defaultdict(list))

    def __call__(self, observations: Any, rng: Generator) -> Any:
        adapter = self.learner.adapter
        features, allowed = adapter.features(observations), adapter.allowed(observations)
        choices = self.learner.choose(features, allowed, rng)
        for name, value in {"features": features, "allowed": allowed, "choices": choices}.items():
            self.recorded[name].append(value)
        return adapter.actions(choices)


def train(
    learners: Mapping[int, Learner], rollout: RolloutFn, updates: int, *, share_reward: bool
) -> list[float]:
    """Trains learners in their seats, and returns their mean return before each update.

    One learner may hold several seats. If they share, each gets the mean of their rewards.
    """
    curve = []
    for update in range(updates):
        recorders = {seat: Recorder(learner) for seat, learner in learners.items()}
        rewards, acted = rollout(recorders)
        mean = rewards[..., list(learners)].mean(axis=-1, keepdims=True)
        training_rewards = np.broadcast_to(mean, rewards.shape) if share_reward else rewards
        for learner in dict.fromkeys(learners.values()):
            seats = [seat for seat in learners if learners[seat] is learner]
            learner.learn(
                [recorders[seat] for seat in seats],
                training_rewards[..., seats],
                acted[..., seats],
                update / updates,
            )
        curve.append(float(mean.sum(axis=0).mean()))
    return curve
