"""One run: Alice learns alone, Bob learns to follow her, and both are measured."""

import numpy as np

from rungwise.rl.divergence import stop_if_diverged
from rungwise.rl.outcomes import Measurement, Outcome
from rungwise.studies.intentions import alice, bob, information
from rungwise.studies.intentions.games import GOALS, games
from rungwise.studies.intentions.settings import GameSettings, IntentionsSettings, ReinforceSettings

CURVE_POINTS = 40


def run(method: str, game: str, settings: IntentionsSettings, seed: int) -> Outcome:
    """References use the neutral Alice. `expert` gives Bob the goal, and `random` no training."""
    game_settings: GameSettings = getattr(settings, game)
    alice_game, bob_game = games(game)
    alice_rng, bob_rng, evaluation_rng = np.random.default_rng(seed).spawn(3)

    aim, _, form = method.partition("-")
    beta = getattr(game_settings.weights, f"{aim}_{form}", 0.0) * (-1 if aim == "hide" else 1)
    action_beta, state_beta = (beta, 0.0) if form == "action" else (0.0, beta)
    alice_schedule = _schedule(game_settings.alice, settings)
    policy = alice.learn(alice_game, alice_schedule, action_beta, state_beta, alice_rng)
    stop_if_diverged(policy)

    task = bob.ObserverTask(alice_game, policy, bob_game, knows_goal=method == "expert")
    net, grads = (bob.zero_network(task, settings.hidden_units) for _ in range(2))
    episode = bob.new_episode_buffer(settings.max_steps, settings.hidden_units, policy.shape[2])
    totals = np.zeros((CURVE_POINTS, 2))
    if method != "random":  # with zero weights, every move is equally likely
        net.flat[:] = bob_rng.normal(0, 0.1, len(net.flat))
        bob.learn(
            net, grads, task, _schedule(game_settings.bob, settings), episode, totals, bob_rng
        )
        stop_if_diverged(net.flat)
    curve = [
        ((bucket + 1) * game_settings.bob.steps / CURVE_POINTS, total / count)
        for bucket, (total, count) in enumerate(totals)
        if count
    ]

    rows = [
        _evaluate(net, task, trial % GOALS, episode, game_settings.bob.discount, evaluation_rng)
        for trial in range(settings.evaluation_episodes)
    ]
    metrics = {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}
    if game != "keys":
        del metrics["master_key"]
    joint = information.occupancy(alice_game, policy, settings.max_steps)
    metrics["action_bits"] = information.action_information(joint, policy)
    metrics["state_bits"] = information.state_information(joint)
    return Outcome(measurements=[Measurement(metrics=metrics)], curves={"Bob's return": curve})


def _schedule(learning: ReinforceSettings, settings: IntentionsSettings) -> alice.Schedule:
    return alice.Schedule(**learning.model_dump(), max_steps=settings.max_steps)


def _evaluate(
    net: bob.Network,
    task: bob.ObserverTask,
    goal: int,
    episode: bob.EpisodeBuffer,
    discount: float,
    rng: np.random.Generator,
) -> dict[str, float]:
    alice_steps, alice_end, bob_steps, bob_end = bob.play(net, task, goal, episode, rng)
    arrives = task.game.goal_at[bob_end] == goal
    return {
        "observer_return": bob.returns_of(task.game, goal, episode, bob_steps, discount)[0],
        "observer_success": arrives,
        "observer_first": arrives and bob_steps < alice_steps,
        "observer_steps": bob_steps,
        "success": task.alice_game.goal_at[alice_end] == goal,
        "steps": alice_steps,
        "master_key": task.alice_game.has_master_key[alice_end],
    }
