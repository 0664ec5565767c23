"""Which sets a tree holds, which of them the settings select, and whether the index fits them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from rungwise.benchmarks.ig10k.settings import Ig10kSettings
from rungwise.core.errors import UsageError, suggest
from rungwise.core.findings import Finding, some_of
from rungwise.core.sampling import spread_over_rungs
from rungwise.episodes.ig10k import Index, SetName
from rungwise.episodes.ig10k.index import MAPPING_FILE
from rungwise.episodes.ig10k.names import usual_camera_name
from rungwise.episodes.settings import chosen_cameras

_PARTS_OF_A_SET = ("meta", "data", "videos")


@dataclass(frozen=True)
class Tree:
    """The sets in a source, found by their names at any depth."""

    folders: Sequence[str]  # of all that looks like a LeRobot data set, each ending in "/"
    index: Index
    has_index: bool = True

    @classmethod
    def of(cls, files: Iterable[str], index: Index | None) -> "Tree":
        folders = set()
        for *parents, _ in (file.split("/") for file in files):
            depths = [n for n, part in enumerate(parents) if n and part in _PARTS_OF_A_SET]
            named = [n for n in depths if SetName.parse(parents[n - 1])]
            for depth in named[:1] or [n for n in depths if parents[n] == "meta"][:1]:
                folders.add("/".join(parents[:depth]) + "/")
        return cls(sorted(folders), index or Index(task_mappings=[]), index is not None)

    @cached_property
    def sets(self) -> dict[SetName, str]:
        """Each set's folder."""
        names = ((SetName.parse(folder.split("/")[-2]), folder) for folder in self.folders[::-1])
        return dict(sorted({n: f for n, f in names if n}.items(), key=lambda pair: pair[1]))

    def select(self, settings: Ig10kSettings, limit: int | None = None) -> list[SetName]:
        """`limit` counts robot sets, real or simulated. Their human sets come with them."""
        if not self.sets:
            raise UsageError(
                "The source holds no IG-10K set, such as human_H1 or robot_H1_L0. "
                "For a single LeRobot data set, use `episodes`."
            )
        tasks = None if settings.tasks is None else {self._task(name) for name in settings.tasks}
        for split in settings.splits or ():
            if split not in self.index.splits:
                raise UsageError(
                    f"The index has no split '{split}'. Give one that does as `index`."
                )
        listed = {e.repo_id for split in settings.splits or () for e in self.index.splits[split]}
        chosen = [
            name
            for name in self.sets
            if name.embodiment in settings.embodiments
            and (tasks is None or self.index.task(name.name) in tasks)
            and (settings.levels is None or name.level in (None, *settings.levels))
            and (settings.splits is None or name.name in listed)
            and (settings.undocumented or not name.is_undocumented)
        ]
        if not chosen:
            raise UsageError(f"None of the source's {len(self.sets)} sets fits the selection.")
        robots = [name for name in chosen if name.embodiment != "human"]
        if limit is None or 0 < len(robots) <= limit:
            return chosen
        kept = spread_over_rungs(
            robots or chosen, limit, key=lambda n: n.name, rung=lambda n: n.level
        )
        humans = {self.index.human_set(name.name) for name in kept}
        return [name for name in chosen if name in kept or name.name in humans]

    def _task(self, wanted: str) -> str:
        mapped = (link.human_task_id for link in self.index.task_mappings)
        tasks = {self.index.task(name) for name in (*mapped, *(n.name for n in self.sets))}
        names = {name: t for t in tasks if t for name in (t, self.index.title(t)) if name}
        for name, task in names.items():
            if wanted.lower().removeprefix("human_") in (name.lower(), task.removeprefix("H")):
                return task
        raise UsageError(f"There is no task '{wanted}'. {suggest(wanted, names)}")

    def without_human(self, chosen: Sequence[SetName], wants_humans: bool) -> Iterator[Finding]:
        present = {name.name for name in self.sets}
        lacking: dict[str | None, list[str]] = {}
        for name in chosen:
            if (
                name.embodiment != "human"
                and (human := self.index.human_set(name.name)) not in present
            ):
                lacking.setdefault(human, []).append(name.name)
        for human, names in lacking.items():
            if human:
                message = (
                    f"Its human set, {human}, is not in the source. Fetch it, or select fewer sets."
                )
            else:
                message = f"{MAPPING_FILE} links it to no human set. Add it there, or select less."
            is_error = wants_humans and (human is not None or self.has_index)
            yield Finding(
                "error" if is_error else "warning", "no-human-set", some_of(names), message
            )

    def leaks(self) -> Iterator[Finding]:
        """Finds unseen tasks in any embodiment's training list."""
        index = self.index

        def tasks_in(split: str) -> dict[str, str]:
            names = (name for entry in index.splits[split] for name in (entry.repo_id, entry.root))
            return {name: index.task(name.split("/")[-1]) or name for name in names}

        if "unseen" not in index.splits:
            message = "The index lists no unseen tasks, so leaks cannot be looked for."
            yield Finding("warning", "no-unseen-split", "the index", message)
            return
        unseen = set(tasks_in("unseen").values())
        for split in (split for split in index.splits if split.startswith("train")):
            if leaked := [name for name, task in tasks_in(split).items() if task in unseen]:
                message = "The task is also in the unseen split. Take it out of the training list."
                yield Finding("error", "unseen-in-training", f"{split}, {some_of(leaked)}", message)

    def mismatches(
        self, chosen: Sequence[SetName], episodes: Mapping[str, int]
    ) -> Iterator[Finding]:
        """Where the index and the source disagree. `episodes` counts those of each chosen set."""

        def warn(code: str, names: Sequence[str], message: str) -> Iterator[Finding]:
            return iter([Finding("warning", code, some_of(names), message)] if names else [])

        index, known = self.index, set(self.sets.values())
        if not self.has_index:
            message = "Simulated sets are unpaired and splits unknown. Give --set index=PATH."
            yield from warn("no-index", [MAPPING_FILE], f"It was not found. {message}")
        for folder in (folder for folder in self.folders if folder not in known):
            if SetName.parse(folder.split("/")[-2]):
                message = "A set of this name is also in another folder. Keep one."
                yield Finding("error", "duplicate-set", folder, message)
            else:
                yield from warn(
                    "unknown-set", [folder], "The name is not IG-10K's; it is left out."
                )
        for split, entries in index.splits.items():
            for entry in (e for e in entries if e.root.split("/")[-1] != e.repo_id):
                message = (
                    f"Its `root` is {entry.root}, which the authors' loader would read instead."
                )
                yield from warn("wrong-root", [f"{split}, {entry.repo_id}"], message)
        short = [
            name.name
            for name in chosen
            if any(
                r.stop > episodes[name.name] for r in index.episodes_by_split(name.name).values()
            )
        ]
        yield from warn("short-set", short, "It has fewer episodes than a split asks of it.")
        wanted = {(index.task(name.name), name.embodiment) for name in chosen}
        mapped = (
            n for link in index.task_mappings for n in (*link.robot_task_id, *link.sim_task_id)
        )
        absent = [
            name.name
            for name in map(SetName.parse, mapped)
            if name and name not in self.sets and (index.task(name.name), name.embodiment) in wanted
        ]
        yield from warn("absent-set", absent, "The mapping lists it, but the source lacks it.")


def choose_cameras(wanted: Sequence[str] | None, keys: list[str]) -> list[str]:
    """Sets differ in their cameras and in what they call them."""
    return [key for key in keys if chosen_cameras(wanted, [key, usual_camera_name(key)])]
