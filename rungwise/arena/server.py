"""Listens for raters."""

import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress

import uvicorn

from rungwise.arena.app import build_app
from rungwise.arena.guard import invitation_token, is_loopback
from rungwise.arena.lineup import Lineup
from rungwise.core.errors import UsageError
from rungwise.core.store import Store


def serve(
    store: Store,
    lineups: Sequence[Lineup],
    *,
    host: str = "127.0.0.1",
    port: int = 8700,
    invite: bool = False,
    announce: Callable[[str], None] = print,
) -> None:
    """Serves until interrupted. `announce` gets the link to open, as soon as it works."""
    token = invitation_token(store) if invite or not is_loopback(host) else None
    app = build_app(store, lineups, token)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise UsageError(f"Cannot listen on {host}:{port} ({cause}). Try --port.") from None
    name = socket.gethostname() if host in ("0.0.0.0", "::") else host
    address = f"[{name}]" if ":" in name else name
    query = f"?invitation={token}" if token else ""
    announce(f"http://{address}:{listener.getsockname()[1]}/{query}")
    # An access log would hold the token.
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=5
    )
    with listener, suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
