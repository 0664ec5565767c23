"""The scripted demonstrator: it draws at a random speed, with pauses and noise."""

import numpy as np

from rungwise.benchmarks.drawanything.drawings.procedural import (
    Drawing,
    Part,
    bezier,
    point_away_from,
    rng_for,
)
from rungwise.benchmarks.drawanything.simulator import canvas
from rungwise.benchmarks.drawanything.simulator.geometry import (
    BOARD_HIGH_PX,
    BOARD_LOW_PX,
    CANVAS_PX,
    STEPS_PER_S,
    Floats,
    random_start,
    turn,
)
from rungwise.benchmarks.drawanything.simulator.trajectory import Trajectory

MAX_DEMONSTRATION_ERROR_PX = 10.0  # against its task's first demonstration


def demonstrations_of(
    drawing: Drawing, count: int, seed: int = 0
) -> list[tuple[Trajectory, float]]:
    """Demonstrations, each with its final error against the first. Poor ones are resampled."""
    kept: list[tuple[Trajectory, float]] = []
    reference = None
    for index in range(count):
        for attempt in range(10):
            rng = rng_for(seed, drawing.name, index, attempt)
            episode = demonstrate(drawing, *random_start(rng), rng)
            if reference is None:
                reference = episode.upright_ink()
            error_px = episode.final_error_px(reference)
            if error_px <= MAX_DEMONSTRATION_ERROR_PX:
                break
        kept.append((episode, error_px))
    return kept


def demonstrate(
    drawing: Drawing, angle: float, start: Floats, rng: np.random.Generator
) -> Trajectory:
    actions = _upright_actions(drawing, rng)
    actions[:, :2] = turn(actions[:, :2], angle)
    actions = np.vstack([_approach(start, actions[0, :2], rng), actions]).clip(0, CANVAS_PX)
    # Stored as float32, so rounded now: a stored episode replays to the very same pixels.
    return Trajectory(angle, start, actions.astype(np.float32).astype(np.float64))


def repeat(
    episode: Trajectory, angle: float, start: Floats, rng: np.random.Generator
) -> Trajectory:
    """A demonstration's own actions from its first ink on, turned to another board."""
    first = int(np.argmax(episode.actions[:, 2] > 0.5))
    actions, turned = episode.actions[first:].copy(), angle - episode.angle
    actions[:, :2] = turn(actions[:, :2], turned)
    approach = _approach(start, turn(episode.pens()[first, :2], turned), rng)
    return Trajectory(angle, start, np.vstack([approach, actions]))


def _upright_actions(drawing: Drawing, rng: np.random.Generator) -> Floats:
    speed_px_per_s = rng.uniform(100, 300)
    pieces = []
    for part in drawing.parts:
        is_last = part is drawing.parts[-1]
        if part.kind == "move" and is_last:
            here = part.points[0]
            part = Part("move", np.stack([here, point_away_from(here, rng)]))
        steps = max(int(STEPS_PER_S * part.length_px / speed_px_per_s), part.min_steps)
        pause_steps = 10 if is_last else rng.integers(11)
        shares = np.minimum(np.arange(steps + pause_steps) / (steps - 1), 1)
        if part.kind == "move":
            targets = bezier(_move_controls(part.points[0], part.points[1], rng), shares)
        else:
            targets = part.at(shares)
        tremor = rng.normal(0, 3, targets.shape).clip(-20, 20)
        tremor[steps - 1] = 0
        pen = np.full((len(targets), 1), float(part.kind != "move"))
        pieces.append(np.hstack([targets + tremor, pen]))
    return np.vstack(pieces)


def _move_controls(start: Floats, end: Floats, rng: np.random.Generator) -> Floats:
    """The control points of a pen-up move: a Bézier curve close to the straight line."""
    chord = end - start
    distance_px = np.hypot(*chord)
    sideways = np.array([-chord[1], chord[0]]) / max(distance_px, 1e-9)
    offsets = rng.uniform(-1, 1, (2, 1)) * min(0.3 * distance_px, 100)
    controls = start + np.array([[0.33], [0.67]]) * chord + offsets * sideways
    return np.vstack([start, controls.clip(BOARD_LOW_PX, BOARD_HIGH_PX), end])


def _approach(start: Floats, goal: Floats, rng: np.random.Generator) -> Floats:
    """Actions that carry the raised pen to within 5 px of the drawing's first target."""
    steps = rng.integers(5, 21)
    actions = np.zeros((steps + 100, 3))
    shares = np.minimum(np.arange(steps + 100) / (steps - 1), 1)
    actions[:, :2] = bezier(_move_controls(start, goal, rng), shares)
    distances_px = np.hypot(*(canvas.trace(start, actions)[:, :2] - goal).T)
    return actions[: np.argmax(distances_px <= 5)]
