"""Skill models: encoders of what happens in a short clip, whether a person or a robot does it.

XSkill (Xu et al., arXiv 2307.09955) and UniSkill (Kim et al., arXiv 2505.08787) both learn from
unpaired videos, with no actions. As in the Imitator Game's code, only a clip's two ends are read.
"""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional

from rungwise.policies.augmentation import colour_jitter, crop
from rungwise.policies.layers import learned_embedding, transformer, zero_linear
from rungwise.policies.settings import SkillSettings

_CROP_SHARE, _PATCH_PX = 0.9, 16
_TEMPERATURE, _SWAV_WEIGHT, _NEGATIVES = 0.1, 0.5, 4
_SINKHORN_EPSILON, _SINKHORN_ROUNDS = 0.03, 3


class SkillModel(nn.Module, ABC):
    """Called on a batch of videos, it gives the loss of the first training stage.

    Frames are uint8 (..., height, width, 3). A batch is (embodiments, videos, frames, ...).
    """

    def __init__(self, settings: SkillSettings) -> None:
        super().__init__()
        self.settings = settings

    @abstractmethod
    def _features(self, pixels: Tensor) -> Tensor:
        """The features of single frames, from (n, 3, side, side)."""

    @abstractmethod
    def _skills(self, first: Tensor, last: Tensor) -> Tensor:
        """(n, skill size), from the features of each clip's two frames."""

    def encode_videos(self, videos: Tensor) -> Tensor:
        """The skill of each clip: (videos, frames, ...) to (videos, clips, skill size)."""
        return self._skills_along(self._pixels(videos))

    def encode_clips(self, first: Tensor, last: Tensor) -> Tensor:
        """The skill of each clip: two (n, height, width, 3) to (n, skill size)."""
        return self._skills(*(self._features(self._pixels(frames)) for frames in (first, last)))

    def _pixels(self, frames: Tensor) -> Tensor:
        """Scales frames to (..., 3, side, side), with values in about -2..2."""
        pixels = (frames.flatten(0, -4).permute(0, 3, 1, 2) - 128.0) / 64
        if pixels.shape[-2:] != (size := (self.settings.skill_px,) * 2):
            pixels = functional.interpolate(pixels, size, mode="bilinear", antialias=True)
        return torch.unflatten(pixels, 0, frames.shape[:-3])

    def _skills_along(self, pixels: Tensor) -> Tensor:
        features = torch.unflatten(self._features(pixels.flatten(0, 1)), 0, pixels.shape[:2])
        return torch.unflatten(self._skills(*self._clip_ends(features)), 0, (len(pixels), -1))

    def _clip_ends(self, videos: Tensor) -> tuple[Tensor, Tensor]:
        gap = self.settings.clip_frames - 1
        return videos[:, :-gap].flatten(0, 1), videos[:, gap:].flatten(0, 1)


