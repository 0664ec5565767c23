"""Demonstrations grouped by task, and the prompts and training windows cut from them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rungwise.core.errors import UsageError
from rungwise.policies.settings import BatchSettings, PolicySettings

Indices = NDArray[np.int64]
Observation = dict[str, Tensor]  # images are uint8 (..., height, width, 3); vectors are floats
_FINAL_STEPS = 5


class Rows(Protocol):
    """An array, or anything that makes its rows when asked, such as frames drawn on demand."""

    def __getitem__(self, rows: Indices, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Prompt:
    """Demonstrations in chunks: the observation at a chunk's start, and the actions from there."""

    observation: Observation  # (prompts, chunks, ...)
    actions: Tensor  # (prompts, chunks, steps, action)
    steps_left: Tensor  # (prompts, chunks), at each chunk's start; 0 or less marks padding

    def to(self, device: torch.device) -> "Prompt":
        observation = {key: value.to(device) for key, value in self.observation.items()}
        return Prompt(observation, self.actions.to(device), self.steps_left.to(device))


@dataclass(frozen=True)
class Batch:
    observation: Observation  # (prompts, windows, history, ...)
    actions: Tensor  # (prompts, windows, horizon, action)
    weights: Tensor  # (prompts, windows); 0 marks padding
    prompt: Prompt | None

    def to(self, device: torch.device) -> "Batch":
        observation = {key: value.to(device) for key, value in self.observation.items()}
        prompt = self.prompt.to(device) if self.prompt else None
        return Batch(observation, self.actions.to(device), self.weights.to(device), prompt)


@dataclass(frozen=True)
class Demonstrations:
    """Episodes laid end to end. Each row has the observation before its action."""

    images: Mapping[str, Rows]  # uint8 (rows, height, width, 3)
    vectors: Mapping[str, NDArray[np.float32]]  # (rows, size)
    actions: NDArray[np.float32]  # (rows, action)
    lengths: Indices  # (episodes,)
    tasks: Indices  # (episodes,); it only groups episodes, and no policy sees it
    are_pauses_cut: bool = False

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.lengths) - self.lengths

    def without_pauses(self, tolerances: Mapping[str, float]) -> "Demonstrations":
        """Keeps each step after which some vector is its tolerance from where it last counted.

        A policy has no clock, so it cannot tell when a pause should end, and may wait for ever.
        The last steps of an episode are all kept, since they teach it to stop.
        """
        self._require_vectors("pause_tolerances", tolerances)
        kept = []
        for start, length in zip(self.starts, self.lengths, strict=True):
            ending = max(length - _FINAL_STEPS, 0)
            paths = [
                (self.vectors[key][start : start + ending + 1] / tolerance).tolist()
                for key, tolerance in tolerances.items()
            ]
            kept.append(start + np.array([*_moving_steps(paths), *range(ending, length)]))
        rows = np.concatenate(kept)
        return Demonstrations(
            {key: _SomeRows(images, rows) for key, images in self.images.items()},
            {key: values[rows] for key, values in self.vectors.items()},
            self.actions[rows],
            np.array([len(steps) for steps in kept]),
            self.tasks,
            are_pauses_cut=True,
        )

    def prompt(self, episodes: Indices, settings: PolicySettings) -> Prompt | None:
        """These episodes as the conditioner reads them. A goal is one chunk at the last row."""
        if settings.conditioner == "none":
            return None
        if settings.pause_tolerances and not self.are_pauses_cut:
            return self.without_pauses(settings.pause_tolerances).prompt(episodes, settings)
        lengths = self.lengths[episodes, None]
        if settings.conditioner == "goal-image":
            steps = lengths - 1
        else:
            first = self._first_changes(episodes, settings.prompt_starts_with)[:, None]
            steps = first + np.arange(0, (lengths - first).max(), settings.chunk_steps)
        span = settings.chunk_steps + settings.chunk_overlap_steps
        rows = self._rows(episodes[:, None], steps)
        return Prompt(
            _gathered({**self.images, **self.vectors}, rows),
            self.next_actions(episodes[:, None], steps, span),
            torch.from_numpy(lengths - steps),
        )

    def observation(
        self, episodes: Indices, steps: Indices, settings: PolicySettings
    ) -> Observation:
        """The history that ends at each step, padded with the episode's first row."""
        rows = self._rows(
            episodes[..., None], steps[..., None] + np.arange(1 - settings.history_steps, 1)
        )
        image_rows = rows[..., -settings.image_history_steps :]
        return _gathered(self.images, image_rows) | _gathered(self.vectors, rows)

    def next_actions(self, episodes: Indices, steps: Indices, count: int) -> Tensor:
        """The actions from each step on, padded with the episode's last."""
        rows = self._rows(episodes[..., None], steps[..., None] + np.arange(count))
        return torch.from_numpy(self.actions.take(rows, axis=0))

    def _first_changes(self, episodes: Indices, key: str | None) -> Indices:
        """The step of each episode whose action first changes this vector, or 0 if none does."""
        if key is None:
            return np.zeros_like(episodes)
        self._require_vectors("prompt_starts_with", [key])
        steps = np.arange(self.lengths[episodes].max() + 1)
        values = self.vectors[key][self._rows(episodes[:, None], steps)]
        first: Indices = (values[:, 1:] != values[:, :1]).any(axis=-1).argmax(axis=1)
        return first

    def _require_vectors(self, setting: str, keys: Iterable[str]) -> None:
        if unknown := set(keys) - self.vectors.keys():
            raise UsageError(
                f"{setting} names {min(unknown)}. Choose from: {', '.join(self.vectors)}."
            )

    def _rows(self, episodes: Indices, steps: Indices) -> Indices:
        rows: Indices = self.starts[episodes] + steps.clip(0, self.lengths[episodes] - 1)
        return rows


