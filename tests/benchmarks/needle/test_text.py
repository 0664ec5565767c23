"""The user's own text as filler: reading it, checking it, and hiding needles in it."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rungwise.benchmarks.needle import BENCHMARK, sources
from rungwise.benchmarks.needle.settings import NeedleSettings
from rungwise.core.errors import InputError
from rungwise.lab.planner import FailedCheckError
from rungwise.lab.registry import Registry
from support.language import Lab
from support.probes import run
from support.servers import OpenAIServer

TEXT = "\n\n".join(f"Dr. Renée saw ship {n}. “It leaks!” She\nleft." for n in range(120))


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def passages(path, **settings):
    return sources.read_text(path, NeedleSettings(**settings)).passages


def codes(path):
    return [(f.severity, f.code) for f in BENCHMARK.check(path, {"lengths": 1000}).findings]


def test_passages_are_sentences(tmp_path):
    first = passages(saved(tmp_path, "a.txt", TEXT))[:3]
    assert first == ["\n\nDr. Renée saw ship 0.", " “It leaks!”", " She\nleft."]


@given(st.lists(st.sampled_from(["a", "Bc", ". ", " ", "\n", "\n\n", "。", "x" * 500]), min_size=1))
def test_passages_are_short_and_lose_nothing(parts):
    found = sources.TextFiller(["".join(parts)]).passages
    assert "".join(found) == "\n\n" + "".join(parts)
    assert all(0 < len(passage) <= 400 for passage in found)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", TEXT.replace("\n", " \r\n").encode("utf-8-sig")),
        ("A.TXT", TEXT.replace(" ", "\xa0").encode("utf-16")),
        ("a.md", f"\n\n{TEXT}\n\n\n".encode("cp1252")),
        ("a.txt.gz", gzip.compress(TEXT.encode())),
        ("a.jsonl", "\n".join(json.dumps({"Text": part}) for part in TEXT.split("\n\n"))),
    ],
    ids=["windows", "utf-16", "cp1252", "gzip", "table"],
)
def test_a_text_reads_the_same_however_it_was_saved(tmp_path, name, content):
    assert passages(saved(tmp_path, name, content)) == passages(saved(tmp_path, "clean.txt", TEXT))


def test_the_text_column_may_be_named_as_the_file_writes_it(tmp_path):
    table = saved(tmp_path, "a.csv", "id,Body Text\n1,It sailed.\n")
    assert passages(table, text_column="Body Text") == ["\n\nIt sailed."]


def test_a_folder_is_read_in_order_and_what_is_not_text_is_named(tmp_path):
    for name, content in {
        "b.py": TEXT,
        "a.md": "First.",
        ".hidden": "No.",
        "c.png": b"\x89\0",
    }.items():
        saved(tmp_path, name, content)
    assert passages(tmp_path)[:2] == ["\n\nFirst.", "\n\nDr. Renée saw ship 0."]
    (finding,) = BENCHMARK.check(tmp_path, {"lengths": 1000}).findings
    assert (finding.severity, finding.where.split(",")[0]) == ("warning", str(tmp_path / "c.png"))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", TEXT, []),
        ("a.txt", TEXT[:900], [("warning", "repeated-text")]),
        ("a.txt", f"{TEXT} A magic number.", [("warning", "like-the-prompt")]),
        ("a.txt", " \n", [("error", "too-little-text")]),
        ("a.pdf", "%PDF-1.7", [("error", "unreadable")]),
        ("a.csv", "id,words\n1,many\n", [("error", "unreadable")]),
    ],
    ids=["sound", "short", "clash", "empty", "pdf", "no-column"],
)
def test_faults_are_found(tmp_path, name, content, expected):
    assert codes(saved(tmp_path, name, content)) == expected


def test_a_text_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_CHARS", 1000)
    assert codes(saved(tmp_path, "a.txt", TEXT)) == [("error", "unreadable")]


def test_check_tells_prose_from_a_table_of_problems(bench):
    saved(bench.folder, "book.txt", f"The problem, he said, was the sea.\n{TEXT}")
    saved(bench.folder, "sums.txt", "My sums\n\nQuestion;Answer\nWhat is 1+1?;2\n")
    report = json.loads(bench.rungwise("check", "book.txt", "--json").out)
    assert (report["kind"], report["ok"], report["counts"]["documents"]) == ("text", True, 1)
    assert Registry().reader_of(bench.folder / "sums.txt").name == "questions"


def test_the_text_fills_every_task_and_an_edit_makes_other_data(tmp_path):
    lab, book = Lab(tmp_path / "home"), saved(tmp_path, "book.txt", TEXT)
    with OpenAIServer() as server:
        first = run(lab, BENCHMARK, source=book, own={"lengths": 2000}, url=server.url)
    assert all(prompt.count("It leaks!") > 50 for prompt in server.prompts if len(prompt) > 4000)
    assert sum(len(prompt) > 7000 for prompt in server.prompts) == len(first.trials) == 8
    saved(tmp_path, "book.txt", f"{TEXT} The end.")
    edited = run(lab, BENCHMARK, "expert", source=book, own={"lengths": 2000})
    assert edited.scope.data_digest != first.scope.data_digest


def test_too_little_text_reaches_no_model(tmp_path):
    with OpenAIServer() as server, pytest.raises(FailedCheckError, match="at least 200"):
        run(Lab(tmp_path), BENCHMARK, source=saved(tmp_path, "a.txt", "Hi."), url=server.url)
    assert server.calls == []


def test_a_dry_run_names_an_empty_text(tmp_path):
    empty = saved(tmp_path, "a.txt", " ")
    with OpenAIServer() as server, pytest.raises(InputError, match=r"a\.txt: it has 0 characters"):
        run(Lab(tmp_path), BENCHMARK, source=empty, then=BENCHMARK.preview, url=server.url)
