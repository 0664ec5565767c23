"""The real lerobot library loads what Rungwise writes, and Rungwise reads what it writes.

    python3.12 -m venv ../lerobot && ../lerobot/bin/pip install 'lerobot[dataset]'
    python perf/episodes_lerobot.py --python ../lerobot/bin/python

This file runs in both environments, so each side imports its own library where it uses it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

REPOSITORY = Path(__file__).resolve().parents[1]
ENCODINGS = ("h264", "hevc", "av1", "lossless", "png")
LENGTHS = (23, 31, 18)
FRAMES_COMPARED = 60  # of each data set, spread over it


def made_up(episode: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    steps = np.arange(LENGTHS[episode])
    values = {
        "action": np.sin(steps[:, None] / [3, 5, 7] + episode).astype(np.float32),
        "observation.state": np.cos(steps[:, None] / [4, 6] + episode).astype(np.float32),
        "pose": np.sin(steps[:, None, None] / [[2, 3, 4], [5, 6, 7]]).astype(np.float32),
        "next.done": (steps == steps[-1])[:, None],
    }
    lit = np.arange(96) < (4 + 2 * steps + episode)[:, None, None]  # a bar that grows each frame
    colours = np.array([(30, 60, 90), (240, 200, 20)], dtype=np.uint8)
    return values, colours[np.broadcast_to(lit, (len(steps), 64, 96)).astype(int)]


def write_with_lerobot(root: Path) -> None:
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    features = {
        key: {"dtype": array.dtype.name, "shape": array.shape[1:], "names": None}
        for key, array in made_up(0)[0].items()
    }
    axes = ["height", "width", "channels"]
    cameras = {f"observation.images.{dtype}": dtype for dtype in ("video", "image")}
    features |= {k: {"dtype": d, "shape": (64, 96, 3), "names": axes} for k, d in cameras.items()}
    dataset = LeRobotDataset.create("local/theirs", 10, features, root=root, video_backend="pyav")
    for episode, length in enumerate(LENGTHS):
        values, pictures = made_up(episode)
        for step in range(length):
            frame = {key: array[step] for key, array in values.items()}
            frame |= dict.fromkeys(cameras, pictures[step])
            dataset.add_frame(frame | {"task": f"Task {episode % 2}."})
        dataset.save_episode()
    dataset.finalize()


def dump_with_lerobot(root: Path) -> None:
    """What its loader gives for some frames, in a file beside the data set."""
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    dataset = LeRobotDataset("local/set", root=root, video_backend="pyav")
    items = [dataset[int(n)] for n in np.linspace(0, len(dataset) - 1, FRAMES_COMPARED)]
    columns = {key: np.stack([np.asarray(item[key]) for item in items]) for key in items[0]}
    for key in dataset.meta.camera_keys:
        columns[key] = np.round(np.moveaxis(columns[key], 1, -1) * 255).astype(np.uint8)
    np.savez(root.with_suffix(".npz"), **columns)


def lerobot_side(folder: Path) -> None:
    from importlib.metadata import version

    print(f"lerobot {version('lerobot')}")
    write_with_lerobot(folder / "written-by-lerobot")
    for root in (path for path in folder.iterdir() if path.is_dir()):
        dump_with_lerobot(root)


def write_with_rungwise(folder: Path, real_data: Path) -> None:
    from rungwise.episodes import Dataset, Recording, write_dataset
    from rungwise.episodes.copying import copy_episodes

    cameras = {f"observation.images.{encoding}": encoding for encoding in ENCODINGS}
    recordings = (
        Recording(task=f"Task {n % 2}.", values=values, cameras=dict.fromkeys(cameras, pictures))
        for n, (values, pictures) in enumerate(map(made_up, range(len(LENGTHS))))
    )
    root = folder / "written-by-rungwise"
    write_dataset(root, recordings, fps=10, encoding=cameras, file_mb=0.004)
    for name, episodes in (("g1_bottle_v21", [0, 2]), ("gr1_picknplace_v20", [1, 4])):
        dataset = Dataset(real_data / name)
        copy_episodes(dataset, episodes, dataset.info.cameras[-1:], folder / f"export-of-{name}")


def compare(root: Path) -> str:
    from rungwise.episodes import Dataset, validate

    dataset, theirs = Dataset(root), dict(np.load(root.with_suffix(".npz")))
    worst_level = 0
    for row, (episode, frame) in enumerate(
        zip(theirs["episode_index"].tolist(), theirs["frame_index"].tolist(), strict=True)
    ):
        assert dataset.instructions(episode)[frame] == theirs["task"][row]
        for key, values in dataset.read(episode).items():
            # Its loader turns every float into float32.
            np.testing.assert_array_equal(values[frame].astype(theirs[key].dtype), theirs[key][row])
        for camera in dataset.info.cameras:
            ours = dataset.pictures(episode, camera, [frame])[0].astype(int)
            worst_level = max(worst_level, np.abs(ours - theirs[camera][row]).max())
    report = validate(root, decode=True).report
    codes = ", ".join(sorted({finding.code for finding in report.findings})) or "none"
    return f"| {root.name} | equal | {worst_level} | {report.ok} | {codes} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, help="of the environment that has lerobot")
    parser.add_argument("--data", type=Path, default=REPOSITORY.parent / "shared/data/lerobot")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "sets")
        write_with_rungwise(folder, arguments.data)
        offline = {"HF_HOME": str(Path(temporary, "cache")), "HF_HUB_OFFLINE": "1"}
        command = [arguments.python, __file__, "lerobot-side", folder]
        subprocess.run(command, env=os.environ | offline, check=True)
        print("| Data set | Values and tasks | Largest pixel difference | Passes | Findings |")
        print("|---|---|---|---|---|")
        for root in sorted(path for path in folder.iterdir() if path.is_dir()):
            print(compare(root))


if __name__ == "__main__":
    if sys.argv[1:2] == ["lerobot-side"]:
        lerobot_side(Path(sys.argv[2]))
    else:
        main()
