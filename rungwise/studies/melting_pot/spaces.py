"""A seat's Gymnasium spaces as a learner needs them: features in, and a few choices out."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.random import Generator
from numpy.typing import NDArray

from rungwise.rl.grids import Indices
from rungwise.studies.melting_pot.vector_env import Masked, Seat


class SpaceAdapter:
    """Flattens observations, and splits an action into parts that each take one of a few values."""

    def __init__(self, seat: Seat, action_levels: int) -> None:
        self.observation_space, self.action_space = seat.observation_space, seat.action_space
        flat = spaces.flatten_space(self.observation_space)
        if not isinstance(flat, spaces.Box):
            raise TypeError(
                f"A learner needs observations of a fixed size, not {self.observation_space}."
            )
        # Scales bounded values, such as pixels, to 1. A huge bound usually means none.
        magnitude = np.maximum(np.abs(flat.low.astype(float)), np.abs(flat.high.astype(float)))
        self.scales = 1 / np.where((magnitude > 1) & (magnitude < 1e6), magnitude, 1).astype(
            np.float32
        )
        self.values = list(_values_of_parts(self.action_space, action_levels))
        counts = np.array([len(values) for values in self.values])
        self.valid_choices = np.arange(counts.max()) < counts[:, None]  # (parts, choices)

    def features(self, observations: Any) -> NDArray[np.float32]:
        if not isinstance(self.observation_space, spaces.Box):
            observations = np.array(
                [spaces.flatten(self.observation_space, each) for each in observations]
            )
        return np.asarray(observations.reshape(len(observations), -1) * self.scales, np.float32)

    def allowed(self, observations: Any) -> NDArray[np.bool_]:
        """(observations, parts, choices), after PettingZoo's `action_mask` where there is one."""
        is_masked = (
            isinstance(self.observation_space, spaces.Dict)
            and "action_mask" in self.observation_space.spaces
        )
        if is_masked and isinstance(self.action_space, spaces.Discrete):
            return np.array([[each["action_mask"]] for each in observations], bool)
        if isinstance(observations, Masked) and isinstance(self.action_space, spaces.Discrete):
            return observations.masks[:, None]
        return self.valid_choices[None].repeat(len(observations), axis=0)

    def actions(self, choices: Indices) -> Any:
        """From (observations, parts) to the environment's own actions."""
        if isinstance(self.action_space, spaces.Discrete):
            return choices[:, 0] + self.action_space.start
        picked = ((v[c] for v, c in zip(self.values, row, strict=True)) for row in choices)
        return [_assembled(self.action_space, parts) for parts in picked]

    def random_policy(self, observations: Any, rng: Generator) -> Any:
        allowed = self.allowed(observations)
        return self.actions((allowed + rng.random(allowed.shape)).argmax(axis=-1))


def _values_of_parts(space: spaces.Space[Any], levels: int) -> Iterator[NDArray[Any]]:
    match space:
        case spaces.Discrete():
            yield space.start + np.arange(space.n)
        case spaces.MultiDiscrete():
            yield from map(np.arange, space.start.flat, (space.start + space.nvec).flat)
        case spaces.MultiBinary():
            yield from [np.arange(2)] * spaces.flatdim(space)
        case spaces.Box() if space.is_bounded():
            yield from np.linspace(space.low.ravel(), space.high.ravel(), levels, axis=1)
        case spaces.Dict() | spaces.Tuple():
            for inner in space.values() if isinstance(space, spaces.Dict) else space.spaces:
                yield from _values_of_parts(inner, levels)
        case _:
            raise TypeError(f"A learner needs actions of a fixed size, with bounds, not {space}.")


def _assembled(space: spaces.Space[Any], parts: Iterator[Any]) -> Any:
    match space:
        case spaces.Dict():
            return {name: _assembled(inner, parts) for name, inner in space.items()}
        case spaces.Tuple():
            return tuple(_assembled(inner, parts) for inner in space.spaces)
        case _:
            shape = space.shape or ()
            return np.fromiter(parts, space.dtype, int(np.prod(shape))).reshape(shape)[()]
