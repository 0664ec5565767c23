"""A process for each device of this machine, joined by torch's distributed package."""

import multiprocessing
import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from rungwise.core.compute import Compute
from rungwise.core.errors import RungwiseError, UsageError

Work = Callable[[int, Compute, Any], object]


def device_of(rank: int, compute: Compute) -> torch.device:
    device = compute.torch_device()
    if device.type != "cuda":
        return device
    index, found = (device.index or 0) + rank, torch.cuda.device_count()
    if index >= found:
        raise UsageError(
            f"Training needs cuda:{index}, and there are {found} GPUs. Lower compute.processes."
        )
    return torch.device("cuda", index)


@contextmanager
def process_group(compute: Compute, work: Work, job: object) -> Iterator[None]:
    """The caller is rank 0; `work(rank, compute, job)` runs in a new process for each other."""
    if compute.processes == 1:
        yield
        return
    device_of(compute.processes - 1, compute)
    with tempfile.TemporaryDirectory() as folder:
        meeting_place = Path(folder)
        others = [
            multiprocessing.get_context("spawn").Process(
                target=_run_rank, args=(rank, compute, meeting_place, work, job), daemon=True
            )
            for rank in range(1, compute.processes)
        ]
        try:
            for process in others:
                process.start()
            # Joining would wait half an hour for a process that died while it was starting.
            for rank, process in enumerate(others, start=1):
                while not (meeting_place / f"ready-{rank}").exists():
                    process.join(0.05)
                    if process.exitcode is not None:
                        raise RungwiseError(f"Training process {rank} failed to start.")
            with _joined(0, compute, meeting_place):
                yield
        finally:
            for process in others:
                if process.is_alive():
                    process.kill()
                    process.join()


def _run_rank(rank: int, compute: Compute, meeting_place: Path, work: Work, job: object) -> None:
    with _joined(rank, compute, meeting_place):
        work(rank, compute, job)


@contextmanager
def _joined(rank: int, compute: Compute, meeting_place: Path) -> Iterator[None]:
    device = device_of(rank, compute)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # The ranks share a machine, so they listen on the loopback interface alone.
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    os.environ.setdefault("GLOO_SOCKET_IFNAME", loopback)
    os.environ.setdefault("NCCL_SOCKET_IFNAME", loopback)
    (meeting_place / f"ready-{rank}").touch()
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(
        backend, (meeting_place / "store").as_uri(), world_size=compute.processes, rank=rank
    )
    try:
        yield
        distributed.barrier()
    finally:
        distributed.destroy_process_group()
