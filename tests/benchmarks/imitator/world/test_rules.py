"""A rule demands its act. Each test takes the act out of the expert's play, and leaves the rest."""

import numpy as np
import pytest

from rungwise.benchmarks.imitator.world import Cell
from rungwise.benchmarks.imitator.world.environment import ImitatorEnv
from rungwise.benchmarks.imitator.world.playing import IDLE, demonstrate, play_back
from rungwise.benchmarks.imitator.world.success import sub_goal_names
from rungwise.sim.poses import Pose

X, Y, Z, PITCH, YAW, GRIP = 0, 1, 2, 4, 5, 6


def spoiled(task, spoil):
    """`spoil` changes the right arm's action, once it has brought its thing to the target."""
    env = ImitatorEnv(Cell(task, "L0"), image_px=None, max_steps=110)
    _, metrics = env.reset(seed=0)
    is_over = is_out_of_time = False
    while not (is_over or is_out_of_time):
        action = env.expert()
        if metrics["progress"] >= 0.8:
            spoil(action, env.world)
        _, _, is_over, is_out_of_time, metrics = env.step(action)
    return metrics


def height_m(world, name):
    return world.pose(name).position[2] - 0.9


def hold_still_in_the_bowl(action, world):
    if height_m(world, "StirSpoon.spoon") < 0.03:
        action[[X, Y]] = 0


def circle_above_the_bowl(action, world):
    x, y, _ = world.pose("StirSpoon.spoon").position - world.pose("StirSpoon.bowl").position
    ahead = np.arctan2(y, x) + 0.7
    action[:3] = 44 * (0.026 * np.cos(ahead) - x), 44 * (0.026 * np.sin(ahead) - y), 0


def never_tilt(action, world):
    action[PITCH] = 0


def never_let_go(action, world):
    action[GRIP] = 1


def drop_it_from_above(action, world):
    action[Z] = 0
    action[GRIP] = -1 if np.abs(action[[X, Y]]).max() < 0.2 else action[GRIP]


def never_turn(action, world):
    action[YAW] = 0


def only_dab(action, world):
    if height_m(world, "CleanDesk.rag") < 0.02:
        action[Y] = 0


@pytest.mark.parametrize(
    ("task", "spoil"),
    [
        ("StirSpoon", hold_still_in_the_bowl),
        ("StirSpoon", circle_above_the_bowl),
        ("PourKettle", never_tilt),
        ("PickRemoteControl", never_let_go),
        ("PlaceMugRack", never_let_go),
        ("PickAppleToScale", drop_it_from_above),
        ("PlaceScrewdriver", never_turn),
        ("CleanDesk", only_dab),
    ],
)
def test_all_but_the_act_is_four_sub_goals_of_five_and_no_success(task, spoil):
    assert spoiled(task, spoil) == {"success": 0, "progress": 0.8, "rival": 0, "first_missed": 4}


def test_a_thing_that_gets_there_unlifted_is_not_placed():
    env = ImitatorEnv(Cell("PickRemoteControl", "L0"), image_px=None)
    env.reset(seed=0)
    box = env.world.pose("PickRemoteControl.box")
    env.world.put("PickRemoteControl.remote", box @ Pose.at(0, 0, 0.004))
    assert [env.step(IDLE)[-1]["success"] for _ in range(10)] == [0] * 10


def test_a_scanner_left_on_the_table_reads_nothing():
    cell = Cell("ScanMilkBox", "L0")
    actions = demonstrate(cell, 0).actions
    actions[:, :7] = IDLE[:7]
    found = play_back(cell, 0, actions)
    assert sub_goal_names(cell.task)[int(found.pop("first_missed"))] == "'ready the scanner'"
    assert found == {"success": 0, "progress": 0.6, "rival": 0}


def test_a_towel_put_away_unfolded_does_not_count():
    env = ImitatorEnv(Cell("FoldTowel", "L3"), image_px=None)
    env.reset(seed=0)
    _, place = env._success_check.skills
    for _ in range(80):
        *_, metrics = env.step(np.concatenate([IDLE[:7], place.actions()[1]]))
    assert place.is_done
    assert metrics["success"] == 0


def test_doing_the_other_task_on_the_table_fails_and_ends_the_episode():
    mug, towel = Cell("PlaceMugRack", "L1"), Cell("FoldTowel", "L1")
    seed = next(s for s in range(99) if (mug.rival(s), towel.rival(s)) == (towel.task, mug.task))
    hanging = demonstrate(mug, seed)
    assert hanging.metrics == {"success": 1, "progress": 1, "rival": 0}
    strayed = {"success": 0, "progress": 0, "rival": 1, "first_missed": 0}
    assert play_back(towel, seed, hanging.actions) == strayed
