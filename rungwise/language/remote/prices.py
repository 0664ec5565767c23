"""What a response cost, from its token counts and the user's prices or the vendor's list."""

from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from rungwise.language.exchange import Response
from rungwise.language.remote.dialect import Dialect


class Prices:
    def __init__(self, dialect: Dialect, address: str) -> None:
        self._name, self._vendor, self._address = dialect.name, dialect.vendor, address
        self._input = dialect.settings.input_usd_per_mtok
        self._output = dialect.settings.output_usd_per_mtok

    def cost_usd(self, response: Response) -> float | None:
        if response.charged_usd is not None:
            return response.charged_usd
        if response.input_tokens is None or response.output_tokens is None:
            return None
        if self._input is not None and self._output is not None:
            return (
                response.input_tokens * self._input + response.output_tokens * self._output
            ) / 1e6
        return self._listed_usd(response, self._provider) if self._provider else None

    @cached_property
    def _provider(self) -> dict[str, str] | None:
        """Whose list has this model: the host's, or else the vendor's, as behind a proxy."""
        providers = [{"provider_api_url": self._address}]
        if "gpt-oss" not in self._name:  # open weights, which anybody may be serving
            providers.append({"provider_id": self._vendor})
        probe = Response(input_tokens=1, output_tokens=1)
        return next((p for p in providers if self._listed_usd(probe, p) is not None), None)

    def _listed_usd(self, response: Response, provider: dict[str, Any]) -> float | None:
        from genai_prices import Usage, calc_price

        try:
            usage = Usage(
                input_tokens=response.input_tokens,
                cache_read_tokens=response.cache_read_tokens,
                cache_write_tokens=response.cache_write_tokens,
                output_tokens=response.output_tokens,
            )
            when = datetime.fromtimestamp(response.made_at, UTC) if response.made_at else None
            price = calc_price(usage, self._name, genai_request_timestamp=when, **provider)
        except (LookupError, ValueError):  # not listed, or counts that contradict each other
            return None
        return float(price.total_price)
