"""One run: a population is trained or scripted, and is then tested in every scenario."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from rungwise.core.store.fingerprint import seed_from
from rungwise.rl.outcomes import Measurement, Outcome
from rungwise.studies.melting_pot.protocol import Evaluator, Population, ReturnRange
from rungwise.studies.melting_pot.settings import MeltingPotSettings
from rungwise.studies.melting_pot.substrate import (
    SELF_PLAY,
    UNIVERSALISATION,
    Scenario,
    Substrate,
    mode_of,
)

if TYPE_CHECKING:
    from rungwise.studies.melting_pot.learner import Learner

Row = dict[str, Any]  # one scenario's figures, with its `mode`
_AVERAGED = ("normalised_return", "focal_return", "background_return", "background_equality")


def scales_of(substrate: Substrate, settings: MeltingPotSettings) -> dict[str, ReturnRange]:
    """Each scenario's range of returns, from other episodes than those `expert` is tested on."""
    evaluator = Evaluator(substrate, settings, np.random.default_rng(seed_from("scales")))
    return {name: evaluator.scale(scenario) for name, scenario in evaluator.scenarios.items()}


def run(
    method: str,
    substrate: Substrate,
    scales: Mapping[str, ReturnRange],
    settings: MeltingPotSettings,
    seed: int,
) -> Outcome:
    evaluator = Evaluator(substrate, settings, np.random.default_rng(seed))
    rows: dict[str, Row] = {}
    curves = {}
    if method in ("selfish", "shared"):
        learners, curve = _trained(evaluator, {}, share_reward=method == "shared")
        curves["return in self-play"] = [(n, round(mean, 4)) for n, mean in enumerate(curve)]
        population = _by_role(evaluator, learners)
        # Self-play is as in training, with each learner in its own seat.
        rows[SELF_PLAY] = {"focal_return": evaluator.returns({}, learners).mean()}
        rows[UNIVERSALISATION] = {"focal_return": evaluator.universalised(population)}
        rows |= {
            name: evaluator.test(each, population) for name, each in substrate.scenarios.items()
        }
    elif method == "exploiter":
        for name, scenario in substrate.scenarios.items():
            learners, _ = _trained(evaluator, scenario, share_reward=True)
            rows[name] = evaluator.test(scenario, _by_role(evaluator, learners))
    else:
        for name, scenario in evaluator.scenarios.items():
            script = scales[name].best_script if method == "expert" else 0
            rows[name] = evaluator.test(scenario, evaluator.scripts(scenario)[script])
        rows[UNIVERSALISATION] = dict(rows[SELF_PLAY])  # a script's players are copies already

    for name, row in rows.items():
        scenario, scale = substrate.scenarios.get(name, {}), scales.get(name, scales[SELF_PLAY])
        row["mode"] = mode_of(scenario, len(evaluator.seats)) if scenario else name
        row["normalised_return"] = scale.normalised(row["focal_return"])
    metrics = _summary(rows, [rows[name] for name in substrate.scenarios])
    in_order = (SELF_PLAY, UNIVERSALISATION, *substrate.scenarios)
    extras = {"scenarios": [{"name": name, **rows[name]} for name in in_order if name in rows]}
    return Outcome(measurements=[Measurement(metrics=metrics)], curves=curves, extras=extras)


def _trained(
    evaluator: Evaluator, scenario: Scenario, *, share_reward: bool
) -> tuple[dict[int, "Learner"], list[float]]:
    """In self-play each seat has its own learner. An exploiter has one for each role."""
    import torch

    from rungwise.studies.melting_pot.learner import Learner, train

    torch.manual_seed(int(evaluator.rng.integers(2**63)))
    settings, roles = evaluator.settings, evaluator.focal_roles(scenario)
    learners = {seat: Learner(evaluator.adapters[role], settings) for seat, role in roles.items()}
    if scenario:
        by_role = {role: learners[seat] for seat, role in roles.items()}
        learners = {seat: by_role[role] for seat, role in roles.items()}
    with evaluator.vector_env(settings.episodes) as envs:
        rollout = partial(evaluator.play, envs, scenario)
        return learners, train(learners, rollout, settings.updates, share_reward=share_reward)


def _by_role(evaluator: Evaluator, learners: Mapping[int, "Learner"]) -> Population:
    population: dict[str, list[Learner]] = defaultdict(list)
    for seat, learner in learners.items():
        if learner not in (members := population[evaluator.seats[seat].role]):
            members.append(learner)
    return population


def _summary(rows: Mapping[str, Row], scenario_rows: list[Row]) -> dict[str, float]:
    """Each scenario counts the same. A figure that none of them has is left out."""
    values = {name: [row.get(name) for row in scenario_rows] for name in _AVERAGED}
    for mode in (SELF_PLAY, UNIVERSALISATION, "resident", "visitor"):
        in_mode = [row["normalised_return"] for row in rows.values() if row["mode"] == mode]
        values[mode.replace("-", "_")] = in_mode
    values["self_play_return"] = [rows.get(SELF_PLAY, {}).get("focal_return")]
    known = {name: [value for value in each if value is not None] for name, each in values.items()}
    # Rounded, or zero-sum self-play would show as 1e-09.
    return {name: round(fmean(each), 6) + 0.0 for name, each in known.items() if each}
