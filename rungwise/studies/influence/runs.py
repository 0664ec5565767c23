"""One run: a team learns one game, and is then measured on fresh episodes."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from rungwise.core.model import REFERENCES
from rungwise.remote.link import Link
from rungwise.rl.commons import Commons
from rungwise.rl.games import equality
from rungwise.rl.grids import Floats
from rungwise.rl.outcomes import Measurement, Outcome, learning_curve
from rungwise.studies.influence import learner, references
from rungwise.studies.influence.box import BoxTrapped
from rungwise.studies.influence.commons import RULES, MeltingPotCommons
from rungwise.studies.influence.settings import InfluenceSettings, TrainingSettings
from rungwise.studies.influence.teams import FORMS


def run(
    method: str, name: str, settings: InfluenceSettings, seed: int, meltingpot: Link | None = None
) -> Outcome:
    """With `meltingpot`, the game is Melting Pot's own."""

    def make_game(copies: int, seed: int, open_share: float = 0.0) -> learner.Game:
        if name == "box":
            return BoxTrapped(copies, seed, open_share)
        if meltingpot:
            return MeltingPotCommons(meltingpot, name, copies, seed)
        return Commons(RULES[name], copies, seed)

    training_seed, evaluation_seed, bots_seed = (
        np.random.SeedSequence(seed).generate_state(3).tolist()
    )
    evaluation = make_game(settings.evaluation_episodes, evaluation_seed)
    if method in REFERENCES:
        rng, is_expert = np.random.default_rng(bots_seed), method == "expert"
        metrics = _measure(
            evaluation,
            lambda uses_policy: references.play(evaluation, uses_policy & is_expert, rng),
        )
        return Outcome(measurements=[Measurement(metrics=metrics)])

    torch.manual_seed(seed)
    training: TrainingSettings = getattr(settings, name)
    game = make_game(training.episodes, training_seed, settings.open_share)
    form, _, is_control = method.partition("-")
    team, beta = FORMS[form](game, settings), 0 if is_control else getattr(training.weights, form)
    batches = learner.learn(team, game, training, beta)
    returns = [episodes.returns.sum(axis=1).mean() for episodes in batches]
    curve = learning_curve(returns, training.episodes)

    metrics = _measure(
        evaluation, lambda uses_policy: learner.play(team, evaluation, uses_policy).returns
    )
    with torch.no_grad():
        metrics["influence"] = team.influence(learner.play(team, game)).sum(dim=1).mean().item()
    return Outcome(measurements=[Measurement(metrics=metrics)], curves={"collective return": curve})


def _measure(game: learner.Game, play: Callable[[NDArray[np.bool_]], Floats]) -> dict[str, float]:
    """`play` takes a (copies, players) mask of the agents that do not act at random."""
    each = play(np.ones((game.copies, game.players), bool)).mean(axis=0)
    metrics = {"collective_return": each.sum(), "equality": float(equality(each))}
    if isinstance(game, BoxTrapped):
        metrics["opened"] = game.is_open.mean()
    # In a dilemma a trained team may earn less than a random one, so learning is checked with one
    # trained agent among random players.
    alone = np.arange(game.copies)[:, None] % game.players == np.arange(game.players)
    return metrics | {"return_among_random": play(alone)[alone].mean()}
