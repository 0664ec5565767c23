"""The stages `environment` and `rollouts`. Every model meets the same seeds."""

import base64
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from rungwise.benchmarks.gym.hosts import Opener, description, opened
from rungwise.benchmarks.gym.settings import GymSettings
from rungwise.benchmarks.gym.stages import STARTS_REPEAT, playing_identity
from rungwise.core.errors import ModelUnavailableError, RungwiseError, UsageError
from rungwise.core.findings import Finding
from rungwise.core.fingerprint import fingerprint
from rungwise.core.stage import Step
from rungwise.policies.outside.player import Body, Player, playing
from rungwise.remote import AttemptError
from rungwise.remote.attempts import attempted
from rungwise.remote.environment import RemoteEnv
from rungwise.remote.link import Message

ENVIRONMENT_FILE, ROLLOUTS_FILE = "environment.json", "rollouts.json"
_ANY_PX = 224


@dataclass(frozen=True)
class Start:
    task: Message
    seed: int
    is_filmed: bool


def build_environment(step: Step[GymSettings]) -> None:
    """Each task is made and reset, so that a broken one stops the run at once."""
    described, findings = description(step.evaluation), []
    with opened(step.evaluation, described) as open_env:
        for task in [] if "robot" in described else described["tasks"]:
            if not _repeats(open_env(task, False), task):
                cause = "two resets with one seed differ, so comparisons are not truly paired."
                findings.append(Finding("warning", "unseeded-start", task["name"], cause))
    step.out.record_check(STARTS_REPEAT.name, findings)
    step.out.write_json(ENVIRONMENT_FILE, described)
    step.out.metadata |= {"tasks": len(described["tasks"]), **described["versions"]}


def build_rollouts(step: Step[GymSettings]) -> None:
    environment, evaluation = step.inputs["environment"], step.evaluation
    described = environment.read_json(ENVIRONMENT_FILE)
    if "robot" in described and evaluation.model.is_reference:
        raise UsageError(
            "No reference runs on the robot here. Give --model, such as ws://HOST:PORT."
        )
    starts = {fingerprint(vars(start)): start for start in _starts(step, described["tasks"])}
    # Without the tasks, which are in the keys, so that a new rung replays no other.
    identity = playing_identity(evaluation) | {k: v for k, v in described.items() if k != "tasks"}
    with opened(evaluation, described) as open_env, ExitStack() as held:
        episodes = _Episodes(step, open_env, held)
        entries = attempted(step, identity, starts, episodes.play, "rolling out")
    rows: list[dict[str, Any]] = []
    for key, start in starts.items():
        row = {"task": start.task["name"], "seed": start.seed, **entries[key]}
        if video := row.pop("video", None):
            row["video"] = f"videos/{len(rows)}.mp4"
            step.out.path(row["video"]).write_bytes(base64.b64decode(video))
        rows.append(row)
    notes = dict.fromkeys(note for player in episodes.players.values() for note in player.notes)
    step.out.write_json(ROLLOUTS_FILE, {"rows": rows, "notes": list(notes)})
    step.out.metadata |= {"episodes": len(rows), "steps": sum(r.get("steps", 0) for r in rows)}


class _Episodes:
    def __init__(self, step: Step[GymSettings], open_env: Opener, held: ExitStack) -> None:
        self._evaluation, self._open_env, self._held = step.evaluation, open_env, held
        self.players: dict[tuple[int, tuple[str, ...]], Player] = {}

    def play(self, start: Start) -> dict[str, Any]:
        env, model = self._open_env(start.task, start.is_filmed), self._evaluation.model
        env.reset(seed=start.seed)
        if model.spec == "expert" and not env.start.has_expert:
            raise ModelUnavailableError(
                f"{start.task['name']} has no expert. An environment gives one by a method "
                "`expert_action()`."
            )
        is_over = False
        try:
            policy = None if model.is_reference else self._policy(env, start)
            while not is_over:
                outcome = (
                    env.step(policy.act(env.observation)) if policy else env.step_by(model.spec)
                )
                _, _, is_over, _, metrics = outcome
        finally:
            if not is_over:
                env.stop()
        told = {"instruction": env.start.instruction, "steps": env.steps, "video": env.video()}
        return {"metrics": metrics, **told}

    def _policy(self, env: RemoteEnv, start: Start) -> Player:
        """Rungs with other spaces each get a player, and so a check, of their own."""
        seen = env.observation(None)
        spaces = (env.start.action_size, tuple(seen))
        if spaces not in self.players:
            body = Body(env.start.action_size, "libero" if "robot0_eef_quat" in seen else "native")
            player = playing(self._evaluation, body, lambda px: self._example.observation(px))
            self.players[spaces] = self._held.enter_context(player)
        self._example = env
        self.players[spaces].start(env.start.instruction, start.seed)
        return self.players[spaces]


def _starts(step: Step[GymSettings], tasks: list[Message]) -> list[Start]:
    settings = step.settings
    whole = [
        Start(task, settings.first_seed + n, is_filmed=n < settings.videos)
        for task in tasks
        for n in range(settings.episodes)
    ]
    # The lowest seeds first, which are those with videos.
    taken = sorted(range(len(whole)), key=lambda n: whole[n].seed)[: step.evaluation.request.limit]
    return [whole[n] for n in sorted(taken)]


def _repeats(env: RemoteEnv, task: Message) -> bool:
    try:
        starts = []
        for _ in range(2):
            env.reset(seed=0)
            starts.append(env.observation(None) or env.observation(_ANY_PX))
    except AttemptError as error:
        raise RungwiseError(f"{task['name']} does not start. {error}") from None
    first, second = starts
    return all(np.allclose(first[k], second[k], atol=1e-6, equal_nan=True) for k in first)
