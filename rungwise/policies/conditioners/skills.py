"""Tells a policy its task through a frozen skill model, as XSkill and UniSkill do.

The human's video becomes a sequence of skills. From it and the robot's observation, a decoder
predicts the robot's current skill, which conditions the action head.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rungwise.policies.conditioners.embeddings import EMBEDDING
from rungwise.policies.conditioners.prompts import Chunks, Condition, Conditioner, Decoder, Memory
from rungwise.policies.data import Observation
from rungwise.policies.layers import FeedForward, learned_embedding
from rungwise.policies.settings import SkillSettings
from rungwise.policies.skill_models import SKILL_MODELS
from rungwise.policies.spaces import Spaces

# In training, the key of the skills that were computed beforehand, in prompts and observations.
SKILLS = "rungwise/skills"


class SkillConditioner(Conditioner):
    settings: SkillSettings

    def __init__(self, spaces: Spaces, settings: SkillSettings, live_tokens: int) -> None:
        super().__init__(spaces, settings, live_tokens)
        width, clips = settings.width, settings.video_frames - settings.clip_frames + 1
        self.size += width
        self.skill_model = SKILL_MODELS[settings.skill_model](settings).requires_grad_(False)
        self.embedding = nn.Linear(settings.skill_size, width)
        self.positions = learned_embedding(clips, width)
        self.mixing = nn.Sequential(FeedForward(settings), nn.LayerNorm(width))
        self.decoder = Decoder(settings, live_tokens)
        self.to_skill = nn.Linear(live_tokens * width, settings.skill_size)
        self.from_skill = nn.Linear(settings.skill_size, width)

    def read(self, chunks: Chunks) -> Memory:
        if (skills := chunks.tokens.get(SKILLS)) is None:
            skills = self.skill_model.encode_videos(
                as_videos(chunks.tokens[EMBEDDING], self.settings)
            )
        if self.training and self.settings.cue_noise:
            skills = skills + self.settings.cue_noise * torch.randn_like(skills)
        tokens = self.mixing(self.embedding(skills) + self.positions)
        return self.decoder.memorise(tokens, torch.ones_like(tokens[..., 0], dtype=torch.bool))

    def forward(self, memory: Memory | None, live: Tensor, actions: Tensor | None) -> Condition:
        decoded, attention = self.decoder(memory, live)
        skill = self.to_skill(decoded.flatten(2))
        features = torch.cat([live.flatten(2), self.from_skill(skill)], dim=-1)
        return Condition(features, attention, skill)

    def supervise(self, condition: Condition, observation: Observation) -> tuple[Tensor, Tensor]:
        assert condition.skill is not None
        features, true_skill = condition.features, observation[SKILLS][:, :, -1]
        if self.settings.head_trains_on == "true-skill":
            noisy = true_skill + self.settings.skill_noise * torch.randn_like(true_skill)
            live = features[..., : -self.settings.width]
            features = torch.cat([live, self.from_skill(noisy)], dim=-1)
        return features, functional.mse_loss(condition.skill.float(), true_skill)


def as_videos(frames: Tensor, settings: SkillSettings) -> Tensor:
    """A skill policy's videos are stored with each frame flattened. This restores their shape."""
    return torch.unflatten(frames, -1, (settings.skill_px, settings.skill_px, 3))
