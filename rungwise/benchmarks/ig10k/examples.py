"""The ingested pairs as a policy sees them: what it reads of each, and which are held out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from rungwise.benchmarks.ig10k.episodes import CAMERAS_FILE, open_set
from rungwise.benchmarks.ig10k.pairs import PAIRS_FILE
from rungwise.benchmarks.ig10k.sets import read_sets, source_of
from rungwise.benchmarks.ig10k.settings import SCORED_STEPS, Ig10kSettings
from rungwise.core.errors import UsageError
from rungwise.core.stage import Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.fingerprint import fingerprint
from rungwise.core.trials import WRONG_PROMPT, Scope, Trial
from rungwise.episodes.ig10k import IgDataset
from rungwise.policies.conditioners.embeddings import as_prompt
from rungwise.policies.data import Prompt
from rungwise.policies.derived_inputs import last_actions
from rungwise.policies.outside import is_outside
from rungwise.policies.pretrained import Features, clip_of
from rungwise.robots.interface import Episode
from rungwise.robots.open_loop.held_out import HeldOut, RecordedEpisode, Scored

STATE, ACTION = "observation.qpos_gripper_states", "action.qpos_gripper_actions"
LAST_ACTION = "last_action"
EMBEDDINGS_FILE = "cues.safetensors"  # (tokens, size) under each `Pair.embedding_key`
_WINDOWS = 16  # scored in each episode, at most


@dataclass(frozen=True)
class Pair:
    robot_set: str
    robot_episode: int
    human_set: str
    human_episode: int
    level: str
    split: Literal["training", "seen", "unseen"]  # `seen` is held out of a training task

    @property
    def embedding_key(self) -> str:
        return f"{self.human_set}/{self.human_episode}"


class Examples:
    def __init__(self, step: Step[Ig10kSettings]) -> None:
        self._step, self._settings = step, step.settings
        self.sets = read_sets(step.inputs["sets"])
        self._by_name = {each.name: each for each in self.sets.sets}
        self._source = source_of(step.evaluation.request, step.resources, self.sets.commit)
        self._checked_cameras = step.inputs["episodes"].read_json(CAMERAS_FILE)
        self._last_opened: IgDataset | None = None

    @cached_property
    def pairs(self) -> list[Pair]:
        """The pairs of one embodiment, as their joints differ. Each set's last are held out."""
        by_set: dict[str, list[dict[str, Any]]] = {}
        for row in self._step.inputs["pairs"].read_table(PAIRS_FILE).to_pylist():
            by_set.setdefault(row["robot_set"], []).append(row)
        kinds = {self._by_name[name].embodiment for name in by_set}
        if not kinds:
            raise UsageError("The selection has no robot episode with a human one, to learn from.")
        # By task, since no split lists a set such as `robot_H4_L0_e`, whose task is unseen.
        index, pairs = self.sets.index, []
        unseen = {index.task(entry.repo_id) for entry in index.splits.get("unseen", ())}
        for name, rows in by_set.items():
            if self._by_name[name].embodiment != ("sim" if "sim" in kinds else "robot"):
                continue
            is_unseen = self._by_name[name].task in unseen
            kept = len(rows) - math.ceil(self._settings.held_out_share * len(rows))
            for number, row in enumerate(rows):
                cells = (row[k] for k in ("robot_episode", "human_set", "human_episode", "level"))
                split = "unseen" if is_unseen else "training" if number < kept else "seen"
                pairs.append(Pair(name, *cells, split=split))  # type: ignore[misc, arg-type]
        return pairs

    def open(self, name: str) -> IgDataset:
        if self._last_opened is None or self._last_opened.name.name != name:
            self._last_opened = open_set(self._source, self._by_name[name])
        return self._last_opened

    def identity(self, name: str) -> dict[str, Any]:
        return {"set": self._by_name[name].digest, "camera": self._settings.policy_camera}

    def caption(self, human_set: str) -> str:
        if not (text := self.sets.index.descriptions.get(human_set)):
            raise UsageError(f"The index has no description of {human_set}. Set `index` to one.")
        return text

    def video(self, pair: Pair, side_px: int | None) -> dict[str, NDArray[np.uint8]]:
        """The human's video, as it is sent to a given policy."""
        dataset, camera, encoding = (
            self.open(pair.human_set),
            self._camera(pair.human_set),
            self._settings.cue,
        )
        frames = clip_of(
            dataset, pair.human_episode, camera, encoding.frames, side_px or encoding.frame_px
        )
        return {"human_image": frames}

    def clips(self, human_set: str, episodes: Sequence[int]) -> Iterator[NDArray[np.uint8]]:
        dataset, camera = self.open(human_set), self._camera(human_set)
        encoding = self._settings.cue
        return (
            clip_of(dataset, each, camera, encoding.frames, encoding.frame_px) for each in episodes
        )

    def images(
        self, pair: Pair, frames: Sequence[int] | None, size: tuple[int, int] | None
    ) -> NDArray[np.uint8]:
        camera = self._camera(pair.robot_set)
        return self.open(pair.robot_set).pictures(pair.robot_episode, camera, frames, size)

    def _camera(self, name: str) -> str:
        key = self.open(name).camera(self._settings.policy_camera)
        if key not in self._checked_cameras[name]:
            raise UsageError(f"The policy needs {key} of {name}. Add it to `cameras`.")
        return key


