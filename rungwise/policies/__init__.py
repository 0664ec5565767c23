"""Robot policies: an observation encoder, a task conditioner and an action head.

Importing this package does not import torch. The network is `rungwise.policies.policy.Policy`,
and its training data is `rungwise.policies.data.Demonstrations`.
"""

from rungwise.policies.settings import ACTING_SETTINGS, BatchSettings, PolicySettings
from rungwise.policies.spaces import Anchor, Scale, Spaces

__all__ = ["ACTING_SETTINGS", "Anchor", "BatchSettings", "PolicySettings", "Scale", "Spaces"]
