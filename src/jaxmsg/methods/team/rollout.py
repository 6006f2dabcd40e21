"""The rollout that all n-agent methods use. Axes are time T, agent A and episode E, in that order."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.core.batching import choose, row, vmap_leading
from jaxmsg.games.team.interface import TeamGame
from jaxmsg.games.team.wiring import with_faulty
from jaxmsg.learning.distributions import pick_among


class Turn(NamedTuple):
    """What a policy is given at a step.

    At the start of an episode `ages` [E] are 0 and `previous` actions [A, E] are -1.
    `fault` [E] is the action that the faulty agent is about to take.
    `uniform` [A, E] are fresh random numbers, and `key` is for any further randomness.
    """

    states: Any
    ages: Array
    legal: Array
    previous: Array
    fault: Array
    uniform: Array
    key: Array


class Policy(NamedTuple):
    """`act(memory, turn)` gives the next memory, the actions [A, E], and notes that the rollout keeps."""

    act: Callable[[Any, Turn], tuple[Any, Array, Any]]
    memory: Any = None


class Position(NamedTuple):
    """Episodes in progress, with the steps that each has lasted."""

    states: Any
    ages: Array
    previous: Array


class Steps(NamedTuple):
    """`states` and `ages` are from before each step. `actions` and `rewards` are [T, A, E], flags [T, E].

    A step is `live` unless its episode is already over. An episode that has not really `ended` is
    `truncated` by its time limit or by the end of the batch. `next_states` are from before any restart.
    """

    states: Any
    actions: Array
    rewards: Array
    live: Array
    ended: Array
    truncated: Array
    notes: Any
    ages: Array
    next_states: Any


def by_agent(function: Callable[[Any], Array], states: Any) -> Array:
    """Map a function from one state to [A, ...] over a batch of states, giving [A, E, ...]."""
    return jax.vmap(function, out_axes=1)(states)


def begin(game: TeamGame, states: Any) -> Position:
    count = len(jax.tree.leaves(states)[0])
    return Position(states, jnp.zeros(count, int), jnp.full((game.layout.agents, count), -1))


def draw_starts(game: TeamGame, key: Array, count: int) -> Any:
    return jax.vmap(game.reset)(jax.random.split(key, count))


def rollout(
    game: TeamGame, policy: Policy, position: Position, key: Array, steps: int | None = None
) -> tuple[Steps, Position, Any]:
    """Play, and return the steps, the last position and the policy's last memory.

    If `steps` is None, each episode is played to its end, and then keeps its last state with zero reward.
    Otherwise that many steps are played, and a new episode begins as soon as one is over.
    """
    layout, count = game.layout, len(position.ages)
    length = steps or layout.horizon
    luck_key, step_key, start_key = jax.random.split(key, 3)
    # Random numbers are drawn in bulk: small draws are slow on a CPU.
    uniforms = jax.random.uniform(luck_key, (length, layout.agents, count))
    spare = draw_starts(game, start_key, count) if steps else None

    def step(carry: tuple[Position, Array, Any], given: tuple[Array, ...]) -> tuple[Any, Steps]:
        (now, live, memory), (time, uniform, (act_key, game_key)) = carry, given
        turn = _turn(game, now, uniform, act_key)
        memory, actions, notes = policy.act(memory, turn)
        actions = with_faulty(game, actions, turn.fault)
        states, rewards, ended = jax.vmap(game.step, (0, 0, 1), (0, 1, 0))(
            jax.random.split(game_key, count), now.states, actions
        )
        over = ended | (now.ages + 1 == layout.horizon)
        ended = ended if layout.truncated else over
        truncated, rewards = live & ~ended & (over | (time == length - 1)), jnp.where(live, rewards, 0.0)
        record = Steps(now.states, actions, rewards, live, ended, truncated, notes, now.ages, states)
        if steps:
            states = choose(over, jax.tree.map(lambda leaf: jnp.roll(leaf, time, 0), spare), states)
            after = Position(states, jnp.where(over, 0, now.ages + 1), jnp.where(over, -1, actions))
            return (after, live, memory), record
        return (
            Position(choose(live, states, now.states), now.ages + live, actions),
            live & ~over,
            memory,
        ), record

    given = (jnp.arange(length), uniforms, jax.random.split(step_key, (length, 2)))
    (last, _, memory), played = jax.lax.scan(step, (position, jnp.ones(count, bool), policy.memory), given)
    return played, last, memory


def final_values(
    game: TeamGame, policy: Policy, memory: Any, steps: Steps, key: Array, value_in: Callable[[Any], Any]
) -> Any:
    """Each agent's value [T, A, E] of the state after a truncated step; other entries mean nothing.

    `policy` is run once more on that state, with the `memory` that the rollout ended with, and `value_in`
    extracts the value from its notes.
    """
    layout, (length, count) = game.layout, steps.live.shape
    most = 1 + layout.truncated * -(-(length - 1) // layout.horizon)  # truncations in one column of the batch
    order, columns = jnp.cumsum(steps.truncated, axis=0) - 1, jnp.arange(count)

    def value(index: Array, key: Array) -> Any:
        times = jnp.argmax(order == index, axis=0)
        states, ages = row((steps.next_states, steps.ages + 1), (times, columns))
        position = Position(states, ages, steps.actions[times, :, columns].T)
        if layout.horizon == 1:  # the network is trained only on first steps, so value the state as one
            position = begin(game, states)
        luck_key, act_key = jax.random.split(key)
        turn = _turn(game, position, jax.random.uniform(luck_key, (layout.agents, count)), act_key)
        return value_in(policy.act(memory if layout.horizon > 1 else policy.memory, turn)[2])

    values = vmap_leading(value, jnp.arange(most), jax.random.split(key, most))
    return jax.tree.map(lambda leaf: jnp.take_along_axis(leaf, order.clip(0)[:, None], axis=0), values)


def next_values(steps: Steps, values: Array, final: Array | None) -> Array:
    """V(s_{t+1}) [T, A, E]: the next step's entry of `values`, or of `final` after a truncated step."""
    following = jnp.roll(values, -1, axis=0)
    return following if final is None else jnp.where(steps.truncated[:, None], final, following)


def _turn(game: TeamGame, position: Position, uniform: Array, key: Array) -> Turn:
    legal = by_agent(game.legal, position.states)
    fault = pick_among(legal[game.faulty], uniform[game.faulty])
    return Turn(position.states, position.ages, legal, position.previous, fault, uniform, key)


def random_policy() -> Policy:
    return Policy(lambda memory, turn: (memory, pick_among(turn.legal, turn.uniform), None))


def scripted_policy(game: TeamGame) -> Policy:
    return Policy(lambda memory, turn: (memory, by_agent(game.script, turn.states), None))
