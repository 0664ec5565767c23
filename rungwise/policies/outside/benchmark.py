"""The base class of benchmarks that accept a policy from the user."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from rungwise.core.benchmark import Benchmark
from rungwise.core.errors import RungwiseError
from rungwise.core.model import Model, ModelIdentity
from rungwise.core.settings import Settings
from rungwise.core.stage import Evaluation, S
from rungwise.policies.outside.kinds import is_outside, kind_of
from rungwise.policies.outside.saved import RunSettings
from rungwise.policies.outside.settings import OutsideSettings
from rungwise.training.runs import folder_of

if TYPE_CHECKING:
    from rungwise.policies.outside.serving import Served


class PolicyBenchmark(Benchmark[S]):
    """A subclass adds the variants that it trains. `rungwise.robots` runs the rollouts."""

    plays_on_robot = False  # True if `robot.address` sends its rollouts there

    def accepts(self, model: Model) -> bool:
        return model.is_reference or is_outside(model)

    def model_settings(self, model: Model) -> type[Settings]:
        return OutsideSettings if is_outside(model) else Settings

    def identify(self, evaluation: Evaluation[S]) -> ModelIdentity:
        kind = kind_of(evaluation.model)
        return kind.identify(evaluation) if kind else ModelIdentity()

    def run_settings(self, evaluation: Evaluation[S]) -> RunSettings:
        """How the policy that it trains is run: here, served, or from an exported folder."""
        return RunSettings()

    def served(self, evaluation: Evaluation[S], run: str) -> "Served":
        """One training run of its stage `policy`, for `rungwise serve`."""
        from rungwise.policies.outside.serving import load_served

        folder = folder_of(evaluation.store, run)
        return load_served(folder, self.run_settings(evaluation), evaluation.resources)

    def task_from(self, described: Mapping[str, Any]) -> Any:
        """Builds the served simulator's task from the description that a remote robot is sent."""
        raise RungwiseError(f"The simulator cannot set up the tasks of {self.name}.")
