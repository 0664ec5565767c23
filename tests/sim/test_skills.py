"""Skills move things by contact alone."""

import mujoco
import numpy as np
import pytest

from rungwise.sim.footprints import gap_m
from rungwise.sim.motions import Hand
from rungwise.sim.parts import Footprint
from rungwise.sim.poses import Z
from rungwise.sim.skills import operate, pick_and_place, push
from support.tabletop import on_table, perform, wait, world_with


@pytest.mark.parametrize("name", ["bowl", "bottle", "cheese_box", "cookie_box"])
def test_an_object_is_carried_over_what_is_in_the_way_and_set_down_upright(name):
    world = world_with(**{name: (-0.1, -0.22)}, rack=(-0.1, 0))
    perform(world, pick_and_place(Hand(world), name, lambda: on_table(-0.1, 0.22)))
    assert world.pose(name).position == pytest.approx([-0.1, 0.22, 0.9], abs=0.005)
    assert world.pose(name).rotation[:, 2] == pytest.approx(Z, abs=0.01)
    assert world.touching(name) == {"world"}


def test_a_grasp_is_friction_so_opening_the_fingers_drops_the_object():
    world = world_with(bowl=(-0.1, 0))
    assert list(world.model.eq_type) == [mujoco.mjtEq.mjEQ_JOINT]  # only the fingers are coupled
    for action in pick_and_place(Hand(world), "bowl", lambda: on_table(0, 0.2)):
        world.step(action)
        if world.pose("bowl").position[2] > 0.93:
            break
    wait(world, 40)
    assert world.touching("bowl") == {"robot0"}
    for _ in range(20):
        world.step(np.array([0, 0, 0.3, 0, 0, 0, -1]))
    assert world.pose("bowl").position[2] < 0.905


def test_a_bottle_standing_in_a_carried_bowl_arrives_standing():
    world = world_with(bowl=(-0.1, 0), bottle=(0, 0))
    world.put("bottle", world.pose("bowl").moved(Z * 0.007))
    wait(world)
    perform(world, pick_and_place(Hand(world), "bowl", lambda: on_table(0, 0.2)))
    assert world.pose("bottle").position == pytest.approx([0, 0.2, 0.907], abs=0.008)
    assert world.pose("bottle").rotation[:, 2] == pytest.approx(Z, abs=0.01)


def test_one_drawer_opens_and_closes_and_the_others_stay():
    world = world_with(cabinet=(0.03, -0.24, np.pi))
    hand = Hand(world)
    for aim in (-0.15, 0.0):
        perform(world, operate(hand, "cabinet", "middle", aim))
        slides = [world.joint(f"cabinet/{level}") for level in ("top", "middle", "bottom")]
        assert slides == pytest.approx([0, aim, 0], abs=0.004)


def test_a_pushed_plate_goes_round_a_bottle_and_never_leaves_the_table():
    world = world_with(plate=(0, -0.15), bottle=(0, 0))
    for action in push(Hand(world), "plate", np.array([0, 0.15])):
        world.step(action)
        assert world.pose("plate").position[2] < 0.903
    assert world.pose("plate").position[:2] == pytest.approx([0, 0.15], abs=0.02)
    assert world.pose("bottle").position == pytest.approx([0, 0, 0.9], abs=0.002)


def test_a_second_arm_that_faces_the_first_has_the_same_skills():
    world = world_with(arms=((-0.66, 0, 0), (0.66, 0, np.pi)), bottle=(0.15, 0.1))
    actions = pick_and_place(Hand(world, arm=1), "bottle", lambda: on_table(0.15, -0.15))
    perform(world, (np.concatenate([np.zeros(7), action]) for action in actions))
    assert world.pose("bottle").position == pytest.approx([0.15, -0.15, 0.9], abs=0.005)


def test_gaps_between_outlines_are_those_measured_by_hand():
    disc, box = Footprint(radius_m=1), Footprint((2, 1), centre_m=(1, 0))
    origin, turned = np.zeros(3), np.array([0, 0, np.pi / 2])
    places = np.array([[5.0, 0, 0], [6, 5, 0], [1, 0, 0]])
    assert gap_m(disc, places, box, origin) == pytest.approx([1, 4, -1])
    assert gap_m(disc, np.array([0.0, 5, 0]), box, turned) == pytest.approx(1)
    assert gap_m(box, np.array([3.0, 0, 0]), box, turned) == pytest.approx(1)
