"""The public contract of the commands."""

import csv
import io
import json
import re
import signal
import subprocess
import sys

import pytest

from rungwise.core.benchmark import Benchmark
from rungwise.core.model import Model
from rungwise.core.request import Request
from rungwise.core.results import current_results, save_request
from rungwise.episodes.staging import new_folder
from rungwise.lab.lab import Lab
from rungwise.pipelines.instance import open_instance
from support.labs import adds_correctly, evaluate_all
from support.servers import OpenAIServer, Raw

HEAVY = {"dagster", "great_expectations", "matplotlib", "pandas", "sympy", "torch", "transformers"}


def imported_by(bench, *arguments):
    command = [sys.executable, "-X", "importtime", "-m", "rungwise", *arguments]
    ran = subprocess.run(command, cwd=bench.folder, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}, ran.stdout


def right_on_short_numbers(call):
    return adds_correctly(call) if len(call.prompt) < 22 else "I give up."


def test_a_run_prints_the_ladder_and_a_rerun_starts_nothing(bench):
    with OpenAIServer(right_on_short_numbers) as server:
        bench.declare(models={"m": {"spec": "openai:m", "url": server.url}})
        ran = bench.rungwise("run")
        assert ran.status == 0, ran.err
        assert re.search(r"\noverall +40 +50\.0% +35\.2–64\.8%", ran.out)
        assert "DEBUG" not in ran.out + ran.err
        report = ran.out.rpartition("Report: ")[2].strip()
        assert report == str(bench.folder / ".rungwise" / "report" / "index.html")

        imported, out = imported_by(bench, "run")
        assert not imported & HEAVY
        assert len(server.calls) == 40
        assert server.probes  # it names no revision, so it was checked
        assert "Up to date" in out
    with open_instance(Lab.load()) as instance:
        assert [(run.job_name, run.is_success) for run in instance.get_runs()] == [
            *(("publish", True), ("sums", True))
        ]

    *rungs, overall = bench.rungwise("results", "sums", "--json").json()
    assert [(row["rung"], row["score"]) for row in rungs] == [
        ("2", 1),
        ("4", 1),
        ("6", 0),
        ("8", 0),
    ]
    expected = {
        "benchmark": "sums",
        "dataset": "sums",
        "profile": "cpu",
        "model": "m",
        "rung": None,
    }
    expected |= {"condition": None, "split": None, "metric": "accuracy", "n": 40, "errors": 0}
    assert overall.items() >= (expected | {"score": 0.5}).items()
    assert overall["low"] < 0.5 < overall["high"]
    (claim,) = bench.rungwise("claims", "--json").json()
    assert (claim["claim"], claim["model"], claim["verdict"]) == ("longer-is-harder", "m", "holds")
    assert claim["low"] <= claim["effect"] <= claim["high"] < 0


def test_errors_fail_the_run_are_shown_as_a_range_and_stop_no_other_model(bench):
    def flaky(call):
        return Raw(500, {}) if call.number == 3 else adds_correctly(call)

    with OpenAIServer(flaky) as server:
        models = {"gone": "responses:absent.jsonl"}
        models["flaky"] = {"spec": "openai:m", "url": server.url, "retries": 0}
        bench.declare(models=models)
        ran = bench.rungwise("run", "--limit", 8)
        assert ran.status == 2
        assert "absent.jsonl" in ran.err
        assert "87.5% at worst, 100.0% at best" in ran.out
        assert bench.rungwise("run", "--limit", 8, "--model", "flaky").status == 0
        assert len(server.calls) == 9
    assert len(bench.rungwise("results", "--history", "--json").json()) == 10


def test_a_run_of_nothing_but_errors_gives_the_cause_and_no_table(bench):
    with OpenAIServer(lambda call: Raw(400, {"error": {"message": "bad template"}})) as server:
        bench.declare(models={"m": {"spec": "openai:m", "url": server.url}})
        ran = bench.rungwise("run", "--limit", 4)
    assert (ran.status, "HTTP 400: bad template" in ran.err) == (1, True)
    assert "Every trial ended in an error" in ran.out
    assert "interval" not in ran.out


def test_a_dry_run_shows_the_request_the_cost_and_the_change_and_does_nothing(bench):
    with OpenAIServer(adds_correctly) as server:
        prices = {"input_usd_per_mtok": 0, "output_usd_per_mtok": 1000}
        lab = bench.declare(models={"m": {"spec": "openai:m", "url": server.url, **prices}})
        evaluate_all(lab, limit=4)
        out = bench.rungwise("run", "--dry-run", "--limit", 12, "--set", "max_tokens=50").out
        assert len(server.calls) == 4
    assert "limit 4 → 12" in out
    assert '"max_tokens": 50' in out
    assert "Estimated cost: $0.6000." in out
    assert current_results(lab.store)[0].request.limit == 4


