"""Whole numbers from uniform ones, which are cheaper to draw in bulk."""

import jax
import jax.numpy as jnp
from jax import Array


def below(uniform: Array, count: Array | int) -> Array:
    """A whole number under `count` for each number in [0, 1)."""
    return jnp.minimum((uniform * count).astype(int), count - 1)


def distinct(uniform: Array, count: Array | int) -> Array:
    """k different numbers under `count`, in random order, from k numbers in [0, 1).

    The work is k^2 whatever the count, where `jax.random.choice` sorts all of it.
    """
    places = jnp.arange(len(uniform))

    def make_room(back: Array, code: Array) -> Array:
        # Decodes a Lehmer code: each later number skips over the one drawn here.
        place = len(uniform) - 2 - back
        return code + ((places > place) & (code >= code[place]))

    return jax.lax.fori_loop(0, len(uniform) - 1, make_room, below(uniform, count - places))
