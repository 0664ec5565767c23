"""For a paper: LaTeX tables, and a paragraph that states the protocol."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from rungwise.core.benchmark import Benchmark
from rungwise.core.metrics import Metric, Score
from rungwise.core.results import Result
from rungwise.core.sections import PaperTable
from rungwise.report.formatting import (
    capitalize_first,
    error_range,
    join_words,
    pluralize,
    sample_size_text,
    sentence,
)
from rungwise.report.lab_table import LabTable, ModelRow, lab_tables
from rungwise.report.leaderboard import (
    Ranking,
    RankingEntry,
    ScoreView,
    is_named_after_benchmark,
    items_run,
    rank,
)
from rungwise.report.path_shortener import PathShortener
from rungwise.report.tables import ScoreTable, score_tables

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # harmless after `\\` too
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "–": "--",
    "—": "---",
    "−": "$-$",
    "·": r"$\cdot$",
    "×": r"$\times$",
    "∞": r"$\infty$",
    "←": r"$\leftarrow$",
    "→": r"$\rightarrow$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "±": r"$\pm$",
    "°": r"$^\circ$",
    "π": r"$\pi$",
    "’": "'",
    "…": r"\dots{}",
}


_MAX_UNWRAPPED_LABEL = 24  # characters; longer names wrap
_NAME_COLUMN, _WIDE_NAME_COLUMN = r"p{0.24\linewidth}", r"p{0.5\linewidth}"


def latex_table(
    results: Sequence[Result], benchmarks: Mapping[str, Benchmark[Any]] | None = None
) -> str:
    """For each set of data, its benchmark's own tables, or else one by rung or condition."""
    shorten, tables = PathShortener(results), []
    for ranking in rank(results):
        benchmark = (benchmarks or {}).get(ranking.benchmark)
        own = benchmark.paper_tables(ranking.results) if benchmark else ()
        tables += [latex_of_paper_table(ranking, table, shorten) for table in own]
        tables += [] if own else [latex_of(ranking, score_tables(ranking)[0], shorten)]
    return "\n\n".join(tables)


def latex_lab_tables(results: Sequence[Result], baseline: str | None = None) -> str:
    """The lab's tables of models by sets, as `booktabs` tables."""
    shorten = PathShortener(results)
    return "\n\n".join(latex_of_lab(t, shorten) for t in lab_tables(rank(results), baseline))


def latex_protocols(results: Sequence[Result]) -> str:
    """Each result's protocol as a paragraph of LaTeX."""
    shorten = PathShortener(results)
    return "\n\n".join(_escaped(protocol_paragraph(r, shorten)) for r in results if r.scores)


def protocol_paragraph(result: Result, shorten: PathShortener | None = None) -> str:
    """What was run, on what, and how it was scored, in words that a paper could print."""
    paragraph = " ".join(filter(None, map(sentence, _protocol_sentences(result))))
    return (shorten or PathShortener([result]))(paragraph)


def _protocol_sentences(result: Result) -> Iterator[str]:
    model, revision, score = result.model, result.model_identity.revision, result.headline
    data = _data_name(result)
    if score is None:
        yield f"Rungwise read {data} on {result.finished_at:%Y-%m-%d}"
    else:
        # A local path says nothing to a paper's readers.
        is_path = model.name.startswith("/") and "://" not in model.spec
        spec = f"{model.kind}:{Path(model.name).name}" if is_path else model.spec
        label = spec if model.label == model.spec else model.label
        known_as = [spec] * (spec != label) + [f"revision {revision}"] * bool(revision)
        name = f"{label} ({', '.join(known_as)})" if known_as else label
        if result.imported_from:
            origin = f"were imported from {result.imported_from}"
            yield f"The trials of {name} on {result.dataset} {origin}"
        else:
            yield f"We evaluated {name} on {data} with Rungwise on {result.finished_at:%Y-%m-%d}"
    yield result.scope.protocol
    if result.scope.stand_in:
        yield f"These results use a stand-in: {result.scope.stand_in}"
    if score is not None:
        yield from _statistics_sentences(result, score)
    if result.scope.unranked:
        yield f"This result is not ranked. {result.scope.unranked}"
    yield from result.scope.notes
    yield result.model_identity.caveat or ""


