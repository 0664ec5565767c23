"""The pinned download, against a local server that holds the real proof split."""

import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from rungwise.benchmarks.harp.official import BASE_URL_VARIABLE, SPLITS, download
from rungwise.core.errors import RungwiseError

PROOFS = SPLITS["harp-proof"]


@pytest.fixture
def server(shared_data, tmp_path, monkeypatch):
    shutil.copyfile(shared_data(f"harp/{PROOFS.file}"), tmp_path / PROOFS.file)
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        monkeypatch.setenv(BASE_URL_VARIABLE, f"http://127.0.0.1:{http.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield http
        http.shutdown()


def test_a_download_is_kept_and_fetched_again_only_if_damaged(server, tmp_path):
    original = (tmp_path / PROOFS.file).read_bytes()
    path = download(PROOFS, tmp_path / "kept")
    path.write_bytes(original[:-1])
    assert download(PROOFS, tmp_path / "kept").read_bytes() == original
    (tmp_path / PROOFS.file).unlink()
    assert download(PROOFS, tmp_path / "kept") == path


def test_a_file_with_another_hash_is_not_kept(server, tmp_path):
    with (tmp_path / PROOFS.file).open("ab") as file:
        file.write(b"\0")
    with pytest.raises(RungwiseError, match=f"should be {PROOFS.blob_id}"):
        download(PROOFS, tmp_path / "kept")
    assert not (tmp_path / "kept").exists()


def test_without_a_network_the_error_names_the_way_out(server, tmp_path):
    with pytest.raises(RungwiseError, match=r"HARP\.jsonl\.zip.*not found.*--source"):
        download(SPLITS["harp"], tmp_path / "kept")
    server.shutdown()
    server.server_close()
    with pytest.raises(RungwiseError, match=r"refused.*--source PATH"):
        download(PROOFS, tmp_path / "kept")
