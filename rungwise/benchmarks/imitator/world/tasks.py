"""The declared tasks, and each task at a level. The head of `tasks.yaml` describes the notation."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, model_validator

from rungwise.core.errors import InputError, UsageError, suggest
from rungwise.core.settings import SettingError, validated
from rungwise.core.store.fingerprint import fingerprint, seed_from

# Raise it when a seed gives other states, images or expert actions. A golden test tells when.
VERSION = 1
LEVELS = ("L0", "L1", "L2", "L3")
CORPORA = (15, 30, 45)  # their numbers of tasks
ARMS = ("right", "left")
# For each skill: how many roles it takes, and the control steps that it adds to the limit.
SKILLS = {
    **dict.fromkeys(("place", "pour", "stir", "grind", "wipe", "twist", "scan"), (2, 140)),
    **dict.fromkeys(("cut", "dip"), (2, 110)),
    **dict.fromkeys(("open", "close", "fold", "press"), (1, 100)),
}
_SPARE_STEPS = 30
_PLACED = re.compile(r"(?P<name>.+?)(?: at (?P<y_cm>-?\d+)| (?:in|on) (?P<support>\w+))?")


@dataclass(frozen=True)
class Placement:
    name: str  # such as "tall blue mug"
    y_m: float | None  # along its row, unless it starts in or on another role
    support: str | None

    @classmethod
    def parse(cls, text: str, replacing: "Placement | None" = None) -> Self:
        match = _PLACED.fullmatch(text)
        if match and (match["y_cm"] or match["support"]):
            y_m = int(match["y_cm"]) / 100 if match["y_cm"] else None
            return cls(match["name"], y_m, match["support"])
        if replacing is None:
            raise ValueError(f"'{text}' needs a place, such as 'at -20' or 'on stand'.")
        return cls(text, replacing.y_m, replacing.support)


@dataclass(frozen=True)
class Step:
    arm: int
    skill: str
    roles: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        match text.split():
            case [arm, skill, *roles] if arm in ARMS:
                if skill not in SKILLS:
                    raise ValueError(f"there is no skill '{skill}'. {suggest(skill, SKILLS)}")
                if len(roles) != SKILLS[skill][0]:
                    raise ValueError(f"'{skill}' takes {SKILLS[skill][0]} of the roles: '{text}'.")
                return cls(ARMS.index(arm), skill, tuple(roles))
        raise ValueError(f"'{text}' must be an arm (right or left), a skill and its roles.")


class Task(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    group: str
    human: str
    caption: str
    row: Literal["near", "far"]
    things: dict[str, str]  # the object in each role. This key is part of stored identities.
    do: tuple[str, ...] = Field(min_length=1)
    L2: dict[str, str]
    L3: dict[str, str]
    novel: dict[Literal["L2", "L3"], dict[str, str]] = {}

    @property
    def steps(self) -> list[Step]:
        return [Step.parse(text) for text in self.do]

    @property
    def skills(self) -> tuple[str, ...]:
        return tuple(step.skill for step in self.steps)

    def substitutes(self, level: str, novel: bool = False) -> Mapping[str, str]:
        by_level = self.novel if novel else {"L2": self.L2, "L3": self.L3}
        return next((swap for name, swap in by_level.items() if name == level), {})

    def placements(self, level: str, novel: bool = False) -> dict[str, Placement]:
        """By role."""
        placed = {role: Placement.parse(text) for role, text in self.things.items()}
        swapped = self.substitutes(level, novel).items()
        return placed | {role: Placement.parse(text, placed[role]) for role, text in swapped}

    @model_validator(mode="after")
    def _roles_exist(self) -> Self:
        named = [role for step in self.steps for role in step.roles]
        named += [role for swap in (self.L2, self.L3, *self.novel.values()) for role in swap]
        named += [each.support for each in self.placements("L0").values() if each.support]
        for role in named:
            if role not in self.things:
                raise ValueError(f"there is no role '{role}'. {suggest(role, self.things)}")
        return self


def read_tasks(file: Path) -> dict[str, Task]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    tasks = {}
    for group, declared in yaml.load(file.read_bytes(), loader).items():
        for name, fields in declared.items():
            try:
                tasks[name] = validated(Task, {"name": name, "group": group, **fields})
            except SettingError as error:
                raise InputError(file, str(error), place=name) from None
        if len({tasks[name].row for name in declared}) < 2:
            raise InputError(file, "a group needs a task in each row, as rivals.", place=group)
    return tasks


TASKS = read_tasks(Path(__file__).with_name("tasks.yaml"))
SEEN = tuple(name for name, task in TASKS.items() if task.group == "seen")
UNSEEN = tuple(name for name, task in TASKS.items() if task.group == "unseen")


def corpus(size: int) -> tuple[str, ...]:
    """The tasks to pretrain on. Each corpus holds the smaller ones, and no unseen task."""
    if size not in CORPORA:
        raise UsageError(f"A corpus has 15, 30 or 45 tasks, not {size}.")
    tiers = [f"corpus-{tier}" for tier in CORPORA if tier <= size]
    return tuple(name for name, task in TASKS.items() if task.group.startswith(("seen", *tiers)))


def rivals_of(task: Task) -> list[Task]:
    """The tasks with which it shares a table."""
    return [
        other for other in TASKS.values() if other.group == task.group and other.row != task.row
    ]


@dataclass(frozen=True)
class Cell:
    """A task at a level. With `novel`, its substitute is one that training never shows."""

    task: str
    level: str
    novel: bool = False

    def __post_init__(self) -> None:
        if self.task not in TASKS:
            raise UsageError(f"There is no task '{self.task}'. {suggest(self.task, TASKS)}")
        if self.level not in LEVELS:
            raise UsageError(f"There is no level '{self.level}'. {suggest(self.level, LEVELS)}")
        if self.novel and self.level not in TASKS[self.task].novel:
            raise UsageError(f"{self.task} has no novel substitute at {self.level}.")

    @property
    def key(self) -> str:
        return f"{self.task}/{self.level}" + "/novel" * self.novel

    @property
    def max_steps(self) -> int:
        return _SPARE_STEPS + sum(SKILLS[skill][1] for skill in TASKS[self.task].skills)

    def rival(self, seed: int) -> str:
        """The other task on the table in this seed's episode. Its video is the wrong one."""
        rivals = rivals_of(TASKS[self.task])
        return rivals[seed_from("rival", int(seed)) % len(rivals)].name


def cells(tasks: Iterable[str], novel: bool = False) -> list[Cell]:
    return [Cell(task, level, novel) for task in tasks for level in LEVELS[2 * novel :]]


def identity() -> dict[str, str | int]:
    """What decides an episode, beside the simulator and the seed."""
    return {"world": VERSION, "tasks": fingerprint([task.model_dump() for task in TASKS.values()])}
