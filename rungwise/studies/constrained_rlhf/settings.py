"""The settings of constrained RLHF. The `paper` profile has the paper's, where it can."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from rungwise.core.request import Profile
from rungwise.core.settings import Settings, UserPath
from rungwise.rl.settings import AdamRate, PPOSettings
from rungwise.rl.study import StudySettings

VERSION = 1  # of the shared stages and of the runs
REWARDS = ("overlap", "intent")
Share = Annotated[float, Field(ge=0, le=1)]


class SplitSizes(Settings):
    """How many dialogues each split has. Beyond the limits, contexts would run out."""

    train: int = Field(4000, ge=1, le=100_000)
    """Dialogues to train on."""
    validation: int = Field(500, ge=1, le=2000)
    """Dialogues on which checkpoints are scored."""
    test: int = Field(1000, ge=1, le=2000)
    """Dialogues for the final score."""


class PretrainingSettings(Settings):
    steps: NonNegativeInt = 600
    """Updates of supervised training."""
    batch_size: int = Field(64, ge=1, le=65_536)
    """Examples in each update."""
    learning_rate: AdamRate = 0.02
    """The optimiser's step size."""
    stray_share: Share = 0.6
    """The share of replies that follow another dialogue's context, which leaves PPO work to do."""


class TokenPPO(PPOSettings):
    learning_rate: AdamRate = 3e-3
    """The optimiser's step size."""
    anneal: bool = False
    """Whether the learning rate falls linearly to zero."""
    epochs: PositiveInt = 1
    """Passes over each batch of experience."""
    minibatches: PositiveInt = 2
    """Into how many parts each batch of experience is split."""
    entropy_weight: NonNegativeFloat = 0.0
    """The weight of the entropy bonus."""
    clip_norm: PositiveFloat = 10.0
    """Gradients are clipped to this norm."""


class TrainingSettings(Settings):
    updates: PositiveInt = 120
    """How many training updates are made."""
    replies: int = Field(128, ge=2, le=65_536)
    """Replies generated for each update."""
    max_tokens: int = Field(11, ge=1, le=256)
    """The longest reply."""
    top_k: PositiveInt | None = None
    """Sample from this many of the likeliest tokens. By default from all."""
    checkpoints: PositiveInt = 16
    """How often a run is scored on validation dialogues: most often early, when it moves most."""
    evaluation_batch_size: PositiveInt = 500
    """Replies written at once when a checkpoint is scored."""
    ppo: TokenPPO = TokenPPO()
    """The settings of PPO."""


class ProbingSettings(Settings):
    """Phase 1: PPO with no KL penalty, to find where the held-out score peaks."""

    overlap_weights: tuple[Share, ...] = Field((1.0, 0.7, 0.0), min_length=1)
    """The weight on intent is the rest."""
    repeats: PositiveInt = 4
    """Runs with each weight."""
    degree: int = Field(5, ge=1, le=20)
    """The degree of the polynomial that is fitted to the score."""


class TuningSettings(Settings):
    """Fixed-weight PPO runs once with each pair. Give it as many runs as phase 1 has."""

    overlap_weights: tuple[Share, ...] = Field((0.5, 0.7, 0.9), min_length=1)
    """The weight on intent is the rest."""
    kl_targets: tuple[PositiveFloat, ...] = Field((0.1, 0.15, 0.25, 0.5), min_length=1)
    """In nats a token."""


class KLControlSettings(Settings):
    first_weight: PositiveFloat = 0.04
    """The KL penalty's weight at the start."""
    gain: float = Field(0.1, ge=0, lt=5)
    """An update changes the weight by at most a fifth of this share."""


class MultiplierSettings(Settings):
    learning_rate: PositiveFloat = 0.3
    """The optimiser's step size."""
    momentum: float = Field(0.1, ge=0, lt=1)
    """The momentum of the multipliers' updates."""
    first: float = Field(0.3, gt=0, lt=1)
    """The initial multipliers of μ-PPO and ξ-PPO."""
    all_first: float = Field(0.2, gt=0, lt=1)
    """The initial multipliers of All-PPO, which lower a reward's weight."""
    kl_weight: NonNegativeFloat = 0.1
    """α₀. If it is too large, bounded multipliers cannot outweigh it."""


class SearchSettings(Settings):
    """The settings of Nelder–Mead. Both sizes are shares of a threshold."""

    first_step: PositiveFloat = 0.6
    """How far above the pretrained model's rewards the first simplex reaches."""
    tolerance: Share = 0.05
    """Within this, a threshold is reached, and two points are the same."""


class ConstrainedRLHFSettings(StudySettings):
    language_model: UserPath = None
    """A causal model on the Hub, as ORG/NAME[@REV], or in a folder. By default a tiny new one."""
    preparation_seed: int = Field(100, ge=100, lt=2**31)
    """The seed of what all runs share: the pretrained model, proxy point and control's weights."""
    dialogues: SplitSizes = SplitSizes()
    """The size of each split."""
    pretraining: PretrainingSettings = PretrainingSettings()
    """Supervised training, before PPO."""
    training: TrainingSettings = TrainingSettings()
    """Training with PPO."""
    probing: ProbingSettings = ProbingSettings()
    """The runs that find the proxy point."""
    tuning: TuningSettings = TuningSettings()
    """The runs that choose the control's fixed weights."""
    kl_control: KLControlSettings = KLControlSettings()
    """The controller of the KL penalty's weight."""
    multipliers: MultiplierSettings = MultiplierSettings()
    """The Lagrange multipliers of the constrained methods."""
    search: SearchSettings = SearchSettings()
    """The search for thresholds in `nm-ppo`."""
    both_overlap_weight: Share = 0.7
    """The weight on overlap in `both` and `both-uncorrelated`. That on intent is the rest."""
    longer: int = Field(3, ge=2)
    """`nm-ppo` and the `-long` models train this many times as long."""
    threshold_error: float = Field(0.1, gt=0, lt=1)
    """The share by which `xi-ppo-low` and `xi-ppo-high` miss the proxy point."""


PROFILES: dict[Profile, dict[str, Any]] = {
    "smoke": {
        "seeds": [0, 1],
        "dialogues": {"train": 200, "validation": 20, "test": 40},
        "pretraining": {"steps": 30, "batch_size": 16},
        "training": {"updates": 3, "replies": 8, "checkpoints": 2},
        "probing": {"overlap_weights": [1, 0], "repeats": 1, "degree": 1},
        "tuning": {"overlap_weights": [0.7], "kl_targets": [0.1, 0.5]},
    },
    "paper": {
        "language_model": "openai-community/gpt2",
        "pretraining": {"steps": 200, "batch_size": 32, "learning_rate": 5e-5},
        "training": {
            "updates": 100,
            "replies": 64,
            "max_tokens": 20,
            "top_k": 20,
            "evaluation_batch_size": 100,
            "ppo": {"learning_rate": 1e-6, "epochs": 5, "minibatches": 16},
        },
        "probing": {"overlap_weights": [1, 0], "repeats": 5, "degree": 10},
        "tuning": {"overlap_weights": [0.3, 0.5, 0.7, 0.8, 0.9], "kl_targets": [0.15, 0.5]},
        "kl_control": {"first_weight": 0.2},
        "multipliers": {"kl_weight": 0.2},
    },
}
