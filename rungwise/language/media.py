"""Images and audio in a prompt. Each is identified by its content, and read only to be sent."""

import hashlib
import io
import re
import struct
import wave
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Literal, Self

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL.Image import Image

MediaKind = Literal["image", "audio"]

SAMPLE_RATE_HZ = 16_000  # all audio is 16-bit mono at this rate, which speech models work at
MAX_PIXELS = 50_000_000
_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
# Other modes, such as CMYK or 16-bit grey, are decoded differently by each server.
_PLAIN_MODES = ("1", "L", "P", "RGB")
# What a file may hold besides its pixels and still be sent as it is. Anything else, such as a
# camera's position or a caption, stays on this machine.
_HARMLESS_INFO = re.compile(
    r"jfif|adobe|progressi|interlace|dpi|aspect|icc_profile|gamma|srgb|chromaticity"
)
_JPEG_QUALITY = 95
_SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg", "audio/wav": ".wav"}
# Longer audio is sent as MP3, an eighth of the size, since vendors limit the size of a request.
_MAX_WAV_S, _MP3_BITS_PER_S = 300, 32_000
# For estimates, which must not be too low: the highest rates of Gemini, Anthropic and OpenAI.
_MIN_IMAGE_TOKENS, _MAX_IMAGE_TOKENS, _PIXELS_PER_TOKEN = 1120, 5000, 750
_AUDIO_TOKENS_PER_S = 32


