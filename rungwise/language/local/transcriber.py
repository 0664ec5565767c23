"""`model.transcriber`: a local speech model turns a prompt's audio into text for a text model.

Audio is transcribed in separate pieces of 30 seconds, as in the Gemini 1.5 report's baseline. Each
piece's text is stored under its content, so prompts and models that share a piece share the work.
"""

import gc
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rungwise.core.stage import Evaluation
from rungwise.core.store.fingerprint import seed_from
from rungwise.core.store.journal import Journal, JournalIndex
from rungwise.language.local.loading import load_speech_model
from rungwise.language.local.text import explaining
from rungwise.language.local.weights import Weights
from rungwise.language.media import SAMPLE_RATE_HZ, Media, digest_of
from rungwise.language.model_cache import ModelCache
from rungwise.language.settings import LanguageModelSettings

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

PIECE_S = 30
_VERSION = 2  # raise it when the same piece would get another text
# Whisper's own recipe (section 4.5 of its paper). Plain greedy decoding may stop after a piece's
# first sentence, or repeat one to the end. With timestamps, decoding goes on from where it stopped,
# and a text that repeats or is unlikely is drawn again at a higher temperature.
_DECODING = {
    "return_timestamps": True,
    "temperature": (0.0, 0.2, 0.4, 0.6, 0.8, 1.0),
    "compression_ratio_threshold": 1.35,  # of token ids, as transformers measures it
    "logprob_threshold": -1.0,
    "no_speech_threshold": 0.6,
    "max_new_tokens": 224,
}
# Stands in a dry run for a piece that has not been transcribed. It is as long as fast speech.
_NOT_TRANSCRIBED = "[not transcribed yet]" + " …" * 150


class Transcriber:
    def __init__(self, name: str, evaluation: Evaluation[Any], model_cache: ModelCache) -> None:
        resources = evaluation.resources
        self._weights = Weights(name.removeprefix("hf:"), LanguageModelSettings(), resources)
        self._evaluation, self._model_cache = evaluation, model_cache

    @cached_property
    def identity(self) -> dict[str, Any]:
        weights, precision = self._weights, self._evaluation.resources.compute.precision
        return {
            "transcriber": weights.origin,
            "revision": weights.identity.revision,
            "precision": precision,
            "version": _VERSION,
        }

    @cached_property
    def journal(self) -> Journal:
        return self._evaluation.journal(self.identity)

    def transcribe(self, audio: Media) -> str:
        samples, size = audio.samples(), PIECE_S * SAMPLE_RATE_HZ
        pieces = (samples[n * size : (n + 1) * size] for n in range(math.ceil(len(samples) / size)))
        with self.journal:
            return " ".join(filter(None, map(self._text_of, pieces)))

    @cached_property
    def _stored(self) -> JournalIndex:
        return JournalIndex(self.journal)

    def _text_of(self, piece: "NDArray[np.int16]") -> str:
        key = digest_of(piece.tobytes())
        if entry := next(self._stored.entries(key), None):
            return str(entry["text"])
        if self._evaluation.dry_run:
            return _NOT_TRANSCRIBED
        name = (str(self.identity), self._evaluation.resources.compute)
        with self._model_cache.holding(name, self._loading) as (processor, model):
            text = _transcript(processor, model, piece, seed_from(key))
        self._stored.append(key, {"text": text})
        return text

    @contextmanager
    def _loading(self) -> Iterator[list[Any]]:
        resources = self._evaluation.resources
        resources.progress.note(f"Transcribing with {self._weights.name}")
        path = self._weights.fetch()
        with explaining(f"load the transcriber {self._weights.name}"):
            loaded = [*load_speech_model(path, resources.compute)]
        self._weights.confirm_unchanged()
        try:
            yield loaded
        finally:
            loaded.clear()
            gc.collect()


def _transcript(processor: Any, model: Any, piece: "NDArray[np.int16]", seed: int) -> str:
    import torch

    inputs = processor(piece / 2**15, sampling_rate=SAMPLE_RATE_HZ, return_tensors="pt")
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        tokens = model.generate(**inputs.to(model.device, model.dtype), **_DECODING)
    return str(processor.batch_decode(tokens, skip_special_tokens=True)[0]).strip()
