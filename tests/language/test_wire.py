"""What goes on the wire is what the vendors' own SDKs send, and does not change unnoticed."""

import pytest

from rungwise.core.fingerprint import fingerprint
from rungwise.language import Message, Prompt, Sampling
from rungwise.language.exchange import GENERATION_VERSION
from support.servers import AnthropicServer, GeminiServer, OpenAIServer
from support.sums import Sums

TURNS = [
    {"role": "user", "content": "1 + 1"},
    {"role": "assistant", "content": "2"},
    {"role": "user", "content": "2 + 2"},
]


class Fixed(Sums):
    def prompts(self, item, settings):
        history = [Message(**turn) for turn in TURNS[:2]]
        return [Prompt("2 + 2", "Add.", history, Sampling(max_tokens=2000, stop=["END"]))]


def ask_openai(url):
    from openai import OpenAI

    OpenAI(base_url=url, api_key="a-test-key").chat.completions.create(
        model="m",
        messages=[{"role": "system", "content": "Add."}, *TURNS],
        max_tokens=2000,
        temperature=0,
        top_p=1,
        stop=["END"],
        reasoning_effort="low",
    )


def ask_anthropic(url):
    from anthropic import Anthropic

    Anthropic(base_url=url, api_key="a-test-key").messages.create(
        model="m",
        system="Add.",
        messages=TURNS,
        max_tokens=2000,
        stop_sequences=["END"],
        thinking={"type": "adaptive"},
        output_config={"effort": "low"},
    )


def ask_gemini(url):
    from google.genai import Client

    with Client(api_key="a-test-key", vertexai=False, http_options={"base_url": url}) as client:
        client.models.generate_content(
            model="m",
            contents=[
                {"role": t["role"].replace("assistant", "model"), "parts": [{"text": t["content"]}]}
                for t in TURNS
            ],
            config={
                "system_instruction": "Add.",
                "max_output_tokens": 2000,
                "temperature": 0,
                "top_p": 1,
                "stop_sequences": ["END"],
                "thinking_config": {"thinking_level": "LOW"},
            },
        )


def in_one_spelling(value):
    """Google's API takes each name in snake case and in camel case, and its SDK sends both."""
    if isinstance(value, dict):
        return {k.replace("_", "").lower(): in_one_spelling(v) for k, v in value.items()}
    return value


def run(lab, vendor, server):
    return lab.run(
        f"{vendor}:m", url=server.url, benchmark=Fixed(), limit=1, reasoning_effort="low"
    )


@pytest.mark.parametrize(
    ("vendor", "kind", "ask", "headers"),
    [
        ("openai", OpenAIServer, ask_openai, ["authorization"]),
        ("anthropic", AnthropicServer, ask_anthropic, ["authorization", "anthropic-version"]),
        ("gemini", GeminiServer, ask_gemini, ["x-goog-api-key"]),
    ],
)
def test_the_request_is_the_one_that_the_sdk_sends(lab, monkeypatch, vendor, kind, ask, headers):
    monkeypatch.setenv(f"{vendor.upper()}_API_KEY", "a-test-key")
    with kind() as server:
        run(lab, vendor, server)
        ask(server.url)
    ours, theirs = server.calls
    spelt = in_one_spelling if vendor == "gemini" else dict
    assert (ours.path, spelt(ours.body)) == (theirs.path, spelt(theirs.body))
    assert [ours.headers[name] for name in headers] == [theirs.headers[name] for name in headers]


def test_requests_and_their_keys_are_those_of_this_generation_version(lab):
    """If this fails, stored responses are stale or out of reach: undo, or raise the version."""
    seen = []
    for vendor, kind in [
        ("openai", OpenAIServer),
        ("anthropic", AnthropicServer),
        ("gemini", GeminiServer),
    ]:
        with kind() as server:
            seen += [run(lab, vendor, server).trials.record[0], server.calls[0].body]
    assert (GENERATION_VERSION, fingerprint(seen)) == (1, "f82e1b822e10e3d3459596cd")