def _data_name(result: Result) -> str:
    """The benchmark's title, with the set and the profile unless they are its usual ones."""
    profile, source = result.request.profile, result.request.source
    if source and Path(source).is_absolute():
        # The user's own data. The benchmark only lends its protocol, which is stated after this.
        return result.dataset + " (smoke profile)" * (profile == "smoke")
    details = [result.dataset] * (not is_named_after_benchmark(result))
    details += [f"{profile} profile"] * (profile != "cpu" or bool(result.scope.stand_in))
    return f"{result.title} ({', '.join(details)})" if details else result.title


def _statistics_sentences(result: Result, score: Score) -> Iterator[str]:
    setting = ScoreView.of(score).setting
    yield f"The score{f' ({setting})' * bool(setting)} is based on {sample_size_text(score)}"
    if limited := items_run(result):
        yield f"These are a sample of the {limited[1]:,} items, weighted to the full set"
    seeds = f" and by training seed ({score.seeds} seeds)" if score.seeds > 1 else ""
    if score.items == 1 and seeds:
        yield "Intervals are 95%, over seeds"
    else:
        yield f"Intervals are 95%, clustered by item or task{seeds}"
    if score.seeds == 1:
        yield "One training seed was used, so they leave out variation between training runs"
    failures = {"cut off": score.cut_off, "refused": score.refused, "too long": score.too_long}
    if named := [f"{count:,} {how}" for how, count in failures.items() if count]:
        yield f"Trials without a full answer ({join_words(named)}) count as failures"
    if score.errors:
        yield (
            f"The score leaves out {pluralize(score.errors, 'trial')} that ended in an error "
            f"({error_range(result.metric(score.metric), score)})"
        )


def latex_of(ranking: Ranking, table: ScoreTable, shorten: PathShortener) -> str:
    """One of a ranking's tables."""
    latex, metric = _LatexTable(shorten), table.scale.metric
    if named := sum(column is not None for column in table.columns):
        over = rf"\multicolumn{{{named}}}{{c}}{{{latex.text(table.across)}}}"
        latex.above = [
            rf" & {over}{' &' * (None in table.columns)} \\",
            rf"\cmidrule(lr){{2-{named + 1}}}",
        ]
    for entry in ranking.entries:
        cells = [_figures(metric, table.row(entry).get(column)) for column in table.columns]
        latex.add(entry.label, cells, latex.footnote(entry.notes))
    return latex.render(
        [table.heading(column) for column in table.columns],
        f"{ranking.full_name}: {table.subject}, with 95% intervals.",
        *(f"Stand-in: {stand_in}" for stand_in in ranking.stand_ins),
    )


def latex_of_paper_table(ranking: Ranking, table: PaperTable, shorten: PathShortener) -> str:
    latex, entries = _LatexTable(shorten), ranking.entries

    def cell(entry: RankingEntry, heading: str) -> tuple[str, str]:
        return _figures(ranking.metric, table.scores.get(entry.label, {}).get(heading))

    if table.row_heading:
        latex.row_heading, latex.name_column = table.row_heading, _WIDE_NAME_COLUMN
        headings = [entry.label for entry in entries]
        latex.heading_marks = [latex.footnote(entry.notes) for entry in entries]
        for heading in table.headings:
            latex.add(heading, [cell(entry, heading) for entry in entries])
    else:
        headings = table.headings
        for entry in entries:
            cells = [cell(entry, heading) for heading in headings]
            latex.add(entry.label, cells, latex.footnote(entry.notes))
    return latex.render(headings, table.caption, *(f"Stand-in: {s}" for s in ranking.stand_ins))


def latex_of_lab(table: LabTable, shorten: PathShortener) -> str:
    latex = _LatexTable(shorten)
    for row in table.rows:
        cells = []
        for column, cell in zip(table.columns, row.cells, strict=True):
            score, interval = _figures(column.metric, cell.entry.score if cell else None)
            cells.append((score + latex.footnote(cell.entry.notes if cell else ()), interval))
        if table.averaged:
            average, interval = row.average_texts
            cells.append((_escaped(average), _escaped(interval.removesuffix("%"))))
        if table.baseline:
            cells.append(_change(row))
        cells += [(_escaped(row.tokens_text), "")] * table.has_tokens
        cells += [(_escaped(row.cost_text), "")] * table.has_cost
        latex.add(row.label, cells)
    measures = dict.fromkeys(str(column.view) for column in table.columns)
    if len(measures) > 1:
        measures = dict.fromkeys(f"{c.view} on {table.heading(c)}" for c in table.columns)
    return latex.render(
        [*map(table.heading, table.columns), *table.extra_headings],
        f"{capitalize_first(join_words(list(measures)))}, with 95% intervals. {table.legend}",
        *(f"Stand-in in {table.heading(c)}: {s}" for c in table.columns for s in c.stand_ins),
    )


