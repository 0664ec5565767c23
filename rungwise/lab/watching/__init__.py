"""Finds new models on the Hub, at an endpoint or in a folder, and remembers what became of them."""

from collections.abc import Iterator

from rungwise.lab.lab import Lab
from rungwise.lab.watching.endpoint import models_at_endpoint
from rungwise.lab.watching.folder import checkpoints_in_folder
from rungwise.lab.watching.hub import models_on_hub
from rungwise.lab.watching.ledger import Ledger
from rungwise.lab.watching.sighting import Sighting

__all__ = ["Ledger", "Sighting", "sightings"]


def sightings(lab: Lab, watch_name: str) -> Iterator[Sighting]:
    """The models that one of the lab's watches can see now, new or not."""
    watch = lab.declared.watch[watch_name]
    if watch.hub:
        return models_on_hub(watch.hub, watch, lab.declared.hub, lab.store)
    if watch.endpoint:
        return models_at_endpoint(watch.endpoint, watch)
    return checkpoints_in_folder(lab.locate(watch.folder or ""), watch_name, watch)
