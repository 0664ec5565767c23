"""The environment, the expert, `replay`, the hand's video and the export."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from gymnasium.utils.env_checker import check_env

from rungwise.benchmarks.ig10k.checking import check_tree
from rungwise.benchmarks.imitator.world import SEEN, TASKS, UNSEEN, Cell, cells, identity
from rungwise.benchmarks.imitator.world.environment import ImitatorEnv
from rungwise.benchmarks.imitator.world.export import write_pairs
from rungwise.benchmarks.imitator.world.hand import film
from rungwise.benchmarks.imitator.world.playing import IDLE, demonstrate, play_back, replay_actions
from rungwise.core.errors import UsageError
from rungwise.episodes.ig10k import read_index

EVALUATED = (*SEEN, *UNSEEN)


@pytest.mark.filterwarnings("ignore:.*not having a spec")
def test_it_is_a_gymnasium_environment():
    check_env(ImitatorEnv(Cell("StirSpoon", "L1"), image_px=16))


@pytest.mark.parametrize("task", TASKS)
def test_the_expert_solves_every_task_in_spite_of_noise(task):
    """perf/imitator_expert.py plays every cell. This leaves out half of those for training."""
    levels = cells([task])
    for cell in levels + cells([task], novel=True) if task in EVALUATED else levels[::3]:
        shown = demonstrate(cell, seed=1, noise=0.4)
        assert shown.metrics == {"success": 1, "progress": 1, "rival": 0}, cell


def test_noise_moves_only_the_arm_at_work_and_the_labels_stay_clean():
    cell = Cell("PlaceMugRack", "L1")
    shown = demonstrate(cell, seed=2, noise=0.6, image_px=16, stride=4)
    assert np.abs(shown.actions - shown.labels)[3::4, :3].mean() > 0.2
    assert (shown.actions[:, 7:] == IDLE[7:]).all()
    env = ImitatorEnv(cell, image_px=16)
    seen, _ = env.reset(seed=2)
    for step, (action, label) in enumerate(zip(shown.actions, shown.labels, strict=True)):
        assert np.array_equal(env.expert(), label)
        if step % 4 == 0:
            for key, stored in shown.observations.items():
                assert np.array_equal(seen[key], stored[step // 4]), key
        seen, *_ = env.step(action)


def test_replay_passes_l0_and_not_l1():
    def successes(level):
        return sum(play_back(Cell(t, level), 0, replay_actions(t))["success"] for t in EVALUATED)

    assert successes("L0") >= 9
    assert successes("L1") <= 1


@pytest.mark.parametrize("task", EVALUATED)
def test_on_one_layout_l1s_motion_does_not_serve_at_l3(task):
    motion = demonstrate(Cell(task, "L1"), seed=0).actions
    assert play_back(Cell(task, "L3"), 0, motion)["success"] == 0


def test_the_video_shows_a_hand_that_moves_the_thing():
    def centre(picture, mask):
        return np.argwhere(mask(*np.moveaxis(picture.astype(int), -1, 0))).mean(axis=0)

    def is_apple(red, green, blue):
        return red > 4 * green + 20

    def is_skin(red, green, blue):
        return (red > 1.4 * green) & (red < 1.7 * green) & (green < 1.5 * blue)

    first, middle, last = film("PickAppleBasket", seed=0, side_px=128, frames=3)
    assert centre(last, is_apple)[1] - centre(first, is_apple)[1] > 20
    assert np.abs(centre(middle, is_skin) - centre(first, is_skin)).max() > 3
    assert not (first.min(axis=-1) > 200).any()  # no white Panda


def test_exported_pairs_pass_ig10ks_checks(tmp_path):
    root = tmp_path / "pairs"
    write_pairs(root, ["PressJuicer", "ScanMilkBox"], episodes=1, side_px=32)
    report, index = check_tree(root, {}), read_index(root)
    # An arm that has nothing to do keeps its gripper open.
    assert {(each.severity, each.code) for each in report.findings} == {
        ("warning", "constant-dimension")
    }
    assert (report.counts["sets"], report.counts["tasks"]) == (10, 2)
    assert index.human_set("L3_TwoRobotScanMilkBox-v1") == "human_H13"
    assert set(index.episodes_by_split("human_H50")) == {"all", "train-30", "train-45"}
    info = json.loads((root / "imitator_human_v1/human_H13/meta/info.json").read_text())
    assert info["robot_type"] == "simulated_hand"
    with pytest.raises(UsageError, match="already there"):
        write_pairs(root, ["PressJuicer"])


def test_an_export_holds_the_episodes_asked_for_with_ig10ks_actions(tmp_path):
    write_pairs(tmp_path, ["PressJuicer"], 1, 16, shown=lambda cell: [(7, 0.5), (8, 0)])
    folder = tmp_path / "imitator_sim_v1_zed2i/L1_TwoRobotPressJuicer-v1"
    rows = pq.read_table(folder / "data", filters=[("episode_index", "=", 0)]).to_pydict()
    states = np.array(rows["observation.qpos_gripper_states"])
    actions = np.array(rows["action.qpos_gripper_actions"])
    seen = demonstrate(Cell("PressJuicer", "L1"), 7, 0.5).observations
    assert states[:, :7] == pytest.approx(seen["robot0_joint_pos"])
    # Joints move toward their targets. The right hand shuts to press, and the left stays open.
    assert (np.diff(states[:, :7], axis=0) * (actions - states[:, :16])[:-1, :7]).sum(1).min() > 0
    assert (set(actions[:, 7]), set(actions[:, 15])) == ({-1}, {1})


def test_episodes_are_those_of_this_version():
    """If this fails, raise `VERSION` in tasks.py, and then record the new values."""
    shown = [demonstrate(Cell(task, "L3"), 5, 0.1, image_px=32, stride=20) for task in SEEN[:4]]
    found = [
        (len(each.actions), np.abs(each.labels).sum(), each.observations["agentview_image"].mean())
        for each in shown
    ]
    golden = [(62, 210, 174.2), (40, 128.7, 172.6), (49, 154.9, 175.5), (93, 313.9, 171.8)]
    assert identity()["world"] == 1
    assert np.array(found) == pytest.approx(np.array(golden), rel=0.005)
