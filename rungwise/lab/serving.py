"""What `rungwise serve` serves: a policy, an environment, the simulator or a real arm.

A `PolicyBenchmark` offers its policies and its tasks. Any benchmark with a method `service` offers
an environment.
"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rungwise.core.errors import InputError, RungwiseError, UsageError, suggest
from rungwise.core.model import Model
from rungwise.core.resources import Resources
from rungwise.core.results import Result
from rungwise.core.settings import merged, validated
from rungwise.core.stage import Evaluation
from rungwise.core.store.fingerprint import file_digest, fingerprint
from rungwise.lab.lab import Lab
from rungwise.lab.schema import BenchmarkEntry
from rungwise.policies.outside import OutsideSettings, PolicyBenchmark
from rungwise.policies.outside.saved import RunSettings, seeds_in
from rungwise.remote.addresses import POLICY_KEY
from rungwise.remote.guest.making import imported
from rungwise.remote.link import Peer, Relay
from rungwise.remote.robot.limits import Limits
from rungwise.remote.robot.operator import Operator
from rungwise.remote.robot.station import Station
from rungwise.remote.server import Service
from rungwise.sim import Robot
from rungwise.training.runs import SEEDS_FILE, runs_of

if TYPE_CHECKING:
    from rungwise.policies.outside.serving import Served

Changes = Mapping[str, Any]


def environment_service(lab: Lab, name: str, changes: Changes) -> Service:
    benchmark: Any = lab.benchmarks.named(name)
    declared = lab.declared.benchmarks.get(name, BenchmarkEntry()).settings
    service: Service = benchmark.service(
        benchmark.resolve_settings("cpu", merged(declared, changes))
    )
    return service


def simulator_service(lab: Lab, limits: Changes, *, has_operator: bool) -> Service:
    from rungwise.sim.served import UNLIMITED, SimulatedArm

    def task_from(described: Mapping[str, Any]) -> Any:
        benchmark = lab.benchmarks.get(str(described.get("benchmark")))
        if not isinstance(benchmark, PolicyBenchmark):
            raise RungwiseError("The simulator can set up only the tabletop benchmarks' tasks.")
        return benchmark.task_from(described)

    arm, operator = SimulatedArm(task_from), Operator() if has_operator else None
    bounds = validated(Limits, merged(UNLIMITED, limits))
    return Station(arm, "simulator", bounds, operator, Robot().identity).service()


def robot_service(adapter: str, limits: Changes) -> Service:
    """`adapter` is FILE.py:NAME or MODULE:NAME. The limits are checked before it is touched."""
    bounds, (place, _, name) = validated(Limits, limits), adapter.rpartition(":")
    if not place:
        raise UsageError(f"--adapter {adapter}: write FILE.py:NAME or MODULE:NAME.")
    try:
        arm = getattr(imported(place), name)()
    except Exception as error:
        raise InputError(
            place, f"{name} does not start: {type(error).__name__}: {error}"
        ) from error
    if absent := [m for m in ("reset", "observation", "step", "stop") if not hasattr(arm, m)]:
        raise InputError(place, f"{name} has no method {', '.join(absent)}.")
    return Station(arm, name, bounds, Operator()).service()


def checkpoint_service(model: Model) -> Service:
    """Serve a LeRobot policy. It has one action queue, so it takes one client at a time."""
    from rungwise.policies.outside.kinds import checkpoint_of, open_link
    from rungwise.policies.outside.settings import settings_of

    settings, peer = settings_of(model), Peer(partial(open_link, model), lambda metadata: None)
    server_metadata = {key: peer.connect().metadata[key] for key in ("versions", "rungwise")}
    files = [file_digest(file) for file in sorted(checkpoint_of(model).iterdir()) if file.is_file()]
    revision = fingerprint([files, settings.steps_per_chunk])
    metadata = merged(server_metadata, {"rungwise": {"revision": revision}})
    relay = partial(Relay, peer, settings.timeout_s, is_shared=True)
    return Service(metadata, relay, settings.api_key_env, is_exclusive=True)


def policy_service(served: "Served") -> Service:
    from rungwise.policies.outside.serving import PolicySession

    return Service(served.metadata, partial(PolicySession, served), POLICY_KEY)


def policy_benchmark(lab: Lab, name: str) -> PolicyBenchmark[Any]:
    benchmark = lab.benchmarks.named(name)
    if not isinstance(benchmark, PolicyBenchmark):
        raise UsageError(f"{name} is not a benchmark of robot policies, so it has none to serve.")
    return benchmark


def training_runs_of(result: Result) -> dict[int, str]:
    """Its training runs by seed. Empty if its model was not trained here."""
    stage = result.artifact("policy") if "policy" in result.artifacts else None
    return runs_of(stage) if stage and SEEDS_FILE in stage else {}


def trained_policy(lab: Lab, result: Result, resources: Resources, seed: int) -> "Served":
    """The weights behind a result, run as its benchmark runs them."""
    runs = training_runs_of(result)
    if seed not in runs:
        raise UsageError(f"It has no seed {seed}. {suggest(str(seed), map(str, runs))}")
    run, benchmark = runs[seed], policy_benchmark(lab, result.benchmark)
    return benchmark.served(evaluation_of(benchmark, result, resources), run)


def evaluation_of(
    benchmark: PolicyBenchmark[Any], result: Result, resources: Resources
) -> Evaluation[Any]:
    """A result's evaluation, pinned to the pretrained encoders that the result used."""
    evaluation = Evaluation(benchmark, result.request, resources)
    evaluation.model_identity = result.model_identity
    return evaluation


