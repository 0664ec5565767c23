"""Rollouts as videos that a browser plays."""

from rungwise.core.videos import write_video

__all__ = ["write_video"]