class XSkill(SkillModel):
    """Clusters clips around shared prototypes (SwAV), and keeps neighbours in time together.

    Each embodiment's clips are spread evenly over the same prototypes, which aligns the two.
    """

    def __init__(self, settings: SkillSettings) -> None:
        super().__init__(settings)
        width, side = settings.skill_width, ((settings.skill_px - 4) // 4 - 2) // 2 - 2
        self.cnn = nn.Sequential(
            *(nn.Conv2d(3, 32, 8, stride=4), nn.ReLU()),
            *(nn.Conv2d(32, 64, 4, stride=2), nn.ReLU()),
            *(nn.Conv2d(64, 64, 3), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(64 * side**2, width), nn.LayerNorm(width)),
        )
        self.positions = learned_embedding(3, width)  # of the summary token and the two frames
        self.layers = transformer(width, settings.heads, [2 * width] * settings.skill_layers)
        self.out = nn.Linear(width, settings.skill_size)
        self.prototypes = nn.Parameter(torch.randn(settings.prototypes, settings.skill_size))

    def forward(self, videos: Tensor) -> Tensor:
        return torch.stack([self._loss(*map(self._scores, (each, each))) for each in videos]).mean()

    def _features(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.cnn(pixels)
        return features

    def _skills(self, first: Tensor, last: Tensor) -> Tensor:
        tokens = torch.stack([torch.zeros_like(first), first, last], dim=1) + self.positions
        skills = self.out(self.layers(tokens)[:, 0]).float()
        # Only the direction is trained. This length gives components of about 1.
        return functional.normalize(skills, dim=-1) * math.sqrt(skills.shape[-1])

    def _scores(self, videos: Tensor) -> Tensor:
        """(videos, clips, prototypes) cosines, after one random augmentation of each video."""
        recoloured = colour_jitter(videos.flatten(1, 2) / 255).view(videos.shape) * 255
        pixels = self._pixels(recoloured)
        pixels = crop(pixels.flatten(1, 2), _CROP_SHARE, at_random=True).view_as(pixels)
        skills = functional.normalize(self._skills_along(pixels), dim=-1)
        with torch.autocast(skills.device.type, enabled=False):  # Sinkhorn magnifies rounding
            return skills @ functional.normalize(self.prototypes, dim=-1).T

    def _loss(self, scores: Tensor, other_scores: Tensor) -> Tensor:
        views = scores.flatten(0, 1), other_scores.flatten(0, 1)
        swav = [
            functional.cross_entropy(one / _TEMPERATURE, sinkhorn(other.detach()))
            for one, other in (views, views[::-1])
        ]
        return _SWAV_WEIGHT * torch.stack(swav).mean() + time_contrastive_loss(scores)


def sinkhorn(scores: Tensor) -> Tensor:
    """Soft assignments of (clips, prototypes) that use every prototype about equally."""
    log_shares = scores / _SINKHORN_EPSILON
    for _ in range(_SINKHORN_ROUNDS):
        log_shares = log_shares.log_softmax(dim=0).log_softmax(dim=1)
    return log_shares.exp()


def time_contrastive_loss(scores: Tensor) -> Tensor:
    """Each of (videos, clips, size) must pick out a neighbouring clip among farther ones."""
    videos, clips, _ = scores.shape
    steps = torch.arange(clips, device=scores.device)
    distance = (steps[:, None] - steps).abs().repeat(videos, 1)
    neighbour = torch.multinomial((distance == 1).float(), 1)
    farther = torch.multinomial((distance > 1).float(), _NEGATIVES, replacement=True)
    with torch.autocast(scores.device.type, enabled=False):
        similarity = (scores @ scores.mT).flatten(0, 1) / _TEMPERATURE
    logits = similarity.gather(1, torch.cat([neighbour, farther], dim=1))
    return -logits.log_softmax(dim=1)[:, 0].mean()


class UniSkill(SkillModel):
    """A skill is what a frame predictor must be told to turn a clip's first frame into its last.

    The authors add estimated depth to the frames, and predict with InstructPix2Pix. This predictor
    is a transformer over patches, trained from scratch under a squared error.
    """

    def __init__(self, settings: SkillSettings) -> None:
        super().__init__(settings)
        width, patches = settings.skill_width, (settings.skill_px // _PATCH_PX) ** 2
        hidden = [4 * width] * settings.skill_layers
        self.patches, self.positions = (
            _patch_embedding(width),
            learned_embedding(2 * patches, width),
        )
        self.layers = transformer(width, settings.heads, hidden)
        self.out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, settings.skill_size))

        self.predictor_patches = _patch_embedding(width)
        self.predictor_positions = learned_embedding(patches, width)
        self.predictor_skill = nn.Linear(settings.skill_size, patches * width)
        self.predictor = nn.Sequential(
            transformer(width, settings.heads, hidden), zero_linear(width, 3 * _PATCH_PX**2)
        )

    def forward(self, videos: Tensor) -> Tensor:
        pixels = self._pixels(videos.flatten(0, 1))
        first, last = self._clip_ends(pixels)
        predicted = self.predict(first, self._skills_along(pixels).flatten(0, 1))
        return functional.mse_loss(predicted, last)

    def predict(self, first: Tensor, skills: Tensor) -> Tensor:
        """The last frame of each clip, from the pixels of its first."""
        tokens = self.predictor_patches(first).mT + self.predictor_positions
        change = self.predictor(tokens + self.predictor_skill(skills).view_as(tokens)).float()
        return first + functional.fold(change.mT, first.shape[-2:], _PATCH_PX, stride=_PATCH_PX)

    def _features(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.patches(pixels).mT
        return features

    def _skills(self, first: Tensor, last: Tensor) -> Tensor:
        # The second half of the tokens is the change, so that a small network need not find it.
        tokens = self.layers(torch.cat([first, last - first], dim=1) + self.positions)
        skills = self.out(tokens[:, first.shape[1] :].mean(dim=1)).float()
        return functional.layer_norm(skills, skills.shape[-1:])


def _patch_embedding(width: int) -> nn.Module:
    """From (n, 3, side, side) to (n, width, patches)."""
    return nn.Sequential(
        nn.Conv2d(3, 32, 4, stride=4), nn.ReLU(), nn.Conv2d(32, width, 4, stride=4), nn.Flatten(2)
    )


SKILL_MODELS: dict[str, type[XSkill | UniSkill]] = {"xskill": XSkill, "uniskill": UniSkill}
