"""A user's own environment gets the oracles, the claims and the page."""

import random
import re
from itertools import pairwise

import pytest

from rungwise.benchmarks.lumina import Environment, IllegalActionError, LuminaBenchmark
from rungwise.core.claims import judge_claims
from rungwise.core.errors import RungwiseError
from rungwise.lab.plugins import benchmarks_in
from support import probes, shelf
from support.language import Lab
from support.manual import ROOT, first_python_in
from support.servers import OpenAIServer

EXAMPLE = first_python_in(ROOT / "docs/benchmarks/lumina.md")


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path / "home")


def benchmark_of(kind):
    return type("Own", (LuminaBenchmark,), {"name": "own", "title": "Own", "environment": kind})()


def forgetful(call):
    """Sorts well, but knows the shelf only if the last turn shows it."""
    shown = re.findall(r"The shelf holds (.*?)\.", call.prompt)
    pairs = [(a, b) for a, b in pairwise(shown[-1].split(", ")) if a > b] if shown else []
    return "Action: SWAP('{}', '{}')".format(*pairs[-1]).title() if pairs else "Action: done()"


def test_the_manuals_example_names_the_skill_that_a_model_lacks(lab, tmp_path):
    assert (ROOT / "tests/support/shelf.py").read_text() == EXAMPLE
    assert len(EXAMPLE.splitlines()) < 80
    (file := tmp_path / "my_shelf.py").write_text(EXAMPLE)
    (benchmark,) = benchmarks_in(file)
    own = {"instances": 6}
    with OpenAIServer(forgetful) as server:
        result = probes.run(lab, benchmark, own=own, url=server.url)
        success = result.trials.groupby(["condition", "rung"])["metrics.success"].mean()
        assert (list(success["none"]), list(success["state+pruning"])) == ([1, 0, 0], [1, 1, 1])
        finding = probes.section(benchmark, [result], "Which skill is missing?")[0]
        assert finding.startswith("The skill that m lacks most is state tracking")
        verdicts = {v.claim: v.verdict for v in judge_claims(benchmark.claims, [result])}
        assert verdicts["success-collapses"] == "holds"

        for old, new, is_asked_again in [("to undo", "back", False), ("to the right", "on", True)]:
            server.calls.clear()
            file.write_text(EXAMPLE.replace(old, new))
            probes.run(lab, benchmarks_in(file)[0], own=own, url=server.url)
            assert bool(server.calls) == is_asked_again


def test_the_example_reaches_the_papers_horizons(lab):
    own = {"horizons": "1,8,32", "conditions": "none", "instances": 5}
    expert, chance = (probes.run(lab, shelf.BENCHMARK, s, own=own) for s in ("expert", "random"))
    assert expert.trials["metrics.success"].mean() == 1
    assert chance.trials["metrics.success"].mean() < 0.2


class Counter(Environment):
    """Its target is hidden, so all its tasks read alike. Passing the target loses."""

    rules, verbs = "add(n) adds 1 to 3.", ["add"]

    def reset(self, rng, horizon):
        self.steps, self.total = [rng.randint(1, 3) for _ in range(horizon + 3)], 0
        self.target = sum(self.steps[:horizon])
        self.left = self.steps[:horizon]
        self.label = rng.randrange(100)
        return "Reach the target.", "You are at 0."

    def step(self, verb, arguments):
        self.total += 100  # an illegal action must not leave this behind
        if arguments not in [("1",), ("2",), ("3",)]:
            raise IllegalActionError("add 1, 2 or 3.")
        self.total += int(arguments[0]) - 100
        self.left = self.left[1:] if self.left[:1] == [int(arguments[0])] else []
        return f"At {self.total} in room {self.label}.", self.total == self.target

    def state_hint(self):
        return f"At {self.total}."

    def plan_hint(self):
        return (f"Add {self.left[0]}.", [f"add({self.left[0]})"]) if self.left else None


def test_an_illegal_action_changes_nothing(lab):
    def clumsy(call):
        plan = re.search(r"Plan: Add (\d)", call.prompt)
        return "add(x)" if "Task:" in call.prompt else f"add({plan[1]})" if plan else "done()"

    with OpenAIServer(clumsy) as server:
        result = probes.run(lab, benchmark_of(Counter), own={"conditions": "P"}, url=server.url)
    assert (
        set(result.trials["metrics.success"]) == set(result.trials["metrics.illegal_steps"]) == {1}
    )


@pytest.mark.parametrize(("reading", "is_right"), [(str, 0), (str.upper, 1)])
def test_an_arguments_case_is_not_corrected_where_it_matters(lab, reading, is_right):
    class Code(Counter):
        def step(self, verb, arguments):
            return "OK.", reading(arguments[0]) == "ABC"

        def plan_hint(self):
            return "Add it.", ["add(ABC)"]

        def state_hint(self):
            return f"Room {self.label}."

    own = {"conditions": "none", "horizons": "1", "examples": 0}
    with OpenAIServer(lambda call: "add(abc)" if "Task:" in call.prompt else "done()") as server:
        trials = probes.run(lab, benchmark_of(Code), own=own, url=server.url).trials
    assert set(trials["metrics.success"]) == set(trials["metrics.optimal_steps"] == 2) == {is_right}


def noisy_step(self, verb, arguments):
    observation, is_solved = Counter.step(self, verb, arguments)
    return f"{observation} {random.random()}", is_solved


def only_short(self, rng, horizon):
    texts = Counter.reset(self, rng, horizon)
    self.target += horizon > 1
    return texts


def changed(**methods):
    return benchmark_of(type("Broken", (Counter,), methods))


@pytest.mark.parametrize(
    ("benchmark", "own", "message"),
    [
        (
            changed(state_hint=lambda self: str(random.random())),
            {},
            "other texts for the same seed",
        ),
        (changed(plan_hint=lambda self: ("Go.", ["go(1)"])), {}, "gave the action 'go"),
        (changed(plan_hint=lambda self: "Go."), {}, "a text and a list of actions"),
        (changed(reset=lambda self, rng, h: "Go."), {}, "must return two texts"),
        (changed(reset=lambda s, rng, h: Counter.reset(s, rng, h + 1)), {}, "should succeed in 2"),
        (changed(reset=lambda s, _, h: Counter.reset(s, random.Random(0), h)), {}, "has only 0"),
        (changed(plan_hint=lambda self: ("Go.", ["add 1"])), {}, "gave the action 'add 1"),
        (changed(legal_actions=lambda self: ["add(x=1)", "add(y=1)"]), {}, "read as one"),
        (changed(legal_actions=lambda self: ["add(9)"]), {}, "`legal_actions` does not list"),
        (changed(state_hint=lambda self: None), {}, "state_hint gave None"),
        (changed(step=lambda self, verb, arguments: "OK"), {}, "step gave 'OK'"),
        (changed(step=lambda self, verb, arguments: arguments[1]), {}, r"IndexError.* on add\("),
        (changed(step=noisy_step), {}, "other texts for the same seed"),
        (changed(reset=only_short), {"horizons": "1"}, "example at horizon 3"),
        (benchmark_of(Environment), {}, "must define rules, verbs, plan_hint"),
        (benchmark_of(Counter()), {}, "must be a subclass"),
        (changed(verbs=["Add it"]), {}, "names in lower case"),
        (changed(), {"actions": "ranked"}, "define `legal_actions`"),
    ],
)
def test_a_faulty_environment_is_explained(lab, benchmark, own, message):
    with pytest.raises(RungwiseError, match=message):
        probes.run(lab, benchmark, "expert", own=own)
