"""Stored episodes are replayed, so what decides an episode must not change unnoticed.

If this fails after a deliberate change, raise the version that its message names, then put the
new figures here.
"""

import numpy as np
import pytest

from rungwise.benchmarks.libero.observations import CAMERAS
from rungwise.benchmarks.libero.rebuilt.demonstrations import demonstrate
from rungwise.benchmarks.libero.rebuilt.episodes import Trajectory
from rungwise.benchmarks.libero.rebuilt.frames import View
from support.tabletop import SIMULATOR, need_renderer, task_named

TASK = task_named("turn_on_the_stove_and_then_put_the_bowl_on_the_plate")


def test_a_seed_gives_the_same_start_and_actions_the_same_motion():
    env = SIMULATOR.start(TASK.problem, 0)
    bowl = env.world.pose("akita_black_bowl_1").position
    assert bowl == pytest.approx([-0.0618, 0.0258, 0.9], abs=1e-3), "raise VERSIONS['episodes']"
    for action in np.random.default_rng(0).uniform(-1, 1, (30, 7)):
        env.step(action)
    hand = env.world.arms[0].pose.position
    assert hand == pytest.approx([-0.1636, -0.0063, 1.2587], abs=1e-3), "raise robot._VERSION"


def test_the_cameras_see_the_same():
    need_renderer()
    seen = View(32, 1).observe(SIMULATOR.start(TASK.problem, 0))
    shades = [seen[camera].mean() for camera in CAMERAS]
    assert shades == pytest.approx([148.8, 171.8], abs=2), "raise robot._VERSION"


def test_the_expert_demonstrates_the_same():
    (kept,) = demonstrate(SIMULATOR, 1, 0.5, TASK)["kept"]
    actions = Trajectory.from_json(kept).actions
    effort = [len(actions), *np.abs(actions).sum(axis=0)[[0, 1, 2, 6]]]
    assert effort == pytest.approx([199, 77.2, 53.4, 72.2, 90.6], rel=0.02), (
        "raise VERSIONS['demonstrations']"
    )
