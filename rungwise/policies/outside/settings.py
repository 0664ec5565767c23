"""How a benchmark's observations become an outside policy's inputs, and its output actions."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from pydantic import PositiveFloat, PositiveInt, field_validator

from rungwise.core.model import Model
from rungwise.core.settings import Settings, validated
from rungwise.remote.addresses import POLICY_KEY, KeyVariable

Preset = Literal["native", "libero", "libero-dataset", "lerobot-libero", "aloha"]
Key = tuple[str, ...]  # the path to an input in a nested message
_NOT_HASHED = {"api_key_env", "timeout_s", "python", "device", "workers"}
_HASHED_IF_SET = ("kwargs", "sends_reset")


class OutsideSettings(Settings):
    preset: Preset | None = None
    """Values for the settings below. By default the benchmark's, unless `inputs` are given."""
    inputs: dict[str, Any] = {}
    """Each input of the policy, and the observations that fill it. Overrides the preset's."""
    image_px: PositiveInt | None = None
    """Images are scaled and padded to a square of this side."""
    flip: Literal["none", "mirror", "upside-down", "rotate"] | None = None
    """What is done to each upright image."""
    channels_first: bool | None = None
    """Whether images are sent as (3, height, width)."""
    gripper_sign: Literal[1, -1] = 1
    """-1 for a policy whose gripper value has the opposite meaning."""
    steps_per_chunk: PositiveInt | None = None
    """How many actions of each reply are taken before the policy is asked again. By default all."""
    actions_key: str = "actions"
    """Where a reply holds its actions."""
    revision: str | None = None
    """Your name for the weights behind a server. Change it when they change."""
    timeout_s: PositiveFloat = 60
    """How long a reply may take. A later one makes the trial an error."""
    api_key_env: KeyVariable = POLICY_KEY
    """The environment variable that holds the server's key."""
    python: str | None = None
    """For `lerobot:` and `python:`: the Python, or the virtual environment, to run it in."""
    kwargs: dict[str, Any] = {}
    """For `python:`: the arguments of its class."""
    sends_reset: bool = False
    """Send `reset` and `seed` with each episode's first message, to a server that does not ask."""
    workers: PositiveInt | None = None
    """How many copies of the policy, or connections to its server, may play at once."""
    device: str | None = None
    """For `lerobot:`: such as cpu or cuda. By default the checkpoint's, if that is available."""

    @field_validator("inputs")
    @classmethod
    def _names_only(cls, inputs: dict[str, Any]) -> dict[str, Any]:
        dict(flattened(inputs))
        return inputs

    @property
    def first_reply_s(self) -> float:
        """JAX compiles a policy when it is first called."""
        return 5 * self.timeout_s

    def hashed(self) -> dict[str, Any]:
        """The settings that can change an action."""
        unset = {name for name in _HASHED_IF_SET if not getattr(self, name)}
        return self.model_dump(mode="json", exclude=_NOT_HASHED | unset)


def settings_of(model: Model) -> OutsideSettings:
    return validated(OutsideSettings, model.settings)


def flattened(inputs: Mapping[str, Any], under: Key = ()) -> Iterator[tuple[Key, list[str]]]:
    """Each input with its sources, which are joined end to end. None leaves the input out."""
    for name, value in inputs.items():
        if isinstance(value, Mapping):
            yield from flattened(value, (*under, str(name)))
            continue
        sources = value.split(",") if isinstance(value, str) else value or []
        if not isinstance(sources, list) or not all(isinstance(s, str) for s in sources):
            raise ValueError(f"'{name}' takes an observation's name, or a list of names.")
        yield (*under, str(name)), [source.strip() for source in sources]


_LIBERO_STATE = ["robot0_eef_pos", "axis_angle(robot0_eef_quat)", "robot0_gripper_qpos"]
# In a source, `a|b` is the first that exists, and a last `|` lets the input be absent.
PRESETS: dict[Preset, dict[str, Any]] = {
    "native": {},
    # Official LIBERO draws upside down, and openpi rotates that by 180°: upright, and mirrored.
    "libero": {
        "inputs": {
            "observation/image": "agentview_image",
            "observation/wrist_image": "robot0_eye_in_hand_image",
            "observation/state": _LIBERO_STATE,
        },
        "image_px": 224,
        "flip": "mirror",
        "steps_per_chunk": 5,
    },
    # The published data sets are mirrored already.
    "libero-dataset": {
        "inputs": {
            "observation/image": "image|observation.images.image",
            "observation/wrist_image": (
                "wrist_image|observation.images.wrist_image|observation.images.image2"
            ),
            "observation/state": "state|observation.state",
        },
        "image_px": 224,
    },
    "lerobot-libero": {"inputs": {"observation.state": _LIBERO_STATE}, "flip": "mirror"},
    "aloha": {
        "inputs": {
            "state": "agent_pos|observation.state",
            "images": {
                "cam_high": "pixels/top|observation.images.cam_high|observation.images.top",
                "cam_left_wrist": "observation.images.cam_left_wrist|",
                "cam_right_wrist": "observation.images.cam_right_wrist|",
            },
        },
        "image_px": 224,
        "channels_first": True,
        "steps_per_chunk": 10,
    },
}
