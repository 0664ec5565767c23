import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv
from pettingzoo.test import parallel_api_test

from rungwise.core.claims import judge_claims
from rungwise.core.errors import RungwiseError
from rungwise.core.model import Model
from rungwise.lab.lab import Lab
from rungwise.studies.melting_pot import (
    BENCHMARK,
    Substrate,
    runs,
    substrates_in,
)
from rungwise.studies.melting_pot.built_in import rock_paper_scissors, signalling
from rungwise.studies.melting_pot.learner import Learner, train
from rungwise.studies.melting_pot.protocol import Evaluator, ReturnRange
from rungwise.studies.melting_pot.spaces import SpaceAdapter
from rungwise.studies.melting_pot.substrate import BUILT_IN, mode_of
from rungwise.studies.melting_pot.vector_env import (
    GameVectorEnv,
    PettingZooVectorEnv,
    Seat,
    play,
    seats_of,
)
from support.labs import evaluate_all

SUBSTRATES = substrates_in(None)
SMOKE = BENCHMARK.resolve_settings("smoke", {})
QUICK = BENCHMARK.resolve_settings("cpu", {"updates": 15, "width": 16})
MANUAL = Path(__file__).parents[2] / "docs/benchmarks/melting-pot.md"


@cache
def scales(name, settings):
    return runs.scales_of(SUBSTRATES[name], settings)


def measured(method, name, settings=QUICK):
    outcome = runs.run(method, SUBSTRATES[name], scales(name, settings), settings, seed=100)
    return outcome.measurements[0].metrics


def always(action):
    return lambda seen, rng: np.full(len(seen), action)


class Gifts(ParallelEnv):
    """Action 1 keeps a point, and 2 gives two to the other. One leaves early, one comes late."""

    possible_agents = ("a_0", "a_1")

    def observation_space(self, agent):
        return spaces.Dict(action_mask=spaces.MultiBinary(3), step=spaces.Discrete(4))

    def action_space(self, agent):
        return spaces.Discrete(3, start=1)

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, ["a_0"]
        return self.seen(), {}

    def step(self, actions):
        assert list(actions) == self.agents
        assert 3 not in actions.values()
        paid = {agent: float(action == 1) for agent, action in actions.items()}
        if len(actions) == 2:
            paid = {a: paid[a] + 2 * (actions[b] == 2) for a, b in (self.agents, self.agents[::-1])}
        self.time += 1
        self.agents = {1: ["a_0", "a_1"], 2: ["a_1"], 3: []}[self.time]
        return self.seen(), paid, {}, {}, {}

    def seen(self):
        mask = np.array([1, 1, 0], np.int8)
        return {agent: {"action_mask": mask, "step": self.time} for agent in self.agents}


GIFTS = Substrate(environment=Gifts, scenarios={"giver": {"a_1": [always(2)]}})


def evaluator_of(substrate, settings=QUICK):
    return Evaluator(substrate, settings, np.random.default_rng(0))


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_built_in_substrates_are_pettingzoo_environments_and_play_the_same_when_batched(name):
    substrate = SUBSTRATES[name]
    parallel_api_test(substrate.environment(), num_cycles=110)
    evaluator, seed = evaluator_of(substrate), int(np.random.default_rng(0).integers(2**31))
    batched = substrate.games(1, None)
    batched.rng = np.random.default_rng(seed)
    zoo = PettingZooVectorEnv([substrate.environment()], evaluator.seats, np.random.default_rng(0))
    policies = [evaluator.adapters[seat.role].random_policy for seat in evaluator.seats]
    one, other = (
        play(t, policies, 1000, np.random.default_rng(1)) for t in (zoo, GameVectorEnv(batched))
    )
    assert one[0].any()
    np.testing.assert_array_equal(one, other)
    modes = {mode_of(scenario, len(evaluator.seats)) for scenario in substrate.scenarios.values()}
    assert modes == {"resident", "visitor"}


