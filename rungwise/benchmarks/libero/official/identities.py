"""The cache identity of each stage in the official scene."""

from pathlib import Path
from typing import Any

from rungwise.benchmarks.libero.official.installation import LIBERO_COMMIT, SIMULATOR
from rungwise.benchmarks.libero.settings import MODELS, recipe_identity
from rungwise.core.stage import Evaluation
from rungwise.core.store.digests import content_digest
from rungwise.robots.benchmark import given_identity

# Raise one when the same settings give other results. The integration tests tell when.
VERSIONS = {"episodes": 1, "expert": 1, "training": 1}
_PINS = dict(pin.split("==") for pin in SIMULATOR.requirements)
PACKAGES = {name: _PINS[name] for name in ("hf-libero", "robosuite", "mujoco", "numpy")}

Run = Evaluation[Any]


def scene_identity() -> dict[str, Any]:
    """The versions that determine the simulation, given a start state and actions."""
    return {"packages": PACKAGES, "assets": LIBERO_COMMIT, "episodes": VERSIONS["episodes"]}


def demonstration_identity(run: Run) -> dict[str, Any]:
    """The identity of one demonstration, apart from its task and its number."""
    settings = run.settings
    sizes: dict[str, Any] = settings.model_dump(include={"stride", "image_px"})
    if settings.demonstration_files is not None:
        from rungwise.benchmarks.libero.official.hdf5 import files_by_task

        path = Path(settings.demonstration_files)
        return sizes | {"files": content_digest(run.store, path, files_by_task(path).values())}
    recording: dict[str, Any] = settings.model_dump(
        include={"action_noise", "training_images", "render_px"}
    )
    return scene_identity() | sizes | recording | {"expert": VERSIONS["expert"]}


def demonstrations_identity(run: Run) -> dict[str, Any]:
    """The stage's identity. Only a model that is trained here has demonstrations."""
    if run.model.kind not in MODELS:
        return {"scene": "official"}
    return demonstration_identity(run) | {"demonstrations": run.settings.demonstrations}


def training_identity(run: Run) -> dict[str, Any]:
    """The identity of a training run, apart from its demonstrations and its seed."""
    return recipe_identity(run) | {"version": {"official": VERSIONS["training"]}}


def episode_identity(run: Run) -> dict[str, Any]:
    """The identity of one episode, apart from its task, its start and trained weights."""
    identity = scene_identity() | {"render_px": run.settings.render_px}
    if given := given_identity(run):  # which may ask for a demonstration
        return identity | {"policy": given, "prompts": demonstration_identity(run)}
    if run.model.kind in MODELS:
        return identity
    return identity | {"script": run.model.spec, "expert": VERSIONS["expert"]}


def rollouts_identity(run: Run) -> dict[str, Any]:
    sizes = {"rollouts", "max_steps", "perturbations", "perturbed_rollouts", "wrong_prompts"}
    if given_identity(run):  # its prompts are made on request, and take turns
        sizes.add("demonstrations")
    request = {"limit": run.request.limit, "epoch": run.request.epoch}
    return {**episode_identity(run), **run.settings.model_dump(include=sizes), **request}
