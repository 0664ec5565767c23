"""The demonstrations as a LeRobot data set, with both cameras at LIBERO's size."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from rungwise.benchmarks.libero.observations import CAMERAS, STATE, STATE_NAMES
from rungwise.benchmarks.libero.rebuilt.episodes import Simulator
from rungwise.benchmarks.libero.rebuilt.frames import Demonstration, View, stacked
from rungwise.core.utils.progress import Progress
from rungwise.episodes import Recording, write_dataset
from rungwise.remote.robot.actions import STEPS_PER_S

_VIEW = View(image_px=128, stride=1)
_CAMERA_KEYS = ("observation.images.image", "observation.images.wrist_image")
_ACTION_NAMES = ("dx", "dy", "dz", "drx", "dry", "drz", "gripper")


def export(
    simulator: Simulator, shown: Sequence[Demonstration], folder: Path, progress: Progress
) -> None:
    def recordings() -> Iterator[Recording]:
        with progress.task("drawing frames", len(shown)) as advance:
            for recording in simulator.robot.map(partial(_recording, simulator), shown):
                yield recording
                advance(1)

    names = {"observation.state": STATE_NAMES, "action": _ACTION_NAMES}
    write_dataset(folder, recordings(), fps=STEPS_PER_S, robot_type="panda", names=names)


def _recording(simulator: Simulator, shown: Demonstration) -> Recording:
    """Each row is what was seen before its action."""
    task, episode = shown
    seen = stacked([_VIEW.observe(env) for env in simulator.replay(task.problem, episode)][:-1])
    return Recording(
        task=task.problem.language,
        values={"observation.state": seen[STATE], "action": episode.actions.astype(np.float32)},
        cameras={key: seen[camera] for key, camera in zip(_CAMERA_KEYS, CAMERAS, strict=True)},
    )
