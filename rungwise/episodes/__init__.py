"""Robot data sets in the LeRobot format: read them, write them, and find their faults."""

from rungwise.episodes.catalog import Episode
from rungwise.episodes.checks import Validation, validate
from rungwise.episodes.dataset import Dataset
from rungwise.episodes.faults import Fault
from rungwise.episodes.info import Feature
from rungwise.episodes.writer import Recording, write_dataset

__all__ = [
    "Dataset",
    "Episode",
    "Fault",
    "Feature",
    "Recording",
    "Validation",
    "validate",
    "write_dataset",
]
