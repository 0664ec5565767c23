"""The proxy point and the tuned weights, as the shared stages store them."""

from typing import Self

from pydantic import BaseModel

from rungwise.core.store.artifact import Artifact, Draft

_FILE = "findings.json"
Curves = dict[str, list[tuple[float, float]]]  # each quantity as (update, value)


class _Stored(BaseModel):
    @classmethod
    def read(cls, artifact: Artifact) -> Self:
        return cls.model_validate(artifact.read_json(_FILE))

    def write(self, out: Draft) -> None:
        out.write_json(_FILE, self.model_dump())


class ProbeRun(BaseModel):
    """One run of phase 1."""

    overlap_weight: float
    curves: Curves


class ProxyPoint(_Stored):
    thresholds: tuple[float, float]  # overlap, intent
    fitted_score: float
    probes: list[ProbeRun]


class Candidate(BaseModel):
    """One tuning run of fixed-weight PPO."""

    overlap_weight: float
    kl_target: float
    score: float


class TunedWeights(_Stored):
    candidates: list[Candidate]

    @property
    def best(self) -> Candidate:
        return max(self.candidates, key=lambda candidate: candidate.score)
