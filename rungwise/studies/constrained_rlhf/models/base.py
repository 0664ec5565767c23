"""What the study asks of a language model, and the supervised training that it starts from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from rungwise.studies.constrained_rlhf.dialogues import Dialogue
from rungwise.studies.constrained_rlhf.settings import PretrainingSettings


class LanguageModel(nn.Module, ABC):
    """Replies are (rows, tokens), padded with `end`. Prompts have the same rows."""

    end: int
    width: int  # of the features

    @abstractmethod
    def prompts(self, contexts: Sequence[str]) -> Tensor: ...

    @abstractmethod
    def encode(self, reply: str) -> list[int]: ...

    @abstractmethod
    def decode(self, tokens: Sequence[int]) -> str: ...

    @abstractmethod
    def forward(self, prompts: Tensor, replies: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and the features from which each token of `replies` was to be chosen."""

    @abstractmethod
    def generate(self, prompts: Tensor, max_tokens: int, top_k: int | None) -> Tensor:
        """Samples replies, by torch's own generator."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def texts(self, replies: Tensor) -> list[str]:
        rows = ([*row, self.end] for row in replies.tolist())
        return [self.decode(row[: row.index(self.end)]) for row in rows]

    def token_mask(self, replies: Tensor) -> Tensor:
        """True up to each reply's first `end`, which the model chose too."""
        ends = (replies == self.end).long()
        return ends.cumsum(dim=1) == ends


def pretrain(
    model: LanguageModel, dialogues: Sequence[Dialogue], settings: PretrainingSettings
) -> None:
    """Next-token prediction of replies, some of which follow another dialogue's context."""
    prompts = model.prompts([dialogue.context for dialogue in dialogues])
    encoded = [torch.tensor([*model.encode(dialogue.reply), model.end]) for dialogue in dialogues]
    replies = nn.utils.rnn.pad_sequence(encoded, True, model.end).to(model.device)
    optimizer = torch.optim.Adam(model.parameters(), settings.learning_rate, fused=True)
    for step in range(settings.steps):
        optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - step / settings.steps)
        rows, others = torch.randint(len(dialogues), (2, settings.batch_size))
        is_mismatched = torch.rand(settings.batch_size) < settings.stray_share
        targets = replies[torch.where(is_mismatched, others, rows)]
        logits, _ = model(prompts[rows], targets)
        mask = model.token_mask(targets)
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(logits[mask], targets[mask]))
        optimizer.step()
    optimizer.zero_grad()
