"""One training loop for every network. Importing this package does not import torch.

from rungwise.training import TrainingSettings
from rungwise.training.loop import train
"""

from rungwise.training.curves import CurvePoint, loss_plot
from rungwise.training.settings import TrainingSettings

__all__ = ["CurvePoint", "TrainingSettings", "loss_plot"]