def vectors_of(dataset: IgDataset, episode: int) -> dict[str, NDArray[np.float32]]:
    """The joints, the command before each frame, and under `ACTION` the command that follows."""
    states, actions = (dataset.vectors(episode, [key]) for key in (STATE, ACTION))
    return {STATE: states, LAST_ACTION: last_actions(actions), ACTION: actions}


def embeddings_in(artifact: Artifact) -> dict[str, Features]:
    return load_file(artifact.path(EMBEDDINGS_FILE)) if EMBEDDINGS_FILE in artifact else {}


class HeldOutPairs(HeldOut):
    """Held-out pairs. As a control, seen pairs are repeated with another task's video."""

    def __init__(self, step: Step[Ig10kSettings]) -> None:
        self._step, self._examples = step, Examples(step)
        self._embeddings = embeddings_in(step.inputs["cues"])
        pairs = (pair for pair in self._examples.pairs if pair.split != "training")
        self._pairs = sorted(pairs, key=lambda pair: pair.split)
        self._shown = [(pair, pair) for pair in self._pairs]
        by_task = {pair.human_set: pair for pair in self._pairs}
        is_conditioned = self._embeddings or is_outside(step.evaluation.model)
        if len(tasks := list(by_task)) > 1 and is_conditioned:
            following = dict(zip(tasks, tasks[1:] + tasks[:1], strict=True))
            seen = (pair for pair in self._pairs if pair.split == "seen")
            self._shown += [(pair, by_task[following[pair.human_set]]) for pair in seen]
        self.numbers, self.prompts = range(len(self._shown)), _prompts if self._embeddings else None

    def load(self, number: int) -> RecordedEpisode:
        examples, (pair, shown) = self._examples, self._shown[number]
        vectors = vectors_of(examples.open(pair.robot_set), pair.robot_episode)
        actions, camera = vectors.pop(ACTION), self._step.settings.policy_camera
        last = len(actions) - 1
        return RecordedEpisode(
            number=pair.robot_episode,
            actions=actions,
            starts=np.unique(np.linspace(min(1, last), last, _WINDOWS).astype(int)),
            horizon_steps=SCORED_STEPS,
            vectors=lambda wanted: vectors,
            images=lambda frames, size: {camera: examples.images(pair, frames.tolist(), size)},
            instructions=[examples.sets.index.descriptions.get(shown.human_set, "")] * len(actions),
            limits=(actions.min(axis=0), actions.max(axis=0)),
            demonstration=cache(partial(examples.video, shown)),
            embedding=self._embeddings.get(shown.embedding_key),
        )

    def trials(self, number: int) -> Sequence[Scored]:
        pair, shown = self._shown[number]
        trial = Trial(
            item=f"{pair.robot_set}, episode {pair.robot_episode}",
            cluster=pair.robot_set,
            rung=pair.level,
            rung_order=int(pair.level[1]),
            split=pair.split,
            condition=None if shown is pair else WRONG_PROMPT,
        )
        return [Scored(trial)]

    def scope(self) -> Scope:
        episodes = self._step.inputs["episodes"]
        return Scope(
            data_digest=fingerprint([episodes.digest, [vars(pair) for pair in self._pairs]]),
            protocol=(
                f"From up to {_WINDOWS} frames of each of {len(self._pairs)} held-out episodes, it "
                f"predicts the next {SCORED_STEPS} joint commands. The error is the mean absolute "
                "difference from the recording. Holding still repeats the last command."
            ),
            stand_in=self._examples.sets.stand_in,
        )


def _prompts(policy: object, windows: Sequence[Episode]) -> Prompt:
    return as_prompt(np.stack([window.task.embedding for window in windows]))
