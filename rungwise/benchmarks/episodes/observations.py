"""What a policy sees of a recorded episode, in training and when it is scored."""

from collections.abc import Sequence

import numpy as np

from rungwise.core.fingerprint import seed_from
from rungwise.episodes import Dataset
from rungwise.episodes.tables import Array

# Inputs that are made here. A feature's key has no slash, so these can never clash with one.
LAST_ACTION, TASK = "rungwise/last_action", "rungwise/task"
_TASK_SIZE = 16


def last_actions(actions: Array) -> Array:
    """The command before each frame. The first frame has none, and is never scored."""
    return np.concatenate([actions[:1], actions[:-1]])


def vectors_of(
    dataset: Dataset, episode: int, actions: Array, keys: Sequence[str]
) -> dict[str, Array]:
    vectors = {}
    for key in keys:
        if key == LAST_ACTION:
            vectors[key] = last_actions(actions)
        elif key == TASK:
            texts = dataset.instructions(episode)
            codes = {text: _task_code(text) for text in set(texts)}
            vectors[key] = np.stack([codes[text] for text in texts])
        else:
            vectors[key] = dataset.vectors(episode, [key])
    return vectors


def _task_code(text: str) -> Array:
    """Tells tasks apart in any data set. It knows nothing of what the words mean."""
    return np.random.default_rng(seed_from(text)).uniform(-1, 1, _TASK_SIZE).astype(np.float32)
