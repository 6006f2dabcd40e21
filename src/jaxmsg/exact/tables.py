"""A finite game as arrays."""

from typing import NamedTuple, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.games.signaling import FiniteGame, SignalingGame, Transitions

MOST_STATES = 50_000


class Tables(NamedTuple):
    """S states and A actions. `moves` is empty in a one-step game; an ending has probability 0 in it."""

    states: Array  # [S, k]
    observations: Array  # [S]
    prior: Array  # [S]
    sender_rewards: Array  # [S, A]
    receiver_rewards: Array  # [S, A]
    moves: Transitions
    horizon: int


def enumerable(game: SignalingGame) -> TypeGuard[FiniteGame]:
    return isinstance(game, FiniteGame) and game.layout.receivers == 1 and game.state_count <= MOST_STATES


def tabulate(game: FiniteGame) -> Tables:
    """Works under `jit`, so swept payoffs reach the tables."""
    states, layout = game.states(), game.layout
    nowhere = np.zeros(0, np.int32)
    moves = game.transitions() if layout.horizon > 1 else Transitions(nowhere, nowhere, nowhere, np.zeros(0))
    ends = jax.vmap(jax.vmap(game.ends, (None, 0)), (0, None))(states, jnp.arange(layout.actions))
    probability = jnp.where(ends[moves.state, moves.action], 0.0, jnp.asarray(moves.probability))
    return Tables(
        states,
        jax.vmap(game.observation_indices)(states)[:, 0],
        jnp.asarray(game.prior()),
        *jax.vmap(game.action_rewards)(states),
        moves._replace(probability=probability),
        layout.horizon,
    )
