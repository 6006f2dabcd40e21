"""Score a sender and a receiver by running the state distribution forward."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import entr

from jaxmsg.exact.honesty import best_actions, honesty
from jaxmsg.exact.tables import Tables
from jaxmsg.games.signaling.interface import SignalingGame


class Visits(NamedTuple):
    """N states, with how often an episode meets each and what happens there."""

    states: Array  # [N, k]
    observations: Array  # [N]
    times: Array  # [N]
    scheme: Array  # [N, signals]
    play: Array  # [N, A]
    sender_rewards: Array  # [N, A]
    receiver_rewards: Array  # [N, A]
    receiver_values: Array  # [N, A]
    gains: Array  # [O, signals, A]: what answering a signal with an action would gain in an episode
    taken: Array  # [O, signals, A]: how often in an episode it is so answered


def exact_visits(tables: Tables, scheme: Array, responses: Array, discount: float) -> Visits:
    """Every state under `scheme` [S, signals] and `responses` [O, signals, A], with values at `discount`."""
    chex.assert_shape(scheme, (len(tables.states), responses.shape[1]))
    play = joint_play(scheme, responses, tables.observations)
    times, values = occupancy(tables, play), action_values(tables, play, tables.receiver_rewards, discount)

    def pool(amounts: Array) -> Array:
        return jax.ops.segment_sum((times * amounts)[:, None] * scheme, tables.observations, len(responses))

    # Only differences between actions matter, and centring keeps them precise beside a large offset.
    worth = jnp.stack([pool(column) for column in (values - values.max(axis=-1, keepdims=True)).T], axis=-1)
    gains = worth - jnp.sum(responses * worth, axis=-1, keepdims=True)
    taken = pool(jnp.ones(()))[..., None] * responses
    rewards = tables.sender_rewards, tables.receiver_rewards
    return Visits(tables.states, tables.observations, times, scheme, play, *rewards, values, gains, taken)


def joint_play(scheme: Array, responses: Array, observations: Array) -> Array:
    """Pr(action) [N, A] in each state."""
    actions = range(responses.shape[-1])
    return jnp.stack([jnp.sum(scheme * responses[..., a][observations], axis=-1) for a in actions], axis=-1)


def occupancy(tables: Tables, play: Array, discount: float = 1.0) -> Array:
    """The expected (discounted) number of visits [S] to each state in an episode."""
    moves = tables.moves
    flow = discount * play[moves.state, moves.action] * moves.probability

    def step(_: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        present, total = carry
        present = jax.ops.segment_sum(present[moves.state] * flow, moves.next_state, len(present))
        return present, total + present

    return jax.lax.fori_loop(1, tables.horizon, step, (tables.prior, tables.prior))[1]


def action_values(tables: Tables, play: Array, rewards: Array, discount: float) -> Array:
    """W(state, action) [S, A]: the discounted return, looking past the time limit as critics do."""
    moves = tables.moves
    if tables.horizon == 1:
        return rewards

    def back_up(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        weight, values = carry
        onward = jnp.sum(play * values, axis=-1)[moves.next_state] * moves.probability
        return weight * discount, rewards.at[moves.state, moves.action].add(discount * onward)

    start = (jnp.asarray(discount, rewards.dtype), rewards)
    return jax.lax.while_loop(lambda carry: carry[0] > 1e-6, back_up, start)[1]


def scores(game: SignalingGame, visits: Visits) -> dict[str, Array]:
    play = visits.play
    share = visits.times / visits.times.sum()
    sent, best_now = visits.times[:, None] * visits.scheme, best_actions(visits.receiver_rewards)
    information = entr(_total(share, visits.scheme)).sum() - _total(share, entr(visits.scheme)).sum()
    # A user's part may give numbers that are not probabilities, and their score would look like a result.
    valid = (play.min() >= 0) & (jnp.abs(play.sum(axis=-1) - 1).max() < 1e-3)
    return {
        "sender_return": jnp.where(valid, _total(visits.times, play * visits.sender_rewards).sum(), jnp.nan),
        "receiver_return": _total(visits.times, play * visits.receiver_rewards).sum(),
        "receiver_regret": jnp.maximum(visits.gains.max(axis=-1), 0).sum(),
        "honesty": honesty(sent, best_now, visits.observations, len(visits.gains)),
        "receiver_accuracy": _total(share, play * best_actions(visits.receiver_values)).sum(),
        "signal_information": jnp.maximum(information, 0) / jnp.log(2),
        **game.metrics(visits.states, visits.times, visits.scheme, play),
    }


def _total(weights: Array, values: Array) -> Array:
    # Not a matrix product, which accelerators round to fewer bits.
    return jnp.sum(weights[:, None] * values, axis=0)
