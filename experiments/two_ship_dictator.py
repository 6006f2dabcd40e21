"""Exact returns of random play and of a sender that steers both ships of 3x3 Reaching Goals.

    python experiments/two_ship_dictator.py

The receivers' goals do not affect the sender, so a state here is the two ships and the sender's goal.
"""

import itertools

import jax
import jax.numpy as jnp
import numpy as np

from jaxmsg.games.signaling.reaching_goals import ReachingGoals

game = ReachingGoals(receivers=2)
cells = np.array(list(itertools.product(range(game.cells), repeat=3)))
states = jnp.array(np.pad(cells, ((0, 0), (0, 2))))
actions = jnp.array(list(itertools.product(range(4), repeat=2)))
others = game.cells - 1
# One chance for each cell where the sender's goal may reappear.
chances = jnp.stack([jnp.arange(others) * others] * 2, axis=1)

rewards = jax.vmap(jax.vmap(game.rewards, (None, 0)), (0, None))(states, actions)[0]
moved = jax.vmap(jax.vmap(jax.vmap(game.move, (0, None, None)), (None, None, 0)), (None, 0, None))(
    chances, states, actions
)
following = np.ravel_multi_index(np.moveaxis(np.asarray(moved[..., :3]), -1, 0), (game.cells,) * 3)

for name, choose in (("random play", np.mean), ("dictator", np.max)):
    values = np.zeros(len(states))
    for _ in range(game.horizon):
        values = choose(np.asarray(rewards) + values[following].mean(axis=-1), axis=1)
    print(f"{name}: {values[cells[:, 0] != cells[:, 2]].mean():.2f}")
