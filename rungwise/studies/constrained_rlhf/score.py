"""The held-out score, which is no learner's reward. It stands in for people's ratings.

Like the paper's it joins three lexical and three diversity metrics. The paper scales each by the
range that its runs covered, and averages. Here the scale is the reference replies' own and the
mean is geometric, so the references score 1, random words score 0, and runs are independent.
"""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from rungwise.studies.constrained_rlhf.dialogues import words_in

ORDERS = (1, 2, 3, 4)


def held_out_score(replies: Sequence[str], references: Sequence[str]) -> dict[str, float]:
    """`lexical` is the mean of BLEU, ROUGE-2 and ROUGE-3, each over all the replies at once.

    `diversity` is their distinct words, pairs and triples, as a share of the references'.
    """
    texts = [words_in(text) for text in (*replies, *references)]
    numbers: dict[str, int] = {}
    words = np.array([numbers.setdefault(word, len(numbers)) for text in texts for word in text])
    rows = np.repeat(np.arange(len(texts)), [len(text) for text in texts])

    shared, reply_counts, reference_counts, distinct = {}, {}, {}, {}
    grams = np.zeros_like(words)  # a number for the n-gram that starts at each word
    for n in ORDERS:
        starts = max(len(words) - n + 1, 0)
        _, grams = np.unique(grams[:starts] * len(numbers) + words[n - 1 :], return_inverse=True)
        is_whole, is_reply = rows[:starts] == rows[n - 1 :], rows[:starts] < len(replies)
        in_replies, in_references = is_whole & is_reply, is_whole & ~is_reply
        by_dialogue = grams * len(replies) + rows[:starts] % len(replies)
        shared[n] = _in_common(by_dialogue[in_replies], by_dialogue[in_references])
        reply_counts[n], reference_counts[n] = (
            max(int(in_replies.sum()), 1),
            int(in_references.sum()),
        )
        distinct[n] = len(np.unique(grams[in_replies])) / max(
            len(np.unique(grams[in_references])), 1
        )

    brevity = min(1, math.exp(1 - reference_counts[1] / reply_counts[1]))
    bleu = brevity * math.prod(shared[n] / reply_counts[n] for n in ORDERS) ** (1 / len(ORDERS))
    rouges = [2 * shared[n] / (reply_counts[n] + reference_counts[n]) for n in (2, 3)]
    lexical, diversity = fmean([bleu, *rouges]), fmean(min(distinct[n], 1) for n in (1, 2, 3))
    return {"score": math.sqrt(lexical * diversity), "lexical": lexical, "diversity": diversity}


def _in_common(first: NDArray[np.int64], second: NDArray[np.int64]) -> int:
    """The size of two multisets' intersection."""
    values, counts = np.unique(first, return_counts=True)
    second = np.sort(second)
    others = second.searchsorted(values, "right") - second.searchsorted(values, "left")
    return int(np.minimum(counts, others).sum())
