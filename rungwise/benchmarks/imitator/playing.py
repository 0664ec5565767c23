"""Attempts under way, and the models that make them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from rungwise.benchmarks.imitator.on_robot import described
from rungwise.benchmarks.imitator.protocol import Attempt
from rungwise.benchmarks.imitator.view import ACTION_SIZE, seen_by_policy
from rungwise.benchmarks.imitator.world.environment import ImitatorEnv
from rungwise.benchmarks.imitator.world.playing import IDLE, replay_actions
from rungwise.core.compute import Compute
from rungwise.remote.environment import RemoteEnv
from rungwise.sim.recording import on_grid, packed, unpacked

if TYPE_CHECKING:
    from rungwise.policies.policy import Policy
    from rungwise.remote.robot.claim import Claim

Entry = dict[str, Any]  # `outcomes`: one for each attempt, with its `actions` and `metrics`


class Play:
    def __init__(self, attempt: Attempt, max_steps: int | None, arm: "Claim | None" = None) -> None:
        cell, limit, self.is_over = attempt.cell, max_steps or attempt.cell.max_steps, False
        remote = arm and arm.environment(described(cell, limit), image_px=None, max_steps=limit)
        # A remote one lacks the simulator's state, which only the expert reads.
        self.env = cast(ImitatorEnv, remote or ImitatorEnv(cell, image_px=None, max_steps=limit))
        _, self._metrics = self.env.reset(seed=attempt.seed)
        self.actions: list[NDArray[np.float64]] = []

    def take(self, action: NDArray[Any]) -> None:
        self.actions.append(on_grid(action))
        _, _, is_done, out_of_time, self._metrics = self.env.step(self.actions[-1])
        self.is_over = is_done or out_of_time

    def finish(self, next_action: Callable[["Play"], NDArray[Any]]) -> dict[str, Any]:
        while not self.is_over:
            self.take(next_action(self))
        return self.outcome

    @property
    def outcome(self) -> dict[str, Any]:
        env: object = self.env
        filmed = {"video": env.video()} if isinstance(env, RemoteEnv) else {}
        return {"actions": packed(np.array(self.actions)), "metrics": self._metrics, **filmed}


def play_scripted(spec: str, max_steps: int | None, attempts: Sequence[Attempt]) -> Entry:
    return {"outcomes": [Play(a, max_steps).finish(_script(spec, a)) for a in attempts]}


def repeat_scripted(
    spec: str, max_steps: int | None, arm: "Claim", attempts: Sequence[Attempt]
) -> Entry:
    """A script plays in the simulator, and the remote robot repeats what it did there."""
    (planned,) = play_scripted(spec, max_steps, attempts)["outcomes"]
    motion = iter(unpacked(planned["actions"], ACTION_SIZE))
    still = np.zeros(ACTION_SIZE)
    return {"outcomes": [Play(attempts[0], max_steps, arm).finish(lambda _: next(motion, still))]}


def _script(spec: str, attempt: Attempt) -> Callable[[Play], NDArray[Any]]:
    if spec == "expert":
        return lambda play: play.env.expert()
    if spec == "random":
        rng = np.random.default_rng([attempt.seed, 2])
        return lambda _: rng.uniform(-1, 1, ACTION_SIZE)
    motion = iter(replay_actions(attempt.cell.task))
    return lambda _: next(motion, IDLE)


@dataclass(frozen=True)
class TrainedPlayer:
    """Steps its attempts together, since one call of a small network costs as much as several."""

    folder: Path
    acting: tuple[tuple[str, Any], ...]
    cues: Mapping[str, NDArray[np.float32]]  # by task; empty for a policy that is told nothing
    compute: Compute
    max_steps: int | None
    arm: "Claim | None" = None

    def __call__(self, attempts: Sequence[Attempt]) -> Entry:
        from rungwise.policies.actor import Actor
        from rungwise.policies.cues import as_prompt

        policy, prompt = _loaded(self.folder, self.acting, self.compute), None
        if self.cues:
            prompt = as_prompt(np.stack([self.cue_for(attempt) for attempt in attempts]))
        side_px = next((height for height, _ in policy.spaces.images.values()), None)
        actor = Actor(policy, prompt, [attempt.seed for attempt in attempts])
        plays = [Play(attempt, self.max_steps, self.arm) for attempt in attempts]
        looks: dict[int, dict[str, NDArray[Any]]] = {}
        plan: list[NDArray[np.float32]] = []
        while active := {n: play for n, play in enumerate(plays) if not play.is_over}:
            looks |= {
                n: seen_by_policy(play.env.observation(side_px)) for n, play in active.items()
            }
            actor.observe(
                {key: np.stack([look[key] for look in looks.values()]) for key in looks[0]}
            )
            plan = plan or list(actor.plan().swapaxes(0, 1))
            for play, stride in zip(plays, plan.pop(0), strict=True):
                for action in stride.reshape(-1, ACTION_SIZE):
                    if not play.is_over:
                        play.take(action)
        return {"outcomes": [play.outcome for play in plays]}

    def cue_for(self, attempt: Attempt) -> NDArray[np.float32]:
        cues = self.cues[attempt.shown]
        return np.asarray(cues[attempt.sample % len(cues)])


@lru_cache(maxsize=1)
def _loaded(folder: Path, acting: tuple[tuple[str, Any], ...], compute: Compute) -> "Policy":
    from rungwise.policies.policy import Policy

    return Policy.load(folder, dict(acting)).to(compute.torch_device())
