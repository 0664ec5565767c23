"""Converts a benchmark's observation to a policy's inputs, by its settings and its metadata."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, Field, PositiveInt

from rungwise.policies.outside.settings import PRESETS, Key, OutsideSettings, Preset, flattened
from rungwise.remote.guest.spaces import is_image

Observation = Mapping[str, NDArray[Any]]  # images are upright, uint8, (height, width, 3)
Observe = Callable[[int | None], Observation]  # takes the side wanted of images; None if none are
PROMPT, LAST_ACTION, ACTIONS = "prompt", "last_action", "actions"
_USUAL_PX, _LIBERO_STATE_SIZE = 224, 8
_FLIPPED_AXES = {"none": (), "mirror": (1,), "upside-down": (0,), "rotate": (0, 1)}
_FLIP_TEXTS = {
    "none": "",
    "mirror": ", mirrored left to right",
    "upside-down": ", flipped upside down",
    "rotate": ", rotated by 180 degrees",
}
_ARMS = [f"robot{n}_eef_pos,robot{n}_eef_quat,robot{n}_gripper_qpos" for n in (0, 1)]
# What LeRobot, its simulators and our benchmarks each call the same thing.
_SYNONYMS = (
    ("observation.images.image", "observation.image", "agentview_image", "pixels", "image"),
    ("observation.images.canvas", "image"),
    ("observation.images.wrist_image", "observation.images.image2", "robot0_eye_in_hand_image"),
    ("observation.state", "state", "agent_pos", "agent_pos,pen_down", _ARMS[0], ",".join(_ARMS)),
    ("agent_pos", "observation.state[0:2]"),
    ("pen_down", "observation.state[2:3]"),
)


class InputMismatchError(Exception):
    """The settings do not fit the observation or the policy."""


class InputSpec(BaseModel):
    """The inputs that a policy takes, as it declares them under `rungwise` in its metadata."""

    images: dict[str, tuple[PositiveInt, PositiveInt]] = {}
    vectors: dict[str, PositiveInt] = {}
    history_steps: PositiveInt = 1
    keeps_history: bool = False  # it is shown every step, and so needs no `history`
    stride: PositiveInt = 1  # control steps between the observations of a history
    takes_demonstration: bool = False
    demonstration_px: PositiveInt | None = None  # if not that of its own images
    # These are left out at their defaults, as a server's metadata names its weights.
    keeps_image_size: bool = Field(False, exclude_if=operator.not_)  # it scales and pads by itself
    aliases: dict[str, str] = Field({}, exclude_if=operator.not_)  # its inputs' names in training


@dataclass(frozen=True)
class Translation:
    inputs: Mapping[Key, Sequence[str]]
    sizes: Mapping[Key, tuple[int, int]]  # to which images are stretched, as in training
    padded_px: int | None
    flip: str
    channels_first: bool
    steps_per_chunk: int | None
    observed_px: int | None
    drawn_sizes: Mapping[Key, tuple[int, ...]]  # an environment may ignore `observed_px`

    @classmethod
    def fitted(
        cls, settings: OutsideSettings, usual: Preset, spec: InputSpec | None, observe: Observe
    ) -> "Translation":
        """Raises an `InputMismatchError` unless every input can be filled from `observe`."""
        spec = spec if spec and (spec.images or spec.vectors) else None
        preset = PRESETS[settings.preset or _default_preset(settings, usual, spec)]
        chosen = preset | settings.model_dump(exclude_none=True)
        inputs = dict([*flattened(preset.get("inputs", {})), *flattened(settings.inputs)])
        images = spec.images if spec else {}
        px = chosen.get("image_px") or max(map(max, images.values()), default=_USUAL_PX)
        seen = observe(None if spec and not images else px)
        if spec:
            inputs = {(".".join(key),): sources for key, sources in inputs.items()}
            inputs = dict(_guessed(spec, seen, inputs)) | inputs
        elif not any(inputs.values()):
            inputs = {(name,): [name] for name in seen if name != LAST_ACTION} | inputs
        if not any(sources == [PROMPT] for sources in inputs.values()):
            inputs.setdefault((PROMPT,), [PROMPT])
        values = {key: _value(sources, seen, "") for key, sources in inputs.items() if sources}
        for name, size in spec.vectors.items() if spec else ():
            if (value := values.get((name,))) is not None and np.size(value) != size:
                raise InputMismatchError(
                    f"its input {name} takes {size} numbers, not {np.size(value)}"
                )
        drawn = {key: each.shape[:2] for key, each in values.items() if is_image(np.asarray(each))}
        return cls(
            inputs={key: inputs[key] for key, value in values.items() if value is not None},
            sizes={} if spec and spec.keeps_image_size else {(n,): s for n, s in images.items()},
            padded_px=chosen.get("image_px"),
            flip=chosen.get("flip", "none"),
            channels_first=chosen.get("channels_first", False),
            steps_per_chunk=chosen.get("steps_per_chunk"),
            observed_px=px if drawn else None,
            drawn_sizes=drawn,
        )

    def message(self, seen: Observation, instruction: str) -> dict[str, Any]:
        message: dict[str, Any] = {}
        for key, sources in self.inputs.items():
            value, place = _value(sources, seen, instruction), message
            if isinstance(value, np.ndarray):  # a copy, as some simulators draw in place
                value = np.array(self._image(value, key) if is_image(value) else value)
            for name in key[:-1]:
                place = place.setdefault(name, {})
            place[key[-1]] = value
        return message

    def __str__(self) -> str:
        inputs = [f"{'.'.join(key)} ← {' + '.join(names)}" for key, names in self.inputs.items()]
        flip = _FLIP_TEXTS[self.flip]
        square = (self.padded_px, self.padded_px) if self.padded_px else None
        sent = [square or self.sizes.get(key, size) for key, size in self.drawn_sizes.items()]
        sizes = " and ".join(dict.fromkeys(f"{height}×{width}" for height, width in sent))
        return "; ".join(inputs) + (f"; images at {sizes} px{flip}" if sizes else "")

    def _image(self, image: NDArray[np.uint8], key: Key) -> NDArray[np.uint8]:
        image = np.flip(image, _FLIPPED_AXES[self.flip])
        if self.padded_px:
            image = padded(image, self.padded_px)
        elif key in self.sizes:
            image = resized(image, self.sizes[key])
        return image.transpose(2, 0, 1) if self.channels_first else image


def translated(translation: Translation, shown: Observation) -> dict[str, NDArray[Any]]:
    """A demonstration under the policy's own keys. A human's video is passed on unchanged."""
    source_of = {
        ".".join(key): names[0] for key, names in translation.inputs.items() if names != [PROMPT]
    }
    # The data set that a policy learned from has its keys already, and not the environment's.
    is_as_trained = source_of.keys() <= shown.keys() and not set(source_of.values()) <= shown.keys()
    if ACTIONS not in shown or is_as_trained:
        return dict(shown)
    seen = {name: rows for name, rows in shown.items() if name != ACTIONS}
    rows = [
        translation.message({name: column[row] for name, column in seen.items()}, "")
        for row in range(min(map(len, seen.values())))
    ]
    arrays = {k: np.stack([row[k] for row in rows]) for k in rows[0] if hasattr(rows[0][k], "ndim")}
    return arrays | {ACTIONS: shown[ACTIONS]}


def resized(image: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    if image.shape[:2] == size:
        return image
    return np.asarray(Image.fromarray(image).resize(size[::-1], Image.Resampling.BILINEAR))


def padded(image: NDArray[np.uint8], side_px: int) -> NDArray[np.uint8]:
    """Scales and pads an image to a square, pixel for pixel as openpi's client does."""
    shrinking = max(image.shape[:2]) / side_px
    height, width = (max(int(side / shrinking), 1) for side in image.shape[:2])
    top, left = (side_px - height) // 2, (side_px - width) // 2
    square = np.zeros((side_px, side_px, 3), np.uint8)
    square[top : top + height, left : left + width] = resized(image, (height, width))
    return square


