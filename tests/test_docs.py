"""The manual's links lead somewhere, its commands parse, and its examples are the tested ones."""

import re
import shlex
from pathlib import Path

import pytest
import typer
import yaml

from rungwise.cli.app import app
from rungwise.lab.lab import Lab
from rungwise.lab.schema import LabFile
from support.labs import SUPPORT

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)$", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


@every_page
def test_commands_have_the_options_that_they_use(page):
    commands = typer.main.get_command(app).commands
    text = page.read_text().replace("\\\n", " ")
    for line in re.findall(r"(?m)^ *(?:\.venv/bin/)?rungwise (.*)$", text):
        name, *arguments = shlex.split(re.split(r" [|>] ", line)[0], comments=True)
        commands[name].make_context(name, arguments)


@every_page
def test_lab_files_are_valid(page, bench):
    (bench.folder / "sums.py").write_text((SUPPORT / "sums.py").read_text())
    for block in blocks(page, "yaml"):
        if set(yaml.safe_load(block)) & set(LabFile.model_fields):
            (bench.folder / "rungwise.yaml").write_text(block)
            assert Lab.load().declared.model_fields_set


def test_the_worked_example_is_the_one_that_the_tests_run():
    (example,) = blocks(ROOT / "docs" / "extending.md", "python")
    assert example == (SUPPORT / "sums.py").read_text()
    assert len(example.splitlines()) < 60
