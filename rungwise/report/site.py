"""Builds the report: a static site, made from the store alone, that opens offline.

index.html               the leaderboard
<benchmark>_<set>.html   one set of data: see `urls`
<page>.trials.html       the single trials behind a page
<page>.items.html        its items by models, where there are several
<benchmark>.html         a copy of the benchmark's main set, which forwards to that set's address
arena.votes.html         people's votes, if there are any
files/                   styles, scripts, trials and media: see `folder`
"""

import importlib.util
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from rungwise.core.benchmark import Benchmark
from rungwise.core.claims import ClaimVerdict
from rungwise.core.errors import RungwiseError
from rungwise.core.results import Result, comparable_groups, current_results, result_history
from rungwise.core.store import Store
from rungwise.core.store.fingerprint import file_digest, fingerprint
from rungwise.report.analyses import analyse
from rungwise.report.bundles import bundling_in_background, cause_tables, trial_bundles
from rungwise.report.checks import collect_provenance
from rungwise.report.folder import INDEX, SiteFolder, locked
from rungwise.report.history import earlier_scoring, history_entries
from rungwise.report.lab_table import lab_tables
from rungwise.report.leaderboard import Ranking, best_first, rank, set_names, titled
from rungwise.report.path_shortener import PathShortener
from rungwise.report.significance import gaps_to_next
from rungwise.report.templating import Templates
from rungwise.report.urls import benchmark_stem, set_stem
from rungwise.report.votes import VOTES_PAGE, tallies_of, vote_sections

_STATIC = Path(__file__).parent / "static"


@dataclass(frozen=True)
class Page:
    """One comparable group of results."""

    stem: str
    name: str  # of the set
    results: Sequence[Result]  # in the ranking's order
    ranking: Ranking | None  # None where nothing is scored
    benchmark: Benchmark[Any] | None
    verdicts: Sequence[ClaimVerdict]
    regressions: Sequence[Mapping[str, Any]]
    drift: Sequence[Mapping[str, Any]]  # how its source has changed or broken since
    # Models that ran on another version of this set's data, each with the address of its trials.
    elsewhere: Sequence[tuple[str, str]]

    @property
    def title(self) -> str:
        return self.results[0].title

    @property
    def full_name(self) -> str:
        return titled(self.results[0], self.name, " · ")

    @property
    def judged(self) -> list[ClaimVerdict]:
        return [verdict for verdict in self.verdicts if verdict.verdict != "not_run"]

    @property
    def url(self) -> str:
        return f"{self.stem}.html"

    @property
    def trials_url(self) -> str:
        return f"{self.stem}.trials.html"

    @property
    def grid_url(self) -> str:
        return f"{self.stem}.items.html"

    @property
    def has_grid(self) -> bool:
        return self.ranking is not None and len(self.ranking.entries) > 1


def build_site(
    store: Store,
    benchmarks: Mapping[str, Benchmark[Any]],
    verdicts: Sequence[ClaimVerdict],
    folder: Path,
    baseline: str | None = None,
) -> Path:
    """Brings the site in `folder` up to date with the store, and returns its index page."""
    folder = folder.resolve()
    try:
        with locked(folder):
            results = current_results(store)
            site = SiteFolder(folder, PathShortener(results, store.home))
            page_groups = _plan(store, results, benchmarks, verdicts)
            site.publish(dict(_render_all(store, site, page_groups, baseline)))
    except OSError as error:
        raise RungwiseError(f"Cannot write the report to {folder}: {error}") from error
    return folder / INDEX


def benchmark_title(pages: Sequence[Page]) -> str:
    first = pages[0]
    titles = {page.title for page in pages}
    return first.benchmark.title if first.benchmark and len(titles) > 1 else first.title


def _plan(
    store: Store,
    results: Sequence[Result],
    benchmarks: Mapping[str, Benchmark[Any]],
    verdicts: Sequence[ClaimVerdict],
) -> list[list[Page]]:
    """The pages of each benchmark."""
    groups = comparable_groups(results)
    regressions = store.read_state("regressions") or {}
    drift = store.read_state("drift") or []
    page_groups = []
    named = zip(groups, set_names(groups), strict=True)
    for benchmark, own in groupby(named, key=lambda pair: pair[0][0].benchmark):
        sets = sorted(own, key=lambda pair: _main_set_key(pair[0]), reverse=True)
        pages: list[Page] = []
        for group, name in sets:
            ranking = next((replace(found, name=name) for found in rank(group)), None)
            keys = (f"{benchmark}/{result.request.key}" for result in group)
            source = (benchmark, group[0].dataset)
            pages.append(
                Page(
                    stem=_stem(group, groups),
                    name=name,
                    results=best_first(group),
                    ranking=ranking,
                    benchmark=benchmarks.get(benchmark),
                    verdicts=_verdicts_on(group, groups, verdicts),
                    regressions=[regressions[key] for key in keys if key in regressions],
                    drift=[d for d in drift if (d["benchmark"], d["dataset"]) == source],
                    elsewhere=[
                        (result.model.label, f"{_stem(other, groups)}.trials.html")
                        for other in _versions(group, groups)
                        for result in other
                        if other is not group
                    ],
                )
            )
        page_groups.append(pages)
    return page_groups