def axis_angle(quaternion: NDArray[Any]) -> NDArray[Any]:
    """The axis-angle of a quaternion (x, y, z, w), with an angle in 0..2π as in robosuite."""
    sine = np.linalg.norm(quaternion[:3])
    turned: NDArray[Any] = quaternion[:3] * 2 * np.arctan2(sine, quaternion[3]) / max(sine, 1e-12)
    return turned


def _default_preset(settings: OutsideSettings, usual: Preset, spec: InputSpec | None) -> Preset:
    if spec is None:
        return "native" if settings.inputs else usual
    is_liberos = usual == "libero" and spec.vectors.get("observation.state") == _LIBERO_STATE_SIZE
    return "lerobot-libero" if is_liberos else "native"


def _guessed(
    spec: InputSpec, seen: Observation, given: Mapping[Key, Any]
) -> Iterator[tuple[Key, list[str]]]:
    """For each input that is not given, the observation of its name or a synonym, and its kind."""
    images = [name for name, value in seen.items() if is_image(value)]
    for name in (name for name in [*spec.images, *spec.vectors] if (name,) not in given):
        spellings = filter(None, (name, spec.aliases.get(name)))
        names = [synonym for spelling in spellings for synonym in _names(spelling)]
        if name in spec.images:
            names += images if len(images) == len(spec.images) == 1 else []
            fitting = [[other] for other in names if other in images]
        else:
            joined = (other.split(",") for other in names)
            fitting = [parts for parts in joined if _size(parts, seen) == spec.vectors[name]]
        if not fitting:
            kind = f"of size {spec.vectors[name]}" if name in spec.vectors else "an image"
            raise InputMismatchError(
                f"nothing matches its input {name} ({kind}). Set inputs.{name} to any of "
                f"{_listed(seen)}, or to null"
            )
        yield (name,), fitting[0]


