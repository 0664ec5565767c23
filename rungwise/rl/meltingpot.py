"""DeepMind's Melting Pot, which runs in a Python of its own."""

from contextlib import closing
from pathlib import Path

from rungwise.remote.child import Child
from rungwise.remote.simulators import Simulator, SourcePackage

REPLY_TIMEOUT_S = 900.0  # enough to load a scenario's bots from a slow disk

# Installing the package would download its bots and TensorFlow, which substrates do not need.
_SOURCE = "source/dm-meltingpot-2.4.1"
SIMULATOR = Simulator(
    name="meltingpot",
    requirements=(
        "dmlab2d==1.0.2",
        "absl-py==2.5.1",
        "attrs==26.1.0",
        "dm-env==2.0",
        "dm-tree==0.1.10",
        "immutabledict==4.3.1",
        "ml-collections==1.1.0",
        "networkx==3.6.1",
        "numpy==2.4.6",
        "pyyaml==6.0.5",
        "reactivex==6.2.0",
        "typing-extensions==4.16.0",
        "wrapt==2.5.2",
    ),
    assets=(
        SourcePackage(
            "dm-meltingpot==2.4.1",
            "572e3512b089ced24e3e4fe17857d54029d5937d3d8c0c0b5e32229d02f609f7",
            "source",
        ),
    ),
    self_test=f"import dmlab2d, ml_collections, tree; open('{_SOURCE}/meltingpot/substrate.py')",
    pythons=("3.11", "3.12", "3.13"),
)


def connect(home: Path, env_python: str | None = None) -> "closing[Child]":
    """Starts the Melting Pot in `env_python`, or else the one that `rungwise setup` installed."""
    source = None if env_python else str(SIMULATOR.assets_folder(home) / _SOURCE)
    python = env_python or str(SIMULATOR.python(home))
    return closing(Child(python, "meltingpot", {"source": source}, "Melting Pot"))