def test_help_loads_no_library_but_its_own_parser(bench):
    imported, out = imported_by(bench, "--help")
    assert not imported & {*HEAVY, "numpy", "pydantic", "rich.console"}
    assert "compare" in out
    assert "...\n" not in out.partition("Commands:")[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run", "Name a benchmark"),
        ("run hrap", "Did you mean 'harp'?"),
        ("run harp --source absent.jsonl --model expert", "absent.jsonl: no such file"),
        ("run harp --source sample --model gpt-4", "cannot evaluate 'gpt-4'"),
        ("run harp --source sample --model http://localhost/v1", "--set model.url="),
        ("run harp --source sample --model expert,random", "--model once for each"),
        ("run harp . --model expert", "give --source ."),
        ("run harp --source sample --model a=expert --model a=random", "Two models are labelled"),
        ("run harp --source sample --limit 0", "--limit"),
        ("run harp --source sample --set compute.device=tpu", "compute.device"),
        ("run --lab absent.yaml", "no such lab file"),
        ("results hrap --json", "Did you mean 'harp'?"),
        ("results --json --csv", "Choose one"),
        ("check absent.csv --json", "no such file"),
        ("grade absent.csv", "absent.csv"),
        ("serve harp", "not a benchmark of robot policies"),
        ("serve my-polcy/", "my-polcy: no such folder"),
        ("serve . --seed 1", "has no seed-1"),
        ("serve . --model bpp", "--model does not apply"),
        ("serve gym --operator", "--operator does not apply"),
        ("serve robot --adapter absent.py:Arm --seed 0", "--seed does not apply"),
        ("gc --forget", "goes with any of"),
        ("gc --model m", "goes with any of"),
    ],
)
def test_wrong_usage_exits_with_2_and_writes_nothing(bench, arguments, cause):
    ran = bench.rungwise(*arguments.split())
    assert (ran.status, ran.out) == (2, "")
    assert cause in ran.err
    assert not list(bench.folder.iterdir())


def test_an_empty_store_gives_empty_json(bench):
    assert bench.rungwise("results", "--json").json() == []
    assert bench.rungwise("claims", "harp", "--json").json() == []


def test_text_stays_text_in_a_spreadsheet_and_in_a_terminal(bench):
    label = "@SUM(A1) [bold]\x1b[31m"
    evaluate_all(bench.declare(models={label: "expert"}), limit=4)
    for flags in (["--csv"], ["--csv", "--trials"]):
        rows = list(csv.DictReader(io.StringIO(bench.rungwise("results", *flags).out)))
        assert {row["model"] for row in rows} == {f"'{label}"}
    for flags in ([], ["--history"], ["--trials"]):
        out = bench.rungwise("results", *flags).out
        assert "[bold]" in out
        assert "\x1b" not in out
    trials = bench.rungwise("results", "--trials", "--json").json()
    assert [(trial["model"], trial["metrics"]) for trial in trials] == [
        (label, {"accuracy": 1})
    ] * 4


def test_a_paper_gets_its_table_plots_and_protocol(bench):
    evaluate_all(bench.declare(models=["expert"]))
    assert "\\toprule" in bench.rungwise("results", "--latex").out
    assert "The last number in the reply counts." in bench.rungwise("results", "--protocol").out
    assert bench.rungwise("report", "--pdf", "--out", "site").status == 0
    assert next((bench.folder / "site").rglob("*.pdf")).read_bytes().startswith(b"%PDF")
    assert (bench.folder / "site" / "index.html").exists()


