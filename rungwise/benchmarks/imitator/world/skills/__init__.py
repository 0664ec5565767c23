"""The skills that tasks share. Each holds its rule of success, and the expert's way to meet it."""

from rungwise.benchmarks.imitator.world.skills.base import Prop, Skill
from rungwise.benchmarks.imitator.world.skills.carrying import Place, Pour, Scan
from rungwise.benchmarks.imitator.world.skills.tools import Cut, Dip, Grind, Stir, Twist, Wipe
from rungwise.benchmarks.imitator.world.skills.working import Close, Fold, Open, Press

__all__ = ["BY_NAME", "Prop", "Skill"]

BY_NAME: dict[str, type[Skill]] = {
    skill.__name__.lower(): skill
    for skill in (Place, Pour, Scan, Cut, Dip, Grind, Stir, Twist, Wipe, Close, Fold, Open, Press)
}
