"""`bpp-aligned`: the Behavior Prompting Policy with two additions that only suit drawing.

A learned rotation: a small network gives an angle for each image. Positions are turned into that
frame and actions are turned back. Only the action loss trains it; it never sees the true angle.

Pair features: for each window and each chunk, the chunk's offset from the pen, its direction,
and whether the current image shows its ink yet. They bias the attention and extend its values.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from rungwise.policies import PolicySettings, Spaces
from rungwise.policies.backbone import Backbone
from rungwise.policies.conditioners.prompts import BehaviorPrompt, Chunks, Condition, Memory
from rungwise.policies.data import Observation, Prompt
from rungwise.policies.layers import attention_bias
from rungwise.policies.policy import ActionFrame, EncodedStep, Policy

PAIR_FEATURES, PAIR_WIDTH = 16, 32
CENTRE_PX, REACH_PX = 256.0, 64.0  # of DrawAnything's canvas, and of one chunk of its actions


def _rotated(points: Tensor, angles: Tensor, centre: float = CENTRE_PX) -> Tensor:
    """Turns the first two components of each point; `angles` has the points' leading dimensions."""
    angles = angles.view(*angles.shape, *[1] * (points.ndim - angles.ndim))
    x, y, cos, sin = points[..., :1] - centre, points[..., 1:2] - centre, angles.cos(), angles.sin()
    return torch.cat(
        [centre + x * cos - y * sin, centre + x * sin + y * cos, points[..., 2:]], dim=-1
    )


@dataclass(frozen=True)
class RotatedActionFrame(ActionFrame):
    angles: Tensor

    def inward(self, actions: Tensor) -> Tensor:
        return super().inward(_rotated(actions, -self.angles))

    def outward(self, actions: Tensor) -> Tensor:
        return _rotated(super().outward(actions), self.angles)


@dataclass(frozen=True)
class AlignedMemory(Memory):
    path: Tensor  # (prompts, chunks, 3, 3): x, y and pen at a chunk's start and at two targets


