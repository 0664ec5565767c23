"""The stages. MuJoCo and torch load only when one is built.

    demonstrations    ─▶ policy            ─▶ seen_rollouts, zero_shot_rollouts ─┐
    few_shots         ─▶ scratch_policy    ─▶ scratch_rollouts                   ├▶ trials
    policy, few_shots ─▶ fine_tuned_policy ─▶ fine_tuned_rollouts               ─┘

All follow `tasks`, and every training also reads `cues` and `scales`.
"""

from collections.abc import Sequence

from rungwise.benchmarks.imitator import declarations as declared
from rungwise.benchmarks.imitator import world
from rungwise.benchmarks.imitator.declarations import VERSIONS, Regime
from rungwise.benchmarks.imitator.identities import (
    POLICY_OF,
    REGIME_OF,
    corpus_counts,
    demonstration_identity,
    embeddings_identity,
    shot_counts,
)
from rungwise.benchmarks.imitator.protocol import (
    regimes_of,
    variant_of,
)
from rungwise.benchmarks.imitator.settings import ImitatorSettings
from rungwise.core.stage import Check, Evaluation, Stage, Step
from rungwise.core.store.fingerprint import code_digest
from rungwise.policies import imitators
from rungwise.robots import Phase
from rungwise.robots.benchmark import Identity
from rungwise.training.runs import record_runs


def _training_stage(
    name: str, description: str, regimes: Sequence[Regime], needs: Sequence[str], training: str
) -> Stage[ImitatorSettings]:
    """A stage that trains, unless the model is not trained here or none of `regimes` is run."""

    def identity(evaluation: Evaluation[ImitatorSettings]) -> Identity:
        variant = variant_of(evaluation.model)
        if not variant or not set(regimes) & set(regimes_of(evaluation)):
            return {}
        schedule = evaluation.settings.model_dump(include={training, "seeds"})
        return {
            **imitators.network_identity(evaluation, variant),
            **schedule,
            "version": VERSIONS["training"],
        }

    def build(step: Step[ImitatorSettings]) -> None:
        if identity(step.evaluation):
            from rungwise.benchmarks.imitator.training import build_policy

            build_policy(step, getattr(step.settings, training))
        else:
            record_runs(step.out, {})

    return Stage(
        name=name,
        description=description,
        build=build,
        identity=identity,
        needs=(*needs, "cues", "scales"),
        pool="gpu",
    )


def _build_scales(step: Step[ImitatorSettings]) -> None:
    if variant_of(step.evaluation.model):
        from rungwise.benchmarks.imitator.training import build_scales

        build_scales(step)


def _build_tasks(step: Step[ImitatorSettings]) -> None:
    from rungwise.benchmarks.imitator.tasks import build_tasks

    build_tasks(step)


def _build_demonstrations(step: Step[ImitatorSettings]) -> None:
    from rungwise.benchmarks.imitator.demonstrations import build_demonstrations

    build_demonstrations(step)


def _build_few_shots(step: Step[ImitatorSettings]) -> None:
    from rungwise.benchmarks.imitator.demonstrations import build_few_shots

    build_few_shots(step)


def _build_embeddings(step: Step[ImitatorSettings]) -> None:
    from rungwise.benchmarks.imitator.embeddings import build_embeddings

    build_embeddings(step)


_DEMONSTRATED: tuple[Check, ...] = (declared.ALL_DEMONSTRATED, declared.REPLAYS)
DATA_STAGES: tuple[Stage[ImitatorSettings], ...] = (
    Stage(
        name="tasks",
        description="One row is one task: its caption, its skills, and the corpora that hold it.",
        build=_build_tasks,
        identity=lambda evaluation: {
            "world": world.identity(),
            "code": code_digest(f"{__package__}.tasks"),
        },
        checks=(declared.UNSEEN_IS_UNSEEN, declared.SUBSTITUTES_ARE_NEW),
    ),
    Stage(
        name="demonstrations",
        description="One row is one success of the scripted expert at a task of the corpus.",
        build=_build_demonstrations,
        identity=lambda evaluation: {
            **demonstration_identity(evaluation),
            "counts": corpus_counts(evaluation),
        },
        needs=("tasks",),
        checks=_DEMONSTRATED,
    ),
    Stage(
        name="few_shots",
        description="One row is one success of the scripted expert at an unseen task.",
        build=_build_few_shots,
        identity=lambda evaluation: {
            **demonstration_identity(evaluation),
            "counts": shot_counts(evaluation),
        },
        needs=("tasks",),
        checks=_DEMONSTRATED,
    ),
    Stage(
        name="cues",
        description="One tensor is a frozen encoder's features of a task's videos, or its caption.",
        build=_build_embeddings,
        identity=embeddings_identity,
        needs=("tasks",),
        checks=(declared.VIDEOS_ARE_VALID,),
        pool="gpu",
    ),
    Stage(
        name="scales",
        description="The normalisation that every regime shares, from training tasks alone.",
        build=_build_scales,
        identity=lambda evaluation: {
            "has_cameras": (variant := variant_of(evaluation.model)) and variant.has_cameras,
            "version": VERSIONS["training"],
        },
        needs=("demonstrations", "cues"),
    ),
    _training_stage(
        "policy",
        "For each seed, the weights trained on the corpus.",
        ("seen", "zero-shot", "fine-tuned"),
        ("demonstrations",),
        "training",
    ),
    _training_stage(
        "scratch_policy",
        "For each seed, the weights trained on the few shots alone.",
        ("scratch",),
        ("few_shots",),
        "few_shot_training",
    ),
    _training_stage(
        "fine_tuned_policy",
        "For each seed, the corpus's weights after training on the few shots.",
        ("fine-tuned",),
        ("policy", "few_shots"),
        "few_shot_training",
    ),
)
_ATTEMPTS: dict[Regime, str] = {
    "seen": "at a task of the corpus",
    "zero-shot": "at an unseen task, with no demonstration of it by a robot",
    "scratch": "at an unseen task, after training on its few shots alone",
    "fine-tuned": "at an unseen task, after the corpus and then its few shots",
}
PHASES = tuple(
    Phase(
        name=name,
        description=f"One row is one attempt {_ATTEMPTS[regime]}: its seed, actions and outcome.",
        needs=("cues",),
        policy=POLICY_OF[regime],
    )
    for name, regime in REGIME_OF.items()
)
