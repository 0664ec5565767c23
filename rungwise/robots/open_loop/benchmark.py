"""The declaration of an open-loop benchmark. The work of its stages is imported when they run."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rungwise.core.metrics import Metric
from rungwise.core.model import REFERENCES
from rungwise.core.request import Profile
from rungwise.core.scoring import trials_stage
from rungwise.core.stage import Check, Evaluation, S, Stage, Step
from rungwise.core.store.fingerprint import class_digest
from rungwise.core.trials import Scope, Trial
from rungwise.episodes.settings import SAMPLE
from rungwise.policies import PolicySettings, outside
from rungwise.robots.benchmark import HubSourceMixin, Identity, policy_files
from rungwise.robots.open_loop import HOLD_STILL

if TYPE_CHECKING:
    from rungwise.core.results import Result
    from rungwise.core.sections import Section
    from rungwise.robots.open_loop.held_out import HeldOut
    from rungwise.robots.training import TrainingData

PREDICTION_VERSION = 1  # raise it when the same settings give other predictions


def error_metrics(*names: str) -> tuple[Metric, ...]:
    return tuple(Metric(name=name, higher_is_better=False, bounds=(0, None)) for name in names)


class OpenLoopSuite(HubSourceMixin[S]):
    """A subclass ingests its data, and says what is trained on and what is held out."""

    named_sources = (SAMPLE,)
    scripts: Sequence[str] = (*REFERENCES, HOLD_STILL)
    metrics = error_metrics("error", "hold_still_error")
    trial_description: str  # what one row of `trials` is
    prediction_settings: set[str]  # those that decide what a policy is shown and asked for
    policy_checks: Sequence[Check] = ()
    stores_predictions = True  # in a stage of their own, or else `trials` makes them

    @abstractmethod
    def data_stages(self) -> Sequence[Stage[S]]:
        """The stages before `policy`."""

    @abstractmethod
    def policy_settings(self, evaluation: Evaluation[S]) -> PolicySettings: ...

    @abstractmethod
    def training_identity(self, evaluation: Evaluation[S]) -> Identity:
        """All that decides a training run, besides the data stages and the seed."""

    @abstractmethod
    def training_data(self, step: Step[S]) -> "TrainingData": ...

    @abstractmethod
    def held_out(self, step: Step[S]) -> "HeldOut": ...

    @abstractmethod
    def data_card(self, result: "Result") -> "Section": ...

    def stages(self) -> Sequence[Stage[S]]:
        data = self.data_stages()
        needs = [stage.name for stage in data]
        policy = Stage(
            name="policy",
            description="The weights and the loss curve of each training seed.",
            build=self.build_policy,
            identity=self.policy_identity,
            needs=needs,
            checks=self.policy_checks,
            pool="gpu",
        )
        trials = trials_stage(
            self.score,
            description=self.trial_description,
            identity=self._trials_identity,
            needs=(*needs, "predictions" if self.stores_predictions else "policy"),
        )
        if not self.stores_predictions:
            return (*data, policy, replace(trials, files=policy_files))
        predictions: Stage[S] = Stage(
            name="predictions",
            description="One row is the actions predicted from one frame of a held-out episode.",
            build=self._build_predictions,
            identity=lambda run: {**self.prediction_identity(run), "limit": run.request.limit},
            needs=(*needs, "policy"),
            files=policy_files,
            pool="gpu",
        )
        return (*data, policy, predictions, trials)

    def policy_identity(self, evaluation: Evaluation[Any]) -> Identity:
        if not self.trains(evaluation.model):
            return {}
        return {**self.training_identity(evaluation), "seeds": evaluation.settings.seeds}

    def build_policy(self, step: Step[S]) -> None:
        if self.trains(step.evaluation.model):
            from rungwise.robots.training import train_policies

            identity = {**self.training_identity(step.evaluation), "inputs": _data_digests(step)}
            policy = self.policy_settings(step.evaluation)
            train_policies(step, identity, policy, partial(self.training_data, step))

    def prediction_identity(self, evaluation: Evaluation[S]) -> Identity:
        """All that decides one episode's predictions, besides the stages before them."""
        model = evaluation.model
        return {
            **evaluation.settings.model_dump(include=self.prediction_settings),
            **(self.run_settings(evaluation).acting if self.trains(model) else {}),
            **(self.given_identity(evaluation) if outside.is_outside(model) else {}),
            "kind": model.kind,
            "version": PREDICTION_VERSION,
        }

    def given_identity(self, evaluation: Evaluation[S]) -> Identity:
        return outside.identity(evaluation) | {"epoch": evaluation.request.epoch}

    def score(self, step: Step[S]) -> tuple[Sequence[Trial], Scope]:
        from rungwise.robots.open_loop.predictions import predict, read_predictions
        from rungwise.robots.open_loop.scoring import score

        held_out = self.held_out(step)
        if self.stores_predictions:
            return score(step, held_out, read_predictions(step))
        return score(step, held_out, predict(step, held_out, self._journal_identity(step)))

    def sections(self, results: Sequence["Result"]) -> Sequence["Section"]:
        from rungwise.robots.open_loop.scoring import horizon_section
        from rungwise.robots.videos import training_section

        return [*horizon_section(results), *training_section(results), self.data_card(results[0])]

    def usual_source(self, profile: Profile) -> str:
        return SAMPLE

    def dataset_name(self, source: str | None, profile: Profile, settings: S) -> str:
        """A local file keeps its suffix."""
        source = source or self.usual_source(profile)
        path = Path(source)
        return path.name if path.is_absolute() else super().dataset_name(source, profile, settings)

    def _build_predictions(self, step: Step[S]) -> None:
        from rungwise.robots.open_loop.predictions import predict, write_predictions

        held_out = self.held_out(step)
        write_predictions(step, predict(step, held_out, self._journal_identity(step)))
        step.out.metadata["episodes"] = len(held_out.numbers)

    def _journal_identity(self, step: Step[S]) -> Identity:
        return {**self.prediction_identity(step.evaluation), "inputs": _data_digests(step)}

    def _trials_identity(self, evaluation: Evaluation[S]) -> Identity:
        code = {"code": class_digest(type(self))}
        if self.stores_predictions:
            return evaluation.settings.model_dump(include=self.prediction_settings) | code
        return {**self.prediction_identity(evaluation), **code}


def _data_digests(step: Step[Any]) -> dict[str, str]:
    return {name: artifact.digest for name, artifact in step.inputs.items() if name != "policy"}
