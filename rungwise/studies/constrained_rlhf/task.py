"""What every run shares: the dialogues, the pretrained model, and the metrics of its replies."""

from collections.abc import Sequence

import torch

from rungwise.studies.constrained_rlhf.dialogues import Splits
from rungwise.studies.constrained_rlhf.models.base import LanguageModel
from rungwise.studies.constrained_rlhf.rewards import RewardModels
from rungwise.studies.constrained_rlhf.score import held_out_score
from rungwise.studies.constrained_rlhf.settings import REWARDS, TrainingSettings


class DialogueTask:
    def __init__(
        self, splits: Splits, pretrained: LanguageModel, settings: TrainingSettings
    ) -> None:
        self.splits, self.pretrained, self.settings = splits, pretrained, settings
        self.rewards = RewardModels(splits["train"])
        self.prompts = {
            split: pretrained.prompts([dialogue.context for dialogue in dialogues])
            for split, dialogues in splits.items()
        }

    @torch.no_grad()
    def replies(self, model: LanguageModel, split: str, seed: int) -> list[str]:
        """One seed gives every model the same random draws, which makes comparisons less noisy."""
        settings, device = self.settings, model.device
        others = [] if device.type == "cpu" else [device]
        with torch.random.fork_rng(others, device_type=device.type):
            torch.manual_seed(seed)
            return [
                text
                for prompts in torch.split(self.prompts[split], settings.evaluation_batch_size)
                for text in model.texts(
                    model.generate(prompts, settings.max_tokens, settings.top_k)
                )
            ]

    def measure(self, replies: Sequence[str], split: str) -> dict[str, float]:
        """The held-out score with its two halves, and the mean of each reward."""
        dialogues = self.splits[split]
        means = self.rewards(replies, dialogues).mean(axis=0).tolist()
        scores = held_out_score(replies, [dialogue.reply for dialogue in dialogues])
        return scores | dict(zip(REWARDS, means, strict=True))
