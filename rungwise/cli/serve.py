"""`rungwise serve`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rungwise.cli.options import LabOption, SetOption, open_lab, results_of
from rungwise.cli.output import say
from rungwise.core.errors import UsageError

if TYPE_CHECKING:
    from rungwise.core.resources import Resources
    from rungwise.lab.lab import Lab
    from rungwise.policies.outside.serving import Served

_WHAT = (
    "A benchmark whose policy is trained, a policy's folder, lerobot:FOLDER, `gym` for an "
    "environment, `simulator` as a robot, or `robot` with --adapter."
)


def serve(
    what: Annotated[str, typer.Argument(metavar="WHAT", help=_WHAT)],
    model: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Of the benchmark's trained policies.")
    ] = None,
    dataset: Annotated[str | None, typer.Option(metavar="NAME", help="Of this set.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Of its training seeds.")] = None,
    prompt: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="A LeRobot data set to prompt it with.")
    ] = None,
    episode: Annotated[
        int | None, typer.Option(metavar="N", help="Of the prompt. By default the first.")
    ] = None,
    adapter: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="The class that drives a real arm.")
    ] = None,
    operator: Annotated[
        bool, typer.Option("--operator", help="Ask an operator for the simulator too.")
    ] = False,
    assignments: SetOption = None,
    host: Annotated[str, typer.Option(help="Beyond localhost, a key is required.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    lab_file: LabOption = None,
) -> None:
    """Serve a policy, an environment or a robot over openpi's websocket protocol."""
    from rungwise.core.model import Model
    from rungwise.lab import serving
    from rungwise.lab.assignments import nested, parse_assignments
    from rungwise.remote.server import Server

    lab, changes = open_lab(lab_file), nested(parse_assignments(assignments or ()))
    spec = Model(label=what, spec=what, settings=changes)
    if (what == "robot") != (adapter is not None):
        raise UsageError("A real arm is served by `rungwise serve robot --adapter FILE.py:NAME`.")
    with lab.resources() as resources:
        served = None
        if adapter:
            service = serving.robot_service(adapter, changes)
        elif what == "simulator":
            service = serving.simulator_service(lab, changes, has_operator=operator)
        elif spec.kind == "lerobot":
            service = serving.checkpoint_service(spec)
        elif hasattr(lab.benchmarks.get(what), "service"):
            service = serving.environment_service(lab, what, changes)
        else:
            served = _policy(lab, resources, what, model, dataset, seed, changes)
            if prompt:
                served = serving.prompted(served, prompt, episode, changes)
            elif changes or episode is not None:
                raise UsageError(
                    "Here --set and --episode describe the --prompt, and none is given."
                )
            served.policy.to(resources.compute.torch_device())
            service = serving.policy_service(served)
        if served is None and (model or dataset or prompt or (seed, episode) != (None, None)):
            raise UsageError(
                f"Only a policy that was trained here takes those options, not {what}."
            )
        server = Server(service, host, port)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a robot is stopped
        with suppress(KeyboardInterrupt):
            say(f"Serving {what} at {server.address}. Ctrl-C stops it.")
            server.run()


def _policy(
    lab: "Lab",
    resources: "Resources",
    what: str,
    model: str | None,
    dataset: str | None,
    seed: int | None,
    changes: dict[str, Any],
) -> "Served":
    from rungwise.lab import serving

    folder = Path(what.removeprefix("policy:")).expanduser()
    if what not in lab.benchmarks and folder.is_dir():
        stride = changes.pop("stride", 1)
        return serving.saved_policy(folder, seed, stride if isinstance(stride, int) else 0)
    trained = [
        result
        for result in results_of(lab, what)
        if serving.runs_behind(result) and dataset in (None, result.dataset)
    ]
    chosen = [result for result in trained if model in (None, result.model.label)]
    if len({result.model.label for result in chosen}) != 1:
        labels = ", ".join(sorted({result.model.label for result in trained}))
        raise UsageError(
            f"Choose a policy with --model: {labels}."
            if trained
            else f"{what} has no trained policy. `rungwise run {what}` trains them."
        )
    return serving.trained_policy(lab, max(chosen, key=lambda r: r.finished_at), resources, seed)
