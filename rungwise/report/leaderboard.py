"""The ranking that the site, the terminal and the leaderboard asset share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from rungwise.core.metrics import Metric, Score
from rungwise.core.results import Result, comparable_groups
from rungwise.report.formatting import error_range, humanize, join_words, pluralize, setting_value

_MODELS_NAMED = 5


class ScoreView(NamedTuple):
    """One metric in one condition and split: what a ladder or a table of scores shows."""

    metric: str
    condition: str | None = None
    split: str | None = None

    @classmethod
    def of(cls, score: Score) -> "ScoreView":
        return cls(score.metric, score.condition, score.split)

    @property
    def setting(self) -> str:
        """The condition and split, or nothing where there are none."""
        return ", ".join(filter(None, (self.condition, self.split)))

    def __str__(self) -> str:
        return ", ".join(filter(None, (humanize(self.metric), self.setting)))

    def scores(self, result: Result) -> dict[str | None, Score]:
        """The result's scores by rung, in order, with the overall score under None.

        If the rungs continue from one split to the next, those below this split's come first.
        """
        alike = [s for s in result.scores if (s.metric, s.condition) == self[:2]]
        own = {score.rung: score for score in alike if score.split == self.split}
        below = takewhile(lambda rung: rung not in own, result.rungs_across_splits if own else ())
        return {s.rung: s for rung in below for s in alike if s.rung == rung} | own

    def of_ladder(self, results: Iterable[Result]) -> "ScoreView":
        """This view, without its split if the rungs span several splits."""
        splits = {score.split for result in results for score in self.scores(result).values()}
        return self._replace(split=None) if len(splits) > 1 else self

    def overall(self, results: Iterable[Result]) -> str:
        """The heading of the overall score, which is of one split even where the rungs are not."""
        return "overall" if self.of_ladder(results) == self else f"overall, {self.split}"

    def has_rungs(self, results: Iterable[Result]) -> bool:
        """Whether any result has rungs. Without them, models are shown by condition."""
        return any(rung is not None for result in results for rung in self.scores(result))


@dataclass(frozen=True)
class RankingEntry:
    """One model's row in a ranking."""

    result: Result
    # None for references, and for results that have errors, are unranked, lack the ranking's view
    # or were limited to fewer items than others have.
    rank: int | None
    score: Score | None  # overall, in the ranking's view
    # Short phrases to show beside the score, such as `reference` or `one training seed`.
    marks: tuple[str, ...]
    # Its values of the settings in which the ranked models differ.
    settings: Mapping[str, str]

    @property
    def label(self) -> str:
        return self.result.model.label

    @property
    def notes(self) -> list[str]:
        """The notes to show beside the score: its marks, and the settings that differ."""
        return [*self.marks, *(f"{key}={_cut(value)}" for key, value in self.settings.items())]


@dataclass(frozen=True)
class Ranking:
    """Results on the same data: the ranked, best first, then the unranked, then the references."""

    benchmark: str
    title: str
    dataset: str
    profile: str
    # The dataset, with the profile and the data's digest where they tell two rankings apart.
    name: str
    rung_name: str
    metric: Metric
    view: ScoreView
    stand_ins: tuple[str, ...]  # show these wherever the numbers are shown
    entries: tuple[RankingEntry, ...]

    @property
    def full_name(self) -> str:
        return titled(self.entries[0].result, self.name)

    @property
    def results(self) -> list[Result]:
        return [entry.result for entry in self.entries]


def rank(results: Iterable[Result]) -> list[Ranking]:
    """One ranking for each set of data. Results without scores, as of ingestion, are in none."""
    groups = comparable_groups(result for result in results if result.headline)
    return [_ranking(group, name) for group, name in zip(groups, set_names(groups), strict=True)]


def best_first(group: Sequence[Result]) -> list[Result]:
    """A comparable group in the order of its ranking, and then any results without scores."""
    ranked = [result for ranking in rank(group) for result in ranking.results]
    return [*ranked, *(result for result in group if not result.headline)]


