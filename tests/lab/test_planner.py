"""The planner, on a three-stage benchmark whose source is a file of numbers."""

from collections import Counter
from pathlib import Path

import pytest

from rungwise.core.benchmark import Benchmark
from rungwise.core.errors import RungwiseError
from rungwise.core.findings import Finding
from rungwise.core.metrics import Metric
from rungwise.core.model import Model
from rungwise.core.request import Request
from rungwise.core.resources import Resources
from rungwise.core.results import current_result, result_history, save_request
from rungwise.core.scoring import trials_stage
from rungwise.core.settings import Settings
from rungwise.core.stage import Check, Evaluation, Failure, Stage, Step
from rungwise.core.store import Store
from rungwise.core.store.artifact import Draft
from rungwise.core.store.digests import content_digest
from rungwise.core.trials import Scope, Trial
from rungwise.lab.garbage import collect_garbage
from rungwise.lab.planner import FailedCheckError, Plan, evaluate


class CountingSettings(Settings):
    offset: int = 0
    threshold: int = 2


class Counting(Benchmark):
    name = title = description = "counting"
    settings_type = CountingSettings
    metrics = (Metric(name="success"),)

    def __init__(self):
        self.builds, self.failing, self.while_reading = Counter(), set(), lambda: None

    def accepts(self, model):
        return True

    def stages(self):
        return [
            Stage(
                name="numbers",
                description="",
                build=self.read,
                identity=lambda e: {"file": content_digest(e.store, Path(e.request.source))},
                checks=[Check("none_is_negative", "")],
            ),
            Stage(
                name="guesses",
                description="",
                build=self.guess,
                identity=lambda e: {"offset": e.settings.offset},
                needs=["numbers"],
            ),
            trials_stage(
                self.score, identity=lambda e: {"over": e.settings.threshold}, needs=["guesses"]
            ),
        ]

    def read(self, step):
        self.builds["numbers"] += 1
        numbers = [int(word) for word in Path(step.evaluation.request.source).read_text().split()]
        self.while_reading()
        step.out.write_json("numbers.json", numbers)
        faults = [Finding("error", "negative", str(n), "is negative") for n in numbers if n < 0]
        step.out.record_check("none_is_negative", faults)

    def guess(self, step):
        self.builds["guesses"] += 1
        step.part({"seed": step.settings.offset}, lambda part: part.out.write_json("weights", 1))
        with step.journal({"offset": step.settings.offset}) as journal:
            journal.append("attempt", {})
        numbers = step.inputs["numbers"].read_json("numbers.json")
        guesses = [None if n in self.failing else n + step.settings.offset for n in numbers]
        step.out.partial = None in guesses
        step.out.write_json("guesses.json", guesses)

    def score(self, step):
        self.builds["trials"] += 1
        trials = [
            Trial(item=str(index), status="error")
            if guess is None
            else Trial(item=str(index), metrics={"success": guess > step.settings.threshold})
            for index, guess in enumerate(step.inputs["guesses"].read_json("guesses.json"))
        ]
        return trials, Scope(data_digest="numbers", protocol="")


class Setup:
    def __init__(self, folder):
        self.source, self.store, self.benchmark = folder / "numbers", Store(folder), Counting()
        self.source.write_text("1 2 3 4")

    def evaluation(self, **settings):
        request = Request(
            benchmark="counting",
            dataset="numbers",
            source=str(self.source),
            model=Model.parse("m"),
            settings=settings,
        )
        return Evaluation(self.benchmark, request, Resources(self.store))

    def run(self, **settings):
        self.benchmark.builds.clear()
        return evaluate(self.evaluation(**settings))

    def reasons(self, **settings):
        return {s.name: s.reason for s in Plan(self.evaluation(**settings)).statuses()}


@pytest.fixture
def setup(tmp_path):
    return Setup(tmp_path)


def test_a_rerun_builds_nothing_and_adds_no_history(setup):
    first = setup.run()
    assert first.headline.score == 0.5
    assert Plan(setup.evaluation()).reusable_result().id == first.id
    assert setup.run().id == first.id
    assert not setup.benchmark.builds


def test_only_what_depends_on_a_change_reruns_and_the_plan_says_why(setup):
    setup.run()
    assert setup.reasons(threshold=0) == {
        "numbers": None,
        "guesses": None,
        "trials": "changed: over 2 → 0",
        "scores": "depends on trials",
    }
    assert setup.run(threshold=0).headline.score == 1
    assert setup.benchmark.builds == {"trials": 1}


def test_a_source_saved_differently_with_the_same_content_reruns_only_ingestion(setup):
    setup.run()
    setup.source.write_text("1\r\n2\r\n3\r\n4\r\n")
    setup.run()
    assert setup.benchmark.builds == {"numbers": 1}


def test_going_back_to_old_settings_makes_their_result_current_again(setup):
    setup.run()
    setup.run(offset=5)
    assert Plan(setup.evaluation()).reusable_result() is None
    setup.run()
    assert not setup.benchmark.builds
    history = result_history(setup.store, setup.evaluation().request)
    assert [result.headline.score for result in history] == [0.5, 1, 0.5]


