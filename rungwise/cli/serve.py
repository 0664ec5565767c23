"""`rungwise serve`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from rungwise.cli.options import (
    DatasetOption,
    LabOption,
    ProfileOption,
    SetOption,
    filter_results,
    latest,
    open_lab,
    results_of,
)
from rungwise.cli.output import echo, echo_error
from rungwise.core.errors import UsageError

if TYPE_CHECKING:
    from rungwise.core.results import Result
    from rungwise.lab.lab import Lab

_Kind = Literal["robot", "simulator", "lerobot", "environment", "folder", "benchmark"]
_WHAT = (
    "What to serve: a benchmark's trained policy (by the benchmark's name), a policy folder, "
    "lerobot:FOLDER, `gym` (an environment), `simulator` (a simulated robot), or `robot` (a real "
    "one, with --adapter)."
)
# The options that each kind takes, besides those that all do.
_OPTIONS_BY_KIND: dict[_Kind, tuple[str, ...]] = {
    "simulator": ("operator",),
    "folder": ("seed", "prompt", "episode"),
    "benchmark": ("seed", "prompt", "episode", "model", "dataset", "profile"),
}


def serve(
    what: Annotated[str, typer.Argument(metavar="WHAT", help=_WHAT)],
    model: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Which trained policy to serve.")
    ] = None,
    dataset: DatasetOption = None,
    profile: ProfileOption = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The policy's training seed.")
    ] = None,
    prompt: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="A LeRobot data set to prompt it with.")
    ] = None,
    episode: Annotated[
        int | None,
        typer.Option(metavar="N", help="The episode of --prompt. By default, the first."),
    ] = None,
    adapter: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="The class that drives a real arm.")
    ] = None,
    operator: Annotated[
        bool, typer.Option("--operator", help="Wait for a human operator in the simulator too.")
    ] = False,
    assignments: SetOption = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Outside localhost, a key is required.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8000,
    lab_file: LabOption = None,
) -> None:
    """Serve a policy, an environment or a robot over the network.

    The protocol is openpi's, on a websocket.
    """
    from rungwise.core.model import Model
    from rungwise.lab import serving
    from rungwise.lab.assignments import nested, parse_assignments
    from rungwise.remote.server import Server

    lab, changes = open_lab(lab_file), nested(parse_assignments(assignments or ()))
    kind, title = _kind(lab, what), what
    # Usage is checked first: starting an adapter may already move an arm.
    if (kind == "robot") != (adapter is not None):
        raise UsageError("A real arm is served by `rungwise serve robot --adapter FILE.py:NAME`.")
    given: dict[str, object] = {"model": model, "dataset": dataset, "profile": profile}
    given |= {"seed": seed, "prompt": prompt, "episode": episode, "operator": operator or None}
    for option, value in given.items():
        if value is not None and option not in _OPTIONS_BY_KIND.get(kind, ()):
            raise UsageError(f"--{option} does not apply to {what}.")
    with lab.resources() as resources:
        if adapter:
            service = serving.robot_service(adapter, changes)
        elif kind == "simulator":
            service = serving.simulator_service(lab, changes, has_operator=operator)
        elif kind == "lerobot":
            service = serving.checkpoint_service(Model(label=what, spec=what, settings=changes))
        elif kind == "environment":
            service = serving.environment_service(lab, what, changes)
        else:
            if kind == "folder":
                stride = changes.pop("stride", None)
                stride = stride if isinstance(stride, int | None) else 0
                served = serving.saved_policy(_folder(what), seed, stride, resources)
            else:
                result = _trained(lab, what, model, dataset, profile)
                seed = min(serving.training_runs_of(result)) if seed is None else seed
                title = f"{result.request} ({result.request.profile} profile, seed {seed})"
                served = serving.trained_policy(lab, result, resources, seed)
            if prompt:
                served = serving.prompted(served, prompt, episode, changes)
            elif changes or episode is not None:
                raise UsageError("Here --set and --episode apply to --prompt, which is missing.")
            served.policy.to(resources.compute.torch_device())
            service = serving.policy_service(served)
        server = Server(service, host, port, on_fault=echo_error)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a robot is stopped
        with suppress(KeyboardInterrupt):
            echo(f"Serving {title} at {server.address}. Ctrl-C stops it.")
            server.run()


def _kind(lab: "Lab", what: str) -> _Kind:
    if what == "robot":
        return "robot"
    if what == "simulator":
        return "simulator"
    if what.startswith("lerobot:"):
        return "lerobot"
    if what not in lab.benchmarks and (_folder(what).is_dir() or Path(what).name != what):
        return "folder"
    return "environment" if hasattr(lab.benchmarks.named(what), "service") else "benchmark"


def _folder(what: str) -> Path:
    return Path(what.removeprefix("policy:")).expanduser()


def _trained(
    lab: "Lab", name: str, model: str | None, dataset: str | None, profile: str | None
) -> "Result":
    from rungwise.lab.serving import policy_benchmark, training_runs_of

    policy_benchmark(lab, name)
    trained = list(filter(training_runs_of, results_of(lab, name)))
    if not trained:
        raise UsageError(f"{name} has no trained policy. `rungwise run {name}` trains them.")
    trained = filter_results(trained, dataset, profile)
    chosen = [result for result in trained if model in (None, result.model.label)]
    if len({result.model.label for result in chosen}) != 1:
        labels = ", ".join(sorted({result.model.label for result in trained}))
        raise UsageError(f"Choose a policy with --model: {labels}.")
    return latest(chosen)
