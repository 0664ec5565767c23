"""Identifies the weights behind a policy server, and detects when they change.

A server that does not name its weights is probed: it is shown a few observations before its first
episode, and the same ones again later. A policy that samples its actions answers each several
times, and a permutation test compares the two sets of replies.
"""

import base64
import uuid
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from rungwise.core.errors import ModelUnavailableError
from rungwise.core.model import Model, ModelIdentity
from rungwise.core.stage import Evaluation
from rungwise.core.store import Store
from rungwise.core.store.fingerprint import canonical_json, fingerprint
from rungwise.policies.outside.settings import settings_of
from rungwise.remote.addresses import is_address
from rungwise.remote.client import Socket, server_metadata
from rungwise.remote.link import AttemptError, Message, NoAnswerError, Peer
from rungwise.remote.wire import pack, unpack

Ask = Callable[[Message], Message]
Actions = list[float]  # one reply, flattened; empty if the policy refused the observation

_PROBED = "~"  # in a revision, between the digest of the metadata and the name of probed weights
_METADATA_SHOWN = 1000  # characters
_NOISE = (0.0, 0.03, 0.1, 0.3)  # added to the vectors of a real observation, once for each probe
_SAMPLES = 8  # replies to each probe, from a policy that samples
_TOLERANCE = 1e-4  # of an action, for rounding that differs between runs
_PERMUTATIONS = 10_000  # so the same weights are taken for new ones once in as many checks


def identify(evaluation: Evaluation[Any]) -> ModelIdentity:
    model, settings = evaluation.model, settings_of(evaluation.model)
    metadata, fault = server_metadata(evaluation.store, model.spec, settings.api_key_env)
    revision, caveat = _revision(model, metadata), None
    if _needs_probes(model, metadata):
        revision = _probed_revision(evaluation, revision, ask=not (fault or evaluation.dry_run))
    if fault and not settings.revision:
        caveat = "The server cannot be asked, so this result is for the weights that it last had."
    shown = {"metadata": canonical_json(metadata)[:_METADATA_SHOWN]} if metadata else {}
    return ModelIdentity(revision=revision, facts={"endpoint": model.spec, **shown}, caveat=caveat)


class ServedWeights:
    """Checks that a server keeps the weights that the run began with. Others cannot change."""

    def __init__(self, evaluation: Evaluation[Any]) -> None:
        self._model, self._store = evaluation.model, evaluation.store
        self.is_served, self._must_probe = is_address(self._model.spec), False
        self._revision = (self.is_served and evaluation.model_identity.revision) or ""

    def check_metadata(self, metadata: Message) -> None:
        """Checks the metadata of each new connection against that of the first."""
        if not self.is_served:
            return
        server = _revision(self._model, metadata)
        if server != self._revision and not self._revision.startswith(server + _PROBED):
            raise ModelUnavailableError(
                f"{self._model.spec} has changed since the run began. Run again; or, if only "
                "its metadata varies, declare a `revision`."
            )
        self._must_probe = _needs_probes(self._model, metadata)

    def verify(self, ask: Callable[[Message], Message], first: Message | None) -> None:
        """Records how new weights reply to the `first` observation, or probes known ones."""
        if not self._must_probe:
            return
        server, is_probed, _ = self._revision.partition(_PROBED)
        probes = Probes.load(self._store, server)
        if probes and probes.revision == self._revision:
            is_same = probes.are_repeated_by(ask)
        elif (is_same := bool(is_probed and first)) and first:
            key = settings_of(self._model).actions_key
            Probes.record(self._revision, first, key, ask).save(self._store, server)
        if not is_same:
            raise ModelUnavailableError(
                f"{self._model.spec} may have other weights than when the run began. Run again."
            )
        self._must_probe = False


