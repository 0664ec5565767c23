"""The metrics, data checks and stage versions of the LIBERO benchmarks."""

from rungwise.core.metrics import Metric
from rungwise.core.stage import Check

METRICS = (Metric(name="success"), Metric(name="strict_success"))
STAND_IN = "rebuilt scenes, not comparable with official LIBERO scores"
# Raise one when its results change. Tests in tests/benchmarks/libero tell when.
VERSIONS = {"episodes": 1, "demonstrations": 2, "training": 2}

TASKS_ARE_VALID = Check("tasks_are_valid", "Each task file is well formed, and builds a scene.")
NO_LEAK = Check(
    "no_held_out_task_is_trained_on", "No held-out task has a training task's start and goal."
)
STARTS_AS_STATED = Check("initial_predicates_hold", "Every episode starts as its task says.")
STARTS_UNSOLVED = Check("goal_does_not_hold_at_start", "No episode starts with its task done.")
# By the code of the fault that each finds.
START_FAULTS = {"start-differs": STARTS_AS_STATED, "solved-at-start": STARTS_UNSOLVED}
START_CHECKS = tuple(START_FAULTS.values())
REPLAYS = Check(
    "demonstrations_replay_to_success", "Demonstrations succeed again when they are replayed."
)
ALL_DEMONSTRATED = Check(
    "every_task_is_demonstrated",
    "Each task has as many demonstrations as were asked for.",
    blocking=False,
)
DEMONSTRATION_CHECKS = (*START_CHECKS, REPLAYS, ALL_DEMONSTRATED)
