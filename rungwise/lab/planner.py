"""Decides which stages are up to date, and builds the rest, for the command line and assets."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from rungwise.core.benchmark import Benchmark
from rungwise.core.errors import RungwiseError
from rungwise.core.findings import errors_in
from rungwise.core.metrics import Score
from rungwise.core.request import Request
from rungwise.core.results import Result, current_result, latest_result, save_request, save_result
from rungwise.core.scoring import SCORES_FILE, scores_stage
from rungwise.core.stage import Evaluation, FilesRead, Stage, Step
from rungwise.core.store import Accept
from rungwise.core.store.artifact import Artifact, DamagedError, Draft
from rungwise.core.store.fingerprint import as_json, differences, fingerprint
from rungwise.core.trials import SCOPE_FILE, Scope
from rungwise.core.utils.secrets import withheld
from rungwise.lab.dataset_names import path_digests
from rungwise.lab.environment import describe_environment
from rungwise.lab.epochs import model_settings_digest
from rungwise.lab.plugins import files_read_by, is_plugin

_FINDINGS_SHOWN = 20
_STOPPED = (
    "Stopped as soon as the comparison with {against} was decided, which tends to overstate the "
    "gap. Run without --against to finish."
)


class FailedCheckError(RungwiseError):
    """An artifact failed a blocking check, so nothing may read it."""

    def __init__(self, stage: str, artifact: Artifact) -> None:
        errors = errors_in(artifact.findings)
        lines = [f"The {stage} failed their checks:", *(f"  {e}" for e in errors[:_FINDINGS_SHOWN])]
        if len(errors) > _FINDINGS_SHOWN:
            lines.append(f"  and {len(errors) - _FINDINGS_SHOWN} more")
        super().__init__("\n".join(lines))


class MissingStageError(RungwiseError):
    def __init__(self, stage: str, request: Request) -> None:
        self.stage = stage
        super().__init__(
            f"There are no {stage} for {request} with these settings. "
            f"Materialize '{stage}' too, or the benchmark's whole job."
        )


@dataclass(frozen=True)
class StageStatus:
    name: str
    reason: str | None  # why it would be built; None if it is up to date


def stages_of(benchmark: Benchmark[Any]) -> dict[str, Stage[Any]]:
    """The benchmark's stages in order, and after its trials their scores."""
    stages = {stage.name: stage for stage in benchmark.stages()}
    if "trials" in stages:
        stages["scores"] = scores_stage()
    return stages


def evaluate(evaluation: Evaluation[Any]) -> Result:
    """Builds every stage without Dagster, as a notebook or a test may want."""
    save_request(evaluation.store, evaluation.request)
    plan = Plan(evaluation)
    for name in plan.stages:
        plan.materialize(name)
    return plan.finish()


