"""Conditioning on a task embedding: a frozen encoder's features of a human video or of a caption.

An embedding is (tokens, size). It holds no actions, and is not aligned in time with the robot's
episode. Settings and stored policies call it the `cue`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rungwise.policies.conditioners.prompts import Chunks, Condition, Conditioner, Decoder, Memory
from rungwise.policies.data import Batch, Demonstrations, Indices, Prompt
from rungwise.policies.encoder import Scaler
from rungwise.policies.layers import FeedForward, learned_embedding
from rungwise.policies.settings import BatchSettings, PolicySettings
from rungwise.policies.spaces import Spaces

EMBEDDING = "cue"  # its key in a prompt


def as_prompt(embeddings: NDArray[Any], key: str = EMBEDDING) -> Prompt:
    """(prompts, tokens, size) features, as `Policy.read` and an `Actor` take them."""
    shape = embeddings.shape[:2]
    features = torch.from_numpy(embeddings.astype(np.float32))
    return Prompt({key: features}, torch.empty(*shape, 0, 0), torch.ones(shape))


class EmbeddingConditioner(Conditioner):
    """The tokens are concatenated into one task vector, so the order of frames counts.

    With layers, the live tokens also attend to each of them.
    """

    def __init__(self, spaces: Spaces, settings: PolicySettings, live_tokens: int) -> None:
        super().__init__(spaces, settings, live_tokens)
        if spaces.cue is None:
            raise ValueError(
                f"the {settings.conditioner} conditioner needs an embedding space in `spaces.cue`"
            )
        width, tokens = settings.width, spaces.cue.tokens
        self.size += width
        self.scaler = Scaler(spaces.cue.scale)
        self.adapter = nn.Linear(len(spaces.cue.scale.centre), width)
        self.summary = nn.Sequential(
            nn.Linear(tokens * width, width), FeedForward(settings), nn.LayerNorm(width)
        )
        if settings.layers:
            self.positions, self.decoder = (
                learned_embedding(tokens, width),
                Decoder(settings, live_tokens),
            )

    def read(self, chunks: Chunks) -> Memory:
        features, present = self.scaler(chunks.tokens[EMBEDDING]), chunks.steps_left > 0
        if self.training and self.settings.cue_noise:
            features = features + self.settings.cue_noise * torch.randn_like(features)
        tokens = self.adapter(features)
        task = self.summary(tokens.flatten(1))[:, None]
        if not self.settings.layers:
            return Memory(task, present[:, :1], [])
        memory = self.decoder.memorise(tokens + self.positions, present)
        return Memory(task, present, memory.layers)

    def forward(self, memory: Memory | None, live: Tensor, actions: Tensor | None) -> Condition:
        assert memory
        task, attention = memory.tokens[:, None].expand(-1, live.shape[1], -1, -1), None
        if self.settings.layers:
            live, attention = self.decoder(memory, live)
        return Condition(torch.cat([live, task], dim=2).flatten(2), attention)


@dataclass(frozen=True)
class TaskEmbeddings:
    features: NDArray[Any]  # (embeddings, tokens, size)
    tasks: Indices  # (embeddings,), numbered as `Demonstrations.tasks`
    key: str = EMBEDDING  # under which a prompt holds them


class EmbeddingSampler:
    """Draws batches. A group's windows are of one task, and get any embedding of that task."""

    def __init__(
        self,
        data: Demonstrations,
        embeddings: TaskEmbeddings | None,
        policy: PolicySettings,
        batch: BatchSettings,
    ) -> None:
        self.data, self.embeddings, self.policy, self.batch = data, embeddings, policy, batch
        self._episode = np.repeat(np.arange(len(data.lengths)), data.lengths)
        self._rows = _Groups(data.tasks[self._episode])
        self._embedding_rows = _Groups(embeddings.tasks) if embeddings else None
        if embeddings and (lacking := np.setdiff1d(data.tasks, embeddings.tasks)).size:
            raise ValueError(f"task {lacking[0]} has demonstrations and no video or caption")

    def __call__(self, rng: np.random.Generator) -> Batch:
        data, tasks = self.data, rng.choice(self.data.tasks, self.batch.prompts)
        rows = self._rows.draw(tasks, self.batch.windows, rng)
        episodes = self._episode[rows]
        steps, prompt = rows - data.starts[episodes], None
        if self.embeddings and self._embedding_rows:
            chosen = self._embedding_rows.draw(tasks, 1, rng)[:, 0]
            prompt = as_prompt(self.embeddings.features[chosen], self.embeddings.key)
        return Batch(
            data.observation(episodes, steps, self.policy),
            data.next_actions(episodes, steps, self.policy.horizon_steps),
            torch.ones(rows.shape),
            prompt,
        )


class _Groups:
    """The indices that share each label."""

    def __init__(self, labels: Indices) -> None:
        self._sorted, self._sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
        self._starts = np.cumsum(self._sizes) - self._sizes

    def draw(self, labels: Indices, count: int, rng: np.random.Generator) -> Indices:
        picks = rng.integers(self._sizes[labels, None], size=(len(labels), count))
        return self._sorted[self._starts[labels, None] + picks]
