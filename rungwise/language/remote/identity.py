"""A server's metadata about its model. While the server is down, the last stored copy is used."""

import re
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from rungwise.core.errors import ModelUnavailableError
from rungwise.core.model import ModelIdentity
from rungwise.core.settings import validated
from rungwise.core.store import Store
from rungwise.core.store.fingerprint import fingerprint
from rungwise.language.remote.caps import Limits
from rungwise.language.remote.client import key_advice, unreachable
from rungwise.language.remote.endpoint import Json, NoReplyError
from rungwise.language.remote.ollama import Ollama
from rungwise.language.remote.openai import OpenAI, OpenAIResponses
from rungwise.language.remote.provider import Provider
from rungwise.language.settings import LanguageModelSettings

_TIMEOUT_S = 5.0
_CLOCK_SKEW_S = 15 * 60
# The fields of a model's description that name weights. Others, such as vLLM's `permission`,
# differ on every call.
_NAMES_WEIGHTS = re.compile(
    r"(\w+_)?(root|parent|digest|sha|sha256|hash|revision|commit|version|fingerprint|checkpoint"
    r"|path|quantization|slug|size|n_params|modified_at)"
)
# Only these are sure to change when a checkpoint is overwritten with a later one.
_PROVES_WEIGHTS = re.compile(r"(\w+_)?(digest|sha|sha256|hash|commit)")
_DATED_NAME = re.compile(r"-\d{4}-?\d\d-?\d\d$")
_CONTEXT_FIELDS = (
    "max_model_len",
    "context_length",
    "max_input_tokens",
    "inputTokenLimit",
    "n_ctx",
)
_OUTPUT_FIELDS = ("max_tokens", "max_completion_tokens", "outputTokenLimit")
_SOFTWARE = ("vllm", "sglang", "llamacpp", "ollama")  # as `owned_by` gives them
_OLLAMAS_FIELDS = {"id", "object", "created", "owned_by"}


@dataclass(frozen=True)
class Report:
    identity: ModelIdentity
    # Whether the revision is sure to change with the weights, so that no probe is needed.
    is_proof: bool
    # Why the server cannot be used now, if it cannot.
    unavailable: ModelUnavailableError | None = None


def report_of(provider: Provider, store: Store) -> Report:
    state_name = f"servers/{fingerprint([provider.vendor, provider.unsafe_address, provider.name])}"
    last, who = store.read_state(state_name), f"{provider.name} at {provider.address()}"
    known, unavailable = last or {"reported": {}, "facts": {}}, None
    if provider.takes_a_key and not provider.key:
        unavailable = ModelUnavailableError(
            f"{who} needs a key in {provider.key_env}. For a server of your own, set "
            f"{provider.url_env} or the model's `url`."
        )
    else:
        try:
            if (known := _knowledge(provider.name, _description(provider), last)) != last:
                store.write_state(state_name, known)
        except NoReplyError as error:
            cause = provider.without_secrets(str(error))
            if not error.connected:
                unavailable = unreachable(who, cause)
            elif known["reported"]:  # some servers have no list of models, but this one had
                unavailable = ModelUnavailableError(
                    f"Cannot confirm which weights {who} has: {cause}. {key_advice(provider)}"
                )
    declared, reported = provider.settings.revision, known["reported"]
    revision = "+".join(filter(None, [declared, reported and fingerprint(reported)])) or None
    is_pinned = provider.is_vendor_api and _DATED_NAME.search(reported.get("id", provider.name))
    has_digest = not unavailable and any(map(_PROVES_WEIGHTS.fullmatch, reported))
    facts = {"endpoint": provider.address(), **reported, **known["facts"]}
    if facts.get("software") == "ollama":
        extra = provider.settings.extra_body
        if window := extra.get("num_ctx") or extra.get("options", {}).get("num_ctx"):
            facts["context_tokens"] = window
    identity = ModelIdentity(revision=revision, facts=facts)
    return Report(identity, bool(declared or is_pinned or has_digest), unavailable)


def facts_of(provider: Provider) -> Json:
    """What a server that is running says of its window and its software."""
    with suppress(NoReplyError):
        facts: Json = _knowledge(provider.name, _description(provider), None)["facts"]
        return facts
    return {}


def limits_in(facts: Json, settings: LanguageModelSettings) -> Limits:
    window = facts.get("context_tokens") or settings.context_tokens
    return Limits(window, facts.get("max_output_tokens"))


