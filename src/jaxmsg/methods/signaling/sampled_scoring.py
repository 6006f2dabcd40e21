"""Scores from sampled episodes, for games too large to enumerate."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.exact.scoring import Visits, deviation_gains, scores
from jaxmsg.games.signaling import SignalingGame
from jaxmsg.methods.signaling.rollout import Players, act, rollout

# Rewards discounted below this are left out of the receiver's action values.
_NEGLIGIBLE = 0.02


def sampled_visits(
    game: SignalingGame,
    players: Players,
    scheme: Callable[[Array], Array],
    discount: float,
    episodes: int,
    key: Array,
) -> Visits:
    """The steps of sampled episodes, in [T, E] order."""
    play_key, branch_key = jax.random.split(key)
    batch = rollout(game, players, play_key, episodes)
    keys = jax.random.split(branch_key, len(batch.states))
    values = jax.lax.map(lambda step: _action_values(game, players, discount, *step), (batch.states, keys))

    states = batch.states.reshape(-1, batch.states.shape[-1])
    return Visits(
        states,
        batch.observations.ravel(),
        batch.counts.ravel() / episodes,
        scheme(states),
        players.receiver,
        *jax.vmap(game.action_rewards)(states),
        values.reshape(len(states), -1),
    )


def sampled_scores(game: SignalingGame, visits: Visits, episodes: int) -> dict[str, Array]:
    """The exact scores, estimated.

    A best deviation that is chosen and valued on the same samples looks too good. So
    `receiver_regret` chooses on each half of the episodes and values on the other, which errs low,
    and `receiver_regret_high` does both on all of them, which errs high.
    """
    even = jnp.arange(len(visits.times)) % episodes % 2 == 0
    first, second = (deviation_gains(visits._replace(times=visits.times * half)) for half in (even, ~even))

    def held_out(chooser: Array, judge: Array) -> Array:
        gains = jnp.take_along_axis(judge, chooser.argmax(axis=-1, keepdims=True), axis=-1)[..., 0]
        return jnp.sum(gains, where=chooser.max(axis=-1) > 0)

    found = scores(game, visits)
    regret = jnp.maximum(held_out(first, second) + held_out(second, first), 0)
    return found | {"receiver_regret": regret, "receiver_regret_high": found["receiver_regret"]}


def _action_values(
    game: SignalingGame, players: Players, discount: float, states: Array, key: Array
) -> Array:
    """The receiver's discounted return [E, A] from each of `states` after each action, played out once."""
    episodes, actions = len(states), game.layout.actions
    choose = act(game, players)
    Carry = tuple[Array, Array, Array, Array, Array]

    def play_on(carry: Carry) -> Carry:
        step, states, taken, weights, total = carry
        chance_key, choice_key = jax.random.split(jax.random.fold_in(key, step))
        weights = discount * weights * ~jax.vmap(game.ends)(states, taken)
        states = jax.vmap(game.move)(game.chance(chance_key, taken.shape), states, taken)
        _, taken = choose(states, jax.random.uniform(choice_key, (2, len(taken))))
        return step + 1, states, taken, weights, total + weights * jax.vmap(game.rewards)(states, taken)[1]

    states, taken = jnp.repeat(states, actions, axis=0), jnp.tile(jnp.arange(actions), episodes)
    total = jax.vmap(game.rewards)(states, taken)[1].astype(jnp.float32)
    if game.layout.horizon > 1:
        start = (jnp.asarray(1), states, taken, jnp.ones(len(taken)), total)
        total = jax.lax.while_loop(lambda carry: discount ** carry[0] > _NEGLIGIBLE, play_on, start)[-1]
    return total.reshape(episodes, actions)
