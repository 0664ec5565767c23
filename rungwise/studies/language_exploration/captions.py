"""An oracle's caption of a view: what the agent carries, and the nearest thing that it sees.

    You carry a red key. You face a closed blue door.

A caption is known by its place in `TEXTS`, so that each is encoded only once.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rungwise.rl.grids import Indices
from rungwise.studies.language_exploration.worlds import (
    AGENT_X,
    AGENT_Y,
    COLOUR,
    COLOURS,
    DOOR,
    GOAL,
    IS_PORTABLE,
    KIND,
    KINDS,
    LAVA,
    STATE,
    STATES,
    VIEW,
    Tiles,
)


def _name(tile: int) -> str:
    coloured = f"{COLOURS[COLOUR[tile]]} {KINDS[KIND[tile]]}"
    if KIND[tile] == DOOR:
        return f"a {STATES[STATE[tile]]} {coloured}".replace("a open", "an open")
    if IS_PORTABLE[tile]:
        return f"a {coloured}"
    return {GOAL: "the goal", LAVA: "lava"}.get(KIND[tile], "nothing")


_NAMES = np.array([_name(tile) for tile in range(len(KIND))])
_CARRIED, _CARRIED_OF = np.unique(np.where(IS_PORTABLE, _NAMES, "nothing"), return_inverse=True)
_SIGHTS, _SIGHT_OF = np.unique(
    [[f"see {name}", f"{'see' if name == 'nothing' else 'face'} {name}"] for name in _NAMES],
    return_inverse=True,
)
TEXTS = [f"You carry {held}. You {sight}." for held in _CARRIED for sight in _SIGHTS]

# The view's cells but the agent's own, nearest first. The first is the one that it faces.
_XS, _YS = np.transpose(
    sorted(np.ndindex(VIEW, VIEW), key=lambda at: (abs(at[0] - AGENT_X) + AGENT_Y - at[1], at[1]))[
        1:
    ]
)


def describe(views: Tiles) -> Indices:
    """The index in `TEXTS` of each (VIEW, VIEW) view's caption."""
    around = views[..., _XS, _YS]
    nearest = (_NAMES != "nothing")[around].argmax(axis=-1)
    seen = np.take_along_axis(around, nearest[..., None], axis=-1)[..., 0]
    sights = _SIGHT_OF[seen, (nearest == 0).astype(int)]
    return np.asarray(_CARRIED_OF[views[..., AGENT_X, AGENT_Y]] * len(_SIGHTS) + sights)


def bags_of_words() -> NDArray[np.float32]:
    """(captions, words): which words each caption has, in its first sentence and in its second."""
    bags = [
        {(place, word) for place, part in enumerate(text.split(".")) for word in part.split()}
        for text in TEXTS
    ]
    words = sorted(set().union(*bags))
    return np.array([[word in bag for word in words] for bag in bags], np.float32)


@dataclass(frozen=True)
class Scrambler:
    """Meaningless captions, with the same vocabulary and frequencies as the true ones.

    A hash of the view picks one from a sample of true captions, so a view always gets the same.
    """

    sample: Indices
    keys: NDArray[np.uint32]  # (VIEW * VIEW, tiles): the hash is the sum of the view's keys

    @classmethod
    def like(cls, views: Tiles, rng: np.random.Generator) -> "Scrambler":
        keys = rng.integers(2**32, size=(VIEW * VIEW, len(KIND)), dtype=np.uint32)
        return cls(describe(views).ravel(), keys)

    def __call__(self, views: Tiles) -> Indices:
        keys = self.keys[np.arange(VIEW * VIEW), views.reshape(*views.shape[:-2], -1)]
        rows: Indices = keys.sum(axis=-1, dtype=np.int64) % len(self.sample)
        return self.sample.take(rows)
