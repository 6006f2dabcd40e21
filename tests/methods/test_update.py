"""The sender's real update, against `jax.grad` of each method's loss written out plainly.

Networks are linear and the optimiser is SGD with a step of 1, so the change in the sender's parameters is the
gradient. A large batch stands for the expectation.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("unoptimised")

PRIOR, SEEN = np.array([0.1, 0.2, 0.3, 0.4]), np.array([0, 0, 1, 1])
GAME = {"states": list("abcd"), "actions": list("xyz"), "prior": PRIOR, "observation": SEEN}
GAME |= dict(
    zip(("sender_reward", "receiver_reward"), np.random.default_rng(0).normal(size=(2, 4, 3)), strict=True)
)
PLAIN = {
    "episodes": 2**18,
    "rewards": "raw",
    "receiver.exploration": 0,
    "sender.depth": 0,
    "receiver.depth": 0,
}
PLAIN |= {"sender.optimiser": "sgd", "sender.learning_rate": 1, "sender.clip": 1e9, "sender.revival": 0}
PLAIN |= {"sender.entropy": 0, "obedience.handler": "penalty", "obedience.weight": 2, "obedience.margin": 0}
# A linear network's parameters are a row of biases, and then a row for each one-hot input.
SENDER, OWN_CRITIC, RECEIVER_CRITIC = np.random.default_rng(1).normal(size=(3, 5, 3)).astype(np.float32)
RECEIVER = np.random.default_rng(2).normal(size=(1 + 2 + 3, 3)).astype(np.float32)
OWN, THEIRS = OWN_CRITIC[0] + OWN_CRITIC[1:], RECEIVER_CRITIC[0] + RECEIVER_CRITIC[1:]


def scheme(parameters):
    return jax.nn.softmax(parameters[0] + parameters[1:])


def policy(observations, signal_vectors):
    return jax.nn.softmax(
        RECEIVER[0] + jnp.asarray(RECEIVER[1:3])[observations] + signal_vectors @ RECEIVER[3:]
    )


def responses():
    """[state, signal, action]"""
    return policy(SEEN[:, None], np.eye(3))


def expected(parameters, signal_values):
    return jnp.sum(PRIOR[:, None] * scheme(parameters) * signal_values)


def through_the_receiver(parameters):
    return expected(parameters, jnp.einsum("sma,sa->sm", responses(), OWN))


def penalty(parameters, following, deviating):
    """Minus the weight times the violations, from the receiver's values [state, signal] and [state, x]."""
    gains = (PRIOR[:, None] * scheme(parameters))[..., None] * (following[..., None] - deviating[:, None])
    return 2 * jnp.minimum(jnp.einsum("so,smx->omx", np.eye(2)[SEEN], gains), 0).sum()


def sgoc(parameters):
    following = jnp.einsum("sma,sa->sm", responses(), THEIRS)
    deviating = jnp.take_along_axis(following, responses().argmax(axis=1), axis=1)
    return through_the_receiver(parameters) + penalty(parameters, following, deviating)


def gumbel(parameters):
    """As published: a straight-through sample goes into the receiver's network."""
    state_key, noise_key, action_key = jax.random.split(jax.random.key(5), 3)
    states = jax.random.choice(state_key, 4, (2**18,), p=PRIOR)
    log_scheme = jnp.log(scheme(parameters))[states]
    soft = jax.nn.softmax((log_scheme + jax.random.gumbel(noise_key, log_scheme.shape)) / 0.7)
    hard = jax.nn.one_hot(soft.argmax(axis=-1), 3)
    log_policy = jnp.log(policy(jnp.asarray(SEEN)[states], hard + soft - jax.lax.stop_gradient(soft)))
    actions = jax.nn.one_hot(jax.random.categorical(action_key, log_policy), 3)
    values = jnp.einsum("sm,sma,sa->s", scheme(SENDER), responses(), OWN)
    advantages = jnp.sum(actions * (OWN - values[:, None])[states], axis=-1)
    return jnp.mean(advantages * (jnp.sum(hard * log_scheme, -1) + 2 * jnp.sum(actions * log_policy, -1)))


CASES = {
    "sg": ("sg", {}, through_the_receiver),
    "entropy": (
        "sg",
        {"sender.entropy": 0.5},
        lambda flat: through_the_receiver(flat) - 0.5 * expected(flat, jnp.log(scheme(flat))),
    ),
    "pg": ("pg", {}, lambda flat: expected(flat, OWN)),
    "score-function": ("pg", {"sender.estimator": "score-function"}, lambda flat: expected(flat, OWN)),
    "sgoc": ("sgoc", {}, sgoc),
    "direct": ("direct", {}, lambda flat: expected(flat, OWN) + penalty(flat, THEIRS, THEIRS)),
    "gumbel": ("sg", {"sender.estimator": "gumbel", "sender.temperature": 0.7}, gumbel),
}


@pytest.mark.parametrize(("method", "keys", "objective"), CASES.values(), ids=CASES)
def test_an_update_ascends_the_methods_objective(trainer, method, keys, objective):
    built = trainer(GAME, method, **PLAIN | keys)

    def step(built):
        state = built.init(jax.random.PRNGKey(0))
        given = {"policy": SENDER, "own_critic": OWN_CRITIC, "receiver_critic": RECEIVER_CRITIC}
        used = {name: weights for name in given if (weights := getattr(state.sender, name))}
        sender = {name: weights._replace(parameters=given[name].ravel()) for name, weights in used.items()}
        receivers = state.receivers._replace(
            policy=state.receivers.policy._replace(parameters=RECEIVER.reshape(1, -1))
        )
        state = state._replace(sender=state.sender._replace(**sender), receivers=receivers)
        return built.update(state)[0].sender.policy.parameters.reshape(SENDER.shape) - SENDER

    truth = jax.jit(jax.grad(objective))(SENDER)
    assert np.abs(truth).max() > 0.03
    np.testing.assert_allclose(jax.jit(step)(built), truth, atol=0.03 * np.abs(truth).max())
