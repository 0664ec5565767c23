"""The settings of `imitator`, and their values in each profile."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator

from rungwise.benchmarks.imitator.declarations import REGIMES, Regime
from rungwise.benchmarks.imitator.maniskill import OfficialSettings
from rungwise.benchmarks.imitator.world import TASKS
from rungwise.core.errors import suggest
from rungwise.core.request import Profile
from rungwise.core.settings import merged
from rungwise.policies import imitators
from rungwise.training import TrainingSettings


class ImitatorSettings(imitators.TwoStageSettings):
    scene: Literal["rebuilt", "official"] = "rebuilt"
    """Our MuJoCo table, or the authors' ManiSkill tasks, which run only a policy that you give."""
    official: OfficialSettings = OfficialSettings()
    """Where the authors' code and assets are, and how their tasks are run."""
    tasks: tuple[str, ...] | None = None
    """Only these are trained on and evaluated, such as `PlaceMugRack`. By default all."""
    regimes: tuple[Regime, ...] = Field(REGIMES, min_length=1)
    """Which regimes are run. Others can be added later, and nothing is computed twice."""
    demonstrations: PositiveInt = 50
    """Demonstrations of each seen task at each level."""
    other_demonstrations: PositiveInt = 50
    """Demonstrations of each of the corpus's other tasks at each level."""
    few_shots: PositiveInt = 10
    """Demonstrations of each unseen task at each level, for `scratch` and `fine-tuned` alike."""
    action_noise: float = Field(0.6, ge=0, le=1)
    """The spread of the noise that is added to the expert's action in every fourth step."""
    stride: int = Field(1, ge=1, le=20)
    """Control steps between observations. One step of a trained policy is this many."""
    clips: PositiveInt = 10
    """Videos of each task that are trained on."""
    test_clips: PositiveInt = 10
    """Other videos of each evaluated task, which rollouts are shown in turn."""
    clip_camera: str = "zed2i"
    """The camera of the human videos in an IG-10K `--source`."""
    max_download_gb: float = Field(50, ge=0)
    """A larger download of human videos stops before it starts."""
    few_shot_training: TrainingSettings = TrainingSettings()
    """How `scratch` and `fine-tuned` are trained. `training` is for the corpus."""
    rollouts: PositiveInt = 10
    """Rollouts of each task at each level, in the rebuilt scene."""
    control_rollouts: PositiveInt = 10
    """Rollouts for `zero-shot` and `wrong-prompt`, whose failures take longest."""
    first_start: NonNegativeInt = 0
    """The first start state. Tune settings on other start states than you report."""
    max_steps: PositiveInt | None = None
    """The step limit of a rollout. By default each task's own, or 500 in the official scene."""

    @property
    def is_official(self) -> bool:
        return self.scene == "official"

    @field_validator("tasks")
    @classmethod
    def _known(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        by_spelling = {key.lower(): t.name for t in TASKS.values() for key in (t.name, t.human)}
        for name in names or ():
            if name.lower() not in by_spelling:
                raise ValueError(f"there is no task '{name}'. {suggest(name, TASKS)}")
        return names and tuple(sorted({by_spelling[name.lower()] for name in names}))


_NETWORKS = ("act", "dp", "vq_bet", "xskill", "uniskill")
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
    **dict.fromkeys(_NETWORKS, _CHUNKS),
}
_SMOKE = {
    "tasks": ["PlaceMugRack", "PickRemoteControl"],
    **dict.fromkeys(["demonstrations", "other_demonstrations", "few_shots"], 1),
    **dict.fromkeys(["clips", "test_clips", "rollouts", "control_rollouts"], 1),
    "stride": 8,
    **dict.fromkeys(_NETWORKS, _CHUNKS),
    "few_shot_training": {"updates": 2},
}
_PAPER = {"few_shot_training": imitators.PROFILES["paper"]["training"] | {"updates": 10_000}}
_CHANGES: dict[Profile, dict[str, Any]] = {"smoke": _SMOKE, "cpu": _CPU, "paper": _PAPER}
PROFILES: dict[Profile, dict[str, Any]] = {
    profile: merged(imitators.PROFILES[profile], imitators.TWO_STAGE_PROFILES[profile], changes)
    for profile, changes in _CHANGES.items()
}
