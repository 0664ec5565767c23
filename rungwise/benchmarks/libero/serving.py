"""A policy that was trained here, ready for `rungwise serve`."""

from functools import lru_cache

from rungwise.benchmarks.libero.footage import INSTRUCTION
from rungwise.benchmarks.libero.instructions import embed
from rungwise.benchmarks.libero.settings import LiberoSettings
from rungwise.core.stage import Evaluation
from rungwise.policies.outside.serving import Served
from rungwise.policies.policy import Policy
from rungwise.training.runs import folder_of


def served(evaluation: Evaluation[LiberoSettings], run: str) -> Served:
    embedded = lru_cache(maxsize=1024)(lambda text: embed(evaluation, [text])[text])
    policy = Policy.load(folder_of(evaluation.store, run))
    return Served(policy, evaluation.settings.stride, {INSTRUCTION: embedded})
