"""Training a policy on demonstrations from either scene, and prompting it with one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rungwise.benchmarks.libero.observations import ACTION, CAMERAS, STATE, Frames
from rungwise.benchmarks.libero.settings import recipe_for
from rungwise.core.stage import Step
from rungwise.policies import PolicySettings
from rungwise.policies.data import Demonstrations, Prompt, Sampler
from rungwise.policies.outside.serving import INSTRUCTION
from rungwise.policies.outside.translation import ACTIONS
from rungwise.policies.policy import Policy
from rungwise.policies.pretrained import embed_texts
from rungwise.policies.spaces import Scale, Spaces
from rungwise.robots.training import TrainingData, demonstrations_of, train_policies


class Example(NamedTuple):
    task: str  # any key that is the same for a task's demonstrations
    instruction: str
    frames: Callable[[], Frames]


def train(
    step: Step[Any], identity: Mapping[str, Any], examples: Callable[[], Sequence[Example]]
) -> None:
    """`examples` is called only if some seed has not been trained yet."""
    recipe = recipe_for(step.evaluation)
    load = partial(_data, step, examples, recipe.policy)
    train_policies(step, identity, recipe.policy, load, recipe.training)


def prompt_of(policy: Policy, shown: Sequence[Frames]) -> Prompt | None:
    keys, order = (*policy.spaces.images, STATE, ACTION), np.arange(len(shown))
    columns = {key: np.concatenate([frames[key] for frames in shown]) for key in keys}
    states, actions = {STATE: columns.pop(STATE)}, columns.pop(ACTION)
    lengths = np.array([len(frames[ACTION]) for frames in shown])
    return Demonstrations(columns, states, actions, lengths, order).prompt(order, policy.settings)


def _data(
    step: Step[Any], examples: Callable[[], Sequence[Example]], policy: PolicySettings
) -> TrainingData:
    kind, side_px, shown = step.evaluation.model.kind, step.settings.image_px, examples()
    keys = (STATE,) if kind == "blind" else (*CAMERAS, STATE)
    episodes = (
        {key: frames[key] for key in keys} | {ACTIONS: frames[ACTION]}
        for frames in (example.frames() for example in shown)
    )
    data = demonstrations_of(step, episodes, [example.task for example in shown], side_px)
    vectors, scales = dict(data.vectors), {STATE: Scale.of(data.vectors[STATE])}
    if kind == "language":
        texts = [example.instruction for example in shown]
        commit = step.evaluation.model_identity.facts["text_encoder"]
        by_text = embed_texts(step.settings.text_encoder, commit, step.resources, set(texts))
        embedded = np.stack([by_text[text] for text in texts])
        vectors[INSTRUCTION] = np.repeat(embedded, data.lengths, axis=0)
        # One spread for all components keeps the encoder's geometry.
        centre = embedded.mean(axis=0)
        spread = float((embedded - centre).std()) or 1.0
        scales[INSTRUCTION] = Scale(centre=centre.tolist(), spread=(spread,) * len(centre))
    images = dict.fromkeys(data.images, (side_px, side_px))
    spaces = Spaces(images=images, vectors=scales, action=Scale.of(data.actions))
    return TrainingData(
        spaces, Sampler(replace(data, vectors=vectors), policy, step.settings.batch)
    )
