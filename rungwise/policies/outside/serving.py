"""Our policies behind openpi's protocol. The greeting names their inputs, under `rungwise`.

A plain observation is enough. It may also hold `reset`, `seed`, a `demonstration` (the inputs and
`actions`, with a row for each step), a `history` of earlier observations, and `last_action`.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rungwise.core.errors import RungwiseError
from rungwise.core.fingerprint import fingerprint
from rungwise.policies import made_inputs
from rungwise.policies.actor import Actor
from rungwise.policies.data import Demonstrations, Prompt
from rungwise.policies.outside.player import ACTIONS
from rungwise.policies.outside.translation import LAST_ACTION, PROMPT, Seen, Wants, resized
from rungwise.policies.policy import Policy
from rungwise.remote.link import Message

Embed = Callable[[str], NDArray[np.float32]]


@dataclass(frozen=True)
class Served:
    """A trained policy, and what its benchmark knows of how to run it."""

    policy: Policy
    stride: int = 1  # control steps in each of the policy's own
    from_text: Mapping[str, Embed] = field(default_factory=dict)  # inputs made from the instruction
    # For a policy that reads something else than a robot's episode: from (demonstration, text).
    read_prompt: Callable[[Seen | None, str], Prompt] | None = None
    video_px: int | None = None  # of the frames that `read_prompt` takes, if it takes any
    demonstration: Seen | None = None  # for every episode, whatever a client sends

    @cached_property
    def wants(self) -> Wants:
        spaces, settings = self.policy.spaces, self.policy.settings
        made = {made_inputs.LAST_ACTION, made_inputs.TASK, *self.from_text}
        return Wants(
            images=spaces.images,
            vectors={k: len(scale.centre) for k, scale in spaces.vectors.items() if k not in made},
            history_steps=settings.history_steps,
            stride=self.stride,
            takes_demonstration=self._reads_demonstrations and self.demonstration is None,
            demonstration_px=self.video_px,
        )

    @property
    def greeting(self) -> Message:
        weights = sha256()
        for value in [*self.policy.state_dict().values(), *(self.demonstration or {}).values()]:
            weights.update(np.asarray(value.cpu() if torch.is_tensor(value) else value).tobytes())
        revision = fingerprint([weights.hexdigest(), self.policy.settings])
        own = {"revision": revision, "action_size": self.action_size}
        return {"rungwise": self.wants.model_dump() | own}

    @property
    def action_size(self) -> int:
        return self.policy.spaces.action_size // self.stride

    @property
    def _reads_demonstrations(self) -> bool:
        return self.policy.settings.conditioner not in ("none", "caption")

    def shown(self, demonstration: Seen) -> "Served":
        """The same policy with a fixed prompt, which is checked at once."""
        if not self._reads_demonstrations:
            raise RungwiseError("This policy takes no demonstration.")
        self.prompt(demonstration, "")
        return replace(self, demonstration=demonstration)

    def prompt(self, demonstration: Seen | None, instruction: str) -> Prompt | None:
        settings = self.policy.settings
        if self.read_prompt:
            return self.read_prompt(demonstration, instruction)
        if settings.conditioner == "none":
            return None
        if self.policy.spaces.cue:
            raise RungwiseError("This policy needs its encoder. Serve it by its benchmark's name.")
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
        images = {key: columns.pop(key) for key in self.wants.images}
        actions = np.zeros((len(steps) * self.stride, self.action_size), np.float32)
        actions[: len(taken)] = taken
        first, lengths = np.zeros(1, np.int64), np.array([len(steps)])
        episode = Demonstrations(images, columns, actions.reshape(len(steps), -1), lengths, first)
        return episode.prompt(first, settings)

    def inputs(self, message: Message, instruction: str) -> dict[str, NDArray[Any]]:
        """One observation, checked, as a batch of one."""
        wants, vectors = self.wants, self.policy.spaces.vectors
        if absent := [key for key in (*wants.images, *wants.vectors) if key not in message]:
            raise RungwiseError(f"The observation lacks {', '.join(absent)}.")
        seen: dict[str, NDArray[Any]] = {}
        for key, size in wants.images.items():
            picture = np.asarray(message[key])
            if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3:
                found = f"{picture.dtype} {picture.shape}"
                raise RungwiseError(f"{key} must be uint8 (height, width, 3), and is {found}.")
            seen[key] = resized(picture, size)
        given = {key: message[key] for key in wants.vectors}
        if made_inputs.LAST_ACTION in vectors:
            # Before any command, a robot that takes targets is held where it is.
            at_rest = [v for v in given.values() if np.size(v) == self.action_size]
            still = at_rest[0] if at_rest and self.policy.anchor else np.zeros(self.action_size)
            given[made_inputs.LAST_ACTION] = message.get(LAST_ACTION, still)
        embedders = {made_inputs.TASK: made_inputs.task_code, **self.from_text}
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
        self._shown: Seen | None = None
        self._told = ""

    def answer(self, message: Message) -> Message:
        served, began = self._served, time.perf_counter()
        instruction, count = str(message.get(PROMPT, "")), served.wants.history_steps
        is_new = message.get("reset") or "demonstration" in message or instruction != self._told
        if self._actor is None or is_new:
            self._shown, self._told = message.get("demonstration", self._shown), instruction
            prompt = served.prompt(served.demonstration or self._shown, instruction)
            self._actor = Actor(served.policy, prompt, [int(message.get("seed", 0))])
        history = [*message.get("history", ()), message][-count:]
        for seen in [history[0]] * (count - len(history)) + history:
            self._actor.observe(served.inputs(seen, str(seen.get(PROMPT, instruction))))
        plan = self._actor.plan_ahead() if message.get("whole_chunk") else self._actor.plan()
        self._actor.attention.clear()
        timing = {"infer_ms": 1000 * (time.perf_counter() - began)}
        return {ACTIONS: plan.reshape(-1, served.action_size), "server_timing": timing}

    def close(self) -> None:
        self._actor = None
