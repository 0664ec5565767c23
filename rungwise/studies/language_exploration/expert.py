"""A scripted explorer that reads the whole map.

It walks to the nearest goal or new object, and failing those to the nearest new cell. It puts
each object straight back, but for a key that it needs. It is a reference, and not an optimum.
"""

import numpy as np

from rungwise.core.utils.compiled import compiled
from rungwise.rl.grids import Indices
from rungwise.studies.language_exploration.worlds import (
    DROP,
    FORWARD,
    GOAL,
    HEADINGS,
    IS_PORTABLE,
    IS_WALKABLE,
    KIND,
    LAVA,
    LEFT,
    LOCKED,
    NOTHING,
    PICK_UP,
    RIGHT,
    STATE,
    TOGGLE,
    WAIT,
    Flags,
    Tiles,
    Worlds,
    can_toggle,
)


def act(worlds: Worlds, views: Tiles) -> Indices:
    grids, is_free = worlds.grids, worlds.carried[:, None, None] == NOTHING
    goals_and_objects = (KIND == GOAL)[grids] | (IS_PORTABLE[grids] & ~worlds.touched & is_free)
    new_cells = (IS_WALKABLE & (KIND != LAVA))[grids] & ~worlds.visited
    actions = np.full(len(grids), WAIT)
    for world in np.flatnonzero(worlds.running):
        grid, held, (x, y, heading) = grids[world], worlds.carried[world], worlds.poses[world]
        ahead = x + HEADINGS[heading][0], y + HEADINGS[heading][1]
        has_just_taken = held != NOTHING and grid[ahead] == NOTHING and worlds.touched[world][ahead]
        if has_just_taken and not any(
            can_toggle(door, held) for door in grid[STATE[grid] == LOCKED]
        ):
            actions[world] = DROP
        for targets in (goals_and_objects, new_cells):
            if actions[world] == WAIT:
                actions[world] = _towards(targets[world], grid, (x, y, heading), held)
    return actions


@compiled
def _towards(targets: Flags, grid: Tiles, start: tuple[int, int, int], held: int) -> int:
    """The first action on the way to the nearest target, by breadth-first search over poses."""
    queued = np.zeros((*grid.shape, 4), np.bool_)
    queue, done = [(start, WAIT)], 0
    while done < len(queue):
        (x, y, heading), first = queue[done]
        done += 1
        next_x, next_y = x + HEADINGS[heading][0], y + HEADINGS[heading][1]
        ahead = grid[next_x, next_y]
        onward = FORWARD if IS_WALKABLE[ahead] else PICK_UP if IS_PORTABLE[ahead] else TOGGLE
        if targets[next_x, next_y]:
            return onward if first == WAIT else first
        is_passable = (IS_WALKABLE[ahead] and KIND[ahead] != LAVA) or can_toggle(ahead, held)
        for pose, action, is_possible in (
            ((next_x, next_y, heading), onward, is_passable),
            ((x, y, (heading + 3) % 4), LEFT, True),
            ((x, y, (heading + 1) % 4), RIGHT, True),
        ):
            if is_possible and not queued[pose]:
                queued[pose] = True
                queue.append((pose, action if first == WAIT else first))
    return WAIT