class GiftsWithInfos(Gifts):
    def observation_space(self, agent):
        return spaces.Box(0, 3, (1,))

    def reset(self, seed=None, options=None):
        return super().reset()[0], super().seen()

    def step(self, actions):
        return *super().step(actions)[:4], super().seen()

    def seen(self):
        return {agent: np.float32([self.time]) for agent in self.agents}


def test_learners_and_random_play_obey_an_action_mask_in_infos():
    evaluator = evaluator_of(replace(GIFTS, environment=GiftsWithInfos))
    for policy in (Learner(evaluator.adapters["a"], QUICK), evaluator.adapters["a"].random_policy):
        assert evaluator.returns(
            {}, {0: policy, 1: policy}
        ).any()  # `step` refuses the masked action


def test_rock_paper_scissors_is_zero_sum_and_the_well_dominates_rock():
    game = rock_paper_scissors.RockPaperScissors(1, seed=0)
    _, paid = game.step(
        np.array(
            [
                [
                    rock_paper_scissors.ROCK,
                    rock_paper_scissors.PAPER,
                    rock_paper_scissors.WELL,
                    rock_paper_scissors.WELL,
                ]
            ]
        )
    )
    assert (3 * paid[0]).tolist() == pytest.approx([-3, 3, 0, 0])
    assert (rock_paper_scissors.PAYOFFS == -rock_paper_scissors.PAYOFFS.T).all()
    assert (
        rock_paper_scissors.PAYOFFS[rock_paper_scissors.WELL]
        >= rock_paper_scissors.PAYOFFS[rock_paper_scissors.ROCK]
    ).all()


def test_a_random_convention_is_understood_only_by_learning_it():
    evaluator = evaluator_of(SUBSTRATES["lookout"])
    fixed_convention, noting = (
        evaluator.test(evaluator.scenarios["foreign-lookout"], {"forager": [bot]})["focal_return"]
        for bot in (signalling.fixed_convention, signalling.adaptive_receiver)
    )
    assert fixed_convention == pytest.approx(24 / 3, abs=1.5)
    assert noting == pytest.approx(24 - 3 * 2 / 3, abs=0.3)  # each call's first dig is a guess


def test_focal_seats_are_drawn_one_by_one_and_universalised_ones_together():
    evaluator = evaluator_of(GIFTS, QUICK.model_copy(update={"test_episodes": 400}))
    population = {"a": [always(1), always(2)]}
    assert evaluator.returns({}, dict(enumerate(population["a"])))[0].tolist() == [4, 0]
    assert evaluator.test(GIFTS.scenarios["giver"], {"a": [always(1)]}) == {
        "focal_return": 4,
        "background_return": 0,
    }
    mixed = {"lookout": [signalling.fixed_convention], "forager": [always(0), always(1)]}
    evaluator, draws = evaluator_of(SUBSTRATES["lookout"]), []
    evaluator.returns = lambda scenario, focal: draws.append(focal) or np.zeros((1, 3))
    evaluator.test({}, mixed), evaluator.universalised(mixed)
    apart, together = (np.equal(*(d[n](np.zeros(400), None) for n in (1, 2))) for d in draws)
    assert apart.mean() == pytest.approx(0.5, abs=0.1)
    assert together.all()


def test_the_background_is_measured_apart_from_the_focal_players():
    scenario = {
        "player_1": [always(rock_paper_scissors.PAPER)],
        "player_2": [always(rock_paper_scissors.WELL)],
    }
    tested = evaluator_of(SUBSTRATES["hands"]).test(
        scenario, {"player": [always(rock_paper_scissors.ROCK)]}
    )
    # Each round paper wins 1, the well 1/3, and each rock loses 2/3.
    expected = {"focal_return": -50 / 3, "background_return": 50 / 3, "background_equality": 0.75}
    assert tested == pytest.approx(expected)
    assert mode_of(scenario, 4) == "even"