class AlignedPolicy(Policy):
    conditioner: BehaviorPrompt

    def __init__(
        self, spaces: Spaces, settings: PolicySettings, backbone: Backbone | None = None
    ) -> None:
        super().__init__(spaces, settings, backbone)
        width, layers = settings.width, settings.layers
        self.angle = nn.Sequential(nn.Linear(width, 32), nn.GELU(), nn.Linear(32, 1))
        self.pairs = nn.Sequential(
            nn.Linear(PAIR_FEATURES, PAIR_WIDTH), nn.ReLU(), nn.Linear(PAIR_WIDTH, PAIR_WIDTH)
        )
        self.pair_biases = nn.Linear(PAIR_WIDTH, layers * settings.heads)
        self.pair_values = nn.ModuleList(
            nn.Linear(settings.heads * PAIR_WIDTH, width) for _ in range(layers)
        )

    def read(self, prompt: Prompt) -> AlignedMemory:
        seen, present = prompt.observation, prompt.steps_left > 0
        tokens = self.encoder({"image": seen["image"]})
        angles = (self._angles(tokens["image"]) * present).sum(dim=1) / present.sum(dim=1)
        upright = {"agent_pos": _rotated(seen["agent_pos"], -angles), "pen_down": seen["pen_down"]}
        actions = _rotated(prompt.actions, -angles)
        chunks = Chunks(
            tokens | self.encoder(upright),
            [],
            self.frame_at(upright).inward(actions),
            prompt.steps_left,
        )
        memory = self.conditioner.read(chunks)
        pen = torch.cat(list(upright.values()), dim=-1)
        path = torch.stack(
            [pen, actions[:, :, 0], actions[:, :, self.settings.chunk_steps // 2]], dim=2
        )
        return AlignedMemory(memory.tokens, memory.present, memory.layers, path)

    def encode_step(
        self, memory: Memory | None, observation: Observation, actions: Tensor | None = None
    ) -> EncodedStep:
        assert isinstance(memory, AlignedMemory)
        tokens = self.encoder({"image": observation["image"]})
        angles = self._angles(tokens["image"][:, :, -1])
        upright = {
            "agent_pos": _rotated(observation["agent_pos"], -angles),
            "pen_down": observation["pen_down"],
        }
        live = self.live_tokens(tokens | self.encoder(self.with_motion(upright)))
        ink = _ink_along(memory.path, observation["image"][:, :, -1], angles)
        pairs = self.pairs(_pair_features(memory, upright, ink))
        biases = (
            self.pair_biases(pairs).permute(0, 3, 1, 2)
            + attention_bias(memory.present)[:, None, None]
        )

        decoded, attention = live, []
        layers = zip(self.conditioner.decoder.layers, memory.layers, self.pair_values, strict=True)
        for (layer, keys_values, pair_values), bias in zip(
            layers, biases.chunk(self.settings.layers, dim=1), strict=True
        ):
            read, weights = layer.to_memory(
                layer.to_memory.queries(layer.norm(decoded)[:, :, 0]), keys_values, bias
            )
            read = read + pair_values((weights.transpose(1, 2) @ pairs).flatten(2))
            decoded = layer.feed_forward(decoded + read[:, :, None])
            attention.append(weights.detach().mean(dim=1))
        condition = Condition(
            torch.cat([live, decoded], dim=2).flatten(2), torch.stack(attention).mean(dim=0)
        )
        frame = self.frame_at({"agent_pos": upright["agent_pos"][:, :, -1]})
        return EncodedStep(live, condition, RotatedActionFrame(frame.origin, frame.spread, angles))

    def _angles(self, image_tokens: Tensor) -> Tensor:
        # In bfloat16 an angle would be coarse enough to move the board's edge by most of a pixel.
        with torch.autocast(image_tokens.device.type, enabled=False):
            angles: Tensor = self.angle(image_tokens.float())[..., 0]
        return angles


@torch.no_grad()
def _ink_along(path: Tensor, images: Tensor, angles: Tensor) -> Tensor:
    """How blue each window's image is at each chunk's points: (prompts, windows, chunks, 3)."""
    points = (
        _rotated(path[:, None, ..., :2].expand(*angles.shape, -1, -1, -1), angles).flatten(0, 1)
        / CENTRE_PX
        - 1
    )
    blue = (images[..., 2].float() - images[..., 0]).flatten(0, 1)[:, None]
    sampled = functional.grid_sample(blue, points, align_corners=False)
    return (sampled / 100).clamp(0, 1).view(*angles.shape, *path.shape[1:3])


def _pair_features(memory: AlignedMemory, upright: Observation, ink: Tensor) -> Tensor:
    """(prompts, windows, chunks, PAIR_FEATURES). Components come first until the end, for speed."""
    x, y, is_down = memory.path.permute(3, 2, 0, 1).contiguous()[..., None, :]
    pen_x, pen_y = upright["agent_pos"].permute(3, 2, 0, 1).contiguous()[..., None]
    dx, dy = (x[0] - pen_x[-1]) / REACH_PX, (y[0] - pen_y[-1]) / REACH_PX
    with torch.no_grad():
        heading_x, heading_y = (x[2] - x[0]) / REACH_PX, (y[2] - y[0]) / REACH_PX
        length = heading_x.hypot(heading_y) + 0.1
        moved_x, moved_y = pen_x[-1] - pen_x[0], pen_y[-1] - pen_y[0]
        speed = moved_x.hypot(moved_y) + 3
        ink = ink.permute(3, 0, 1, 2).contiguous()
        counts = is_down * memory.present[:, None]
        undrawn = (counts * (1 - 2 * ink).clamp(min=0)).mean(dim=0)
        drawn = (counts * ink).mean(dim=0)
        hints = [
            (dx.hypot(dy) + 0.05).log(),
            ((dx + heading_x).hypot(dy + heading_y) + 0.05).log(),
            ((dx * heading_x + dy * heading_y) / length).tanh(),
            (2 * (dx * heading_y - dy * heading_x) / length).tanh().abs(),
            (heading_x * moved_x + heading_y * moved_y) / (length * speed),
            (length * REACH_PX / 5 / speed).log(),
            (2 * is_down[0] - 1) * (2 * upright["pen_down"][:, :, -1] - 1),
            (2 * is_down[2] - 1).expand_as(dx),
            *ink,
            undrawn,
            (undrawn.cumsum(dim=-1) - undrawn).log1p(),
            (drawn.sum(dim=-1, keepdim=True) - drawn.cumsum(dim=-1)).log1p(),
        ]
    return torch.stack([dx, dy, *hints]).permute(1, 2, 3, 0)