class Probes(BaseModel):
    """What the weights called `revision` replied."""

    revision: str
    observation: str  # packed, in base 64
    actions_key: str
    replies: list[list[Actions]]  # for each probe

    @classmethod
    def record(cls, revision: str, observation: Message, actions_key: str, ask: Ask) -> Self:
        packed = base64.b64encode(pack(observation)).decode()
        probes = cls(revision=revision, observation=packed, actions_key=actions_key, replies=[])
        probes.replies = probes._asked(ask, times=2)
        if not all(_are_close(*pair) for pair in probes.replies):
            probes.replies = probes._asked(ask, times=_SAMPLES)
        return probes

    @classmethod
    def load(cls, store: Store, server: str) -> Self | None:
        try:
            return cls.model_validate(store.read_state(f"policies/{server}"))
        except ValidationError:
            return None

    def save(self, store: Store, server: str) -> None:
        store.write_state(f"policies/{server}", self.model_dump())

    def are_repeated_by(self, ask: Ask) -> bool:
        if len(self.replies[0]) == _SAMPLES:
            return are_alike(self.replies, self._asked(ask, times=_SAMPLES))
        pairs = zip(self.replies, self._asked(ask, times=1), strict=True)
        return all(_are_close(before[0], now[0]) for before, now in pairs)

    def _asked(self, ask: Ask, times: int) -> list[list[Actions]]:
        observation, rng = unpack(base64.b64decode(self.observation)), np.random.RandomState(0)
        probes = [_with_noise(observation, scale, rng) for scale in _NOISE]
        return [[self._actions(ask, probe) for _ in range(times)] for probe in probes]

    def _actions(self, ask: Ask, probe: Message) -> Actions:
        try:
            actions = np.array(ask(probe)[self.actions_key], np.float64).ravel()
        except NoAnswerError:
            raise
        except (AttemptError, KeyError, TypeError, ValueError):
            return []
        return actions.tolist() if np.isfinite(actions).all() else []


def are_alike(before: list[list[Actions]], now: list[list[Actions]]) -> bool:
    """False if the two sets of replies are further apart than in any shuffle of them."""
    rng, distances = np.random.default_rng(0), np.zeros(1 + _PERMUTATIONS)
    for old, new in zip(before, now, strict=True):
        sizes = [{len(actions) for actions in replies} for replies in (old, new)]
        if not sizes[0] & sizes[1]:
            return False
        if len(sizes[0] | sizes[1]) == 1:
            sides = np.tile(np.repeat([1.0, -1.0], [len(old), len(new)]), (len(distances), 1))
            sides[1:] = rng.permuted(sides[1:], axis=1)
            distances += _energy_distances(np.array([*old, *new]), sides)
    return bool(distances[1:].max() >= distances[0] - 1e-9)


def _needs_probes(model: Model, metadata: Message) -> bool:
    """Whether only its replies can tell which weights a server has."""
    return not (settings_of(model).revision or _names_its_weights(metadata))


def _revision(model: Model, metadata: Message) -> str:
    declared = settings_of(model).revision
    if _names_its_weights(metadata):
        return "+".join(filter(None, [declared, fingerprint(metadata)]))
    # Checkpoints take turns on one port. Each label has probes of its own to tell them apart.
    return declared or fingerprint([model.spec, model.label, metadata])


def _probed_revision(evaluation: Evaluation[Any], server: str, *, ask: bool) -> str:
    """The stored revision if the server still replies as it did, or else a new one."""
    probes, settings = Probes.load(evaluation.store, server), settings_of(evaluation.model)
    if not ask:
        return probes.revision if probes else server
    peer = Peer(partial(Socket, evaluation.model.spec, settings.api_key_env), lambda _: None)
    with closing(peer), suppress(NoAnswerError):
        if probes and probes.are_repeated_by(partial(peer.ask, timeout_s=settings.first_reply_s)):
            return probes.revision
    return f"{server}{_PROBED}{uuid.uuid4().hex[:8]}"


def _names_its_weights(metadata: Message) -> bool:
    return isinstance(declared := metadata.get("rungwise"), dict) and "revision" in declared


def _energy_distances(replies: NDArray[Any], sides: NDArray[Any]) -> NDArray[Any]:
    """Székely and Rizzo's two-sample statistic, for each row of `sides`, which hold 1 and -1."""
    scaled = replies / np.maximum(replies.std(axis=0), _TOLERANCE)
    apart = np.linalg.norm(scaled[:, None] - scaled[None], axis=-1)
    return np.asarray(-((sides @ apart) * sides).sum(axis=1))


def _are_close(one: Actions, other: Actions) -> bool:
    return len(one) == len(other) and np.allclose(one, other, rtol=_TOLERANCE, atol=_TOLERANCE)


def _with_noise(value: Any, scale: float, rng: np.random.RandomState) -> Any:
    """`RandomState` draws the same numbers in every version of NumPy."""
    if isinstance(value, Mapping):
        return {key: _with_noise(inner, scale, rng) for key, inner in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.ndim == 1:
        return (value + scale * rng.standard_normal(value.shape)).astype(value.dtype)
    return value
