"""The diffusion head, and the regression head that shares its MLP and its loss."""

import math

import torch
from torch import Tensor, nn

from rungwise.policies.heads.unet import UNet
from rungwise.policies.layers import FeedForward, learned_embedding, zero_linear
from rungwise.policies.settings import PolicySettings


class ResidualMlp(nn.Module):
    """Takes the same arguments as the U-Net, at a hundredth of its cost."""

    def __init__(self, settings: PolicySettings, condition_size: int, action_size: int) -> None:
        super().__init__()
        width, outputs = max(settings.head_widths), settings.horizon_steps * action_size
        self.condition = nn.Linear(condition_size, width)
        if settings.head == "diffusion":
            self.noisy, self.levels = (
                zero_linear(outputs, width),
                learned_embedding(settings.noise_levels, width),
            )
        blocks = [FeedForward(settings, width) for _ in settings.head_widths]
        self.blocks, self.out = nn.Sequential(*blocks), zero_linear(width, outputs)
        self.action_size = action_size

    def forward(
        self, condition: Tensor, noisy: Tensor | None = None, level: Tensor | None = None
    ) -> Tensor:
        hidden = self.condition(condition)
        if noisy is not None and level is not None:
            hidden = (
                hidden + self.noisy(noisy.flatten(1)) + nn.functional.embedding(level, self.levels)
            )
        actions: Tensor = self.out(self.blocks(hidden)).view(len(hidden), -1, self.action_size)
        return actions


class RegressionHead(nn.Module):
    """Predicts one chunk of actions for each condition."""

    def __init__(self, settings: PolicySettings, condition_size: int, action_size: int) -> None:
        super().__init__()
        self.network = ResidualMlp(settings, condition_size, action_size)
        self.error_power = settings.error_power

    def errors(self, condition: Tensor, actions: Tensor) -> Tensor:
        errors: Tensor = _distances(self.network(condition), actions, self.error_power)
        return errors

    def sample(self, condition: Tensor, noise: Tensor) -> Tensor:
        actions: Tensor = self.network(condition)
        return actions


class DiffusionHead(nn.Module):
    """Denoising on a squared-cosine schedule (Nichol and Dhariwal, 2021), sampled by DDIM."""

    signal: Tensor  # at each noise level, the factor on the clean actions
    noise: Tensor  # and on the noise

    def __init__(self, settings: PolicySettings, condition_size: int, action_size: int) -> None:
        super().__init__()
        self.settings = settings
        network = UNet if settings.head_network == "unet" else ResidualMlp
        self.network = network(settings, condition_size, action_size)
        shares = torch.linspace(0, 1, settings.noise_levels + 1)
        kept = ((shares + 0.008) / 1.008 * math.pi / 2).cos() ** 2
        kept = (kept[1:] / kept[:-1]).clamp(min=0.001).cumprod(dim=0)[:, None, None]
        self.register_buffer("signal", kept.sqrt(), persistent=False)
        self.register_buffer("noise", (1 - kept).sqrt(), persistent=False)

    def errors(self, condition: Tensor, actions: Tensor) -> Tensor:
        settings = self.settings
        level = torch.randint(settings.noise_levels, (len(actions),), device=actions.device)
        added = noise = torch.randn_like(actions)
        if settings.input_perturbation:
            added = noise + settings.input_perturbation * torch.randn_like(noise)
        output = self._denoised(
            condition, self.signal[level] * actions + self.noise[level] * added, level
        )
        if settings.predicts == "noise":
            return (output - noise) ** 2
        return _distances(output, actions, settings.error_power)

    def sample(self, condition: Tensor, noise: Tensor) -> Tensor:
        settings, noisy = self.settings, self.settings.temperature * noise
        top, steps = settings.noise_levels - 1, settings.sampling_steps
        actions = noisy
        for index, level in enumerate(torch.linspace(top, 0, steps).round().long().tolist()):
            signal, spread = self.signal[level], self.noise[level]
            if index:
                noisy = signal * actions + spread * noise
            output = self._denoised(
                condition, noisy, torch.full((len(noisy),), level, device=noisy.device)
            )
            actions = (noisy - spread * output) / signal if settings.predicts == "noise" else output
            if settings.predicts == "noise":
                actions = actions.clamp(-1, 1)  # the division magnifies errors at the top levels
            noise = (noisy - signal * actions) / spread
        return actions

    def _denoised(self, condition: Tensor, noisy: Tensor, level: Tensor) -> Tensor:
        # Weighed by the signal in it, so that a small network need not learn to ignore pure noise.
        weight = self.signal[level] if self.settings.predicts == "actions" else 1
        output: Tensor = self.network(condition, weight * noisy, level)
        return output


def _distances(predicted: Tensor, actions: Tensor, power: float) -> Tensor:
    """The errors to a power, smoothed near zero, where a power below 1 has infinite slope."""
    squared = (predicted - actions).square().sum(dim=-1, keepdim=True)
    return (squared + 0.03**2) ** (power / 2)