def adapted(provider: Provider, facts: Json) -> Provider:
    """The provider that fits the server's software, and for the API that the settings ask for."""
    kind, software = type(provider), facts.get("software")
    if kind is OpenAI and software == "ollama":
        kind = Ollama
    elif provider.settings.api == "responses":
        kind = OpenAIResponses
    return kind(provider.name, provider.settings, software)


def listed_models(settings: Json) -> list[str]:
    """The names of the models at an OpenAI-compatible server, given a model's `settings`."""
    provider = OpenAI("", validated(LanguageModelSettings, settings))
    try:
        return [str(model["id"]) for model in _get(provider, provider.model_path)["data"]]
    except NoReplyError as error:
        cause = provider.without_secrets(str(error))
    except (LookupError, TypeError):
        cause = "the reply is no list of models"
    raise ModelUnavailableError(f"Cannot list the models at {provider.address()}: {cause}.")


def _description(provider: Provider) -> Json:
    try:
        description = provider.description(_get(provider, provider.model_path))
        may_be_ollama = provider.vendor == "openai" and description.keys() <= _OLLAMAS_FIELDS
    except (LookupError, TypeError, AttributeError):
        raise NoReplyError("the reply is no list of models", connected=True) from None
    if may_be_ollama and not provider.is_vendor_api:
        return {**description, **_from_ollama(Ollama(provider.name, provider.settings))}
    return description


def _from_ollama(ollama: Ollama) -> Json:
    """The model's description from Ollama. Empty if the server is not Ollama."""
    found: dict[str, Any] = {}
    with suppress(NoReplyError, LookupError, TypeError):
        # It is part of the revision, since the compatible API's responses may be of cut prompts.
        if _get(ollama, "/api/version")["version"]:
            found = {"owned_by": "ollama", "api_version": "native"}
            listed = ollama.description(_get(ollama, ollama.model_path))
            found |= {"digest": listed["digest"], "capabilities": listed.get("capabilities")}
    return found


def _get(provider: Provider, path: str) -> Json:
    with closing(provider.endpoint()) as endpoint:
        reply = endpoint.request(path, None, _TIMEOUT_S)
    if reply.status != 200:
        raise NoReplyError(f"HTTP {reply.status}", connected=True)
    return reply.json()


def _knowledge(name: str, description: Json, last: Json | None) -> dict[str, Any]:
    meta = description.get("meta") or description.get("top_provider")  # llama.cpp, OpenRouter
    fields = {**(meta if isinstance(meta, dict) else {}), **description}
    reported: dict[str, Any] = {
        key: value
        for key, value in fields.items()
        if (key == "id" or _NAMES_WEIGHTS.fullmatch(key))
        and isinstance(value, str | int)
        and value not in (name, "")
    }
    created = fields.get("created")
    first_seen = last["first_seen"] if last else {"at": time.time(), "created": created}
    if _dates_the_weights(fields, first_seen):
        reported["created"] = created
    window = next(filter(None, map(fields.get, _CONTEXT_FIELDS)), None)
    output = next(filter(None, map(fields.get, _OUTPUT_FIELDS)), None)
    facts: dict[str, Any] = {
        "context_tokens": window,
        "max_output_tokens": output,
        "trained_context_tokens": fields.get("n_ctx_train"),
    }
    facts = {name: tokens for name, tokens in facts.items() if isinstance(tokens, int)}
    if fields.get("owned_by") in _SOFTWARE:
        facts["software"] = fields["owned_by"]
    if facts.get("software") == "ollama" and fields.get("capabilities"):
        facts["capabilities"] = ", ".join(map(str, fields["capabilities"]))
    return {"reported": reported, "facts": facts, "first_seen": first_seen}


def _dates_the_weights(fields: Json, first_seen: Json) -> bool:
    """Whether `created` changes with the weights.

    Most servers give the time of the call or of their start, so it counts only from Ollama, or once
    it has changed to a date that cannot be either.
    """
    created = fields.get("created")
    if not isinstance(created, int | float):
        return False
    if fields.get("owned_by") in ("library", "ollama"):
        return True
    could_be_a_clock = first_seen["at"] - _CLOCK_SKEW_S <= created <= time.time() + _CLOCK_SKEW_S
    return created != first_seen["created"] and not could_be_a_clock
