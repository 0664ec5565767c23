"""Our policies behind openpi's protocol. The metadata names their inputs, under `rungwise`.

A plain observation is enough. It may also hold `reset`, `seed`, a `demonstration` (the inputs and
`actions`, with a row for each step), a `history` of earlier observations, and `last_action`.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from rungwise.core.errors import InputError, RungwiseError, UsageError
from rungwise.core.resources import Resources
from rungwise.core.store.fingerprint import fingerprint
from rungwise.policies import derived_inputs
from rungwise.policies.actor import Actor
from rungwise.policies.aligned import AlignedPolicy
from rungwise.policies.conditioners.embeddings import as_prompt
from rungwise.policies.data import Demonstrations, Prompt
from rungwise.policies.encoder_settings import RAW_FRAMES
from rungwise.policies.outside.saved import RunSettings
from rungwise.policies.outside.translation import (
    ACTIONS,
    LAST_ACTION,
    PROMPT,
    InputSpec,
    Observation,
    resized,
)
from rungwise.policies.policy import WEIGHTS_FILE, Policy
from rungwise.policies.pretrained import Features, VideoEncoder, embed_texts
from rungwise.remote.guest.spaces import is_image
from rungwise.remote.link import AttemptError, Message

Embed = Callable[[str], Features]

INSTRUCTION = "instruction"  # the vector of a policy that is told its task by a text encoder


@dataclass(frozen=True)
class Served:
    """A trained policy, with the settings and encoders that it needs to run."""

    policy: Policy
    stride: int = 1  # control steps in each of the policy's own
    from_text: Mapping[str, Embed] = field(default_factory=dict)  # inputs made from the instruction
    # For a video or caption policy: makes its task embedding from (demonstration, text).
    embed_task: Callable[[Observation | None, str], Features] | None = None
    video_px: int | None = None  # of the frames that `embed_task` takes, if it takes any
    demonstration: Observation | None = None  # for every episode, whatever a client sends

    @cached_property
    def input_spec(self) -> InputSpec:
        spaces, settings = self.policy.spaces, self.policy.settings
        made = {derived_inputs.LAST_ACTION, derived_inputs.TASK, *self.from_text}
        return InputSpec(
            images=spaces.images,
            vectors={k: len(scale.centre) for k, scale in spaces.vectors.items() if k not in made},
            history_steps=settings.history_steps,
            stride=self.stride,
            takes_demonstration=self._reads_demonstrations and self.demonstration is None,
            demonstration_px=self.video_px,
        )

    @property
    def metadata(self) -> Message:
        weights = sha256()
        for value in [*self.policy.state_dict().values(), *(self.demonstration or {}).values()]:
            weights.update(np.asarray(value.cpu() if torch.is_tensor(value) else value).tobytes())
        revision = fingerprint([weights.hexdigest(), self.policy.settings])
        declared = {"revision": revision, "action_size": self.action_size}
        return {"rungwise": self.input_spec.model_dump() | declared}

    @property
    def action_size(self) -> int:
        return self.policy.spaces.action_size // self.stride

    @property
    def _reads_demonstrations(self) -> bool:
        return self.policy.settings.conditioner not in ("none", "caption")

    def shown(self, demonstration: Observation) -> "Served":
        """The same policy with a fixed prompt, which is checked at once."""
        if not self._reads_demonstrations:
            raise RungwiseError("This policy takes no demonstration.")
        self.prompt([demonstration], [""])
        return replace(self, demonstration=demonstration)

    def prompt(
        self, shown: Sequence[Observation | None], instructions: Sequence[str]
    ) -> Prompt | None:
        """The prompts of a batch of episodes."""
        if self.embed_task:
            return as_prompt(np.stack(list(map(self.embed_task, shown, instructions))))
        if self.policy.settings.conditioner == "none":
            return None
        if self.policy.spaces.cue:
            raise RungwiseError("This folder does not name the policy's encoder. Export it again.")
        episodes = [self._in_strides(demonstration) for demonstration in shown]
        columns = {key: np.concatenate([each[key] for each in episodes]) for key in episodes[0]}
        images, actions = (
            {key: columns.pop(key) for key in self.input_spec.images},
            columns.pop(ACTIONS),
        )
        lengths, order = np.array([len(each[ACTIONS]) for each in episodes]), np.arange(len(shown))
        data = Demonstrations(images, columns, actions, lengths, order)
        return data.prompt(order, self.policy.settings)

    def _in_strides(self, demonstration: Observation | None) -> dict[str, NDArray[Any]]:
        if not isinstance(demonstration, Mapping) or ACTIONS not in demonstration:
            raise RungwiseError(
                "This policy needs a demonstration with actions. Send one under `demonstration`, "
                "or serve it with --prompt."
            )
        taken = np.asarray(demonstration[ACTIONS], np.float32)
        if taken.shape[1:] != (self.action_size,) or not len(taken) or not np.isfinite(taken).all():
            raise RungwiseError(
                f"The demonstration's actions must be finite, and (steps, {self.action_size}). "
                f"They are {taken.shape}."
            )
        count = min(len(rows) for name, rows in demonstration.items() if name != ACTIONS)
        if count not in (len(taken), len(taken) + 1):
            raise RungwiseError(f"The demonstration has {count} rows and {len(taken)} actions.")
        # A row past the last action shows the end, and is always kept.
        steps = [n for n in range(count) if n % self.stride == 0 or n == len(taken)]
        seen = [
            self.inputs({k: rows[n] for k, rows in demonstration.items() if k != ACTIONS}, "")
            for n in steps
        ]
        columns = {key: np.concatenate([row[key] for row in seen]) for key in seen[0]}
        actions = np.zeros((len(steps) * self.stride, self.action_size), np.float32)
        actions[: len(taken)] = taken
        return columns | {ACTIONS: actions.reshape(len(steps), -1)}

    def inputs(self, message: Message, instruction: str) -> dict[str, NDArray[Any]]:
        """One observation, checked, as a batch of one."""
        spec, vectors = self.input_spec, self.policy.spaces.vectors
        if absent := [key for key in (*spec.images, *spec.vectors) if key not in message]:
            raise RungwiseError(f"The observation lacks {', '.join(absent)}.")
        seen: dict[str, NDArray[Any]] = {}
        for key, size in spec.images.items():
            image = np.asarray(message[key])
            if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
                found = f"{image.dtype} {image.shape}"
                raise RungwiseError(f"{key} must be uint8 (height, width, 3), and is {found}.")
            seen[key] = resized(image, size)
        given = {key: message[key] for key in spec.vectors}
        if derived_inputs.LAST_ACTION in vectors:
            # Before any command, a robot that takes targets is held where it is.
            at_rest = [v for v in given.values() if np.size(v) == self.action_size]
            still = at_rest[0] if at_rest and self.policy.anchor else np.zeros(self.action_size)
            given[derived_inputs.LAST_ACTION] = message.get(LAST_ACTION, still)
        embedders = {derived_inputs.TASK: derived_inputs.task_code, **self.from_text}
        given |= {key: embed(instruction) for key, embed in embedders.items() if key in vectors}
        for key, value in given.items():
            seen[key], count = np.asarray(value, np.float32).ravel(), len(vectors[key].centre)
            if len(seen[key]) != count or not np.isfinite(seen[key]).all():
                raise RungwiseError(f"{key} must be {count} finite numbers.")
        return {key: value[None] for key, value in seen.items()}


class PolicySession:
    """One client's episodes. Clients share the weights, and nothing else."""

    def __init__(self, served: Served) -> None:
        self._served = served
        self._actor: Actor | None = None
        self._shown: Observation | None = None
        self._instruction = ""

    def answer(self, message: Message) -> Message:
        served, began = self._served, time.perf_counter()
        instruction = str(message.get(PROMPT, ""))
        is_new = (
            message.get("reset") or "demonstration" in message or instruction != self._instruction
        )
        if self._actor is None or is_new:
            self._shown, self._instruction = message.get("demonstration", self._shown), instruction
            prompt = served.prompt([served.demonstration or self._shown], [instruction])
            self._actor = Actor(served.policy, prompt, [int(message.get("seed", 0))])
        (actions,) = _planned(served, self._actor, [message])
        self._actor.attention.clear()
        timing = {"infer_ms": 1000 * (time.perf_counter() - began)}
        return {ACTIONS: actions, "server_timing": timing}

    def close(self) -> None:
        self._actor = None


