"""This study's Harvest and Cleanup: small ones, and Melting Pot's own.

The small ones leave room for influence to help: a single agent learns to clean, selfish teams beat
random play, and teams that share their reward beat selfish ones. With smaller patches every method
exhausts the apples. With a more distant river that is polluted faster, no agent learns to clean.
"""

import numpy as np
from numpy.typing import NDArray

from rungwise.remote.link import Link, Message
from rungwise.rl.commons import Rules
from rungwise.rl.games import BatchedGame, Observations, Rewards
from rungwise.rl.grids import Indices
from rungwise.rl.meltingpot import REPLY_TIMEOUT_S

RULES = {
    "harvest": Rules(
        rows=(
            "AAAA..P..AAAA",
            "AAAA.....AAAA",
            "AAAA.P.P.AAAA",
            ".....AAA.....",
            "P...PAAAP...P",
            ".....AAA.....",
            "AAAA.P.P.AAAA",
            "AAAA.....AAAA",
            "AAAA..P..AAAA",
        ),
        growth=(0.0, 0.01, 0.04, 0.1),
    ),
    "cleanup": Rules(
        rows=(
            "~P.AAA",
            "~.PAAA",
            "~P.AAA",
            "~.PAAA",
            "~P.AAA",
        ),
        growth=(0.15, 0.15, 0.15, 0.15),
        waste_chance=0.08,
        barren_at=0.7,
    ),
}

SUBSTRATES = {"harvest": "commons_harvest__open", "cleanup": "clean_up"}
_ACTION_COUNTS = {"harvest": 8, "cleanup": 9}
_AHEAD, _BEHIND, _ASIDE = 9, 1, 5  # the cells that a player sees
_FORWARD = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])  # (x, y), facing north, east, south, west


class MeltingPotCommons(BatchedGame):
    """Seven players who turn and have a beam, for the paper's 1,000 steps.

    A player observes one colour for each of the 11 × 11 cells in its view, as the paper's agents
    do, and whether its beam is ready.
    """

    players, steps = 7, 1000  # no episode of these two substrates ends earlier
    observation_shape = ((_AHEAD + 1 + _BEHIND) * (2 * _ASIDE + 1) * 3 + 1,)

    def __init__(self, simulator: Link, name: str, copies: int, seed: int) -> None:
        super().__init__(copies, seed)
        self.simulator, self.substrate = simulator, SUBSTRATES[name]
        self.action_count = _ACTION_COUNTS[name]

    def reset(self) -> Observations:
        seeds = self.rng.integers(2**32, size=self.copies).tolist()
        start = {"substrate": self.substrate, "seeds": seeds, "by_cell": True}
        return self._ask({"do": "reset", **start})[0]

    def step(self, actions: Indices) -> tuple[Observations, Rewards]:
        return self._ask({"do": "step", "actions": actions})

    def in_view(self) -> NDArray[np.bool_]:
        """(copies, players, players): who has whom in the cells of its view."""
        offsets = self.positions[:, None] - self.positions[:, :, None]
        forward = _FORWARD[self.orientations][:, :, None]
        ahead = (offsets * forward).sum(axis=-1)
        aside = np.abs(offsets * forward[..., ::-1]).sum(axis=-1)
        is_other = ~np.eye(self.players, dtype=bool)
        return np.asarray((ahead >= -_BEHIND) & (ahead <= _AHEAD) & (aside <= _ASIDE) & is_other)

    def _ask(self, message: Message) -> tuple[Observations, Rewards]:
        reply = self.simulator.ask(message, REPLY_TIMEOUT_S)
        self.positions, self.orientations = reply["positions"], reply["orientations"]
        seen = reply["observations"]
        colours = seen["RGB"].reshape(self.copies, self.players, -1) / 255
        features = np.concatenate([colours, seen["READY_TO_SHOOT"][..., None]], axis=2)
        return features.astype(np.float32), reply["rewards"].astype(np.float32)
