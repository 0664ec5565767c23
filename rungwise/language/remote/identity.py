"""Which weights a server says that it has, and what it last said when it cannot be asked."""

import re
import time
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from rungwise.core.errors import ModelUnavailableError
from rungwise.core.fingerprint import fingerprint
from rungwise.core.model import ModelIdentity
from rungwise.core.settings import validated
from rungwise.core.store import Store
from rungwise.language.remote.client import endpoint_for
from rungwise.language.remote.dialect import Dialect, Json
from rungwise.language.remote.endpoint import NoReplyError
from rungwise.language.remote.openai import OpenAI
from rungwise.language.settings import LanguageModelSettings

_TIMEOUT_S = 5.0
_CLOCK_SKEW_S = 15 * 60
# The fields of a model's description that name weights. Others, such as vLLM's `permission`,
# differ on every call.
_NAMES_WEIGHTS = re.compile(
    r"(\w+_)?(root|parent|digest|sha|sha256|hash|revision|commit|version|fingerprint|checkpoint"
    r"|path|quantization|slug|size|n_params|modified_at)"
)
# These stay the same when a checkpoint is overwritten with a later one.
_OUTLASTS_WEIGHTS = {"id", "root", "parent", "path", "model_path", "size", "n_params"}
_CONTEXT_FIELDS = ("max_model_len", "context_length", "max_input_tokens", "inputTokenLimit")


@dataclass(frozen=True)
class ServerIdentity:
    identity: ModelIdentity
    # True if the revision is what the server said on an earlier day, and not now.
    remembered: bool = False


def identify(dialect: Dialect, store: Store, *, ask: bool = True) -> ServerIdentity:
    address = endpoint_for(dialect).address()
    state_name = f"servers/{fingerprint([dialect.vendor, address, dialect.name])}"
    last = store.read_state(state_name)
    description = _describe(dialect) if ask else None
    if description is not None:
        known = _knowledge(dialect.name, description, last)
        if known != last:
            store.write_state(state_name, known)
    else:
        known = last or {"reported": {}, "facts": {}}
    declared, reported = dialect.settings.revision, known["reported"]
    caveat = None
    if remembered := description is None and bool(reported):
        caveat = "The server cannot be asked, so its weights are taken to be those last seen."
    elif not declared and not reported:
        caveat = "The server does not say which weights it has, and no `revision` is declared."
    elif not declared and reported.keys() <= _OUTLASTS_WEIGHTS:
        caveat = "The server gives only a name for its weights, and no `revision` is declared."
    revision = "+".join(filter(None, [declared, reported and fingerprint(reported)])) or None
    facts = {"endpoint": address, **reported, **known["facts"]}
    return ServerIdentity(ModelIdentity(revision=revision, facts=facts, caveat=caveat), remembered)


def listed_models(settings: Json) -> list[str]:
    """The names of the models at an OpenAI-compatible server, given a model's `settings`."""
    dialect = OpenAI("", validated(LanguageModelSettings, settings))
    try:
        return [str(model["id"]) for model in _get_models(dialect)["data"]]
    except NoReplyError as error:
        cause = str(error)
    except (LookupError, TypeError):
        cause = "the reply is no list of models"
    address = endpoint_for(dialect).address()
    raise ModelUnavailableError(f"Cannot list the models at {address}: {cause}.")


def _describe(dialect: Dialect) -> Json | None:
    try:
        return dialect.description(_get_models(dialect))
    except (NoReplyError, LookupError, TypeError, AttributeError):
        return None


def _get_models(dialect: Dialect) -> Json:
    with closing(endpoint_for(dialect)) as endpoint:
        reply = endpoint.request(dialect.model_path, None, _TIMEOUT_S)
    if reply.status != 200:
        raise NoReplyError(f"HTTP {reply.status}", connected=True)
    return reply.json()


def _knowledge(name: str, description: Json, last: Json | None) -> dict[str, Any]:
    meta = description.get("meta")  # llama.cpp's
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
    facts = {"context_tokens": window} if window else {}
    return {"reported": reported, "facts": facts, "first_seen": first_seen}


def _dates_the_weights(fields: Json, first_seen: Json) -> bool:
    """Whether `created` tells of new weights. Most servers give the time of the call or of their
    start, so it counts only from Ollama, or once it has changed to a date that cannot be either."""
    created = fields.get("created")
    if not isinstance(created, int | float):
        return False
    if fields.get("owned_by") == "library":
        return True
    could_be_a_clock = first_seen["at"] - _CLOCK_SKEW_S <= created <= time.time() + _CLOCK_SKEW_S
    return created != first_seen["created"] and not could_be_a_clock
