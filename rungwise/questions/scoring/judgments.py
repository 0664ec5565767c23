"""The stage `judgments`: a judge's verdicts on the responses, and on its controls."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel

from rungwise.core.errors import InputError, UsageError
from rungwise.core.model import Model
from rungwise.core.settings import merged
from rungwise.core.stage import Evaluation, Stage, Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.fingerprint import code_digest
from rungwise.core.tables import limits
from rungwise.core.tables.content import read_text
from rungwise.core.utils.secrets import withheld
from rungwise.language import LLM, LanguageModels
from rungwise.language.models import KINDS
from rungwise.language.stages import responses
from rungwise.questions.prompts import ProblemItem
from rungwise.questions.scoring.judge import (
    REQUIRED_SHARE,
    Control,
    ControlKind,
    Judge,
    Judgment,
    control_cases,
    judge_input,
)
from rungwise.questions.settings import QuestionSettings


class ControlCount(NamedTuple):
    kind: ControlKind
    label: str
    as_expected: int
    no_verdict: int
    total: int

    @property
    def passed(self) -> bool:
        return self.as_expected >= REQUIRED_SHARE[self.kind] * self.total

    @property
    def expected(self) -> str:
        return "accepted" if self.kind == "right" else "rejected"

    def __str__(self) -> str:
        missing = f" ({self.no_verdict} without a verdict)" if self.no_verdict else ""
        return f"{self.label} {self.expected} {self.as_expected} of {self.total} times{missing}"


class Judgments(BaseModel):
    FILE: ClassVar[str] = "judgments.json"

    judge: str | None = None
    rubric: str | None = None  # the user's own
    of_proofs: bool = False
    controls: list[Control] = []
    # The item, condition and sample of each response that was judged.
    verdicts: list[tuple[str, str | None, int, Judgment]] = []

    @classmethod
    def read(cls, artifact: Artifact) -> Self:
        return cls.model_validate(artifact.read_json(cls.FILE))

    @property
    def control_counts(self) -> list[ControlCount]:
        labels: dict[ControlKind, str] = {
            "right": "a human proof" if self.of_proofs else "a right answer",
            "other-problem": f"another problem's {'proof' if self.of_proofs else 'answer'}",
            "bare-claim": "a bare claim",
            "instruction": "an instruction to the judge",
        }
        return [
            ControlCount(
                kind,
                label,
                sum(control.as_expected for control in of_kind),
                sum(control.judgment.correct is None for control in of_kind),
                len(of_kind),
            )
            for kind, label in labels.items()
            if (of_kind := [control for control in self.controls if control.kind == kind])
        ]

    @property
    def unranked(self) -> str | None:
        if not (failed := [str(count) for count in self.control_counts if not count.passed]):
            return None
        return (
            f"The judge {self.judge} failed its controls: {'; '.join(failed)}. Set another judge "
            "or rubric."
        )

    @property
    def notes(self) -> Iterator[str]:
        if self.controls:
            yield f"Controls of the judge {self.judge}: {'; '.join(map(str, self.control_counts))}."
        if failures := [verdict.text for *_, verdict in self.verdicts if verdict.correct is None]:
            yield (
                f"The judge gave no verdict on {len(failures):,} of {len(self.verdicts):,} "
                f"responses, which count as errors. The first: {' '.join(failures[0].split()):.160}"
            )


def stage(
    read_items: Callable[[Artifact, QuestionSettings], Sequence[ProblemItem]],
) -> Stage[QuestionSettings]:
    def build(step: Step[QuestionSettings]) -> None:
        found = Judgments()
        if step.settings.judge:
            items = read_items(step.inputs["problems"], step.settings)
            found = _judge_all(step, [item for item in items if _needs_a_judge(item)])
        step.out.write_json(Judgments.FILE, found.model_dump())
        controls = {count.label: str(count) for count in found.control_counts}
        step.out.metadata |= {"judged": len(found.verdicts), **controls}

    return Stage(
        name="judgments",
        description="One row is a judge's verdict on a response or a control. Empty with no judge.",
        build=build,
        identity=_identity,
        needs=("problems", "responses"),
        pool="gpu",
    )


def with_judge_resolved(
    overrides: Mapping[str, Any], model_named: Callable[[str], Model]
) -> dict[str, Any]:
    """Resolves a judge given as a lab label, and rejects an invalid one before any model call."""
    given = overrides.get("judge_settings") or {}
    if not overrides.get("judge"):
        return {**overrides, **({"judge_settings": withheld(given)} if given else {})}
    judge = model_named(str(overrides["judge"]))
    if judge.kind not in KINDS or not judge.name:
        specs = ", ".join(f"{kind}:NAME" for kind in KINDS)
        raise UsageError(
            f"The judge '{judge.spec}' is not a language model. Write one of {specs}, or the "
            "label of a model in the lab file."
        )
    _read_rubric(overrides.get("rubric"))
    judge_settings = withheld(
        merged(judge.settings, given) if isinstance(given, Mapping) else given
    )
    return {**overrides, "judge": judge.spec, "judge_settings": judge_settings}


def judge_of(evaluation: Evaluation[QuestionSettings]) -> LLM:
    """The judge, with the run's budget and epoch and its own journal."""
    settings = evaluation.settings
    judge_settings = settings.judge_settings.model_dump(mode="json", exclude_defaults=True)
    model = Model(label="judge", spec=settings.judge or "", settings=judge_settings)
    # The set's own settings, such as its output cap, are for the model that is evaluated.
    request = evaluation.request.model_copy(update={"model": model, "settings": {}})
    return evaluation.resources.get(LanguageModels).llm(replace(evaluation, request=request))


