"""Generated pairs as a tree in IG-10K's layout, which `rungwise run ig10k --source` ingests."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from string import ascii_lowercase

import numpy as np

from rungwise.benchmarks.imitator.world.environment import ImitatorEnv
from rungwise.benchmarks.imitator.world.hand import STAND_IN, film
from rungwise.benchmarks.imitator.world.playing import Demonstration, demonstrate
from rungwise.benchmarks.imitator.world.tasks import (
    ARMS,
    CORPORA,
    SEEN,
    TASKS,
    UNSEEN,
    Cell,
    cells,
    corpus,
)
from rungwise.core.errors import RungwiseError, UsageError
from rungwise.core.store.fingerprint import seed_from
from rungwise.core.utils.progress import Progress
from rungwise.episodes import Recording, write_dataset
from rungwise.episodes.ig10k import Index, SetName
from rungwise.episodes.ig10k.index import SplitEntry, TaskLink
from rungwise.episodes.staging import new_folder
from rungwise.remote.robot.actions import STEPS_PER_S
from rungwise.sim.cameras import render_cameras
from rungwise.sim.scene import THIRD_PERSON

_CAMERA = "observation.images.zed2i"  # the only one in IG-10K's simulated sets
_SPLITS = {
    "all": tuple(TASKS),
    **{f"train-{size}": corpus(size) for size in CORPORA},
    "seen": SEEN,
    "unseen": UNSEEN,
}
_NOTE = (
    "# Generated pairs in IG-10K's layout\n\n"
    f"Rungwise simulated all of this, and none of it is IG-10K's data. {STAND_IN}\n"
)


def write_pairs(
    root: str | PathLike[str],
    tasks: Sequence[str],
    episodes: int = 2,
    side_px: int = 224,
    *,
    shown: Callable[[Cell], Sequence[tuple[int, float]]] | None = None,
    video_seeds: Callable[[str], Sequence[int]] | None = None,
    progress: Progress | None = None,
) -> None:
    """For each task, a set of the hand's videos, and one of the expert's episodes a level.

    A set holds `episodes` fresh ones, unless `shown` gives the seed and noise of each of a cell's
    episodes, or `video_seeds` the seeds of a task's videos.
    """
    if episodes < 1 or side_px < 2 or side_px % 2:
        raise UsageError("An export needs an episode or more, and an even number of pixels a side.")
    by_task = {task: cells([task]) for task in tasks}
    index = Index(task_mappings=[])
    filming = (progress or Progress()).task("filming tasks", len(by_task))
    with new_folder(Path(root)) as folder, filming as advance:
        for task, levels in by_task.items():
            human = f"human_{TASKS[task].human}"
            simulated = {f"{cell.level}_TwoRobot{task}-v1": cell for cell in levels}
            fresh = [seed_from("export", task, number) for number in range(episodes)]
            seeds = video_seeds(task) if video_seeds else fresh
            _write_set(folder, human, _videos(task, human, seeds, side_px), "simulated_hand")
            counts = {human: len(seeds)}
            for name, cell in simulated.items():
                if shown:
                    played = [demonstrate(cell, seed, noise) for seed, noise in shown(cell)]
                else:
                    played = list(islice(_successes(cell, episodes), episodes))
                recordings = (_recording(cell, name, each, side_px) for each in played)
                _write_set(folder, name, recordings, "two_pandas")
                counts[name] = len(played)
            index.task_mappings.append(TaskLink(human_task_id=human, sim_task_id=list(simulated)))
            for name, cell in {human: levels[0], **simulated}.items():
                index.descriptions[name] = _description(cell)
                entry = SplitEntry(repo_id=name, root=name, train=f"0:{counts[name]}")
                for split in (split for split, names in _SPLITS.items() if task in names):
                    index.splits.setdefault(split, []).append(entry)
            advance(1)
        index.write(folder)
        (folder / "README.md").write_text(_NOTE, encoding="utf-8")


def _write_set(root: Path, name: str, recordings: Iterator[Recording], robot_type: str) -> None:
    parsed = SetName.parse(name)
    if parsed is None:
        raise UsageError(f"'{name}' cannot name a set. A task's `human` is an id such as H57.")
    folder = root / parsed.folder
    write_dataset(folder, recordings, fps=STEPS_PER_S, robot_type=robot_type, channels_first=True)


def _videos(task: str, name: str, seeds: Sequence[int], side_px: int) -> Iterator[Recording]:
    for seed in seeds:
        yield Recording(task=name, cameras={_CAMERA: list(film(task, seed, side_px))})


def _successes(cell: Cell, wanted: int) -> Iterator[Demonstration]:
    for number in range(2 * wanted + 4):
        shown = demonstrate(cell, seed_from("export", cell.key, number))
        if shown.metrics["success"]:
            yield shown
    raise RungwiseError(f"The expert fails too often at {cell.key} to give {wanted} episodes.")


def _recording(cell: Cell, name: str, shown: Demonstration, side_px: int) -> Recording:
    """An IG-10K action is each arm's joint targets, then its gripper: +1 opens, -1 shuts."""
    env = ImitatorEnv(cell, image_px=None)
    env.reset(seed=shown.seed)
    arms, states, targets, views = env.world.arms, [], [], []
    for action in shown.actions:
        states.append(np.concatenate([[*arm.joints, *arm.fingers] for arm in arms]))
        views.append(render_cameras(env.world, side_px)[THIRD_PERSON])
        env.step(action)
        grips = zip(arms, action.reshape(len(arms), -1)[:, -1], strict=True)
        targets.append(np.concatenate([[*arm.joint_targets, -grip] for arm, grip in grips]))
    return Recording(
        task=name,
        values={
            "observation.qpos_gripper_states": np.array(states, np.float32),
            "action.qpos_gripper_actions": np.array(targets, np.float32),
        },
        cameras={_CAMERA: views},
    )


def _description(cell: Cell) -> str:
    """Shaped as IG-10K's are: the goal; the objects; (a) a step (b) the next."""
    task = TASKS[cell.task]
    objects = {role: each.name for role, each in task.placements(cell.level).items()}
    steps = (
        f"({letter}) {ARMS[step.arm]} arm: {step.skill} "
        + " / ".join(objects[role] for role in step.roles)
        for letter, step in zip(ascii_lowercase, task.steps, strict=False)
    )
    return f"{task.caption}; {', '.join(objects.values())}; {' '.join(steps)}"
