"""A cell as a Gymnasium environment.

    env = ImitatorEnv(Cell("PlaceMugRack", "L1"))
    observation, info = env.reset(seed=0)
    observation, reward, is_over, is_out_of_time, info = env.step(env.expert())

An action is each arm's seven values in turn, the right arm's first: see `rungwise.sim.arm`.
`rungwise.sim.environment` lists the observations. `info` holds `success`, `progress` and `rival`.
"""

from typing import Any

import gymnasium as gym
import numpy as np

from rungwise.benchmarks.imitator.world.control import ArmController
from rungwise.benchmarks.imitator.world.layout import TableLayout
from rungwise.benchmarks.imitator.world.success import SuccessCheck
from rungwise.benchmarks.imitator.world.tasks import Cell
from rungwise.sim.environment import Observation, TabletopEnv
from rungwise.sim.poses import Floats
from rungwise.sim.world import World


class ImitatorEnv(TabletopEnv):
    """A seed chooses the rival and the layout, so `world` may be another after each `reset`."""

    def __init__(
        self, cell: Cell, *, image_px: int | None = 64, max_steps: int | None = None
    ) -> None:
        self.cell = cell
        super().__init__(self._layout(0), image_px=image_px, max_steps=max_steps or cell.max_steps)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        self.task = self._layout(int(self.np_random.integers(2**31)) if seed is None else seed)
        if self.task.scene != self.world.scene:
            self.world = World(self.task.scene)
        return super().reset(seed=seed, options=options)

    def expert(self) -> Floats:
        """The scripted expert's action now. It reads the true state, which no policy sees."""
        if not isinstance(self._success_check, SuccessCheck):
            raise gym.error.ResetNeeded("Call reset() before expert().")
        skills = self._success_check.skills
        actions = next((skill for skill in skills if not skill.is_done), skills[-1]).actions()
        return np.concatenate(
            [
                actions[arm] if arm in actions else ArmController(self.world, arm).rest()
                for arm in (0, 1)
            ]
        )

    def _layout(self, seed: int) -> TableLayout:
        return TableLayout(self.cell, self.cell.rival(seed))


class SingleTaskEnv(ImitatorEnv):
    """A task at L0 with no rival on the table, which is how it is demonstrated."""

    def __init__(self, task: str, *, is_exact: bool = False) -> None:
        self._is_exact = is_exact
        super().__init__(Cell(task, "L0"), image_px=None)

    def _layout(self, seed: int) -> TableLayout:
        return TableLayout(self.cell, None, self._is_exact)
