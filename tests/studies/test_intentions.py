import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax

from rungwise.core.errors import RungwiseError
from rungwise.studies.intentions import BENCHMARK, alice, bob, information, runs
from rungwise.studies.intentions.games import games

UP, DOWN, LEFT, RIGHT, STAY = range(5)
LOGITS = arrays(float, (2, 5), elements=st.floats(-4, 4))


def walk(game, start, moves, goal):
    state, total = game.starts[start], 0
    for move in moves:
        state, total = game.next_state[state, move], total + game.rewards[goal, state, move]
    return game.goal_at[state], total


def test_a_door_opens_only_to_the_first_key_touched():
    alice_game, _ = games("keys")
    assert walk(alice_game, 0, [UP, LEFT, LEFT], goal=0) == (0, 1)
    assert walk(alice_game, 0, [UP, LEFT, LEFT], goal=1) == (0, -1)
    assert walk(alice_game, 0, [LEFT, LEFT, UP], goal=0) == (-1, -0.1)
    assert walk(alice_game, 0, [UP, *[DOWN] * 4, LEFT, LEFT], goal=1) == (-1, -0.1)
    assert walk(alice_game, 1, [RIGHT, LEFT, DOWN, DOWN, LEFT, LEFT], goal=1) == (1, 1)


def test_exact_information_matches_a_hand_calculation():
    alice_game, _ = games("keys")
    policy = np.zeros((len(alice_game.next_state), 2, 5))
    policy[:, 0, UP] = policy[:, 1, DOWN] = 1
    alice_game = alice_game._replace(starts=alice_game.starts[1:2])
    joint = information.occupancy(alice_game, policy, max_steps=2)
    # The first state tells nothing and its move tells all. The second state has told it already.
    assert information.state_information(joint) == pytest.approx(0.5)
    assert information.action_information(joint, policy) == pytest.approx(0.5)


@given(LOGITS)
def test_the_action_estimator_is_exact_while_the_goals_are_equally_likely(logits):
    policies = softmax(logits, axis=1)
    bits = [alice.action_bits(policies, goal, 0.0, np.zeros((2, 5))) for goal in (0, 1)]
    exact = information.action_information(np.full((1, 2), 0.5), policies[None])
    assert np.mean(bits) == pytest.approx(exact, abs=1e-9)


@given(LOGITS)
def test_its_gradient_reaches_every_goals_policy(logits):
    grads, leaves = np.zeros((2, 5)), torch.tensor(logits, requires_grad=True)
    alice.action_bits(softmax(logits, axis=1), 1, 0.5, grads)
    policies = leaves.softmax(dim=1)
    (0.5 * (policies[1] * (policies[1] / policies.mean(dim=0)).log2()).sum()).backward()
    assert grads == pytest.approx(leaves.grad.numpy(), abs=1e-9)


def test_the_state_estimator_converges_on_the_exact_information():
    rng, (game, _) = np.random.default_rng(0), games("grid")
    policy = softmax(2 * rng.normal(size=(25, 2, 5)), axis=-1)
    visits, alice_history = np.ones((25, 2)), np.zeros(20, np.int64)
    for goal in [0, 1] * 5000:
        length, _ = alice.play(game, policy, goal, alice_history, rng)
        np.add.at(visits[:, goal], alice_history[:length] // 5, 1)
    bits = [[alice.state_bits(row, visits.sum(axis=0), goal) for goal in (0, 1)] for row in visits]
    exact = information.state_information(information.occupancy(game, policy, 20))
    assert exact > 0.1
    assert np.average(bits, weights=visits) == pytest.approx(exact, abs=0.01)


def test_bobs_gradient_is_that_of_a_torch_gru():
    rng, (alice_game, bob_game) = np.random.default_rng(3), games("grid")
    task = bob.ObserverTask(alice_game, np.full((25, 2, 5), 0.2), bob_game, knows_goal=False)
    net, grads = bob.zero_network(task, 8), bob.zero_network(task, 8)
    net.flat[:] = rng.normal(0, 0.7, len(net.flat))
    episode = bob.new_episode_buffer(40, 8, 5)
    alice_steps, steps = 0, 0
    while not 3 < alice_steps < steps:
        alice_steps, _, steps, _ = bob.play(net, task, 0, episode, rng)
    returns = rng.normal(size=steps)
    bob.add_gradient(net, grads, episode, returns, alice_steps, 0.3)

    leaves = [torch.tensor(weights, requires_grad=True) for weights in net[1:]]
    input_weights, recurrent_weights, state_weights, belief_weights, heads = leaves
    belief, objective = torch.zeros(1, 1, dtype=torch.float64), 0
    for step in range(steps):
        if step < alice_steps:
            pair = torch.eye(125, dtype=torch.float64)[episode.alice_history[step]][None]
            belief = torch.gru_cell(pair, belief, input_weights.T, recurrent_weights[:, None])
        outputs = heads @ (state_weights[episode.states[step]] + belief[0] * belief_weights).relu()
        policy, advantage = (
            torch.distributions.Categorical(logits=outputs[:5]),
            returns[step] - outputs[5],
        )
        objective += advantage.detach() * policy.logits[episode.moves[step]]
        objective += 0.3 * policy.entropy() - advantage**2 / 2
    objective.backward()
    for ours, leaf in zip(grads[1:], leaves, strict=True):
        assert ours == pytest.approx(leaf.grad.numpy(), abs=1e-8)


def measured(method, profile, **changes):
    settings = BENCHMARK.resolve_settings(profile, changes)
    return runs.run(method, "grid", settings, seed=100).measurements[0].metrics


@pytest.mark.parametrize("form", ["action", "state"])
def test_both_learn_and_the_sign_of_beta_decides_what_alice_gives_away(form):
    short = {"grid": {"alice": {"steps": 100_000}, "bob": {"steps": 100_000}}}
    sharing, hiding = (measured(f"{aim}-{form}", "cpu", **short) for aim in ("share", "hide"))
    assert min(sharing["success"], hiding["success"], sharing["observer_success"]) > 0.95
    assert sharing[f"{form}_bits"] > 1.3 * hiding[f"{form}_bits"]
    assert sharing["observer_return"] > hiding["observer_return"]


def test_an_alice_who_overflows_is_not_scored():
    with pytest.raises(RungwiseError, match="Learning diverged"):
        measured("share-action", "smoke", grid={"alice": {"first_entropy_weight": 1e-320}})


def test_a_run_is_as_its_version_says():
    found = measured("hide-action", "smoke", grid={"alice": {"steps": 20_000}})["action_bits"]
    assert (BENCHMARK.version, found) == (1, pytest.approx(0.35728, rel=1e-3))
