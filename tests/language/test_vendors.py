"""Each vendor's format, against a loopback server that speaks it."""

import time
from email.utils import formatdate

import pytest

from rungwise.core.errors import ModelUnavailableError, RunStoppedError
from support.language import add_up, shown
from support.servers import AnthropicServer, GeminiServer, OpenAIServer, Raw, Say

SERVERS = {"openai": OpenAIServer, "anthropic": AnthropicServer, "gemini": GeminiServer}


def error(status, message, **fields):
    return Raw(status, {"error": {"message": message, **fields}})


def quota(**violation):
    failure = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [violation]}
    retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.3s"}
    return error(429, "You exceeded your current quota.", details=[failure, retry])


def choice(**message):
    return Raw(200, {"choices": [{"message": message, "finish_reason": "stop"}]})


def one_trial(lab, vendor, respond, **settings):
    with SERVERS[vendor](respond) as server:
        return lab.run(f"{vendor}:m", url=server.url, limit=1, **settings), server.calls


@pytest.mark.parametrize("vendor", SERVERS)
def test_reasoning_is_counted_as_output_and_never_graded(lab, vendor):
    def respond(call):
        return Say(add_up(call), reasoning="Or 7?", output_tokens=5, reasoning_tokens=95)

    result, _ = one_trial(lab, vendor, respond, input_usd_per_mtok=1, output_usd_per_mtok=10)
    trial = result.trials.iloc[0]
    assert trial["metrics.accuracy"] == 1
    assert (trial["usage.output_tokens"], trial["usage.reasoning_tokens"]) == (100, 95)
    assert trial["usage.cost_usd"] == pytest.approx((10 * 1 + 100 * 10) / 1e6)
    assert shown(result, "Reasoning") == "Or 7?"


@pytest.mark.parametrize(
    ("vendor", "reply", "status"),
    [
        ("openai", Say(None), "ok"),
        ("openai", Say("x", "tool_calls"), "ok"),
        ("openai", Say(None, "length", reasoning="hm"), "cut_off"),
        ("openai", Say(None, "content_filter"), "refused"),
        ("openai", choice(content=None, refusal="I cannot."), "refused"),
        ("openai", error(400, "Invalid prompt", code="invalid_prompt"), "refused"),
        ("openai", error(403, "It requires moderation. Your input was flagged"), "refused"),
        ("openai", error(400, "Too long", code="context_length_exceeded"), "too_long"),
        ("openai", error(400, "This model's maximum context length is 4096 tokens"), "too_long"),
        ("openai", error(400, "n_ctx is 512", type="exceed_context_size_error"), "too_long"),
        ("openai", error(200, "The maximum context length is 8192", code=400), "too_long"),
        ("openai", error(200, "Provider returned error", code=502), "error"),
        ("openai", error(400, "Something else"), "error"),
        ("openai", Say("It is", "error"), "error"),
        ("openai", Raw(200, {"choices": []}), "error"),
        ("openai", Raw(200, b"<html>Sign in</html>"), "error"),
        ("openai", Raw(200, b"[" * 100_000), "error"),
        ("openai", Raw(0), "error"),
        ("anthropic", Say(None, "max_tokens", reasoning="hm"), "cut_off"),
        ("anthropic", Say("x", "model_context_window_exceeded"), "cut_off"),
        ("anthropic", Say(None, "refusal"), "refused"),
        ("anthropic", error(400, "prompt is too long: 9 tokens > 8 maximum"), "too_long"),
        ("anthropic", error(529, "Overloaded"), "error"),
        ("gemini", Say(None, "MAX_TOKENS"), "cut_off"),
        ("gemini", Say("x", "CONTINUATION"), "cut_off"),
        ("gemini", Say(None, "RECITATION"), "refused"),
        ("gemini", Raw(200, {"promptFeedback": {"blockReason": "OTHER"}}), "refused"),
        ("gemini", error(400, "The input exceeds the maximum number of tokens"), "too_long"),
    ],
)
def test_every_ending_gets_its_status(lab, vendor, reply, status):
    result, calls = one_trial(lab, vendor, lambda call: reply, retries=1)
    assert list(result.trials.status) == [status]
    assert result.headline.score == (None if status == "error" else 0)
    assert len(calls) == 1 or status == "error"


@pytest.mark.parametrize(
    ("vendor", "reply"),
    [
        ("openai", error(429, "You exceeded your quota", type="insufficient_quota")),
        ("openai", error(200, "Insufficient credits", code=402)),
        ("anthropic", error(402, "Billing")),
        ("anthropic", error(429, "Limit", details={"code": "enforced_spend_limit_reached"})),
        ("anthropic", error(400, "Your credit balance is too low to access the API.")),
        ("gemini", quota(quotaId="GenerateRequestsPerDayPerProjectPerModel")),
        ("gemini", quota(quotaId="RequestsPerMinute", quotaValue="0")),
    ],
)
def test_an_empty_account_stops_the_run_and_keeps_what_was_answered(lab, vendor, reply):
    with SERVERS[vendor](lambda call: reply if call.number == 2 else add_up(call)) as server:
        settings = {"url": server.url, "limit": 4, "concurrency": 1}
        with pytest.raises(RunStoppedError, match="out of credit"):
            lab.run(f"{vendor}:m", **settings)
        assert len(server.calls) == 3
        assert lab.run(f"{vendor}:m", **settings).headline.score == 1
        assert len(server.calls) == 5


