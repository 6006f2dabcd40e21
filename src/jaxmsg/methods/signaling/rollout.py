"""Play a batch of episodes of a signaling game with K receivers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.batching import vmap_leading
from jaxmsg.games.signaling.interface import Layout, SignalingGame
from jaxmsg.learning.distributions import pick, thresholds


class ReceiverPolicies(NamedTuple):
    """`step(memory, observations, signals)` [K, E] gives the next memory and action thresholds.

    `first_memory` is one episode's first memory [K, m], or None for receivers that have none.
    """

    step: Callable[[Any, Array, Array], tuple[Any, Array]]
    first_memory: Array | None = None

    @classmethod
    def from_tables(cls, responses: Array) -> "ReceiverPolicies":
        """From Pr(action) [K, O, signals, A]."""
        receivers, observations, signals, _ = responses.shape
        tables = thresholds(responses).reshape(receivers, observations * signals, -1)
        return cls(
            lambda _, seen, heard: (
                None,
                vmap_leading(lambda table, i: table[i], tables, seen * signals + heard),
            )
        )


class Policies(NamedTuple):
    """`sender` maps states [E, k] to signal thresholds: [K, E, ...] if private, [1, E, ...] if public."""

    sender: Callable[[Array], Array]
    receivers: ReceiverPolicies


class ReceiverTrajectory(NamedTuple):
    """One receiver's steps [T, E]. `weights` sum to 1, and are 0 on steps that do not count."""

    observations: Array
    signals: Array
    actions: Array
    rewards: Array
    weights: Array

    def situations(self, layout: Layout) -> Array:
        """Each step's observation and signal, as one index."""
        return self.observations * layout.signals + self.signals


class Batch(NamedTuple):
    """Arrays are [T, E, ...]. A game of several steps plays one more, to bootstrap from.

    `counts` is 1 on the steps of an episode, and 0 on that extra step and after an ending.
    """

    states: Array
    sender_rewards: Array
    ended: Array
    counts: Array
    receivers: ReceiverTrajectory  # [K, T, E]
    memories: Any  # [T, K, E, m], after each signal

    @property
    def shares(self) -> Array:
        return self.counts / self.counts.sum()


def played_steps(game: SignalingGame) -> int:
    horizon = game.layout.horizon
    return 1 if horizon == 1 else horizon + 1


def act(
    game: SignalingGame, policies: Policies, states: Array, memory: Any, uniform: Array
) -> tuple[Any, Array, Array]:
    """The next memory, and the signals and actions [K, E], from uniform numbers [2, K, E]."""
    scheme = policies.sender(states)
    signals = jnp.broadcast_to(pick(scheme, uniform[0, : len(scheme)]), uniform.shape[1:])
    observations = jax.vmap(game.observation_indices, out_axes=1)(states)
    memory, responses = policies.receivers.step(memory, observations, signals)
    return memory, signals, pick(responses, uniform[1])


def rollout(game: SignalingGame, policies: Policies, key: Array, episodes: int) -> Batch:
    steps, receivers = played_steps(game), game.layout.receivers
    reset_key, chance_key, choice_key = jax.random.split(key, 3)

    def step(carry: tuple[Array, Any], noise: tuple[Any, Array]) -> tuple[tuple[Array, Any], Any]:
        (states, memory), (chance, uniform) = carry, noise
        memory, signals, actions = act(game, policies, states, memory, uniform)
        moved = jax.vmap(game.joint_move, (0, 0, 1))(chance, states, actions)
        return (moved, memory), (states, signals, actions, memory)

    first = jax.vmap(game.reset)(jax.random.split(reset_key, episodes))
    first_memory = jax.tree.map(
        lambda memory: jnp.repeat(memory[:, None], episodes, axis=1), policies.receivers.first_memory
    )
    uniform = jax.random.uniform(choice_key, (steps, 2, receivers, episodes))
    _, (states, signals, actions, memories) = jax.lax.scan(
        step, (first, first_memory), (game.chance(chance_key, (steps, episodes)), uniform)
    )

    # What the next state does not depend on is cheaper outside the scan.
    signals, actions = signals.swapaxes(0, 1), actions.swapaxes(0, 1)
    observations = jax.vmap(jax.vmap(game.observation_indices, out_axes=1), out_axes=1)(states)
    outcomes = jax.vmap(jax.vmap(game.joint_outcome, (0, 1), (0, 1, 0)), (0, 1), (0, 1, 0))
    sender_rewards, rewards, ended = outcomes(states, actions)
    time = jnp.arange(steps)[:, None]
    last = jnp.min(jnp.where(ended, time, steps), axis=0, initial=game.layout.horizon - 1)
    counts = (time <= last).astype(jnp.float32)
    trajectories = ReceiverTrajectory(
        observations, signals, actions, rewards, jnp.broadcast_to(counts / counts.sum(), rewards.shape)
    )
    return Batch(states, sender_rewards, ended, counts, trajectories, memories)
