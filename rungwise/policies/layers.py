"""Transformer parts that encoders, conditioners and heads share."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from rungwise.policies.settings import PolicySettings

KeysValues = tuple[Tensor, Tensor]  # each (batch, heads, tokens, head width)


def sinusoids(positions: Tensor, size: int, longest_period: float) -> Tensor:
    rates = torch.linspace(0, -math.log(longest_period / (2 * math.pi)), size // 2).exp()
    phases = positions[..., None].float() * rates.to(positions.device)
    return torch.cat([phases.sin(), phases.cos()], dim=-1)


def learned(*shape: int) -> nn.Parameter:
    return nn.Parameter(0.02 * torch.randn(shape))


def blocked(allowed: Tensor) -> Tensor:
    """A bias that keeps attention away from whatever is not allowed."""
    return torch.where(allowed, 0.0, -1e4)


class FeedForward(nn.Module):
    """A residual MLP. The gated kind multiplies features, as a change of frame must."""

    def __init__(self, settings: PolicySettings, width: int | None = None) -> None:
        super().__init__()
        width = width or settings.width
        hidden = round(width * settings.feed_forward_ratio)
        self.norm = nn.LayerNorm(width)
        self.up = nn.Linear(width, hidden)
        self.gate = nn.Linear(width, hidden) if settings.feed_forward == "gated" else None
        self.down = nn.Linear(hidden, width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.norm(tokens)
        hidden = self.up(normed)
        hidden = (
            functional.silu(self.gate(normed)) * hidden if self.gate else functional.gelu(hidden)
        )
        mixed: Tensor = tokens + self.dropout(self.down(hidden))
        return mixed


class Attention(nn.Module):
    """Multi-head attention whose keys and values are made apart, so that they can be kept.

    It is written out because the weights are shown in reports, and because torch's fused kernel is
    eight times slower at these sizes in bfloat16 on a CPU.
    """

    def __init__(self, settings: PolicySettings) -> None:
        super().__init__()
        self.heads = settings.heads
        self.query, self.key, self.value, self.out = (
            nn.Linear(settings.width, settings.width) for _ in range(4)
        )
        self.dropout = nn.Dropout(settings.dropout)

    def queries(self, tokens: Tensor) -> Tensor:
        return self._split(self.query(tokens))

    def keys_values(self, tokens: Tensor) -> KeysValues:
        return self._split(self.key(tokens)), self._split(self.value(tokens))

    def forward(
        self, queries: Tensor, memory: KeysValues, bias: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """What the queries read, (batch, queries, width), and (batch, heads, queries, keys)."""
        keys, values = memory
        scores = (queries * queries.shape[-1] ** -0.5 @ keys.mT).float()
        weights = (scores if bias is None else scores + bias).softmax(dim=-1)
        return self.dropout(self.out((weights @ values).transpose(1, 2).flatten(2))), weights

    def _split(self, tokens: Tensor) -> Tensor:
        return tokens.reshape(*tokens.shape[:2], self.heads, -1).transpose(1, 2).contiguous()
