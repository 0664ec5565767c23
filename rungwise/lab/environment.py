"""What a result records of the machine that made it. None of it is hashed."""

import platform
import sys
from importlib.metadata import PackageNotFoundError, version

from rungwise.core.compute import Compute

_LIBRARIES = ("rungwise", "dagster", "numpy", "pandas", "pyarrow", "torch", "transformers")


def installed_version(distribution: str) -> str | None:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None


def describe_environment(compute: Compute) -> dict[str, str]:
    facts = {"python": platform.python_version(), "system": platform.system()}
    facts |= {name: found for name in _LIBRARIES if (found := installed_version(name))}
    if "torch" in sys.modules:  # otherwise nothing ran on this machine's devices
        facts["device"] = str(compute.torch_device())
        facts["precision"] = str(compute.torch_dtype()).removeprefix("torch.")
    return facts