class LocalPolicy:
    """A `Link` to a policy in this process, which takes the messages of many episodes at once.

    `prompts` makes the prompts from those episodes themselves, in place of their demonstrations.
    """

    def __init__(
        self, served: Served, prompts: Callable[[Policy, Sequence[Any]], Prompt | None] | None
    ) -> None:
        self._served, self._prompts, self.is_open = served, prompts, True
        supported = {"takes_batches": True, "takes_episodes": prompts is not None}
        self.metadata: Message = {"rungwise": served.input_spec.model_dump(), **supported}

    def ask(self, message: Message, timeout_s: float) -> Message:
        batch = message["batch"]
        try:
            if batch[0].get("reset"):
                self._reset(batch)
            replies = [{ACTIONS: plan} for plan in _planned(self._served, self._actor, batch)]
        except RungwiseError as error:
            raise AttemptError(str(error)) from None
        if self._actor.attention:
            for reply, weights, share in zip(
                replies, self._actor.attention.pop(), self._shares, strict=True
            ):
                reply["attention"] = weights[: round(share * len(weights))]
        return {"batch": replies}

    def close(self) -> None:
        self.is_open = False

    def _reset(self, batch: Sequence[Message]) -> None:
        served = self._served
        if self._prompts:
            prompt = self._prompts(served.policy, [each["episode"] for each in batch])
        else:
            shown = [each.get("demonstration") for each in batch]
            prompt = served.prompt(shown, [each.get(PROMPT, "") for each in batch])
        self._actor = Actor(served.policy, prompt, [each["seed"] for each in batch])
        # How much of each prompt is not padding.
        self._shares = (prompt.steps_left > 0).double().mean(dim=1).tolist() if prompt else []


