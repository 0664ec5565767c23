"""The worlds, their optimal actions and their oracles, played without a model."""

import re
from dataclasses import replace
from functools import cache
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rungwise.benchmarks.lumina import BENCHMARK
from rungwise.benchmarks.lumina.actions import DONE, Action
from rungwise.benchmarks.lumina.episode import Episode, Task
from rungwise.benchmarks.lumina.oracles import CONDITIONS
from rungwise.benchmarks.lumina.settings import LuminaSettings
from rungwise.benchmarks.lumina.tasks import (
    episodes_of,
    generate_tasks,
    limited,
    played_by_the_expert,
    unsolvable,
)
from rungwise.benchmarks.lumina.worlds import WORLDS
from rungwise.benchmarks.lumina.worlds.lists import ListWorld
from rungwise.core.settings import SettingError, validated
from rungwise.core.store.fingerprint import fingerprint
from rungwise.language import Response
from support.lumina import cheapest_moves, read_the_state

PAPER = LuminaSettings(instances=2)
SHORT_LIST = Task("t", "list", 2, ListWorld(("a", "x", "b", "y"), ("a", "b")))


def tasks_of(settings):
    return generate_tasks(BENCHMARK.worlds(settings), settings)


def played(episode, reply):
    while episode.turns_left:
        episode.receive(Response(text=reply(episode)))
    return episode


def verdicts(episode):
    return [step.verdict for step in episode.steps]


def wandered(name, horizon, seed, moves):
    rng = Random(seed)
    world = WORLDS[name].generate(rng, horizon, LuminaSettings(target_length=2))
    for _ in range(moves):
        if legal := world.legal_actions()[:-1]:
            world, _ = world.after(rng.choice(legal))
    return world


def test_the_expert_solves_everything_in_as_many_actions_as_the_horizon():
    for episode in map(played_by_the_expert, episodes_of(tasks_of(PAPER), PAPER)):
        assert episode.succeeded
        assert verdicts(episode) == ["optimal"] * (episode.task.horizon + 1)


@pytest.mark.parametrize("branching", [2, 3])
def test_the_text_alone_is_enough_with_state_and_pruning(branching):
    settings = LuminaSettings(
        instances=3, horizons=(1, 2, 5, 12), conditions="S+H", branching=branching
    )
    for episode in episodes_of(tasks_of(settings), settings):
        assert played(episode, lambda e: read_the_state(e.next_turn().prompt.text)).succeeded
        assert set(verdicts(episode)) == {"optimal"}


def test_an_agent_that_errs_at_a_known_rate_follows_the_predicted_curve():
    rate, rng = 0.1, Random(0)

    def sloppy(episode):
        world = episode.world
        wrong = [
            action for action in world.legal_actions() if action not in world.optimal_actions()
        ]
        return str(rng.choice(wrong) if wrong and rng.random() < rate else world.expert_action())

    for horizon in (1, 4, 16):
        settings = LuminaSettings(worlds="list", horizons=horizon, instances=500, conditions="none")
        episodes = [played(e, sloppy) for e in episodes_of(tasks_of(settings), settings)]
        judged = [verdict for e in episodes for verdict in verdicts(e) if verdict != "unjudged"]
        # A last pop at the list's end leaves `done` as the only legal action, so no chance to err.
        chances = [horizon + (e.task.start.items[-1] in e.task.start.target) for e in episodes]
        predicted = sum((1 - rate) ** count for count in chances) / 500
        assert sum(e.succeeded for e in episodes) / 500 == pytest.approx(predicted, abs=0.05)
        assert judged.count("optimal") / len(judged) == pytest.approx(1 - rate, abs=0.035)


@given(st.integers(1, 4), st.integers(), st.integers(0, 3))
def test_a_lists_optimal_actions_are_those_that_exhaustive_search_finds(horizon, seed, moves):
    @cache
    def can_win(world):
        return world.items == world.target or bool(winning_pops(world))

    def winning_pops(world):
        return [a for a in world.legal_actions()[:-1] if can_win(world.after(a)[0])]

    world = wandered("list", horizon, seed, moves)
    assert world.optimal_actions() == winning_pops(world) + [DONE] * (world.items == world.target)
    assert world.is_lost != can_win(world)


@given(st.integers(1, 9), st.integers(), st.integers(0, 3))
def test_a_grids_optimal_moves_are_all_the_cheapest(horizon, seed, moves):
    world = wandered("grid", horizon, seed, moves)
    board = world.board
    if not world.is_lost and not world.is_solved:
        expected = cheapest_moves(board.side, board.holes, board.goal, world.at)
        assert [action.verb for action in world.optimal_actions()] == expected
    while not world.is_lost and not world.is_solved:
        world, _ = world.after(world.expert_action())
        assert not world.is_lost


@given(st.integers(1, 9), st.integers(), st.integers(0, 6))
def test_a_trees_oracles_do_not_peek_at_the_target(horizon, seed, moves):
    world = wandered("tree", horizon, seed, moves)
    seen = {action.number for action in world.legal_actions()}
    for other in set(range(len(world.children))) - seen if not world.is_solved else ():
        moved = replace(world, target=other)
        assert (moved.plan(), moved.state()) == (world.plan(), world.state())
        assert moved.optimal_actions() == world.optimal_actions()


