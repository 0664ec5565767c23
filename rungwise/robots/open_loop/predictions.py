"""Asks an agent for the actions that follow recorded observations, and stores its answers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rungwise.core.errors import ModelUnavailableError
from rungwise.core.stage import Step
from rungwise.core.store.fingerprint import seed_from
from rungwise.policies.derived_inputs import last_actions
from rungwise.policies.outside.translation import LAST_ACTION, Observation
from rungwise.remote import AttemptError
from rungwise.robots.agents import PolicyAgent, agents_for
from rungwise.robots.interface import ERROR, Action, Agent, Env, Envs, Episode, Outcome
from rungwise.robots.open_loop.held_out import Array, HeldOut, RecordedEpisode
from rungwise.robots.rollout import Workers, finite, run_jobs

PREDICTIONS_FILE = "predictions.parquet"  # a row group is one seed on one episode
LIVE_FILE = "live.json"  # any errors, and the notes on a given policy
_ARRAYS = ("predicted", "recorded", "last")
_SCHEMA = pa.schema(
    dict.fromkeys(("seed", "episode", "frame"), pa.int64())
    | dict.fromkeys(_ARRAYS, pa.list_(pa.float32()))
)
_WINDOWS_AT_ONCE, _FULL_SIZE_WINDOWS_AT_ONCE = 64, 16  # their images are held in memory


class Prediction(NamedTuple):
    """The predictions of one training seed on one episode."""

    seed: int | None
    episode: int
    frames: Array  # at which the windows start
    predicted: Array  # (windows, horizon, joints)
    recorded: Array  # the same, and NaN past the episode's end
    last: Array  # (windows, joints)


class FailedPrediction(NamedTuple):
    seed: int | None
    episode: int
    error: str


Predictions = Iterable[Prediction | FailedPrediction]


def predict(step: Step[Any], held_out: HeldOut, identity: Mapping[str, Any]) -> Predictions:
    """A user's policy's predictions are journalled under `identity`. Ours are recomputed."""
    load = lru_cache(maxsize=1)(held_out.load)
    jobs = {str(number): [Episode(partial(load, number), seed=0)] for number in held_out.numbers}
    for agent in agents_for(step.evaluation, step.inputs["policy"], held_out.prompts):
        outcomes = _outcomes(step, identity, jobs, agent)
        for number, (outcome,) in zip(held_out.numbers, outcomes, strict=True):
            if ERROR in outcome:
                step.out.partial = True
                yield FailedPrediction(agent.train_seed, number, outcome[ERROR])
            else:
                episode, plans = load(number), np.asarray(outcome["actions"])
                yield Prediction(
                    agent.train_seed, number, episode.starts, plans, episode.recorded, episode.last
                )


def write_predictions(step: Step[Any], predictions: Predictions) -> None:
    errors = []
    with pq.ParquetWriter(step.out.path(PREDICTIONS_FILE), _SCHEMA, compression="zstd") as writer:
        for each in predictions:
            if isinstance(each, FailedPrediction):
                errors.append(each._asdict())
                continue
            count, arrays = len(each.frames), (each.predicted, each.recorded, each.last)
            flat = [list(array.reshape(count, -1).astype(np.float32)) for array in arrays]
            columns = [[each.seed] * count, [each.episode] * count, each.frames, *flat]
            writer.write_table(pa.table(columns, schema=_SCHEMA))
    if (notes := step.out.metadata.pop("notes", [])) or errors:
        step.out.write_json(LIVE_FILE, {"errors": errors, "notes": notes})


def read_predictions(step: Step[Any]) -> Predictions:
    """Reads what `predict` returned, and adds the agent's notes to the step's metadata."""
    stored = step.inputs["predictions"]
    file = pq.ParquetFile(stored.path(PREDICTIONS_FILE))
    for group in map(file.read_row_group, range(file.num_row_groups)):
        predicted, recorded, last = (np.stack(group[n].to_numpy(), dtype=float) for n in _ARRAYS)
        seed, episode = group["seed"][0].as_py(), group["episode"][0].as_py()
        shape, frames = (len(group), -1, last.shape[1]), group["frame"].to_numpy()
        yield Prediction(
            seed, episode, frames, predicted.reshape(shape), recorded.reshape(shape), last
        )
    if LIVE_FILE in stored:
        live = stored.read_json(LIVE_FILE)
        step.out.metadata["notes"] = live["notes"]
        yield from (FailedPrediction(**row) for row in live["errors"])


def _outcomes(
    step: Step[Any], identity: Mapping[str, Any], jobs: Mapping[str, list[Episode]], agent: Agent
) -> Iterator[Sequence[Outcome]]:
    envs = _RecordedEpisodes()
    if isinstance(agent, PolicyAgent) and not agent.run:
        play = partial(_play, as_json=True)
        yield from run_jobs(step, identity, jobs, envs, agent, "predicting", play).values()
        return
    with (
        closing(Workers(step, envs, agent, _play)) as workers,
        step.resources.progress.task("predicting", len(jobs)) as advance,
    ):
        for outcomes in workers.map(list(jobs.values())):
            advance(1)
            yield outcomes


class _Window(Env):
    """One recorded frame, which is an episode of its own: the agent did not act before it."""

    def __init__(
        self,
        recording: RecordedEpisode,
        frame: int,
        observe: Callable[[int, int | None], Observation],
    ) -> None:
        seed, instruction = seed_from(recording.number, frame), recording.instructions[frame]
        super().__init__(Episode(recording, seed, instruction, recording.demonstration))
        self.action_size, self._observe = recording.actions.shape[1], partial(observe, frame)

    def observe(self, image_px: int | None) -> Observation:
        return self._observe(image_px)

    def step(self, action: Action) -> None:
        self.is_over = True

    def script(self, name: str) -> Iterator[Action]:
        """Its one action is the plans for all the recording's windows."""
        yield self.episode.task.script(name)

    def outcome(self) -> Outcome:
        return {}


