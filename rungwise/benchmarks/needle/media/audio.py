"""Audio as clips of 30 seconds, 16-bit mono at 16 kHz: synthesised or from a file."""

import io
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, cycle, islice
from random import Random

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from rungwise.benchmarks.needle import prose
from rungwise.core.errors import UsageError
from rungwise.language.local.transcriber import PIECE_S
from rungwise.language.media import SAMPLE_RATE_HZ

CLIP_SAMPLES = PIECE_S * SAMPLE_RATE_HZ
_VOICES = ("en-us", "en-us+f3", "en-gb", "en-gb+f4")
_WORDS_A_MINUTE, _SENTENCES_A_VOICE = 150, 4
_PAUSE_SAMPLES = SAMPLE_RATE_HZ // 2  # before and after the needle


def generated_clips() -> Iterator[bytes]:
    """The text needle's filler, read by four synthetic voices in turn, without end."""
    sentences = prose.filler(Random(0))
    turns = (spoken("".join(islice(sentences, _SENTENCES_A_VOICE)), v) for v in cycle(_VOICES))
    return in_clips(turns)


def spoken(text: str, voice: str = _VOICES[0]) -> bytes:
    if not shutil.which("espeak-ng"):
        raise UsageError(
            "The audio needle is spoken by the program espeak-ng, which is not installed. Install "
            "it with your package manager, as in `apt install espeak-ng`."
        )
    command = ["espeak-ng", "--stdout", "--stdin", "-v", voice, "-s", str(_WORDS_A_MINUTE)]
    wav = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    with av.open(io.BytesIO(wav), "r") as container:
        return b"".join(samples_in(container))


def samples_in(container: InputContainer) -> Iterator[bytes]:
    resampler = av.AudioResampler("s16", "mono", SAMPLE_RATE_HZ)
    frames = container.decode(audio=0) if container.streams.audio else ()
    for frame in chain(frames, [None]):
        yield from (piece.to_ndarray().tobytes() for piece in resampler.resample(frame))


def in_clips(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Cut audio into 30-second clips, dropping the remainder."""
    waiting, size = bytearray(), 2 * CLIP_SAMPLES
    for piece in pieces:
        waiting += piece
        while len(waiting) >= size:
            yield bytes(waiting[:size])
            del waiting[:size]


def haystack(
    clips: Sequence[bytes], length_s: int, needle: bytes, depth: float, shift_s: int = 0
) -> NDArray[np.int16]:
    """The clips from `shift_s` on, wrapping around. Any `needle` replaces the sound at `depth`.

    The needle may be moved by a few seconds to lie within one clip. Otherwise a transcriber would
    cut it in two in the middle of every even length, and that would count against the model.
    """
    samples = np.roll(np.frombuffer(b"".join(clips), np.int16), -shift_s * SAMPLE_RATE_HZ)
    samples = samples[: length_s * SAMPLE_RATE_HZ]
    if needle:
        sound = np.pad(np.frombuffer(needle, np.int16), _PAUSE_SAMPLES)
        start = round(depth * (len(samples) - len(sound)))
        boundary = (start + len(sound) - 1) // CLIP_SAMPLES * CLIP_SAMPLES
        if start < boundary:
            is_nearer_after = boundary - start < len(sound) / 2
            fits_after = boundary + len(sound) <= len(samples)
            start = boundary if is_nearer_after and fits_after else boundary - len(sound)
        samples[start : start + len(sound)] = sound
    return samples