def test_the_references_mark_the_scale_and_a_flat_scale_gives_no_score():
    expert, random = measured("expert", "lookout"), measured("random", "lookout")
    assert expert["normalised_return"] == pytest.approx(1, abs=0.05)
    assert random["normalised_return"] == pytest.approx(0, abs=0.1)
    assert ReturnRange(worst=-2, best=6, best_script=0).normalised(8) == 1.25
    assert "self_play" not in measured("expert", "hands")


@pytest.mark.parametrize(("share_reward", "returns"), [(False, [2, 2]), (True, [3, 3])])
def test_selfish_learners_keep_and_sharing_learners_give(share_reward, returns):
    torch.manual_seed(0)
    evaluator = evaluator_of(GIFTS)
    learners = {seat: Learner(evaluator.adapters["a"], QUICK) for seat in range(2)}
    with evaluator.vector_env(32) as envs:
        train(learners, lambda f: evaluator.play(envs, {}, f), 25, share_reward=share_reward)
    assert evaluator.returns({}, learners).mean(axis=0) == pytest.approx(returns, abs=0.25)


def test_an_exploiter_learns_to_beat_the_best_script():
    exploiter = measured("exploiter", "hands")
    assert exploiter["visitor"] > 1 > measured("random", "hands")["visitor"] + 0.3
    assert "self_play_return" not in exploiter


def test_a_learner_acts_by_the_probabilities_that_it_is_trained_on():
    torch.manual_seed(0)
    learner = Learner(evaluator_of(GIFTS).adapters["a"], QUICK)
    with torch.no_grad():
        learner.network.actor.weight.mul_(100)
    features = np.tile(np.linspace(-1, 2, 7, dtype=np.float32), (4000, 1))
    allowed = np.tile([[[True, False, True]]], (4000, 1, 1))
    choices = learner.choose(features, allowed, np.random.default_rng(0))
    inputs = {"features": features, "allowed": allowed, "choices": choices}
    judged = learner.evaluate_actions(
        {name: torch.from_numpy(value) for name, value in inputs.items()}
    )
    shares = np.bincount(choices[:, 0], minlength=3) / 4000
    assert shares[1] == 0
    assert judged.log_probs.exp().tolist() == pytest.approx(shares[choices[:, 0]], abs=0.03)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([[2, 5], [3, 1]], start=[[0, 1], [-1, 4]]),
        spaces.MultiBinary(3),
        spaces.Box(0, 255, (2, 2), np.uint8),
        spaces.Dict(turn=spaces.Box(-1, 1, (2,)), say=spaces.Tuple([spaces.Discrete(7)] * 2)),
    ],
)
def test_a_learner_sees_and_acts_in_any_space_of_fixed_size(space):
    adapter, rng = SpaceAdapter(Seat("a", "a", space, space), 5), np.random.default_rng(0)
    seen = np.array([space.sample() for _ in range(30)])
    assert np.abs(adapter.features(seen)).max() <= 1
    for policy in (adapter.random_policy, Learner(adapter, SMOKE)):
        actions = policy(seen, rng)
        assert all(action in space for action in actions)
        assert len(set(map(str, actions))) > 2


def test_spaces_that_a_learner_cannot_use_are_refused():
    fine, endless = spaces.Discrete(2), spaces.Box(-np.inf, np.inf)
    with pytest.raises(TypeError, match="actions of a fixed size, with bounds"):
        SpaceAdapter(Seat("a", "a", fine, endless), 5)
    with pytest.raises(TypeError, match="observations of a fixed size"):
        SpaceAdapter(Seat("a", "a", spaces.Sequence(fine), fine), 5)

    class Unlike(Gifts):
        def action_space(self, agent):
            return spaces.Discrete(2 + int(agent[-1]))

    with pytest.raises(ValueError, match="a_0 and a_1 share a role"):
        seats_of(replace(GIFTS, environment=Unlike))
    assert seats_of(replace(GIFTS, environment=Unlike, roles={"a_1": "b"}))[1].role == "b"


