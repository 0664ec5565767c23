"""Runs a trained policy on a batch of episodes."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rungwise.policies.data import Observation, Prompt
from rungwise.policies.policy import Policy
from rungwise.policies.settings import PolicySettings


class Actor:
    """Call `observe` at every step, and `plan` whenever the last actions have run out.

    Each episode has its own prompt and its own seed, so the others do not change its actions.
    """

    @torch.inference_mode()
    def __init__(self, policy: Policy, prompt: Prompt | None, seeds: Sequence[int]) -> None:
        self.policy, self.device = policy.eval(), next(policy.parameters()).device
        self.attention: list[NDArray[np.float32]] = []  # (episodes, memory tokens) for each plan
        self._memory = policy.read(prompt.to(self.device)) if prompt else None
        self._ensemble = Ensemble(policy.settings)
        self._rngs = [np.random.default_rng(seed) for seed in seeds]
        self._history: deque[Mapping[str, NDArray[Any]]] = deque(
            maxlen=policy.settings.history_steps
        )

    def observe(self, observation: Mapping[str, NDArray[Any]]) -> None:
        """Takes (episodes, ...) arrays. Keys that the policy's spaces do not name are ignored."""
        spaces = self.policy.spaces
        seen = {key: np.array(observation[key], np.uint8) for key in spaces.images}
        seen |= {key: np.array(observation[key], np.float32) for key in spaces.vectors}
        self._history.extend([seen] * (1 if self._history else self.policy.settings.history_steps))

    def plan(self) -> NDArray[np.float32]:
        """The next actions: (episodes, executed steps, action)."""
        return self._ensemble.next_actions(self.plan_ahead())

    def plan_ahead(self) -> NDArray[np.float32]:
        """The whole horizon that follows what it has observed."""
        settings, history = self.policy.settings, {}
        for key in self._history[0]:
            kept = (
                settings.image_history_steps
                if key in self.policy.spaces.images
                else settings.history_steps
            )
            history[key] = torch.from_numpy(
                np.stack([seen[key] for seen in self._history][-kept:], axis=1)
            )
        return self.plan_from(history)

    @torch.inference_mode()
    def plan_from(self, history: Observation) -> NDArray[np.float32]:
        """The whole horizon that follows recorded (episodes, history, ...) observations."""
        policy = self.policy
        observation = {key: value[:, None].to(self.device) for key, value in history.items()}
        live, condition, frame = policy.encode_step(self._memory, observation)
        shape = (policy.settings.horizon_steps, policy.spaces.action_size)
        noise = torch.from_numpy(
            np.stack([rng.standard_normal(shape, np.float32) for rng in self._rngs])
        )
        actions = policy.head.sample(condition.features[:, 0], noise.to(self.device))[:, None]
        if self._memory:
            self._memory = policy.conditioner.remember(self._memory, live, actions)
        if condition.attention is not None:
            self.attention.append(condition.attention[:, 0].cpu().numpy())
        return frame.outward(actions)[:, 0].cpu().numpy()


class Ensemble:
    """ACT's temporal ensembling: an action is the weighted mean of the plans that cover its step.

    Give it each plan in turn. A plan's age is the number of plans made since.
    """

    def __init__(self, settings: PolicySettings) -> None:
        self.executed_steps, self.decay = settings.executed_steps, settings.ensemble_decay
        self._total = np.zeros((1, settings.horizon_steps, 1), np.float32)
        self._weights = np.zeros_like(self._total)

    def next_actions(self, plan: NDArray[np.float32]) -> NDArray[np.float32]:
        """From (episodes, horizon, action) to (episodes, executed steps, action)."""
        count = self.executed_steps
        if self.decay is None:
            return plan[:, :count]
        total, weights = self._total + plan, self._weights + 1
        kept, padding = np.float32(np.exp(-self.decay)), ((0, 0), (0, count), (0, 0))
        self._total, self._weights = (
            kept * np.pad(each[:, count:], padding) for each in (total, weights)
        )
        return (total / weights)[:, :count]
