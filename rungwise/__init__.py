"""Rungwise: at which rung of difficulty a model breaks, and whether to believe the number."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rungwise.api import load_trials, run
    from rungwise.lab.lab import Lab

__all__ = ["Lab", "load_trials", "run"]


def __getattr__(name: str) -> Any:
    """Loads the API on first use, so that `rungwise.grading` and `--help` stay quick."""
    if name not in __all__:
        raise AttributeError(f"module 'rungwise' has no attribute '{name}'")
    return getattr(import_module("rungwise.api"), name)
