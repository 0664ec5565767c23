"""Copying chosen episodes of any version into a new, consistent v3.0 data set."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rungwise.core.errors import UsageError
from rungwise.episodes.dataset import Dataset
from rungwise.episodes.files import locate
from rungwise.episodes.footage import Footage
from rungwise.episodes.info import COUNTERS, Feature
from rungwise.episodes.video import Picture
from rungwise.episodes.writer import Recording, write_dataset


def copy_episodes(
    dataset: Dataset, episodes: Sequence[int], cameras: Sequence[str], folder: Path
) -> None:
    """Episodes are numbered anew, and totals, types and statistics follow from the content."""
    features = dataset.info.features
    columns = [
        feature
        for feature in features.values()
        if (feature.is_numeric or feature.dtype == "string") and feature.key not in COUNTERS
    ]
    if grey := [camera for camera in cameras if 1 in features[camera].shape]:
        raise UsageError(
            f"{grey[0]} has one channel, which cannot be exported. Leave it out with `cameras`."
        )

    def frames(episode: int, camera: Feature) -> Footage | Iterator[Picture]:
        if camera.dtype == "image":
            return dataset.stream(episode, camera.key)
        clip = dataset.episodes[episode].clips[camera.key]
        declared = {f"video.{name}": value for name, value in camera.video.items()}
        declared.pop("video.has_audio", None)
        return Footage(locate(dataset.root, clip.file), clip.start_s, declared)

    recordings = (
        Recording(
            task=dataset.instructions(episode),
            values=dataset.read(episode, [feature.key for feature in columns]),
            cameras={camera: frames(episode, features[camera]) for camera in cameras},
        )
        for episode in episodes
    )
    write_dataset(
        folder,
        recordings,
        fps=dataset.info.fps,
        robot_type=dataset.info.robot_type,
        names={f.key: f.labels for f in columns if f.names == f.labels and len(f.shape) == 1},
        # Other columns may hold task numbers too, as GR00T's annotations do.
        tasks=[text for _, text in sorted(dataset.tasks.items())],
        encoding="png",
        channels_first=any(features[camera].shape[0] == 3 for camera in cameras),
    )
