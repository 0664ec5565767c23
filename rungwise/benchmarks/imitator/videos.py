"""The human videos that show a task: the simulated hand's, or people's from an IG-10K `--source`.

A task's videos are numbered. The first `clips` are trained on, and rollouts see the next ones.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeAlias

from rungwise.benchmarks.imitator import world
from rungwise.benchmarks.imitator.protocol import Attempt
from rungwise.benchmarks.imitator.settings import ImitatorSettings
from rungwise.core.errors import UsageError
from rungwise.core.findings import Finding
from rungwise.core.stage import Evaluation
from rungwise.core.store.fingerprint import seed_from
from rungwise.sim import Robot

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from rungwise.episodes import Dataset

Frames: TypeAlias = "NDArray[np.uint8]"  # (frames, side, side, 3)
VIDEO_KEY = "human_image"  # in the demonstration that a given policy is sent
_DEFAULT_PX = 224


def video_seed(task: str, number: int) -> int:
    return seed_from("clip", task, number)


class HumanVideos(ABC):
    stand_in: str

    def __init__(self, evaluation: Evaluation[ImitatorSettings]) -> None:
        self.evaluation = evaluation

    @abstractmethod
    def identity(self, task: str) -> dict[str, Any]: ...

    @abstractmethod
    def frames(self, task: str, number: int, count: int, side_px: int) -> Frames: ...

    def prepare(self, tasks: Sequence[str]) -> list[Finding]:
        """Makes the tasks' videos ready to read, and returns what is wrong with them."""
        return []

    def shown_in(self, attempt: Attempt, count: int, side_px: int) -> Frames:
        settings = self.evaluation.settings
        number = settings.clips + attempt.sample % settings.test_clips
        return self.frames(attempt.shown, number, count, side_px)

    def demonstration(self, attempt: Attempt) -> Callable[[int | None], dict[str, Frames]]:
        """The `Episode.demonstration` that gives a user's policy the human video."""
        return partial(self._as_demonstration, attempt)

    def _as_demonstration(self, attempt: Attempt, side_px: int | None) -> dict[str, Frames]:
        count = self.evaluation.settings.cue.frames
        return {VIDEO_KEY: self.shown_in(attempt, count, side_px or _DEFAULT_PX)}


class SimulatedHand(HumanVideos):
    stand_in = "a simulated hand as the demonstrator"

    def identity(self, task: str) -> dict[str, Any]:
        return {
            "task": task,
            **world.identity(),
            "robot": self.evaluation.resources.get(Robot).identity,
        }

    def frames(self, task: str, number: int, count: int, side_px: int) -> Frames:
        from rungwise.benchmarks.imitator.world.hand import film

        return film(task, video_seed(task, number), side_px, count)


class RecordedVideos(HumanVideos):
    stand_in = "recorded videos of other scenes as the demonstrations"

    def __init__(self, evaluation: Evaluation[ImitatorSettings], source: str) -> None:
        from rungwise.episodes.source import open_source

        super().__init__(evaluation)
        self.source = open_source(source, evaluation.resources)
        self._datasets: dict[str, Dataset] = {}

    def identity(self, task: str) -> dict[str, Any]:
        digest = self.source.digest(self._folder(task), self._cameras)
        return {"task": task, "set": digest, "camera": self.evaluation.settings.clip_camera}

    def prepare(self, tasks: Sequence[str]) -> list[Finding]:
        from rungwise.episodes import validate

        settings, findings = self.evaluation.settings, []
        self.source.fetch_metadata(map(self._folder, tasks))
        portions = [self.source.portion(self._folder(task), self._cameras) for task in tasks]
        self.source.announce(portions, settings.max_download_gb)
        for task, portion in zip(tasks, portions, strict=True):
            report = validate(self.source.fetch(portion), choose=self._cameras).report
            findings += [replace(f, where=portion.folder + f.where) for f in report.findings]
            is_tested = task in (*world.SEEN, *world.UNSEEN)
            needed = settings.clips + settings.test_clips * is_tested
            if report.ok and not portion.cameras:
                cause = f"it has no camera '{settings.clip_camera}'. Set clip_camera."
                findings.append(Finding("error", "no-camera", portion.folder, cause))
            elif report.ok and (found := report.counts["episodes"]) < needed:
                cause = f"it has {found} episodes, and clips and test_clips need {needed}."
                findings.append(Finding("error", "few-clips", portion.folder, cause))
        return findings

    def frames(self, task: str, number: int, count: int, side_px: int) -> Frames:
        from rungwise.episodes import Dataset
        from rungwise.policies.pretrained import clip_of

        if task not in self._datasets:
            self.source.fetch_metadata([folder := self._folder(task)])
            root = self.source.fetch(self.source.portion(folder, self._cameras))
            self._datasets[task] = Dataset(root)
        dataset = self._datasets[task]
        camera = self._cameras(dataset.info.cameras)[0]
        return clip_of(dataset, sorted(dataset.episodes)[number], camera, count, side_px)

    def _cameras(self, keys: list[str]) -> list[str]:
        from rungwise.episodes.ig10k.names import usual_camera_name

        wanted = usual_camera_name(self.evaluation.settings.clip_camera)
        return [key for key in keys if usual_camera_name(key) == wanted]

    def _folder(self, task: str) -> str:
        if (name := f"human_{world.TASKS[task].human}") not in self._folders:
            raise UsageError(
                f"{self.evaluation.request.source} has no {name}, the videos of {task}. "
                "Add it, or name the tasks that it has with --set tasks=…"
            )
        return self._folders[name]

    @cached_property
    def _folders(self) -> dict[str, str]:
        info = "meta/info.json"
        folders = (f.removesuffix(info) for f in self.source.sizes_bytes if f.endswith(f"/{info}"))
        return {folder.split("/")[-2]: folder for folder in folders}


def videos_of(evaluation: Evaluation[ImitatorSettings]) -> HumanVideos:
    source = evaluation.request.source
    return RecordedVideos(evaluation, source) if source else SimulatedHand(evaluation)
