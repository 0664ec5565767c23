"""A request: one model on one dataset of one benchmark, with everything needed to run it again."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from rungwise.core.model import Model
from rungwise.core.store.fingerprint import slug

Profile = Literal["smoke", "cpu", "paper"]


class EarlyStop(BaseModel):
    """Marks a request whose limit is the size at which a comparison was decided."""

    model_config = ConfigDict(frozen=True)

    against: str  # the other model's label
    limit: PositiveInt | None  # the one that was asked for


class Request(BaseModel):
    """One evaluation to run. It is stored, so that the UI can run it again."""

    model_config = ConfigDict(frozen=True)

    benchmark: str
    dataset: str  # the name that results show
    # An absolute path, or a name that the benchmark knows. None is the benchmark's own data.
    source: str | None = None
    profile: Profile = "cpu"
    model: Model
    limit: PositiveInt | None = None
    settings: dict[str, Any] = {}  # laid over the profile's
    epoch: int = 0  # raised by `--fresh`, so that cached attempts are not reused
    stop: EarlyStop | None = Field(default=None, exclude_if=lambda stop: stop is None)

    @property
    def resumed(self) -> "Request":
        """The request as it was before it was stopped early."""
        return (
            self.model_copy(update={"limit": self.stop.limit, "stop": None}) if self.stop else self
        )

    @property
    def key(self) -> str:
        """The Dagster partition that this request fills."""
        return slug(self.dataset, self.profile, self.model.label)

    def __str__(self) -> str:
        return f"{data_name(self.benchmark, self.dataset)} · {self.model.label}"


def data_name(benchmark: str, dataset: str) -> str:
    """`harp · sample`, or one name where a benchmark's own data is named after it."""
    return benchmark if dataset.casefold() == benchmark else f"{benchmark} · {dataset}"
