"""The two agents: a script, and a policy. This is the one place that tells kinds of model apart.

Every policy is sent the same messages, whether it is trained here, loaded from a folder, a Python
class, a LeRobot checkpoint or a server. It therefore scores the same however it is reached.
"""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from rungwise.core.errors import InputError, ModelUnavailableError
from rungwise.core.resources import Resources
from rungwise.core.stage import Evaluation
from rungwise.core.store.artifact import Artifact
from rungwise.policies.outside import OutsideSettings, PolicyBenchmark
from rungwise.policies.outside.kinds import kind_of, open_link
from rungwise.policies.outside.saved import RunSettings, seeds_in
from rungwise.policies.outside.servers import ServedWeights
from rungwise.policies.outside.settings import settings_of
from rungwise.policies.outside.translation import (
    LAST_ACTION,
    InputMismatchError,
    InputSpec,
    Observation,
    Translation,
    translated,
)
from rungwise.remote.link import AttemptError, Link, Message, NoAnswerError, Peer
from rungwise.remote.robot.actions import ACTION_SIZE
from rungwise.robots.benchmark import RobotBenchmark
from rungwise.robots.interface import Action, Agent, Env, Episode, Reads
from rungwise.sim import Robot
from rungwise.training.runs import SEEDS_FILE, folder_of, runs_of

if TYPE_CHECKING:
    from rungwise.policies.data import Prompt
    from rungwise.policies.policy import Policy

# For a benchmark that has stored its prompts as its own policies read them.
Prompts = Callable[["Policy", Sequence[Episode]], "Prompt | None"]


def agents_for(
    evaluation: Evaluation[Any], policy: Artifact | None = None, prompts: Prompts | None = None
) -> list[Agent]:
    """The model's agents, one for each training seed. `policy` is the stage that trained them."""
    model, benchmark = evaluation.model, evaluation.benchmark
    kind = kind_of(model)
    if kind and kind.is_folder:
        folders = seeds_in(Path(model.name))
        return [
            saved_agent(evaluation, folder, RunSettings.of(folder), seed or 0, f"seed-{seed or 0}")
            for seed, folder in folders.items()
        ]
    if kind:
        settings, is_class = settings_of(model), kind.is_users_code
        agent = PolicyAgent(evaluation, settings, partial(open_link, model))
        # Several copies of a policy whose size is unknown are loaded only on request.
        asked = robot_of(evaluation.resources).workers if is_class else None
        agent.workers, agent.may_batch = settings.workers or asked or 1, is_class
        return [agent]
    if policy is None or SEEDS_FILE not in policy or not (runs := runs_of(policy)):  # none trained
        return [Script(model.spec)]
    assert isinstance(benchmark, PolicyBenchmark)
    how = benchmark.run_settings(evaluation)
    return [
        saved_agent(evaluation, folder_of(evaluation.store, run), how, seed, run, prompts)
        for seed, run in runs.items()
    ]


def is_script(evaluation: Evaluation[Any]) -> bool:
    benchmark = evaluation.benchmark
    return isinstance(benchmark, RobotBenchmark) and evaluation.model.spec in benchmark.scripts


def saved_agent(
    evaluation: Evaluation[Any],
    folder: Path,
    how: RunSettings,
    seed: int | None = None,
    run: str | None = None,
    prompts: Prompts | None = None,
) -> "PolicyAgent":
    """One of our own policies, which runs in the worker's process."""
    model, resources = evaluation.model, portable(evaluation).resources
    has_settings = evaluation.benchmark.model_settings(model) is OutsideSettings
    settings = settings_of(model) if has_settings else OutsideSettings()
    agent = PolicyAgent(evaluation, settings, partial(_load, folder, how, resources, prompts))
    agent.run, agent.train_seed, agent.workers, agent.may_batch = run, seed, settings.workers, True
    agent.has_notes = has_settings  # or else its benchmark decides what it is shown
    return agent


def portable(evaluation: Evaluation[Any]) -> Evaluation[Any]:
    """A copy of the evaluation with only the resources that can be sent to a worker."""
    full = evaluation.resources
    resources = Resources(full.store, full.hub, full.compute, others=[robot_of(full)])
    return Evaluation(evaluation.benchmark, evaluation.request, resources)


def robot_of(resources: Resources) -> Robot:
    return next((each for each in resources.others if isinstance(each, Robot)), Robot())


class Script(Agent):
    """A scripted model, such as `expert` or `random`. Each environment has its own scripts."""

    def __init__(self, name: str) -> None:
        self.name = name

    def reset(self, envs: Sequence[Env]) -> None:
        self._scripts = {env: env.script(self.name) for env in envs}

    def act(self, running: Sequence[Env]) -> list[Action]:
        return [next(self._scripts[env]) for env in running]

    def close(self) -> None:
        self._scripts = {}


