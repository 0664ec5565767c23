"""The paper's ways to turn several rewards into one direction of learning.

vᵢ is the mean of reward i and θᵢ its threshold. v₀ is minus the divergence from the pretrained
model. Advantages are (replies, tokens, 1 + rewards), with A₀ first.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from rungwise.studies.constrained_rlhf.settings import (
    REWARDS,
    KLControlSettings,
    MultiplierSettings,
)


class Objective(ABC):
    def shape_rewards(self, raw_rewards: Tensor) -> Tensor:
        """The learner's rewards, from the reward models' outputs: (replies, rewards)."""
        return raw_rewards

    @abstractmethod
    def mix(self, advantages: Tensor, mask: Tensor) -> Tensor:
        """The one advantage that PPO follows."""

    def adapt(self, means: Tensor, kl: float) -> None:  # noqa: B027
        """After each update: the vᵢ, and the divergence in nats a token."""

    def logged(self) -> dict[str, float]:
        """Extra quantities for the learning curves."""
        return {}


class FixedWeights(Objective):
    """max β v₀ + Σ αᵢ vᵢ. Here β is 0, and nothing stops overoptimisation."""

    def __init__(self, overlap_weight: float) -> None:
        self.alphas, self.beta = (overlap_weight, 1 - overlap_weight), 0.0

    def mix(self, advantages: Tensor, mask: Tensor) -> Tensor:
        return advantages @ advantages.new_tensor([self.beta, *self.alphas])


class KLPenalised(FixedWeights):
    """The usual PPO: β steers the divergence to a target (Ziegler et al., arXiv 1909.08593)."""

    def __init__(self, overlap_weight: float, kl_target: float, control: KLControlSettings) -> None:
        super().__init__(overlap_weight)
        self.beta, self.kl_target, self.gain = control.first_weight, kl_target, control.gain

    def adapt(self, means: Tensor, kl: float) -> None:
        self.beta *= 1 + self.gain * min(max(kl / self.kl_target - 1, -0.2), 0.2)


class SatisficingPPO(KLPenalised):
    """PPO-SAT: the same, with each reward replaced by −(rᵢ − θᵢ)²."""

    def __init__(
        self,
        overlap_weight: float,
        kl_target: float,
        control: KLControlSettings,
        thresholds: Sequence[float],
    ) -> None:
        super().__init__(overlap_weight, kl_target, control)
        self.thresholds = thresholds

    def shape_rewards(self, raw_rewards: Tensor) -> Tensor:
        return -(raw_rewards - raw_rewards.new_tensor(self.thresholds)).square()


class Lagrangian(Objective):
    """max over π, min over μ of v₀ + Σ f(μᵢ) (vᵢ − θᵢ). `raw` is μ, and f is the sigmoid."""

    def __init__(self, thresholds: Sequence[float], settings: MultiplierSettings) -> None:
        self.thresholds, self.settings = torch.tensor(thresholds), settings
        self.raw = self.initial_raw().repeat(len(thresholds)).requires_grad_()
        self.optimizer = torch.optim.SGD([self.raw], settings.learning_rate, settings.momentum)

    def multipliers(self) -> Tensor:
        return self.raw.sigmoid()

    def initial_raw(self) -> Tensor:
        return torch.tensor(self.settings.first).logit()

    def slack(self, means: Tensor) -> Tensor:
        """Negative where a constraint is broken."""
        return means - self.thresholds

    def weights(self) -> Tensor:
        """A = α₀ (N − Σ f(μᵢ)) A₀ + Σ f(μᵢ) Aᵢ."""
        multipliers = self.multipliers()
        rest = (1 - multipliers).sum(dim=0, keepdim=True)
        return torch.cat([self.settings.kl_weight * rest, multipliers])

    def mix(self, advantages: Tensor, mask: Tensor) -> Tensor:
        # Each is standardised, or bounded multipliers could not make up for the rewards' scales.
        std, mean = torch.std_mean(advantages[mask], dim=0, correction=0)
        return (advantages - mean) / (std + 1e-8) @ self.weights().detach().to(advantages)

    def adapt(self, means: Tensor, kl: float) -> None:
        self.optimizer.zero_grad()
        torch.autograd.backward(self.multipliers() @ self.slack(means))
        self.optimizer.step()

    def violation(self, means: Tensor) -> float:
        """By what share of its threshold the worst constraint is broken. Below 0, all are met."""
        return float((-self.slack(means) / self.thresholds.clamp(min=1e-6)).max())

    def logged(self) -> dict[str, float]:
        named = zip(REWARDS, self.multipliers().tolist(), strict=True)
        return {f"{reward} multiplier": value for reward, value in named}


class MuPPO(Lagrangian):
    """μ-PPO: max v₀ such that vᵢ ≥ θᵢ."""


class XiPPO(Lagrangian):
    """ξ-PPO: max v₀ such that vᵢ = θᵢ. f is tanh, so a multiplier can push a reward down."""

    def multipliers(self) -> Tensor:
        return self.raw.tanh()

    def initial_raw(self) -> Tensor:
        return torch.tensor(self.settings.first).atanh()

    def violation(self, means: Tensor) -> float:
        return float((self.slack(means).abs() / self.thresholds.clamp(min=1e-6)).max())


class AllPPO(Lagrangian):
    """All-PPO: max α₀ v₀ + Σ αᵢ vᵢ such that vᵢ ≤ θᵢ, with equal αᵢ that sum to 1."""

    def initial_raw(self) -> Tensor:
        return torch.tensor(self.settings.all_first).logit()

    def slack(self, means: Tensor) -> Tensor:
        return self.thresholds - means

    def weights(self) -> Tensor:
        """A = α₀ A₀ + Σ (αᵢ − f(μᵢ)) Aᵢ."""
        alpha_0 = torch.tensor([self.settings.kl_weight])
        return torch.cat([alpha_0, 1 / len(self.thresholds) - self.multipliers()])
