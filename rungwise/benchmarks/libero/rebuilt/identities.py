"""The cache identity of each stage: tasks → demonstrations → policy → rollouts → trials."""

from pathlib import Path
from typing import Any

from rungwise.benchmarks.libero import declarations as declared
from rungwise.benchmarks.libero.settings import MODELS, LiberoSettings, recipe_identity
from rungwise.benchmarks.libero.tasks.bddl import task_files
from rungwise.core.stage import Evaluation
from rungwise.core.store.digests import content_digest
from rungwise.core.store.fingerprint import CodeDigest, class_digest, code_digest
from rungwise.robots.benchmark import given_identity
from rungwise.sim import Robot

# Slow stages depend on it, so it is changed by hand, when `select` chooses other tasks.
_SELECTION_VERSION = CodeDigest("23840d394d3c5677f68920f8")

Run = Evaluation[LiberoSettings]


def simulating_identity(run: Run) -> dict[str, Any]:
    return {
        **run.settings.model_dump(include={"jitter_m", "max_steps"}),
        "robot": run.resources.get(Robot).identity,
        "episodes": declared.VERSIONS["episodes"],
    }


def demonstrating_identity(run: Run) -> dict[str, Any]:
    return {
        **simulating_identity(run),
        **run.settings.model_dump(include={"demonstrations", "action_noise"}),
        "version": declared.VERSIONS["demonstrations"],
    }


def live_identity(run: Run) -> dict[str, Any]:
    """The given policy and the remote robot. Empty if there is neither."""
    return {**given_identity(run), **run.resources.get(Robot).remote_identity(run.store)}


def training_identity(run: Run) -> dict[str, Any]:
    return {
        **simulating_identity(run),
        **recipe_identity(run),
        "version": declared.VERSIONS["training"],
    }


def tasks_identity(run: Run) -> dict[str, Any]:
    code = [code_digest("rungwise.benchmarks.libero.ingestion"), class_digest(type(run.benchmark))]
    identity = {"benchmark": run.benchmark.name, "code": code}
    if run.request.source is None:
        return identity
    path = Path(run.request.source)
    digest = content_digest(run.store, path, task_files(path))
    # A lone file's name is its task's, and a start is tried for each file.
    return identity | {
        "source": digest,
        "name": path.is_file() and path.stem,
        **(simulating_identity(run) if run.settings.scene == "rebuilt" else {}),
    }


def selection_identity(run: Run) -> dict[str, Any]:
    return {
        "training_set": run.model.name if run.model.kind in MODELS else None,
        "is_smoke": run.request.profile == "smoke",
        "seen_tasks": run.settings.seen_tasks,
        "limit": run.request.limit,
        "selection": _SELECTION_VERSION,
    }


def rollouts_identity(run: Run) -> dict[str, Any]:
    spec = None if given_identity(run) else run.model.spec  # no path or address
    plan = {"spec": spec, "rollouts": run.settings.rollouts, "epoch": run.request.epoch}
    return demonstrating_identity(run) | selection_identity(run) | plan | live_identity(run)
