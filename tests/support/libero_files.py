"""A file in the layout of LIBERO's demonstrations, with made-up contents."""

import h5py
import numpy as np


def write_demonstrations(file, count=2, steps=9, px=16, observed_after=True):
    """The hand's x is the number of actions taken, in cm. Only an image's top row is white."""
    with h5py.File(file, "w") as root:
        data = root.create_group("data")
        data.attrs["macros_image_convention"] = "opengl"
        data.attrs["problem_info"] = '{"language_instruction": "move the hand"}'
        for number in range(count):
            demo, taken = data.create_group(f"demo_{number}"), np.arange(steps)
            seen = taken + observed_after
            demo["actions"] = np.outer(taken, [0.01] * 7) + number / 100
            demo["states"] = np.outer(taken, [0.05] + [0.01] * 91)
            demo["obs/joint_states"] = np.outer(seen, [0.01] * 7)
            demo["obs/ee_pos"] = np.outer(seen, [0.01, 0, 0])
            demo["obs/ee_ori"] = np.tile([3.3, 0, 0], (steps, 1))  # past a half turn, as LIBERO's
            demo["obs/gripper_states"] = np.tile([0.04, -0.04], (steps, 1))
            images = np.zeros((steps, px, px, 3), np.uint8)
            images[:, -1] = 255  # they are stored upside down
            demo["obs/agentview_rgb"] = demo["obs/eye_in_hand_rgb"] = images
    return file
