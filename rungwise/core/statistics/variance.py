"""The sampling variance of an estimate, from each unit's influence on it.

Items and training seeds are crossed, so the variance has a part for each, after Cameron, Gelbach
and Miller (2011). Each part takes its own Student's t: three seeds stay three, however many items.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from rungwise.core.statistics.reducers import Codes, Floats
from rungwise.core.statistics.sample import Sample, combine, distinct

TAIL = 0.025
Z = float(ndtri(1 - TAIL))


@dataclass(frozen=True)
class VarianceComponents:
    """An estimate's variance between clusters and between seeds, with degrees of freedom."""

    variance: float  # between clusters
    dof: float
    seed_variance: float = 0.0  # between training seeds
    seed_dof: float = 1.0
    shared_variance: float = 0.0  # the noise that both of them contain

    def margin(self, tail: float = TAIL) -> float:
        """The one-sided margin of error, exceeded with probability `tail`."""
        return math.hypot(
            t_critical(self.dof, tail) * math.sqrt(self.variance), self.seed_margin(tail)
        )

    def seed_margin(self, tail: float = TAIL) -> float:
        """What training seeds add to the margin, in quadrature."""
        t, z = t_critical(self.seed_dof, tail), -float(ndtri(tail))
        # With three seeds, taking off t² times the shared noise covers too little, and z² times it
        # too much. perf/interval_coverage.py measures what t·z covers.
        return math.sqrt(max(t**2 * self.seed_variance - t * z * self.shared_variance, 0.0))


def t_critical(dof: float, tail: float = TAIL) -> float:
    """The critical value of Student's t."""
    return -float(stdtrit(max(dof, 1.0), tail))


def independent_parts(sample: Sample) -> Codes:
    """The clusters. Where seeds repeat a single item, as in a study of learning, the seeds."""
    return sample.cluster if sample.clusters > 1 else sample.seed


def effective_count(sample: Sample) -> float:
    """Kish's number of equally weighted parts that would be as informative."""
    return 1 / float(np.sum(np.bincount(independent_parts(sample), sample.weights) ** 2))


def variance_components(sample: Sample, influences: Floats) -> VarianceComponents:
    """The variance from `influences`, the units' influences on the estimate, which sum to zero."""
    parts = independent_parts(sample)
    count = effective_count(sample)
    variance = squared_totals(parts, influences * leverage_correction(sample, parts))
    if sample.clusters == 1 or sample.seeds == 1:
        return VarianceComponents(variance, count - 1)
    by_seed = squared_totals(sample.seed, influences * leverage_correction(sample, sample.seed))
    shared = shared_noise(sample.cluster, sample.seed, influences)
    return VarianceComponents(variance, count - 1, by_seed, sample.seeds - 1, shared)


def leverage_correction(sample: Sample, parts: Codes) -> Floats:
    """The small-sample leverage correction of Bell and McCaffrey (2002)."""
    leverage = np.bincount(parts, sample.weights)[parts]
    return np.asarray(1 / np.sqrt(np.maximum(1 - leverage, 1e-9)))


def shared_noise(cluster: Codes, seed: Codes, influences: Floats) -> float:
    """The noise within a cluster from seed to seed, which both parts of the variance contain."""
    cell = combine(cluster, seed)
    clusters, cells = distinct(cluster), distinct(cell)
    if cells == clusters:  # each cluster has only one seed
        return squared_totals(cluster, influences)
    cluster_of = np.zeros(int(cell.max()) + 1, np.intp)
    cluster_of[cell] = cluster
    seed_of = np.zeros_like(cluster_of)
    seed_of[cell] = seed
    residuals = np.bincount(cell, influences).astype(np.float64)
    for group in (cluster_of, seed_of):
        means = np.bincount(group, residuals) / np.maximum(np.bincount(group), 1)
        residuals = residuals - means[group]
    return float(np.sum(residuals**2)) * cells / max(cells - clusters - distinct(seed) + 1, 1)


def squared_totals(groups: Codes, influences: Floats) -> float:
    return float(np.sum(np.bincount(groups, influences) ** 2))
