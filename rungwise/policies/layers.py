"""Transformer parts that encoders, conditioners and heads share."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from rungwise.policies.settings import PolicySettings

KeysValues = tuple[Tensor, Tensor]  # each (batch, heads, tokens, head width)
# Each gated block squares its input, so on an unfamiliar observation a few of them overflow.
# This is far above any activation of a policy that is acting sensibly.
_MAX_GATED_ACTIVATION = 1e4


def sinusoids(positions: Tensor, size: int, longest_period: float) -> Tensor:
    rates = torch.linspace(0, -math.log(longest_period / (2 * math.pi)), size // 2).exp()
    phases = positions[..., None].float() * rates.to(positions.device)
    return torch.cat([phases.sin(), phases.cos()], dim=-1)


def learned_embedding(*shape: int) -> nn.Parameter:
    return nn.Parameter(0.02 * torch.randn(shape))


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    """A linear layer that starts at zero, so that it adds nothing until it has learnt something."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


def norm(settings: PolicySettings, width: int | None = None) -> nn.Module:
    return nn.LayerNorm(width or settings.width) if settings.layer_norm else nn.Identity()


def transformer(width: int, heads: int, hidden: Iterable[int], dropout: float = 0) -> nn.Module:
    """Pre-norm encoder layers for (batch, tokens, width), one for each feed-forward size."""
    layers = (
        nn.TransformerEncoderLayer(width, heads, size, dropout, batch_first=True, norm_first=True)
        for size in hidden
    )
    return nn.Sequential(*layers)


def attention_bias(allowed: Tensor) -> Tensor:
    """An attention mask as a bias that is added to the scores."""
    return torch.where(allowed, 0.0, -1e4)


class FeedForward(nn.Module):
    """A residual MLP. The gated kind multiplies features, as a change of frame must."""

    def __init__(self, settings: PolicySettings, width: int | None = None) -> None:
        super().__init__()
        width = width or settings.width
        hidden = round(width * settings.feed_forward_ratio)
        self.norm = norm(settings, width)
        self.is_gated = settings.feed_forward == "gated"
        self.up, self.down = (
            nn.Linear(width, hidden * (1 + self.is_gated)),
            zero_linear(hidden, width),
        )
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, tokens: Tensor) -> Tensor:
        hidden = self.up(self.norm(tokens))
        if self.is_gated:
            gate, value = hidden.chunk(2, dim=-1)
            hidden = functional.silu(gate.contiguous()) * value
            if not self.training:
                hidden = hidden.clamp(-_MAX_GATED_ACTIVATION, _MAX_GATED_ACTIVATION)
        else:
            hidden = functional.gelu(hidden)
        mixed: Tensor = tokens + self.dropout(self.down(hidden))
        return mixed


class Attention(nn.Module):
    """Multi-head attention whose keys and values are computed separately, and can be cached.

    It is written out because the weights are shown in reports, and because torch's fused kernel is
    eight times slower at these sizes in bfloat16 on a CPU.
    """

    def __init__(self, settings: PolicySettings) -> None:
        super().__init__()
        self.heads, self.by_distance = settings.heads, settings.attention == "distance"
        width = settings.width
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)
        self.dropout = nn.Dropout(settings.dropout)

    def queries(self, tokens: Tensor) -> Tensor:
        return self._split(self.query(tokens))

    def keys_values(self, tokens: Tensor) -> KeysValues:
        keys, values = self.key_value(tokens).chunk(2, dim=-1)
        return self._split(keys), self._split(values)

    def forward(
        self, queries: Tensor, memory: KeysValues, bias: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """What the queries read, (batch, queries, width), and (batch, heads, queries, keys)."""
        keys, values = memory
        scores = (queries @ keys.mT).float()
        if self.by_distance:  # −|q − k|², but for a term that is the same for every key
            scores = 2 * scores - keys.float().square().sum(dim=-1)[:, :, None]
        scores = scores * queries.shape[-1] ** -0.5
        weights = (scores if bias is None else scores + bias).softmax(dim=-1)
        return self.dropout(self.out((weights @ values).transpose(1, 2).flatten(2))), weights

    def _split(self, tokens: Tensor) -> Tensor:
        return tokens.reshape(*tokens.shape[:2], self.heads, -1).transpose(1, 2).contiguous()
