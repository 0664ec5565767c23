"""The tasks of LIBERO-Gen Chain: single steps in one scene, and pairs of them in order."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rungwise.benchmarks.libero.tasks.problem import Atom, Problem, Region
from rungwise.benchmarks.libero.tasks.task import (
    BURNER,
    CABINET,
    CABINET_TOP,
    FIXTURE_REGIONS,
    FIXTURES,
    MIDDLE_DRAWER,
    PLATE,
    STOVE,
    TABLE,
    TOP_DRAWER,
    Kind,
    Task,
    numbered,
    on_table,
)

_BOWL, _CHEESE, _BOTTLE, _RACK = (
    "akita_black_bowl_1",
    "cream_cheese_1",
    "wine_bottle_1",
    "wine_rack_1",
)
_STOVE_FRONT, _SHELF = f"{TABLE}_stove_front_region", f"{_RACK}_top_region"
_MOVABLE = {_BOWL: "bowl", _CHEESE: "cream cheese", _BOTTLE: "wine bottle"}
_HOMES = {
    _BOTTLE: on_table("wine_bottle_region", -0.2, -0.05),
    _BOWL: on_table("akita_black_bowl_region", -0.09, 0),
    PLATE: on_table("plate_region", 0.05, -0.02),
    _CHEESE: on_table("cream_cheese_region", -0.05, 0.13),
    CABINET: on_table("cabinet_region", 0.03, -0.24, yaw=(math.pi, math.pi)),
    STOVE: on_table("stove_region", -0.41, 0.21),
    _RACK: on_table("wine_rack_region", -0.26, -0.26, yaw=(math.pi, math.pi)),
}
_REGIONS = (
    *_HOMES.values(),
    on_table("stove_front_region", -0.05, 0.21, half=(0.04, 0.04)),
    *FIXTURE_REGIONS,
    Region("top_region", _RACK),
)
_START = tuple(Atom("On", name, home.id) for name, home in _HOMES.items())
# The order decides which of two like tasks gets the suffix.
_TARGETS = {
    _BOWL: "in the bowl",
    _CHEESE: "on the cream cheese",
    BURNER: "on the stove",
    _STOVE_FRONT: "in front of the stove",
    PLATE: "on the plate",
    CABINET_TOP: "on top of the cabinet",
}
# Instructions use other words than file names do.
_SPOKEN = {
    "in the bowl": "on the bowl",
    "on top of the cabinet": "on the top of the drawer",
    "middle drawer of the cabinet": "middle layer of the drawer",
    "top drawer": "top layer of the drawer",
}


class Step(NamedTuple):
    atom: Atom
    words: str  # as in file names


def _put(name: str, target: str, where: str) -> Step:
    atom = Atom("In" if target in (TOP_DRAWER, MIDDLE_DRAWER) else "On", name, target)
    return Step(atom, f"put the {_MOVABLE[name]} {where}")


_BASIC = [_put(a, b, where) for a in _MOVABLE for b, where in _TARGETS.items() if a != b]
_ONTO_RACK = _put(_BOTTLE, _SHELF, "on the rack")
_PUSH = Step(Atom("On", PLATE, _STOVE_FRONT), "push the plate to the front of the stove")
_OPEN_TOP = Step(Atom("Open", TOP_DRAWER), "open the top drawer")
_OPEN_MIDDLE = Step(Atom("Open", MIDDLE_DRAWER), "open the middle drawer of the cabinet")
_TURN_ON = Step(Atom("Turnon", STOVE), "turn on the stove")
_FIRST_STEPS = (*_BASIC, _ONTO_RACK, _PUSH, _OPEN_TOP, _OPEN_MIDDLE, _TURN_ON)
_HELD_OUT = {
    (_OPEN_MIDDLE.atom, Atom("On", _CHEESE, BURNER)),
    (_OPEN_TOP.atom, Atom("On", _BOTTLE, CABINET_TOP)),
    (_PUSH.atom, Atom("On", _BOWL, PLATE)),
    (_TURN_ON.atom, Atom("On", _BOWL, BURNER)),
    (_ONTO_RACK.atom, Atom("On", _BOWL, CABINET_TOP)),
    (Atom("On", _CHEESE, PLATE), Atom("On", _BOWL, _CHEESE)),
    (Atom("On", _BOWL, PLATE), Atom("On", _CHEESE, _BOWL)),
    (Atom("On", _BOWL, CABINET_TOP), Atom("On", _CHEESE, PLATE)),
    (Atom("On", _CHEESE, CABINET_TOP), Atom("On", _BOTTLE, _BOWL)),
    (Atom("On", _BOTTLE, _STOVE_FRONT), Atom("On", _BOWL, BURNER)),
}


def chain_tasks() -> list[Task]:
    """462 training tasks and 10 held-out ones, under their published names."""
    first_steps = [_task("first_step", step.words, [step]) for step in _FIRST_STEPS]
    chains = [
        _task("chain", f"{first.words} and then {second.words}", [first, second])
        for first in _FIRST_STEPS
        for second in _following(first, roomy=True)
    ]
    insides = [
        _task("chain", f"{opening.words} and {inside.words}", [inside])
        for opening in (_OPEN_TOP, _OPEN_MIDDLE)
        for inside in (_put(name, opening.atom.subject, "inside") for name in _MOVABLE)
    ]
    return list(numbered([*first_steps, *_second_steps(), *chains, *insides]))


def _following(first: Step, *, roomy: bool) -> Iterator[Step]:
    """The basic moves that may follow, and those onto the spot that `first` left free."""
    _, moved, onto = first.atom
    candidates = list(_BASIC)
    if moved in _MOVABLE:
        vacated = _HOMES[moved].resized() if roomy else _HOMES[moved]
        candidates += [_put(a, vacated.id, f"on the {_MOVABLE[moved]} region") for a in _MOVABLE]
    for step in candidates:
        _, name, target = step.atom
        pulls_from_under = name == onto and (name == _CHEESE or target == moved)
        if name != moved and target != onto and not pulls_from_under:
            yield step


def _second_steps() -> Iterator[Task]:
    for first in (step for step in _FIRST_STEPS if step not in (_ONTO_RACK, _OPEN_MIDDLE)):
        steps = [s for s in _following(first, roomy=False) if s.atom.subject != first.atom.target]
        if first.atom.subject != _BOTTLE:
            steps.append(_ONTO_RACK)
        if first == _OPEN_TOP:
            steps += [_put(name, TOP_DRAWER, "in the top drawer") for name in _MOVABLE]
        if first.atom.target:
            after = [first.atom if atom.subject == first.atom.subject else atom for atom in _START]
        else:
            after = [*_START, first.atom]
        yield from (_task("second_step", step.words, [step], after) for step in steps)


def _task(kind: Kind, words: str, steps: Sequence[Step], init: Sequence[Atom] = _START) -> Task:
    goal, language = tuple(step.atom for step in steps), words.capitalize()
    for written, spoken in _SPOKEN.items():
        language = language.replace(written, spoken)
    named = dict.fromkeys(name for atom in goal for name in atom[1:] if name)
    resized = (home.resized() for home in _HOMES.values())
    problem = Problem(
        language=language,
        regions=(*_REGIONS, *(region for region in resized if region.id in named)),
        fixtures=FIXTURES | {_RACK: "wine_rack"},
        objects={name: name[:-2] for name in (*_MOVABLE, PLATE)},
        of_interest=tuple(named),
        init=tuple(init),
        goal=goal,
    )
    return Task(words.replace(" ", "_"), problem, kind, held_out=goal in _HELD_OUT)
