"""The shape of a study: setups → (what all methods share) → runs → trials.

A model is a learning method, such as a bonus or its control. Each method runs once in each
condition with each seed, and each run is cached by itself, so more seeds cost only the new ones.
"""

import time
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from rungwise.core.benchmark import Benchmark
from rungwise.core.claims import Cell, Difference, Precondition
from rungwise.core.errors import UsageError
from rungwise.core.model import Model
from rungwise.core.scoring import trials_stage
from rungwise.core.settings import Seeds, Settings
from rungwise.core.stage import Evaluation, Stage, Step
from rungwise.core.store.fingerprint import CodeDigest, code_digest, fingerprint
from rungwise.core.trials import Scope, Trial
from rungwise.rl.outcomes import OUTCOMES_FILE, Outcome, RunRecord

SETUPS_FILE, RUN_FILE = "setups.json", "run.json"


class StudySettings(Settings):
    seeds: Seeds = (0, 1, 2, 3, 4)
    """Each method runs once with each seed. The defaults were chosen on seeds from 100 up."""


S = TypeVar("S", bound=StudySettings)


@dataclass(frozen=True)
class StudyRun(Generic[S]):
    """One method in one condition with one seed."""

    condition: str | None
    seed: int
    step: Step[S]  # for the shared stages' artifacts, the resources and a workspace

    @property
    def method(self) -> str:
        return self.step.evaluation.model.spec

    @property
    def settings(self) -> S:
        return self.step.settings


class Study(Benchmark[S]):
    """A subclass lists its methods as `default_models`, and says how one of them learns."""

    # Raise it when a run's outcome changes. Each study has a test that pins one run.
    version: int
    # Settings that only choose which runs are made. They are left out of a run's identity.
    selection_settings = frozenset({"seeds"})

    @abstractmethod
    def learn(self, run: StudyRun[S]) -> Outcome:
        """Trains and evaluates one run. It must be deterministic."""

    @abstractmethod
    def protocol(self, settings: S) -> str:
        """A few sentences for the page. They say whether this is the paper's own experiment."""

    @abstractmethod
    def stand_in(self, settings: S) -> str | None:
        """What stands in for the paper's experiment, as a phrase, or None if this is it."""

    def conditions(self, settings: S) -> Sequence[str | None]:
        return (None,)

    def shared_stages(self) -> Sequence[Stage[S]]:
        """What every method starts from, such as a pretrained model. Runs get them as inputs."""
        return ()

    def accepts(self, model: Model) -> bool:
        return model.spec in self.default_models

    def resolve_source(self, source: str, relative_to: object) -> str:
        raise UsageError(f"{self.name} generates its own data, and takes no --source.")

    def run_identity(self, evaluation: Evaluation[S]) -> Mapping[str, Any]:
        """All that decides a run, besides its condition, its seed and the shared stages."""
        return {
            "study": self.name,
            "method": evaluation.model.spec,
            "settings": evaluation.settings.model_dump(exclude=set(self.selection_settings)),
            "version": self.version,
        }

    def stages(self) -> Sequence[Stage[S]]:
        shared = self.shared_stages()
        return [
            Stage(
                name="setups",
                description="One row is one condition with one seed. Every method runs them all.",
                build=self._build_setups,
                identity=lambda evaluation: {"setups": self._setups(evaluation.settings)},
            ),
            *shared,
            Stage(
                name="runs",
                description="One row is one run of learning: its measurements and its curves.",
                build=self._build_runs,
                identity=self.run_identity,
                needs=("setups", *(stage.name for stage in shared)),
            ),
            trials_stage(
                self._score,
                identity=self._trials_identity,
                needs=("runs",),
                description="One row is one measurement of one run.",
            ),
        ]

    def _setups(self, settings: S) -> list[tuple[str | None, int]]:
        return [(name, seed) for name in self.conditions(settings) for seed in settings.seeds]

    def _build_setups(self, step: Step[S]) -> None:
        setups = self._setups(step.settings)
        step.out.write_json(SETUPS_FILE, setups)
        step.out.metadata |= {"runs": len(setups), "seeds": len(step.settings.seeds)}

    def _build_runs(self, step: Step[S]) -> None:
        setups, runs = step.inputs["setups"].read_json(SETUPS_FILE), []
        shared = {name: made.digest for name, made in step.inputs.items() if name != "setups"}
        identity = {**self.run_identity(step.evaluation), "shared": shared}
        with step.resources.progress.task(step.evaluation.model.label, len(setups)) as advance:
            for condition, seed in setups:
                run = step.part(
                    {**identity, "condition": condition, "seed": seed},
                    partial(self._build_run, condition, seed),
                )
                runs.append(run.read_json(RUN_FILE))
                advance(1)
        step.out.write_json(OUTCOMES_FILE, runs)
        step.out.metadata |= {"runs": len(runs), "cpu_minutes": sum(r["cpu_s"] for r in runs) / 60}

    def _build_run(self, condition: str | None, seed: int, step: Step[S]) -> None:
        started_s = time.process_time()
        outcome = self.learn(StudyRun(condition, seed, step))
        cpu_s = time.process_time() - started_s
        finished = RunRecord(condition=condition, seed=seed, cpu_s=cpu_s, outcome=outcome)
        step.out.write_json(RUN_FILE, finished.model_dump())

    def _trials_identity(self, evaluation: Evaluation[S]) -> dict[str, Any]:
        """The protocol's wording counts as code: a change updates the page, but not the recipe."""
        scope = self._scope(evaluation)
        wording = CodeDigest(fingerprint([scope.protocol, scope.stand_in]))
        return {"data": scope.data_digest, "wording": wording, "code": code_digest(__name__)}

    def _score(self, step: Step[S]) -> tuple[list[Trial], Scope]:
        runs = map(RunRecord.model_validate, step.inputs["runs"].read_json(OUTCOMES_FILE))
        trials = [
            Trial(**measured.model_dump(), condition=run.condition, train_seed=run.seed)
            for run in runs
            for measured in run.outcome.measurements
        ]
        return trials, self._scope(step.evaluation)

    def _scope(self, evaluation: Evaluation[S]) -> Scope:
        settings, is_smoke = evaluation.settings, evaluation.request.profile == "smoke"
        return Scope(
            data_digest=fingerprint([self.name, self.conditions(settings)]),
            protocol=self.protocol(settings),
            stand_in="runs too short to learn from" if is_smoke else self.stand_in(settings),
        )


def beats_random(
    control: str, condition: str | None = None, metric: str | None = None
) -> Precondition:
    """The precondition that a claim's control has learned something."""
    learned, random = (
        Cell(model=model, condition=condition, metric=metric) for model in (control, "random")
    )
    return Precondition(
        f"the control, {control}, learns better than random",
        Difference(higher=learned, lower=random),
    )
