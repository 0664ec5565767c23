"""Ladders of perturbation. Each level replays a plain episode's start with one object changed."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rungwise.benchmarks.libero.settings import Ladder

# Each ladder's levels, mildest first, by the name that results show.
LEVELS: dict[Ladder, dict[str, float]] = {
    "camera": {"5°": 5, "10°": 10, "20°": 20},
    "lighting": {"70%": 0.7, "45%": 0.45, "25%": 0.25},
    "placement": {"2 cm": 0.02, "4 cm": 0.04, "8 cm": 0.08},
    "wording": {"as a request": 1, "other verbs": 2, "other verbs and nouns": 3},
    "delay": {"100 ms": 2, "200 ms": 4, "400 ms": 8},
    "noise": {"0.1": 0.1, "0.2": 0.2, "0.4": 0.4},
}
DESCRIPTIONS: dict[Ladder, str] = {
    "camera": "the third-person camera orbits by that angle, and tilts by half of it",
    "lighting": "every light is dimmed to that share of its brightness",
    "placement": "all objects, fixtures and goal regions move together by that distance",
    "wording": "the instruction is reworded by fixed, model-written rules",
    "delay": "each action takes effect that much later",
    "noise": "Gaussian noise of that standard deviation is added to the six motion values",
}

_VERBS = {
    "pick up": "grab",
    "pick": "grab",
    "place": "set",
    "put": "set",
    "push": "slide",
    "open": "pull open",
    "close": "shut",
    "turn on": "switch on",
    "turn off": "switch off",
    "stack": "pile",
}
_NOUNS = {
    "akita black bowl": "dark bowl",
    "black bowl": "dark bowl",
    "cookies box": "box of biscuits",
    "cookie box": "box of biscuits",
    "cream cheese box": "pack of soft cheese",
    "cream cheese": "soft cheese",
    "wine bottle": "bottle of wine",
    "table center": "middle of the table",
    "moka pots": "coffee makers",
    "moka pot": "coffee maker",
    "frying pan": "skillet",
    "alphabet soup": "can of alphabet soup",
    "bbq sauce": "barbecue sauce",
    "ramekin": "small baking cup",
    "cabinet": "chest of drawers",
    "microwave": "microwave oven",
    "stove": "hob",
    "plate": "flat dish",
    "basket": "hamper",
    "mug": "cup",
    "caddy": "desk organiser",
    "next to": "beside",
    "on top of": "atop",
}


@dataclass(frozen=True)
class Perturbation:
    """One level of one ladder. Its direction is drawn from the episode's seed."""

    ladder: Ladder
    level: str

    @property
    def condition(self) -> str:
        return f"{self.ladder} {self.level}"

    def size(self, ladder: Ladder) -> float:
        """The size of this perturbation on `ladder`, which is 0 for any other ladder."""
        return LEVELS[ladder][self.level] if ladder == self.ladder else 0

    def view(self, seed: int) -> dict[str, float]:
        """The arguments of the simulator's `View`."""
        orbit, tilt = np.random.default_rng([seed, 3]).choice([-1, 1], 2).tolist()
        angle_deg = self.size("camera")
        brightness = self.size("lighting") or 1
        return {
            "orbit_deg": orbit * angle_deg,
            "tilt_deg": tilt * angle_deg / 2,
            "brightness": brightness,
        }

    def shift_m(self, seed: int) -> tuple[float, float]:
        """Everything moves alike, so "next to the plate" stays true and nothing overlaps."""
        angle = np.random.default_rng([seed, 4]).uniform(0, 2 * math.pi)
        return self.size("placement") * math.cos(angle), self.size("placement") * math.sin(angle)

    def worded(self, instruction: str) -> str:
        if not (level := self.size("wording")):
            return instruction
        words = (_VERBS if level >= 2 else {}) | (_NOUNS if level >= 3 else {})
        text = instruction.lower()
        if words:
            longest_first = "|".join(sorted(words, key=len, reverse=True))
            text = re.sub(rf"\b({longest_first})\b", lambda found: words[found[0]], text)
        return f"Could you please {text}?"


def levels_of(ladders: Sequence[str]) -> Iterator[Perturbation]:
    """`all` stands for every ladder."""
    for ladder in LEVELS:
        if ladder in ladders or "all" in ladders:
            yield from (Perturbation(ladder, level) for level in LEVELS[ladder])
