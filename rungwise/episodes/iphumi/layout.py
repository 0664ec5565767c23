"""Where a recording's files lie. Each phone leaves a JSON file, and videos named after it.

    DATE/TITLE_SIDE/TITLE_SIDE.json, …_rgb.mp4, …_ultrawidergb.mp4    as the app exports them
    DATE/TITLE/SIDE.json, SIDE_rgb.mp4, SIDE_ultrawidergb.mp4         as iPhUMI's tools group them

A title is TIME_RANDOM_SESSION_KIND, and the phones of one recording share it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SIDES = ("left", "right", "head")
CAMERAS = {"main": "rgb", "ultrawide": "ultrawidergb"}  # our name, and the file's
_CALIBRATION = "grippercalibration"
_NAME = re.compile(rf"(?:([^.].*)_)?({'|'.join(SIDES)})\.json", re.IGNORECASE)
_MOST_DEPTH = 4


@dataclass(frozen=True)
class PhoneFiles:
    title: str
    side: str
    json: Path

    @property
    def is_calibration(self) -> bool:
        return self.title.lower().endswith(_CALIBRATION)

    def video(self, camera: str) -> Path:
        name = f"{self.json.stem}_{CAMERAS[camera]}"
        found = (self.json.with_name(name + suffix) for suffix in (".mp4", ".MP4"))
        return next(filter(Path.exists, found), self.json.with_name(f"{name}.mp4"))


def is_iphumi(path: Path) -> bool:
    return next(phone_files(path), None) is not None


def phone_files(path: Path) -> Iterator[PhoneFiles]:
    """Those under a folder. A JSON file stands for all the phones of its recording."""
    if not path.is_dir():
        if path.exists() and (named := _named(path)):
            # An export gives each phone a folder of its own.
            folder = path.absolute().parent
            around = folder.parent if folder.name == path.stem else folder
            yield from (files for files in phone_files(around) if files.title == named.title)
        return
    for depth in range(_MOST_DEPTH + 1):
        found = path.glob("*/" * depth + "*.[jJ][sS][oO][nN]")
        yield from filter(None, map(_named, sorted(found)))


def _named(json: Path) -> PhoneFiles | None:
    if not (match := _NAME.fullmatch(json.name)):
        return None
    files = PhoneFiles(match[1] or json.absolute().parent.name, match[2].lower(), json)
    has_title = files.title.lower().endswith(("_demonstration", f"_{_CALIBRATION}"))
    return files if has_title or files.video("main").exists() else None