def set_names(groups: Sequence[Sequence[Result]]) -> list[str]:
    """For each comparable group, the shortest name that no other of its benchmark has."""
    firsts = [group[0] for group in groups]
    names = []
    for first in firsts:
        profiles = [
            other.request.profile
            for other in firsts
            if (other.benchmark, other.dataset) == (first.benchmark, first.dataset)
        ]
        parts = [first.dataset]
        if len(set(profiles)) > 1 or first.request.profile == "smoke":
            parts.append(f"{first.request.profile} profile")
        if profiles.count(first.request.profile) > 1:
            parts.append(f"data {first.scope.data_digest[:6]}")
        names.append(" · ".join(parts))
    return names


def is_named_after_benchmark(result: Result) -> bool:
    """Whether the set's name would only repeat the benchmark's."""
    return result.dataset.casefold() in (result.title.casefold(), result.benchmark)


def titled(result: Result, name: str, separator: str = ", ") -> str:
    """The result's title and its set's `name`, without saying one name twice."""
    if is_named_after_benchmark(result):
        return result.title + name.removeprefix(result.dataset)
    return f"{result.title}{separator}{name}"


def views(results: Iterable[Result]) -> list[ScoreView]:
    """Every metric, condition and split that any of `results` has a score in."""
    scores = (score for result in results for score in result.scores)
    return [
        ScoreView(*view) for view in dict.fromkeys((s.metric, s.condition, s.split) for s in scores)
    ]


def by_setting(result: Result, metric: str) -> dict[str, Score]:
    """A metric's overall scores, under their conditions and splits."""
    overall = (score for score in result.scores if score.metric == metric and score.rung is None)
    return {ScoreView.of(score).setting: score for score in overall}


def items_run(result: Result) -> tuple[int, int] | None:
    """The items that a limited run evaluated, and the full set's size. None for a full run."""
    if not (score := result.headline) or not result.scope.population:
        return None
    from rungwise.core.statistics import strata_of

    full = sum(s.items for s in strata_of(result.scope.population, score.condition, score.split))
    return (score.items, full) if score.items < full else None


def limit_mark(result: Result) -> str | None:
    """What to show beside a score that rests on a sample of the set."""
    if limited := items_run(result):
        return f"limited to {limited[0]:,} of {limited[1]:,} items"
    # Without a population the full size is unknown, but a run that reached its limit was cut by it.
    limit, score = result.request.limit, result.headline
    if limit and score and not result.scope.population and score.items == limit:
        return f"limited to {pluralize(limit, 'item')}"
    return None


def short_marks(result: Result) -> list[str]:
    """Short warnings to show beside a score, such as `errors` or `limited`."""
    applies = {
        "errors": result.has_errors,
        "not ranked": result.scope.unranked,
        "stopped early" if result.request.stop else "limited": limit_mark(result),
    }
    return [mark for mark, reason in applies.items() if reason]


def notes_of(result: Result) -> list[str]:
    """The result's notes, including any caveat about the model's weights."""
    return [*result.scope.notes, *filter(None, [result.model_identity.caveat])]


def all_settings(result: Result, beside: Sequence[Result] = ()) -> dict[str, str]:
    """The limit, the benchmark's settings and the model's own, as text under dotted keys."""
    settings = result.settings_beside(beside)
    nested = {"limit": result.request.limit, **settings, "model": result.model.settings}
    return {key: setting_value(value) for key, value in _flattened(nested)}