def test_data_that_failed_its_check_is_refused_in_later_runs_too(setup):
    setup.source.write_text("1 -2")
    assert not Plan(setup.evaluation()).materialize("numbers").passed
    with pytest.raises(FailedCheckError, match="-2: is negative"):
        Plan(setup.evaluation()).materialize("guesses")
    assert setup.benchmark.builds == {"numbers": 1}
    assert current_result(setup.store, setup.evaluation().request) is None


def test_a_stage_whose_input_is_not_stored_says_what_to_materialize(setup):
    with pytest.raises(RungwiseError, match="Materialize 'numbers'"):
        Plan(setup.evaluation()).materialize("guesses")


def test_errors_give_a_result_that_the_next_run_completes(setup):
    setup.benchmark.failing = {4}
    score = setup.run().headline
    assert (score.errors, score.worst, score.best) == (1, 0.25, 0.5)
    assert Plan(setup.evaluation()).reusable_result() is None
    assert setup.reasons()["guesses"] == "some attempts ended in errors"
    setup.benchmark.failing = set()
    assert not setup.run().has_errors


def test_only_a_failure_is_tried_again_whatever_keys_an_outcome_has(setup):
    worked, outcomes = [], {"a": {"error": 0.12}, "b": Failure("the simulator crashed")}

    def work(jobs):
        worked.extend(jobs)
        return map(outcomes.get, jobs)

    def is_partial():
        step = Step(setup.evaluation(), {}, Draft(setup.store.home), "fingerprint")
        assert step.attempts({}, {"a": "a", "b": "b"}, work, "playing") == outcomes
        return step.out.partial

    assert is_partial()
    outcomes["b"] = {"error": 0.5}
    assert not is_partial()
    assert worked == ["a", "b", "b"]


def test_a_source_that_changes_while_it_is_read_is_not_stored(setup):
    setup.benchmark.while_reading = lambda: setup.source.write_text("9")
    with pytest.raises(RungwiseError, match="changed as it was read"):
        setup.run()
    setup.source.write_text("1 2 3 4")
    assert setup.reasons()["numbers"] == "not built yet"


def test_damaged_trials_are_rebuilt(setup):
    result = setup.run()
    result.artifact("trials").path("trials.parquet").write_bytes(b"x")
    assert setup.reasons()["trials"] == "the stored copy is damaged"
    assert len(setup.run().trials) == 4


def test_gc_keeps_all_that_results_and_their_history_need(setup):
    setup.run()
    setup.run(offset=5)
    setup.source.write_text("-1")
    Plan(setup.evaluation()).materialize("numbers")
    setup.source.write_text("1 2 3 4")
    assert [item.kind for item in collect_garbage(setup.store)] == ["artifacts"]  # the failed one
    assert collect_garbage(setup.store, unfinished=True) == []
    setup.run()
    assert not setup.benchmark.builds


def test_gc_drops_old_results_only_on_request_and_keeps_what_they_share(setup):
    setup.run()
    current = setup.run(offset=5)
    planned = collect_garbage(setup.store, keep_last=1, dry_run=True)
    assert all(item.path.exists() for item in planned)
    freed = Counter(item.kind for item in collect_garbage(setup.store, keep_last=1))
    assert freed == {"old results": 1, "artifacts": 4}
    assert [r.id for r in result_history(setup.store, current.request)] == [current.id]
    assert Plan(setup.evaluation(offset=5)).reusable_result()


def test_gc_leaves_an_interrupted_run_resumable_unless_told(setup):
    plan = Plan(setup.evaluation())
    plan.materialize("numbers")
    plan.materialize("guesses")
    assert collect_garbage(setup.store) == []
    assert len(collect_garbage(setup.store, unfinished=True)) == 4


def test_gc_refuses_while_a_run_is_going_or_a_result_is_unreadable(setup):
    setup.run()
    with setup.store.in_use(), pytest.raises(RungwiseError, match="A run is using"):
        collect_garbage(setup.store)
    next((setup.store.root / "results").rglob("*.json")).write_text("{")
    with pytest.raises(RungwiseError, match="nothing was removed"):
        collect_garbage(setup.store, unfinished=True)


def test_gc_keeps_the_last_result_without_errors(setup):
    sound = setup.run()
    setup.benchmark.failing = {4}
    setup.run(offset=5)
    collect_garbage(setup.store, keep_last=1)
    assert len(result_history(setup.store, sound.request)[0].trials) == 4
    assert result_history(setup.store, sound.request)[0].id == sound.id


def test_gc_keeps_old_training_that_an_interrupted_run_would_reuse(setup):
    (part,) = setup.run().artifact("guesses").manifest.parts
    setup.run(offset=5)
    save_request(setup.store, setup.evaluation(threshold=0).request)
    collect_garbage(setup.store, keep_last=1)
    assert setup.store.artifact(part).is_intact()


def test_gc_sees_a_run_of_another_home_on_the_same_store(setup, tmp_path):
    other = Store(tmp_path / "other", str(setup.store.root))
    with other.in_use(), pytest.raises(RungwiseError, match="A run is using"):
        collect_garbage(setup.store)
