"""Actions as models really write them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rungwise.benchmarks.lumina.actions import Action
from rungwise.benchmarks.lumina.parsing import parse_action
from rungwise.benchmarks.lumina.worlds import WORLDS


def read(reply, world="list"):
    action = parse_action(reply, WORLDS[world].verbs)
    return action and str(action)


@pytest.mark.parametrize(
    "reply",
    [
        "Thought: pop(0) would be wrong.\nAction: pop(2)",
        "**Action:** `pop(2)`",
        "**Action**: pop( 2 )",
        "ACTION: POP(2).",
        "Action 3: pop[2]",
        "Action:\n```python\nlst.pop(2)\n```",
        "### Action\npop(2)",
        "Action: pop(index=2)  # removes 'egg', leaving 4",
        "Action: pop 2",
        "Action: pop the item at index 2",
        "Action: pop\nAction Input: 2",
        "<action>pop(2)</action>",
        '{"thought": "index 1 stays", "action": "pop", "index": 2}',
        '```json\n{"action": "pop(2)"}\n```',
        '{"name": "pop", "arguments": {"index": 2}}',
        "Action：pop（2）",
        "Thought: hm\r\nAction: pop(2)\r\n",
        "pop(2)",
        "1. `pop(2)`\n2. `pop(3)`\n3. `done()`",
        "Since pop(1) would remove a target, I call pop(2), as pop(index) allows.",
        "The answer is \\boxed{pop(2)}",
        "Action: pop(2)\nObservation: OK.\nThought: next\nAction: pop(3)\nAction: done()",
        "Action: pop(1)\nWait, the list has shifted.\nAction: pop(2)",
        "Thought: my last action: pop(1), removed 'egg'.\nAction: pop(2)",
        "Action: pop(2), and then I am done",
    ],
)
def test_a_pop_is_found(reply):
    assert read(reply) == "pop(2)"


@pytest.mark.parametrize(
    ("world", "reply", "action"),
    [
        ("list", "Action: done", "done()"),
        ("list", "Done.", "done()"),
        ("list", "Action: Finish[]", "done()"),
        ("list", "The lists match, so I call done().", "done()"),
        ("list", "Action: pop(-1)", "pop(-1)"),
        ("list", "Action: pop('egg')", "pop()"),
        ("list", "Action: pop(1, 2)", "pop()"),
        ("tree", "Action: get\\_children(7)", "get_children(7)"),
        ("tree", "Action: getChildren('node-7')", "get_children(7)"),
        ("tree", "get children of node 7", "get_children(7)"),
        ("tree", "Action: get_children(node_id=7)", "get_children(7)"),
        ("grid", "Thought: right is a hole, and down is too.\nAction: up", "up()"),
        ("grid", "Action: move('left')", "left()"),
        ("grid", "Action: Move right to (0, 1)", "right()"),
        ("grid", "Action: down (then right)", "down()"),
        ("grid", "Move left.", "left()"),
    ],
)
def test_other_actions_are_found(world, reply, action):
    assert read(reply, world) == action


@pytest.mark.parametrize(
    ("world", "reply"),
    [
        ("list", ""),
        ("list", "I am not done yet, and must pop something."),
        ("list", "Use pop(index) to remove it."),
        ("list", "Action: remove(2)"),
        ("list", "Thought: pop(0) would be wrong.\nAction: remove(2)"),
        ("list", "Action: popcorn(2)"),
        ("grid", "That is right, I have 3 moves left."),
        ("grid", "Action: either up or down"),
        ("grid", "Action: update()"),
    ],
)
def test_no_action_is_made_up(world, reply):
    assert read(reply, world) is None


@given(st.text().filter(lambda text: "action" not in text.lower()), st.integers(-5, 10**6))
def test_no_thought_changes_a_labelled_action(thought, number):
    reply = f"Thought: pop(1) {thought}\nAction: pop({number})"
    assert parse_action(reply, {"pop": "number"}) == Action("pop", number)


@given(
    st.lists(st.sampled_from(["Action", ":", " ", "\n", "pop", "(", ")", "9" * 5000, "```", "-"]))
)
def test_any_reply_gives_an_action_of_this_world_or_none(pieces):
    action = parse_action("".join(pieces), {"pop": "number"})
    assert action is None or action.verb == "pop"


@pytest.mark.parametrize(
    ("reply", "arguments"),
    [
        ("Action: move(Ann, room 2)", ("Ann", "room 2")),
        ("**ACTION:** `Move(who='Ann', to=\"a, b (c)\")`", ("Ann", "a, b (c)")),
        ("I could move(Bo, x), but it's Ann's turn: move(Ann's cat, Bo's)", ("Ann's cat", "Bo's")),
        ("Thought: not move(a).\nAction: move()", ()),
        ("1. `move(3.5, $a, notes.txt)`", ("3.5", "$a", "notes.txt")),
        ("Action: move[a, b]", ("a", "b")),
        ("Action: move((1, 2), f(x) == 3)", ("(1, 2)", "f(x) == 3")),
        ("So I call move('say done() or move(b)').", ("say done() or move(b)",)),
        ("move(a)\nThen I might move(b).", ("a",)),
    ],
)
def test_arguments_that_are_texts_keep_their_case_and_lose_their_quotes(reply, arguments):
    assert parse_action(reply, {"move": "texts"}) == Action("move", arguments=arguments)


@given(st.lists(st.text("aB ,()[]='", max_size=8), max_size=3))
def test_an_action_with_texts_reads_back_as_it_is_written(arguments):
    action = Action("move", arguments=tuple(arguments))
    assert parse_action(f"Action: {action}", {"move": "texts"}) == action


@pytest.mark.parametrize("verb", ["go", "go_to", "go2", "finish"])
def test_a_verb_is_not_taken_for_one_that_it_starts_with(verb):
    verbs = dict.fromkeys(["go", "go_to", "go2", "finish"], "texts")
    assert parse_action(f"Action: {verb}(a)", verbs) == Action(verb, arguments=("a",))
