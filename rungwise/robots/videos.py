"""Which trials get a video in the report, and the page's sections of videos and loss curves."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rungwise.core.errors import UsageError
from rungwise.core.metrics import Metric
from rungwise.core.replays import INSTRUCTION, REFERENCE, ROLLOUT, Clip, Film, Replay
from rungwise.core.results import Result
from rungwise.core.sections import Gallery, Media, Section
from rungwise.core.store.fingerprint import slug
from rungwise.core.trials import WRONG_PROMPT, Trial
from rungwise.core.utils.progress import Progress
from rungwise.training import loss_plot
from rungwise.training.runs import CURVE_FILE, curves_of

FAILURES_SHOWN = 2  # on each rung, beside one success


class Quality(NamedTuple):
    side_px: int  # of each camera
    fps: int


# For the Arena and `export --videos`, for the report, and for the report at the smoke profile.
FULL, PREVIEW, SMOKE = Quality(320, 10), Quality(192, 5), Quality(64, 1)


def for_report(trials: Sequence[Trial]) -> Iterator[int]:
    """The rows of each rung's first failures, each of another item, and of its first success."""
    taken, items = Counter[tuple[str | None, bool]](), set[tuple[str, bool]]()
    for row, trial in enumerate(trials):
        failed = not trial.metrics.get("success")
        has_room = taken[trial.rung, failed] < (FAILURES_SHOWN if failed else 1)
        is_plain = trial.status != "error" and not trial.condition
        if is_plain and has_room and (trial.item, failed) not in items:
            yield row
            taken[trial.rung, failed] += 1
            items.add((trial.item, failed))


def write_clip(file: Path, clip: Clip) -> None:
    from rungwise.core.utils.videos import write_video

    if isinstance(clip, Film):
        write_video(file, clip.frames(), round(clip.fps))
    else:
        file.write_bytes(clip.read_bytes())


def failures_first(result: Result) -> list[int]:
    """The rows of its trials, from the worst by the first metric to the best."""
    metric = result.metrics[0]
    column = f"metrics.{metric.of or metric.name}"
    trials = result.trials.reset_index(drop=True)
    if column not in trials:
        return list(trials.index)
    return list(trials[column].sort_values(ascending=metric.higher_is_better, kind="stable").index)


def write_videos(
    result: Result,
    replays: Sequence[Replay | None],
    folder: Path,
    most: int,
    item: str,
    progress: Progress,
) -> int:
    """Writes videos of the trials whose item contains `item`, worst first. Returns the count."""
    from rungwise.episodes.staging import new_folder

    trials = result.trials.fillna({"condition": ""}).to_dict("records")
    # The controls come last, since they are meant to fail.
    order = sorted(failures_first(result), key=lambda n: trials[n]["condition"] == WRONG_PROMPT)
    found = [(trials[n], each) for n in order if replays and (each := replays[n])]
    if not (found := [pair for pair in found if item in pair[0]["item"]][:most]):
        of = f" of an item with '{item}'" if item else ""
        raise UsageError(f"{result.request} has no trial{of} that can be watched.")
    with new_folder(folder) as unfinished, progress.task("drawing videos", len(found)) as advance:
        for rank, (trial, replay) in enumerate(found, start=1):
            named = slug(trial["item"], trial["condition"], str(trial["sample"]))
            write_clip(unfinished / f"{rank:03}_{named.rpartition('_')[0]}.mp4", replay.rollout)
            advance(1)
    return len(found)


def rollouts_section(
    results: Sequence[Result], *remarks: str, reference: str = "Demonstration"
) -> Iterator[Section]:
    """The page's section of videos. `reference` is the caption of the demonstration's video."""
    galleries = [gallery for result in results if (gallery := _gallery(result, reference)).items]
    blocks: list[Any] = [*remarks]
    if galleries:
        how = "To watch any other trial, use rungwise export --videos."
        blocks += [f"Some trials of each rung, failures first. {how}", *galleries]
    if blocks:
        yield Section(title="Rollouts", blocks=blocks)


def training_section(
    results: Sequence[Result], captions: Mapping[str, str] | None = None
) -> Iterator[Section]:
    """A plot of loss curves for each stage in `captions`, or else for the stage `policy`."""
    plots = []
    for name, caption in (captions or {"policy": ""}).items():
        stages = ((r.model.label, r.artifact(name)) for r in results if name in r.artifacts)
        curves = {
            f"{label}, {seed}": curve
            for label, stage in stages
            if CURVE_FILE in stage
            for seed, curve in curves_of(stage).items()
        }
        plots += [loss_plot(curves, caption)] if curves else []
    if plots:
        yield Section(title="Training", blocks=plots)


def _gallery(result: Result, reference: str) -> Gallery:
    files, metric, shown, items = result.artifact("trials"), result.metrics[0], Counter[str](), []
    trials, details = result.trials.to_dict("records"), list(result.details())
    for place in failures_first(result):
        trial, texts = trials[place], {detail.label: detail.text for detail in details[place]}
        if ROLLOUT in texts and shown[trial["rung"]] <= FAILURES_SHOWN:
            shown[trial["rung"]] += 1
            caption = _caption(trial, texts.get(INSTRUCTION, "").rstrip("."), metric)
            items.append(Media(path=files.path(texts[ROLLOUT]), caption=caption))
        if REFERENCE in texts:
            caption = f"{reference}: {texts.get(INSTRUCTION, trial['item'])}"
            items.insert(0, Media(path=files.path(texts[REFERENCE]), caption=caption))
    return Gallery(items=items, caption=result.model.label)


def _caption(trial: Mapping[str, Any], instruction: str, metric: Metric) -> str:
    """The item is left out where its name is only the instruction again, as in LIBERO."""
    value = trial.get(f"metrics.{metric.name}")
    outcome = f"{metric.name}: {metric.format(value)}"
    if metric.name == "success" and value in (0, 1):
        outcome = "success" if value else "failure"
    repeats = instruction and trial["item"].replace("_", " ").endswith(instruction)
    return ", ".join(filter(None, (None if repeats else trial["item"], instruction, outcome)))
