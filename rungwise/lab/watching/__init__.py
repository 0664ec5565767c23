"""Finds new models on the Hub, at an endpoint or in a folder, and remembers what became of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rungwise.core.fingerprint import fingerprint
from rungwise.lab.lab import Lab
from rungwise.lab.watching.endpoint import models_at_endpoint
from rungwise.lab.watching.folder import checkpoints_in_folder
from rungwise.lab.watching.hub import models_on_hub
from rungwise.lab.watching.ledger import Ledger
from rungwise.lab.watching.sighting import Sighting

__all__ = ["Ledger", "Sighting", "entry_for", "sightings"]


def sightings(lab: Lab, watch_name: str) -> Iterator[Sighting]:
    """The models that one of the lab's watches can see now, new or not."""
    watch = lab.declared.watch[watch_name]
    if watch.hub:
        return models_on_hub(watch.hub, watch, lab.declared.hub, lab.store)
    if watch.endpoint:
        return models_at_endpoint(watch.endpoint, watch)
    named = Path(watch.folder or "")
    root = lab.locate(str(named))
    # Behind a link such as runs/latest, each training run keeps labels of its own.
    is_link = (lab.folder / named.expanduser()).is_symlink()
    return checkpoints_in_folder(root, Path(watch_name, root.name * is_link), watch)


def entry_for(lab: Lab, sighting: Sighting, benchmarks: Sequence[str]) -> str:
    """Names one evaluation in the ledger. New weights, or new settings in the lab, make another."""
    declared = {name: lab.declared.benchmarks[name] for name in benchmarks}
    return fingerprint([sighting.model, sighting.version, lab.declared.profile, declared])
