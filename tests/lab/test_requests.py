import pytest

from rungwise.core.errors import InputError, UsageError
from rungwise.core.model import Model
from rungwise.core.results import save_request
from rungwise.lab.assignments import for_lab, parse_assignments
from rungwise.lab.lab import Lab
from rungwise.lab.registry import Registry
from rungwise.lab.requests import Selection, requests_for
from support.labs import SUPPORT, evaluate_all

MODELS = {"a": {"spec": "openai:a", "temperature": 1, "top_p": 0.5}, "b": "openai:b"}


def assigned(lab, *assignments, **selection):
    return requests_for(lab, Selection(assignments=parse_assignments(assignments), **selection))


def test_settings_are_layered_from_benchmark_to_set_to_command_line(bench):
    sets = {"one": "sample", "two": {"source": "sample", "samples": 8, "limit": 3}}
    lab = bench.declare(
        benchmarks={"harp": {"samples": 2, "limit": 9, "sets": sets}}, models=["expert"]
    )

    def layered(*assignments, **selection):
        requests = assigned(lab, *assignments, **selection)
        return [(r.dataset, r.settings["samples"], r.limit) for r in requests]

    assert layered() == [("one", 2, 9), ("two", 8, 3)]
    assert layered("samples=4", limit=5) == [("one", 4, 5), ("two", 4, 5)]
    assert layered("samples=4", "harp.samples=6", sources=["two"]) == [("two", 6, 3)]


def test_a_setting_reaches_every_model_or_the_one_named(bench):
    lab = bench.declare(models=MODELS)
    a, b = assigned(lab, "model.temperature=0.5", "b.extra_body.top_k=5", "revision=1.10")
    assert a.model.settings == {"temperature": 0.5, "top_p": 0.5, "revision": "1.10"}
    assert b.model.settings == {"temperature": 0.5, "extra_body": {"top_k": 5}, "revision": "1.10"}
    changed = lab.changed(for_lab(parse_assignments(["compute.threads=3"])))
    assert changed.declared.compute.threads == 3


@pytest.mark.parametrize(
    ("assignment", "cause"),
    [
        ("temprature=1", "Did you mean 'temperature'"),
        ("model.temprature=1", "Did you mean 'model.temperature'"),
        ("temperature=hot", "a.temperature: input should be a valid number"),
        ("temperature", "write KEY=VALUE"),
    ],
)
def test_a_wrong_assignment_is_refused_before_anything_runs(bench, assignment, cause):
    with pytest.raises(UsageError, match=cause):
        assigned(bench.declare(models=MODELS), assignment)


def test_one_model_meets_all_benchmarks_before_the_next_and_the_baseline_goes_first(bench):
    lab = bench.declare(benchmarks=["sums", "harp"], models=MODELS, regression={"baseline": "b"})
    assert [(r.model.label, r.benchmark) for r in assigned(lab)] == [
        *(("b", "sums"), ("b", "harp"), ("a", "sums"), ("a", "harp"))
    ]


def test_a_key_stays_in_the_epoch_that_fresh_gave_it(bench):
    lab = bench.declare(models=MODELS)
    refreshed, _ = assigned(lab, fresh=True)
    save_request(lab.store, refreshed)
    assert [request.epoch for request in assigned(lab)] == [refreshed.epoch, 0]
    assert refreshed.epoch > 0


def test_files_of_one_name_keep_their_results_apart_unless_one_is_a_copy(bench):
    for folder, text in {"a": "1", "b": "2", "copy": "1"}.items():
        (bench.folder / folder).mkdir()
        (bench.folder / folder / "test.jsonl").write_text(text)
    lab = Lab.load()

    def name(folder):
        (request,) = assigned(
            lab, benchmarks=["harp"], models=[lab.model("expert")], sources=[f"{folder}/test.jsonl"]
        )
        save_request(lab.store, request)
        return request.dataset

    assert [name(folder) for folder in ("a", "b", "a", "b", "copy")] == [
        *("test", "b/test", "test", "b/test", "test")
    ]


