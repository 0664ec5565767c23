"""Gives each failed trial one cause, from its status, its answer and its text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from rungwise.core.metrics import Metric, Score
from rungwise.core.results import Result
from rungwise.core.texts import TrialText
from rungwise.core.trials import MISSED_LABEL, TRIALS_FILE, Detail, read_details, split_map_column
from rungwise.report.leaderboard import ScoreView

LOOPING = "looping"
NO_ANSWER = "no answer"
ABANDONED = "reached the right answer, then left it"
SAME_WRONG_ANSWER = "the same wrong answer every time"
OTHER_ANSWER, OTHER_FAILURE = "another wrong answer", "no cause recorded"
_OF_STATUS = {"cut_off": "cut off", "refused": "refused", "too_long": "prompt too long"}

# Where a model states an answer. A value that merely occurs in a calculation does not count.
_STATEMENT = re.compile(r"\\boxed\s*\{|answer(?: is| should be| would be| must be|:)", re.I)
_SUPPOSING = re.compile(r"\b(if|whether|suppose|unless|check|verify)\b[^.\n]{0,40}\Z", re.I)
_SENTENCE_END = re.compile(r"[.?!]\s+(?=[A-Z])|\n\s*\n|,\s+(?:but|which|so)\b")
_STATEMENT_CHARACTERS, _MAX_STATEMENTS = 300, 20


class CauseCount(NamedTuple):
    condition: str | None
    split: str | None
    rung: str | None
    cause: str
    trials: int


@dataclass(frozen=True)
class CauseTable:
    """A result's failed trials, by cause and rung. The commonest cause is first."""

    columns: list[Score]  # the rungs in order, then overall
    rows: dict[str, list[int]]

    @property
    def failed(self) -> int:
        return sum(counts[-1] for counts in self.rows.values())

    @property
    def explains_anything(self) -> bool:
        return bool(self.rows.keys() - {OTHER_FAILURE})


def has_failures(metric: Metric) -> bool:
    """Whether trials pass or fail by this metric. An error in pixels is only large or small."""
    return metric.is_rate and metric.higher_is_better and metric.per is None


def causes_of(result: Result) -> list[str | None]:
    """The cause of each trial's failure, in row order. None for successes and errors."""
    artifact = result.artifact("trials")
    table = artifact.read_table(TRIALS_FILE)
    metrics, causes = split_map_column(table["metrics"]), list[str | None]([None] * len(table))
    if not has_failures(headline := result.metrics[0]) or headline.key not in metrics:
        return causes
    failed = [value is not None and value < 1 for value in metrics[headline.key].to_pylist()]
    statuses, answers = table["status"].to_pylist(), table["answer"].to_pylist()
    if "no_answer" in metrics:
        unanswered = [bool(value) for value in metrics["no_answer"].to_pylist()]
    else:
        gives_answers = any(answers)
        unanswered = [gives_answers and not answer for answer in answers]
    keys = [table[name].to_pylist() for name in ("condition", "split", "item", "train_seed")]
    consistent = _always_the_same(list(zip(*keys, strict=True)), statuses, answers)
    tokens = split_map_column(table["usage"]).get("output_tokens")
    rows = [row for row, has_failed in enumerate(failed) if has_failed]
    for row, details in zip(rows, read_details(artifact, failed), strict=True):
        text = TrialText.of(details)
        if statuses[row] == "cut_off" and _loops(text, tokens and tokens[row].as_py()):
            causes[row] = LOOPING
        elif statuses[row] != "ok":
            causes[row] = _OF_STATUS[statuses[row]]
        elif missed := _missed(details):
            causes[row] = missed
        elif unanswered[row]:
            causes[row] = NO_ANSWER
        elif abandons_the_right_answer(text):
            causes[row] = ABANDONED
        elif row in consistent:
            causes[row] = SAME_WRONG_ANSWER
        else:
            causes[row] = OTHER_FAILURE if text.response is None else OTHER_ANSWER
    return causes


def count_causes(result: Result, causes: Sequence[str | None]) -> list[CauseCount]:
    table = result.artifact("trials").read_table(TRIALS_FILE, ["condition", "split", "rung"])
    counts = Counter(zip(*(column.to_pylist() for column in table.columns), causes, strict=True))
    return [CauseCount._make([*key, trials]) for key, trials in counts.items() if key[-1]]


def cause_table(result: Result, counts: Sequence[CauseCount]) -> CauseTable:
    """Tabulate the counts for the condition and split of the result's headline score."""
    columns = list(ScoreView.of(result.headline).scores(result).values()) if result.headline else []
    rows = defaultdict[str, list[int]](lambda: [0] * len(columns))
    for place, score in enumerate(columns):
        for count in counts:
            if count[:2] == (score.condition, score.split) and score.rung in (None, count.rung):
                rows[count.cause][place] += count.trials
    return CauseTable(columns, dict(sorted(rows.items(), key=lambda row: -row[1][-1])))


def abandons_the_right_answer(text: TrialText) -> bool:
    """Whether a wrong response, or its reasoning, stated the right answer before its final one."""
    whole = "\n\n".join(filter(None, (text.reasoning, text.response)))
    if whole.count("\\boxed") + whole.lower().count("answer") < 2:  # far quicker than the search
        return False
    earlier = list(dict.fromkeys(list(_statements(whole))[:-1]))
    if not (text.gold and earlier):
        return False
    from rungwise.grading import grade, grade_choice

    letter = re.match(r"\$?\(([A-Z])\) ", text.gold)
    return any(
        (grade_choice(letter[1], stated) if letter else grade(text.gold, stated)).correct
        for stated in islice(earlier, _MAX_STATEMENTS)
    )


def _statements(text: str) -> Iterator[str]:
    """Yield each statement of an answer. "The answer is \\boxed{4}" counts once."""
    end = 0
    for found in _STATEMENT.finditer(text):
        start = found.start()
        if start < end:
            continue
        rest = text[start : start + _STATEMENT_CHARACTERS]
        stop = _SENTENCE_END.search(rest, len(found[0]) + 3)
        end = start + (stop.start() if stop else len(rest))
        if not _SUPPOSING.search(text, max(start - 60, 0), start):
            yield text[start:end]


def _loops(text: TrialText, output_tokens: float | None) -> bool:
    from rungwise.language import Response
    from rungwise.language.stop_reasons import is_repeating

    stated, thought, tokens = text.response or "", text.reasoning or "", int(output_tokens or 0)
    return is_repeating(Response(text=stated, reasoning=thought, output_tokens=tokens))


def _missed(details: Sequence[Detail]) -> str | None:
    """The first missed sub-goal, without the task-specific detail that follows a colon."""
    texts = (detail.text.partition(":")[0] for detail in details if detail.label == MISSED_LABEL)
    return next((f"missed {text}" for text in texts), None)


def _always_the_same(
    prompts: Sequence[Any], statuses: Sequence[str], answers: Sequence[str | None]
) -> set[int]:
    """The rows of prompts that were sampled several times, and always got one answer."""
    samples = defaultdict[Any, list[int]](list)
    for row, prompt in enumerate(prompts):
        if statuses[row] != "error":
            samples[prompt].append(row)
    return {
        row
        for rows in samples.values()
        if len(rows) > 1 and answers[rows[0]] and len({answers[row] for row in rows}) == 1
        for row in rows
    }
