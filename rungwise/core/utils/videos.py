"""Rollouts as videos that a browser plays."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from numpy.typing import NDArray

# A video's bytes are part of its artifact's digest. With AVX-512, x264 otherwise gives different
# bytes for the same frames from one run to the next.
REPEATABLE_X264 = {"preset": "veryfast", "x264-params": "cpu-independent=1"}


def write_video(file: Path | BinaryIO, frames: Iterable[NDArray[np.uint8]], fps: int) -> None:
    """Encode RGB frames as an H.264 MP4, with the same bytes on every machine."""
    # Moving the index to the front reopens the file by its name.
    options = {"movflags": "faststart"} if isinstance(file, Path) else {}
    with av.open(file, "w", format="mp4", options=options) as container:
        # One thread makes the same bytes on every machine.
        stream = container.add_stream("libx264", fps, REPEATABLE_X264 | {"threads": "1"})
        stream.pix_fmt = "yuv420p"
        for index, frame in enumerate(frames):
            if index == 0:
                stream.height, stream.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
