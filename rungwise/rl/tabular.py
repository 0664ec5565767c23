"""Compiled helpers for tabular learners. They work in place, and allocate nothing."""

import numpy as np

from rungwise.core.utils.compiled import compiled
from rungwise.rl.grids import Floats


@compiled
def softmax(logits: Floats, out: Floats) -> float:
    """Fills `out` with the probabilities, and returns their entropy in nats."""
    highest, total, weighted = logits[0], 0.0, 0.0
    for logit in logits:
        highest = max(highest, logit)
    for index in range(len(out)):
        out[index] = np.exp(logits[index] - highest)
        total += out[index]
        weighted += out[index] * (logits[index] - highest)
    for index in range(len(out)):
        out[index] /= total
    return float(np.log(total) - weighted / total)


@compiled
def draw(probabilities: Floats, rng: np.random.Generator) -> int:
    left = rng.random()
    for index in range(len(probabilities) - 1):
        left -= probabilities[index]
        if left < 0:
            return index
    return len(probabilities) - 1


@compiled
def add_policy_gradient(
    gradient: Floats, policy: Floats, action: int, advantage: float, entropy_weight: float
) -> None:
    """Adds the gradient, in the logits, of advantage × log π(action) + weight × entropy."""
    entropy = 0.0
    for share in policy:
        entropy -= share * np.log(share + 1e-30)
    for index, share in enumerate(policy):
        gradient[index] += advantage * ((index == action) - share)
        gradient[index] -= entropy_weight * share * (np.log(share + 1e-30) + entropy)


@compiled
def adam_ascent(
    weights: Floats, gradient: Floats, moments: Floats, update: int, rate: float
) -> None:
    """One Adam step of gradient ascent, which then zeroes `gradient`. `moments` is (2, weights)."""
    rate *= np.sqrt(1 - 0.999**update) / (1 - 0.9**update)
    mean, square = moments[0], moments[1]
    for index in range(len(weights)):
        # The tiny terms keep unused entries from decaying into subnormal numbers, which are slow.
        mean[index] = 0.9 * mean[index] + 0.1 * gradient[index] + 1e-100
        square[index] = 0.999 * square[index] + 0.001 * gradient[index] ** 2 + 1e-100
        weights[index] += rate * mean[index] / (np.sqrt(square[index]) + 1e-8)
        gradient[index] = 0.0
