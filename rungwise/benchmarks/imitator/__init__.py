"""The Imitator Game (Zhou et al., arXiv:2608.22301), on a rebuilt table with two Pandas.

`world/` has the tasks and their simulation, and `stages.py` the data flow of the four regimes.
"""

from rungwise.benchmarks.imitator.benchmark import Imitator

BENCHMARK = Imitator()
