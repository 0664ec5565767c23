"""Chooses each model's learning rate for the rebuilt LIBERO-Gen, without the held-out tasks.

    python perf/libero_learning_rate.py language goal-image

Ten of Combination's training tasks are withheld from short runs, and scored. The file is also the
plug-in that declares that split.
"""

import argparse
from dataclasses import replace

import rungwise
from rungwise.benchmarks.libero.suites.combination import Combination
from rungwise.benchmarks.libero.tasks.task import Task
from rungwise.core.errors import RungwiseError
from rungwise.core.store.fingerprint import seed_from

RATES = (1.25e-3, 2.5e-3, 5e-3, 1e-2)
UPDATES = 1500
WITHHELD = 10


class Validation(Combination):
    name = "libero-validation"
    claims = ()

    @staticmethod
    def generate() -> list[Task]:
        training = [task for task in Combination.generate() if not task.held_out]
        withheld = sorted((task.name for task in training), key=seed_from)[:WITHHELD]
        return [replace(task, held_out=task.name in withheld) for task in training]


BENCHMARK = Validation()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    lab = rungwise.Lab.load().changed({"plugins": [__file__]})
    for model in parser.parse_args().models:
        for rate in RATES:
            settings = {"training.updates": UPDATES, "training.learning_rate": rate}
            try:
                trials = rungwise.run(
                    Validation.name, model, settings=settings | {"seen_tasks": 0}, lab=lab
                )
            except RungwiseError as error:  # training can diverge at a high rate
                print(f"{model} at {rate:g}: {error}", flush=True)
                continue
            success = trials.loc[trials["condition"].isna(), "metrics.success"]
            print(f"{model} at {rate:g}: {success.sum():.0f} of {len(success)}", flush=True)


if __name__ == "__main__":
    main()
