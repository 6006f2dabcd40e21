"""The signaling gradient, and the sampled estimates of it.

A batch has R rows, each a state, and M signals. Each function returns a derivative by the logarithm of the
scheme, [R, M], which the caller pulls back through the sender's network.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.learning import policy_terms
from jaxmsg.learning.channels import gumbel_softmax_given


def signal_values(responses: Array, observations: Array, action_values: Array) -> Array:
    """U(s, m) = sum_a pi(a | o(s), m) W(s, a): what sending a signal is worth, given how it is answered.

    `responses` pi are [O, M, A], `observations` o(s) [R], `action_values` W [R, A], and U is [R, M].
    """
    chex.assert_rank([responses, observations], [3, 1])
    chex.assert_shape(action_values, (len(observations), actions := responses.shape[-1]))
    # Each term is a whole row of signals, which a CPU vectorises; a short last axis it does not.
    terms = (
        responses[..., action][observations] * action_values[:, action, None] for action in range(actions)
    )
    return sum(terms, start=next(terms))


def signaling_gradient(log_scheme: Array, visits: Array, values: Array) -> Array:
    """The gradient of sum_s d(s) sum_m phi(m | s) U(s, m), with the `visits` d [R] and `values` U held fixed.

    With the discounted occupancy for d and `signal_values` of the sender's true W for U, it is the gradient
    of the sender's return: the signaling gradient of Lin et al. (2023), summed over signals and actions.
    """
    chex.assert_equal_shape([log_scheme, values])
    return policy_terms.policy_gradient(log_scheme, visits, policy_terms.advantages(log_scheme, values))


def score_function_gradient(log_scheme: Array, rows: Array, signals: Array, advantages: Array) -> Array:
    """The gradient of sum_i advantage_i log phi(m_i | s_i), over samples i in `rows` that sent `signals`."""
    chex.assert_equal_shape([rows, signals, advantages])
    return jnp.zeros_like(log_scheme).at[rows, signals].add(advantages)


def pathwise_gradient(
    log_scheme: Array,
    rows: Array,
    signals: Array,
    advantages: Array,
    slopes: Array,
    key: Array,
    temperature: float,
) -> Array:
    """The gradient of sum_i advantage_i log pi(a_i | o_i, m_i), with m_i a straight-through Gumbel-softmax.

    `slopes` [..., M] are the derivatives of each log pi by the one-hot signal.
    """
    chex.assert_equal_shape([rows, signals, advantages])
    chex.assert_shape(slopes, (*rows.shape, log_scheme.shape[1]))
    _, pull_back = jax.vjp(
        lambda logs: gumbel_softmax_given(key, logs[rows], signals, temperature), log_scheme
    )
    return pull_back(advantages[..., None] * slopes)[0]
