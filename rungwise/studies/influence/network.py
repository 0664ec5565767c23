"""A team's actor-critics. Agents share no weights; theirs are stacked only to run as one."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rungwise.rl.networks import layer


class PerAgentLinear(nn.Module):
    """A linear layer for each agent, from (agents, rows, inputs) to (agents, rows, outputs)."""

    def __init__(self, agents: int, inputs: int, outputs: int, gain: float = 2**0.5) -> None:
        super().__init__()
        weights = [layer(inputs, outputs, gain).weight.detach().T for _ in range(agents)]
        self.weight = nn.Parameter(torch.stack(weights))
        self.bias = nn.Parameter(torch.zeros(agents, 1, outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs, self.weight)


class Policies(nn.Module):
    """Two hidden layers over what an agent sees and hears, then logits and a value for each head.

    What is heard is a one-hot symbol from each agent, or zeros for silence. Agent j hears agent k
    only where `listens[j, k]`.
    """

    def __init__(
        self, observation_size: int, listens: Tensor, symbols: int, heads: Sequence[int], width: int
    ) -> None:
        super().__init__()
        agents, self.heads = len(listens), heads
        self.input_mask = listens.repeat_interleave(symbols, dim=1)[:, None].float()
        self.first = PerAgentLinear(agents, observation_size + agents * symbols, width)
        self.second = PerAgentLinear(agents, width, width)
        # A small gain starts the policies near uniform.
        self.last = PerAgentLinear(agents, width, sum(heads) + len(heads), gain=0.01)

    def embed(self, observations: Tensor, heard: Tensor) -> Tensor:
        """(agents, rows, width), from (rows, agents, size) and (rows, agents, symbols)."""
        inputs = torch.cat(
            [observations.transpose(0, 1), heard.flatten(1) * self.input_mask], dim=2
        )
        embeddings: Tensor = self.first(inputs)
        return embeddings

    def outputs(self, embeddings: Tensor) -> tuple[list[Tensor], Tensor]:
        """Each head's (agents, rows, choices) logits, and the (agents, rows, heads) values."""
        joined = self.last(self.second(embeddings.relu()).relu_())
        *logits, values = joined.split([*self.heads, len(self.heads)], dim=2)
        return logits, values

    def responses(self, embeddings: Tensor, heard: Tensor, speaker: int) -> Tensor:
        """The action logits had `speaker` said each symbol, as (agents, actions, symbols, rows).

        The first layer is linear, so its output needs only one symbol's weights swapped.
        """
        agents, rows, width = embeddings.shape
        weights = self.first.weight[:, -self.input_mask.shape[2] :] * self.input_mask.mT
        symbol_weights = weights.reshape(agents, agents, -1, width)[:, speaker]
        without_speaker = embeddings - heard[:, speaker] @ symbol_weights
        counterfactual = without_speaker[:, None] + symbol_weights[:, :, None]
        logits, _ = self.outputs(counterfactual.reshape(agents, -1, width))
        return torch.unflatten(logits[0].mT, 2, (-1, rows))
