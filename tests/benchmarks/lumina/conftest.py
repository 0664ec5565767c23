import pytest

from rungwise.benchmarks.lumina import BENCHMARK
from rungwise.lab.planner import evaluate
from rungwise.language import LanguageModels
from rungwise.language.remote import client
from support.language import Lab


@pytest.fixture
def play(tmp_path, monkeypatch):
    """Runs `lumina` in one store, for a reference or against a stand-in server."""
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setattr(client, "FIRST_BACKOFF_S", 0.002)
    lab = Lab(tmp_path / "home")

    def run(who, *, model=None, name="m", limit=None, budget=None, act=evaluate, **settings):
        spec, url = (who, {}) if isinstance(who, str) else (f"openai:{name}", {"url": who.url})
        request = {"profile": "smoke", "settings": settings, "limit": limit}
        with LanguageModels(budget) as models:
            own = url | (model or {})
            return act(lab.evaluation(models, spec, benchmark=BENCHMARK, request=request, **own))

    return run