class _LatexTable:
    """Models down the side. A cell is a figure with its interval under it, both in LaTeX."""

    def __init__(self, shorten: PathShortener) -> None:
        self._shorten = shorten
        self._rows: list[tuple[str, str, Sequence[tuple[str, str]]]] = []
        self._notes: list[str] = []
        self.above: list[str] = []  # lines over the headings
        self.row_heading, self.name_column = "Model", _NAME_COLUMN
        self.heading_marks: list[str] = []  # of footnotes, for the first headings

    def text(self, value: str) -> str:
        return _escaped(self._shorten(value))

    def footnote(self, notes: Sequence[str]) -> str:
        """The mark of a note in the caption, or nothing if there is nothing to note."""
        if (note := "; ".join(notes)) and note not in self._notes:
            self._notes.append(note)
        return rf"\textsuperscript{{{self._notes.index(note) + 1}}}" if note else ""

    def add(self, label: str, cells: Sequence[tuple[str, str]], mark: str = "") -> None:
        self._rows.append((self._shorten(label), mark, cells))

    def render(self, headings: Sequence[str], *sentences: str) -> str:
        wraps = any(len(label) > _MAX_UNWRAPPED_LABEL for label, _, _ in self._rows)
        caption = [self.text(sentence(text)) for text in sentences]
        caption += [self.footnote([note]) + self.text(sentence(note)) for note in self._notes]
        marked = zip_longest(headings, self.heading_marks, fillvalue="")
        lines = [
            r"% Needs \usepackage{booktabs}.",
            r"\begin{table}",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{' '.join(caption)}}}",
            rf"\begin{{tabular}}{{{self.name_column if wraps else 'l'}{'c' * len(headings)}}}",
            r"\toprule",
            *self.above,
            _row([self.row_heading, *(self.text(text) + mark for text, mark in marked)]),
            r"\midrule",
        ]
        for label, mark, cells in self._rows:
            name = _breakable(label) if wraps else _escaped(label)
            lines.append(_row([name + mark, *(figure for figure, _ in cells)]))
            lines.append(_row(["", *(span and rf"{{\scriptsize {span}}}" for _, span in cells)]))
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}"])


def _breakable(label: str) -> str:
    """A name whose long words wrap after a separator, or after twelve characters without one."""

    def word(text: str) -> str:
        pieces = re.findall(r"[^-/:_]{1,12}[-/:_]?|.", text) if len(text) > 16 else [text]
        return r"\allowbreak{}".join(map(_escaped, pieces))

    return " ".join([r"\raggedright", *map(word, label.split())])


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _change(row: ModelRow) -> tuple[str, str]:
    if (change := row.change) is None:
        return _escaped(row.change_text), ""
    gap, metric = change.mean, change.metric
    size = metric.format(gap.difference, signed=True) if gap else ""
    interval = metric.span(gap.low, gap.high, signed=True) if gap else ""
    return _escaped(f"{size} {change.decision_text}".strip()), _escaped(interval)


def _figures(metric: Metric, score: Score | None) -> tuple[str, str]:
    if score is None or score.score is None:
        return _escaped(metric.format(None)), ""
    interval = metric.span(score.low, score.high).removesuffix("%")
    return _escaped(metric.format(score.score)), _escaped(interval)


def _escaped(text: str) -> str:
    """`text` as pdfLaTeX prints it. What its standard fonts lack is given by code point."""

    def escape(character: str) -> str:
        if character in _LATEX:
            return _LATEX[character]
        latin = "À" <= character <= "ÿ" and character not in "ÐðÞþ"
        if latin or (character.isascii() and character.isprintable()):
            return character
        return f"(U+{ord(character):04X})"

    return "".join(map(escape, re.sub(r"\s+", " ", unicodedata.normalize("NFC", text))))
