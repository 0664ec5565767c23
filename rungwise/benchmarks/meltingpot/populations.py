"""The populations under test. Their members have the interface of Melting Pot's own `Policy`."""

import random
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import IntEnum
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from rungwise.benchmarks.meltingpot.games import SubstrateSpec
from rungwise.core.errors import UsageError
from rungwise.core.model import Model
from rungwise.core.store.fingerprint import seed_from
from rungwise.core.store.imports import in_users_code, with_imports
from rungwise.remote.guest.making import paths_given_to_libraries, paths_in
from rungwise.remote.guest.reads import Reads, load_file
from rungwise.rl.user_code import errors_in


class StepType(IntEnum):
    FIRST, MID, LAST = range(3)

    def first(self) -> bool:
        return self is StepType.FIRST

    def mid(self) -> bool:
        return self is StepType.MID

    def last(self) -> bool:
        return self is StepType.LAST


class TimeStep(NamedTuple):
    """One player's step, laid out as `dm_env.TimeStep`, which need not be installed."""

    step_type: StepType
    reward: float
    discount: float
    observation: Mapping[str, Any]

    def first(self) -> bool:
        return self.step_type.first()

    def mid(self) -> bool:
        return self.step_type.mid()

    def last(self) -> bool:
        return self.step_type.last()


class Policy(Protocol):
    """One member may fill several seats at once, so its memory belongs in the state."""

    def initial_state(self) -> Any: ...

    def step(self, timestep: TimeStep, prev_state: Any) -> tuple[int, Any]: ...


class RandomPolicy:
    def __init__(self, action_count: int) -> None:
        self.action_count = action_count

    def initial_state(self) -> random.Random:
        return random.Random(random.getrandbits(64))

    def step(self, timestep: TimeStep, prev_state: random.Random) -> tuple[int, random.Random]:
        return prev_state.randrange(self.action_count), prev_state


class RandomPopulation:
    def policies(self, substrate: SubstrateSpec, role: str) -> Sequence[Policy]:
        return [RandomPolicy(substrate.action_count)]


def population_file(model: Model) -> Path | None:
    """The file in `python:FILE.py:CLASS`, or None for `random`."""
    if model.is_reference:
        return None
    if (file := Path(model.name.rpartition(":")[0])).suffix != ".py" or not file.is_file():
        raise UsageError(f"{model.spec} names no Python file. Write python:FILE.py:CLASS.")
    return file


class Population:
    """A model's policies, by substrate and role. `reads` has the files that they depend on."""

    def __init__(self, model: Model) -> None:
        self.file, self.reads = population_file(model), Reads(Path.cwd())
        self._source: Any = RandomPopulation()
        self._substrate = ""
        self._members: dict[str, list[Policy]] = {}
        if self.file is None:
            return
        name, kwargs = model.name.rpartition(":")[2], model.settings.get("kwargs", {})
        with errors_in(str(self.file)), paths_given_to_libraries() as paths:
            module, self.reads = load_file(self.file)
        # A module that was imported earlier in this process is not seen being read again.
        for source in with_imports([self.file.absolute()], in_users_code(self.file.absolute())):
            self.reads.add(str(source))
        self._note_paths([paths, kwargs])
        with self._loading(seed=0):
            if not hasattr(getattr(module, name, None), "policies"):
                raise LookupError(f"it has no class {name} with `policies(substrate, role)`.")
            self._source = getattr(module, name)(**kwargs)

    @contextmanager
    def running(self, seed: int) -> Iterator[None]:
        """For calls into the user's code. Seeds the generators that it may draw from."""
        random.seed(seed)
        np.random.seed(seed % 2**32)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)
        with errors_in(str(self.file) if self.file else None), self.reads.observing():
            yield

    def members(self, substrate: SubstrateSpec, role: str) -> list[Policy]:
        """Only one substrate's members are kept in memory."""
        if substrate.name != self._substrate:
            self._substrate, self._members = substrate.name, {}
        if role not in self._members:
            with self._loading(seed_from(substrate.name, role)):
                returned = self._source.policies(substrate, role)
                self._members[role] = _as_members(returned, f"'{role}' in {substrate.name}")
        return self._members[role]

    @contextmanager
    def _loading(self, seed: int) -> Iterator[None]:
        """For calls in which the user's code may load its weights."""
        with self.running(seed), paths_given_to_libraries() as paths:
            yield
        self._note_paths(paths)

    def _note_paths(self, values: list[Any]) -> None:
        """TensorFlow, ONNX and safetensors open files in compiled code, which Python cannot see."""
        if self.file:
            for path in paths_in(values, folders=True):
                self.reads.add(path, is_named=True)


def _as_members(returned: Any, seats: str) -> list[Policy]:
    """From a list, or from the mapping by name that Melting Pot's own evaluation takes."""
    if not isinstance(returned, Iterable | None):
        raise TypeError(f"`policies` must return a list of policies, and not {returned!r:.60}.")
    members = list(returned.values() if isinstance(returned, Mapping) else returned or ())
    if not members:
        raise ValueError(f"it gave no policy for {seats}.")
    for member, method in product(members, ("initial_state", "step")):
        if not hasattr(member, method):
            raise TypeError(f"the policy {member!r:.60} for {seats} has no method `{method}`.")
    return members
