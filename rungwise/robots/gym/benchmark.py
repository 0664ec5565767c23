"""`GymSuite`: its stages and their identities. The code that builds them is imported on use."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rungwise.core.metrics import Metric
from rungwise.core.model import REFERENCES, Model, ModelIdentity
from rungwise.core.settings import Settings
from rungwise.core.stage import Check, Evaluation, FilesRead, Stage, Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.digests import content_digest
from rungwise.core.store.fingerprint import code_digest
from rungwise.policies import ACTING_SETTINGS, outside
from rungwise.policies.outside.kinds import is_folder
from rungwise.policies.outside.saved import RunSettings, reads_prompts
from rungwise.policies.outside.settings import settings_of
from rungwise.robots.benchmark import Identity, backbone_identity
from rungwise.robots.gym.settings import PROFILES, TRAINED, S, Task
from rungwise.robots.suite import Phase, SimSuite
from rungwise.training.runs import compute_identity

if TYPE_CHECKING:
    from rungwise.core.results import Result
    from rungwise.core.sections import Section
    from rungwise.remote.link import Message
    from rungwise.robots.gym.envs import EnvConfig
    from rungwise.robots.gym.simulation import GymSimulation

# Raise one when the same settings give other results. A golden test tells when.
VERSIONS = {"demonstrations": 1, "training": 1, "rollouts": 1}

STARTS_REPEAT = Check(
    "a_seed_gives_one_start", "Two resets with one seed give the same start.", blocking=False
)
DEMONSTRATED = Check("demonstrations_are_valid", "The data set reads, or the expert succeeds.")


class GymSuite(SimSuite[S]):
    """A subclass gives its `tasks`, and the `python` that they run in."""

    rung_name = "task"
    phases = (
        Phase(needs=("environment", "demonstrations"), optional_needs=("demonstrations", "policy")),
    )
    profiles = PROFILES
    trained_models = TRAINED
    default_models: Sequence[str] = REFERENCES
    metrics = (
        Metric(name="success"),
        Metric(name="return", bounds=(None, None)),
        Metric(name="best_reward", bounds=(None, None)),
    )

    @abstractmethod
    def tasks(self, settings: S) -> Sequence[Task]: ...

    def python(self, evaluation: Evaluation[S]) -> str | None:
        """The Python or virtual environment of the simulator. None is this process."""
        return None

    def env_config(self, evaluation: Evaluation[S]) -> "EnvConfig":
        from rungwise.robots.gym.envs import EnvConfig

        return EnvConfig.of(
            self.tasks(evaluation.settings), evaluation.settings, self.python(evaluation)
        )

    def describe(self, evaluation: Evaluation[S]) -> "Message":
        """The tasks, and the versions of what simulates them. Every later stage depends on it."""
        return self.env_config(evaluation).describe(evaluation.store)

    def simulation(
        self, evaluation: Evaluation[S], inputs: Mapping[str, Artifact]
    ) -> "GymSimulation[S]":
        from rungwise.robots.gym.simulation import GymSimulation

        return GymSimulation(evaluation, inputs, self)

    def data_stages(self) -> Sequence[Stage[S]]:
        return (
            Stage(
                name="environment",
                description="One entry is one task, beside the versions of what simulates it.",
                build=self._build_environment,
                identity=self._environment_identity,
                files=self.files_read,
                checks=(STARTS_REPEAT,),
            ),
            Stage(
                name="demonstrations",
                description="One file is one episode to learn from: the expert's, or the source's.",
                build=self._build_demonstrations,
                identity=self._demonstrations_identity,
                needs=("environment",),
                files=self.files_read,
                checks=(DEMONSTRATED,),
            ),
            Stage(
                name="policy",
                description="The weights and the loss curve of each training seed.",
                build=self._build_policy,
                identity=lambda evaluation: (
                    {**self._training_identity(evaluation), "seeds": evaluation.settings.seeds}
                    if self.trains(evaluation.model)
                    else {}
                ),
                needs=("demonstrations",),
                pool="gpu",
            ),
        )

    def metrics_for(self, settings: S) -> Sequence[Metric]:
        return sorted(self.metrics, key=lambda metric: metric.name != settings.rank_by)

    def model_settings(self, model: Model) -> type[Settings]:
        """`inputs` tell a policy that learned from a data set which observations are which."""
        return outside.OutsideSettings if self.trains(model) else super().model_settings(model)

    def pretrained_parts(self, evaluation: Evaluation[S]) -> ModelIdentity:
        return backbone_identity(
            evaluation, evaluation.settings.policy(evaluation.model.spec).backbone
        )

    def run_settings(self, evaluation: Evaluation[S]) -> RunSettings:
        policy = evaluation.settings.policy(evaluation.model.spec)
        return RunSettings(acting=policy.model_dump(include=ACTING_SETTINGS))

    def sections(self, results: Sequence["Result"]) -> Sequence["Section"]:
        from rungwise.robots.gym.scoring import versions_section

        return [*super().sections(results), *versions_section(results[0])]

    def _environment_identity(self, evaluation: Evaluation[S]) -> Identity:
        return {**self.describe(evaluation), "code": code_digest("rungwise.remote.guest.reads")}

    def _demonstrations_identity(self, evaluation: Evaluation[S]) -> Identity:
        model, source = evaluation.model, evaluation.request.source
        is_prompted = reads_prompts(Path(model.name)) if is_folder(model) else bool(source)
        if model.is_reference or not (self.trains(model) or is_prompted):
            return {}
        names = {"observations", "image_px"}
        names |= set() if source else {"demonstrations", "action_noise", "max_steps"}
        return {
            **evaluation.settings.model_dump(include=names),
            "source": source and content_digest(evaluation.store, Path(source)),
            "version": VERSIONS["demonstrations"],
        }

    def _training_identity(self, evaluation: Evaluation[S]) -> Identity:
        policy = evaluation.settings.policy(evaluation.model.spec)
        return {
            **evaluation.settings.model_dump(include={"anchor", "batch", "training"}),
            "policy": policy.model_dump(exclude={*ACTING_SETTINGS, "backbone"}),
            "backbone": evaluation.model_identity.revision,
            **compute_identity(evaluation),
            "version": VERSIONS["training"],
        }

    def episode_identity(self, evaluation: Evaluation[S]) -> dict[str, Any]:
        """All that decides one episode, besides its task, its seed and trained weights."""
        model = evaluation.model
        return {
            **self.agent_identity(evaluation),
            **({"shown": settings_of(model).hashed()} if self.trains(model) else {}),
            "max_steps": evaluation.settings.max_steps,
            "version": VERSIONS["rollouts"],
        }

    def rollouts_identity(self, evaluation: Evaluation[S], phase: Phase) -> dict[str, Any]:
        return {
            **self.episode_identity(evaluation),
            **evaluation.settings.model_dump(include={"episodes", "first_seed", "videos"}),
            "limit": evaluation.request.limit,
            "epoch": evaluation.request.epoch,
        }

    def trials_identity(self, evaluation: Evaluation[S]) -> Identity:
        return {
            **super().trials_identity(evaluation),
            **evaluation.settings.model_dump(include={"success_return", "rank_by"}),
            "rungs": [task.rung for task in self.tasks(evaluation.settings)],
        }

    def files_read(self, evaluation: Evaluation[S]) -> FilesRead:
        from rungwise.robots.gym.envs import files_beside

        return files_beside(self.tasks(evaluation.settings), evaluation.store)

    def _build_environment(self, step: Step[S]) -> None:
        from rungwise.robots.gym.checking import build_environment

        described, config = self.describe(step.evaluation), self.env_config(step.evaluation)
        step.out.record_check(STARTS_REPEAT.name, build_environment(step, described, config))

    def _build_demonstrations(self, step: Step[S]) -> None:
        findings = []
        if identity := self._demonstrations_identity(step.evaluation):
            from rungwise.robots.gym.demonstrations import build_demonstrations

            findings = build_demonstrations(step, identity, self.env_config(step.evaluation))
        step.out.record_check(DEMONSTRATED.name, findings)

    def _build_policy(self, step: Step[S]) -> None:
        if self.trains(step.evaluation.model):
            from rungwise.robots.gym.learning import build_policy

            build_policy(step, self._training_identity(step.evaluation))
