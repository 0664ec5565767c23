"""Agents for LUMINA that know nothing but the text that they are shown."""

import re
from ast import literal_eval
from math import inf

STEPS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


def read_the_state(shown):
    """An optimal reply to a turn with the state and pruning oracles."""
    if "The target is" in shown:
        target, items = map(literal_eval, re.findall(r"\[.*?\]", shown))
        extra = [index for index, item in enumerate(items) if item not in target]
        return f"Action: pop({extra[0]})" if extra else "Action: done()"
    if "Find the value" in shown:
        frontier = literal_eval(re.search(r"\[.*\]", shown)[0])
        # The last, which is not the expert's choice.
        return (
            "Action: done()"
            if "has been seen" in shown
            else f"Action: get_children({frontier[-1]})"
        )
    *holes, goal, here = map(literal_eval, re.findall(r"\(\d+, \d+\)", shown))
    if here == goal:
        return "Action: done()"
    side = int(re.search(r"is (\d+) by", shown)[1])
    return f"Action: {cheapest_moves(side, holes, goal, here)[-1]}()"


def cheapest_moves(side, holes, goal, here):
    """By Bellman and Ford's method, unlike the world's own."""

    def through(cell, step):
        there = cell[0] + step[0], cell[1] + step[1]
        return costs.get(there, inf) + (4 if there in holes else 1)

    costs, before = {goal: 0}, None
    cells = [
        (row, column) for row in range(side) for column in range(side) if (row, column) != goal
    ]
    while costs != before:
        before = dict(costs)
        for cell in cells:
            costs[cell] = min(through(cell, step) for step in STEPS.values())
    return [name for name, step in STEPS.items() if through(here, step) == costs[here]]


def follow_the_plan(messages):
    """For ListWorld: plays the plan's step, and without a plan gives up at once."""
    texts = [message["content"] for message in messages]
    if not (value := re.search(r"Plan: Remove '(\w+)'", texts[-1])):
        return "Action: done()"
    start = max(index for index, text in enumerate(texts) if text.startswith("Task:"))
    items = literal_eval(re.search(r"list is (\[.*?\])", texts[start])[1])
    for reply in texts[start + 1 :: 2]:
        items.pop(int(re.search(r"\d+", reply)[0]))
    return f"Action: pop({items.index(value[1])})"
