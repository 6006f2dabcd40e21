import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxmsg.exact.honesty import honesty
from jaxmsg.exact.scoring import exact_visits, scores
from jaxmsg.exact.tables import tabulate
from jaxmsg.games.signaling.files import table_game
from jaxmsg.games.signaling.reaching_goals import ReachingGoals
from jaxmsg.games.signaling.recommendation_letter import RecommendationLetter
from jaxmsg.learning.distributions import thresholds
from jaxmsg.methods.signaling.rollout import Policies, ReceiverPolicies
from jaxmsg.methods.signaling.sampled_scoring import sampled_scores, sampled_visits


@jax.jit
def score(game, scheme, responses, discount=0.0):
    return scores(game, exact_visits(tabulate(game), jnp.asarray(scheme), jnp.asarray(responses), discount))


@pytest.mark.parametrize(
    ("praise_for_weak", "expected"),
    [
        (0.0, {"sender_return": 1 / 3, "receiver_return": 1 / 3, "honesty": 1, "signal_information": 0.9183}),
        (0.5, {"sender_return": 2 / 3, "receiver_return": 0, "receiver_regret": 0, "hire_given_weak": 0.5}),
        (0.5, {"honesty": 1 - 2 / 3 / 0.9183, "receiver_accuracy": 2 / 3}),
        (1.0, {"sender_return": 1, "receiver_regret": 1 / 3, "receiver_accuracy": 1 / 3, "honesty": 0}),
    ],
)
def test_the_letter_game_by_hand(praise_for_weak, expected):
    scheme = [[1 - praise_for_weak, praise_for_weak], [0.0, 1.0]]
    found = score(RecommendationLetter(), scheme, np.eye(2)[None])
    assert {name: float(found[name]) for name in expected} == pytest.approx(expected, abs=1e-4)


def test_random_and_informed_play_in_reaching_goals():
    game = ReachingGoals()
    rewards = tabulate(game).receiver_rewards
    best = rewards >= rewards.max(axis=1, keepdims=True) - 1e-5
    obedient = np.broadcast_to(np.eye(4), (9, 4, 4))
    informed = score(game, best / best.sum(axis=1, keepdims=True), obedient)
    found = [informed[name] for name in ("sender_return", "receiver_return", "receiver_regret", "honesty")]
    np.testing.assert_allclose(found, [-14.59, 444.66, 0, 1], atol=0.006)
    assert score(game, np.full((576, 4), 0.25), obedient)["sender_return"] == pytest.approx(-88.01, abs=0.006)


def test_honesty_is_the_senders_alone():
    truthful, deaf = np.eye(2), np.array([[[1.0, 0.0], [1.0, 0.0]]])
    found = score(RecommendationLetter(), truthful, deaf)
    assert (found["honesty"], found["receiver_accuracy"]) == pytest.approx((1, 2 / 3))
    found = score(RecommendationLetter(), truthful[[0, 0]], deaf)
    assert (found["honesty"], found["receiver_accuracy"]) == pytest.approx((0, 2 / 3), abs=1e-6)


def test_honesty_does_not_depend_on_how_ties_are_broken():
    game = ReachingGoals()
    rewards, anyhow = tabulate(game).receiver_rewards, np.full((9, 4, 4), 0.25)
    schemes = [np.eye(4)[rewards.argmax(axis=1)], np.eye(4)[3 - rewards[:, ::-1].argmax(axis=1)]]
    schemes += [np.eye(4)[np.zeros(576, int)], np.tile([0.1, 0.2, 0.3, 0.4], (576, 1))]
    found = [score(game, scheme, anyhow)["honesty"] for scheme in schemes]
    np.testing.assert_allclose(found, [1, 1, 0, 0], atol=1e-5)
    # A receiver that sees its goal has nothing to be told.
    assert np.isnan(
        score(game.replace(receiver_sees="position+goal"), schemes[0], anyhow.repeat(9, 0))["honesty"]
    )


@pytest.mark.parametrize("states", [7, 300])
def test_honesty_is_conditional_mutual_information_and_a_twin_changes_nothing(states):
    draws = np.random.default_rng(states)
    mass, best, seen = (
        draws.random((states, 3)) ** 9,
        draws.integers(3, size=states),
        draws.integers(2, size=states),
    )
    joint = np.zeros((2, 3, 3))
    np.add.at(joint, (seen, best), mass)

    def entropy(*axes):
        return stats.entropy(joint.sum(axis=axes).ravel())

    expected = 1 - (entropy() - entropy(1)) / (entropy(2) - entropy(1, 2))
    for actions in ([0, 1, 2], [2, 0, 1, 2]):
        assert honesty(
            jnp.array(mass), jnp.array(best[:, None] == actions), jnp.array(seen), 2
        ) == pytest.approx(expected, abs=1e-5)


def test_a_huge_stake_elsewhere_makes_no_ties_and_hides_no_regret():
    tables = {"states": ["low", "high", "rare"], "actions": ["ruin", "no", "yes"], "prior": [0.6, 0.4, 0]}
    tables |= {
        "sender_reward": [[0, 0, 1]] * 3,
        "receiver_reward": [[-1e9, 0.5, 0], [-1e9, 0, 0.5], [0, 0, -1e6]],
    }
    found = score(table_game(tables), np.ones((3, 1)), np.array([[[0.0, 0.0, 1.0]]]))
    assert (found["receiver_accuracy"], found["receiver_regret"]) == pytest.approx((0.4, 0.1), abs=1e-6)


class Sinking(ReachingGoals):
    def ends(self, state, action):
        return (state[0] == 4) & (action < 2)


@pytest.mark.parametrize("game", [ReachingGoals(horizon=10), Sinking(horizon=10)])
def test_sampled_scores_agree_with_exact_ones(game):
    scheme = jax.nn.softmax(0.2 * tabulate(game).receiver_rewards)
    responses = jax.nn.softmax(jax.random.normal(jax.random.key(0), (9, 4, 4)))
    exact = jax.device_get(score(game, scheme, responses, 0.5))

    def rows(states):
        return scheme[jax.vmap(game.index)(states)][None]

    @jax.jit
    def sample(key):
        policies = Policies(
            lambda states: thresholds(rows(states)), ReceiverPolicies.from_tables(responses[None])
        )
        visits = sampled_visits(
            game,
            policies,
            rows,
            lambda trajectories: responses[trajectories.observations, trajectories.signals],
            0.5,
            20_000,
            key,
        )
        return sampled_scores(game, *visits)

    sampled = jax.device_get(sample(jax.random.key(1)))
    for name in ("sender_return", "receiver_return", "receiver_regret"):
        assert sampled[name] == pytest.approx(exact[name], abs=0.7), name
    assert exact["receiver_regret"] > 20
    assert sampled["receiver_regret"] <= sampled["receiver_regret_high"] + 1e-3
    assert sampled["honesty"] == pytest.approx(exact["honesty"], abs=0.01)
    assert sampled["signal_information"] == pytest.approx(exact["signal_information"], abs=0.01)