def _names(name: str) -> list[str]:
    last = name.rpartition(".")[2]
    names = [name, last, f"pixels/{last}", f"observation.{name}", f"observation.images.{name}"]
    return names + [other for group in _SYNONYMS if name in group for other in group]


def _size(sources: Sequence[str], seen: Observation) -> int | None:
    try:
        return int(np.size(_value(sources, seen, "")))
    except InputMismatchError:
        return None


def _value(sources: Sequence[str], seen: Observation, instruction: str) -> Any:
    if list(sources) == [PROMPT]:
        return instruction
    parts = [part for source in sources if (part := _part(source, seen)) is not None]
    if len(parts) > 1:
        return np.concatenate([part.ravel() for part in parts])
    return parts[0] if parts else None


def _part(source: str, seen: Observation) -> NDArray[Any] | None:
    if source in seen:
        return seen[source]
    if (turn := re.fullmatch(r"axis_angle\((.+)\)", source)) and turn[1] in seen:
        if seen[turn[1]].shape != (4,):
            raise InputMismatchError(f"{source} needs a quaternion")
        return axis_angle(seen[turn[1]])
    if (cut := re.fullmatch(r"(.+)\[(\d*):(\d*)\]", source)) and cut[1] in seen:
        return seen[cut[1]][int(cut[2] or 0) : int(cut[3]) if cut[3] else None]
    for name in source.split("|"):
        if name in seen or not name:
            return seen.get(name)
    raise InputMismatchError(
        f"there is no observation {source.replace('|', ' or ')}. Choose another `preset`, or set "
        f"`inputs` from {_listed(seen)}"
    )


def _listed(seen: Observation) -> str:
    return ", ".join(f"{name} ({'×'.join(map(str, value.shape))})" for name, value in seen.items())
