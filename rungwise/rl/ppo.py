"""Proximal policy optimisation (Schulman et al., arXiv 1707.06347), for every study that needs it.

A study gathers its own experience, and gives a function that evaluates its actions. A row may be
one step, or a sequence of steps with a mask, and there may be a value for each of several rewards.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rungwise.rl.divergence import stop_if_diverged
from rungwise.rl.settings import PPOSettings


@dataclass(frozen=True)
class RolloutBatch:
    """Every tensor starts with the same axis of rows, along which minibatches are cut."""

    inputs: Mapping[str, Tensor]  # such as observations and actions
    log_probs: Tensor  # (rows, ...) of the actions, when they were taken
    advantages: Tensor  # (rows, ...)
    returns: Tensor  # (rows, ...), or (rows, ..., rewards)
    mask: Tensor | None = None  # (rows, ...); False marks padding


class ActionEvaluation(NamedTuple):
    """The current network's outputs for some rows of a batch."""

    log_probs: Tensor
    entropies: Tensor
    values: Tensor  # shaped like the returns
    extra_loss: Tensor | float = 0.0  # of anything else that the network learns


EvaluateActions = Callable[[Mapping[str, Tensor]], ActionEvaluation]


def generalized_advantages(
    rewards: Tensor, values: Tensor, ends: Tensor, settings: PPOSettings
) -> tuple[Tensor, Tensor]:
    """Generalised advantage estimates (arXiv 1506.02438), and the returns that values should fit.

    Time is the first axis, and `values` has one more step, of the state after the last. `ends` is
    true at an episode's last step, and broadcasts against `rewards`.
    """
    discounts = settings.discount * ends.logical_not()
    advantages = rewards + discounts * values[1:] - values[:-1]
    for step in reversed(range(len(rewards) - 1)):
        advantages[step] += settings.gae_lambda * discounts[step] * advantages[step + 1]
    return advantages, advantages + values[:-1]


class PPO:
    """Minibatches are drawn by torch's own generator, which a run seeds."""

    def __init__(self, weights: Iterable[nn.Parameter], settings: PPOSettings) -> None:
        self.weights, self.settings = list(weights), settings
        self.optimizer = torch.optim.Adam(
            self.weights, settings.learning_rate, eps=1e-5, fused=True
        )

    def update(
        self, batch: RolloutBatch, evaluate_actions: EvaluateActions, progress: float
    ) -> None:
        """`progress` runs from 0 to 1 over the training, and sets the learning rate."""
        settings, mask = self.settings, batch.mask
        for group in self.optimizer.param_groups:
            group["lr"] = settings.learning_rate * (1 - progress if settings.anneal else 1)
        unpadded = batch.advantages if mask is None else batch.advantages[mask]
        advantages = (batch.advantages - unpadded.mean()) / (unpadded.std(correction=0) + 1e-8)

        for _ in range(settings.epochs):
            for rows in torch.randperm(len(advantages)).chunk(settings.minibatches):
                current = evaluate_actions(
                    {key: value[rows] for key, value in batch.inputs.items()}
                )
                ratios = (current.log_probs - batch.log_probs[rows]).exp()
                clipped = ratios.clamp(1 - settings.clip, 1 + settings.clip)
                surrogate = torch.minimum(ratios * advantages[rows], clipped * advantages[rows])
                errors = (current.values - batch.returns[rows]).square() / 2
                losses = (
                    settings.value_weight * errors.reshape(*surrogate.shape, -1).sum(dim=-1)
                    - settings.entropy_weight * current.entropies
                    - surrogate
                )
                loss = (losses if mask is None else losses[mask[rows]]).mean() + current.extra_loss

                self.optimizer.zero_grad()
                torch.autograd.backward(loss)
                norm = nn.utils.clip_grad_norm_(self.weights, settings.clip_norm, foreach=True)
                self.optimizer.step()
        stop_if_diverged(float(norm))
