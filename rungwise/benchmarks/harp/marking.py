"""Grades the samples of one prompt, and gives equal answers one name so that they can vote."""

from collections.abc import Sequence

from rungwise.benchmarks.harp.asking import ProblemItem, condition_of
from rungwise.benchmarks.harp.conditions import Condition
from rungwise.benchmarks.harp.metrics import ACCURACY, CUT_OFF, NO_ANSWER, OUTPUT_LENGTH
from rungwise.benchmarks.harp.problems import Problem
from rungwise.core.trials import Detail
from rungwise.grading import Verdict, equivalent, grade, grade_choice
from rungwise.language import Attempt, Outcome

_FAILURES = {
    "cut_off": "the response reached the output cap",
    "refused": "the model refused",
    "too_long": "the prompt does not fit the model's context",
}


def mark(attempts: Sequence[Attempt[ProblemItem]]) -> list[Outcome]:
    condition = condition_of(attempts[0].prompt)
    problem = condition.arrange(attempts[0].item.problem)
    gold = condition.gold(problem)
    shown_gold = f"({gold}) {problem.lettered_options[gold]}" if condition.asks_for_letter else gold
    right_answer = Detail(label="Right answer", text=_as_math(shown_gold), kind="math")
    verdicts = [_verdict(attempt, problem, condition) for attempt in attempts]
    votes = [v.answer for v in verdicts] if condition.asks_for_letter else _votes(verdicts)
    return [
        Outcome(
            _metrics(attempt, verdict),
            answer=vote,
            details=[right_answer, Detail(label="Verdict", text=_explained(verdict))],
        )
        for attempt, verdict, vote in zip(attempts, verdicts, votes, strict=True)
    ]


def _verdict(attempt: Attempt[ProblemItem], problem: Problem, condition: Condition) -> Verdict:
    if failure := _FAILURES.get(attempt.response.status):
        return Verdict(False, None, failure)
    gold = condition.gold(problem)
    if not condition.asks_for_letter:
        return grade(gold, attempt.text)
    # With the options hidden, working out the right value must not count as knowing its letter.
    options = None if condition.format == "options-hidden" else problem.lettered_options
    verdict = grade_choice(gold, attempt.text, options)
    if verdict.correct:
        return Verdict(True, gold, verdict.reason)
    others = (letter for letter in problem.lettered_options if verdict.answer and letter != gold)
    picked = next((x for x in others if grade_choice(x, attempt.text, options).correct), None)
    return Verdict(False, picked, verdict.reason)


def _votes(verdicts: Sequence[Verdict]) -> list[str | None]:
    """Each answer as the first of its value was written. Right and wrong ones never merge."""
    firsts: dict[bool, list[str]] = {True: [], False: []}
    names: dict[str | None, str | None] = {None: None}
    for verdict in verdicts:
        if (answer := verdict.answer) is None or answer in names:
            continue
        rivals = firsts[verdict.correct]
        name = next((x for x in rivals if verdict.correct or equivalent(x, answer)), None)
        if name is None:
            rivals.append(answer)
        names[answer] = name or answer
    return [names[verdict.answer] for verdict in verdicts]


def _metrics(attempt: Attempt[ProblemItem], verdict: Verdict) -> dict[str, float]:
    response = attempt.response
    metrics: dict[str, float] = {
        ACCURACY.name: verdict.correct,
        CUT_OFF.name: response.status == "cut_off",
        NO_ANSWER.name: response.status == "ok" and verdict.answer is None,
    }
    if response.status in ("ok", "cut_off"):
        metrics[OUTPUT_LENGTH.name] = len(response.reasoning) + len(response.text)
    return metrics


def _explained(verdict: Verdict) -> str:
    read = "" if verdict.answer is None else f"The answer was read as {verdict.answer}\n"
    return f"{read}{'Right' if verdict.correct else 'Wrong'}: {verdict.reason}."


def _as_math(answer: str) -> str:
    """MATH writes its answers in LaTeX without the dollars."""
    return f"${answer}$" if "$" not in answer and set(answer) & set("\\^_") else answer
