"""How often the Imitator Game's expert succeeds, and how far repeating a motion gets.

    python perf/imitator_expert.py [EPISODES]

`replay` repeats the expert's motion from the exact L0 layout. `same layout` repeats its motion from
L1 with this very seed, so at L2 and L3 only the substitute can be the cause of a failure.
"""

import sys
import time
from collections import defaultdict

import numpy as np

from rungwise.benchmarks.imitator.world import SEEN, UNSEEN, Cell, cells, corpus, identity
from rungwise.benchmarks.imitator.world.playing import demonstrate, play_back, replay_actions
from rungwise.core.store.fingerprint import seed_from


def outcomes(task: str, seed: int) -> dict[tuple[str, Cell], float]:
    """Each player's success in each of a task's cells."""
    every = cells([task]) + cells([task], novel=True)
    shown = {cell: demonstrate(cell, seed) for cell in every}
    found = {("expert", cell): each.metrics for cell, each in shown.items()}
    for cell in cells([task]):
        found["replay", cell] = play_back(cell, seed, replay_actions(task))
    for cell in every[2:]:
        found["same layout", cell] = play_back(cell, seed, shown[Cell(task, "L1")].actions)
    return {key: metrics["success"] for key, metrics in found.items()}


def training_yield(attempts: int = 3, noise: float = 0.6) -> str:
    kept = [
        sum(
            demonstrate(cell, seed_from("perf", cell.key, number), noise).metrics["success"]
            for number in range(attempts)
        )
        for cell in cells(corpus(45))
    ]
    return (
        f"{len(kept)} training cells, noise {noise}: {sum(kept):.0f} of {attempts * len(kept)} "
        f"attempts succeed, and at least {min(kept):.0f} of {attempts} in each cell"
    )


def main(episodes: int) -> None:
    started_s = time.process_time()
    successes: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for task in (*SEEN, *UNSEEN):
        runs = [outcomes(task, seed_from("perf", task, number)) for number in range(episodes)]
        line = defaultdict(list)
        for player, cell in runs[0]:
            column = [run[player, cell] for run in runs]
            successes[player][cell.key.partition("/")[2]].append(column)
            line[player].append(f"{sum(column):3.0f}")
        print(
            f"{task:18}", *(f"{name}{''.join(counts)}" for name, counts in line.items()), sep="  "
        )
    for player, by_level in successes.items():
        for level, rows in by_level.items():
            rates = np.mean(rows, axis=1)
            spread = f"tasks from {rates.min():.0%} to {rates.max():.0%}"
            print(f"{player:12} {level:9} {rates.mean():6.1%}  {spread}")
    print(training_yield())
    print(f"{episodes} episodes a cell, {time.process_time() - started_s:.0f} CPU s, {identity()}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