def load_served(folder: Path, how: RunSettings, resources: Resources) -> Served:
    """`folder` is as `Policy.save` writes it."""
    try:
        with safe_open(folder / WEIGHTS_FILE, "pt") as weights:
            is_aligned = "angle.0.weight" in weights.keys()  # noqa: SIM118 - it is no mapping
        policy = (AlignedPolicy if is_aligned else Policy).load(folder, how.acting)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        hint = "`rungwise export BENCHMARK FOLDER --stage policy` writes one."
        raise InputError(folder, f"it holds no policy that loads ({cause}). {hint}") from None
    if policy.spaces.action_size % how.stride:
        raise UsageError(f"stride must divide the policy's {policy.spaces.action_size} outputs.")
    if (encoding := how.cue) is None:
        return Served(policy, how.stride)
    encoder = VideoEncoder(encoding, how.encoder_revision, resources)

    @lru_cache(maxsize=1024)
    def embedded(text: str) -> Features:
        return embed_texts(encoding.text_encoder, how.encoder_revision, resources, [text])[text]

    def read_video(demonstration: Observation | None, text: str) -> Features:
        columns = map(np.asarray, (demonstration or {}).values())
        video = next((c for c in columns if c.ndim == 4 and len(c) and is_image(c[0])), None)
        if video is None:
            raise RungwiseError(
                "This policy needs a video, uint8 (frames, height, width, 3). Send one in "
                "`demonstration`, or serve it with --prompt."
            )
        if encoding.video_encoder == RAW_FRAMES and len(video) < encoding.frames:
            raise RungwiseError(  # a repeated frame would be read as a pause
                f"This policy reads {encoding.frames} frames of a video, and was sent "
                f"{len(video)}. Run the benchmark with --set cue.frames={encoding.frames}."
            )
        chosen = np.linspace(0, len(video) - 1, encoding.frames).round().astype(int)
        frames = np.stack([resized(video[n], (encoding.frame_px,) * 2) for n in chosen])
        if (features := encoder(frames)).dtype == np.uint8:  # raw frames
            return features
        return features.astype(np.float16).astype(np.float32)  # as stored for training

    if policy.settings.conditioner == "caption":
        return Served(policy, how.stride, embed_task=lambda _, text: embedded(text)[None])
    if policy.settings.conditioner == "video":
        return Served(policy, how.stride, embed_task=read_video, video_px=encoding.frame_px)
    return Served(policy, how.stride, {INSTRUCTION: embedded})


def _planned(served: Served, actor: Actor, batch: Sequence[Message]) -> NDArray[np.float32]:
    """(episodes, control steps, action). A short history is padded with its first observation."""
    count, histories = served.input_spec.history_steps, []
    for message in batch:
        instruction = message.get(PROMPT, "")
        history = [*message.get("history", ()), message][-count:]
        seen = [served.inputs(each, str(each.get(PROMPT, instruction))) for each in history]
        histories.append([seen[0]] * (count - len(seen)) + seen)
    for rows in zip(*histories, strict=True):
        actor.observe({key: np.concatenate([row[key] for row in rows]) for key in rows[0]})
    plan = actor.plan_ahead() if batch[0].get("whole_chunk") else actor.plan()
    return plan.reshape(len(batch), -1, served.action_size)
