"""The stage `episodes`: each selected set downloaded, validated and listed, and cached singly."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from rungwise.benchmarks.ig10k.conventions import convention_findings
from rungwise.benchmarks.ig10k.selection import choose_cameras
from rungwise.benchmarks.ig10k.sets import SelectedSet, read_sets, source_of
from rungwise.benchmarks.ig10k.settings import CONVENTIONS_HOLD, Ig10kSettings
from rungwise.core.errors import UsageError
from rungwise.core.findings import Finding, some_of
from rungwise.core.resources import Resources
from rungwise.core.results import Result
from rungwise.core.stage import Step
from rungwise.core.store.artifact import Artifact
from rungwise.core.store.fingerprint import code_digest
from rungwise.episodes.copying import copy_episodes
from rungwise.episodes.faults import KINDS
from rungwise.episodes.ig10k import IgDataset
from rungwise.episodes.ingestion import EPISODE_SCHEMA, EPISODES_FILE, ingest, nothing_valid
from rungwise.episodes.settings import INGESTION_CHECKS, SOURCE_IS_VALID
from rungwise.episodes.source import Portion, Source
from rungwise.episodes.staging import new_folder

CAMERAS_FILE = "cameras.json"  # by set, those that may be used
_SCHEMA = pa.schema([("set", pa.string()), *EPISODE_SCHEMA, ("splits", pa.list_(pa.string()))])


def build_episodes(step: Step[Ig10kSettings]) -> None:
    sets, settings = read_sets(step.inputs["sets"]), step.settings
    source = source_of(step.evaluation.request, step.resources, sets.commit)
    source.fetch_metadata(each.folder for each in sets.sets)
    choose = partial(choose_cameras, settings.cameras)
    portions = [source.portion(each.folder, choose) for each in sets.sets]
    source.announce(portions, settings.max_download_gb)

    identity = {**settings.ingestion_identity(), "rules": code_digest(f"{__package__}.conventions")}
    rows: list[dict[str, Any]] = []
    cameras = {}
    checks = step.out.checks = {check.name: [] for check in (*INGESTION_CHECKS, CONVENTIONS_HOLD)}
    with step.resources.progress.task("checking sets", len(portions)) as advance:
        for each, portion in zip(sets.sets, portions, strict=True):
            set_identity = {**identity, "set": each.name, "source": each.digest}
            part = step.part(set_identity, partial(_ingest_set, source, portion))
            ranges = sets.index.episodes_by_split(each.name)
            for row in part.read_table(EPISODES_FILE).to_pylist():
                splits = [split for split, held in ranges.items() if row["episode"] in held]
                rows.append({"set": each.name, **row, "splits": splits})
            for check, findings in part.manifest.checks.items():
                checks[check] += within(each.name, findings)
            cameras[each.name] = part.metadata["cameras"]
            advance(1)
    checks |= {check: one_line_per_warning(findings) for check, findings in checks.items()}
    valid = [row for row in rows if not row["quarantined"]]
    if settings.quarantine and not valid:
        checks[SOURCE_IS_VALID.name] = nothing_valid(checks[SOURCE_IS_VALID.name])
    step.out.write_table(EPISODES_FILE, pa.Table.from_pylist(rows, _SCHEMA))
    step.out.write_json(CAMERAS_FILE, cameras)
    step.out.metadata |= {
        "episodes": len(valid),
        "frames": sum(row["frames"] for row in valid),
        "quarantined": len(rows) - len(valid),
    }


def _ingest_set(source: Source, portion: Portion, step: Step[Ig10kSettings]) -> None:
    root = source.fetch(portion)
    usable = ingest(root, portion.cameras, step.settings, step.out)
    cameras = step.out.metadata["cameras"]
    findings = convention_findings(IgDataset(root), usable[0], cameras) if usable else ()
    step.out.record_check(CONVENTIONS_HOLD.name, findings)


def within(name: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    return (replace(finding, where=f"{name}: {finding.where}") for finding in findings)


def one_line_per_warning(findings: Iterable[Finding]) -> list[Finding]:
    """Merges repeated warnings. The same scripts wrote hundreds of sets, so many repeat."""
    alike = defaultdict[object, list[Finding]](list)
    for finding in findings:
        is_oddity = finding.code in KINDS and KINDS[finding.code].weight == "odd"
        alike[finding.code if is_oddity else finding].append(finding)
    lines = []
    for first, *others in alike.values():
        sets = some_of(list(dict.fromkeys(other.where.partition(":")[0] for other in others)))
        likewise = f" {len(others):,} more of this kind, in {sets}." if others else ""
        lines.append(replace(first, message=first.message + likewise))
    return lines


def valid_episodes(episodes: Artifact) -> dict[str, list[dict[str, Any]]]:
    """The rows of each set's valid episodes."""
    by_set: dict[str, list[dict[str, Any]]] = {}
    for row in episodes.read_table(EPISODES_FILE).to_pylist():
        if not row["quarantined"]:
            by_set.setdefault(row["set"], []).append(row)
    return by_set


def open_set(source: Source, selected: SelectedSet) -> IgDataset:
    return IgDataset(source.reopen(selected.folder, selected.cameras))


def export_valid(result: Result, folder: Path, resources: Resources) -> None:
    """The selection in the Hub's layout, with its index, so that it can be a source itself."""
    sets, episodes = read_sets(result.artifact("sets")), result.artifact("episodes")
    source = source_of(result.request, resources, sets.commit)
    valid, cameras = valid_episodes(episodes), episodes.read_json(CAMERAS_FILE)
    choose = partial(choose_cameras, result.settings["cameras"])
    with new_folder(folder) as root:
        for each in (each for each in sets.sets if each.name in valid):
            if source.digest(each.folder, choose) != each.digest:
                raise UsageError(
                    f"{each.name} has changed since it was checked. Run `ig10k` again."
                )
            dataset = open_set(source, each)
            target = root / dataset.name.folder
            numbers = [row["episode"] for row in valid[each.name]]
            copy_episodes(dataset, numbers, cameras[each.name], target)
            for labels in dataset.root.glob("meta/mask_labels/*/*/global.json"):
                copy = target / labels.relative_to(dataset.root)
                copy.parent.mkdir(parents=True)
                shutil.copyfile(labels, copy)
        if sets.index.task_mappings:
            sets.index.write(root)
