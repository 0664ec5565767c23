"""Which frozen encoders embed a task's video or caption. `pretrained.py` runs them."""

from pathlib import Path
from typing import Any

from pydantic import Field

from rungwise.core.resources import Resources
from rungwise.core.settings import Settings
from rungwise.core.store.digests import content_digest

# The names of encoders that need no download, for the `smoke` profile.
PIXELS, WORDS = "pixels", "words"
RAW_FRAMES = "raw-frames"  # in place of an encoder, for a policy that has its own


class EmbeddingSettings(Settings):
    video_encoder: str = "facebook/dinov2-small"
    """A vision transformer's Hub id or folder. `pixels` is a thumbnail, and no encoder."""
    frames: int = Field(8, ge=1, le=256)
    """Frames taken from each video, evenly spaced from its first to its last."""
    frame_px: int = Field(112, ge=16, le=1024)
    """The side to which each frame is scaled."""
    grid: int = Field(2, ge=1, le=16)
    """A frame's features are its patches' means over this many rows and columns."""
    text_encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """A text encoder's Hub id or folder. `words` is a bag of words, and no encoder."""

    def encoder_for(self, conditioner: str) -> str | None:
        return {"video": self.video_encoder, "caption": self.text_encoder}.get(conditioner)

    def identity(self, conditioner: str) -> dict[str, Any]:
        """What decides the features, besides the encoder's revision and what it is shown."""
        names = {"frames", "frame_px", "grid"} if conditioner == "video" else set()
        return {"conditioner": conditioner, **self.model_dump(include=names)}


def revision_of(name: str, resources: Resources) -> str:
    """The current commit of a Hub id, or the digest of a folder."""
    if name in (PIXELS, WORDS, RAW_FRAMES):
        return name
    if Path(name).is_dir():
        return content_digest(resources.store, Path(name))
    return resources.hub.pin(name)
