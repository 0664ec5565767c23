"""The settings of `imitator`, and what each profile makes of them."""

from typing import Any

from pydantic import Field, PositiveInt, field_validator

from rungwise.benchmarks.imitator.declarations import REGIMES, Regime
from rungwise.benchmarks.imitator.world import TASKS
from rungwise.core.errors import suggest
from rungwise.core.request import Profile
from rungwise.core.settings import merged
from rungwise.policies import imitators
from rungwise.training import TrainingSettings


class ImitatorSettings(imitators.ImitatorRecipe):
    tasks: tuple[str, ...] | None = None
    """Only these are trained on and evaluated, such as `PlaceMugRack`. By default all."""
    regimes: tuple[Regime, ...] = Field(REGIMES, min_length=1)
    """The rest are left out, and can be added later at no extra cost."""
    demonstrations: PositiveInt = 50
    """Of each seen task at each level."""
    other_demonstrations: PositiveInt = 50
    """Of each of the corpus's other tasks at each level."""
    few_shots: PositiveInt = 10
    """Of each unseen task at each level, for `scratch` and `fine-tuned` alike."""
    action_noise: float = Field(0.6, ge=0, le=1)
    """The typical jolt that a demonstration gets in every fourth step. 0 leaves it undisturbed."""
    stride: int = Field(1, ge=1, le=20)
    """Control steps from one look to the next. A policy's own steps are each this many."""
    clips: PositiveInt = 10
    """Videos of each task that are trained on."""
    test_clips: PositiveInt = 10
    """Other videos of each evaluated task, which rollouts are shown in turn."""
    clip_camera: str = "zed2i"
    """The camera of the human videos in an IG-10K `--source`."""
    max_download_gb: float = Field(50, ge=0)
    """A larger download of human videos stops before it starts."""
    few_shot_training: TrainingSettings = TrainingSettings()
    """For `scratch` and `fine-tuned` alike; `training` is for the corpus."""
    rollouts: PositiveInt = 10
    """Of each task at each level."""
    control_rollouts: PositiveInt = 10
    """The same for `zero-shot` and `wrong-prompt`, whose failures take longest."""
    max_steps: PositiveInt | None = None
    """Of a rollout. By default each task has a limit of its own."""

    @field_validator("tasks")
    @classmethod
    def _known(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        by_spelling = {key.lower(): t.name for t in TASKS.values() for key in (t.name, t.human)}
        for name in names or ():
            if name.lower() not in by_spelling:
                raise ValueError(f"there is no task '{name}'. {suggest(name, TASKS)}")
        return names and tuple(sorted({by_spelling[name.lower()] for name in names}))


_CHUNKS = {"horizon_steps": 2, "executed_steps": 1, "horizon_discount": 0.5}
_CPU = {
    "demonstrations": 25,
    "other_demonstrations": 6,
    "stride": 4,
    "clips": 3,
    "test_clips": 2,
    "rollouts": 5,
    "control_rollouts": 3,
    "training": {"updates": 1500},
    "few_shot_training": {"updates": 500},
    "act": _CHUNKS,
    "dp": _CHUNKS,
}
_SMOKE = {
    "tasks": ["PlaceMugRack", "PickRemoteControl"],
    **dict.fromkeys(["demonstrations", "other_demonstrations", "few_shots"], 1),
    **dict.fromkeys(["clips", "test_clips", "rollouts", "control_rollouts"], 1),
    "stride": 8,
    "act": _CHUNKS,
    "dp": _CHUNKS,
    "few_shot_training": {"updates": 2},
}
_PAPER = {"few_shot_training": imitators.PROFILES["paper"]["training"] | {"updates": 10_000}}
PROFILES: dict[Profile, dict[str, Any]] = {
    "smoke": merged(imitators.PROFILES["smoke"], _SMOKE),
    "cpu": merged(imitators.PROFILES["cpu"], _CPU),
    "paper": merged(imitators.PROFILES["paper"], _PAPER),
}
