"""Video as one JPEG frame a second: generated or from a file, and with the needle as a caption."""

import io
from collections.abc import Iterator
from itertools import count
from random import Random

from av.container import InputContainer
from PIL import Image, ImageDraw, ImageFont

_MAX_SIDE, _GENERATED_SIZE = 512, (512, 288)
_SCENE_S, _SHAPES = 8, 7
_JPEG_QUALITY = 85


def generated_clips() -> Iterator[bytes]:
    """Scenes of drifting shapes, without end. They hold no writing."""
    width, height = _GENERATED_SIZE
    for rng in map(Random, count()):
        sky, ground, *colours = (tuple(rng.choices(range(256), k=3)) for _ in range(2 + _SHAPES))
        horizon = rng.randrange(height // 3, height)
        places = [(rng.randrange(width), rng.randrange(height)) for _ in colours]
        shapes = [(rng.randint(15, 55), rng.randint(3, 9), rng.uniform(-25, 25)) for _ in colours]
        for second in range(_SCENE_S):
            draw = ImageDraw.Draw(frame := Image.new("RGB", _GENERATED_SIZE, sky))
            draw.rectangle((0, horizon, width, height), ground)
            for colour, (x, y), (radius, sides, speed) in zip(colours, places, shapes, strict=True):
                circle = ((x + speed * second) % width, y, radius)
                draw.regular_polygon(circle, sides, rotation=speed * second, fill=colour)
            yield _as_jpeg(frame)


def clips_in(container: InputContainer) -> Iterator[bytes]:
    """The first frame of each second, upright, and no larger than 512 pixels a side."""
    start_s, seconds = None, 0
    for frame in container.decode(video=0) if container.streams.video else ():
        if frame.time is None and start_s is not None:
            raise ValueError("its frames have no times; save it in a container such as MP4")
        time_s = frame.time or 0.0
        start_s = time_s if start_s is None else start_s
        if time_s - start_s >= seconds - 1e-6:
            image = frame.to_image().rotate(frame.rotation, expand=True)  # type: ignore[no-untyped-call]
            image.thumbnail((_MAX_SIDE, _MAX_SIDE))
            content = _as_jpeg(image)
            while time_s - start_s >= seconds - 1e-6:  # a slide show has fewer frames than seconds
                seconds += 1
                yield content


def with_caption(frame: bytes, text: str) -> bytes:
    """Add a white-on-black caption at the top, enlarging a small frame so that it is legible."""
    image = Image.open(io.BytesIO(frame)).convert("RGB")
    scale = _MAX_SIDE / max(image.size)
    image = image.resize((round(image.width * scale), round(image.height * scale)))
    size = max(image.width // 18, 1)
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, image.width, 2 * size), "black")
    draw.text((image.width / 2, size), text, "white", ImageFont.load_default(size), anchor="mm")
    return _as_jpeg(image)


def _as_jpeg(image: Image.Image) -> bytes:
    image.save(file := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY)
    return file.getvalue()
