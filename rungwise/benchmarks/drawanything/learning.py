"""The stage that trains a policy with each seed."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from functools import partial

from rungwise.benchmarks.drawanything import tables
from rungwise.benchmarks.drawanything.aligned import AlignedPolicy
from rungwise.benchmarks.drawanything.demonstrator import Episode
from rungwise.benchmarks.drawanything.models import ALIGNED, acting_settings, recipe_for
from rungwise.benchmarks.drawanything.settings import DrawAnythingSettings, Recipe
from rungwise.benchmarks.drawanything.stages import (
    CURVE_FILE,
    SEEDS_FILE,
    curves_in,
    training_identity,
)
from rungwise.benchmarks.drawanything.training_data import (
    AugmentedSampler,
    as_demonstrations,
    spaces_for,
)
from rungwise.core.artifact import Artifact
from rungwise.core.model import Model
from rungwise.core.stage import Evaluation, Step
from rungwise.policies.data import Sampler
from rungwise.policies.policy import Policy
from rungwise.training import loss_plot
from rungwise.training.loop import Job, train


def build_policy(step: Step[DrawAnythingSettings]) -> None:
    identity = {**training_identity(step.evaluation), "data": step.inputs["demonstrations"].digest}
    runs = {
        seed: step.part({**identity, "seed": seed}, partial(_train, seed))
        for seed in step.settings.seeds
    }
    step.out.write_json(SEEDS_FILE, {seed: run.id for seed, run in runs.items()})
    step.out.write_json(CURVE_FILE, {seed: run.read_json(CURVE_FILE) for seed, run in runs.items()})
    curves = curves_in(step.out.path(CURVE_FILE))
    step.out.metadata |= {
        "parameters": next(iter(runs.values())).metadata["parameters"],
        "cpu_minutes": sum(point.cpu_s for curve in curves.values() for point in curve) / 60,
        "plot": loss_plot(curves).model_dump(),
    }


def load_policy(evaluation: Evaluation[DrawAnythingSettings], run: Artifact) -> Policy:
    for name in run.manifest.files:
        run.path(name)  # fetches and verifies it
    return _class_of(evaluation.model).load(run.local_folder, acting_settings(evaluation))


def _class_of(model: Model) -> type[Policy]:
    return AlignedPolicy if model.spec == ALIGNED else Policy


def training_job(
    model: Model, recipe: Recipe, by_task: Collection[Sequence[Episode]]
) -> Job[Policy]:
    episodes = [episode for of_task in by_task for episode in of_task]
    tasks = [task for task, of_task in enumerate(by_task) for _ in of_task]
    demonstrations = as_demonstrations(episodes, tasks, recipe.image_px)
    sampler = Sampler(demonstrations, recipe.policy, recipe.batch)
    return Job(
        partial(_class_of(model), spaces_for(recipe.image_px), recipe.policy),
        AugmentedSampler(sampler, recipe.mirror, recipe.jitter_px),
        recipe.training,
        checkpoint=None,
    )


def _train(seed: int, step: Step[DrawAnythingSettings]) -> None:
    model, by_task = step.evaluation.model, tables.read_episodes(step.inputs["demonstrations"])
    job = replace(
        training_job(model, recipe_for(step.evaluation), by_task.values()),
        checkpoint=step.workspace / "checkpoint.safetensors",
        seed=seed,
        label=f"training {model.label}, seed {seed}",
    )
    trained = train(job, step.resources.compute, step.resources.progress)
    trained.model.save(step.out.folder)
    step.out.write_json(CURVE_FILE, [asdict(point) for point in trained.curve])
    step.out.metadata["parameters"] = sum(weight.numel() for weight in trained.model.parameters())
