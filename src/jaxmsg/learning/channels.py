"""Discrete channels that a gradient can cross."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.learning.distributions import normal_log_cdf


def gumbel_softmax_given(key: Array, log_probabilities: Array, drawn: Array, temperature: float) -> Array:
    """The Gumbel-softmax sample [..., n] behind a choice `drawn` [...] that was already made.

    The noise is drawn on condition that `drawn` wins (Maddison et al. 2014), so the pair is
    distributed as in the usual sampler and rollouts need no Gumbel noise. The noise is held fixed;
    gradients reach `log_probabilities`.
    """
    chex.assert_shape(drawn, log_probabilities.shape[:-1])
    fixed = jax.lax.stop_gradient(log_probabilities)
    noise = jax.random.gumbel(key, fixed.shape)
    won = jax.nn.one_hot(drawn, fixed.shape[-1], dtype=bool)
    top = jnp.sum(noise, axis=-1, where=won, keepdims=True)
    perturbed = jnp.where(won, top, -jnp.logaddexp(-top, -(fixed + noise)))
    return jax.nn.softmax((log_probabilities + (perturbed - fixed)) / temperature)


def dru(activations: Array, noise: Array | None) -> Array:
    """The discretise/regularise unit (Foerster et al. 2016).

    In training it sends sigmoid(activation + noise); with no noise given, the hard bit activation > 0.
    """
    return (activations > 0).astype(jnp.float32) if noise is None else jax.nn.sigmoid(activations + noise)


def redundancy(activations: Array) -> Array:
    """For each sender [A] of DRU activations [T, A, E, b]: its bits' squared means and correlations.

    It is zero if the bits of an episode are balanced and unrelated, as in a code that wastes none.
    """
    signs = jnp.tanh(activations / 2).transpose(1, 2, 0, 3)
    signs = signs.reshape(*signs.shape[:2], signs[0, 0].size)
    signs = jnp.pad(signs, ((0, 0), (0, 0), (0, 1)), constant_values=1)
    moments = jnp.einsum("aei,aej->aij", signs, signs) / signs.shape[1]
    return jnp.sum(moments**2, axis=(1, 2), where=~np.eye(signs.shape[-1], dtype=bool))


def word_bits(bits: int) -> np.ndarray:
    """The bits [2^b, b] of each word, lowest first."""
    return (np.arange(2**bits)[:, None] >> np.arange(bits) & 1).astype(np.float32)


def dru_word_log_probabilities(activations: Array, noise: float) -> Array:
    """Log-probability [..., 2^b] of each word that a DRU makes of b activations.

    The unit adds Gaussian noise and reads a bit as 1 above zero, so Pr(1) = Phi(activation / noise).
    """
    words = word_bits(activations.shape[-1]).T
    return normal_log_cdf(activations / noise) @ words + normal_log_cdf(-activations / noise) @ (1 - words)


def dru_word(activations: Array) -> Array:
    """The word [...] that a DRU sends when it is scored: hard bits with no noise."""
    return jnp.sum(dru(activations, None).astype(int) * 2 ** np.arange(activations.shape[-1]), axis=-1)
