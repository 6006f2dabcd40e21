"""The contract of a signaling game: what training, scoring and solving take for granted."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse, stats

from jaxmsg.core.errors import InputError, blame
from jaxmsg.games.signaling.interface import FiniteGame, SignalingGame, enumerable

_EPISODES = 8192
_MOST_STEPS = 24
# A table is rejected if a sampled count has a p-value below this. The draws are seeded, so checks repeat.
_UNLIKELY = 1e-12


def check_game(game: SignalingGame) -> list[str]:
    """Raise InputError at the first broken rule; otherwise, say what was checked."""
    name = type(game).__name__
    with blame(f"{name} breaks the game contract"):
        _check_layout(game)
        states, actions, next_states = _check_play(game)
        checked = [
            "its layout is valid",
            "it runs under jit and vmap, with codes in range and finite rewards",
        ]
        if enumerable(game):
            _check_tables(game, states, actions, next_states)
            checked.append("its states, prior and transitions agree with reset and move")
    return checked


def _require(condition: Any, problem: str) -> None:
    if not np.all(condition):
        raise InputError(problem)


def _check_layout(game: SignalingGame) -> None:
    layout, names = game.layout, game.names
    sizes = [
        layout.actions,
        layout.signals,
        layout.horizon,
        layout.receivers,
        *(layout.view_sizes or ()),
        *layout.observation_sizes,
        *(layout.state_sizes or ()),
    ]
    _require(
        [isinstance(size, int) and size >= 1 for size in sizes],
        "every size in its layout must be an int >= 1",
    )
    _require(min(layout.actions, layout.signals) >= 2, "it needs at least 2 actions and 2 signals")
    _require(layout.state_sizes or not isinstance(game, FiniteGame), "a FiniteGame needs state_sizes")
    _require(len(names.actions) in (0, layout.actions), "names.actions must name every action")
    _require(
        len(names.observations) in (0, layout.observations), "names.observations must name every observation"
    )
    codes = layout.state_sizes or ()
    _require(len(names.codes) in (0, len(codes)), "names.codes must name every code of the state")
    _require(
        not names.states or codes == (len(names.states),),
        "names.states must name every value of the one code",
    )


@jax.jit
def _play_randomly(game: SignalingGame) -> Any:
    reset_key, chance_key, action_key = jax.random.split(jax.random.key(0), 3)
    receivers = game.layout.receivers
    shape = (min(game.layout.horizon, _MOST_STEPS), _EPISODES)
    actions = jax.random.randint(
        action_key, (*shape, receivers) if receivers > 1 else shape, 0, game.layout.actions
    )

    def step(states: Any, draws: Any) -> Any:
        moved = jax.vmap(game.move)(draws[0], states, draws[1])
        _require(
            (moved.shape, moved.dtype) == (states.shape, states.dtype),
            "move must return a state like reset's",
        )
        outcome = jax.vmap(game.rewards)(states, draws[1]), jax.vmap(game.ends)(states, draws[1])
        return moved, (
            states,
            moved,
            jax.vmap(game.observe)(states),
            jax.vmap(game.sender_view)(states),
            *outcome,
        )

    first = jax.vmap(game.reset)(jax.random.split(reset_key, _EPISODES))
    _require(isinstance(first, jax.Array) and first.ndim == 2, "reset must return a vector, of shape (k,)")
    return actions, *jax.lax.scan(step, first, (game.chance(chance_key, shape), actions))[1]


def _check_play(game: SignalingGame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Also returns the states, the first receiver's actions (-1 from an ending on) and the next states."""
    actions, states, moved, seen, views, rewards, ended = jax.device_get(_play_randomly(game))
    layout = game.layout
    steps = actions.shape[:2]
    shaped = [np.shape(reward) for reward in rewards] == [steps, actions.shape]
    _require(shaped, "rewards must return the sender's scalar, and a scalar for each receiver")
    # Learners weigh steps after an ending by zero, which does not cancel a NaN.
    _require([np.isfinite(reward).all() for reward in rewards], "rewards must be finite")
    _require(ended.shape == steps and ended.dtype == bool, "ends must return one bool")
    if layout.state_sizes is None:
        _require(
            states.dtype.kind == "f" and np.isfinite(moved).all(),
            "with no state_sizes, states are finite floats",
        )
    else:
        _check_codes("reset", states[0], layout.state_sizes)
        _check_codes("move", moved, layout.state_sizes)
    _require(seen.shape[:-1] == actions.shape, "observe must return a vector of shape (k,) for each receiver")
    _check_codes("observe", seen, layout.observation_sizes)
    if layout.view_sizes is None:
        _require(np.array_equal(views, states), "a game with its own sender_view must give view_sizes")
    else:
        _check_codes("sender_view", views, layout.view_sizes)
        both = np.concatenate([views, seen.reshape(*steps, -1)], axis=-1)
        distinct = [len(np.unique(codes.reshape(np.prod(steps), -1), axis=0)) for codes in (views, both)]
        _require(distinct[0] == distinct[1], "sender_view must include all that the receivers observe")
    return states, np.where(np.logical_or.accumulate(ended), -1, actions.reshape(*steps, -1)[..., 0]), moved