@dataclass(frozen=True, kw_only=True)
class Media:
    """A PNG or JPEG image, or WAV audio. Make one with `Media.image` or `Media.audio`."""

    mime_type: str
    digest: str  # of the original content, so that it does not depend on an encoder's version
    read: Callable[[], bytes] = field(compare=False, repr=False)
    pixels: int = 0
    duration_s: float = 0.0
    is_frame: bool = False  # of a video, which a local model reads whole and not in tiles

    @classmethod
    def image(cls, data: bytes, *, is_frame: bool = False) -> Self:
        """From the content of an image file. Raises `ValueError` if it is not a whole image.

        Every model must see the same pixels, and servers differ in what they do with rotation tags
        and transparency. So the image is made upright, opaque and 8-bit, and loses its metadata.
        """
        from PIL import Image, UnidentifiedImageError

        try:
            image = Image.open(io.BytesIO(data), formats=_IMAGE_FORMATS)
            if (pixels := image.width * image.height) > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            # Cameras write MPO: a JPEG, followed by previews or depth maps.
            frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        except Image.DecompressionBombError:
            raise ValueError(f"it has over {MAX_PIXELS:,} pixels, which is the limit") from None
        except UnidentifiedImageError:
            raise ValueError("it is not a PNG, JPEG, GIF, WebP, BMP or TIFF image") from None
        except (OSError, SyntaxError, EOFError, TypeError, IndexError, struct.error) as error:
            raise ValueError(f"it is damaged ({error})") from None
        if frames > 1:
            raise ValueError(f"it has {frames:,} frames or pages, and a model would see only one")
        mime_type = "image/jpeg" if image.format in ("JPEG", "MPO") else "image/png"
        is_plain = (
            image.format in ("JPEG", "PNG")
            and image.mode in _PLAIN_MODES
            and all(_HARMLESS_INFO.match(str(key)) for key in image.info)
        )
        return cls(
            mime_type=mime_type,
            digest=digest_of(data),
            read=lambda: data if is_plain else _saved(_flattened(data), mime_type),
            pixels=pixels,
            is_frame=is_frame,
        )

    @classmethod
    def audio(cls, samples: "Callable[[], NDArray[np.int16]]") -> Self:
        """`samples` gives mono audio at 16 kHz. It is called again whenever that is needed."""

        def read() -> bytes:
            return _as_wav(samples())

        first = samples()
        return cls(
            mime_type="audio/wav",
            digest=digest_of(_as_wav(first)),
            read=read,
            duration_s=len(first) / SAMPLE_RATE_HZ,
        )

    @property
    def kind(self) -> MediaKind:
        return "image" if self.mime_type.startswith("image") else "audio"

    @property
    def file_name(self) -> str:
        """The file in which an artifact stores it."""
        return f"media/{self.digest}{_SUFFIXES[self.mime_type]}"

    @property
    def estimated_tokens(self) -> int:
        if self.kind == "audio":
            return round(self.duration_s * _AUDIO_TOKENS_PER_S)
        return min(max(self.pixels // _PIXELS_PER_TOKEN, _MIN_IMAGE_TOKENS), _MAX_IMAGE_TOKENS)

    def encoded(self) -> tuple[str, str]:
        """The MIME type and the Base64 text to send to a server."""
        if self.duration_s > _MAX_WAV_S:
            return "audio/mp3", b64encode(_as_mp3(self.samples())).decode()
        return self.mime_type, b64encode(self.read()).decode()

    def samples(self) -> "NDArray[np.int16]":
        import numpy as np

        with wave.open(io.BytesIO(self.read())) as file:
            return np.frombuffer(file.readframes(file.getnframes()), "<i2")

    def rgb(self) -> "Image":
        return _flattened(self.read())

    def scaled_to_fit(self, max_side: int, max_bytes: int) -> Self:
        """The image itself if it is within both limits, and otherwise a JPEG that is."""
        from PIL import Image

        data = self.read()
        if len(data) <= max_bytes and max(Image.open(io.BytesIO(data)).size) <= max_side:
            return replace(self, read=lambda: data)
        image = _flattened(data)
        while True:
            image.thumbnail((max_side, max_side))
            if len(data := _saved(image, "image/jpeg")) <= max_bytes:
                return replace(self, mime_type="image/jpeg", read=lambda: data)
            max_side = max(image.size) * 3 // 4


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@cache
def sample_media(kind: MediaKind) -> Media:
    """A red square or a one-second tone, for short requests that test a server."""
    import numpy as np
    from PIL import Image

    if kind == "audio":
        tone = 8000 * np.sin(2 * np.pi * 440 * np.arange(SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ)
        return Media.audio(lambda: tone.astype(np.int16))
    Image.new("RGB", (224, 224), "red").save(file := io.BytesIO(), "PNG")
    return Media.image(file.getvalue())


def _flattened(data: bytes) -> "Image":
    """Upright 8-bit RGB, with transparency on white so that black ink stays visible."""
    import numpy as np
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255, and leave them white
        values = np.nan_to_num(np.asarray(image, np.float32))
        low, high = min(values.min(), 0), values.max()
        image = Image.fromarray(((values - low) / (high - low or 1) * 255).round().astype(np.uint8))
    white = Image.new("RGB", image.size, "white")
    white.paste(rgba := image.convert("RGBA"), mask=rgba)
    return white


def _saved(image: "Image", mime_type: str) -> bytes:
    kind = mime_type.removeprefix("image/")
    image.save(file := io.BytesIO(), kind, quality=_JPEG_QUALITY, subsampling=0)
    return file.getvalue()


def _as_wav(samples: "NDArray[np.int16]") -> bytes:
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE_HZ, len(samples), "NONE", ""))
        file.writeframes(samples.tobytes())
    return content.getvalue()


def _as_mp3(samples: "NDArray[np.int16]") -> bytes:
    import av

    frame = av.AudioFrame.from_ndarray(samples[None].copy(), "s16", "mono")
    frame.sample_rate = SAMPLE_RATE_HZ
    with av.open(content := io.BytesIO(), "w", format="mp3") as container:
        stream = container.add_stream("mp3", SAMPLE_RATE_HZ, layout="mono")
        stream.bit_rate = _MP3_BITS_PER_S
        container.mux([*stream.encode(frame), *stream.encode()])
    return content.getvalue()
