"""MiniGrid's rules, compiled, for many worlds at once. Tests hold them equal to MiniGrid's own.

A tile is MiniGrid's (kind, colour, state) packed into one byte. Grids and views are indexed
(x, y), and in its view the agent stands at the middle of the last row, facing up.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rungwise.core.utils.compiled import compiled
from rungwise.rl.grids import Floats, Indices

Tiles = NDArray[np.uint8]
Flags = NDArray[np.bool_]

KINDS = ("unseen", "empty", "wall", "floor", "door", "key", "ball", "box", "goal", "lava")
COLOURS = ("red", "green", "blue", "purple", "yellow", "grey")
STATES = ("open", "closed", "locked")
TILE_SHAPE = (len(KINDS), len(COLOURS), len(STATES))
KIND, COLOUR, STATE = np.indices(TILE_SHAPE).reshape(3, -1)  # of each tile
UNSEEN, EMPTY, WALL, FLOOR, DOOR, KEY, BALL, BOX, GOAL, LAVA = range(len(KINDS))
OPEN, CLOSED, LOCKED = range(len(STATES))
NOTHING = int(np.ravel_multi_index((EMPTY, 0, 0), TILE_SHAPE))
OUTSIDE = int(np.ravel_multi_index((WALL, COLOURS.index("grey"), 0), TILE_SHAPE))
IS_PORTABLE = np.isin(KIND, (KEY, BALL, BOX))
IS_OPAQUE = (KIND == WALL) | ((KIND == DOOR) & (STATE != OPEN))
IS_WALKABLE = ~IS_OPAQUE & ~IS_PORTABLE

ACTIONS = LEFT, RIGHT, FORWARD, PICK_UP, DROP, TOGGLE, WAIT = range(7)
HEADINGS = ((1, 0), (0, 1), (-1, 0), (0, -1))
VIEW = 7
AGENT_X, AGENT_Y = VIEW // 2, VIEW - 1


class Layouts(NamedTuple):
    """How episodes start."""

    grids: Tiles  # (layouts, width, height)
    poses: Indices  # (layouts, 3): x, y and heading
    sees_through_walls: bool
    max_steps: int

    def select(self, rows: Indices | slice) -> "Layouts":
        return self._replace(grids=self.grids[rows], poses=self.poses[rows])


class Worlds(NamedTuple):
    grids: Tiles
    poses: Indices
    carried: Tiles  # (worlds,)
    running: Flags  # (worlds,)
    visited: Flags  # like the grids
    touched: Flags  # like the grids: where something has been picked up, put down or opened
    objects: Indices  # (worlds,): how many different ones have been picked up
    doors: Indices  # (worlds,): how many different ones have been opened


class Trajectories(NamedTuple):
    """One episode in each world. Time is the first axis, padded to the longest episode."""

    views: Tiles  # (steps + 1, worlds, VIEW, VIEW)
    actions: Indices  # (steps, worlds)
    rewards: Floats  # (steps, worlds): the task's
    running: Flags  # (steps + 1, worlds): whether the agent acted on that view
    final: Worlds


Actor = Callable[[Worlds, Tiles], Indices]


def play(layouts: Layouts, act: Actor) -> Trajectories:
    worlds = _start(layouts)
    views, running = [_observe(worlds, layouts.sees_through_walls)], [worlds.running.copy()]
    actions, rewards = [], []
    while worlds.running.any():
        actions.append(act(worlds, views[-1]))
        arrived = _step(worlds, actions[-1])
        rewards.append(arrived * (1 - 0.9 * (len(actions) / layouts.max_steps)))
        if len(actions) == layouts.max_steps:
            worlds.running[:] = False
        views.append(_observe(worlds, layouts.sees_through_walls))
        running.append(worlds.running.copy())
    return Trajectories(
        np.array(views), np.array(actions), np.array(rewards), np.array(running), worlds
    )


def random_policy(rng: np.random.Generator) -> Actor:
    return lambda worlds, views: rng.integers(len(ACTIONS), size=len(views))


def _start(layouts: Layouts) -> Worlds:
    grids, poses, count = layouts.grids.copy(), layouts.poses.copy(), len(layouts.grids)
    visited, touched = np.zeros((2, *grids.shape), bool)
    visited[np.arange(count), poses[:, 0], poses[:, 1]] = True
    carried, running = np.full(count, NOTHING, np.uint8), np.ones(count, bool)
    return Worlds(grids, poses, carried, running, visited, touched, *np.zeros((2, count), np.int64))


@compiled
def _step(worlds: Worlds, actions: Indices) -> Flags:
    """Returns which agents have just reached a goal."""
    grids, poses, carried, running, visited, touched, objects, doors = worlds
    arrived = np.zeros_like(running)
    for world, action in enumerate(actions):
        if not running[world]:
            continue
        heading = poses[world, 2]
        x, y = poses[world, 0] + HEADINGS[heading][0], poses[world, 1] + HEADINGS[heading][1]
        ahead, held = grids[world, x, y], carried[world]
        if action in (LEFT, RIGHT):
            poses[world, 2] = (heading + (1 if action == RIGHT else 3)) % 4
        elif action == FORWARD and IS_WALKABLE[ahead]:
            poses[world, 0], poses[world, 1], visited[world, x, y] = x, y, True
            arrived[world] = KIND[ahead] == GOAL
            running[world] = KIND[ahead] not in (GOAL, LAVA)
        elif action == PICK_UP and IS_PORTABLE[ahead] and held == NOTHING:
            grids[world, x, y], carried[world] = NOTHING, ahead
            objects[world] += not touched[world, x, y]
        elif action == DROP and ahead == NOTHING:
            grids[world, x, y], carried[world] = held, NOTHING
        elif action == TOGGLE and KIND[ahead] == BOX:
            grids[world, x, y] = NOTHING
        elif action == TOGGLE and can_toggle(ahead, held):
            state = CLOSED if STATE[ahead] == OPEN else OPEN
            grids[world, x, y] = ahead - STATE[ahead] + state
            doors[world] += not touched[world, x, y]
        touched[world, x, y] |= grids[world, x, y] != ahead
    return arrived


@compiled
def can_toggle(door: int, held: int) -> bool:
    """Whether the tile is a door that opens or shuts for an agent who holds `held`."""
    has_key = KIND[held] == KEY and COLOUR[held] == COLOUR[door]
    return bool(KIND[door] == DOOR and (STATE[door] != LOCKED or has_key))


@compiled
def _observe(worlds: Worlds, sees_through_walls: bool) -> Tiles:
    grids, poses, carried = worlds.grids, worlds.poses, worlds.carried
    count, width, height = grids.shape
    views, visible = np.empty((count, VIEW, VIEW), np.uint8), np.empty((VIEW, VIEW), np.bool_)
    for world in range(count):
        dx, dy = HEADINGS[poses[world, 2]]
        for column in range(VIEW):
            for row in range(VIEW):
                right, ahead = column - AGENT_X, AGENT_Y - row
                x = poses[world, 0] + ahead * dx - right * dy
                y = poses[world, 1] + ahead * dy + right * dx
                is_inside = 0 <= x < width and 0 <= y < height
                views[world, column, row] = grids[world, x, y] if is_inside else OUTSIDE
        if not sees_through_walls:
            _occlude(views[world], visible)
        views[world, AGENT_X, AGENT_Y] = carried[world]
    return views


@compiled
def _occlude(view: Tiles, visible: Flags) -> None:
    """Light spreads from the agent along each row, both ways, and on to the next row."""
    visible[:] = False
    visible[AGENT_X, AGENT_Y] = True
    for row in range(AGENT_Y, -1, -1):
        for first, last, side in ((0, VIEW - 1, 1), (VIEW - 1, 0, -1)):
            for column in range(first, last, side):
                if visible[column, row] and not IS_OPAQUE[view[column, row]]:
                    visible[column + side, row] = True
                    if row:
                        visible[column, row - 1] = visible[column + side, row - 1] = True
        for column in range(VIEW):
            if not visible[column, row]:
                view[column, row] = UNSEEN
