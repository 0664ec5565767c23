"""JSON over pooled HTTP connections to one server, with its credentials kept out of all messages.

The three APIs are each one POST of plain JSON, so the vendors' SDKs are not used: they take one to
two CPU-seconds to import and several times the CPU for each request (perf/harness_clients.py).
Tests check that they would send the same requests.
"""

import json
import ssl
from base64 import b64encode
from collections.abc import Mapping
from functools import cached_property
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from rungwise.language.settings import SECRET_NAME

if TYPE_CHECKING:
    import urllib3

MAX_REPLY_BYTES = 64 * 2**20
_CONNECT_TIMEOUT_S = 4.0
# Local servers are given keys such as `x` or `EMPTY`. Hiding those would garble messages.
_SHORTEST_KEY = 6


class NoReplyError(Exception):
    def __init__(self, cause: str, *, connected: bool) -> None:
        super().__init__(cause)
        self.connected = connected


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    def json(self) -> dict[str, Any]:
        """The body, or nothing if it is not a JSON object."""
        try:
            value = json.loads(self.body.decode(errors="replace"))
        except (ValueError, RecursionError):
            return {}
        return value if isinstance(value, dict) else {}


class Endpoint:
    """Safe in threads."""

    def __init__(
        self, url: str, headers: Mapping[str, str], *, key: str = "", connections: int = 1
    ) -> None:
        self._parts = parts = urlsplit(url)
        self._headers = {"Content-Type": "application/json", "User-Agent": "rungwise", **headers}
        self._connections = connections
        self._base = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        query = parse_qsl(parts.query)
        self._public_query = urlencode([pair for pair in query if not SECRET_NAME.search(pair[0])])
        secrets = [value for name, value in query if SECRET_NAME.search(name)]
        secrets += [unquote(parts.password or parts.username or "")]
        secrets += [key] * (len(key) >= _SHORTEST_KEY)
        if "@" in parts.netloc:
            self._headers["Authorization"] = basic = _basic_credentials(url)
            secrets.append(basic.removeprefix("Basic "))
        forms = {form for s in secrets for form in (s, quote(s, safe=""), json.dumps(s)[1:-1])}
        self._secrets = sorted(filter(None, forms), key=len, reverse=True)

    def address(self, path: str = "") -> str:
        """The URL without credentials."""
        return f"{self._base}{path}?{self._public_query}".rstrip("?")

    @property
    def is_on_this_machine(self) -> bool:
        try:
            address = ip_address(self._parts.hostname or "")
        except ValueError:
            return self._parts.hostname == "localhost"
        return address.is_loopback or address.is_unspecified

    def without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    def request(self, path: str, body: Mapping[str, Any] | None, timeout_s: float) -> Reply:
        """Posts `body`, or gets `path` if there is none."""
        from urllib3 import Timeout, exceptions

        try:
            reply = self._pool.urlopen(
                "GET" if body is None else "POST",
                f"{self._base}{path}?{self._parts.query}".rstrip("?"),
                body=None if body is None else json.dumps(body).encode(),
                headers=self._headers,
                timeout=Timeout(connect=min(timeout_s, _CONNECT_TIMEOUT_S), read=timeout_s),
                retries=False,
                redirect=False,  # the key would go along
                preload_content=False,
            )
            content = reply.read(MAX_REPLY_BYTES)
            if len(content) == MAX_REPLY_BYTES:
                reply.close()
                raise NoReplyError("the reply is larger than 64 MiB", connected=True)
            reply.drain_conn()
        except exceptions.ReadTimeoutError:
            raise NoReplyError(f"no reply within {timeout_s:g} s", connected=True) from None
        except exceptions.HTTPError as error:
            cause = error.__cause__ or error.__context__ or error
            raise NoReplyError(
                self.without_secrets(getattr(cause, "strerror", None) or str(cause)),
                connected=isinstance(error, exceptions.ProtocolError),
            ) from None
        return Reply(reply.status, reply.headers, content)

    def close(self) -> None:
        self._pool.clear()

    @cached_property
    def _pool(self) -> "urllib3.PoolManager":
        from urllib.request import getproxies, proxy_bypass

        import certifi
        import urllib3

        options: dict[str, Any] = {"maxsize": self._connections}
        if self._parts.scheme == "https":
            options["ssl_context"] = ssl.create_default_context()
            options["ssl_context"].load_verify_locations(certifi.where())
        proxy = getproxies().get(self._parts.scheme)
        if not proxy or self.is_on_this_machine or proxy_bypass(self._parts.hostname or ""):
            return urllib3.PoolManager(**options)
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        if "@" in proxy:
            options["proxy_headers"] = {"Proxy-Authorization": _basic_credentials(proxy)}
        return urllib3.ProxyManager(proxy, **options)


def _basic_credentials(url: str) -> str:
    parts = urlsplit(url)
    pair = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    return f"Basic {b64encode(pair.encode()).decode()}"