def test_unreadable_illegal_and_wrong_steps_are_distinguished():
    episode = Episode(SHORT_LIST, "state+planning", PAPER)
    for reply in ("Hmm.", "pop(9)", "pop(1)", "pop(0)", "pop(1)", "pop(1)"):
        episode.receive(Response(text=reply))
    expected = ["unreadable", "illegal", "optimal", "illegal", "wrong", "unjudged"]
    assert verdicts(episode) == expected
    assert episode.steps[2].shown.splitlines()[1:] == [
        "State: The list is ['a', 'x', 'b', 'y']. The lowest index allowed is 0.",
        "Plan: Remove 'x'.",
    ]
    assert episode.steps[5].shown.splitlines()[::2] == ["Observation: OK.", "Plan: Finish now."]


def test_the_goal_counts_only_with_done_and_within_the_turns():
    replies = iter(["pop(1)", "pop(2)", *["Hooray"] * 9])
    episode = played(Episode(SHORT_LIST, "none", PAPER), lambda _: next(replies))
    assert (episode.world.is_solved, episode.succeeded, len(episode.steps)) == (True, False, 11)
    assert not played(Episode(SHORT_LIST, "none", PAPER), lambda _: "done").succeeded


@pytest.mark.parametrize(
    ("text", "action"),
    [("Action: pop(1", None), ("Action: pop(1)", 1), ("Action: pop(1)\nAnd then I wi", 1)],
)
def test_a_reply_that_is_cut_off_counts_only_if_its_action_is_whole(text, action):
    episode = Episode(SHORT_LIST, "none", PAPER)
    episode.receive(Response(status="cut_off", text=text))
    assert episode.steps[0].action == (action and Action("pop", action))


@pytest.mark.parametrize("condition", CONDITIONS)
def test_the_examples_show_the_same_oracles_as_the_task(condition):
    settings = LuminaSettings(horizons=3, instances=1, conditions=condition)
    for episode in episodes_of(tasks_of(settings), settings):
        first = episode.next_turn().prompt
        episode.receive(Response(text=episode.expert_reply()))
        second = episode.next_turn().prompt
        assert (second.history == first.history) == ("pruning" in condition)
        asked = [text for role, text, _ in second.history if role == "user"] + [second.text]
        assert len(asked) >= 8
        for text in asked:
            opening, *added = re.findall(r"^(\w+):", text, re.MULTILINE)
            assert added == ["State"] * ("state" in condition) + ["Plan"] * ("plan" in condition)
            assert opening == "Task" or "pruning" not in condition


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ("pruning", "without the state oracle.* Use state\\+pruning"),
        ("none,P+H", "without the state oracle.* Use state\\+planning\\+pruning"),
        ("planing", "Did you mean 'planning'"),
    ],
)
def test_an_invalid_combination_is_refused_with_the_reason(conditions, message):
    with pytest.raises(SettingError, match=message):
        validated(LuminaSettings, {"conditions": conditions})


def test_settings_are_read_as_people_type_them():
    typed = LuminaSettings(conditions="H + s, None, plan", worlds="GridWorld, list", horizons="4,1")
    assert typed.conditions == ("none", "planning", "state+pruning")
    assert (typed.worlds, typed.horizons) == (("list", "grid"), (1, 4))


def test_more_instances_keep_the_earlier_tasks_and_another_seed_keeps_none():
    few, more, other = (
        {task.start for task in tasks_of(LuminaSettings(horizons=(2, 4), **settings))}
        for settings in ({"instances": 3}, {"instances": 20}, {"instances": 3, "seed": 1})
    )
    assert (len(more), few <= more, few & other) == (120, True, set())


def test_a_small_limit_spans_horizons_and_worlds():
    tasks = limited(tasks_of(LuminaSettings(horizons=(1, 2, 4), instances=2)), 3)
    assert len({task.world for task in tasks}) == len({task.horizon for task in tasks}) == 3


def test_the_check_catches_a_task_on_the_wrong_rung():
    [finding] = unsolvable([SHORT_LIST, SHORT_LIST._replace(id="bad", horizon=3)], PAPER)
    assert (finding.severity, finding.where) == ("error", "task bad")


@pytest.mark.parametrize(
    ("actions", "golden"),
    [("written", "3f48e1971c6f6a8083fe5ccb"), ("ranked", "6705e4930cbecffa6cdf79e6")],
)
def test_tasks_and_prompts_are_those_of_the_published_results(actions, golden):
    """If this fails, every stored turn is asked for again, and docs/results/README.md needs new
    runs."""
    settings = LuminaSettings(horizons=(1, 4), instances=1, actions=actions)
    seen = []
    for episode in episodes_of(tasks_of(settings), settings):
        for reply in ("Hmm.", f"{next(iter(episode.world.verbs))}(99)", episode.expert_reply()):
            prompt, choices = episode.next_turn()
            sent = {k: v for k, v in vars(prompt.sampling).items() if k != "top_p_is_default"}
            history = [(message.role, message.content) for message in prompt.history]
            seen.append([prompt.system, history, prompt.text, sent, choices])
            episode.receive(Response(text=reply))
    assert fingerprint(seen) == golden
