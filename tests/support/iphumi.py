"""Simulated recordings, in the layout that the iPhUMI app exports."""

import json
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import av
import numpy as np
from scipy.spatial.transform import Rotation

START = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
CALIBRATION = "2026-03-01T09-00-00_zz99_towels_grippercalibration_right"
FOCAL_PX, ULTRAWIDE_SIZE = 200, (120, 320)
TAG_M, TAG_DEPTH_M, CLOSED_M = 0.016, 0.1, 0.03


def stamp(seconds):
    time = START + timedelta(milliseconds=round(1000 * seconds))
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def pose(x=0.0, y=0.0, z=0.0, yaw_deg=0.0):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("y", yaw_deg, degrees=True).as_matrix()
    matrix[:3, 3] = x, y, z
    return matrix


def write_phone(
    root,
    side="right",
    *,
    number=0,
    at=lambda t: pose(x=0.1 * t),
    frames=range(31),
    fingers=None,
    name=None,
    **keys,
):
    """`frames` count sixtieths of a second, and a picture's grey is six times its own.

    `at` gives the phone's pose at a time, and `fingers` the opening in metres and the tags in view.
    """
    name = name or f"2026-03-01T09-30-{number:02}_ab{number}_towels_demonstration_{side}"
    folder, times = root / "2026-03-01" / name, [stamp(frame / 60) for frame in frames]
    folder.mkdir(parents=True)
    is_demonstration = "demonstration" in name
    slow = [frame for frame in frames if frame % 6 == 0]
    if is_demonstration:
        _write_video(folder / f"{name}_rgb.mp4", {n: np.full((24, 32), 6 * n) for n in frames})
    wide = {n: _tags(*fingers(n / 60)) if fingers else np.full((24, 32), 6 * n) for n in slow}
    _write_video(folder / f"{name}_ultrawidergb.mp4", wide)
    height, width = ULTRAWIDE_SIZE
    log = {
        "type": "demonstration" if is_demonstration else "gripper_calibration",
        "side": side,
        "sidesPresent": [side],
        "sessionName": "towels",
        "poseTimes": times * is_demonstration,
        "poseTransforms": [at(frame / 60).tolist() for frame in frames] * is_demonstration,
        "rgbTimes": times * is_demonstration,
        "ultrawideRGBTimes": [stamp(frame / 60) if frame in slow else "" for frame in frames],
        "ultrawideCameraIntrinsics": [
            [FOCAL_PX, 0, width / 2],
            [0, FOCAL_PX, height / 2],
            [0, 0, 1],
        ],
        "gripperCalibrationRunName": CALIBRATION * is_demonstration,
        "gripperID": "default",
        "deviceIdentifier": "iPhone16,1",
        "taskNames": [],
        "taskStartTimestamps": [],
        "taskEndTimestamps": [],
        "isErrorCorrection": False,
    }
    (folder / f"{name}.json").write_text(json.dumps(log | keys))
    return folder / f"{name}.json"


def labels(*tasks):
    """Each task is its name, and its start and end in seconds."""
    names, starts, ends = zip(*tasks, strict=True)
    return {
        "taskNames": names,
        "taskStartTimestamps": [*map(stamp, starts)],
        "taskEndTimestamps": [*map(stamp, ends)],
    }


def _tags(opening_m, in_view=(0, 1)):
    import cv2

    picture, px_per_m = np.full(ULTRAWIDE_SIZE, 255), FOCAL_PX / TAG_DEPTH_M
    side_px = round(TAG_M * px_per_m)
    for tag in in_view:
        x_m = 0.01 + (tag - 0.5) * (CLOSED_M + opening_m)  # the camera is off centre
        left = round(ULTRAWIDE_SIZE[1] / 2 + x_m * px_per_m - side_px / 2)
        drawn = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50).generateImageMarker(
            tag, 96
        )
        picture[60 : 60 + side_px, left : left + side_px] = cv2.resize(drawn, (side_px, side_px))
    return picture


def _write_video(path, pictures_by_frame):
    """Frames are stamped with their own times, so a dropped one leaves a gap."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 60, {"crf": "4", "preset": "superfast"})
        stream.height, stream.width = next(iter(pictures_by_frame.values())).shape
        for number, picture in pictures_by_frame.items():
            frame = av.VideoFrame.from_ndarray(np.dstack([picture] * 3).astype(np.uint8), "rgb24")
            frame.pts, frame.time_base = number - min(pictures_by_frame), Fraction(1, 60)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
