"""A user's class as a policy: `reset(seed)`, then `act(observation)` for an action or a chunk.

With `reset_batch(seeds)` and `act_batch(observations)` it is given several episodes at once. Its
attributes `inputs` and `image_px` may say which observations it reads, and at what size.
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from . import making
from .reads import is_installed, stamp

if TYPE_CHECKING:
    from collections.abc import Mapping

_OURS = ("reset", "seed", "whole_chunk")  # the keys of a message that are no observation


class Host:
    def __init__(self, setup: Mapping[str, Any]) -> None:
        name, kwargs = setup["name"], setup["kwargs"]
        place, _, own = name.rpartition(":")
        if not callable(kind := getattr(making.imported(place), own, None)):
            raise LookupError(f"{place} has no class {own}")
        self._reads = making.reads_of(name)
        self._note_files(kwargs)
        with self._reads.observing(), making.paths_given_to_libraries() as paths:
            self._policy = policy = kind(**kwargs)
        self._note_files(paths)
        if not place.endswith(".py"):
            self._note_installed_code(place.partition(".")[0])
        takes_batches = hasattr(policy, "act_batch")
        for method in ("reset_batch", "act_batch") if takes_batches else ("reset", "act"):
            if not hasattr(policy, method):
                raise TypeError(f"{own} has no method {method}")
        inputs = getattr(policy, "inputs", None)
        self.metadata = {
            "rungwise": {"keeps_history": True},
            "takes_batches": takes_batches,
            "tells_reads": True,
            "settings": {
                "preset": "native",
                "inputs": {} if inputs is None else {key: key for key in inputs or ["prompt"]},
                "image_px": getattr(policy, "image_px", None),
            },
        }

    def answer(self, message: Mapping[str, Any]) -> dict[str, Any]:
        if message.get("do") == "reads":
            return {"reads": [[str(self._reads.folder), self._reads.stamps]]}
        with self._reads.observing():
            if "batch" not in message:
                if message.get("reset"):
                    self._policy.reset(message["seed"])
                return _reply(self._policy.act(_observation(message)))
            batch = message["batch"]
            if batch[0].get("reset"):
                self._policy.reset_batch([each["seed"] for each in batch])
            actions = self._policy.act_batch([_observation(each) for each in batch])
        if len(actions) != len(batch):
            raise ValueError(f"act_batch gave {len(actions)} results for {len(batch)} episodes")
        return {"batch": [_reply(each) for each in actions]}

    def close(self) -> None:
        self._policy = None

    def _note_files(self, paths: Any) -> None:
        """A compiled library may open these, which Python cannot see."""
        for file in making.files_in(paths, folders=True):
            self._reads.add(file, is_named=True)

    def _note_installed_code(self, package: str) -> None:
        """`Reads` leaves installed packages out, yet this one is the policy itself."""
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__file__", None) if name.partition(".")[0] == package else None
            if file and is_installed(file):
                self._reads.stamps[file] = stamp(Path(file))


def _observation(message: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in message.items() if key not in _OURS}


def _reply(actions: Any) -> dict[str, Any]:
    if hasattr(actions, "detach"):  # a torch tensor
        actions = actions.detach().float().cpu().numpy()
    if (values := np.asarray(actions)).dtype.kind not in "biuf":
        raise TypeError(f"act gave {actions!r:.60}, and not an array of numbers")
    return {"actions": values}