def _stem(group: Sequence[Result], groups: Sequence[Sequence[Result]]) -> str:
    """When a set's data changes, its address stays with the data that was run last."""
    stem = set_stem(group[0])
    newest = max(
        _versions(group, groups), key=lambda other: max(result.finished_at for result in other)
    )
    return stem if newest is group else f"{stem}_{fingerprint(group[0].scope.data_digest)[:6]}"


def _versions(
    group: Sequence[Result], groups: Sequence[Sequence[Result]]
) -> list[Sequence[Result]]:
    """After a set's data has changed, it has several pages, each with its own models."""
    return [other for other in groups if _place(other[0]) == _place(group[0])]


def _place(result: Result) -> tuple[str, str, str]:
    return result.benchmark, result.dataset, result.request.profile


def _main_set_key(group: Sequence[Result]) -> tuple[int, ...]:
    """Sort key for a benchmark's main set: scored, at full size, and with the most models."""
    scored = [result for result in group if result.headline]
    models = sum(not result.model.is_reference for result in scored)
    return bool(scored), group[0].request.profile != "smoke", models, len(scored)


def _verdicts_on(
    group: Sequence[Result], groups: Sequence[Sequence[Result]], verdicts: Sequence[ClaimVerdict]
) -> list[ClaimVerdict]:
    here = _place(group[0])
    others = (other for other in _versions(group, groups) if other is not group)
    elsewhere = {result.model.label for other in others for result in other}
    return [
        verdict
        for verdict in verdicts
        if (verdict.benchmark, verdict.dataset, verdict.profile) == here
        and not elsewhere.intersection([verdict.model, *verdict.model.split(" vs ")])
    ]


def _render_all(
    store: Store, site: SiteFolder, page_groups: Sequence[Sequence[Page]], baseline: str | None
) -> Iterator[tuple[str, str]]:
    tallies, static = tallies_of(store), _static_bundle(site)
    templates = Templates(
        site,
        page_groups=page_groups,
        benchmark_title=benchmark_title,
        static=static,
        tallies=tallies,
        votes_page=VOTES_PAGE,
    )
    for page_group in page_groups:
        for page in page_group:
            histories = {r.model.label: _history(store, r) for r in page.results}
            earlier = {
                label: scoring
                for label, history in histories.items()
                if (scoring := earlier_scoring(history))
            }
            provenance = collect_provenance(page.results, page.benchmark)
            with bundling_in_background(site, page.results):
                analyses = analyse(site, page.benchmark, page.results, earlier)
                sentences = gaps_to_next(site, page.ranking) if page.ranking else {}
            trials = trial_bundles(site, page.results, provenance.damaged)
            shared = {
                "page": page,
                "page_group": page_group,
                "trials": trials,
                "provenance": provenance,
            }
            text = templates.render(
                "benchmark.html",
                analyses=analyses,
                gaps=sentences,
                causes=cause_tables(site, page.results, trials),
                histories={
                    label: history_entries(found) for label, found in histories.items() if found[1:]
                },
                **shared,
            )
            texts = {".html": text}
            if page.ranking:
                texts[".trials.html"] = templates.render("trials.html", **shared)
            if page.has_grid:
                yield page.grid_url, templates.render("grid.html", **shared)
            for suffix, text in texts.items():
                yield page.stem + suffix, text
                if page is page_group[0]:
                    yield benchmark_stem(page.results[0].benchmark) + suffix, text
    if tallies:
        sections = vote_sections(tallies)
        yield VOTES_PAGE, templates.render("votes.html", sections=sections, page_group=None)
    pages = [
        page
        for page_group in page_groups
        for page in sorted(page_group, key=lambda page: page.name)
    ]
    index = templates.render(
        "index.html",
        lab_tables=lab_tables([page.ranking for page in pages if page.ranking], baseline),
        urls={(page.results[0].benchmark, page.name): page.url for page in pages},
        skipped=store.read_state("skipped") or {},
    )
    yield INDEX, index


def _history(store: Store, current: Result) -> list[Result]:
    """It ends with `current`, even if another run has finished since that was read."""
    history = result_history(store, current.request)
    return [*(result for result in history if result.id < current.id), current]


def _static_bundle(site: SiteFolder) -> str:
    sources = {file.name: file for file in _STATIC.iterdir() if file.suffix in (".css", ".js")}
    spec = importlib.util.find_spec("mathjax")
    if spec and spec.origin:  # without it, pages show LaTeX as it was written
        mathjax = Path(spec.origin).parent / "static" / "mathjax"
        sources["mathjax.js"] = mathjax / "es5" / "tex-svg-full.js"
        sources["mathjax-licence.txt"] = mathjax / "LICENSE"

    def build(folder: Path) -> bool:
        for name, source in sources.items():
            shutil.copyfile(source, folder / name)
        return True

    return site.bundle("static", {name: file_digest(file) for name, file in sources.items()}, build)
