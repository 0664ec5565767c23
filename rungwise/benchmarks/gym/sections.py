"""What `gym` adds to its report page: videos, and the simulator's versions."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rungwise.core.results import Result
from rungwise.core.sections import Gallery, Media, Section, Table

_SHOWN_ON_EACH_RUNG = 2


def sections(results: Sequence[Result]) -> Iterator[Section]:
    if galleries := [gallery for result in results if (gallery := _gallery(result)).items]:
        chosen = "The first seeds of each task, whatever their outcome."
        yield Section(title="Rollouts", blocks=[chosen, *galleries])
    if versions := results[0].artifact("environment").manifest.identity["versions"]:
        caption = "A file is given by the digest of its content."
        table = Table(columns=["package", "version"], rows=list(versions.items()), caption=caption)
        yield Section(title="Simulator", blocks=[table])


def _gallery(result: Result) -> Gallery:
    files, metric, shown, items = result.artifact("trials"), result.metrics[0], Counter[str](), []
    for trial, details in zip(result.trials.to_dict("records"), result.details(), strict=True):
        for video in (detail for detail in details if detail.kind == "video"):
            shown[trial["rung"]] += 1
            if shown[trial["rung"]] <= _SHOWN_ON_EACH_RUNG:
                outcome = metric.format(trial.get(f"metrics.{metric.name}"))
                caption = f"{trial['item']}, {metric.name}: {outcome}"
                items.append(Media(path=files.path(video.text), caption=caption))
    return Gallery(items=items, caption=result.model.label)