@pytest.mark.parametrize(
    ("text", "label", "spec"),
    [
        ("hf:org/name@main", "hf:org/name@main", "hf:org/name@main"),
        ("mine=openai:a=b", "mine", "openai:a=b"),
        ("hf:runs/lr=0.1", "hf:runs/lr=0.1", "hf:runs/lr=0.1"),
    ],
)
def test_a_label_ends_at_the_first_equals_sign_before_any_colon(text, label, spec):
    assert Model.parse(text) == Model(label=label, spec=spec)


def test_paths_in_a_lab_file_are_relative_to_it(bench, tmp_path_factory):
    (bench.folder / "p.csv").touch()
    (bench.folder / "weights").mkdir()
    bench.declare(
        benchmarks={"harp": {"source": "p.csv", "overlap_with": "p.csv"}},
        models={"m": "hf:weights"},
    )
    bench.monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    (request,) = assigned(Lab.load(bench.folder / "rungwise.yaml"))
    assert request.settings["overlap_with"] == request.source
    assert Lab.load(bench.folder / "rungwise.yaml").home == bench.folder / ".rungwise"
    assert (request.source, request.model.name) == (
        f"{bench.folder}/p.csv",
        f"{bench.folder}/weights",
    )


def test_a_benchmark_is_found_in_an_installed_package_and_a_broken_one_stops_no_other(bench):
    metadata = bench.folder / "theirs-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: theirs\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[rungwise.benchmarks]\nsums = support.sums:BENCHMARK\nbroken = absent_module:BENCHMARK\n"
    )
    bench.monkeypatch.syspath_prepend(bench.folder)
    (result,) = evaluate_all(Lab.load(), benchmarks=["sums"], models=[Model.parse("expert")])
    assert result.headline.score == 1
    working, (fault,) = Registry().working()
    assert {"sums", "harp"} <= set(working)
    assert "'broken' does not load: No module named 'absent_module'" in str(fault)


def test_editing_a_plug_in_rescores_it(bench):
    (before,) = evaluate_all(bench.declare(models=["expert"]))
    source = (SUPPORT / "sums.py").read_text()
    (bench.folder / "sums.py").write_text(source.replace("numbers[-1:] ==", "[] =="))
    (after,) = evaluate_all(Lab.load())
    assert (before.headline.score, after.headline.score) == (1, 0)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("x = 1\n1 / 0", "line 2: ZeroDivisionError"),
        ("x = (", "line 1: Syntax"),
        ("", "no benchmark"),
    ],
)
def test_a_faulty_plug_in_is_named_with_its_line(tmp_path, source, cause):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=f"mine.py.*{cause}"):
        list(Registry([tmp_path / "mine.py"]))


def test_a_bare_setting_also_replaces_a_models_own_value(bench):
    models = {"own": {"spec": "openai:a", "max_tokens": 64}, "plain": "openai:b"}
    lab = bench.declare(benchmarks={"harp": {"source": "sample"}}, models=models)
    own, plain = assigned(lab, "max_tokens=4096")
    assert (own.model.settings, plain.model.settings) == ({"max_tokens": 4096}, {})
    assert plain.settings == {"max_tokens": 4096}


def test_a_labs_model_can_be_run_under_another_label(bench):
    lab = bench.declare(models=MODELS)
    assert lab.model("hot=a") == lab.models["a"].model_copy(update={"label": "hot"})


def test_a_file_does_not_take_the_name_of_the_built_in_sample(bench):
    (bench.folder / "sample.jsonl").touch()
    requests = assigned(Lab.load(), benchmarks=["harp"], sources=["sample.jsonl", "sample"])
    assert {request.dataset for request in requests} == {"sample.jsonl", "sample"}
    for request in assigned(Lab.load(), "examples=sample", benchmarks=["harp"], sources=["sample"]):
        assert request.settings["examples"] == "sample"


@pytest.mark.parametrize("wrong", [{"limit": 0}, {"profile": "gpu"}])
def test_python_callers_get_the_same_refusals_as_the_command(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        Selection(**wrong)
