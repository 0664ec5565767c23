"""A small task for policies and the training loop: walk to a goal that only the prompt shows."""

import os
import signal
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rungwise.policies import Anchor, BatchSettings, PolicySettings, Scale, Spaces
from rungwise.policies.data import Demonstrations, Sampler
from rungwise.policies.policy import Policy
from rungwise.training import TrainingSettings
from rungwise.training.loop import Job

SPACES = Spaces(
    images={"observation.camera": (8, 8)},
    vectors={"observation.state": Scale(centre=(0,), spread=(1,))},
    action=Scale(centre=(0,), spread=(1,)),
    anchor=Anchor(key="observation.state", reach=(1,)),
)
TINY = {
    "width": 32,
    "layers": 1,
    "heads": 2,
    "head_widths": (32,),
    "horizon_steps": 4,
    "executed_steps": 2,
    "chunk_steps": 2,
    "chunk_overlap_steps": 0,
}


def walks(goals, seed=0):
    """An episode for each goal. It waits two steps at a random place, then jumps to the goal."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(3, 6, len(goals))
    states = np.concatenate(
        [
            [rng.uniform(-1, 1)] * 2 + [goal] * (n - 2)
            for goal, n in zip(goals, lengths, strict=True)
        ]
    )[:, None].astype(np.float32)
    brightness = (128 + 120 * states[:, :, None, None]).astype(np.uint8)
    return Demonstrations(
        images={"observation.camera": np.tile(brightness, (1, 8, 8, 3))},
        vectors={"observation.state": states},
        actions=np.repeat(goals, lengths)[:, None].astype(np.float32),
        lengths=lengths,
        tasks=np.unique(goals, return_inverse=True)[1],
    )


def job(checkpoint=None, updates=12, seed=0, **changes):
    settings = PolicySettings(**TINY | changes)
    demonstrations = walks(np.linspace(-1, 1, 50).repeat(4))
    return Job(
        partial(Policy, SPACES, settings),
        Sampler(demonstrations, settings, BatchSettings(prompts=16, windows=2)),
        TrainingSettings(updates=updates, learning_rate=1e-2),
        checkpoint,
        seed,
        checkpoint_every_s=0,
    )


@dataclass
class DiesAt:
    """Kills its own process when asked for one batch too many."""

    batch: int
    next_batch: Sampler

    def __call__(self, rng):
        self.batch -= 1
        if not self.batch:
            os.kill(os.getpid(), signal.SIGKILL)
        return self.next_batch(rng)


class Batches(list):
    def to(self, device):
        return self


class OnSeveralBatches(Policy):
    def forward(self, batches):
        return sum(Policy.forward(self, batch) for batch in batches) / len(batches)


def both_ranks(work):
    """The job for one process that sees, at each update, the batches of ranks 0 and 1."""
    updates = iter(range(work.settings.updates))

    def next_batches(_):
        update = next(updates)
        rngs = [np.random.default_rng([work.seed, update, rank]) for rank in (0, 1)]
        for rng in rngs:
            rng.integers(2**63)  # the loop's draw of torch's seed
        return Batches(map(work.next_batch, rngs))

    build = partial(OnSeveralBatches, *work.build_model.args)
    return replace(work, build_model=build, next_batch=next_batches)
