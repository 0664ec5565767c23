"""Builds a `SimSuite`'s stages: runs its rollouts, scores them, and makes their videos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rungwise.core.replays import REFERENCE, ROLLOUT, Clip, Replay, stored_replays
from rungwise.core.results import Result
from rungwise.core.stage import S, Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.trials import Detail, Scope, Trial
from rungwise.remote.robot.records import LIMITED_STEPS, on_robot
from rungwise.robots.agents import agents_for
from rungwise.robots.records import (
    Rollout,
    StoredRollouts,
    read_rollouts,
    video_file,
    write_rollouts,
)
from rungwise.robots.rollout import error_notes, run_jobs
from rungwise.robots.simulation import Simulation
from rungwise.robots.videos import FULL, PREVIEW, SMOKE, for_report, write_clip
from rungwise.sim.backend import NoRendererError

Videos = dict[int, list[Detail]]  # by row


def build_rollouts(simulation: Simulation[S], step: Step[S], phase: str, policy: Artifact) -> None:
    """Runs every job of one phase with the agent of each training seed."""
    rollouts, robot = list[Rollout](), None
    if jobs := list(simulation.jobs(phase)):
        label = " ".join([f"{step.evaluation.model.label}: rolling out", *phase.split("_")[:-1]])
        agents = agents_for(step.evaluation, policy, simulation.prompts(step, jobs))
        robot = simulation.remote_robot()
        queue = {job.key: job.episodes for job in sorted(jobs, key=lambda job: job.expected_steps)}
        with simulation.envs() as envs:
            for agent in agents:
                identity = simulation.journal_identity(agent)
                outcomes = run_jobs(step, identity, queue, envs, agent, label)
                rollouts += [
                    Rollout.of(episode, agent.train_seed, outcome)
                    for key, episodes, _ in jobs
                    for episode, outcome in zip(episodes, outcomes[key], strict=True)
                ]
    notes = step.out.metadata.pop("notes", [])
    write_rollouts(step.out, StoredRollouts(simulation.finish(step, rollouts), notes, robot))


def score(
    simulation: Simulation[S], step: Step[S], phases: Sequence[str]
) -> tuple[list[Trial], Scope]:
    """The benchmark's own trials, with videos, and with notes on the agent and any errors."""
    run = _all_phases(step.inputs, phases)
    robot = run.robot or simulation.remote_robot()  # version 0.1 of `gym` did not store it
    trials, scope = simulation.score(step, run.rollouts)
    notes = [*run.notes, *error_notes(each.error for each in run.rollouts if each.error)]
    videos = {
        row: [_video(step, ROLLOUT, video_file(row), stage.path(name))]
        for row, (stage, name) in run.videos.items()
    }
    if simulation.report_videos and not robot and step.evaluation.model.spec != "random":
        try:
            videos |= _replayed(simulation, step, run.rollouts, trials)
        except NoRendererError as error:
            notes.append(f"There are no videos. {error}")
    trials = [_completed(trial, row, videos.get(row, ())) for row, trial in enumerate(trials)]
    scope.notes = list(dict.fromkeys([*notes, *scope.notes]))
    return trials, on_robot(scope, robot, trials) if robot else scope


def replays(
    simulation: Simulation[S], result: Result, phases: Sequence[str]
) -> list[Replay | None]:
    """For each trial, the video that was recorded as it ran, or else a replay."""
    run = _all_phases(simulation.inputs, phases)

    def replay(record: str, recorded: Replay | None) -> Replay | None:
        if not record or (rollout := run.rollouts[int(record)]).error:
            return None
        is_recorded = run.robot or int(record) in run.videos
        return recorded if is_recorded else simulation.replay(rollout, FULL)

    records = result.trials["record"]
    return list(map(replay, records, stored_replays(result) or [None] * len(records)))


@dataclass
class _Run:
    """The rollouts of all phases, one after another, as the trials are."""

    rollouts: list[Rollout] = field(default_factory=list)
    videos: dict[int, tuple[Artifact, str]] = field(default_factory=dict)  # by row
    notes: list[str] = field(default_factory=list)
    robot: Mapping[str, Any] | None = None


def _all_phases(inputs: Mapping[str, Artifact], phases: Sequence[str]) -> _Run:
    run = _Run()
    for stage in (inputs[phase] for phase in phases):
        rollouts, notes, robot = read_rollouts(stage)
        names = enumerate(map(video_file, range(len(rollouts))), start=len(run.rollouts))
        run.videos |= {row: (stage, name) for row, name in names if name in stage}
        run.rollouts += rollouts
        run.notes += notes
        run.robot = run.robot or robot
    return run


def _replayed(
    simulation: Simulation[S], step: Step[S], rollouts: Sequence[Rollout], trials: Sequence[Trial]
) -> Videos:
    """Videos for the report. For a policy, the first also gets a demonstration of its task."""
    quality, videos = SMOKE if step.evaluation.request.profile == "smoke" else PREVIEW, Videos()
    rows = list(for_report(trials))
    with step.resources.progress.task("drawing videos for the report", len(rows)) as advance:
        for row in rows:
            if replay := simulation.replay(rollouts[row], quality):
                videos[row] = [_video(step, ROLLOUT, video_file(row), replay.rollout)]
                if replay.reference and simulation.is_prompted and len(videos) == 1:
                    videos[row].append(_video(step, REFERENCE, "reference.mp4", replay.reference))
            advance(1)
    return videos


def _video(step: Step[S], label: str, name: str, clip: Clip) -> Detail:
    write_clip(step.out.path(name), clip)
    return Detail(label=label, text=name, kind="video")


def _completed(trial: Trial, row: int, videos: Sequence[Detail]) -> Trial:
    """A robot's count of the actions that it limited comes with the metrics, and is no score."""
    metrics, usage = dict(trial.metrics), dict(trial.usage)
    if LIMITED_STEPS in metrics:
        usage[LIMITED_STEPS] = metrics.pop(LIMITED_STEPS)
    details = [*trial.details, *videos]
    return replace(trial, record=str(row), metrics=metrics, usage=usage, details=details)