@dataclass(frozen=True)
class _SomeRows:
    """A selection from `Rows` that copies nothing until it is read."""

    whole: Rows
    rows: Indices

    def __getitem__(self, rows: Indices, /) -> NDArray[Any]:
        return self.whole[self.rows[rows]]


def _moving_steps(paths: Sequence[Sequence[Sequence[float]]]) -> Iterator[int]:
    """The steps that leave some path 1 or more from where the last such step left it."""
    last, *following = zip(*paths, strict=True)
    for step, points in enumerate(following):
        if max(map(math.dist, points, last)) >= 1:
            last = points
            yield step


def _gathered(columns: Mapping[str, Rows], rows: Indices) -> Observation:
    return {key: torch.from_numpy(column[rows]) for key, column in columns.items()}


class Sampler:
    """Draws batches. A prompt's windows come from any episode of its task, itself included."""

    def __init__(
        self, demonstrations: Demonstrations, policy: PolicySettings, batch: BatchSettings
    ):
        if policy.pause_tolerances:
            demonstrations = demonstrations.without_pauses(policy.pause_tolerances)
        self.demonstrations, self.policy, self.batch = demonstrations, policy, batch
        _, self._task, self._task_size = np.unique(
            demonstrations.tasks, return_inverse=True, return_counts=True
        )
        self._by_task = np.argsort(self._task, kind="stable")
        self._task_start = np.cumsum(self._task_size) - self._task_size
        # Prompts of like length are batched together, so that little is spent on padding.
        by_length = np.argsort(demonstrations.lengths, kind="stable")
        self._buckets = np.array_split(by_length, np.clip(len(by_length) // 200, 1, 16))

    def __call__(self, rng: np.random.Generator) -> Batch:
        demonstrations, policy = self.demonstrations, self.policy
        shape = (self.batch.prompts, self.batch.windows)
        prompts = rng.choice(self._buckets[rng.integers(len(self._buckets))], shape[0])
        if policy.conditioner == "none":
            rows = rng.integers(len(demonstrations.actions), size=shape)
            episodes = np.searchsorted(demonstrations.starts, rows, side="right") - 1
            steps = rows - demonstrations.starts[episodes]
        elif policy.conditioner == "in-context":
            # It reads its own past, so its windows are the consecutive chunks of one episode.
            episodes = self._of_same_task(prompts, 1, rng)
            lengths = demonstrations.lengths[episodes]
            phases = rng.integers(lengths.clip(max=policy.chunk_steps))
            steps = phases + np.arange(0, (lengths - phases).max(), policy.chunk_steps)
        else:
            episodes = self._of_same_task(prompts, shape[1], rng)
            episodes = np.where(
                rng.random(shape) < self.batch.own_share, prompts[:, None], episodes
            )
            steps = rng.integers(demonstrations.lengths[episodes])
        return Batch(
            demonstrations.observation(episodes, steps, policy),
            demonstrations.next_actions(episodes, steps, policy.horizon_steps),
            torch.from_numpy(steps < demonstrations.lengths[episodes]).float(),
            demonstrations.prompt(prompts, policy),
        )

    def _of_same_task(self, episodes: Indices, count: int, rng: np.random.Generator) -> Indices:
        tasks = self._task[episodes, None]
        picks = rng.integers(self._task_size[tasks], size=(len(episodes), count))
        return self._by_task[self._task_start[tasks] + picks]
