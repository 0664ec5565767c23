"""What a response cost, by the user's prices or the vendor's list, and charging it to a budget."""

from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

from rungwise.core.errors import RunStoppedError
from rungwise.core.store import Store
from rungwise.language.budget import Budget
from rungwise.language.remote.caps import Cap
from rungwise.language.remote.provider import Provider
from rungwise.language.types import Query, Response

# gpt-4o-mini bills an image at about 33 times gpt-4o's tokens: a base, and up to eight tiles.
_GPT_4O_MINI_IMAGE_TOKENS = 2833 + 8 * 5667


class Prices:
    def __init__(self, provider: Provider) -> None:
        self._name = provider.name.removeprefix("models/")  # as Gemini's own list writes it
        self._vendor, self._address = provider.vendor, provider.address()
        self._input = provider.settings.input_usd_per_mtok
        self._output = provider.settings.output_usd_per_mtok
        self.image_tokens = _GPT_4O_MINI_IMAGE_TOKENS if "gpt-4o-mini" in self._name else None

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

        audio = response.input_audio_tokens
        # The cached share of the audio is not recorded, so assume the lowest, which costs most.
        others = (response.input_tokens or 0) - (response.cache_read_tokens or 0)
        try:
            usage = Usage(
                input_tokens=response.input_tokens,
                input_audio_tokens=audio,
                cache_audio_read_tokens=audio and max(audio - others, 0),
                cache_read_tokens=response.cache_read_tokens,
                cache_write_tokens=response.cache_write_tokens,
                output_tokens=response.output_tokens,
            )
            when = datetime.fromtimestamp(response.made_at, UTC) if response.made_at else None
            price = calc_price(usage, self._name, genai_request_timestamp=when, **provider)
        except (LookupError, ValueError):  # not listed, or counts that contradict each other
            return None
        return float(price.total_price)


class Hold(NamedTuple):
    """A reservation of the maximum cost of one try of a request."""

    cap: Cap
    usd: float
    day: str
    # Why the cap is lower than was asked for. It is raised if the response reaches that cap.
    shortage: RunStoppedError | None


class Account:
    """Charges every try to the budget, since one that times out or breaks off is billed too."""

    def __init__(self, prices: Prices, budget: Budget, store: Store) -> None:
        self._prices, self._budget, self._store = prices, budget, store

    def hold(self, query: Query, cap: Cap) -> Hold:
        """Reserve a request's cost, lowering a default cap if the remaining budget requires it."""
        shortage = None
        while True:
            usd = self._max_usd(query, cap) if self._budget.is_limited else 0.0
            try:
                return Hold(cap, usd, self._budget.hold(self._store, usd), shortage)
            except RunStoppedError as error:
                if query.default_cap is None or cap.tokens <= query.default_cap:
                    raise
                shortage = shortage or error
                cap = Cap(max(cap.tokens // 2, query.default_cap), "budget")

    def settle(self, query: Query, hold: Hold, response: Response | None, *, billed: bool) -> None:
        """Charge a finished try. If it may be billed with unknown usage, charge the maximum."""
        usd = self._prices.cost_usd(response) if response else None
        if usd is None:
            usd = self._max_usd(query, hold.cap) if billed else 0.0
        self._budget.settle(self._store, hold.day, hold.usd, usd)

    def _max_usd(self, query: Query, cap: Cap) -> float:
        largest = query.largest_response(cap.tokens, self._prices.image_tokens)
        return self._prices.cost_usd(largest) or 0.0
