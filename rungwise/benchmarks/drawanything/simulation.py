"""Which drawings a model is asked for, and their scoring by the paper's metric.

Every model gets the same prompts and the same starts.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from rungwise.benchmarks.drawanything import tables
from rungwise.benchmarks.drawanything.animation import save_animation
from rungwise.benchmarks.drawanything.declarations import (
    BLANK_PENALTY_PX,
    FAILED_ABOVE_PX,
    PAPER_ROLLOUTS,
    PAPER_STEPS,
    rung_of,
)
from rungwise.benchmarks.drawanything.episodes import (
    Attempt,
    BoardEnvs,
    stopping_step,
    stored_prompts,
)
from rungwise.benchmarks.drawanything.generation import (
    POPULATION_FILE,
    STEP_LIMITS_FILE,
    WRONG_PROMPTS_FILE,
)
from rungwise.benchmarks.drawanything.models import MODELS, SWEEP
from rungwise.benchmarks.drawanything.settings import DrawAnythingSettings
from rungwise.benchmarks.drawanything.simulator.geometry import STEPS_PER_S, Floats
from rungwise.benchmarks.drawanything.simulator.trajectory import Trajectory
from rungwise.core.replays import Film, Replay
from rungwise.core.stage import Evaluation, Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.fingerprint import fingerprint
from rungwise.core.trials import WRONG_PROMPT, Detail, Scope, Stratum, Trial
from rungwise.robots.agents import Prompts
from rungwise.robots.interface import Agent, Envs
from rungwise.robots.records import Rollout
from rungwise.robots.simulation import Job, Simulation
from rungwise.robots.videos import Quality

BOARDS_AT_ONCE = 64
_REPLAY_PX, _SPEED_UP = 384, 3
_EXPORT_PX = 224  # the paper's, whatever size was trained on
_FOR_RATERS = "Draw the reference's picture, turned as the board is turned"

Group = Sequence[Attempt]  # a task's attempts in one condition, which stop together


class Drawings(Simulation[DrawAnythingSettings]):
    """Plans the rollouts, and scores them.

    A user's policy may take only one board at a time. Each of its boards is therefore run to the
    step limit and journalled alone, then cut at the step where its group would have stopped.
    """

    report_videos = False  # `score` makes animations instead

    def __init__(
        self,
        evaluation: Evaluation[DrawAnythingSettings],
        inputs: Mapping[str, Artifact],
        identity: Callable[[], Mapping[str, Any]],
    ) -> None:
        super().__init__(evaluation, inputs)
        self._episode_identity = identity

    @cached_property
    def groups(self) -> list[Group]:
        """Unseen tasks, seen tasks, then one attempt at each unseen task with the wrong prompt."""
        settings, prompts = self.settings, self.inputs["prompts"]
        unseen, shown = tables.read_drawings_table(prompts), tables.read_episodes(prompts)
        seen = list(tables.read_drawings_table(self.inputs["tasks"]).values())
        seen = seen[: min(settings.seen_tasks, self.evaluation.request.limit or len(seen))]
        trained_on = tables.read_episodes(self.inputs["demonstrations"])
        limits = prompts.read_json(STEP_LIMITS_FILE) if STEP_LIMITS_FILE in prompts else {}
        recorded = tables.read_targets(prompts)
        groups: list[Group] = []
        for split, drawings, episodes in (
            ("unseen", unseen.values(), shown),
            ("seen", seen, trained_on),
        ):
            for drawing in drawings:
                limit = limits.get(drawing.name) if split == "unseen" else None
                inks = recorded.get(drawing.name) if split == "unseen" else None
                turns = zip(cycle(episodes[drawing.name]), cycle(inks or [None]))
                groups.append(
                    [
                        Attempt(drawing, split, None, sample, prompt, prompt, limit, ink)
                        for sample, (prompt, ink) in enumerate(islice(turns, settings.rollouts))
                    ]
                )
        if self.is_prompted:
            wrong = tables.read_episodes(prompts, WRONG_PROMPTS_FILE)
            groups += [
                [replace(first, condition=WRONG_PROMPT, prompt=wrong[first.drawing.name][0])]
                for first, *_ in groups[: len(unseen)]
            ]
        return groups

    def jobs(self, phase: str) -> Iterator[Job]:
        for group in self.groups:
            if self.is_given:
                yield from (Job(_key([each], alone=True), [each.episode]) for each in group)
            else:
                episodes = [attempt.episode for attempt in group]
                yield Job(_key(group, alone=False), episodes, len(group[0].prompt.actions))

    def envs(self) -> AbstractContextManager[Envs]:
        jobs_at_once = max(BOARDS_AT_ONCE // (1 if self.is_given else self.settings.rollouts), 1)
        max_steps = self.settings.max_steps
        return nullcontext(BoardEnvs(max_steps, jobs_at_once, stop_together=not self.is_given))

    def journal_identity(self, agent: Agent) -> Mapping[str, Any]:
        run = {"run": agent.run} if agent.run or not self.is_given else {}
        return {**self._episode_identity(), **run}

    def prompts(self, step: Step[DrawAnythingSettings], jobs: Sequence[Job]) -> Prompts:
        return stored_prompts

    def finish(self, step: Step[DrawAnythingSettings], rollouts: list[Rollout]) -> list[Rollout]:
        """Each keeps its start, so that it can be scored and replayed by itself."""
        rest, groups, finished = iter(rollouts), cycle(self.groups), []
        while of_group := list(islice(rest, len(group := next(groups)))):
            actions = [each.actions for each in of_group if not each.error]
            steps = stopping_step(actions) if self.is_given else None
            for attempt, rollout in zip(group, of_group, strict=True):
                angle, start = attempt.start
                info = {**rollout.info, "angle": angle, "start": start.tolist()}
                finished.append(replace(rollout.cut(steps), info=info))
        return finished

    def score(
        self, step: Step[DrawAnythingSettings], rollouts: Sequence[Rollout]
    ) -> tuple[list[Trial], Scope]:
        attempts = [attempt for group in self.groups for attempt in group]
        pairs = list(zip(cycle(attempts), rollouts))
        trials = [_trial(attempt, rollout) for attempt, rollout in pairs]
        for row in () if self.evaluation.model.spec in (*SWEEP, "random") else _animated(trials):
            (attempt, rollout), name = pairs[row], f"animations/{row}.gif"
            drawn, attention = trajectory_of(rollout), rollout.info.get("attention")
            save_animation(step.out.path(name), attempt.prompt, drawn, attention)
            image = Detail(label="Prompt, target, rollout and attention", text=name, kind="image")
            trials[row] = replace(trials[row], details=[image])
        return trials, self._scope(len({a.drawing.name for a in attempts if a.split == "unseen"}))

    def replay(self, rollout: Rollout, quality: Quality) -> Replay:
        """Beside the demonstration that it is scored against."""
        attempt = self._samples[rollout.task][rollout.sample]
        drawn, target = (
            Film(partial(each.frames, _REPLAY_PX), STEPS_PER_S * _SPEED_UP)
            for each in (trajectory_of(rollout), attempt.target)
        )
        return Replay(rollout=drawn, reference=target, instruction=_FOR_RATERS)

    def export(self, folder: Path) -> None:
        """The training demonstrations."""
        from rungwise.episodes import Recording, write_dataset

        by_task = tables.read_episodes(self.inputs["demonstrations"])
        shown = [(task, each) for task, episodes in by_task.items() for each in episodes]

        def recordings() -> Iterator[Recording]:
            with self.evaluation.resources.progress.task("rendering", len(shown)) as advance:
                for task, each in shown:
                    values = {
                        "observation.state": each.pens()[:-1, [0, 1, 4]],
                        "action": each.actions,
                    }
                    yield Recording(
                        task=f"draw {task}",
                        values={name: value.astype(np.float32) for name, value in values.items()},
                        cameras={"observation.images.canvas": each.frames(_EXPORT_PX)[:-1]},
                    )
                    advance(1)

        names = {"observation.state": ["x", "y", "pen"], "action": ["x", "y", "pen"]}
        write_dataset(folder, recordings(), fps=STEPS_PER_S, robot_type="drawanything", names=names)

    @cached_property
    def _samples(self) -> dict[str, Group]:
        """By drawing. A wrong prompt has the start and the target of the first sample."""
        return {group[0].drawing.name: group for group in reversed(self.groups)}

    def _scope(self, unseen_tasks: int) -> Scope:
        settings, request = self.settings, self.evaluation.request
        population = self.inputs["prompts"].read_json(POPULATION_FILE)
        whole = Counter(population["tasks"])
        strata = [Stratum(rung=rung, items=count, split="unseen") for rung, count in whole.items()]
        is_recorded = tables.TARGETS_FILE in self.inputs["prompts"]
        notes = [
            "The paper tests on 50 drawings made with a mouse, so its figures are not comparable."
        ]
        if is_recorded:
            drawings = "drawings with recorded demonstrations, from the paper's starts"
            notes = _departures_from_paper(settings)
        elif request.source:
            drawings = "people's drawings, scaled to 300 px and timed by the scripted demonstrator"
        else:
            drawings = f"procedural drawings of the {settings.held_out} set"
        is_ours = self.evaluation.model.spec in (*MODELS, *SWEEP)
        small = f"small policies at the {request.profile} profile" if is_ours else None
        stand_in = ", with ".join(
            filter(None, [small, None if is_recorded else "a scripted demonstrator"])
        )
        has_long = STEP_LIMITS_FILE in self.inputs["prompts"]
        longer = ", or 1.5 times a demonstration that is longer" if has_long else ""
        return Scope(
            data_digest=population["digest"],
            protocol=(
                f"{unseen_tasks} unseen {drawings}, with {settings.rollouts} rollouts each of at "
                f"most {settings.max_steps} steps{longer}. The model sees one demonstration and "
                "draws on a board at another angle. The error is the sum of both Chamfer "
                "directions between the inked areas, at the rollout's best step. "
                f"A blank canvas scores {BLANK_PENALTY_PX:.0f} px."
            ),
            population=strata if unseen_tasks < whole.total() else [],
            stand_in=None if request.profile == "paper" else stand_in or None,
            notes=notes,
        )


def metrics_of(errors_px: Floats) -> dict[str, float]:
    is_blank = bool(np.isinf(errors_px[-1]))
    best_px, final_px = (BLANK_PENALTY_PX,) * 2 if is_blank else (errors_px.min(), errors_px[-1])
    return {
        "error_px": float(best_px),
        "final_error_px": float(final_px),
        "over_10_px": float(best_px > FAILED_ABOVE_PX),
        "blank": float(is_blank),
    }


def trajectory_of(rollout: Rollout) -> Trajectory:
    angle, start = rollout.info["angle"], np.array(rollout.info["start"])
    return Trajectory(angle, start, rollout.actions.astype(float))


def _trial(attempt: Attempt, rollout: Rollout) -> Trial:
    parts = len(attempt.drawing.parts)
    return rollout.trial(
        {} if rollout.error else metrics_of(trajectory_of(rollout).errors_px(attempt.target_ink)),
        item=attempt.drawing.name,
        rung=rung_of(parts),
        rung_order=min(parts, 7),
        split=attempt.split,
    )


def _animated(trials: Sequence[Trial]) -> list[int]:
    """The rows of each rung's first unseen drawing, whatever its score, and first failure."""
    rows: dict[tuple[str | None, bool], int] = {}
    for row, trial in enumerate(trials):
        if trial.status == "ok" and trial.split == "unseen" and not trial.condition:
            rows.setdefault((trial.rung, False), row)
            rows.setdefault((trial.rung, bool(trial.metrics["over_10_px"])), row)
    return sorted(set(rows.values()))


def _departures_from_paper(settings: DrawAnythingSettings) -> list[str]:
    return [
        f"The paper's protocol has --set {name}={value}; this run has {getattr(settings, name)}."
        for name, value in (("rollouts", PAPER_ROLLOUTS), ("max_steps", PAPER_STEPS))
        if getattr(settings, name) != value
    ]


def _key(attempts: Group, *, alone: bool) -> str:
    first, prompts = attempts[0], [attempt.prompt.actions.tobytes().hex() for attempt in attempts]
    shown: list[Any] = [first.sample, *prompts] if alone else [prompts]
    if first.recorded_ink is not None:  # a corrected file may keep the actions
        shown += [[each.prompt.angle, *each.prompt.start] for each in attempts]
    return fingerprint([first.drawing.name, *shown, *filter(None, [first.step_limit])])
