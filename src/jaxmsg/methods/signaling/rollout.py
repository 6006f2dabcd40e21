"""Play a batch of episodes of a signaling game."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.games.signaling import SignalingGame
from jaxmsg.learning.distributions import pick, thresholds


class Players(NamedTuple):
    """`sender` maps states [E, k] to signal thresholds; `receiver` holds Pr(action) [O, signals, A]."""

    sender: Callable[[Array], Array]
    receiver: Array


class Batch(NamedTuple):
    """Every array is [T, E, ...]. A game of several steps plays one more, to bootstrap from.

    `counts` is 1 on the steps of an episode, and 0 on that extra step and after an ending.
    `fidelity` is an importance weight against exploration.
    """

    states: Array
    observations: Array
    signals: Array
    actions: Array
    sender_rewards: Array
    receiver_rewards: Array
    ended: Array
    counts: Array
    fidelity: Array

    @property
    def weights(self) -> Array:
        """Each step's share of the states that the agents' own policies visit."""
        weights = self.counts * self.fidelity
        return weights / weights.sum()

    @property
    def shares(self) -> Array:
        """Each step's share of the batch, for what does not depend on how a state was reached."""
        return self.counts / self.counts.sum()


def played_steps(game: SignalingGame) -> int:
    horizon = game.layout.horizon
    return 1 if horizon == 1 else horizon + 1


def act(game: SignalingGame, players: Players) -> Callable[[Array, Array], tuple[Array, Array]]:
    """A function from states [E, k] and uniform numbers [2, E] to signals and actions."""
    observations, signals, _ = players.receiver.shape
    responses = thresholds(players.receiver).reshape(observations * signals, -1)

    def choose(states: Array, uniform: Array) -> tuple[Array, Array]:
        signal = pick(players.sender(states), uniform[0])
        heard = jax.vmap(game.observation_index)(states) * signals + signal
        return signal, pick(responses[heard], uniform[1])

    return choose


def rollout(game: SignalingGame, players: Players, key: Array, episodes: int) -> Batch:
    steps = played_steps(game)
    reset_key, chance_key, choice_key = jax.random.split(key, 3)
    choose = act(game, players)

    def step(states: Array, noise: tuple[Any, Array]) -> tuple[Array, Any]:
        chance, uniform = noise
        signals, actions = choose(states, uniform)
        return jax.vmap(game.move)(chance, states, actions), (states, signals, actions)

    first = jax.vmap(game.reset)(jax.random.split(reset_key, episodes))
    noise = game.chance(chance_key, (steps, episodes)), jax.random.uniform(choice_key, (steps, 2, episodes))
    _, (states, signals, actions) = jax.lax.scan(step, first, noise)

    # What the next state does not depend on is cheaper outside the scan.
    observations = jax.vmap(jax.vmap(game.observation_index))(states)
    sender, receiver = (r.astype(jnp.float32) for r in jax.vmap(jax.vmap(game.rewards))(states, actions))
    ended = jax.vmap(jax.vmap(game.ends))(states, actions)
    time = jnp.arange(steps)[:, None]
    last = jnp.min(jnp.where(ended, time, steps), axis=0, initial=game.layout.horizon - 1)
    counts = (time <= last).astype(jnp.float32)
    return Batch(states, observations, signals, actions, sender, receiver, ended, counts, jnp.ones_like(counts))
