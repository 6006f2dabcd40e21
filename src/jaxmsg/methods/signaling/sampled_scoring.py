"""Scores from sampled episodes, for what cannot be enumerated."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.batching import vmap_leading
from jaxmsg.exact.scoring import Visits, scores
from jaxmsg.games.signaling.interface import SignalingGame
from jaxmsg.methods.signaling.rollout import Batch, Policies, ReceiverTrajectory, act, rollout

# Rewards discounted below this are left out of a receiver's action values.
_NEGLIGIBLE = 0.02


def sampled_visits(
    game: SignalingGame,
    policies: Policies,
    scheme: Callable[[Array], Array],
    play: Callable[[ReceiverTrajectory], Array],
    discount: float,
    episodes: int,
    key: Array,
) -> tuple[Visits, Array]:
    """Each receiver's visits [K, ...], and its gains [K, 2, O, signals, A] in each half of the episodes.

    `scheme` maps states [N, k] to Pr(signal) [H, N, signals], and `play` maps trajectories to
    Pr(action) [K, T, E, A].
    """
    play_key, branch_key = jax.random.split(key)
    batch = rollout(game, policies, play_key, episodes)
    states = batch.states.reshape(-1, batch.states.shape[-1])
    layout, times, schemes = game.layout, batch.counts.ravel() / episodes, scheme(states)
    actions = batch.receivers.actions.reshape(layout.receivers, -1)
    shape = (2, layout.observations, schemes.shape[-1], layout.actions)
    half = jnp.arange(len(states)) % episodes % 2

    def one(
        receiver: Array, trajectory: ReceiverTrajectory, scheme: Array, play: Array
    ) -> tuple[Visits, Array]:
        play = play.reshape(len(states), -1)
        values = _action_values(game, policies, batch, receiver, discount, branch_key).reshape(play.shape)
        centred = values - values.max(axis=-1, keepdims=True)
        place = (half, trajectory.observations.ravel(), trajectory.signals.ravel())
        gains, taken = (
            jnp.zeros(shape).at[place].add(times[:, None] * amounts)
            for amounts in (centred - jnp.sum(play * centred, axis=-1, keepdims=True), play)
        )
        rewards = jax.vmap(game.action_rewards, (0, 1, None))(states, actions, receiver)
        pooled = gains.sum(axis=0), taken.sum(axis=0)
        return Visits(states, place[1], times, scheme, play, *rewards, values, *pooled), gains

    schemes = jnp.broadcast_to(schemes, (layout.receivers, *schemes.shape[1:]))
    return jax.lax.map(
        lambda row: one(*row), (jnp.arange(layout.receivers), batch.receivers, schemes, play(batch.receivers))
    )


def sampled_scores(game: SignalingGame, visits: Visits, halves: Array) -> dict[str, Array]:
    """The exact scores, estimated, as means over the receivers.

    A best deviation that is chosen and valued on the same samples looks too good. So
    `receiver_regret` chooses on each half of the episodes and values on the other, which errs low,
    and `receiver_regret_high` does both on all of them, which errs high.
    """
    found = vmap_leading(lambda visits: scores(game, visits), visits)
    held_out = jnp.take_along_axis(halves[:, ::-1], halves.argmax(axis=-1, keepdims=True), axis=-1)[..., 0]
    regret = jnp.maximum(jnp.sum(held_out, axis=(1, 2, 3), where=halves.max(axis=-1) > 0), 0)
    found |= {"receiver_regret": regret, "receiver_regret_high": found["receiver_regret"]}
    returns = found["receiver_return"]
    apart = (
        {f"receiver_{index}_return": value for index, value in enumerate(returns)} if len(returns) > 1 else {}
    )
    return {name: values.mean() for name, values in found.items()} | apart


def _action_values(
    game: SignalingGame, policies: Policies, batch: Batch, receiver: Array, discount: float, key: Array
) -> Array:
    """One receiver's discounted return [T, E, A] had it taken each action at each step, played out once."""
    actions = game.layout.actions
    outcome = jax.vmap(game.joint_outcome, (0, 1), (0, 1, 0))

    def play_on(carry: Any) -> Any:
        step, key, states, memory, taken, weights, total = carry
        key, chance_key, choice_key = jax.random.split(key, 3)
        weights = discount * weights * ~outcome(states, taken)[2]
        # The branches of one step share their luck, which cancels in the differences between them.
        episodes = len(states) // actions
        chance = jax.tree.map(lambda x: jnp.repeat(x, actions, axis=0), game.chance(chance_key, (episodes,)))
        uniform = jnp.repeat(jax.random.uniform(choice_key, (2, len(taken), episodes)), actions, axis=2)
        states = jax.vmap(game.joint_move, (0, 0, 1))(chance, states, taken)
        memory, _, taken = act(game, policies, states, memory, uniform)
        return (
            step + 1,
            key,
            states,
            memory,
            taken,
            weights,
            total + weights * outcome(states, taken)[1][receiver],
        )

    def branch(step: Any) -> Array:
        key, states, others, memory = step
        episodes = len(states)
        states = jnp.repeat(states, actions, axis=0)
        taken, memory = jax.tree.map(lambda x: jnp.repeat(x, actions, axis=1), (others, memory))
        taken = taken.at[receiver].set(jnp.tile(jnp.arange(actions), episodes))
        total = outcome(states, taken)[1][receiver]
        if game.layout.horizon > 1:
            start = (jnp.asarray(1), key, states, memory, taken, jnp.ones(len(states)), total)
            total = jax.lax.while_loop(lambda carry: discount ** carry[0] > _NEGLIGIBLE, play_on, start)[-1]
        return total.reshape(episodes, actions)

    keys = jax.random.split(key, len(batch.states))
    return jax.lax.map(branch, (keys, batch.states, batch.receivers.actions.swapaxes(0, 1), batch.memories))