class PolicyAgent(Agent):
    """Asks a policy for chunks of actions, and observes only when the policy will be shown it.

    Before the first episode the policy is tried on one observation. A mismatch ends the run.
    """

    has_notes = True

    def __init__(
        self, evaluation: Evaluation[Any], settings: OutsideSettings, connect: Callable[[], Link]
    ) -> None:
        self.label, self._settings, self._connect = evaluation.model.label, settings, connect
        self._weights = ServedWeights(evaluation)
        self._peer = Peer(connect, self._check_metadata)
        self._metadata: Message = {}
        self.input_spec: InputSpec | None = None
        self._checked: dict[Hashable, Translation] = {}
        self._has_acted = False

    def takes_batches(self) -> bool:
        return self.may_batch and bool(self._peer.connect().metadata.get("takes_batches"))

    def reset(self, envs: Sequence[Env]) -> None:
        first, self._envs = envs[0], list(envs)
        known = self._checked.get(first.spaces)
        try:
            self._peer.connect()
            self._translation = known or self._fitted(first)
            self._reset_fields = [self._reset_fields_for(env) for env in envs]
            trial = None
            if not known:
                trial = self._message(first) | self._reset_fields[0]
                self._ask([trial], self._settings.first_reply_s)
            self._weights.verify(partial(self._peer.ask, timeout_s=self._settings.timeout_s), trial)
        except (InputMismatchError, AttemptError) as error:
            if isinstance(error, NoAnswerError) or known:
                raise AttemptError(str(error)) from None
            raise self._mismatch(error) from None
        self._checked[first.spaces], self._steps = self._translation, 0
        self._queue: deque[NDArray[Any]] = deque()  # of (episodes, action)
        self._history: deque[list[Message]] = deque(maxlen=self._history_steps)
        self._latest: dict[Env, Message] = {}
        self._last: dict[Env, Action] = {}

    def act(self, running: Sequence[Env]) -> list[Action]:
        stride = self.input_spec.stride if self.input_spec else 1
        reach = self._history_steps * stride
        is_kept = bool(reach) and self._steps % stride == 0 and len(self._queue) <= reach
        if is_kept or not self._queue:
            # An episode that has ended keeps its place in the batch, and its last observation.
            self._latest |= {env: self._message(env, self._last.get(env)) for env in running}
            messages = list(self._latest.values())
            if not self._queue:
                chunks = self._ask(self._with_history(messages, self._history), running=running)
                self._queue.extend(chunks.swapaxes(0, 1)[: self._translation.steps_per_chunk])
            if is_kept:
                self._history.append(messages)
        self._steps, self._has_acted = self._steps + 1, True
        self._last = dict(zip(self._envs, self._queue.popleft(), strict=True))
        return [self._last[env] for env in running]

    def predict(self, history: Sequence[Sequence[Env]]) -> NDArray[Any]:
        """Predicts (episodes, steps, action) open-loop, from a history of batched observations."""
        *earlier, last = ([self._message(env) for env in envs] for envs in history)
        whole = {"whole_chunk": True} if self.input_spec else {}
        return self._ask([message | whole for message in self._with_history(last, earlier)])

    def notes(self) -> list[str]:
        versions = self._metadata.get("versions", {}) if self.input_spec else {}
        ran = ", ".join(f"{name} {version}" for name, version in versions.items())
        suffix = f" It ran on {ran}." if ran else ""
        shown = self._checked.values() if self.has_notes else ()
        return [f"The policy's inputs: {each}.{self._on_actions(each)}{suffix}" for each in shown]

    def reads(self) -> Reads:
        if not self._metadata.get("tells_reads"):
            return []
        return list(self._peer.tell({"do": "reads"}, self._settings.timeout_s).get("reads", ()))

    def close(self) -> None:
        self._peer.close()
        self._peer = Peer(self._connect, self._check_metadata)
        self._envs, self._latest, self._last, self._reset_fields = [], {}, {}, []

    @property
    def _history_steps(self) -> int:
        """How many earlier observations go with each message."""
        return (
            self.input_spec.history_steps - 1
            if self.input_spec and not self.input_spec.keeps_history
            else 0
        )

    def _on_actions(self, translation: Translation) -> str:
        steps = translation.steps_per_chunk if self._has_acted else None  # none in open loop
        chunks = f" At most {steps} actions of each chunk were executed." if steps else ""
        return chunks + " Its gripper value was negated." * (self._settings.gripper_sign < 0)

    def _check_metadata(self, metadata: Message) -> None:
        self._weights.check_metadata(metadata)
        # Only a policy on this machine declares more than its `InputSpec`.
        self._metadata = {} if self._weights.is_served else metadata
        try:
            self.input_spec = InputSpec(**metadata["rungwise"]) if "rungwise" in metadata else None
        except (ValidationError, TypeError):
            raise self._mismatch("the `rungwise` entry of its metadata is malformed") from None

    def _fitted(self, env: Env) -> Translation:
        settings = self._settings
        declared = self._metadata.get("settings", {}).items()
        completed = settings.model_copy(
            update={k: v for k, v in declared if not getattr(settings, k)}
        )
        return Translation.fitted(completed, env.preset, self.input_spec, env.observe)

    def _reset_fields_for(self, env: Env) -> dict[str, Any]:
        """Plain openpi has no reset, seed or demonstration, so by default it is sent none."""
        spec, episode = self.input_spec, env.episode
        if spec is None and not self._settings.sends_reset:
            return {}
        reset: dict[str, Any] = {"reset": True, "seed": episode.seed}
        if self._metadata.get("takes_episodes"):
            reset["episode"] = episode
        elif spec and spec.takes_demonstration and episode.demonstration:
            shown = episode.demonstration(spec.demonstration_px or self._translation.observed_px)
            reset["demonstration"] = translated(self._translation, shown)
        return reset

    def _message(self, env: Env, last_action: Action | None = None) -> dict[str, Any]:
        seen: Observation = env.observe(self._translation.observed_px)
        if last_action is not None:
            seen = {LAST_ACTION: last_action, **seen}
        try:
            message = self._translation.message(seen, env.instruction)
        except InputMismatchError as error:
            raise self._mismatch(error) from None
        if self.input_spec and LAST_ACTION in seen:
            message[LAST_ACTION] = seen[LAST_ACTION]
        return message

    def _with_history(
        self, messages: Sequence[Message], history: Sequence[Sequence[Message]]
    ) -> list[dict[str, Any]]:
        resets, self._reset_fields = self._reset_fields, [{}] * len(messages)
        return [
            {**message, **reset} | ({"history": [each[n] for each in history]} if history else {})
            for n, (message, reset) in enumerate(zip(messages, resets, strict=True))
        ]

    def _ask(
        self,
        messages: Sequence[Message],
        timeout_s: float | None = None,
        running: Sequence[Env] = (),
    ) -> NDArray[Any]:
        """(episodes, steps, action)."""
        timeout_s = timeout_s or self._settings.timeout_s
        if self._metadata.get("takes_batches"):
            replies = self._peer.ask({"batch": messages}, timeout_s)["batch"]
        else:
            replies = [self._peer.ask(message, timeout_s) for message in messages]
        for env, reply in zip(self._envs, replies, strict=False):
            if self._metadata and "attention" in reply and env in running:
                env.attention.append(reply["attention"])
        chunks = [self._chunk(reply) for reply in replies]
        if len(set(map(len, chunks))) > 1:
            raise AttemptError("The chunks of one batch differ in length.")
        return np.stack(chunks)

    def _chunk(self, reply: Message) -> NDArray[Any]:
        key, size = self._settings.actions_key, self._envs[0].action_size
        if key not in reply:
            found = ", ".join(map(str, reply))[:200] or "nothing"
            raise AttemptError(f"The reply has no '{key}', and holds {found}. See `actions_key`.")
        try:
            is_single = getattr(reply[key], "dtype", None) == np.float32
            chunk: NDArray[Any] = np.array(reply[key], np.float32 if is_single else float, ndmin=2)
        except (TypeError, ValueError):
            raise AttemptError(f"The reply's '{key}' are not an array of numbers.") from None
        if chunk.ndim != 2 or chunk.shape[1] != size or not len(chunk):
            shape = np.shape(reply[key])
            raise AttemptError(f"Its actions have the shape {shape}, and not (steps, {size}).")
        asked = self._settings.steps_per_chunk
        if asked and len(chunk) < asked and not self._metadata.get("keeps_queue"):
            raise AttemptError(f"It gives {len(chunk)} steps, and steps_per_chunk is {asked}.")
        # The last value of each arm's seven, or else the last of all.
        first_gripper = ACTION_SIZE - 1 if size % ACTION_SIZE == 0 else size - 1
        chunk[:, first_gripper::ACTION_SIZE] *= self._settings.gripper_sign
        return chunk

    def _mismatch(self, cause: object) -> ModelUnavailableError:
        sent = getattr(self, "_translation", None)
        return ModelUnavailableError(
            f"{self.label} does not fit this benchmark: {str(cause).rstrip('.')}."
            + (f" It was sent {sent}." if sent else "")
        )


def _load(folder: Path, how: RunSettings, resources: Resources, prompts: Prompts | None) -> Link:
    from rungwise.policies.outside.serving import LocalPolicy, load_served

    try:
        served = load_served(folder, how, resources)
    except InputError as error:
        raise ModelUnavailableError(str(error)) from None
    served.policy.to(resources.compute.torch_device())
    return LocalPolicy(served, prompts)
