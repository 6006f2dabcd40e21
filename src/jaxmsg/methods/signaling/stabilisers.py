"""What keeps a sender and a receiver that both learn from falling apart. docs/signaling.md has the formulas.

Values are in standard units: each agent's rewards over their standard deviation under random play.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.methods.signaling.constraints import ConstraintInputs, Slacks

_LEAST_SENSITIVITY = 1e-4
# With this many samples of a signal in a batch, half of its measured violation is acted on.
_SAMPLES_TO_TRUST = 160
_MARGIN_IN_STANDARD_ERRORS = 0.7
_LARGEST_MARGIN = 0.12
_LARGE_MULTIPLIER = 4.0


def signal_sensitivity(slacks: Slacks) -> Array:
    """How far the receiver's response depends on the signal, [G, 1, 1], from 0 to 1.

    When a receiver stops listening, the sender's payoffs and violations shrink with this, until nothing is
    left to win it back. Dividing them by it keeps their size.
    """
    return jnp.maximum(slacks.differences.max(axis=(1, 2), keepdims=True), _LEAST_SENSITIVITY)


def violation_per_use(slacks: Slacks, sensitivity: Array, samples: Array) -> Array:
    """So that rare signals are corrected about as fast as common ones, unless their samples are too few."""
    doubt = 0.1 * slacks.usage.mean(axis=-1, keepdims=True) + _SAMPLES_TO_TRUST / samples
    return (slacks.thresholds - (slacks.slack + slacks.thresholds) / sensitivity) / (slacks.usage + doubt)


def automatic_margins(inputs: ConstraintInputs, exploration: float) -> Array:
    """By how much [O, A, A] the first action must beat the second, for a learning receiver to see it."""
    observations, _, actions = inputs.responses.shape
    # The receiver values a deviation by its few exploring steps.
    standard_error = jnp.sqrt(observations * actions / (exploration * inputs.samples))
    # An action that is never much better than another, or is its twin, can be asked for only little.
    values, visits = inputs.receiver_values, inputs.visits[:, None, None]
    lead = jnp.maximum(values[:, :, None] - values[:, None], 0)
    total, seen = (jax.ops.segment_sum(x, inputs.observations, observations) for x in (visits * lead, visits))
    wanted = jnp.minimum(_MARGIN_IN_STANDARD_ERRORS * standard_error, _LARGEST_MARGIN)
    return jnp.minimum(wanted, total / (2 * seen + 1e-12))


def automatic_margin_scale(multipliers: Array) -> Array:
    """A margin costs the sender its size times the multiplier, so less is asked where that is large."""
    return 1 / jnp.sqrt(jnp.maximum(multipliers / _LARGE_MULTIPLIER, 1))


def exploration_correction(ratios: Array, steps: int) -> Array:
    """Importance weights [T, E]: the product of the `steps` earlier `ratios` of scored to exploring policy.

    Exploring changes which states are visited, and with that what a signal means. Uncorrected, a scheme can
    be obedient in training and not when it is scored.
    """
    chex.assert_rank(ratios, 2)
    lags, weights = min(steps, len(ratios) - 1), jnp.ones_like(ratios)
    # Without the barrier, XLA works the ratios out again for every lag.
    padded = jax.lax.optimization_barrier(jnp.pad(ratios, ((lags, 0), (0, 0)), constant_values=1))
    for lag in range(1, lags + 1):
        weights *= padded[lags - lag : -lag]
    return weights
