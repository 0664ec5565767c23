"""The arm is a Panda, and moves as LIBERO's actions say."""

import math

import numpy as np
import pytest

from rungwise.sim.poses import Pose, X, Z, length, turn, turn_between
from support.tabletop import wait, world_with

# Franka's published Denavit-Hartenberg parameters, in Craig's convention: a, d and alpha.
FRANKA = [
    (0, 0.333, 0),
    (0, 0, -math.pi / 2),
    (0, 0.316, math.pi / 2),
    (0.0825, 0, math.pi / 2),
    (-0.0825, 0.384, -math.pi / 2),
    (0, 0, math.pi / 2),
    (0.088, 0, math.pi / 2),
]
LOW = np.array([-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175, -2.8973])
HIGH = np.array([2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525, 2.8973])
FASTEST = np.array([2.175] * 4 + [2.61] * 3)


def test_the_hand_is_where_frankas_parameters_put_it():
    world, rng = world_with(), np.random.default_rng(0)
    for joints in rng.uniform(LOW, HIGH, (20, 7)):
        expected = Pose.at(-0.66, 0, 0.912)
        for index, ((a, d, alpha), angle) in enumerate(zip(FRANKA, joints, strict=True)):
            expected = expected @ Pose(X * a, turn(X * alpha)) @ Pose.at(0, 0, d, angle)
            world.set_joint(f"robot0/joint{index}", angle)
        expected = expected @ Pose.at(0, 0, 0.107 + 0.1034, -math.pi / 4)
        assert world.arms[0].pose.position == pytest.approx(expected.position, abs=1e-9)
        assert world.arms[0].pose.rotation == pytest.approx(expected.rotation, abs=1e-9)


@pytest.mark.parametrize("axis", range(6))
def test_a_held_action_moves_the_hand_as_fast_as_liberos_controller_would(axis):
    world, action = world_with(), 0.4 * np.eye(7)[axis]
    for _ in range(3):
        world.step(action)
    before = world.arms[0].pose
    world.step(action)
    after = world.arms[0].pose
    shift = (after.position - before.position) / 0.05
    turning = turn_between(before.rotation, after.rotation) / 0.5
    # A critically damped spring of stiffness 150, whose target is reset 20 times a second.
    share = 0.05 / (2 / math.sqrt(150) + 0.025)
    assert np.concatenate([shift, turning]) == pytest.approx(share * action[:6], abs=0.012)


def test_with_no_action_the_hand_stays_put():
    world = world_with()
    start = world.arms[0].pose
    wait(world, 100)
    assert length(world.arms[0].pose.position - start.position) < 1e-3


def test_the_gripper_closes_on_plus_one_stays_on_zero_and_opens_on_minus_one():
    world, openings_m = world_with(), []
    for grip, steps in ((1, 3), (0, 4), (0, 4), (1, 10), (-1, 12)):
        for _ in range(steps):
            world.step(grip * np.eye(7)[6])
        openings_m.append(world.arms[0].fingers.sum())
    assert 0.03 < openings_m[1] < 0.06
    assert openings_m[2:] == pytest.approx([openings_m[1], 0, 0.08], abs=0.002)


def test_wild_actions_keep_within_the_joints_limits_and_never_pass_through_the_table():
    world, rng = world_with(), np.random.default_rng(0)
    arm = world.arms[0]
    for action in rng.choice([-1.0, 1.0], (12, 7)):
        for _ in range(25):
            before = arm.joints.copy()
            world.step(action)
            assert (arm.joints > LOW - 0.01).all()
            assert (arm.joints < HIGH + 0.01).all()
            assert (np.abs(arm.joints - before) * 20 < FASTEST).all()
            assert arm.pose.position[2] > 0.895


def test_two_arms_each_take_their_own_seven_values():
    world = world_with(arms=((-0.66, -0.3, 0), (-0.66, 0.3, 0)))
    starts = [arm.pose.position for arm in world.arms]
    for _ in range(5):
        world.step(np.eye(14)[7 + 2])
    still, risen = (arm.pose.position - s for arm, s in zip(world.arms, starts, strict=True))
    assert length(still) < 1e-3
    assert risen == pytest.approx(Z * 0.06, abs=0.01)
