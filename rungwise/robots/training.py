"""Training a `Policy` on demonstrations: the work of the stage `policy` in any robot benchmark."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rungwise.core.stage import Step
from rungwise.policies import PolicySettings, Spaces
from rungwise.policies.backbone import backbone_for
from rungwise.policies.data import Batch, Demonstrations
from rungwise.policies.images import ImagesOnDisk
from rungwise.policies.outside.translation import ACTIONS, Observation
from rungwise.policies.policy import Policy
from rungwise.remote.guest.spaces import is_image
from rungwise.training import TrainingSettings
from rungwise.training.loop import Job
from rungwise.training.runs import train_each_seed


class TrainingData(NamedTuple):
    spaces: Spaces
    sampler: Callable[[np.random.Generator], Batch]


def demonstrations_of(
    step: Step[Any], episodes: Iterable[Observation], tasks: Sequence[Any], side_px: int
) -> Demonstrations:
    """Joins episodes, each with a row per step of its observations and `ACTIONS`.

    `tasks` names each episode's task. Images go to disk, so only one episode's are in memory.
    """
    images: dict[str, ImagesOnDisk] = {}
    columns = defaultdict[str, list[NDArray[Any]]](list)
    with step.resources.progress.task("loading episodes", len(tasks)) as advance:
        for episode in episodes:
            for key, rows in episode.items():
                if not is_image(rows[0]):
                    columns[key].append(rows)
                    continue
                if key not in images:
                    file = step.workspace / f"camera-{len(images)}"
                    images[key] = ImagesOnDisk.empty(file, side_px)
                images[key].append(rows.tobytes())
            advance(1)
    lengths = np.array([len(actions) for actions in columns[ACTIONS]])
    vectors = {key: np.concatenate(column) for key, column in columns.items()}
    actions, (_, task_numbers) = vectors.pop(ACTIONS), np.unique(tasks, return_inverse=True)
    return Demonstrations(images, vectors, actions, lengths, task_numbers)


def train_policies(
    step: Step[Any],
    identity: Mapping[str, Any],
    policy: PolicySettings,
    load: Callable[[], TrainingData],
    training: TrainingSettings | None = None,
) -> None:
    """Trains a policy for each of the settings' `seeds`. `load` is called at most once.

    `training` replaces the settings' own, for a model that has other defaults.
    """
    settings, load = step.settings, cache(load)

    def job_for(seed: int, checkpoint: Path) -> Job[Policy]:
        spaces, sampler = load()
        build = partial(Policy, spaces, policy, backbone_for(step.evaluation, policy))
        label = f"training {step.evaluation.model.label}, seed {seed}"
        return Job(build, sampler, training or settings.training, checkpoint, seed, label=label)

    train_each_seed(step, identity, settings.seeds, job_for)