class Plan:
    """One evaluation's stages, and the artifacts found or built for them so far."""

    def __init__(
        self, evaluation: Evaluation[Any], given: Mapping[str, Artifact] | None = None
    ) -> None:
        """Stages in `given` are used as they are, whether or not they are up to date."""
        self.evaluation = evaluation
        self.stages = stages_of(evaluation.benchmark)
        self.built: set[str] = set()  # the stages that were not found in the store
        self._artifacts = dict(given or {})

    def statuses(self) -> list[StageStatus]:
        """What a run would build, and why. Builds nothing."""
        previous = latest_result(self.evaluation.store, self.evaluation.request)
        reasons: dict[str, str | None] = {}
        for name, stage in self.stages.items():
            if stale := [need for need in stage.needs if reasons[need]]:
                reasons[name] = f"depends on {', '.join(stale)}"
            elif artifact := self._find(name):
                reasons[name] = (
                    "some attempts ended in errors" if artifact.manifest.partial else None
                )
            else:
                reasons[name] = self._why_missing(name, previous)
        return [StageStatus(name, reason) for name, reason in reasons.items()]

    def reusable_result(self) -> Result | None:
        """A stored result that a run would give again. Stops at the first gap."""
        if latest_result(self.evaluation.store, self.evaluation.request) is None:
            return None
        for name in self.stages:
            artifact = self._find(name)
            if artifact is None or artifact.manifest.partial or not artifact.passed:
                return None
        return self._stored_result()

    def materialize(self, name: str) -> Artifact:
        """The stage's artifact, built unless a complete one is stored. It may fail its checks."""
        stage = self.stages[name]
        inputs = {need: self.require(need) for need in stage.needs}
        identity = self._identity(stage, inputs)
        files = self._files(stage, has_version="version" in identity)

        def build(out: Draft) -> None:
            out.uses += [artifact.id for artifact in inputs.values()]
            with files.observing():
                stage.build(Step(self.evaluation, inputs, out, fingerprint(identity), files))
            out.reads |= files.digests()
            if unmade := {check.name for check in stage.checks} - set(out.checks):
                raise RungwiseError(f"The stage '{name}' declares checks it did not make: {unmade}")
            if self._identity(stage, inputs) != identity:
                raise RungwiseError(
                    f"The source of the {name} changed as it was read. Run again; or, if code "
                    "draws them at random, give it a fixed seed."
                )
            if stage.pool:
                out.environment = describe_environment(self.evaluation.resources.compute)
            self.built.add(name)

        self._artifacts[name] = self.evaluation.store.cached(
            identity, build, self._validity_check(stage)
        )
        return self._artifacts[name]

    def require(self, name: str) -> Artifact:
        """The stage's stored artifact. One that failed its checks is refused, in any run."""
        artifact = self._find(name)
        if artifact is None:
            raise MissingStageError(name, self.evaluation.request)
        if not artifact.passed:
            raise FailedCheckError(name, artifact)
        return artifact

    def finish(self) -> Result:
        """Stores this run's result. It becomes current unless the key has a fuller one."""
        for name in self.stages:
            self.require(name)
        return self._stored_result() or save_result(self.evaluation.store, self.result())

    def result(self) -> Result:
        """Assemble a result from the built stages, without storing it."""
        evaluation, store = self.evaluation, self.evaluation.store
        artifacts = {name: self.require(name) for name in self.stages}
        if "trials" in artifacts:
            scope = Scope.model_validate(artifacts["trials"].read_json(SCOPE_FILE))
            scores = [Score.model_validate(s) for s in artifacts["scores"].read_json(SCORES_FILE)]
        else:
            last, scores = [*artifacts.values()][-1], []
            stand_in = last.metadata.get("stand_in")
            scope = Scope(data_digest=last.digest, protocol="", stand_in=stand_in)
        if stop := evaluation.request.stop:
            scope.notes.append(_STOPPED.format(against=stop.against))
        metrics = evaluation.benchmark.metrics_for(evaluation.settings)
        # The environment of the machine that ran the model takes precedence over this one's.
        environment = describe_environment(evaluation.resources.compute)
        for artifact in artifacts.values():
            environment |= artifact.manifest.environment
        settings = evaluation.settings.model_dump(mode="json")
        scored = artifacts["trials"].metadata if "trials" in artifacts else {}
        result = Result(
            request=evaluation.request,
            title=evaluation.benchmark.title_of(evaluation, artifacts),
            rung_name=evaluation.benchmark.rung_name,
            rungs_are_ordered=scored.get(
                "rungs_are_ordered", evaluation.benchmark.rungs_are_ordered
            ),
            rungs_across_splits=list(evaluation.benchmark.rungs_across_splits),
            settings=settings,
            model_identity=evaluation.model_identity,
            artifacts={name: artifact.id for name, artifact in artifacts.items()},
            scope=scope,
            # The first is the headline, so it must be one that was measured.
            metrics=sorted(
                metrics, key=lambda metric: all(s.metric != metric.name for s in scores)
            ),
            scores=scores,
            finished_at=datetime.now(UTC),
            environment=environment,
            model_settings_digest=model_settings_digest(evaluation.benchmark, evaluation.model),
            size_settings=[key for key in evaluation.benchmark.size_settings if key in settings],
            path_digests=path_digests(store, evaluation.benchmark, evaluation.request),
        )
        return result.in_store(store)

    def _find(self, name: str) -> Artifact | None:
        if name not in self._artifacts:
            stage = self.stages[name]
            inputs = {need: self.require(need) for need in stage.needs}
            found = self.evaluation.store.find(
                self._identity(stage, inputs), partial=True, accept=self._validity_check(stage)
            )
            if found is None:
                return None
            self._artifacts[name] = found
        return self._artifacts[name]

    def _identity(self, stage: Stage[Any], inputs: Mapping[str, Artifact]) -> dict[str, Any]:
        with self._files(stage).observing():
            own = as_json(stage.identity(self.evaluation))
        return {
            **own,
            "stage": f"{self.evaluation.benchmark.name}/{stage.name}",
            "inputs": {
                name: artifact.digest
                for name, artifact in inputs.items()
                if artifact.manifest.files or name not in stage.optional_needs
            },
        }

    def _files(self, stage: Stage[Any], *, has_version: bool = False) -> FilesRead:
        evaluation = self.evaluation
        if stage.files:
            return stage.files(evaluation)
        return files_read_by(
            evaluation.benchmark, stage.name, evaluation.store, has_version=has_version
        )

    def _validity_check(self, stage: Stage[Any]) -> Accept:
        """Whether the files that a user's code read to build an artifact are still the same."""
        # Version 0.1 did not track files. Trials are cheap to rebuild; other stages may not be.
        needs_reads = stage.name == "trials" and is_plugin(self.evaluation.benchmark)
        changed = self._files(stage).changed
        return lambda manifest: not changed(manifest.reads) if manifest.reads else not needs_reads

    def _stored_result(self) -> Result | None:
        store, request = self.evaluation.store, self.evaluation.request
        found = (find(store, request) for find in (current_result, latest_result))
        return next((result for result in found if result and self._describes(result)), None)

    def _describes(self, result: Result) -> bool:
        then, now = result.request, self.evaluation.request
        same_artifacts = result.artifacts == {name: a.id for name, a in self._artifacts.items()}
        same_place = (then.model.series, then.model.step) == (now.model.series, now.model.step)
        same_size = (then.limit, then.stop) == (now.limit, now.stop)
        if not (same_artifacts and same_place and same_size):
            return False
        # A result that could not be confirmed says so, until a later run confirms it.
        return result.model_identity.caveat == self.evaluation.model_identity.caveat

    def _why_missing(self, name: str, previous: Result | None) -> str:
        if previous is None or name not in previous.artifacts:
            return "not built yet"
        stage = self.stages[name]
        identity = self._identity(stage, {need: self.require(need) for need in stage.needs})
        try:
            manifest = previous.artifact(name).manifest
        except DamagedError:
            return "the stored copy is damaged"
        changes = differences(withheld(manifest.identity), withheld(identity))
        described = [f"{key} {old!r:.40} → {new!r:.40}" for key, (old, new) in changes.items()]
        described += self._files(stage).changed(manifest.reads)
        return f"changed: {'; '.join(described)}" if described else "the stored copy is damaged"
