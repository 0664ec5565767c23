"""Turns problems into items, and builds their prompts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from rungwise.core.errors import UsageError
from rungwise.core.ladder import easiest_first
from rungwise.language import Item, Message, Prompt
from rungwise.questions.conditions import Condition, Format
from rungwise.questions.dataset import Dataset
from rungwise.questions.few_shot import ExamplePool
from rungwise.questions.problems import Problem, reference_answers
from rungwise.questions.settings import QuestionSettings, ScorerName

SHORT_ANSWER_INSTRUCTION = 'Solve this step by step, and end with "Answer:" and the final answer.'
LETTER_INSTRUCTION = (
    'Solve this step by step, and end with "Answer:" and the letter of the right option, '
    "from A to {last}."
)
LETTERS_INSTRUCTION = (
    'Solve this step by step, and end with "Answer:" and the letter of every right option, '
    "from A to {last}. One or more are right."
)
PROOF_INSTRUCTION = (
    "Write a complete and rigorous proof. If the problem asks for an answer, state it and prove it."
)
# Marks the problems on which options and short answers can be compared.
BOTH_WAYS = {"asked": "both ways"}

_USUAL_FORMATS: dict[ScorerName, Format] = {"choice": "options", "likelihood": "likelihood"}
_BLANK = re.compile(r" ?(?<!\w)_+(?!\w)")


@dataclass(frozen=True, kw_only=True)
class ProblemItem(Item):
    problem: Problem
    conditions: Sequence[Condition]  # all of the run's, whether or not they fit this problem
    examples: ExamplePool
    scorer: ScorerName  # of a short answer or a proof: math, text or judge
    is_multi_select: bool  # set for the whole data set, so that the instruction reveals nothing

    def is_judged(self, condition_name: str | None) -> bool:
        matching = (c for c in self.conditions if c.label == condition_name)
        return (
            self.scorer == "judge" and not next(matching).for_problem(self.problem).asks_for_letter
        )


def scorer_of(dataset: Dataset, settings: QuestionSettings) -> ScorerName:
    """The scorer from the settings, or else from the data.

    If a judge is set, it grades free text.
    """
    if settings.scorer:
        return settings.scorer
    if dataset.keyed_by_option:
        return "choice"
    return "judge" if dataset.scorer == "text" and settings.judge else dataset.scorer


def items_of(dataset: Dataset, settings: QuestionSettings) -> list[ProblemItem]:
    """The problems that have an answer to grade, and the proofs if there is a judge."""
    scorer = scorer_of(dataset, settings)
    problems = [p for p in dataset.problems if p.answer or (p.is_proof and settings.judge)]
    if scorer == "judge" and not settings.judge and (problems or settings.scorer):
        raise UsageError(
            "These answers need a judge. Name one with --set judge=MODEL, or compare them word for "
            "word with --set scorer=text."
        )
    needs_options = all(problem.needs_options for problem in problems)
    usual = _USUAL_FORMATS.get(scorer, "options" if needs_options else "short-answer")
    conditions = settings.conditions_for(usual)
    for condition in conditions if problems else ():
        if not any(map(condition.fits, problems)):
            lack = "has options" if condition.asks_for_letter else "makes sense without its options"
            raise UsageError(f"Nothing can be asked as '{condition.name}': no problem here {lack}.")
    examples = ExamplePool(dataset.examples or problems, settings.examples_match)
    rungs = easiest_first(filter(None, map(dataset.rung_of, problems)))
    order = {rung: index for index, rung in enumerate(rungs)}
    has_figures = any(problem.has_figure for problem in problems)
    is_multi_select = any(len(problem.right_letter or "") > 1 for problem in problems)
    # The first trial's condition gives the headline score, and claims use it as the baseline.
    ordered = sorted(problems, key=lambda problem: not conditions[0].fits(problem))
    compares = len({condition.asks_for_letter for condition in conditions}) == 2

    def both_ways(problem: Problem) -> bool:
        return compares and not problem.with_options and all(c.fits(problem) for c in conditions)

    return [
        ProblemItem(
            id=problem.id,
            text=problem.full_text,
            answer=problem.answer or "",
            rung=dataset.rung_of(problem),
            rung_order=order.get(dataset.rung_of(problem) or ""),
            cluster=problem.cluster,
            factors=_factors(problem, has_figures) | (BOTH_WAYS if both_ways(problem) else {}),
            data=_content(problem),
            problem=problem,
            conditions=conditions,
            examples=examples,
            scorer="judge"
            if problem.is_proof
            else (dataset.scorer if scorer in _USUAL_FORMATS else scorer),
            is_multi_select=is_multi_select,
        )
        for problem in ordered
    ]


def with_gold(item: ProblemItem, gold: str) -> ProblemItem:
    """The item with a corrected gold answer: a value, or the letters of the right options."""
    problem = item.problem
    asked = [c.for_problem(problem) for c in item.conditions if c.fits(problem)]
    if item.scorer == "judge" and not all(condition.asks_for_letter for condition in asked):
        raise UsageError(f"A judge grades item {item.id}, so correct its verdicts, with --verdict.")
    options = problem.lettered_options
    letters = "".join(sorted(set(gold))) if set(gold) <= set(options) else None
    letters = letters or next((x for x, text in options.items() if text.strip() == gold), None)
    if not letters and any(condition.asks_for_letter for condition in asked):
        raise UsageError(
            f"'{gold}' is not an option of item {item.id}. Give a letter from A to {max(options)}, "
            "in the order of the file."
        )
    answer = ", ".join(options[letter] for letter in letters) if letters else gold
    corrected = replace(problem, answer=answer, right_letter=letters, aliases=())
    return replace(item, answer=answer, data=_content(corrected), problem=corrected)


def prompts_for(item: ProblemItem, settings: QuestionSettings) -> list[Prompt]:
    fitting = (condition for condition in item.conditions if condition.fits(item.problem))
    return [_prompt(item, condition, settings) for condition in fitting]


def condition_of(prompt: Prompt) -> Condition:
    """The condition in which the prompt presents its problem."""
    condition: Condition = prompt.data["condition"]
    return condition


def worked_solution(problem: Problem, condition: Condition) -> str:
    """The first human solution, followed by the answer line that the instruction asks for."""
    if problem.is_proof:
        return next(iter(reference_answers(problem)), "")
    answer = f"Answer: {condition.gold(condition.arrange(problem))}"
    return "\n\n".join([*problem.solutions[:1], answer])


def describe_prompts(items: Sequence[ProblemItem], settings: QuestionSettings) -> Iterator[str]:
    if not items:
        return
    problems, conditions = [item.problem for item in items], items[0].conditions
    if any(condition.by_likelihood for condition in conditions):
        yield "The likeliest continuation was taken as the choice, with nothing generated."
    if all(condition.by_likelihood for condition in conditions):
        pass
    elif settings.instruction:
        yield f'Each problem was followed by "{settings.instruction}"'
    elif all(problem.is_chat for problem in problems):
        yield "The file's own messages were sent as they are."
    elif settings.instruction is None:
        if not all(problem.is_proof for problem in problems):
            yield "The model was asked to solve each problem step by step, then answer."
        if any(problem.is_proof for problem in problems):
            yield "Where a problem needs one, the model was asked for a complete proof."
    if settings.system_prompt:
        yield f'The system prompt was "{settings.system_prompt}"'
    if shots := [str(count) for count in settings.shots if count]:
        alike = f" of the same {settings.examples_match}" * (settings.examples_match != "any")
        yield f"Few-shot prompts had {' or '.join(shots)} other problems{alike}, solved."
    if settings.shuffles:
        yield "In a shuffle no option kept its letter, except a last 'none of these'."
    if settings.samples > 1:
        yield f"Each was asked {settings.samples} times."


def _content(problem: Problem) -> dict[str, Any]:
    """The fields, besides text and answer, that decide whether two items are the same data."""
    digests = tuple(image.digest for image in problem.images)
    further = {"aliases": problem.aliases, "chat": problem.chat, "images": digests}
    always = {"options": problem.options, "right_letter": problem.right_letter}
    return always | {name: value for name, value in further.items() if value}


def _factors(problem: Problem, has_figures: bool) -> dict[str, str]:
    factors = {
        "subject": problem.subject,
        "contest": problem.contest,
        "year": problem.year and problem.year.partition("_")[0],
        "figure": ("with" if problem.has_figure else "without") if has_figures else None,
    }
    return {name: value for name, value in factors.items() if value}


def _prompt(item: ProblemItem, condition: Condition, settings: QuestionSettings) -> Prompt:
    problem, examples = item.problem, item.examples.before(item.problem, condition)
    asked_as = condition.for_problem(problem)
    shared: dict[str, Any] = {"condition": condition.label, "data": {"condition": asked_as}}
    if asked_as.by_likelihood:
        context, continuations = _context_and_continuations(problem, asked_as)
        text = "\n\n".join(
            [*(_completed_example(example, asked_as) for example in examples), context]
        )
        images = [image for shown in (*examples, problem) for image in shown.images]
        return Prompt(
            text, continuations=continuations, media=images, protocol="likelihood", **shared
        )
    turns = [_message(role, text, problem) for role, text in problem.chat]
    system = turns.pop(0).content if turns and turns[0].role == "system" else None
    shots = [
        message
        for example in examples
        for message in (
            _message("user", _question(item, example, condition, settings), example),
            Message("assistant", worked_solution(example, condition.for_problem(example))),
        )
    ]
    protocol = "multiple-choice" if asked_as.asks_for_letter else "short-answer"
    question = _message("user", _question(item, problem, condition, settings), problem)
    return Prompt(
        question.content,
        media=question.media,
        system=system if settings.system_prompt is None else settings.system_prompt,
        history=[*shots, *turns],
        sampling=settings.sampling,
        samples=settings.samples,
        protocol="proof" if problem.is_proof else protocol,
        **shared,
    )


def _message(role: str, text: str, problem: Problem) -> Message:
    """A message with the images that `text` marks, renumbered from 1 in the file's order."""
    marked = [n for n in range(len(problem.images)) if f"<image {n + 1}>" in text]
    for place, n in enumerate(marked):
        text = text.replace(f"<image {n + 1}>", f"<image {place + 1}>")
    return Message(cast(Any, role), text, tuple(problem.images[n] for n in marked))


