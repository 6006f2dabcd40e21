"""A finite game as arrays."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.games.signaling.interface import FiniteGame, Transitions
from jaxmsg.games.signaling.table import TableGame


class Tables(NamedTuple):
    """S states and A actions. `moves` is empty in a one-step game; an ending has probability 0 in it."""

    states: Array  # [S, k]
    observations: Array  # [S]
    prior: Array  # [S]
    sender_rewards: Array  # [S, A]
    receiver_rewards: Array  # [S, A]
    moves: Transitions
    horizon: int


def tabulate(game: FiniteGame) -> Tables:
    """Works under `jit`, so swept payoffs reach the tables."""
    states, layout = game.states(), game.layout
    moves = _moves(game)
    ends = jax.vmap(jax.vmap(game.ends, (None, 0)), (0, None))(states, jnp.arange(layout.actions))
    probability = jnp.where(ends[moves.state, moves.action], 0.0, jnp.asarray(moves.probability, jnp.float32))
    return Tables(
        states,
        jax.vmap(game.observation_indices)(states)[:, 0],
        jnp.asarray(game.prior(), jnp.float32),
        *jax.vmap(game.action_rewards)(states),
        moves._replace(probability=probability),
        layout.horizon,
    )


def host_tables(game: FiniteGame) -> Tables:
    """NumPy arrays. A game file's never pass through JAX, which would round them to 32 bits."""
    if type(game) is not TableGame:
        return jax.device_get(jax.jit(tabulate)(game))
    states = np.arange(game.state_count, dtype=np.int32)[:, None]
    arrays: Any = states, np.array(game._observation), game.initial, game.sender_reward, game.receiver_reward
    return jax.device_get(Tables._make([*arrays, _moves(game), game.horizon]))


def _moves(game: FiniteGame) -> Transitions:
    nowhere = np.zeros(0, np.int32)
    return (
        game.transitions() if game.layout.horizon > 1 else Transitions(nowhere, nowhere, nowhere, np.zeros(0))
    )
