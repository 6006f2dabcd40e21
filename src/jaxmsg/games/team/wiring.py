"""How messages reach their listeners, and what a faulty agent does and says."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.games.team.interface import TeamGame


def delivered(game: TeamGame, wires: Array, sent: Array) -> Array:
    """What each agent hears [A, E, k] of `sent` [A, E, bits], over `wires` [listener, E, speaker]."""
    slots = wires[..., None] * sent.swapaxes(0, 1)
    return slots.sum(axis=2) if game.layout.anonymous else slots.reshape(*slots.shape[:2], slots[0, 0].size)


def not_faulty(game: TeamGame) -> np.ndarray:
    """The agents [A] that are not faulty."""
    return np.arange(game.layout.agents) != game.faulty


def faulty_message(game: TeamGame, key: Array, actions: Array, width: int) -> Array | None:
    """What the faulty agent sends [..., width] as it takes `actions` [...]; None if there is none.

    A one-hot is padded with zeros, or cut, to the channel's width.
    """
    if game.faulty < 0:
        return None
    if game.faulty_message == "noise":
        return jax.random.uniform(key, (*actions.shape, width))
    if game.faulty_message == "wrong_action":
        count = game.layout.actions
        actions = (actions + jax.random.randint(key, actions.shape, 1, count)) % count
    return jax.nn.one_hot(actions, width)


def with_faulty(game: TeamGame, everyones: Array, faulty: Array | None) -> Array:
    """`everyones` [A, ...] with the faulty agent's row replaced."""
    if game.faulty < 0 or faulty is None:
        return everyones
    return jnp.where(not_faulty(game).reshape(-1, *[1] * faulty.ndim), everyones, faulty)
