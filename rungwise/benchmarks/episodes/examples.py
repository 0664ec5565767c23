"""The split as a policy sees it: the episodes to train on, and the held-out ones to predict."""

import json
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rungwise.benchmarks.episodes.data import SOURCE_FILE, dataset_of
from rungwise.benchmarks.episodes.settings import TRAINED, WAS_HELD_OUT, EpisodesSettings
from rungwise.benchmarks.episodes.split import Split, read_split
from rungwise.core.errors import UsageError
from rungwise.core.findings import Finding
from rungwise.core.stage import Step
from rungwise.core.store.fingerprint import fingerprint
from rungwise.core.trials import Scope, Trial
from rungwise.episodes import Dataset
from rungwise.episodes.faults import name_episodes
from rungwise.policies.derived_inputs import LAST_ACTION, TASK, last_actions, task_code
from rungwise.policies.normalisation import spaces_of
from rungwise.policies.outside.kinds import is_folder
from rungwise.policies.outside.saved import seeds_in
from rungwise.policies.outside.translation import ACTIONS, Observation
from rungwise.robots.open_loop.held_out import Array, HeldOut, RecordedEpisode, Scored
from rungwise.training.runs import record_runs

if TYPE_CHECKING:
    from rungwise.robots.training import TrainingData

TRAINED_ON_FILE = "trained_on.json"  # the digests of the training episodes, beside the weights


def training_data(step: Step[EpisodesSettings]) -> "TrainingData":
    from rungwise.policies.data import Sampler
    from rungwise.robots.training import TrainingData, demonstrations_of

    settings, dataset, split = step.settings, dataset_of(step), read_split(step.inputs["split"])
    if settings.horizon_steps > settings.policy.horizon_steps:
        raise UsageError(
            f"horizon_steps is {settings.horizon_steps}, so set policy.horizon_steps "
            f"({settings.policy.horizon_steps}) to as many."
        )
    episodes, side = sorted(list(split.training)[: settings.training_episodes]), settings.image_px
    tasks = {task for episode in episodes for task in dataset.episodes[episode].tasks}

    def read(episode: int) -> Observation:
        actions = dataset.vectors(episode, split.actions)
        columns = {key: dataset.vectors(episode, [key]) for key in split.states}
        columns[LAST_ACTION] = last_actions(actions)
        if len(tasks) > 1:
            texts = dataset.instructions(episode)
            codes = {text: task_code(text) for text in set(texts)}
            columns[TASK] = np.stack([codes[text] for text in texts])
        images = {key: dataset.pictures(episode, key, None, (side, side)) for key in split.cameras}
        return {**columns, **images, ACTIONS: actions}

    data = demonstrations_of(step, map(read, episodes), [0] * len(episodes), side)
    anchor = LAST_ACTION if settings.action_kind == "target" else None
    spaces = spaces_of(data, side, settings.policy.horizon_steps, anchor)
    return TrainingData(spaces, Sampler(data, settings.policy, settings.batch))


def record_training_episodes(step: Step[EpisodesSettings]) -> None:
    """An exported policy carries the list, so that it can be checked when it is given back."""
    model, split, findings = step.evaluation.model, read_split(step.inputs["split"]), []
    if model.spec == TRAINED:
        digests = list(split.training.values())[: step.settings.training_episodes]
        for seed in step.settings.seeds:
            step.out.write_json(f"seed-{seed}/{TRAINED_ON_FILE}", digests)
        step.out.metadata["episodes"] = len(digests)
    elif is_folder(model):
        record_runs(step.out, {})
        # So that other weights give another artifact, and with it new predictions.
        step.out.write_json("given.json", {"revision": step.evaluation.model_identity.revision})
        findings = list(_leaks(Path(model.name), split))
    step.out.record_check(WAS_HELD_OUT.name, findings)


