"""A trained policy at work on a batch of episodes."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from rungwise.policies.data import Observation, Prompt
from rungwise.policies.ensembling import Ensemble
from rungwise.policies.policy import Policy


class Actor:
    """Show it every step's observation; ask it for actions whenever the last ones have run out.

    Each episode has its own prompt and its own seed, so its batch mates do not change its actions.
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
        """Takes (episodes, ...) arrays. Whatever the policy's spaces do not name is left out."""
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
        live, condition, frame = policy.situate(self._memory, observation)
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
