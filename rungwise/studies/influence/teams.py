"""The paper's three forms of influence. Each is a team of independent agents.

A form says who hears what, and how the others' counterfactual actions are predicted. Its control is
the same team, with the same inputs and losses, and no reward for influence.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rungwise.rl.games import BatchedGame
from rungwise.rl.grids import Floats
from rungwise.rl.networks import log_probs_and_entropies, sample
from rungwise.rl.ppo import ActionEvaluation
from rungwise.studies.influence.estimator import influence
from rungwise.studies.influence.network import PerAgentLinear, Policies
from rungwise.studies.influence.settings import InfluenceSettings

ACTION, MESSAGE = 0, 1  # the heads


class Rollouts(NamedTuple):
    """Rows run over the steps, and within a step over the game's copies."""

    copies: int
    observations: Tensor  # (rows, agents, size)
    heard: Tensor  # (rows, agents, symbols): what each agent had said when the others chose
    choices: Tensor  # (rows, agents, heads)
    in_view: Tensor  # (rows, agents, agents)
    rewards: Tensor  # (rows, agents): the game's own

    @property
    def returns(self) -> Floats:
        """(copies, agents), undiscounted."""
        return torch.unflatten(self.rewards, 0, (-1, self.copies)).sum(dim=0).double().numpy()


class Team(nn.Module, ABC):
    """The last head's choice is the one that others hear, and that is rewarded for influence."""

    def __init__(
        self, game: BatchedGame, listens: Tensor, heads: Sequence[int], width: int
    ) -> None:
        super().__init__()
        self.agents, self.one_hot = game.players, torch.eye(heads[-1])
        size = prod(game.observation_shape) + 1  # with the time
        self.policies = Policies(size, listens, heads[-1], heads, width)

    @abstractmethod
    def influence(self, episodes: Rollouts) -> Tensor:
        """c for each (row, agent), summed over the others."""

    def choose(
        self, observations: Tensor, said: Tensor, uses_policy: Tensor
    ) -> tuple[Tensor, Tensor]:
        """What the agents hear, and their choices. `said` is from the step before.

        Where `uses_policy`, (agents, copies, 1), is false the agent chooses at random.
        """
        logits, _ = self.policies.outputs(self.policies.embed(observations, said))
        return said, torch.stack([sample(head * uses_policy)[0].T for head in logits], dim=2)

    def inputs(self, episodes: Rollouts) -> dict[str, Tensor]:
        """What `evaluate_actions` needs."""
        return {name: getattr(episodes, name) for name in ("observations", "heard", "choices")}

    def evaluate_actions(self, inputs: Mapping[str, Tensor]) -> ActionEvaluation:
        """Its outputs are for each (row, agent, head)."""
        embeddings = self.policies.embed(inputs["observations"], inputs["heard"])
        logits, values = self.policies.outputs(embeddings)
        heads = map(log_probs_and_entropies, logits, inputs["choices"].permute(2, 1, 0))
        log_probs, entropies = (
            torch.stack(tensor).permute(2, 1, 0) for tensor in zip(*heads, strict=True)
        )
        extra_loss = self.extra_loss(embeddings, inputs)
        return ActionEvaluation(log_probs, entropies, values.transpose(0, 1), extra_loss)

    def extra_loss(self, embeddings: Tensor, inputs: Mapping[str, Tensor]) -> Tensor | float:
        return 0.0


class Direct(Team):
    """The influencers move first. The others see those moves, and their true policies are used."""

    def __init__(self, game: BatchedGame, settings: InfluenceSettings) -> None:
        self.influencers = min(settings.influencers, game.players - 1)
        self.is_influencer = torch.arange(game.players) < self.influencers
        listens = ~self.is_influencer[:, None] & self.is_influencer
        super().__init__(game, listens, [game.action_count], settings.width)

    def choose(
        self, observations: Tensor, said: Tensor, uses_policy: Tensor
    ) -> tuple[Tensor, Tensor]:
        _, first = super().choose(observations, said, uses_policy)
        heard, second = super().choose(observations, self.one_hot[first[..., ACTION]], uses_policy)
        return heard, torch.where(self.is_influencer[:, None], first, second)

    def influence(self, episodes: Rollouts) -> Tensor:
        embeddings = self.policies.embed(episodes.observations, episodes.heard)
        (logits,), _ = self.policies.outputs(embeddings)
        nats = torch.zeros_like(episodes.rewards)
        for k in range(self.influencers):
            responses = self.policies.responses(embeddings, episodes.heard, k)[~self.is_influencer]
            nats[:, k] = influence(logits[k], episodes.choices[:, k, ACTION], responses).sum(dim=0)
        return nats


