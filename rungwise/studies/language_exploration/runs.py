"""One run: an agent learns with a method's bonus, and is then scored in other layouts."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch

from rungwise.policies.pretrained import Features
from rungwise.rl.outcomes import Measurement, Outcome, learning_curve
from rungwise.studies.language_exploration import expert
from rungwise.studies.language_exploration.agent import Agent
from rungwise.studies.language_exploration.captions import Scrambler, describe
from rungwise.studies.language_exploration.minigrid_data import palette
from rungwise.studies.language_exploration.modalities import ImageInput, Modality, TextInput
from rungwise.studies.language_exploration.novelty import Bonus, Episodic, Lifetime
from rungwise.studies.language_exploration.settings import (
    ExplorationSettings,
    has_task,
    modality_of,
)
from rungwise.studies.language_exploration.worlds import (
    Layouts,
    Tiles,
    Trajectories,
    play,
    random_policy,
)

# Of random play, from which the pixels' scales and the captions' frequencies are taken.
SAMPLED_EPISODES, SAMPLED_VIEWS = 500, 1000


@dataclass(frozen=True)
class RunInputs:
    """What a run starts from. It has the encoder that its method reads, if any."""

    layouts: Layouts  # those for evaluation come first
    sentences: Features | None = None  # (captions, size)
    image_encoder: Callable[[Tiles], Features] | None = None


def run(
    method: str, run_inputs: RunInputs, noise: float, settings: ExplorationSettings, seed: int
) -> Outcome:
    torch.manual_seed(seed)
    rng, modality_rng = np.random.default_rng(seed).spawn(2)
    held_out = run_inputs.layouts.select(slice(settings.evaluation_layouts))
    training = run_inputs.layouts.select(slice(settings.evaluation_layouts, None))
    has_goal = has_task(settings.environment)

    if method in ("expert", "random"):
        act = expert.act if method == "expert" else random_policy(rng)
        metrics = _metrics(play(held_out, act), has_goal)
        history = [metrics] * settings.updates
    else:
        bonus = _bonus(method, run_inputs, training, noise, settings, modality_rng)
        agent, history = Agent(bonus, settings), []
        for update in range(settings.updates):
            starts = training.select(rng.integers(len(training.grids), size=settings.episodes))
            episodes = play(starts, agent.act)
            agent.learn(episodes, update / settings.updates)
            history.append(_metrics(episodes, has_goal))
        metrics = _metrics(play(held_out, agent.act), has_goal)

    curves = {
        name: learning_curve([measured[name] for measured in history], settings.episodes)
        for name in metrics
    }
    if has_goal:  # several methods may end near full success, and differ in how soon
        metrics = metrics | {"success_in_training": fmean(each["success"] for each in history)}
    return Outcome(measurements=[Measurement(metrics=metrics)], curves=curves)


def _bonus(
    method: str,
    run_inputs: RunInputs,
    training: Layouts,
    noise: float,
    settings: ExplorationSettings,
    rng: np.random.Generator,
) -> Bonus | None:
    if modality_of(method) is None:
        return None
    random_play = play(training.select(slice(SAMPLED_EPISODES)), random_policy(rng))
    sampled = random_play.views[random_play.running]
    modality: Modality
    match modality_of(method):
        case "pixels":
            modality = ImageInput(
                palette(settings.tile_px), noise, rng.choice(sampled, SAMPLED_VIEWS), rng
            )
        case "images":
            tiles, sampled_views = (
                palette(settings.image_tile_px),
                rng.choice(sampled, SAMPLED_VIEWS),
            )
            modality = ImageInput(tiles, noise, sampled_views, rng, run_inputs.image_encoder)
        case "scrambled":
            modality = TextInput(Scrambler.like(sampled, rng), None)
        case "captions":
            modality = TextInput(describe, None)
        case _:
            modality = TextInput(describe, run_inputs.sentences)
    return (Episodic if method.startswith("episodic") else Lifetime)(modality, settings.novelty)


def _metrics(episodes: Trajectories, has_goal: bool) -> dict[str, float]:
    final = episodes.final
    each = {"cells": final.visited.sum(axis=(1, 2)), "objects": final.objects, "doors": final.doors}
    if has_goal:
        each |= {"success": episodes.rewards.any(axis=0), "steps": episodes.running.sum(axis=0)}
    return {name: float(values.mean()) for name, values in each.items()}
