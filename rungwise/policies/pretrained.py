"""Frozen pretrained encoders, which turn captions and videos into features before training."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rungwise.core.errors import ModelUnavailableError
from rungwise.core.resources import Resources
from rungwise.core.stage import Step
from rungwise.core.store.fingerprint import seed_from
from rungwise.policies.encoder_settings import PIXELS, RAW_FRAMES, WORDS, EmbeddingSettings

if TYPE_CHECKING:
    from rungwise.episodes import Dataset

Features = NDArray[np.float32 | np.uint8]  # bytes only for raw frames
_FILES = ("*config.json", "model.safetensors", "tokenizer*", "special_tokens_map.json", "vocab.*")
_THUMBNAIL_PX, _WORD_SIZE = 8, 64
_FEATURES_FILE = "features.safetensors"


def clip_of(
    dataset: "Dataset", episode: int, camera: str, count: int, side_px: int
) -> NDArray[np.uint8]:
    """Evenly spaced frames of a recorded episode, from its first to its last."""
    frames = np.linspace(0, dataset.episode(episode).length - 1, count).round()
    distinct, order = np.unique(frames, return_inverse=True)
    return dataset.pictures(episode, camera, distinct, (side_px, side_px))[order]


def embed_texts(
    name: str, revision: str, resources: Resources, texts: Iterable[str]
) -> dict[str, Features]:
    """Each text's mean token. They are encoded singly, so that none depends on the others."""
    if name == WORDS:
        return {text: _bag_of_words(text) for text in texts}
    import torch
    import transformers

    with _loading(name, revision, resources) as folder:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        encoder = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32).eval()
    with torch.inference_mode():
        tokens = {text: tokenizer(text, return_tensors="pt", truncation=True) for text in texts}
        return {
            text: encoder(**each).last_hidden_state[0].mean(dim=0).numpy()
            for text, each in tokens.items()
        }


@dataclass(frozen=True)
class VideoEncoder:
    """A frozen encoder of video frames. It loads its weights when it is first called."""

    settings: EmbeddingSettings
    revision: str
    resources: Resources

    def __call__(self, frames: NDArray[np.uint8]) -> Features:
        """From RGB (frames, height, width, 3) to (frames, size)."""
        if self.settings.video_encoder == RAW_FRAMES:
            return frames.reshape(len(frames), -1)
        import torch
        from torch.nn.functional import adaptive_avg_pool2d

        pixels = torch.from_numpy(frames).permute(0, 3, 1, 2) / 255
        if self.settings.video_encoder == PIXELS:
            return adaptive_avg_pool2d(pixels, _THUMBNAIL_PX).flatten(1).numpy()
        model, mean, spread = self._loaded
        with torch.inference_mode():
            scaled = ((pixels - mean) / spread).to(model.device, model.dtype)
            tokens = model(pixel_values=scaled, interpolate_pos_encoding=True).last_hidden_state
        side = self.settings.frame_px // model.config.patch_size
        grid = tokens[:, -(side**2) :].float().mT.unflatten(2, (side, side))  # with no class token
        return adaptive_avg_pool2d(grid, self.settings.grid).flatten(1).cpu().numpy()

    def cached(
        self,
        step: Step[Any],
        source: Mapping[str, Any],
        clips: Callable[[], Iterable[NDArray[np.uint8]]],
    ) -> Features:
        """(clips, frames, size), kept in the store. `source` is all that decides the clips."""
        from safetensors.numpy import load_file, save

        is_raw = self.settings.video_encoder == RAW_FRAMES

        def build(part: Step[Any]) -> None:
            features = np.stack([self(frames) for frames in clips()])
            features = features if is_raw else features.astype(np.float16)
            part.out.path(_FEATURES_FILE).write_bytes(save({"features": features}))

        identity = {**self.settings.identity("video"), "encoder": self.revision, "clips": source}
        stored = load_file(step.part(identity, build).path(_FEATURES_FILE))
        return stored["features"] if is_raw else stored["features"].astype(np.float32)

    @cached_property
    def _loaded(self) -> tuple[Any, Any, Any]:
        import torch
        import transformers

        compute = self.resources.compute
        with _loading(self.settings.video_encoder, self.revision, self.resources) as folder:
            model = transformers.AutoModel.from_pretrained(
                folder, dtype=compute.torch_dtype(), attn_implementation="eager"
            )
            colours = json.loads((folder / "preprocessor_config.json").read_bytes())
        mean, spread = (torch.tensor(colours[f"image_{k}"])[:, None, None] for k in ("mean", "std"))
        model = getattr(model, "vision_model", model)  # CLIP and SigLIP come with a text tower
        return model.to(compute.torch_device()).eval(), mean, spread


@contextmanager
def _loading(name: str, revision: str, resources: Resources) -> Iterator[Path]:
    import transformers

    transformers.utils.logging.disable_progress_bar()
    try:
        yield Path(name) if Path(name).is_dir() else resources.hub.download(name, revision, _FILES)
    except (OSError, ValueError) as error:
        raise ModelUnavailableError(f"The encoder '{name}' does not load: {error}") from error


def _bag_of_words(text: str) -> Features:
    rngs = (np.random.default_rng(seed_from(word)) for word in text.lower().split() or [""])
    return np.mean([rng.standard_normal(_WORD_SIZE, np.float32) for rng in rngs], axis=0)  # type: ignore[no-any-return]
