"""Official LIBERO, by openpi's protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from pydantic import Field, field_validator

from rungwise.benchmarks.libero import declarations as declared
from rungwise.benchmarks.libero.base import LiberoSuite
from rungwise.benchmarks.libero.official import identities
from rungwise.benchmarks.libero.official.installation import SIMULATOR
from rungwise.benchmarks.libero.official.plan import OPENPI, OfficialTask, Plan
from rungwise.benchmarks.libero.official.suites import (
    SUITES,
    USUAL,
    SuiteName,
    paper_tables,
    suite_tasks,
)
from rungwise.benchmarks.libero.settings import START_STATES, SharedSettings, official_profiles
from rungwise.core.errors import UsageError
from rungwise.core.request import Profile
from rungwise.core.results import Result
from rungwise.core.sampling import spread_over_rungs
from rungwise.core.sections import PaperTable
from rungwise.core.stage import Evaluation, Stage, Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.fingerprint import code_digest
from rungwise.robots import Phase
from rungwise.robots.benchmark import Identity

if TYPE_CHECKING:
    from pathlib import Path

    from rungwise.benchmarks.libero.official.simulation import OfficialScene

_TASKS_FILE = "tasks.json"
# The others need simulated demonstrations, and here they usually come from LIBERO's files.
_DEMONSTRATION_CHECKS = (declared.ALL_DEMONSTRATED,)


class SuiteSettings(SharedSettings):
    suites: tuple[SuiteName, ...] = Field(USUAL, min_length=1)
    """Any of spatial, object, goal, long and 90."""
    rollouts: int = Field(START_STATES, ge=1, le=START_STATES)
    """Rollouts of each task, from its first published start state on."""
    max_steps: int | None = Field(None, ge=1, le=10_000)
    """An episode ends after this many steps. By default openpi's limit for each suite."""

    @field_validator("suites", mode="before")
    @classmethod
    def _as_names(cls, names: object) -> object:
        """Accepts `90`, which the command line parses as a number."""
        listed = str(names).split(",") if isinstance(names, str | int) else names
        return [str(name).strip() for name in listed] if isinstance(listed, list | tuple) else names

    @field_validator("suites")
    @classmethod
    def _in_order(cls, names: tuple[SuiteName, ...]) -> tuple[SuiteName, ...]:
        return tuple(name for name in SUITES if name in names)


class Libero(LiberoSuite[SuiteSettings]):
    name = "libero"
    title = "LIBERO"
    description = "The official suites Spatial, Object, Goal, Long and 90, by openpi's protocol."
    rung_name = "suite"
    rungs_are_ordered = False
    simulator = SIMULATOR
    settings_type = SuiteSettings
    data_settings = ("max_steps", *LiberoSuite.data_settings)
    profiles = {
        name: {
            key: value for key, value in profile.items() if key not in ("max_steps", "seen_tasks")
        }
        for name, profile in official_profiles(
            demonstrations=20, rollouts=START_STATES, render_px=256
        ).items()
    }
    metrics = declared.METRICS[:1]
    default_models = ("random",)

    def data_stages(self) -> Sequence[Stage[SuiteSettings]]:
        return [
            Stage(
                name="tasks",
                description="One entry is one of LIBERO's tasks, with its instruction and BDDL.",
                build=_build_tasks,
                identity=lambda run: {
                    **identities.scene_identity(),
                    "suites": run.settings.suites,
                    "code": code_digest(suite_tasks.__module__),
                },
            ),
            Stage(
                name="demonstrations",
                description="One entry is one episode to learn from: the expert's, or a file's.",
                build=lambda s: self.simulation(s.evaluation, s.inputs).build_demonstrations(
                    s, _DEMONSTRATION_CHECKS
                ),
                identity=lambda run: identities.demonstrations_identity(run) | _sample_of(run),
                needs=("tasks",),
                checks=_DEMONSTRATION_CHECKS,
            ),
            self.policy_stage(
                lambda step: self.simulation(step.evaluation, step.inputs).build_policy(step),
                lambda run: identities.training_identity(run) | {"seeds": run.settings.seeds},
                ("tasks", "demonstrations"),
            ),
        ]

    def simulation(
        self, evaluation: Evaluation[SuiteSettings], inputs: Mapping[str, Artifact]
    ) -> "OfficialScene":
        from rungwise.benchmarks.libero.official.simulation import OfficialScene

        tasks = [OfficialTask(**row) for row in inputs["tasks"].read_json(_TASKS_FILE)]
        if max_steps := evaluation.settings.max_steps:
            tasks = [replace(task, max_steps=max_steps) for task in tasks]
        evaluated = spread_over_rungs(
            tasks, evaluation.request.limit, key=lambda task: task.name, rung=lambda task: task.rung
        )
        # LIBERO holds no task out: a policy is trained on the tasks that it is evaluated on.
        training = evaluated if self.trains(evaluation.model) else []
        plan = Plan(OPENPI, [suite.title for suite in SUITES.values()], training, tasks, evaluated)
        return OfficialScene(evaluation, inputs, plan)

    def rollouts_identity(self, evaluation: Evaluation[SuiteSettings], phase: Phase) -> Identity:
        return identities.rollouts_identity(evaluation)

    def dataset_name(self, source: str | None, profile: Profile, settings: SuiteSettings) -> str:
        return "-".join([self.name, *(() if settings.suites == USUAL else settings.suites)])

    def resolve_source(self, source: str, relative_to: "Path") -> str:
        raise UsageError(
            "libero has its own tasks. For demonstrations, set demonstration_files. For your own "
            "task files, run libero-combination with --set scene=official."
        )

    def paper_tables(self, results: Sequence[Result]) -> Sequence[PaperTable]:
        return list(paper_tables(results))


def _build_tasks(step: Step[SuiteSettings]) -> None:
    tasks = list(suite_tasks(step.evaluation.store.home, step.settings.suites))
    step.out.write_json(_TASKS_FILE, list(map(asdict, tasks)))
    step.out.metadata["tasks"] = len(tasks)


def _sample_of(run: Evaluation[SuiteSettings]) -> dict[str, int | None]:
    return {"limit": run.request.limit}


BENCHMARK = Libero()
