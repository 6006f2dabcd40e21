import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxmsg.learning import channels, policy_terms
from jaxmsg.learning.distributions import log_softmax, pick, thresholds
from jaxmsg.learning.network_parts import Inputs
from jaxmsg.learning.networks import MLP, ConvNet, GridNet, Recurrent, one_hot
from jaxmsg.learning.returns import RewardNormaliser
from jaxmsg.methods.signaling.agent import Agent
from jaxmsg.methods.signaling.critics import one_step_targets

pytestmark = pytest.mark.usefixtures("unoptimised")

RAW = RewardNormaliser(0.0, 1.0)


def test_a_time_limit_is_bootstrapped_and_an_ending_is_not():
    rewards, values = jnp.ones((3, 2)), jnp.array([[0.0, 0.0], [10, 10], [20, 20]])
    ended = jnp.array([[False, False], [False, True], [False, False]])
    np.testing.assert_allclose(one_step_targets(rewards, ended, values, 0.5, RAW)[:2], [[6, 6], [11, 1]])


def test_standard_units_do_not_change_the_worth_of_an_ending():
    rewards, values = jnp.array([[3.0, 3.0], [0, 0]]), jnp.full((2, 2), 8.0)
    ended = jnp.array([[True, False], [False, False]])

    def standard(raw):
        return (raw - 5 / (1 - 0.9)) / 2

    found = one_step_targets(rewards, ended, standard(values), 0.9, RewardNormaliser(5.0, 2.0))
    np.testing.assert_allclose(
        found[0], standard(one_step_targets(rewards, ended, values, 0.9, RAW))[0], rtol=1e-5
    )


def test_units_survive_a_large_offset_and_constant_rewards():
    assert tuple(RewardNormaliser.measure(jnp.array([1e4, 1e4 + 2, 7]), jnp.array([1, 1, 0]))) == (1e4 + 1, 1)
    assert tuple(RewardNormaliser.measure(jnp.full(3, 5.0), jnp.ones(3))) == (5, 1)


def test_pick_follows_the_probabilities():
    drawn = pick(thresholds(jnp.array([0.0, 0.25, 0.0, 0.75])), jnp.arange(100) / 100)
    assert np.bincount(drawn).tolist() == [0, 25, 0, 75]


def test_log_softmax_has_the_usual_derivative():
    logits = jnp.array([0.3, -2.0, 1.0])
    np.testing.assert_allclose(
        jax.jacrev(log_softmax)(logits), jax.jacrev(jax.nn.log_softmax)(logits), atol=1e-6
    )


def test_conditioned_gumbel_samples_are_distributed_as_plain_ones():
    keys, count = jax.random.split(jax.random.key(0), 3), 20_000
    logs = jnp.broadcast_to(jnp.log(jnp.array([0.1, 0.3, 0.6])), (count, 3))
    drawn = jax.random.categorical(keys[0], logs)
    relaxed = channels.gumbel_softmax_given(keys[1], logs, drawn, 1.0)
    plain = jax.nn.softmax(logs + jax.random.gumbel(keys[2], logs.shape))
    assert np.array_equal(relaxed.argmax(axis=-1), drawn)
    assert stats.ks_2samp(relaxed[:, 0], plain[:, 0]).pvalue > 0.001


def test_dru_words_follow_noisy_bits():
    activations = jnp.array([1.0, -2.0])
    words = channels.dru_word(activations + 2 * jax.random.normal(jax.random.key(0), (50_000, 2)))
    expected = jnp.exp(channels.dru_word_log_probabilities(activations, 2.0))
    np.testing.assert_allclose(np.bincount(words) / 50_000, expected, atol=0.01)


@pytest.mark.parametrize(
    "network",
    [
        MLP((9, 4), (8,), 3, "relu"),
        MLP((81, 81), (), 3, "tanh"),
        GridNet((9, 4), (3, 3), (0,), (), (8,), 3, "relu"),
        ConvNet((9, 4), (3, 3), (8,), 3, "relu"),
    ],
)
def test_codes_and_their_one_hot_vectors_give_the_same_outputs(network):
    codes = jnp.array([[0, 3], [8, 1]])
    parameters = network.init(jax.random.key(0), codes)
    dense = network.apply(parameters, one_hot(codes, network.sizes))
    np.testing.assert_allclose(network.apply(parameters, codes), dense, atol=1e-6)


def test_a_recurrent_network_steps_as_it_unrolls():
    network, codes = Recurrent((3,), 4, (8,), 2, "relu"), jnp.array([[[0], [1]], [[2], [2]]])
    parameters = network.init(jax.random.key(0), codes)
    memory, _ = network.apply(parameters, jnp.zeros((2, 4)), codes[0], method="step")
    _, second = network.apply(parameters, memory, codes[1], method="step")
    np.testing.assert_allclose(network.apply(parameters, codes)[1], second, atol=1e-6)
    assert not np.allclose(second[0], second[1])


def test_revival_reaches_an_abandoned_choice_and_rests_at_the_optimum():
    payoffs, visits = jnp.array([[0.0, 1.0]]), jnp.ones(1)
    abandoned = jax.nn.log_softmax(jnp.array([[30.0, 0.0]]))
    advantages = policy_terms.advantages(abandoned, payoffs)
    assert policy_terms.policy_gradient(abandoned, visits, advantages)[0, 1] < 1e-12
    assert policy_terms.revival(visits, advantages)[0, 1] == pytest.approx(1)
    optimal = jax.nn.log_softmax(payoffs / 0.5)
    np.testing.assert_allclose(policy_terms.advantages(optimal, payoffs - 0.5 * optimal), 0, atol=1e-6)


def test_a_target_network_follows_at_its_rate():
    inputs = Inputs(jax.ShapeDtypeStruct((1,), jnp.int32), (2,), None)
    critic = Agent(depth=0, target_rate=0.25).critic(inputs, 1)
    before = critic.init(jax.random.key(0))
    after = critic.forward(before, jnp.array([[0]])).ascend(jnp.ones((1, 1)))
    step = after.parameters - before.parameters
    assert step.max() == pytest.approx(3e-3, rel=1e-3)
    np.testing.assert_allclose(after.target - before.target, step / 4, atol=1e-7)
