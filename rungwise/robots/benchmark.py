"""What every robot benchmark inherits: its kinds of model, and the stages that depend on them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rungwise.core.model import REFERENCES, Model, ModelIdentity
from rungwise.core.request import Profile
from rungwise.core.stage import Check, Evaluation, FilesRead, S, Stage, Step
from rungwise.episodes.settings import HUB_PREFIX, hub_source
from rungwise.policies import outside
from rungwise.policies.encoder_settings import revision_of
from rungwise.policies.outside import PolicyBenchmark
from rungwise.policies.outside.kinds import kind_of
from rungwise.training.runs import record_runs

if TYPE_CHECKING:
    from rungwise.core.results import Result
    from rungwise.core.sections import Section

Identity = Mapping[str, Any]


class RobotBenchmark(PolicyBenchmark[S]):
    """Accepts its scripted models, the models that it trains, and any policy of the user's."""

    scripts: Sequence[str] = REFERENCES
    trained_models: Sequence[str] = ()

    def trains(self, model: Model) -> bool:
        return model.spec in self.trained_models

    def accepts(self, model: Model) -> bool:
        return model.spec in self.scripts or self.trains(model) or outside.is_outside(model)

    def identify(self, evaluation: Evaluation[S]) -> ModelIdentity:
        is_ours = self.trains(evaluation.model)
        return self.pretrained_parts(evaluation) if is_ours else super().identify(evaluation)

    def pretrained_parts(self, evaluation: Evaluation[S]) -> ModelIdentity:
        """Weights that are trained here have no revision, but a backbone or an encoder has."""
        return ModelIdentity()

    def agent_identity(self, evaluation: Evaluation[S]) -> Identity:
        """What decides the agent's actions, besides weights that are trained here."""
        model = evaluation.model
        if self.trains(model):
            return self.run_settings(evaluation).acting
        return given_identity(evaluation) or {"reference": model.spec}

    def policy_stage(
        self,
        train: Callable[[Step[S]], None],
        identity: Callable[[Evaluation[S]], Identity],
        needs: Sequence[str],
        checks: Sequence[Check] = (),
    ) -> Stage[S]:
        """The stage `policy`. For a model that is not trained here it records no run."""

        def build(step: Step[S]) -> None:
            if self.trains(step.evaluation.model):
                train(step)
            else:
                record_runs(step.out, {})

        def identity_of(evaluation: Evaluation[S]) -> Identity:
            model = evaluation.model
            if self.trains(model):
                return identity(evaluation)
            return {"reference": model.spec} if model.spec in self.scripts else {"outside": True}

        return Stage(
            name="policy",
            description="The weights and the loss curve of each training seed.",
            build=build,
            identity=identity_of,
            pool="gpu",
            needs=needs,
            checks=checks,
        )

    def sections(self, results: Sequence["Result"]) -> Sequence["Section"]:
        from rungwise.robots.videos import rollouts_section, training_section

        return [*rollouts_section(results), *training_section(results)]


class HubSourceMixin(RobotBenchmark[S]):
    """Lets `--source` name a data set on the Hub, as `hf:ORG/NAME[@REV]` or `ORG/NAME`."""

    def resolve_source(self, source: str, relative_to: Path) -> str:
        return hub_source(source, relative_to) or super().resolve_source(source, relative_to)

    def dataset_name(self, source: str | None, profile: Profile, settings: S) -> str:
        if source and source.startswith(HUB_PREFIX):
            return source.removeprefix(HUB_PREFIX)
        return super().dataset_name(source, profile, settings)


def backbone_identity(evaluation: Evaluation[Any], name: str | None) -> ModelIdentity:
    """`pretrained_parts` of a policy whose only pretrained part is this backbone, if it has one."""
    facts = {"backbone": revision_of(name, evaluation.resources)} if name else {}
    return ModelIdentity(revision=facts.get("backbone"), facts=facts)


def given_identity(evaluation: Evaluation[Any]) -> Identity:
    """What decides the actions of a policy that the user gives. Empty for any other model."""
    return outside.identity(evaluation) if outside.is_outside(evaluation.model) else {}


def policy_files(evaluation: Evaluation[Any]) -> FilesRead:
    """`Stage.files` for a stage that runs the agent, which may be the user's code."""
    if not ((kind := kind_of(evaluation.model)) and kind.is_users_code):
        return FilesRead()
    from rungwise.remote.guest.reads import Reads
    from rungwise.remote.reads import UsersFiles

    return UsersFiles(evaluation.store, Reads(Path.cwd()))