def test_grade_prints_a_line_for_each_row(bench):
    rows = [
        {"id": 7, "gold": "$\\frac12$", "response": "So the answer is 0.5."},
        {"gold": 27.0, "response": "\\boxed{28}"},
        {"id": "none", "gold": "1", "response": None},
    ]
    (bench.folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    ran = bench.rungwise("grade", "rows.jsonl")
    lines = [json.loads(line) for line in ran.out.splitlines()]
    assert ran.status == 0
    assert [(line.get("id"), line["correct"], line["answer"]) for line in lines] == [
        *((7, True, "0.5"), (None, False, "28"), ("none", False, None))
    ]
    assert all(line["reason"] for line in lines)

    (bench.folder / "rows.csv").write_text("gold,response\n1,1\n,2\n")
    ran = bench.rungwise("grade", "rows.csv")
    assert (ran.status, ran.out) == (1, "")
    assert "rows.csv, line 3" in ran.err


@pytest.mark.parametrize(
    ("name", "text", "problems"),
    [
        ("good.csv", "problem,answer\nWhat is 1+1?,2\n", 1),
        ("empty-answer.csv", "problem,answer\nWhat is 1+1?,2\nWhat is 1+2?,\n", 2),
        ("broken.jsonl", '{"problem": ', None),
        ("picture.xyz", "\0\0", None),
    ],
)
def test_check_answers_in_json_whatever_the_file(bench, name, text, problems):
    (bench.folder / name).write_text(text)
    ran = bench.rungwise("check", name, "--json")
    report, sound = ran.json(), name == "good.csv"
    assert (ran.status, report["ok"]) == (0 if sound else 1, sound)
    assert sound or name in report["findings"][0]["where"]
    assert problems is None or report["counts"]["problems"] == problems


def test_check_points_to_a_data_set_one_folder_away(bench):
    (bench.folder / "sets/cups/meta/episodes").mkdir(parents=True)
    for path in ("sets", "sets/cups/meta"):
        assert "Did you mean sets/cups?" in bench.rungwise("check", path).out


def test_a_label_from_an_earlier_command_is_spelled_out(bench):
    earlier = Request(benchmark="sums", dataset="sums", model=Model.parse("mine=expert"))
    save_request(bench.declare().store, earlier)
    assert "--model mine=expert" in bench.rungwise("run", "--model", "mine").err


def test_forgotten_results_leave_the_others_and_come_back_without_a_call(bench):
    with OpenAIServer(adds_correctly) as server:
        lab = bench.declare(models={"m": {"spec": "openai:m", "url": server.url}, "e": "expert"})
        evaluate_all(lab, limit=4)
        assert "Would forget" in bench.rungwise("gc", "--forget", "--model", "m", "--dry-run").out
        assert bench.rungwise("gc", "--forget", "--model", "m", "--profile", "smoke").status == 2
        assert len(current_results(lab.store)) == 2
        assert bench.rungwise("gc", "--forget", "--model", "m").status == 0
        assert [result.model.label for result in current_results(lab.store)] == ["e"]
        assert [result.headline.score for result in evaluate_all(lab, limit=4)] == [1, 1]
        assert len(server.calls) == 4


def test_a_smoke_run_is_chosen_only_by_name_or_for_want_of_another(bench):
    lab = bench.declare(models=["expert"])
    for profile in ("cpu", "smoke"):
        evaluate_all(lab, limit=4, profile=profile)
    assert "(cpu profile)" in bench.rungwise("export", "sums", "a", "--stage", "trials").out
    chosen = bench.rungwise("export", "sums", "b", "--stage", "trials", "--profile", "smoke")
    assert "(smoke profile)" in chosen.out
    rows = bench.rungwise("results", "--profile", "smoke", "--json").json()
    assert {row["profile"] for row in rows} == {"smoke"}


def test_an_export_shows_its_progress_and_leaves_nothing_if_terminated(bench, monkeypatch):
    def export(self, result, folder, resources):
        with new_folder(folder), resources.progress.task("filming", 9):
            assert signal.getsignal(signal.SIGTERM) is signal.default_int_handler
            signal.raise_signal(signal.SIGTERM)

    evaluate_all(bench.declare(models=["expert"]), limit=4)
    monkeypatch.setattr(Benchmark, "export", export)
    ran = bench.rungwise("export", "sums", "out/demos")
    assert (ran.status, ran.err) == (130, "filming: 0 of 9\nStopped. Nothing was written.\n")
    assert not list(bench.folder.glob("out/*"))


def test_init_writes_a_lab_that_doctor_accepts_and_never_overwrites(bench):
    assert bench.rungwise("init").status == 0
    assert bench.rungwise("doctor").status == 0
    (bench.folder / "rungwise.yaml").write_text("profil: cpu")
    assert bench.rungwise("init").status == 2
    ran = bench.rungwise("doctor", "--json")
    assert ran.status == 1
    assert [row["subject"] for row in ran.json() if row["state"] == "broken"] == ["lab file"]


def test_a_lab_file_under_another_name_is_not_passed_over(bench):
    assert "`rungwise run --lab rungwise.yml`" in bench.rungwise("init", "rungwise.yml").out
    ran = bench.rungwise("results")
    assert (ran.status, "Rename it rungwise.yaml" in ran.err) == (2, True)


@pytest.mark.parametrize("name", ["mine", "mine.py"])
def test_a_plug_in_that_the_lab_does_not_name_is_pointed_out(bench, name):
    (bench.folder / "mine.py").touch()
    assert "`plugins: [mine.py]`" in bench.rungwise("run", name).err


def test_a_fault_in_a_plug_ins_method_is_named_with_its_line(bench):
    bench.declare(models=["expert"])
    source = (bench.folder / "sums.py").read_text().replace("attempt.text", "attempt.txt")
    (bench.folder / "sums.py").write_text(source)
    line = source[: source.index("attempt.txt")].count("\n") + 1
    assert f"sums.py, line {line}: AttributeError" in bench.rungwise("run", "--limit", 4).err


def test_list_names_benchmarks_and_explains_their_settings(bench):
    bench.declare()
    rungs = {entry["name"]: entry["rung"] for entry in bench.rungwise("list", "--json").json()}
    assert ("sums" in rungs, rungs["harp"], rungs["disdain"]) == (True, "level", None)
    for entry in bench.rungwise("list", "--json").json():
        assert entry["settings"].keys() == entry["profiles"]["cpu"].keys()
        assert all(entry["settings"].values()), entry["name"]
    out = bench.rungwise("list", "harp").out
    assert "samples = 1" in out
    assert "system_prompt" in out
    assert " \n" not in out
