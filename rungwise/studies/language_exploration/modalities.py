"""The input of a bonus: each view's image or its caption. The policy gets neither."""

from collections.abc import Callable
from hashlib import blake2b
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from rungwise.policies.pretrained import Features
from rungwise.rl.grids import Indices
from rungwise.rl.networks import layer
from rungwise.studies.language_exploration.captions import bags_of_words
from rungwise.studies.language_exploration.worlds import AGENT_X, AGENT_Y, VIEW, Tiles

_TILE_CHANNELS, _IMAGES_AT_ONCE, _ENCODINGS_KEPT = 8, 64, 50_000
_MIN_STD = 8  # of 255 levels, for a pixel that is constant in the sampled views


class BonusInputs(NamedTuple):
    """Both tensors have the same leading axes as the views."""

    inputs: Tensor  # for the modality's networks
    features: Tensor | None  # a pretrained encoder's, if the modality has one


class Modality(Protocol):
    def __call__(self, views: Tiles) -> BonusInputs: ...

    def network(self, width: int, outputs: int) -> nn.Module:
        """A new network that reads `BonusInputs.inputs`."""


class TextInput:
    def __init__(self, describe: Callable[[Tiles], Indices], encoded: Features | None) -> None:
        """`encoded` has a row for each caption."""
        self.describe, self.bags_of_words = describe, torch.from_numpy(bags_of_words())
        # Captions from one template share most of their encoding, so the mean is removed.
        self.encoded = None if encoded is None else torch.from_numpy(encoded - encoded.mean(axis=0))

    def __call__(self, views: Tiles) -> BonusInputs:
        captions = torch.from_numpy(self.describe(views))
        features = None if self.encoded is None else self.encoded[captions]
        return BonusInputs(self.bags_of_words[captions], features)

    def network(self, width: int, outputs: int) -> nn.Module:
        return mlp(self.bags_of_words.shape[1], width, outputs)


class ImageInput:
    def __init__(
        self,
        palette: Tiles,
        noise: float,
        sampled: Tiles,
        rng: np.random.Generator,
        encoder: Callable[[Tiles], Features] | None = None,
    ) -> None:
        """As in RND, each pixel is whitened, by its values in the `sampled` views, and clipped."""
        self.palette, self.noise, self.rng, self.encoder = palette, noise, rng, encoder
        self.encoded: dict[bytes, Features] = {}  # by the image's hash
        pixels = torch.from_numpy(self.patches(sampled)).flatten(-3).float()
        self.mean, self.std = pixels.mean(dim=0), pixels.std(dim=0).clamp(min=_MIN_STD)

    def __call__(self, views: Tiles) -> BonusInputs:
        patches = self.patches(views)
        pixels = torch.from_numpy(patches).flatten(-3).float()
        inputs = pixels.sub_(self.mean).div_(self.std).clamp_(-5, 5)
        if self.encoder is None:
            return BonusInputs(inputs, None)
        images = joined(patches.reshape(-1, *patches.shape[-5:]))
        if self.noise or len(self.encoded) > _ENCODINGS_KEPT:
            self.encoded.clear()
        # Most images have been seen before, and the encoder is by far the slowest part.
        keys = [blake2b(image.tobytes()).digest() for image in images]
        new = list({key: row for row, key in enumerate(keys) if key not in self.encoded}.values())
        for start in range(0, len(new), _IMAGES_AT_ONCE):
            rows = new[start : start + _IMAGES_AT_ONCE]
            for row, encoding in zip(rows, self.encoder(images[rows]), strict=True):
                self.encoded[keys[row]] = encoding
        features = np.stack([self.encoded[key] for key in keys])
        return BonusInputs(inputs, torch.from_numpy(features).view(*views.shape[:-2], -1))

    def patches(self, views: Tiles) -> Tiles:
        """Each tile's image, (..., VIEW, VIEW, rows, columns, 3), mixed with fresh noise."""
        patches: Tiles = self.palette[0].take(views, axis=0)
        patches[..., AGENT_X, AGENT_Y, :, :, :] = self.palette[1][views[..., AGENT_X, AGENT_Y]]
        if not self.noise:
            return patches
        noise_bytes = np.asarray(self.rng.bit_generator.random_raw(patches.size // 8 + 1)).view(
            np.uint8
        )
        share = round(256 * self.noise)
        mixed = patches * np.uint16(256 - share)
        mixed += noise_bytes[: patches.size].reshape(patches.shape) * np.uint16(share)
        return (mixed >> 8).astype(np.uint8)

    def network(self, width: int, outputs: int) -> nn.Module:
        """Its first layer is a convolution whose kernel and stride are one tile."""
        return nn.Sequential(
            layer(self.palette[0, 0].size, _TILE_CHANNELS),
            nn.LeakyReLU(),
            nn.Flatten(-3),
            mlp(VIEW * VIEW * _TILE_CHANNELS, width, outputs),
        )


def joined(patches: Tiles) -> Tiles:
    """Whole RGB images, (..., height, width, 3)."""
    side_px = VIEW * patches.shape[-2]
    return np.moveaxis(patches, -5, -3).reshape(*patches.shape[:-5], side_px, side_px, 3)


def mlp(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(layer(inputs, width), nn.ReLU(), layer(width, outputs, gain=1))
