"""Scores and contrasts with 95% intervals, from trials. docs/statistics.md gives the methods."""

from rungwise.core.statistics.contrasts import Contrast, contrast, holm
from rungwise.core.statistics.sample import Sample, sample_of
from rungwise.core.statistics.scores import estimate, summarise

__all__ = ["Contrast", "Sample", "contrast", "estimate", "holm", "sample_of", "summarise"]
