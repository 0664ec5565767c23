"""A word-level language model so small that PPO takes seconds (after Bengio et al., JMLR 2003).

It reads the context as a set of words, and its own last three. A gate favours copying the context.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from rungwise.studies.constrained_rlhf.dialogues import words_in
from rungwise.studies.constrained_rlhf.models.base import LanguageModel

WORDS_FILE, WEIGHTS_FILE = "words.json", "weights.safetensors"
_WINDOW, _EMBEDDING = 3, 24


class SmallModel(LanguageModel):
    end, width = 0, 64

    def __init__(self, words: Sequence[str]) -> None:
        super().__init__()
        self.words = words
        self._tokens = {word: token for token, word in enumerate(words, start=1)}
        size = len(words) + 1
        self.embedding = nn.Embedding(size, _EMBEDDING)
        self.from_context = nn.Linear(size, self.width)
        self.from_window = nn.Linear(_WINDOW * _EMBEDDING, self.width)
        self.next_word, self.copy_gate = nn.Linear(self.width, size), nn.Linear(self.width, 1)

    @classmethod
    def load(cls, folder: Path) -> Self:
        model = cls(json.loads((folder / WORDS_FILE).read_text(encoding="utf-8")))
        model.load_state_dict(load_file(folder / WEIGHTS_FILE))
        return model

    def save(self, folder: Path) -> None:
        (folder / WORDS_FILE).write_text(json.dumps(self.words), encoding="utf-8")
        save_file(self.state_dict(), folder / WEIGHTS_FILE)

    def prompts(self, contexts: Sequence[str]) -> Tensor:
        present = torch.zeros(len(contexts), len(self.words) + 1).numpy()
        for row, context in zip(present, contexts, strict=True):
            row[self.encode(context)] = 1
        return torch.from_numpy(present).to(self.device)

    def encode(self, reply: str) -> list[int]:
        return [self._tokens[word] for word in words_in(reply) if word in self._tokens]

    def decode(self, tokens: Sequence[int]) -> str:
        return " ".join(self.words[token - 1] for token in tokens)

    def forward(self, prompts: Tensor, replies: Tensor) -> tuple[Tensor, Tensor]:
        windows = nn.functional.pad(replies[:, :-1], (_WINDOW, 0)).unfold(1, _WINDOW, 1)
        return self._predict(prompts[:, None], self.from_context(prompts)[:, None], windows)

    def generate(self, prompts: Tensor, max_tokens: int, top_k: int | None) -> Tensor:
        tokens = prompts.new_zeros(len(prompts), _WINDOW + max_tokens, dtype=torch.long)
        context = self.from_context(prompts)
        for place in range(max_tokens):
            logits, _ = self._predict(prompts, context, tokens[:, place : place + _WINDOW])
            if top_k and top_k < logits.shape[-1]:
                logits[logits < logits.topk(top_k).values[:, -1:]] = -torch.inf
            # One draw a row: `networks.sample` draws for each word, which is far slower.
            totals = logits.softmax(dim=-1).cumsum(dim=-1)
            draws = torch.rand_like(totals[:, -1:]) * totals[:, -1:]
            tokens[:, place + _WINDOW] = torch.searchsorted(totals, draws)[:, 0]
        replies = tokens[:, _WINDOW:]
        return replies.where(self.token_mask(replies), self.end)

    def _predict(self, prompts: Tensor, context: Tensor, windows: Tensor) -> tuple[Tensor, Tensor]:
        features = (context + self.from_window(self.embedding(windows).flatten(-2))).relu()
        return self.next_word(features).addcmul(self.copy_gate(features), prompts), features
