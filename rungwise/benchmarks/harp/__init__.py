"""HARP (Yue et al., 2024), and any other file of mathematics problems. See docs/harp.md."""

from rungwise.benchmarks.harp.benchmark import Harp

BENCHMARK = Harp()

__all__ = ["BENCHMARK"]