@pytest.mark.parametrize(
    ("vendor", "reply"),
    [
        ("openai", lambda: Raw(429, {}, {"Retry-After": "0.3"})),
        ("openai", lambda: Raw(429, {}, {"retry-after-ms": "300", "Retry-After": "60"})),
        ("anthropic", lambda: Raw(529, {}, {"retry-after": formatdate(time.time() + 1.4)})),
        ("gemini", lambda: quota(quotaId="RequestsPerMinute", quotaValue="10")),
    ],
)
def test_the_wait_that_a_server_asks_for_is_kept(lab, vendor, reply):
    result, calls = one_trial(lab, vendor, lambda call: add_up(call) if call.number else reply())
    assert result.headline.score == 1
    assert 0.3 <= calls[1].at - calls[0].at < 30


@pytest.mark.parametrize(
    ("vendor", "reply"),
    [
        ("openai", error(401, "Incorrect API key provided")),
        ("openai", error(404, "The model `m` does not exist")),
        ("anthropic", error(401, "invalid x-api-key")),
        ("gemini", error(400, "API key not valid. Please pass a valid API key.")),
    ],
)
def test_a_wrong_key_or_name_fails_after_one_round(lab, vendor, reply):
    with SERVERS[vendor](lambda call: reply) as server:
        with pytest.raises(ModelUnavailableError, match=f"{vendor.upper()}_API_KEY"):
            lab.run(f"{vendor}:m", url=server.url, concurrency=2)
        assert len(server.calls) <= 2


def test_settings_that_a_reasoning_model_refuses_are_left_out_and_recorded(lab, server):
    def respond(call):
        if "max_tokens" in call.body:
            message = "'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
            return error(400, message)
        if "temperature" in call.body:
            return error(
                400, "Unsupported value: 'temperature' does not support 0 with this model."
            )
        return add_up(call)

    server.respond = respond
    result = lab.run(url=server.url, concurrency=1, limit=4)
    assert result.headline.score == 1
    assert len(server.calls) == 4 + 2
    assert server.calls[-1].body["max_completion_tokens"] == 1024
    assert result.scope.notes == [
        "The model refuses these settings, so they were left out: temperature."
    ]
    assert lab.run(url=server.url, limit=4, label="again").scope.notes == result.scope.notes
    assert len(server.calls) == 6


def test_anthropic_gets_no_sampling_and_the_result_says_so(lab):
    result, calls = one_trial(lab, "anthropic", add_up)
    assert not {"temperature", "top_p"} & calls[0].body.keys()
    assert result.scope.notes[0].endswith("temperature, top_p.")


def test_anthropics_cached_tokens_are_input_at_their_own_price(lab):
    usage = {"input_tokens": 1000, "cache_read_input_tokens": 10_000, "output_tokens": 100}
    reply = Raw(200, {"content": [], "stop_reason": "end_turn", "usage": usage})
    with AnthropicServer(lambda call: reply) as server:
        trial = lab.run("anthropic:claude-sonnet-4-5", url=server.url, limit=1).trials.iloc[0]
    assert trial["usage.input_tokens"] == 11_000
    # The list price of a million: $3 read, $0.30 read from the cache, $15 written.
    assert trial["usage.cost_usd"] == pytest.approx(0.003 + 0.003 + 0.0015)


def test_cost_is_what_the_server_charged_or_else_unknown_and_never_zero(lab):
    charged = Raw(200, choice(content="4").body | {"usage": {"cost": 0.25}})
    assert list(one_trial(lab, "openai", lambda call: charged)[0].trials["usage.cost_usd"]) == [
        0.25
    ]
    assert "usage.cost_usd" not in one_trial(lab, "openai", add_up)[0].trials


def test_a_prompt_that_the_server_cut_in_silence_is_too_long(lab):
    template = "word " * 9000 + "{prompt}"
    for read, status in [(4096, "too_long"), (9020, "ok")]:
        reply = Say("4", input_tokens=read)
        result, _ = one_trial(lab, "openai", lambda _, r=reply: r, prompt_template=template)
        assert list(result.trials.status) == [status]


def test_half_an_emoji_is_stored(lab):
    result, _ = one_trial(lab, "openai", lambda call: add_up(call) + "\ud83d")
    assert result.headline.score == 1


def test_plain_completion_sends_one_text(lab):
    result, (call,) = one_trial(lab, "openai", add_up, api="completion", system_prompt="Add.")
    assert (call.path, call.prompt[:13]) == ("/v1/completions", "Add.\n\nWhat is")
    assert result.headline.score == 1