class Messages(Team):
    """A second head says a symbol, which the others hear a step later and are free to ignore.

    Only that head is rewarded for influence, so no agent gives up apples to gain it.
    """

    def __init__(self, game: BatchedGame, settings: InfluenceSettings) -> None:
        super().__init__(game, _others(game), [game.action_count, settings.symbols], settings.width)

    def influence(self, episodes: Rollouts) -> Tensor:
        embeddings = self.policies.embed(episodes.observations, episodes.heard)
        logits, _ = self.policies.outputs(embeddings)
        now, following = slice(-episodes.copies), slice(episodes.copies, None)
        nats = torch.zeros_like(episodes.rewards)
        for k in range(self.agents):
            # A message changes nothing in the game, so the next observations would be the same.
            responses = self.policies.responses(
                embeddings[:, following], episodes.heard[following], k
            )
            said = episodes.choices[now, k, MESSAGE]
            nats[now, k] = influence(logits[MESSAGE][k, now], said, responses).sum(dim=0)
        return nats


class ModelOfOthers(Team):
    """Each agent learns a model of the others' next actions, and never reads their policies.

    All hear the last step's actions. The model is trained and trusted only on agents in view.
    """

    def __init__(self, game: BatchedGame, settings: InfluenceSettings) -> None:
        super().__init__(game, _others(game), [game.action_count], settings.width)
        joint, self.loss_weight = game.players * game.action_count, settings.model_loss_weight
        self.embedding_layer = PerAgentLinear(game.players, settings.width, settings.width)
        self.action_layer = PerAgentLinear(game.players, joint, settings.width)
        self.predictions = PerAgentLinear(game.players, settings.width, joint, gain=0.01)

    def influence(self, episodes: Rollouts) -> Tensor:
        embeddings = self.policies.embed(episodes.observations, episodes.heard)
        (logits,), _ = self.policies.outputs(embeddings)
        state, actions = self.embedding_layer(embeddings.relu()), episodes.choices[..., ACTION]
        is_self = torch.eye(self.agents, dtype=torch.bool)[:, None, :, None]
        taken = self.one_hot[actions]
        counterfactual = [
            self._predict(state, torch.where(is_self, action, taken)) for action in self.one_hot
        ]
        responses, visible = torch.stack(counterfactual, dim=3), self._visible(episodes)
        nats = [influence(logits[k], actions[:, k], responses[k]).T for k in range(self.agents)]
        return (torch.stack(nats, dim=1) * visible).sum(dim=2)

    def inputs(self, episodes: Rollouts) -> dict[str, Tensor]:
        next_actions = episodes.choices[..., ACTION].roll(-episodes.copies, dims=0)
        targets = {"next_actions": next_actions, "visible": self._visible(episodes)}
        return super().inputs(episodes) | targets

    def extra_loss(self, embeddings: Tensor, inputs: Mapping[str, Tensor]) -> Tensor:
        """The model's cross-entropy."""
        taken = self.one_hot[inputs["choices"][..., ACTION]].expand(self.agents, -1, -1, -1)
        log_probs = self._predict(self.embedding_layer(embeddings.relu()), taken).log_softmax(dim=2)
        actual = self.one_hot[inputs["next_actions"]].permute(1, 2, 0)
        visible = inputs["visible"].permute(1, 2, 0)
        cross_entropy = -((log_probs * actual).sum(dim=2) * visible).sum() / visible.sum().clamp(
            min=1
        )
        return self.loss_weight * cross_entropy

    def _predict(self, state: Tensor, actions: Tensor) -> Tensor:
        """(agents, others, actions, rows) logits, from (agents, rows, others, actions) one-hots."""
        logits: Tensor = self.predictions((state + self.action_layer(actions.flatten(2))).relu_())
        return torch.unflatten(logits.mT, 1, (self.agents, -1))

    @staticmethod
    def _visible(episodes: Rollouts) -> Tensor:
        visible = episodes.in_view.clone()
        visible[-episodes.copies :] = False  # no action follows the last step
        return visible


def _others(game: BatchedGame) -> Tensor:
    return ~torch.eye(game.players, dtype=torch.bool)


FORMS: dict[str, Callable[[BatchedGame, InfluenceSettings], Team]] = {
    "direct": Direct,
    "messages": Messages,
    "model": ModelOfOthers,
}
