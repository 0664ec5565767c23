"""Episodes in official LIBERO, which runs in another Python, as the rollout loop plays them."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from rungwise.benchmarks.libero.observations import STATE, state_in
from rungwise.benchmarks.libero.official.mirror import Mirror, OfficialHand
from rungwise.benchmarks.libero.official.perturbations import Perturbation
from rungwise.benchmarks.libero.official.plan import OfficialTask
from rungwise.benchmarks.libero.world.expert import expert
from rungwise.policies.outside.translation import Observation
from rungwise.remote.child import Child
from rungwise.remote.link import Link, Message, Peer
from rungwise.remote.robot.actions import ACTION_SIZE
from rungwise.robots.interface import Action, Env, Envs, Episode, Outcome
from rungwise.robots.records import outcome

IDLE = np.array([0, 0, 0, 0, 0, 0, -1.0])  # the hand stays, and the fingers open

_TIMEOUT_S = 300  # LIBERO's reset tries for ever where a task's objects have no room


@dataclass(frozen=True)
class Start:
    """The `task` of a planned episode."""

    task: OfficialTask
    number: int | None  # of the authors' start state; None has LIBERO draw one from the seed
    perturbation: Perturbation | None = None
    prompt: Path | None = None  # a stored demonstration, for a policy that is trained here
    is_draft: bool = False  # with quicker physics, which rounds differently and is not official


@dataclass
class Simulator:
    """A link to `worker.py`, opened when it is first needed."""

    python: Path
    protocol: str
    # For `replay`: the expert's actions in each plain episode, by its task's key and its seed.
    recorded: dict[tuple[str, int], list[Action]] = field(default_factory=dict, repr=False)
    _peer: Peer = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._peer = Peer(self._connect, lambda metadata: None)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.python, self.protocol)

    def reset(self, start: Start, seed: int) -> Message:
        task = {"bddl": start.task.bddl} if start.number is None else {"file": start.task.file}
        self._ask("open", task={**task, "bitwise": not start.is_draft})
        shift_m = start.perturbation.shift_m(seed) if start.perturbation else (0, 0)
        options = {"start": start.number, "protocol": self.protocol, "shift_m": shift_m}
        return self._ask("reset", seed=seed % 2**32, **options)

    def step(self, action: Action) -> Message:
        return self._ask("step", action=np.asarray(action, float))

    def model(self) -> Message:
        """The scene's `xml`, and where the last reset put its `fixtures`."""
        return self._ask("model")

    def draw(self, px: int, view: Mapping[str, float], **options: Any) -> Observation:
        """The cameras' upright images of the present, or of a `snapshot`."""
        return self._ask("draw", px=px, view=view, **options)

    def close(self) -> None:
        self._peer.close()

    def _ask(self, do: str, **arguments: Any) -> Message:
        return self._peer.ask({"do": do, **arguments}, _TIMEOUT_S)

    def _connect(self) -> Link:
        setup = {"file": str(Path(__file__).with_name("worker.py"))}
        return Child(str(self.python), "from_file", setup, "LIBERO")


class OfficialEnv(Env):
    """One episode, which ends when LIBERO's success test first passes, or at the step limit."""

    action_size = ACTION_SIZE
    preset = "libero"

    def __init__(self, episode: Episode, simulator: Simulator, render_px: int) -> None:
        super().__init__(episode)
        self.planned: Start = episode.task
        self.simulator, self._render_px = simulator, render_px

    def reset(self) -> None:
        seed, change = self.episode.seed, self.planned.perturbation
        self.latest = self.simulator.reset(self.planned, seed)
        self.start_faults: Mapping[str, str] = self.latest["faults"]
        self._view = change.view(seed) if change else {}
        self._pending = deque([IDLE] * int(change.size("delay") if change else 0))
        self._noise = change.size("noise") if change else 0
        self._rng = np.random.default_rng([seed, 5])
        self._images: Observation | None = None
        self._mirror: Mirror | None = None
        self.taken: list[Action] = []
        self.is_over = False

    def mirror(self) -> Mirror:
        """The true state for scripts to read. It follows every later step."""
        self._mirror = Mirror(self.planned.task.problem, **self.simulator.model())
        self._mirror.follow(self.latest["qpos"], self.latest["qvel"])
        return self._mirror

    def observe(self, image_px: int | None) -> Observation:
        """Images have the protocol's size, whatever is asked for. The agent scales them."""
        if image_px and self._images is None:
            self._images = self.draw(self._render_px)
        seen = self.latest["observation"]
        return {
            STATE: state_in(seen),
            **seen,
            **(self._images if image_px and self._images else {}),
        }

    def draw(self, px: int, **options: Any) -> Observation:
        return self.simulator.draw(px, self._view, **options)

    def step(self, action: Action) -> None:
        self._pending.append(np.array(action, float))
        action = self._pending.popleft()
        if self._noise:
            action = action + np.append(self._rng.normal(0, self._noise, ACTION_SIZE - 1), 0)
        self.execute(action)

    def execute(self, action: Action) -> None:
        """Steps with no delay and no noise."""
        self.latest, self._images = self.simulator.step(action), None
        self.taken.append(action)
        if self._mirror:
            self._mirror.follow(self.latest["qpos"], self.latest["qvel"])
        self.is_over = self.latest["is_solved"] or len(self.taken) >= self.planned.task.max_steps

    def script(self, name: str) -> Iterator[Action]:
        rng = np.random.default_rng([self.episode.seed, 2])
        if name == "random":
            return (rng.uniform(-1, 1, size) for size in repeat(ACTION_SIZE))
        return self._replay() if name == "replay" else self._expert()

    def outcome(self) -> Outcome:
        """The outcome holds the actions that were executed, after any delay and noise."""
        metrics = {"success": float(self.latest["is_solved"])}
        return outcome(self.taken, metrics, faults=self.start_faults)

    def _expert(self) -> Iterator[Action]:
        problem, change = self.planned.task.problem, self.planned.perturbation
        problem = problem.shifted(*change.shift_m(self.episode.seed)) if change else problem
        world = self.mirror()
        return expert(problem, world, OfficialHand(world))

    def _replay(self) -> Iterator[Action]:
        """The expert's actions in the plain episode, without looking. Then it holds still."""
        episode = replace(self.episode, task=replace(self.planned, perturbation=None))
        if (key := (self.planned.task.key, episode.seed)) not in self.simulator.recorded:
            plain = OfficialEnv(episode, self.simulator, self._render_px)
            plain.reset()
            actions = plain.script("expert")
            while not plain.is_over:
                plain.step(next(actions))
            self.simulator.recorded[key] = plain.taken
            self.reset()
        taken = self.simulator.recorded[key]
        return chain(taken, repeat(np.append(IDLE[:-1], taken[-1][-1])))


@dataclass
class OfficialEnvs(Envs):
    """The simulator has one scene, so a job is one episode."""

    simulator: Simulator
    render_px: int

    def open(self, episodes: Sequence[Episode]) -> list[OfficialEnv]:
        (episode,) = episodes
        return [OfficialEnv(episode, self.simulator, self.render_px)]

    def close(self) -> None:
        self.simulator.close()
