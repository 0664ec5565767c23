"""People's votes on pairs of rollouts, and what they add up to. docs/arena.md gives the methods."""

from rungwise.core.votes.box import BallotBox
from rungwise.core.votes.records import Ballot, Contest, Entry, Episode, Rating, Verdict, Vote

__all__ = ["Ballot", "BallotBox", "Contest", "Entry", "Episode", "Rating", "Verdict", "Vote"]