def _leaks(given: Path, split: Split) -> Iterator[Finding]:
    for folder in seeds_in(given).values():
        try:
            seen = set(json.loads((folder / TRAINED_ON_FILE).read_bytes()))
        except (OSError, ValueError, TypeError):
            message = "Its training data is unknown, and may include the held-out episodes."
            yield Finding("warning", "unknown-training-data", folder.name, message)
            continue
        if leaked := [episode for episode, digest in split.held_out.items() if digest in seen]:
            message = (
                "The policy was trained on these. Hold out others, with `splits` in info.json."
            )
            yield Finding("error", "held-out-in-training", name_episodes(leaked), message)


class HeldOutEpisodes(HeldOut):
    """There is a trial for each joint that moves, in each episode."""

    def __init__(self, step: Step[EpisodesSettings]) -> None:
        self._step, self._split = step, (split := read_split(step.inputs["split"]))
        self._moving = {n: joint for n, joint in enumerate(split.joints) if joint.high > joint.low}
        self.numbers = sorted(list(split.held_out)[: step.evaluation.request.limit])
        self.joint_names = [joint.name for joint in split.joints]
        self.are_targets = step.settings.action_kind == "target"
        self.is_known_unseen = is_folder(step.evaluation.model)

    @cached_property
    def _dataset(self) -> Dataset:
        return dataset_of(self._step)

    def load(self, number: int) -> RecordedEpisode:
        """States and cameras keep the data set's names. No action to be predicted is shown."""
        dataset, split, settings = self._dataset, self._split, self._step.settings
        actions, features = dataset.vectors(number, split.actions), dataset.info.features

        def vectors(wanted: Collection[str]) -> dict[str, Array]:
            others = (key for key in wanted if key in features and key not in split.actions)
            return {key: dataset.vectors(number, [key]) for key in (*split.states, *others)}

        def images(frames: Array, size: tuple[int, int] | None) -> dict[str, Array]:
            return {key: dataset.pictures(number, key, frames, size) for key in split.cameras}

        low, high = np.array([(joint.low, joint.high) for joint in split.joints]).T
        return RecordedEpisode(
            number=number,
            actions=actions,
            starts=np.arange(1, len(actions), settings.stride_steps),
            horizon_steps=settings.horizon_steps,
            vectors=vectors,
            images=images,
            instructions=dataset.instructions(number) if dataset.has_tasks else [""] * len(actions),
            limits=(low, high),
            are_targets=self.are_targets,
        )

    def trials(self, number: int) -> Sequence[Scored]:
        name = f"episode {number}"
        return [
            Scored(
                Trial(
                    item=f"{name}, {j.name}", cluster=name, record=name, rung=j.name, rung_order=n
                ),
                slice(n, n + 1),
                j.std,
            )
            for n, j in self._moving.items()
        ]

    def scope(self) -> Scope:
        settings, split, episodes = self._step.settings, self._split, self._step.inputs["episodes"]
        notes, joints = [], len(split.joints)
        if constant := joints - len(self._moving):
            notes.append(f"{constant} of {joints} joints never move, and are not scored.")
        if quarantined := episodes.metadata["quarantined"]:
            notes.append(f"Episodes in quarantine, and so left out: {quarantined}.")
        task = settings.model_dump(include={"action_kind", "horizon_steps", "stride_steps"})
        still = "repeats the last command" if self.are_targets else "commands 0"
        return Scope(
            data_digest=fingerprint([sorted(split.held_out.values()), task]),
            protocol=(
                f"Of {len(split.training) + len(split.held_out)} episodes, {len(split.held_out)} "
                f"are held out. Every {settings.stride_steps} frames the model is shown the "
                f"recorded observation and predicts the next {settings.horizon_steps} values of "
                f"{', '.join(split.actions)}. The error is the mean absolute difference from the "
                "recording, in its units; the scaled error divides that by the joint's standard "
                f"deviation. Holding still {still}."
            ),
            stand_in=episodes.read_json(SOURCE_FILE)["stand_in"],
            notes=notes,
        )
