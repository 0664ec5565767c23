"""The video or audio, stored once as clips, and the prompts that are cut from it.

A clip is one frame of video, or 30 seconds of audio.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

import av

from rungwise.benchmarks.needle.media import audio, video
from rungwise.benchmarks.needle.media.tasks import (
    CLIP_S,
    QUESTIONS,
    WORDS,
    MediaSpec,
    clips_needed,
    needle_text,
)
from rungwise.benchmarks.needle.settings import NeedleSettings
from rungwise.benchmarks.needle.sources import files_of
from rungwise.core.errors import InputError
from rungwise.core.findings import CheckReport, Finding
from rungwise.core.store.artifact import Artifact, Draft
from rungwise.language import Item, Media, Prompt

_CLIPS_FILE, _NEEDLES_FILE = "clips.parquet", "needles.parquet"
_GENERATED_S = 3600  # after which generated filler repeats
# A playlist or a concat script names other files and addresses, and none of those is opened.
_ONLY_THIS_FILE = {"protocol_whitelist": "none"}


@dataclass(frozen=True)
class MediaFiller:
    modality: str
    clips: Sequence[bytes]
    findings: Sequence[Finding] = ()
    spoken_needles: Mapping[str, bytes] | None = None  # by word, once they are stored

    @classmethod
    def make(cls, source: Path | None, settings: NeedleSettings) -> "MediaFiller":
        """Reads no more of `source` than the longest prompt needs."""
        modality, longest_s = settings.modality, max(settings.lengths)
        clip_s, findings = CLIP_S[modality], list[Finding]()
        needed = clips_needed(settings)
        if source is None:
            generated = (video if modality == "video" else audio).generated_clips()
            return cls(modality, list(islice(generated, min(needed, _GENERATED_S // clip_s))))
        pieces = _decoded(source, modality, findings)
        clips = list(islice(pieces if modality == "video" else audio.in_clips(pieces), needed))
        if len(clips) * clip_s < (least_s := max(clip_s, 2)):
            raise InputError(source, f"it holds less than {least_s} seconds of {modality}.")
        if (times := longest_s / (len(clips) * clip_s)) > 1:
            message = f"it will be repeated to fill {longest_s:,} seconds, {times:,.1f} times over."
            findings.append(Finding("warning", "repeated-media", str(source), message))
        return cls(modality, clips, findings)

    @classmethod
    def read(cls, artifact: Artifact, modality: str) -> "MediaFiller":
        clips = [row["clip"] for row in artifact.read_rows(_CLIPS_FILE)]
        rows = artifact.read_rows(_NEEDLES_FILE) if _NEEDLES_FILE in artifact else ()
        return cls(modality, clips, spoken_needles={row["word"]: row["sound"] for row in rows})

    @property
    def report(self) -> CheckReport:
        counts = {"seconds_used": len(self.clips) * CLIP_S[self.modality]}
        return CheckReport(self.modality, counts, list(self.findings))

    def write(self, out: Draft) -> None:
        import pyarrow as pa

        out.write_table(_CLIPS_FILE, pa.table({"clip": pa.array(self.clips, pa.large_binary())}))
        if self.modality == "audio":
            sounds = list(map(self.spoken_needle, WORDS))
            out.write_table(_NEEDLES_FILE, pa.table({"word": WORDS, "sound": sounds}))
        out.metadata |= self.report.counts

    def spoken_needle(self, word: str) -> bytes:
        stored = self.spoken_needles
        return stored[word] if stored else audio.spoken(needle_text("audio", word))

    def indices(self, spec: MediaSpec) -> list[int]:
        """The indices of the clips that an item covers, wrapping around at the end."""
        count = math.ceil(spec.length_s / CLIP_S[self.modality])
        return [(spec.start + n) % len(self.clips) for n in range(count)]


class MediaPrompts:
    def __init__(self, filler: MediaFiller) -> None:
        self._filler = filler
        self._frame = cache(lambda index: Media.image(filler.clips[index], is_frame=True))

    def build(self, item: Item, prompt: Prompt) -> Prompt:
        spec, modality = MediaSpec.of(item), self._filler.modality
        media = self._frames(spec) if modality == "video" else [self._sound(spec)]
        return replace(prompt, text=QUESTIONS[modality], media=media)

    def _frames(self, spec: MediaSpec) -> list[Media]:
        frames = list(map(self._frame, self._filler.indices(spec)))
        if spec.word:
            place = round((spec.depth or 0) * (len(frames) - 1))
            captioned = video.with_caption(frames[place].read(), needle_text("video", spec.word))
            frames[place] = Media.image(captioned, is_frame=True)
        return frames

    def _sound(self, spec: MediaSpec) -> Media:
        clips = [self._filler.clips[index] for index in self._filler.indices(spec)]
        needle = self._filler.spoken_needle(spec.word) if spec.word else b""
        # A short recording has fewer clips than there are starts. Shifting it keeps prompts apart.
        shift_s = spec.start // len(self._filler.clips)
        depth = spec.depth or 0
        return Media.audio(partial(audio.haystack, clips, spec.length_s, needle, depth, shift_s))


def _decoded(source: Path, modality: str, findings: list[Finding]) -> Iterator[bytes]:
    """Frames or samples. A folder's files are joined in the order of their names."""
    decode = video.clips_in if modality == "video" else audio.samples_in
    for path in files_of(source, findings):
        try:
            with path.open("rb") as file, av.open(file, "r", options=_ONLY_THIS_FILE) as container:
                # FFmpeg would show a text file as a video of a terminal.
                yield from decode(container) if container.format.name != "tty" else ()
        except (av.FFmpegError, OSError, ValueError) as error:
            cause = f"it cannot be read as {modality} ({getattr(error, 'strerror', error)})."
            if path == source:
                raise InputError(path, cause) from None
            message = f"{cause} What cannot be read is left out."
            findings.append(Finding("warning", "unreadable", str(path), message))