def saved_policy(
    folder: Path, seed: int | None, stride: int | None, resources: Resources
) -> "Served":
    """`folder` is as `Policy.save` writes it, or holds one such for each seed."""
    from rungwise.policies.outside.serving import load_served

    seeds = seeds_in(folder)
    if seed is not None and seed not in seeds:
        held = "Leave --seed out." if None in seeds else f"Choose from: {list(seeds)}."
        raise UsageError(f"{folder} has no seed-{seed}. {held}")
    if stride is not None and stride < 1:
        raise UsageError("stride must be a whole number, of 1 or more.")
    folder = seeds.get(seed) or next(iter(seeds.values()))
    how = RunSettings.of(folder)
    return load_served(folder, how.model_copy(update={"stride": stride or how.stride}), resources)


def prompted(served: "Served", source: Path, episode: int | None, changes: Changes) -> "Served":
    """The policy with one episode of a LeRobot data set as its prompt."""
    from rungwise.episodes import Dataset
    from rungwise.episodes.iphumi.conversion import ERROR_CORRECTION
    from rungwise.policies.outside.translation import (
        ACTIONS,
        InputMismatchError,
        Translation,
        translated,
    )

    dataset = Dataset(source)
    episode = min(dataset.episodes, default=0) if episode is None else episode
    features = dataset.info.features
    columns = {key: dataset.vectors(episode, [key]) for key in features if features[key].is_numeric}
    if np.any(columns.get(ERROR_CORRECTION, False)):
        raise InputError(source, f"episode {episode} corrects an error. Choose another --episode.")
    if served.video_px:
        if not dataset.info.cameras:
            raise InputError(source, "it has no video to prompt this policy with.")
        camera, square = changes.get("camera", dataset.info.cameras[0]), (served.video_px,) * 2
        return served.shown({camera: dataset.pictures(episode, camera, None, square)})
    first = {key: rows[0] for key, rows in columns.items()}
    first |= {key: dataset.pictures(episode, key, [0])[0] for key in dataset.info.cameras}
    try:
        settings = validated(OutsideSettings, changes)
        translation = Translation.fitted(settings, "native", served.input_spec, lambda _: first)
    except InputMismatchError as error:
        raise InputError(source, f"it cannot prompt this policy: {error}.") from None
    for key, (name, *_) in translation.inputs.items():
        if name in dataset.info.cameras:  # decoded small, as a phone's video would fill memory
            size = None if translation.padded_px else translation.sizes.get(key)
            columns[name] = dataset.pictures(episode, name, None, size)
    actions = ["action"] if "action" in features else dataset.info.action_keys
    columns[ACTIONS] = dataset.vectors(episode, actions)
    return served.shown(translated(translation, columns))
