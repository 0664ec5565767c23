"""Policies that run elsewhere: behind `ws://HOST:PORT`, or as `lerobot:FOLDER`.

A benchmark declares them with these names, which import light, and plays them with
`rungwise.policies.outside.player`. `serving` is the other direction: our policies, for others.
"""

from rungwise.policies.outside.recognising import identify, identity, is_outside
from rungwise.policies.outside.settings import OutsideSettings

__all__ = ["OutsideSettings", "identify", "identity", "is_outside"]
