"""Terms of an actor's objective over R rows with known payoffs for each of n choices.

Only `log_policy` [R, n] is differentiated; `visits` [R] and `payoffs` [R, n] are held fixed.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array


def expected_payoff(log_policy: Array, visits: Array, payoffs: Array) -> Array:
    """sum_r visits(r) sum_c policy(c | r) payoffs(r, c).

    With the discounted occupancy and true values, its gradient is that of the return, with no noise
    from the choices that were drawn.
    """
    chex.assert_equal_shape([log_policy, payoffs])
    return jnp.sum(visits[:, None] * jnp.exp(log_policy) * payoffs)


def revival(log_policy: Array, visits: Array, payoffs: Array, entropy_bonus: float) -> Array:
    """sum_r visits(r) sum_c max(advantage(r, c), 0) log policy(c | r), with the advantage held fixed.

    A softmax's gradient vanishes on a choice that it has abandoned, however good that choice has
    since become: this is how signals die and lost trust stays lost. This term does not vanish
    there. The advantage includes the entropy bonus, so the term is zero at the optimum.
    """
    chex.assert_equal_shape([log_policy, payoffs])
    fixed = jax.lax.stop_gradient(log_policy)
    soft = payoffs - entropy_bonus * fixed
    advantages = soft - jnp.sum(jnp.exp(fixed) * soft, axis=-1, keepdims=True)
    return jnp.sum(visits[:, None] * jnp.maximum(advantages, 0) * log_policy)
