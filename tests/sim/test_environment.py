"""The Gymnasium interface, the cameras, and finding a back end for them."""

import os
import subprocess
import sys

import av
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rungwise.core.utils.videos import write_video
from rungwise.sim import Robot
from rungwise.sim.cameras import render_cameras
from rungwise.sim.environment import TabletopEnv
from support.tabletop import Lift, need_renderer, on_table, world_with

UP = np.eye(7)[2]


def test_it_passes_gymnasiums_own_checks_with_liberos_keys():
    need_renderer()
    env = TabletopEnv(Lift(), image_px=32)
    check_env(env, skip_render_check=True)
    seen, _ = env.reset(seed=0)
    assert {key: value.shape for key, value in seen.items()} == {
        "agentview_image": (32, 32, 3),
        "robot0_eye_in_hand_image": (32, 32, 3),
        "robot0_eef_pos": (3,),
        "robot0_eef_quat": (4,),
        "robot0_gripper_qpos": (2,),
        "robot0_joint_pos": (7,),
    }
    assert seen["robot0_eef_quat"] == pytest.approx([1, 0, 0, 0], abs=0.03)  # x, y, z, w
    assert seen["robot0_gripper_qpos"] == pytest.approx([0.04, -0.04], abs=1e-3)


def test_an_episode_ends_by_its_success_check_or_its_step_limit():
    env = Robot().environment(Lift(), image_px=None, max_steps=6)
    env.reset(seed=0)
    outcomes = [env.step(UP)[1:4] for _ in range(4)]
    assert outcomes == [(0, False, False)] * 3 + [(1, True, False)]
    env.reset(seed=0)
    assert [env.step(-UP)[3] for _ in range(6)] == [False] * 5 + [True]


@pytest.mark.parametrize("action", [[0] * 6, [np.nan] + [0] * 6, [np.inf] * 7])
def test_a_malformed_action_never_reaches_the_arm(action):
    env = TabletopEnv(Lift(), image_px=None)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="finite values"):
        env.step(action)
    assert np.isfinite(env.world.data.ctrl).all()


def test_both_cameras_are_upright_and_not_mirrored():
    need_renderer()
    world = world_with(cheese_box=(0, 0))

    def where_blue_is(x, y):
        world.put("cheese_box", on_table(x, y))
        pictures = [picture.astype(int) for picture in render_cameras(world, 96).values()]
        return np.array([np.argwhere(p[..., 2] > p[..., 0] + 60).mean(axis=0) for p in pictures])

    middle = where_blue_is(-0.1, 0)
    (third_rows, _), (wrist_rows, _) = where_blue_is(-0.02, 0) - middle
    (_, third_columns), (_, wrist_columns) = where_blue_is(-0.1, 0.08) - middle
    # The third-person camera faces the robot, and the wrist camera looks the robot's way.
    assert min(third_rows, third_columns) > 3
    assert max(wrist_rows, wrist_columns) < -3


def test_a_video_holds_the_pictures_it_was_given(tmp_path):
    pictures = [np.full((32, 64, 3), shade, np.uint8) for shade in (20, 120, 220)]
    write_video(tmp_path / "rollout.mp4", pictures, fps=10)
    with av.open(tmp_path / "rollout.mp4") as video:
        decoded = np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])
    assert decoded == pytest.approx(np.stack(pictures), abs=4)


def finds(tmp_path, **variables):
    code = (
        "from rungwise.sim.backend import *\n"
        "try: print('found', rendering_context()[0])\n"
        "except NoRendererError as error: print(error)"
    )
    hidden = ("MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY")
    clean = {key: value for key, value in os.environ.items() if key not in hidden}
    command = [sys.executable, "-c", code]
    options = {"cwd": tmp_path, "env": clean | variables, "capture_output": True, "text": True}
    return subprocess.run(command, check=True, **options).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="the order of back ends is Linux's")
def test_a_failing_back_end_is_passed_over_or_named_with_what_to_install(tmp_path):
    without_egl = finds(tmp_path, __EGL_VENDOR_LIBRARY_FILENAMES=str(tmp_path / "none.json"))
    if not without_egl.startswith("found osmesa"):
        assert all(word in without_egl for word in ("egl:", "osmesa:", "glfw:", "libegl1"))
    named = finds(tmp_path, MUJOCO_GL="glfw")
    assert "Unset MUJOCO_GL" in named
    assert "egl:" not in named


def test_jobs_are_shared_among_workers_and_come_back_in_order():
    outcomes = list(Robot(workers=2).map(lambda job: (job, os.getpid()), range(99)))
    assert [job for job, _ in outcomes] == list(range(99))
    assert os.getpid() not in {process for _, process in outcomes}
    assert {*Robot(workers=1).map(lambda _: os.getpid(), range(40))} == {os.getpid()}


@pytest.mark.parametrize(("episodes_each", "is_shared_out"), [(1, False), (12, True)])
def test_by_default_a_few_jobs_get_workers_only_if_they_are_long(
    episodes_each, is_shared_out, monkeypatch
):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    processes = set(Robot().map(lambda _: os.getpid(), range(4), episodes_each))
    assert (os.getpid() not in processes) == is_shared_out
