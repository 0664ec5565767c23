"""Damage is noticed and mended, and a store from another version is neither misread nor changed."""

import json
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rungwise.core.results import (
    current_results,
    damaged_results,
    save_request,
    stored_request,
)
from rungwise.core.store import Store, journal
from rungwise.core.store.artifact import NewerFormatError
from rungwise.core.store.checksum import read_verified, with_checksum
from rungwise.core.utils.files import atomic_writer, is_full_disk
from support.labs import wait_until
from support.scored import ladder, store_result


def remote_store(home, url=None):
    return Store(home, url or f"memory://{uuid.uuid4()}")


def write_one(out):
    out.write_json("value.json", 1)


@given(st.dictionaries(st.text(max_size=6), st.integers() | st.text(), min_size=1), st.data())
def test_no_change_to_one_bit_of_a_stored_file_is_read(tmp_path_factory, value, data):
    file = tmp_path_factory.getbasetemp() / "stored.json"
    stored = bytearray(with_checksum(json.dumps(value)).encode())
    file.write_bytes(stored)
    assert json.loads(read_verified(file)) == value
    stored[data.draw(st.integers(0, len(stored) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    file.write_bytes(stored)
    with pytest.raises(ValueError):  # noqa: PT011 - by the checksum, or as JSON or UTF-8
        json.loads(read_verified(file))


def test_a_changed_score_is_no_result(tmp_path):
    store = Store(tmp_path)
    store_result(store, "m", ladder([3], 4))
    (file,) = store.root.glob("results/*/*/*.json")
    file.write_text(file.read_text().replace('"score":0.75', '"score":0.95'))
    assert current_results(store) == []
    assert damaged_results(store) == [file]


def test_a_result_that_lost_its_checksum_is_damaged(tmp_path):
    store = Store(tmp_path)
    store_result(store, "m", ladder([3], 4))
    (file,) = store.root.glob("results/*/*/*.json")
    file.write_text(read_verified(file))
    assert (current_results(store), damaged_results(store)) == ([], [file])


def test_a_damaged_request_keeps_its_epoch(tmp_path):
    store = Store(tmp_path)
    request = store_result(store, "m", ladder([3], 4), epoch=7).request
    save_request(store, request)
    (file,) = store.root.glob("requests/*/*.json")
    file.write_text(file.read_text().replace('"epoch":7', '"epoch":6'))
    assert stored_request(store, "toy", request.key).epoch == 7


def test_a_damaged_part_has_its_whole_built_again(tmp_path):
    store = Store(tmp_path)
    source = store.cached({"source": 1}, lambda out: out.write_json("source.json", 0))

    def build(out):
        out.uses += [source.id, store.cached({"seed": 0}, write_one).id]
        out.write_json("seeds.json", out.uses[-1])

    identity = {"inputs": {"source": source.digest}}
    (part,) = store.cached(identity, build).manifest.parts
    store.artifact(part).path("value.json").write_text("2")
    assert store.find(identity) is None
    store.cached(identity, build)
    assert store.artifact(part).read_json("value.json") == 1


def test_remote_damage_is_repaired_even_by_a_machine_with_a_valid_copy(tmp_path):
    one = remote_store(tmp_path / "one")
    other = remote_store(tmp_path / "other", str(one.root))
    artifact = one.cached({}, write_one)
    assert artifact.is_intact()
    (artifact.folder / "value.json").write_text("2")
    assert other.find({}) is None
    one.cached({}, write_one)
    assert other.find({}).read_json("value.json") == 1


def test_a_remote_write_that_fails_leaves_the_old_content(tmp_path):
    file = remote_store(tmp_path).root / "state.json"
    file.write_text("old")

    def fail():
        with atomic_writer(file) as opened:
            opened.write(b"ne")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert file.read_text() == "old"


def test_a_remote_journal_sends_what_waits_without_a_further_attempt(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "REMOTE_FLUSH_S", 0.01)
    folder = remote_store(tmp_path).root / "journal"
    with journal.Journal(folder) as writer:
        writer.append("a", {"n": 1})
        assert wait_until(journal.Journal(folder).read, 20) == {"a": {"n": 1}}


def test_a_damaged_stamp_gives_way_to_the_manifests(tmp_path):
    artifact = Store(tmp_path).cached({}, write_one)
    stamp, manifest = tmp_path / "store" / "format.json", artifact.folder / "manifest.json"
    stamp.write_text("{")
    Store(tmp_path).write_state("a", 1)
    assert json.loads(stamp.read_text()) == {"version": 1}

    stamp.write_text("{")
    manifest.write_text(
        with_checksum(json.dumps(json.loads(read_verified(manifest)) | {"format_version": 2}))
    )
    with pytest.raises(NewerFormatError):
        Store(tmp_path)


@pytest.mark.parametrize("kept", ["requests", "artifacts"])
def test_a_young_store_whose_every_file_is_damaged_is_still_a_store(tmp_path, kept):
    store = Store(tmp_path)
    if kept == "requests":
        save_request(store, store_result(Store(tmp_path / "other"), "m", ladder([3], 4)).request)
    else:
        store.cached({}, write_one)
    for file in store.root.rglob("*.json"):
        file.write_text("{")
    assert Store(tmp_path).cached({}, write_one).read_json("value.json") == 1
    assert json.loads((store.root / "format.json").read_text()) == {"version": 1}


def test_a_store_that_is_upgraded_while_open_is_not_written_to(tmp_path):
    store = Store(tmp_path)
    store.write_state("a", 1)
    (store.root / "format.json").write_text('{"version": 2}')
    with pytest.raises(NewerFormatError):
        store.write_state("a", 2)
    assert store.read_state("a") == 1


def test_a_full_disk_is_distinguished_from_other_failures(tmp_path):
    error = RuntimeError("Cannot write the report")
    assert not is_full_disk(error, tmp_path)
    assert not is_full_disk(OSError("disk I/O error"), tmp_path)  # while there is room
    error.__context__ = error
    assert not is_full_disk(error, tmp_path)
    error.__cause__ = OSError(28, "No space left on device")
    assert is_full_disk(error, tmp_path)
