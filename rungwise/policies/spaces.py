"""What a policy sees and does, and in what units. A policy takes and returns raw units."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class Scale(BaseModel):
    """Maps each component to about -1..1 as (value - centre) / spread."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    centre: tuple[float, ...]
    spread: tuple[float, ...]

    @classmethod
    def of(cls, rows: Any) -> Self:
        """Computed from the range of (n, size) training rows. A constant maps to 0."""
        low, high = rows.min(axis=0).astype(float), rows.max(axis=0).astype(float)
        spread = [half if half > 1e-6 else 1.0 for half in (high - low) / 2]
        return cls(centre=tuple((low + high) / 2), spread=tuple(spread))


class Anchor(BaseModel):
    """A vector in the units of the first components of an action, such as the hand's position."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    key: str
    reach: tuple[float, ...]  # how far from it the actions of one horizon typically lie


class EmbeddingSpace(BaseModel):
    """The shape and scale of task embeddings: a token for each frame, or one for a caption."""

    model_config = ConfigDict(frozen=True)

    tokens: int
    scale: Scale

    @classmethod
    def of(cls, embeddings: Any) -> Self:
        """Computed from (n, tokens, size) training embeddings. One spread keeps their geometry."""
        if embeddings.dtype.kind == "u":  # raw frames, which a skill model scales by itself
            return cls(tokens=embeddings.shape[1], scale=Scale(centre=(), spread=()))
        centre = embeddings.mean(axis=(0, 1), dtype=float)
        spread = float((embeddings - centre).std()) or 1.0
        scale = Scale(centre=centre.tolist(), spread=(spread,) * len(centre))
        return cls(tokens=embeddings.shape[1], scale=scale)


class Spaces(BaseModel):
    model_config = ConfigDict(frozen=True)

    images: dict[str, tuple[int, int]] = {}  # height and width of each camera's uint8 RGB frames
    pixels: Scale = Scale(centre=(128,), spread=(64,))
    vectors: dict[str, Scale] = {}
    action: Scale
    anchor: Anchor | None = None
    cue: EmbeddingSpace | None = Field(None, exclude_if=lambda cue: cue is None)

    @property
    def action_size(self) -> int:
        return len(self.action.centre)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if not self.images and not self.vectors:
            raise ValueError("a policy needs at least one image or vector as input")
        if self.anchor:
            vector, size = self.vectors.get(self.anchor.key), len(self.anchor.reach)
            if vector is None or len(vector.centre) != size or size > self.action_size:
                raise ValueError(
                    f"the anchor '{self.anchor.key}' must be a vector of {size} components, "
                    f"and actions must have as many or more (they have {self.action_size})"
                )
        return self
