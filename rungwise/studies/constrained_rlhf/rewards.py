"""The two reward models. Each scores one aspect of a reply, from 0 to 1, and each can be gamed."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rungwise.rl.grids import Floats
from rungwise.studies.constrained_rlhf.dialogues import INTENTS, Dialogue, words_in


class RewardModels:
    """Overlap with the reference reply, and whether a classifier finds the reference's intent."""

    def __init__(self, training: Sequence[Dialogue]) -> None:
        """Fits the classifier: naive Bayes over words, with add-one smoothing."""
        counts: dict[str, Floats] = defaultdict(lambda: np.ones(len(INTENTS)))
        for dialogue in training:
            for word in words_in(dialogue.reply):
                counts[word][INTENTS.index(dialogue.intent)] += 1
        table = np.array(list(counts.values()))
        self._log_likelihoods = dict(zip(counts, np.log(table / table.sum(axis=0)), strict=True))

    def __call__(self, replies: Sequence[str], dialogues: Sequence[Dialogue]) -> Floats:
        """(replies, 2): overlap, then intent."""
        return np.array(
            [
                (meteor(words, words_in(dialogue.reply)), self.intent_of(words) == dialogue.intent)
                for words, dialogue in zip(map(words_in, replies), dialogues, strict=True)
            ]
        )

    def intent_of(self, words: Sequence[str]) -> str | None:
        known = [self._log_likelihoods[word] for word in words if word in self._log_likelihoods]
        return INTENTS[np.add.reduce(known).argmax()] if known else None


def meteor(reply: Sequence[str], reference: Sequence[str]) -> float:
    """METEOR (Banerjee and Lavie, 2005) on exact words, a repeated word being matched in order."""
    places = defaultdict(list)
    for place, word in enumerate(reference):
        places[word].append(place)
    matches = [(at, places[word].pop(0)) for at, word in enumerate(reply) if places[word]]
    if not matches:
        return 0.0
    precision, recall = len(matches) / len(reply), len(matches) / len(reference)
    chunks = 1 + sum(after != (at + 1, place + 1) for (at, place), after in pairwise(matches))
    penalty = 0.5 * (chunks / len(matches)) ** 3
    return 10 * precision * recall / (recall + 9 * precision) * (1 - penalty)
