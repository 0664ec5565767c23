"""Fixtures that all tests share."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# Two test workers share two cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A background job starts with Ctrl-C ignored, and would pass that on to the runs that we interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    """Finds a real public file in ../shared/data, or skips the test."""

    def find(name):
        path = SHARED_DATA / name
        if not path.exists():
            pytest.skip(f"../shared/data/{name} is absent")
        return path

    return find


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    """An empty working folder with a home of its own, in which to run `rungwise`."""
    from support.labs import Bench

    monkeypatch.chdir(tmp_path)
    for variable in ("RUNGWISE_HOME", "RUNGWISE_LAB", "OPENAI_BASE_URL", "OPENAI_API_KEY"):
        monkeypatch.delenv(variable, raising=False)
    return Bench(tmp_path, monkeypatch, capsys)
