"""Watches the model list of a server that speaks the OpenAI format."""

from collections.abc import Iterator

from rungwise.core.model import Model
from rungwise.lab.schema import Watch
from rungwise.lab.watching.sighting import Sighting


def models_at_endpoint(url: str, watch: Watch) -> Iterator[Sighting]:
    from rungwise.language import listed_models

    settings = {**watch.settings, "url": url}
    for name in filter(watch.wants, listed_models(settings)):
        yield Sighting(Model(label=name, spec=f"openai:{name}", settings=settings))