def _ranking(group: Sequence[Result], name: str) -> Ranking:
    models = [result for result in group if not result.model.is_reference] or list(group)
    view = Counter(ScoreView.of(r.headline) for r in models if r.headline).most_common(1)[0][0]
    metric = next(m for result in models for m in result.metrics if m.name == view.metric)
    scored = [(result, view.scores(result).get(None)) for result in group]

    def sort_value(score: Score | None) -> float:
        if score is None or score.score is None:
            return float("inf")
        return -score.score if metric.higher_is_better else score.score

    def is_eligible(result: Result, score: Score | None) -> bool:
        measured = score is not None and score.score is not None
        is_complete = not result.has_errors and not result.scope.unranked
        return measured and is_complete and not result.model.is_reference

    most_items = max((s.items for r, s in scored if s and is_eligible(r, s)), default=0)

    def competes(result: Result, score: Score | None) -> bool:
        is_smaller_sample = score and score.items < most_items and limit_mark(result)
        return is_eligible(result, score) and not is_smaller_sample

    competitors = [sort_value(score) for result, score in scored if competes(result, score)]
    differing = _differing_settings(models)
    entries = [
        RankingEntry(
            result,
            1 + sum(competitor < sort_value(score) for competitor in competitors)
            if competes(result, score)
            else None,
            score,
            tuple(_marks(result, metric, score)),
            differing.get(result.model.label, {}),
        )
        for result, score in scored
    ]
    entries.sort(
        key=lambda e: (e.result.model.is_reference, not e.rank, sort_value(e.score), e.label)
    )
    first = group[0]
    return Ranking(
        benchmark=first.benchmark,
        title=first.title,
        dataset=first.dataset,
        profile=first.request.profile,
        name=name,
        rung_name=first.rung_name,
        metric=metric,
        view=view,
        stand_ins=stand_ins(group),
        entries=tuple(entries),
    )


def stand_ins(results: Iterable[Result]) -> tuple[str, ...]:
    """The results' stand-ins. One that applies to only some models names them."""
    labels: dict[str | None, list[str]] = {}
    for result in results:
        labels.setdefault(result.scope.stand_in, []).append(result.model.label)
    if len(labels) == 2 and all(labels):
        # One phrase may only put a clause before the other, as "small policies, rebuilt scenes".
        common, longer = sorted(map(str, labels), key=len)
        clause, comma, link = longer.removesuffix(common).rpartition(",")
        if comma and longer.endswith(common):
            return (f"{clause} (for {_some_of(labels[longer])}),{link}{common}",)
    return tuple(
        phrase if len(labels) == 1 else f"{phrase.removesuffix('.')} (for {_some_of(own)})"
        for phrase, own in labels.items()
        if phrase
    )


def _some_of(models: Iterable[str]) -> str:
    labels = sorted(models)
    rest = len(labels) - _MODELS_NAMED
    return join_words([*labels[:_MODELS_NAMED], f"{rest} more"] if rest > 1 else labels)


def _marks(result: Result, metric: Metric, score: Score | None) -> Iterator[str]:
    if result.model.is_reference:
        yield "reference"
    if result.imported_from:
        yield f"imported from {result.imported_from}"
    if score is None and (own := result.headline):
        yield f"different metric: {ScoreView.of(own)} {result.metrics[0].format(own.score)}"
    if score and score.errors:
        yield f"{pluralize(score.errors, 'error')}: {error_range(metric, score)}"
    elif result.has_errors:
        yield "errors in another condition or split"
    if result.scope.unranked:
        yield f"not ranked: {result.scope.unranked.removesuffix('.')}"
    if score is not None and score.seeds == 1:
        yield "one training seed"
    if limited := limit_mark(result):
        yield limited
    if stop := result.request.stop:
        yield f"stopped early against {stop.against}"


def _differing_settings(results: Sequence[Result]) -> dict[str, dict[str, str]]:
    settings = {result.model.label: all_settings(result) for result in results}
    # A limit has a mark of its own.
    keys = dict.fromkeys(key for own in settings.values() for key in own if key != "limit")
    # One result with each set of keys is enough to fill in the settings that older ones lack.
    layouts = list({frozenset(settings[r.model.label]): r for r in results}.values())
    compared = [all_settings(result, layouts) for result in results]
    differing = [key for key in keys if len({own.get(key) for own in compared}) > 1]
    return {
        label: {key: own[key] for key in differing if key in own} for label, own in settings.items()
    }


def _flattened(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _cut(value: str) -> str:
    """A path stays whole, since the report could not recognise and shorten half of one."""
    return value if "/" in value[:60] else value[:60]
