"""The declared tasks are IG-10K's, and each one's levels make the ladder that they claim to."""

import json
import subprocess
import sys

import numpy as np
import pytest
import yaml

from rungwise.benchmarks.imitator.world import LEVELS, SEEN, TASKS, UNSEEN, Cell, cells, corpus
from rungwise.benchmarks.imitator.world.catalogue import BUILDS, COLOURS, object_named
from rungwise.benchmarks.imitator.world.environment import ImitatorEnv
from rungwise.benchmarks.imitator.world.layout import ROWS_M
from rungwise.benchmarks.imitator.world.skills import BY_NAME
from rungwise.benchmarks.imitator.world.tasks import SKILLS, read_tasks, rivals_of
from rungwise.core.errors import InputError, UsageError

EVALUATED = (*SEEN, *UNSEEN)


def kind_of(name):
    return " ".join(word for word in name.split() if word not in BUILDS | COLOURS)


def swaps(level):
    """Each task, with a thing of its L0 and what replaces it."""
    for task in TASKS.values():
        for novel in {False, bool(task.novel)}:
            before, after = task.placements("L0"), task.placements(level, novel)
            assert task.substitutes(level, novel), task.name
            for role in task.substitutes(level, novel):
                yield task.name, before[role].name, after[role].name


def positions(cell, seed):
    env = ImitatorEnv(cell, image_px=None)
    env.reset(seed=seed)
    return {name: env.world.pose(name).position[:2] for name in env.world.objects}


def test_fifty_tasks_span_twelve_sequences_of_shared_skills():
    assert len(TASKS) == len({task.caption for task in TASKS.values()}) == 50
    assert len({task.skills for task in TASKS.values()}) >= 12
    assert {skill for task in TASKS.values() for skill in task.skills} == {*SKILLS} == {*BY_NAME}


def test_corpora_are_nested_and_no_rival_comes_from_outside_one():
    assert [len(corpus(size)) for size in (15, 30, 45)] == [15, 30, 45]
    assert {*SEEN} < {*corpus(15)} < {*corpus(30)} < {*corpus(45)} == {*TASKS} - {*UNSEEN}
    for names in (SEEN, UNSEEN, corpus(15), corpus(30), corpus(45)):
        assert {rival.name for name in names for rival in rivals_of(TASKS[name])} == {*names}


def test_names_and_splits_are_the_published_ones(shared_data):
    def read(file):
        return json.loads(shared_data(f"ig10k/{file}.json").read_text(encoding="utf-8-sig"))

    def sets(names):
        return {f"{cell.level}_TwoRobot{cell.task}-v1" for cell in cells(names)}

    splits = {f"train_config_{size}": corpus(size) for size in (15, 30, 45)}
    for split, names in (splits | {"test_config_seen": SEEN, "test_config_unseen": UNSEEN}).items():
        assert sets(names) == {entry["repo_id"] for entry in read(f"splits/sim_{split}")}
    links = read("task_mapping")["task_mappings"]
    published = {link["human_task_id"]: {*link["sim_task_id"]} for link in links}
    for task in TASKS.values():
        assert published[f"human_{task.human}"] == sets([task.name])


def test_l2_keeps_the_kind_and_changes_shape_and_colour():
    for task, before, after in swaps("L2"):
        assert kind_of(before) == kind_of(after), task
        assert object_named(before).size_m != object_named(after).size_m, task
        assert not after.endswith(before), task


def test_l3_changes_the_kind_and_the_affordance():
    for task, before, after in swaps("L3"):
        assert kind_of(before) != kind_of(after), task
        assert object_named(before).affordance != object_named(after).affordance, task


def test_novel_substitutes_are_in_no_training_cell_in_any_colour():
    def shape(name):
        return kind_of(name), object_named(name).size_m

    tables = [TASKS[cell.task].placements(cell.level) for cell in cells(TASKS)]
    trained = {each.name for table in tables for each in table.values()}
    for cell in cells(EVALUATED, novel=True):
        task = TASKS[cell.task]
        for role in task.substitutes(cell.level, novel=True):
            name = task.placements(cell.level, novel=True)[role].name
            assert shape(name) not in map(shape, trained), name
            assert cell.level == "L2" or kind_of(name) not in map(kind_of, trained), name


def test_l0_barely_moves_things_and_l1_moves_each_its_own_way():
    names = ("PlaceMugRack.mug", "PlaceMugRack.rack")
    declared = [(ROWS_M["far"], -0.2), (ROWS_M["far"], 0)]

    def offsets(level):
        starts = [positions(Cell("PlaceMugRack", level), seed) for seed in range(20)]
        return np.array([[start[name] for name in names] for start in starts]) - declared

    assert np.abs(offsets("L0")).max() < 0.0101
    moved = offsets("L1")
    lengths = np.linalg.norm(moved, axis=-1)
    assert 0.0399 < lengths.min() < lengths.max() < 0.0701
    assert len({tuple(signs) for signs in np.sign(moved).reshape(20, 4)}) > 6


def test_a_seed_has_one_layout_from_l1_on():
    first, *others = (positions(Cell("PickFood", level), 3) for level in LEVELS[1:])
    for other in (*others, positions(Cell("PickFood", "L3", novel=True), 3)):
        for name in (name for name in first if name.startswith("PickFood")):
            assert other[name] == pytest.approx(first[name], abs=1e-3)


def test_a_table_does_not_tell_which_of_its_tasks_is_wanted():
    mug, towel = Cell("PlaceMugRack", "L2"), Cell("FoldTowel", "L2")
    seed = next(s for s in range(99) if (mug.rival(s), towel.rival(s)) == (towel.task, mug.task))
    one, other = (ImitatorEnv(cell).reset(seed=seed)[0] for cell in (mug, towel))
    assert all(np.array_equal(one[key], other[key]) for key in one)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"do": ["right plaec mug rack"]}, "Did you mean 'place'"),
        ({"do": ["right place mug"]}, "'place' takes 2 of the roles"),
        ({"do": ["place mug rack"]}, "must be an arm"),
        ({"do": []}, "at least 1 item"),
        ({"L3": {"rak": "red plate"}}, "Did you mean 'rack'"),
        ({"things": {"mug": "blue mug", "rack": "red plate at 0"}}, "'blue mug' needs a place"),
        ({"row": "far"}, "needs a task in each row"),
    ],
)
def test_a_faulty_task_is_refused_with_its_cause(tmp_path, change, cause):
    sound = TASKS["PlaceMugRack"].model_dump(mode="json", exclude={"name", "group"})
    file = tmp_path / "tasks.yaml"
    file.write_text(yaml.dump({"mine": {"Sound": sound, "Odd": sound | {"row": "near"} | change}}))
    with pytest.raises(InputError, match=rf"tasks.yaml, (Odd|mine): .*{cause}"):
        read_tasks(file)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda: Cell("PlaceMugRak", "L0"), "Did you mean 'PlaceMugRack'"),
        (lambda: Cell("PlaceMugRack", "L4"), "no level 'L4'"),
        (lambda: Cell("PickWash", "L2", novel=True), "no novel substitute"),
        (lambda: corpus(20), "15, 30 or 45"),
        (lambda: object_named("tall blue mugg"), "Did you mean 'mug'"),
    ],
)
def test_what_does_not_exist_is_named(ask, cause):
    with pytest.raises(UsageError, match=cause):
        ask()


def test_listing_the_tasks_does_not_import_the_simulator():
    code = "import sys, rungwise.benchmarks.imitator.world; sys.exit('mujoco' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
