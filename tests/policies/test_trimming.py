"""What is cut from demonstrations: pauses, and a prompt's approach."""

import numpy as np
import pytest

from rungwise.core.errors import UsageError
from rungwise.policies import BatchSettings, PolicySettings
from rungwise.policies.data import Demonstrations, Sampler

TOLERANCES = {"position": 4, "gripper": 0.5}
# It moves, trembles in place, closes its gripper there, creeps on and rests.
POSITIONS = [0, 10, 20, 21, 19, 20, 21, 20, 22, 24, 26, 28, *[28] * 6]
GRIPPER = [0] * 6 + [1] * 12
KEPT = [0, 1, 5, 9, 13, 14, 15, 16, 17]


def demonstrations():
    """Two such episodes. Each action and each image is its own row's number."""
    rows = np.arange(2 * len(POSITIONS))
    vectors = {"position": POSITIONS * 2, "gripper": GRIPPER * 2}
    return Demonstrations(
        {"image": rows.astype(np.uint8).reshape(-1, 1, 1, 1)},
        {key: np.array(values, np.float32)[:, None] for key, values in vectors.items()},
        rows.astype(np.float32)[:, None],
        np.full(2, len(POSITIONS)),
        np.zeros(2, int),
    )


def test_a_prompt_keeps_motion_changes_of_the_gripper_and_the_ending():
    settings = PolicySettings(pause_tolerances=TOLERANCES, chunk_steps=1, chunk_overlap_steps=0)
    prompt = demonstrations().prompt(np.arange(2), settings)
    expected = [KEPT, [row + len(POSITIONS) for row in KEPT]]
    assert prompt.actions.flatten(1).tolist() == expected
    assert prompt.observation["image"].flatten(1).tolist() == expected


def test_training_windows_hold_no_step_of_a_pause():
    settings = PolicySettings(pause_tolerances=TOLERANCES)
    batch = Sampler(demonstrations(), settings, BatchSettings())(np.random.default_rng(0))
    for actions in (batch.actions, batch.prompt.actions):
        assert (actions % len(POSITIONS)).unique().tolist() == KEPT


def test_each_prompt_starts_with_the_action_that_first_changes_the_named_vector():
    shown = demonstrations()
    shown.vectors["gripper"][len(POSITIONS) :] = 0  # the second episode never closes it
    settings = PolicySettings(prompt_starts_with="gripper", chunk_steps=6)
    prompt = shown.prompt(np.arange(2), settings)
    assert prompt.actions[:, :, 0, 0].tolist() == [[5, 11, 17], [18, 24, 30]]
    assert prompt.steps_left.tolist() == [[13, 7, 1], [18, 12, 6]]


@pytest.mark.parametrize(
    "setting", [{"pause_tolerances": {"pen": 1}}, {"prompt_starts_with": "pen"}]
)
def test_an_unknown_vector_is_refused(setting):
    with pytest.raises(UsageError, match=r"names pen\. Choose from: position, gripper"):
        demonstrations().prompt(np.arange(2), PolicySettings(**setting))
