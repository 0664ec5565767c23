"""`rungwise setup libero` takes only files that have the published checksums."""

import hashlib
import json
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from rungwise.benchmarks.libero.official.installation import FILES, LiberoFiles, suite_checksum
from rungwise.core.errors import RungwiseError
from rungwise.core.utils.progress import Progress
from rungwise.remote.simulators import Simulator
from support.libero_assets import SHARED

ASSETS = {"articulated_objects/stove.xml": b"<stove/>", "textures/wood.png": b"wood"}
SUITE = {"bddl_files/view/a.bddl": b"(define)", "init_files/view/a.pruned_init": b"states"}


class Notes(Progress):
    def __init__(self):
        self.notes = []

    def note(self, text):
        self.notes.append(text)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def contents(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


@pytest.fixture
def clones(tmp_path):
    """With the extra files that real copies have."""
    write(tmp_path / "LIBERO/libero/libero/assets", {**ASSETS, ".DS_Store": b"", "more.obj": b""})
    extras = {"bddl_files/view/task_metadata.yaml": b"", "bddl_files/view/._a.bddl": b""}
    write(tmp_path / "bpp/env/libero", {**SUITE, **extras})
    return [tmp_path / "LIBERO", tmp_path / "bpp"]


@pytest.fixture
def files(tmp_path):
    def sha256(content):
        return hashlib.sha256(content).hexdigest()

    listing = f"{sha256(b'(define)')}  a.bddl\n{sha256(b'states')}  a.pruned_init\n"
    checksums = {
        "assets": {name: sha256(content) for name, content in ASSETS.items()},
        "libero_gen": {"view": sha256(listing.encode())},
    }
    (tmp_path / "checksums.json").write_text(json.dumps(checksums))
    (served := tmp_path / "served").mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    yield LiberoFiles(tmp_path / "checksums.json", f"{url}/LIBERO.tar.gz", f"{url}/bpp.tar.gz")
    server.shutdown()
    server.server_close()


@pytest.fixture
def assets(tmp_path):
    (tmp_path / "assets").mkdir()
    return tmp_path / "assets"


INSTALLED = {**ASSETS, "suites/view/a.bddl": b"(define)", "suites/view/a.pruned_init": b"states"}


def test_only_the_listed_files_are_taken_from_clones(files, clones, assets):
    files.collect(assets, clones, Notes())
    assert contents(assets) == INSTALLED


def test_the_publishers_archives_give_the_same_and_are_fetched_once(
    files, clones, assets, tmp_path
):
    for clone in clones:
        shutil.make_archive(tmp_path / "served" / clone.name, "gztar", tmp_path, clone.name)
    files.collect(assets, [], progress := Notes())
    files.collect(assets, [], progress)
    assert contents(assets) == INSTALLED
    assert len(progress.notes) == 2


@pytest.mark.parametrize(("served", "cause"), [(None, "--assets"), (b"<html>", "whole archive")])
def test_a_failed_download_says_so(files, assets, tmp_path, served, cause):
    write(tmp_path / "served", {"LIBERO.tar.gz": served} if served else {})
    with pytest.raises(RungwiseError, match=cause):
        files.collect(assets, [], Notes())


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("wood.png", b"oak", r"wood\.png differs"),
        ("wood.png", None, r"wood\.png is missing"),
        ("a.pruned_init", b"another pickle", "start states of view .* differ"),
        ("a.pruned_init", None, "start states of view .* differ"),
    ],
)
def test_a_changed_or_missing_file_is_refused(
    files, clones, assets, tmp_path, name, content, cause
):
    (file,) = tmp_path.rglob(name)
    file.write_bytes(content) if content else file.unlink()
    with pytest.raises(RungwiseError, match=cause):
        files.collect(assets, clones, Notes())
    assert not list(assets.rglob(name))


def test_a_folder_without_assets_is_named(files, clones, assets):
    with pytest.raises(RungwiseError, match=r"assets are not in .*bpp"):
        files.collect(assets, clones[1:], Notes())


def test_libero_gen_can_be_added_later_and_damage_is_repaired(files, clones, assets):
    files.collect(assets, clones[:1], progress := Notes())
    assert contents(assets) == ASSETS
    assert "1 of LIBERO-Gen's 1 task folders were not found" in progress.notes[0]
    files.collect(assets, clones[1:], Notes())
    write(assets, {"textures/wood.png": b"", "suites/view/a.bddl": b""})
    files.collect(assets, clones, Notes())
    assert contents(assets) == INSTALLED


def test_a_simulator_without_such_files_refuses_a_folder(tmp_path):
    with pytest.raises(RungwiseError, match="takes no --assets"):
        Simulator("toy", (), "pass").set_up(tmp_path, Notes(), copies=[tmp_path])


@pytest.mark.skipif(not SHARED.exists(), reason=f"{SHARED} is absent")
def test_the_shipped_checksums_are_of_the_published_files():
    rows = (SHARED / "upstream_hashes.tsv").read_text().splitlines()
    listed = {row.partition("\tassets/")[2] for row in rows} - {""}
    assert set(FILES.checksums["assets"]) == listed
    for suite in ("libero_goal_chain_selected_view", "libero_spatial_selected_combinations_view"):
        assert (
            suite_checksum(list(SHARED.glob(f"*/{suite}/*")))
            == FILES.checksums["libero_gen"][suite]
        )
