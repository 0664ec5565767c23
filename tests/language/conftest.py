import pytest

from rungwise.language.remote import client
from support.language import Lab, add_up
from support.servers import OpenAIServer


@pytest.fixture(autouse=True)
def _no_real_accounts(monkeypatch):
    for vendor in ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "GOOGLE_GEMINI"):
        monkeypatch.delenv(f"{vendor}_API_KEY", raising=False)
        monkeypatch.delenv(f"{vendor}_BASE_URL", raising=False)
    monkeypatch.setattr(client, "FIRST_BACKOFF_S", 0.002)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path / "home")


@pytest.fixture
def server():
    with OpenAIServer(add_up) as running:
        yield running
