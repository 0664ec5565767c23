"""Rollouts as videos that a browser plays."""

from collections.abc import Iterable
from pathlib import Path

import av

from rungwise.sim.cameras import Picture


def write_video(file: Path, pictures: Iterable[Picture], fps: int) -> None:
    with av.open(file, "w", options={"movflags": "faststart"}) as container:
        # One thread makes the same bytes on every machine.
        stream = container.add_stream("libx264", fps, {"preset": "veryfast", "threads": "1"})
        stream.pix_fmt = "yuv420p"
        for index, picture in enumerate(pictures):
            if index == 0:
                stream.height, stream.width = picture.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