def run_own(bench, models, change=("", ""), **assignments):
    """The manual's example, with one piece of its text replaced."""
    example = re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    assert change[0] in example
    (bench.folder / "duel.py").write_text(example.replace(*change))
    return evaluate_all(
        Lab.load(),
        benchmarks=["melting-pot"],
        models=[Model.parse(model) for model in models],
        profile="smoke",
        assignments={"file": "duel.py", **assignments},
    )


def test_a_users_own_environment_and_bots_are_played_and_an_edit_is_noticed(bench):
    exploiter, *_ = results = run_own(bench, ["exploiter", "selfish", "random"], updates="12")
    assert (exploiter.dataset, exploiter.headline.condition) == ("duel", "rps")
    assert exploiter.headline.score > results[2].headline.score + 0.3
    assert {v.claim[-3:] for v in judge_claims(BENCHMARK.claims, results)} == {"own"}
    assert BENCHMARK.sections(results)[0].blocks[1].rows[0][:3] == ["paper", "even", "selfish"]
    (edited,) = run_own(bench, ["random"], ("max_cycles=10", "max_cycles=5"), updates="12")
    assert edited.scope.data_digest != results[2].scope.data_digest
    assert edited.artifacts["runs"] != results[2].artifacts["runs"]


def test_a_file_that_a_bot_reads_while_it_plays_is_tracked(bench):
    reads = ("[1] * len", '[int(open(__file__.replace("duel.py", "throw")).read())] * len')
    runs_of = {}
    for throw in ("1", "2 ", "1"):
        (bench.folder / "throw").write_text(throw)
        (result,) = run_own(bench, ["random"], reads)
        assert runs_of.setdefault(throw, result.artifacts["runs"]) == result.artifacts["runs"]
    assert len(set(runs_of.values())) == 2


def test_scenarios_keep_the_names_under_which_the_release_stored_their_scales():
    assert {name: list(substrate.scenarios) for name, substrate in SUBSTRATES.items()} == {
        "harvest": ["greedy-guest", "restrained-guest", "restrained-hosts"],
        "cleanup": ["free-riding-guest", "reciprocating-guest", "working-hosts"],
        "hands": ["countering-guest", "countering-hosts", "stubborn-hosts"],
        "lookout": ["foreign-lookout", "note-taking-forager", "literal-hosts"],
    }


@pytest.mark.parametrize(
    ("change", "assignments", "said"),
    [
        (("", ""), {"file": "gone.py"}, "file: there is no Python file 'gone.py'"),
        (("", ""), {"substrates": "rsp"}, "there is no 'rsp'. Did you mean 'rps'"),
        (("RPS = Substrate", "RPS = dict"), {}, "duel.py: it declares no substrate"),
        (("[paper]", "paper"), {}, r"duel.py, line \d+: .* 'paper' must give some agents a list"),
        (('"player_1"', '"player_2"'), {}, r"duel.py: .*seats bots as \['player_2'\]"),
        (('"parallel"', '"aec"'), {}, "duel.py: .*must make a PettingZoo ParallelEnv"),
        (("[1] * len(observations)", "1"), {}, "duel.py: .*paper must return an action for each"),
        (("[1] * len(observations)", "1 / 0"), {}, r"duel.py, line \d+: ZeroDivisionError"),
    ],
)
def test_a_fault_in_a_users_substrate_is_named(bench, change, assignments, said):
    with pytest.raises(RungwiseError, match=said):
        run_own(bench, ["random"], change, **assignments)


def test_a_run_is_as_its_version_says():
    settings = SMOKE.model_copy(update={"max_steps": 30})
    methods = ("shared", "exploiter", "expert")
    scores = [sum(measured(m, n, settings)["normalised_return"] for m in methods) for n in BUILT_IN]
    assert (BENCHMARK.version, scores) == (1, pytest.approx([1.018, 1.133, 2.052, 1.022], abs=0.01))
