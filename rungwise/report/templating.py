"""The site's Jinja environment, which escapes every value and shortens absolute paths."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from rungwise.core.comparison import gap_text
from rungwise.core.results import Result
from rungwise.core.sections import LinePlot, Maps, Table
from rungwise.report import formatting
from rungwise.report.breaking_points import find_breaking_point, threshold_text
from rungwise.report.folder import SiteFolder
from rungwise.report.leaderboard import ScoreView, all_settings, notes_of, short_marks, stand_ins
from rungwise.report.paper import latex_of, latex_of_lab, protocol_paragraph
from rungwise.report.pdfs import PdfLinks
from rungwise.report.plots import categories, checkpoints, drawable
from rungwise.report.tables import Scale, overall_scores, score_tables
from rungwise.report.urls import failure_filter, trials_link
from rungwise.report.votes import standings_table


class Templates:
    """The pages of `site`. Each of them can see `shared`."""

    def __init__(self, site: SiteFolder, **shared: Any) -> None:
        shorten, pdfs = site.without_paths, PdfLinks(site.root)
        self._environment = Environment(
            loader=PackageLoader("rungwise.report"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            # Markup comes from macros and `tojson`, whose own values have been through this.
            finalize=lambda value: value if isinstance(value, Markup) else shorten(str(value)),
        )
        self._environment.filters["without_paths"] = shorten
        self._environment.filters["wrappable"] = lambda name: wrappable(shorten(name))
        self._environment.policies["json.dumps_function"] = lambda value, **options: json.dumps(
            shorten(value), **options
        )
        helpers = (
            *(
                formatting.pluralize,
                formatting.join_words,
                formatting.capitalize_first,
                formatting.sentence,
            ),
            *(formatting.sample_size_text, formatting.setting_value, formatting.humanize),
            *(all_settings, checkpoints, find_breaking_point, protocol_paragraph, short_marks),
            *(score_tables, gap_text, stand_ins, threshold_text, Scale, ScoreView),
            *(formatting.interval_text, failure_filter, overall_scores),
            *(chart_data, map_range, notes_in_common, numeric_columns, table_cell),
            *(notes_of, standings_table),
        )
        self._environment.globals |= {helper.__name__: helper for helper in helpers}
        self._environment.globals |= shared | {
            # These encode their text, after which a path would no longer be recognised.
            "latex_of": lambda ranking, table: latex_of(ranking, table, shorten),
            "latex_of_lab": lambda table: latex_of_lab(table, shorten),
            "pdf_of": lambda plot: pdfs(shorten(plot)),
            "trials_link": lambda url, **filters: trials_link(url, **shorten(filters)),
        }

    def render(self, template: str, **values: Any) -> str:
        return self._environment.get_template(template).render(values)


def chart_data(plot: LinePlot) -> dict[str, Any]:
    """What static/chart.js draws."""
    drawn = drawable(plot)
    return {**drawn.model_dump(exclude={"caption"}), "categories": categories(drawn)}


def map_range(maps: Maps) -> tuple[float, float]:
    """The ends of the scale that all the panels share. It includes 0, and is never empty."""
    rows = (row for panel in maps.panels.values() for row in panel)
    values = [0.0, *(value for row in rows for value in row if value is not None)]
    return (min(values), max(values)) if any(values) else (0.0, 1.0)


def notes_in_common(results: Sequence[Result]) -> list[str]:
    return [note for note in notes_of(results[0]) if all(note in notes_of(r) for r in results)]


def wrappable(name: str) -> Markup:
    """A name that breaks after its separators, and not within a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[/_:])", name))


def table_cell(value: str | int | float | None) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if isinstance(value, float) and abs(value) < 1000:
        return f"{value:.3g}"
    # Four digits take no separator, since they may be a year.
    return value if isinstance(value, str) else f"{value:{',' * (abs(value) >= 10_000)}.0f}"


def numeric_columns(table: Table) -> set[int]:
    """The columns after the first that hold figures, such as `3` or `12.5% (9.1–16.0%)`."""

    def is_figure(value: str | int | float | None) -> bool:
        text = table_cell(value)
        return len(text) < 40 and (text == "–" or text.lstrip("+-−<>$")[:1].isdigit())

    return {
        column
        for column in range(1, len(table.columns))
        if all(is_figure(row[column]) for row in table.rows if column < len(row) and row[column])
    }