class _RecordedEpisodes(Envs):
    workers = 1  # a data set's open files cannot be copied

    def open(self, episodes: Sequence[Episode]) -> list[Env]:
        return [_Window(episode.task(), 0, lambda frame, px: {}) for episode in episodes]


class _Observations:
    """The observations of some windows, read once the agent has said which inputs it takes."""

    def __init__(self, recording: RecordedEpisode, starts: Array, agent: PolicyAgent) -> None:
        self._recording, self._starts, self._agent = recording, starts, agent
        self._vectors: dict[str, Array] = {}
        self._images: Mapping[str, Array] | None = None

    def histories(self, starts: Array) -> Array:
        """(windows, history), the frames that the agent is shown for each."""
        spec = self._agent.input_spec
        offsets = np.arange(1 - spec.history_steps, 1) * spec.stride if spec else np.zeros(1, int)
        return np.asarray(np.maximum(starts[:, None] + offsets, 0))

    def __call__(self, frame: int, image_px: int | None) -> Observation:
        recording, spec = self._recording, self._agent.input_spec
        if not self._vectors:
            self._vectors = dict(recording.vectors(spec.vectors if spec else ()))
            self._vectors[LAST_ACTION] = last_actions(recording.actions)
        seen = {key: rows[frame] for key, rows in self._vectors.items()}
        if not image_px:
            return seen
        if self._images is None:
            # Our own policies learned from images that were scaled as they were decoded.
            sizes = set(spec.images.values()) if spec and not spec.keeps_history else set()
            self._frames = np.unique(self.histories(self._starts))
            self._images = recording.images(self._frames, sizes.pop() if len(sizes) == 1 else None)
        row = self._frames.searchsorted(frame)
        return seen | {key: images[row] for key, images in self._images.items()}


def _play(envs: Sequence[Env], agent: Agent, *, as_json: bool = False) -> list[Outcome]:
    try:
        if isinstance(agent, PolicyAgent):
            plans = np.concatenate(list(_plans(envs[0].episode.task, agent)))
        else:
            agent.reset(envs)
            (plans,) = agent.act(envs)
        return [{"actions": finite(plans).tolist() if as_json else finite(plans)}]
    except AttemptError as error:
        return [{ERROR: str(error)}]


def _plans(recording: RecordedEpisode, agent: PolicyAgent) -> Iterator[Array]:
    count = _WINDOWS_AT_ONCE if agent.run else _FULL_SIZE_WINDOWS_AT_ONCE
    for starts in np.split(recording.starts, range(count, len(recording.starts), count)):
        observations = _Observations(recording, starts, agent)
        for batch in [starts] if agent.takes_batches() else starts[:, None]:
            agent.reset([_Window(recording, frame, observations) for frame in batch.tolist()])
            by_step = observations.histories(batch).T.tolist()
            chunks = agent.predict(
                [[_Window(recording, n, observations) for n in each] for each in by_step]
            )
            if chunks.shape[1] < recording.horizon_steps:
                raise ModelUnavailableError(
                    f"{agent.label} cannot be scored on {recording.horizon_steps} steps: set "
                    f"horizon_steps to its {chunks.shape[1]} or fewer."
                )
            yield chunks[:, : recording.horizon_steps]