def _question(
    item: ProblemItem, problem: Problem, condition: Condition, settings: QuestionSettings
) -> str:
    """The text of a user turn. `problem` is the item's own, or one of its few-shot examples."""
    condition = condition.for_problem(problem)
    statement = condition.statement(condition.arrange(problem))
    if settings.instruction is not None:
        instruction = settings.instruction
    elif problem.is_chat:
        return statement
    elif problem.is_proof:
        instruction = PROOF_INSTRUCTION
    elif condition.asks_for_letter:
        template = LETTERS_INSTRUCTION if item.is_multi_select else LETTER_INSTRUCTION
        instruction = template.format(last=max(problem.lettered_options))
    else:
        instruction = SHORT_ANSWER_INSTRUCTION
    return f"{statement}\n\n{instruction}".strip()


def _context_and_continuations(problem: Problem, condition: Condition) -> tuple[str, list[str]]:
    """A context and a continuation for each option, as in lm-eval's ARC and MMLU tasks."""
    if condition.format == "likelihood-letters":
        statement = Condition("options-dot").statement(problem)
        return f"{statement}\nAnswer:", [f" {letter}" for letter in problem.lettered_options]
    if not problem.is_unfinished:
        return f"Question: {problem.text}\nAnswer:", [f" {option}" for option in problem.options]
    before, *after = _BLANK.split(problem.text, maxsplit=1)
    return before, [f" {option}{''.join(after)}" for option in problem.options]


def _completed_example(example: Problem, condition: Condition) -> str:
    context, continuations = _context_and_continuations(example, condition)
    return (
        context
        + dict(zip(example.lettered_options, continuations, strict=True))[
            example.right_letter or ""
        ]
    )