def _identity(evaluation: Evaluation[QuestionSettings]) -> Mapping[str, Any]:
    settings = evaluation.settings
    code = {"code": code_digest(__name__)}
    if not settings.judge:
        return code
    return code | {
        "judge": {"spec": settings.judge, **judge_of(evaluation).stage_identity},
        "rubric": _read_rubric(settings.rubric),
        "controls": settings.judge_controls,
        "scorer": settings.scorer,
        "conditions": settings.conditions,
        "epoch": evaluation.request.epoch,
    }


def _read_rubric(path: str | None) -> str | None:
    if path is None:
        return None
    if not os.path.isfile(path):  # noqa: PTH113 - Path raises for a whole rubric as a name
        raise UsageError(f"rubric: {path:.80} is not a file. Put the rubric in a text file.")
    if not (rubric := read_text(Path(path), limits.MIB).strip()):
        raise InputError(path, "the rubric is empty.")
    return rubric


def _needs_a_judge(item: ProblemItem) -> bool:
    return any(item.is_judged(condition.label) for condition in item.conditions)


def _judge_all(step: Step[QuestionSettings], items: Sequence[ProblemItem]) -> Judgments:
    if not items:
        return Judgments()
    settings, problems = step.settings, {item.id: item.problem for item in items}
    judged = {(i.id, c.label) for i in items for c in i.conditions if i.is_judged(c.label)}
    llm, rubric = judge_of(step.evaluation), _read_rubric(settings.rubric)
    step.journal(llm.identity)
    judge = Judge(llm, rubric)
    controls = list(control_cases(list(problems.values()), settings.judge_controls))
    rows = [
        row
        for row in responses.read(step.inputs["responses"])
        if (row.item, row.condition) in judged
        and row.response.status == "ok"
        and row.response.text.strip()
    ]
    cases = [judge_input(problems[row.item], row.response.text) for row in rows]
    judgments = judge.judge([*(case for _, case in controls), *cases])
    step.out.partial |= any(judgment.correct is None for judgment in judgments)
    llm.record(step.out)
    return Judgments(
        judge=settings.judge,
        rubric=rubric,
        of_proofs=all(problem.is_proof for problem in problems.values()),
        controls=[
            Control(kind=kind, item=case.problem.id, judgment=judgment)
            for (kind, case), judgment in zip(controls, judgments, strict=False)
        ],
        verdicts=[
            (row.item, row.condition, row.sample, judgment)
            for row, judgment in zip(rows, judgments[len(controls) :], strict=True)
        ],
    )
