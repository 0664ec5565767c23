"""A policy: an observation encoder, a task conditioner and an action head, chosen by settings."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from rungwise.policies.backbone import Backbone
from rungwise.policies.conditioners.embeddings import EmbeddingConditioner
from rungwise.policies.conditioners.in_context import InContext
from rungwise.policies.conditioners.prompts import (
    BehaviorPrompt,
    Chunks,
    Condition,
    Conditioner,
    GoalImage,
    Memory,
)
from rungwise.policies.conditioners.skills import SkillConditioner
from rungwise.policies.data import Batch, Observation, Prompt
from rungwise.policies.encoder import ObservationEncoder, Scaler
from rungwise.policies.heads.cvae import CvaeHead
from rungwise.policies.heads.diffusion import DiffusionHead, RegressionHead
from rungwise.policies.heads.vq_bet import VqBetHead
from rungwise.policies.layers import FeedForward, learned_embedding
from rungwise.policies.settings import (
    PolicySettings,
    SkillSettings,
    VqBetSettings,
    saved_settings,
)
from rungwise.policies.spaces import Scale, Spaces

WEIGHTS_FILE, DESCRIPTION_FILE = "weights.safetensors", "policy.json"
CONDITIONERS = {
    "none": Conditioner,
    "prompt": BehaviorPrompt,
    "goal-image": GoalImage,
    "in-context": InContext,
    "video": EmbeddingConditioner,
    "caption": EmbeddingConditioner,
}
HEADS: dict[str, type[DiffusionHead | RegressionHead | CvaeHead]] = {
    "diffusion": DiffusionHead,
    "regression": RegressionHead,
    "cvae": CvaeHead,
}


@dataclass(frozen=True)
class ActionFrame:
    """Converts (..., steps, action) between raw units and those that the network works in."""

    origin: Tensor
    spread: Tensor

    def inward(self, actions: Tensor) -> Tensor:
        return (actions - self.origin) / self.spread

    def outward(self, actions: Tensor) -> Tensor:
        return actions * self.spread + self.origin


class EncodedStep(NamedTuple):
    """The encoded observation and task, from which the head chooses actions."""

    live: Tensor
    condition: Condition
    frame: ActionFrame


class Policy(nn.Module):
    """Called on a batch, it gives the loss. `rungwise.policies.actor.Actor` runs it."""

    def __init__(
        self, spaces: Spaces, settings: PolicySettings, backbone: Backbone | None = None
    ) -> None:
        """`backbone` is what `settings.backbone` names, if the caller has fetched it."""
        super().__init__()
        if settings.backbone and spaces.images and not backbone:
            backbone = Backbone.read(settings.backbone)
        self.spaces, self.settings, self.backbone = spaces, settings, backbone
        self.anchor = spaces.anchor if settings.relative_actions else None
        reach = self.anchor.reach if self.anchor else ()
        spread = reach + spaces.action.spread[len(reach) :]
        self.action_scale = Scaler(Scale(centre=spaces.action.centre, spread=spread))

        self.encoder = ObservationEncoder(spaces, settings, backbone)
        count = (
            len(spaces.images) * settings.image_history_steps
            + len(spaces.vectors) * settings.history_steps
        )
        if settings.fuse_tokens:
            self.fusion = nn.Sequential(
                nn.Linear(count * settings.width, settings.width), FeedForward(settings)
            )
        else:
            self.positions = learned_embedding(count, settings.width)
        live_tokens = 1 if settings.fuse_tokens else count
        self.conditioner = (
            SkillConditioner(spaces, settings, live_tokens)
            if isinstance(settings, SkillSettings)
            else CONDITIONERS[settings.conditioner](spaces, settings, live_tokens)
        )
        sizes = self.conditioner.size, spaces.action_size
        self.head = (
            VqBetHead(settings, *sizes)
            if isinstance(settings, VqBetSettings)
            else HEADS[settings.head](settings, *sizes)
        )

    @property
    def frozen_part(self) -> nn.Module | None:
        """The part that `rungwise.policies.pretraining` trains first, if there is one."""
        if isinstance(self.conditioner, SkillConditioner):
            return self.conditioner.skill_model
        return self.head.tokenizer if isinstance(self.head, VqBetHead) else None

    def save(self, folder: Path) -> None:
        description = {"spaces": self.spaces.model_dump(), "settings": self.settings.model_dump()}
        if self.backbone:
            description["backbone"] = self.backbone.model_dump()
        (folder / DESCRIPTION_FILE).write_text(json.dumps(description, indent=1), encoding="utf-8")
        weights = {name: value.contiguous() for name, value in self.state_dict().items()}
        # `save_file` would make it readable by its owner alone, and a store may be shared.
        (folder / WEIGHTS_FILE).write_bytes(save(weights))

    @classmethod
    def load(cls, folder: Path, acting: Mapping[str, Any] | None = None) -> Self:
        """`acting` gives other values to any of `ACTING_SETTINGS`."""
        description = json.loads((folder / DESCRIPTION_FILE).read_text(encoding="utf-8"))
        settings = saved_settings({**description["settings"], **(acting or {})})
        backbone = Backbone(**description["backbone"]) if "backbone" in description else None
        policy = cls(Spaces(**description["spaces"]), settings, backbone)
        policy.load_state_dict(load_file(folder / WEIGHTS_FILE))
        return policy.eval()

    def forward(self, batch: Batch) -> Tensor:
        memory = self.read(batch.prompt) if batch.prompt else None
        _, condition, frame = self.encode_step(memory, batch.observation, batch.actions)
        features, conditioner_loss = self.conditioner.supervise(condition, batch.observation)
        errors = self.head.errors(features.flatten(0, 1), frame.inward(batch.actions).flatten(0, 1))
        steps = torch.arange(self.settings.horizon_steps, device=errors.device)
        weights = batch.weights.view(-1, 1) * (-self.settings.horizon_discount * steps).exp()
        return (errors.mean(dim=-1) * weights).sum() / weights.sum() + conditioner_loss

    def read(self, prompt: Prompt) -> Memory:
        """Encodes prompts. A rollout does so once."""
        parts, seen = self.settings.prompt_parts, prompt.observation
        if self.spaces.cue:  # it was encoded beforehand, and has no actions
            return self.conditioner.read(Chunks(seen, [], prompt.actions, prompt.steps_left))
        wanted = {
            key: value
            for key, value in seen.items()
            if "images" in parts or key not in self.spaces.images
        }
        if self.anchor and "proprioception" not in parts:
            # Relative actions would have lost the place that they start from.
            actions = Scaler(self.spaces.action).to(prompt.actions.device)(prompt.actions)
        else:
            actions = self.frame_at(seen).inward(prompt.actions)
        images = [seen[key] for key in self.spaces.images]
        return self.conditioner.read(
            Chunks(self.encoder(wanted), images, actions, prompt.steps_left)
        )

    def encode_step(
        self, memory: Memory | None, observation: Observation, actions: Tensor | None = None
    ) -> EncodedStep:
        live = self.live_tokens(self.encoder(self.with_motion(observation)))
        frame = self.frame_at({key: value[:, :, -1] for key, value in observation.items()})
        following = None if actions is None else frame.inward(actions)
        return EncodedStep(live, self.conditioner(memory, live, following), frame)

    def frame_at(self, observation: Observation) -> ActionFrame:
        """The frame of the actions that follow a single step's observation."""
        origin = self.action_scale.centre
        if self.anchor:
            anchor = observation[self.anchor.key][..., None, :]
            rest = origin[anchor.shape[-1] :].expand(*anchor.shape[:-1], -1)
            origin = torch.cat([anchor, rest], dim=-1)
        return ActionFrame(origin, self.action_scale.spread)

    def with_motion(self, observation: Observation) -> Observation:
        """Restates the anchor's past as offsets from its present, scaled up to a useful range."""
        if not self.anchor:
            return observation
        history, scale = observation[self.anchor.key], self.spaces.vectors[self.anchor.key]
        gain = history.new_tensor(scale.spread) / history.new_tensor(self.anchor.reach) * 4
        past = history.new_tensor(scale.centre) + (history[:, :, :-1] - history[:, :, -1:]) * gain
        return observation | {self.anchor.key: torch.cat([past, history[:, :, -1:]], dim=2)}

    def live_tokens(self, tokens: dict[str, Tensor]) -> Tensor:
        live = torch.cat(list(tokens.values()), dim=2)
        if self.settings.fuse_tokens:
            fused: Tensor = self.fusion(live.flatten(2))
            return fused[:, :, None]
        return live + self.positions