def _check_codes(method: str, codes: np.ndarray, sizes: tuple[int, ...]) -> None:
    shaped = codes.dtype.kind == "i" and codes.shape[-1] == len(sizes)
    _require(shaped, f"{method} must return {len(sizes)} signed integer codes, one for each size in {sizes}")
    _require((codes >= 0) & (codes < np.array(sizes)), f"{method} returned a code outside its sizes {sizes}")


def _check_tables(game: FiniteGame, states: np.ndarray, actions: np.ndarray, moved: np.ndarray) -> None:
    count, listed = game.state_count, np.asarray(game.states())
    index: Callable[[Any], Any] = jax.jit(functools.partial(jnp.vectorize(game.index, signature="(k)->()")))
    _require(index(listed) == np.arange(count), "index and state_at must be inverses")
    source, target = np.asarray(index(states)), np.asarray(index(moved))
    _require(
        listed[source.clip(0, count - 1)][actions >= 0] == states[actions >= 0],
        "play met a state that is not listed",
    )

    prior = np.asarray(game.prior(), float)
    valid = prior.shape == (count,) and prior.min() >= 0 and abs(prior.sum() - 1) < 1e-4
    _require(valid, f"prior must be {count} probabilities that sum to 1")
    first = np.zeros(_EPISODES, int)
    _check_draws("prior and reset", sparse.csr_array(prior[None]), first, source[0], lambda _: "")
    if game.layout.horizon == 1:
        return

    width, entries = game.layout.actions, game.transitions()
    probability = np.asarray(entries.probability, float)
    _require(probability >= 0, "transitions must not be negative")
    moves = sparse.csr_array(
        (probability, (np.asarray(entries.state) * width + entries.action, entries.next_state)),
        (count * width, count),
    )

    def place(row: int) -> str:
        return f" from state {row // width} under action {row % width}"

    ends = jax.vmap(jax.vmap(game.ends, (None, 0)), (0, None))(game.states(), jnp.arange(width))
    for row in np.flatnonzero((np.abs(moves.sum(axis=1) - 1) > 1e-4) & ~np.ravel(ends))[:1]:
        raise InputError(f"the transitions{place(row)} sum to {moves[[row]].sum():.6g}, not 1")
    live = actions >= 0
    _check_draws("transitions and move", moves, (source * width + actions)[live], target[live], place)


def _check_draws(
    pair: str, table: sparse.csr_array, rows: np.ndarray, drawn: np.ndarray, place: Callable[[int], str]
) -> None:
    counts = sparse.csr_array((np.ones(len(rows)), (rows, drawn)), table.shape)
    row, column = (counts + table).nonzero()
    seen, trials, chance = counts[row, column], counts.sum(axis=1)[row], table[row, column].clip(0, 1)
    tail = np.minimum(stats.binom.cdf(seen, trials, chance), stats.binom.sf(seen - 1, trials, chance))
    if tail[worst := tail.argmin()] < _UNLIKELY:
        raise InputError(
            f"{pair} disagree: state {column[worst]}{place(row[worst])} has probability "
            f"{chance[worst]:.3g}, and came up {seen[worst]:.0f} times in {trials[worst]:.0f}"
        )
