"""A tabletop in MuJoCo: Panda arms, objects, cameras and scripted skills.

Benchmarks reach it through `Robot`. To make a task, start with `environment.py` and `scene.py`;
to script one, with `skills.py`. Importing this package does not import MuJoCo.
"""

from rungwise.sim.robot import Robot

__all__ = ["Robot"]
