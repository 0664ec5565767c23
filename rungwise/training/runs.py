"""A benchmark's `policy` stage: one cached training run for each seed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rungwise.core.stage import Evaluation, S, Step
from rungwise.core.store import Store
from rungwise.core.store.artifact import Artifact, Draft
from rungwise.training.curves import CurvePoint, loss_plot

if TYPE_CHECKING:
    from rungwise.training.loop import Job

SEEDS_FILE, CURVE_FILE = "seeds.json", "curve.json"


def compute_identity(evaluation: Evaluation[Any]) -> dict[str, int]:
    """The part of `compute` that changes trained weights: each process adds a batch to an update.

    It belongs in the identity of every stage that trains, and in that given to `train_each_seed`.
    """
    return {"processes": evaluation.resources.compute.processes}


def train_each_seed(
    step: Step[S],
    identity: Mapping[str, Any],
    seeds: Iterable[int],
    job_for: Callable[[int, Path], "Job[Any]"],
    starts: Mapping[int, str] | None = None,
) -> None:
    """`job_for` takes a seed and its checkpoint file. Its model must have `save(folder)`.

    In fine-tuning, `starts` names the run whose weights each seed begins with.
    """
    runs = {}
    for seed in seeds:
        run = {"seed": seed, **({"start": starts[seed]} if starts else {})}
        runs[seed] = step.part({**identity, **run}, partial(_train, job_for, seed))
    record_runs(step.out, runs)


def record_runs(out: Draft, runs: Mapping[int, Artifact]) -> None:
    """A reference model's stage records none."""
    out.write_json(SEEDS_FILE, {seed: run.id for seed, run in runs.items()})
    by_seed = {seed: run.read_json(CURVE_FILE) for seed, run in runs.items()}
    out.write_json(CURVE_FILE, by_seed)
    if runs:
        out.metadata |= {
            "parameters": next(iter(runs.values())).metadata["parameters"],
            "cpu_minutes": sum(p["cpu_s"] for curve in by_seed.values() for p in curve) / 60,
            "plot": loss_plot(_curves(by_seed)).model_dump(),
        }


def runs_of(policy: Artifact) -> dict[int, str]:
    """Each seed's run, as the id of its artifact. A reference model has none."""
    return {int(seed): run for seed, run in policy.read_json(SEEDS_FILE).items()}


def curves_of(policy: Artifact) -> dict[str, list[CurvePoint]]:
    return _curves(policy.read_json(CURVE_FILE))


def folder_of(store: Store, run: str) -> Path:
    """Where a run's model was saved, once every file of it is fetched and verified."""
    artifact = store.artifact(run)
    for name in artifact.manifest.files:
        artifact.path(name)
    return artifact.local_folder


def _train(job_for: Callable[[int, Path], "Job[Any]"], seed: int, step: Step[S]) -> None:
    from rungwise.training.loop import train

    job = job_for(seed, step.workspace / "checkpoint.safetensors")
    trained = train(job, step.resources.compute, step.resources.progress)
    trained.model.save(step.out.folder)
    step.out.write_json(CURVE_FILE, [asdict(point) for point in trained.curve])
    step.out.metadata["parameters"] = sum(weight.numel() for weight in trained.model.parameters())


def _curves(by_seed: Mapping[Any, Any]) -> dict[str, list[CurvePoint]]:
    return {f"seed {seed}": [CurvePoint(**p) for p in curve] for seed, curve in by_seed.items()}
